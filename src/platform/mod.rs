//! All that differs by operating system.

mod files;

pub use files::*;
