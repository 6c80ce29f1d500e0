//! Reaching the other devices: a link to each that is on, and mail for the rest.

pub mod connection;
mod mail;
pub mod round;
