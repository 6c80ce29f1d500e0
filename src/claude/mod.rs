//! Claude Code: set-up, hooks and the MCP server.

mod diagnose;
pub mod hook;
pub mod mcp;
mod routing;
pub mod setup;

pub use diagnose::diagnose;
