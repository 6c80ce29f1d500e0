use anyhow::Result;

use super::Context;
use super::wording::printable;

/// Revert what one agent session wrote, and keep all other edits
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain undo --session 06d1ead6-1a36-40ee-b304-afea75e4bea9")]
pub struct Args {
    /// The session, as `brain log` shows it
    #[arg(long, value_name = "ID")]
    session: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    // A turn that was written after the undo would outlive it.
    crate::memory::write_waiting_turns(&context.home)?;
    let undone = context.client()?.undo(args.session)?;
    context.report(&undone, || {
        let reverted = undone.reverted.iter().map(|path| format!("Reverted {path}"));
        let kept = undone.kept.iter().map(|path| format!("In {path}, what was edited again since stays as it is"));
        let lines: Vec<String> = reverted.chain(kept).map(|line| printable(&line)).collect();
        if lines.is_empty() { "Nothing of that session is left to revert.".into() } else { lines.join("\n") }
    })
}
