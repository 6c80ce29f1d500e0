//! The local page. Each screen asks what a command would ask, and shows the answer.

mod address;
mod audit;
mod auditor;
mod conflicts;
mod home;
mod markdown;
mod memory;
mod note;
mod notes;
mod parts;
mod previews;
mod screens;
mod server;
mod session;
mod sessions;
mod trial;
mod visit;

pub use server::{Options, serve};
