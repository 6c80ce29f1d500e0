//! Claude Code: set-up, hooks and the MCP server.

pub mod mcp;
