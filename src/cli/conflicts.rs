use anyhow::Result;

use super::Context;
use super::word_diff::{Mark, highlight};
use crate::node::requests;
use crate::replica::Decision;
use crate::report::{ListedConflict, local_time};
use crate::wording::{conflict_cause, printable};

/// Show the places where two devices changed the same thing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain conflicts\n  brain conflicts resolve 3fa81c07 --keep 2")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Pick one version. Editing the place resolves it too
    #[command(after_help = "Example:\n  brain conflicts resolve 3fa81c07 --keep 2")]
    Resolve {
        id: String,
        /// The number of the version to keep, from 1. Without it the place stays as it reads now
        #[arg(long, value_name = "N")]
        keep: Option<usize>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if let Some(Action::Resolve { id, keep }) = args.action {
        let resolved =
            context.client()?.ask(requests::Resolve { id, decision: keep.map_or(Decision::Accept, Decision::Keep) })?;
        let kept = keep.map_or("it stays as it reads".into(), |keep| format!("kept version {keep}"));
        return context.report(&resolved, || format!("Resolved in {}: {kept}.", printable(&resolved.path)));
    }
    let mut conflicts = context.client()?.ask(requests::Conflicts)?;
    if let Some(memory) = context.memory_of_session()? {
        conflicts = memory.shown_conflicts(conflicts);
    }
    context.report(&conflicts, || match conflicts[..] {
        [] => "No conflicts.".into(),
        _ => {
            conflicts.iter().map(describe).collect::<String>()
                + "Edit the place, or run `brain conflicts resolve ID --keep N`."
        }
    })
}

fn describe(conflict: &ListedConflict) -> String {
    let cause = conflict_cause(conflict.kind);
    let mut text = format!("{}  {}: {cause}\n", conflict.id, printable(&conflict.path));
    for (at, version) in conflict.versions.iter().enumerate() {
        let other = conflict.versions.get(usize::from(at == 0)).map_or("", |other| &other.text);
        let shown = highlight(&version.text, other, if at == 0 { Mark::Removed } else { Mark::Added });
        let shown = if version.text.is_empty() { "(nothing)".into() } else { shown.replace('\n', "\n     ") };
        let carried =
            version.carries_to.as_ref().map(|to| format!(", carried to {}", printable(to))).unwrap_or_default();
        text += &format!("  {}. {}, {}{carried}\n     {shown}\n", at + 1, version.device, local_time(version.time));
    }
    text + "\n"
}
