//! Reaching the other devices: a link to each that is on, and mail for the rest.

pub mod connection;
mod mail;
pub mod mail_host;
mod mailboxes;
pub mod patience;
pub mod removal;
pub mod round;
