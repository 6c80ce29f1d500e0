use anyhow::Result;

use super::Context;
use crate::node::requests;
use crate::replica::Undone;
use crate::wording::printable;

/// Revert what one agent session wrote, and keep all other edits
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain undo --session 06d1ead6 --dry-run")]
pub struct Args {
    /// The session, as `brain log` shows it, or the start of its id
    #[arg(long, value_name = "ID")]
    session: String,
    /// Show the lines that would go and come back, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    // A turn that was written after the undo would outlive it.
    crate::memory::write_waiting_turns(&context.home)?;
    let undone = context.client()?.ask(requests::Undo { session: args.session, dry_run: args.dry_run })?;
    context.report(&undone, || describe(&undone, args.dry_run))
}

fn describe(undone: &Undone, dry_run: bool) -> String {
    let mut lines = Vec::new();
    for change in &undone.changes {
        let verb = if dry_run { "Would revert" } else { "Reverted" };
        let deletion = if change.deleted { ", which the session made, by deleting it" } else { "" };
        lines.push(format!("{verb} {}{deletion}", change.path));
        if dry_run && !change.deleted {
            lines.extend(change.removed.iter().map(|line| format!("  - {line}")));
            lines.extend(change.restored.iter().map(|line| format!("  + {line}")));
        }
    }
    lines.extend(undone.kept.iter().map(|path| format!("In {path}, what was edited again since stays as it is")));
    lines.extend(undone.skipped.iter().map(|skipped| format!("Skipped {}: {}", skipped.path, skipped.reason)));
    lines.extend(lines.is_empty().then(|| "Nothing of that session is left to revert.".into()));
    lines.push("What the session did through a shell, or outside the vault, is not known to brain and stays.".into());
    lines.iter().map(|line| printable(line) + "\n").collect()
}
