//! All that differs by operating system.

mod files;
mod process;

pub use files::*;
pub use process::*;
