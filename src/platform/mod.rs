//! All that differs by operating system.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod files;
mod machine;
mod names;
mod permissions;
mod process;
mod renaming;
mod service;
mod socket;
mod tree;

pub use files::*;
pub use machine::*;
pub use names::*;
pub use permissions::*;
pub use process::*;
pub use renaming::*;
pub use service::*;
pub use socket::*;
pub use tree::ProcessTree;
