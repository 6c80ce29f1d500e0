//! Reads the notes of captured sessions: which there are, when they ran, and where each stopped.

pub mod handoff;
pub mod later;
pub mod layout;
pub mod naming;
mod open_work;
pub mod ranking;
pub mod register;
pub mod timeline;
