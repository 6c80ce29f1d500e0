//! All that differs by operating system.

mod files;
mod process;
mod service;

pub use files::*;
pub use process::*;
pub use service::*;
