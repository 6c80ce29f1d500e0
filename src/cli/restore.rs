use anyhow::Result;
use serde_json::json;

use super::{Context, arguments};
use crate::node::requests;
use crate::note::NotePath;
use crate::replica::Moment;
use crate::wording::printable;

/// Bring back a version, or a deleted note or folder, as a new change
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain restore Shop.md\n  brain restore Projects --at \"2026-09-29 22:30\"")]
pub struct Args {
    /// A file or folder of the vault; `.` is the whole vault
    path: String,
    /// An id from `brain log`, a time, or a span such as "2h ago" [default: just before the deletion]
    #[arg(long, value_name = "ID|TIME", value_parser = arguments::moment)]
    at: Option<Moment>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let within = arguments::file_or_folder(context, &args.path)?;
    within.iter().try_for_each(|place| context.ensure_shown(place))?;
    let mut restored: Vec<NotePath> = context.client()?.ask(requests::Restore { within, at: args.at })?;
    if let Some(memory) = context.memory_of_session()? {
        restored.retain(|path| !memory.hides(path.as_str()));
    }
    context.report(&json!({"restored": restored}), || match restored[..] {
        [] => "Nothing differs from that version.".into(),
        _ => restored.iter().map(|path| format!("Restored {}\n", printable(path.as_str()))).collect(),
    })
}
