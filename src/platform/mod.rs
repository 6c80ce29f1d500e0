//! All that differs by operating system.

mod files;
mod tree;
mod process;
mod service;

pub use files::*;
pub use process::*;
pub use service::*;
pub use tree::ProcessTree;
