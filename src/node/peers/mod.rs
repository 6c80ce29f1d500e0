//! Reaching the other devices: a link to each that is on, and mail for the rest.

pub mod connection;
pub mod copies;
mod mail;
pub mod mail_host;
pub mod mailboxes;
pub mod patience;
pub mod removal;
pub mod round;
