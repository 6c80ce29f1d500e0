use anyhow::Result;

use super::{Context, arguments};
use crate::agents::{Agent, mcp};

/// Serve the vault's tools to an MCP client, on stdio. `brain setup` registers it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add --scope user brain -- brain mcp")]
pub struct Args {
    /// The agent that starts it. With several vaults, only the one that has its folder answers
    #[arg(long, value_parser = arguments::agent())]
    agent: Option<&'static Agent>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    mcp::serve(&context.home, args.agent)
}
