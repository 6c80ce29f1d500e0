use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::ui::{self, Options};

/// See and steer the memory in a browser: conflicts, history, sessions, recall and the audit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain ui\n  brain ui --no-open --keep-address")]
pub struct Args {
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Use the same address as the last time that this was given, for a tab that stays open
    #[arg(long)]
    keep_address: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    context.client()?;
    let options = Options { opens_browser: !args.no_open, keeps_address: args.keep_address };
    ui::serve(&context.home, options, |url| {
        context.report(&json!({"url": url}), || {
            format!("{url}\nWhoever has this address can read the notes. Ctrl-C ends it.")
        })
    })
}
