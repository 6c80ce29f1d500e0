use anyhow::Result;

use super::Context;
use crate::agents::mcp;

/// Serve the vault's tools to an MCP client, on stdio. `brain setup claude` registers it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add --scope user brain -- brain mcp")]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<()> {
    mcp::serve(&context.home)
}
