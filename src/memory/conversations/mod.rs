//! Captured sessions: how they are written and read, and what a later session is told of them.

pub mod forget;
pub mod handoff;
pub mod later;
pub mod layout;
pub mod note;
pub mod period;
pub mod ranking;
pub mod register;
pub mod timeline;
pub mod writing;
