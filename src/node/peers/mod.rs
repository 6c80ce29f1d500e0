//! A link to each device that is on, and the rounds that run on those.

pub mod connection;
pub mod links;
pub mod round;
