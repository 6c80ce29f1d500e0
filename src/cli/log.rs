use anyhow::Result;

use super::{Context, arguments};
use crate::node::requests;
use crate::report::{LogEntry, local_time};
use crate::wording::printable;

/// Show who changed what, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain log\n  brain log Projects/Shop.md")]
pub struct Args {
    /// A file or folder of the vault
    path: Option<String>,
    /// Show at most this many changes [default: all for a path, else 100]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let place = args.path.map(|path| arguments::file_or_folder(context, &path)).transpose()?.flatten();
    let limit = args.limit.unwrap_or(if place.is_some() { usize::MAX } else { 100 });
    let entries = match context.memory_of_session()? {
        Some(memory) => memory.shown_log(place, limit)?,
        None => context.client()?.ask(requests::Log { within: place, limit })?,
    };
    context.report(&entries, || {
        if entries.is_empty() { "No changes yet.".into() } else { entries.iter().map(describe).collect() }
    })
}

fn describe(LogEntry { id, path, time, device, by, session, agent, action, .. }: &LogEntry) -> String {
    let session =
        agent.as_ref().zip(session.as_ref()).map(|(agent, id)| format!(" ({agent} session {id})")).unwrap_or_default();
    let [by, action] = [format!("{by:?}"), format!("{action:?}")].map(|word| word.to_lowercase());
    printable(&format!("{id}  {}  {device}  {by}{session}  {action} {path}", local_time(*time))) + "\n"
}
