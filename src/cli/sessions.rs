use anyhow::Result;

use super::Context;
use crate::memory::past_sessions::register;
use crate::report::local_time;
use crate::wording::printable;

/// Enough of an id to tell it from the others.
const SHORT_ID: usize = 8;

/// List the captured sessions, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain sessions --project shop --limit 10")]
pub struct Args {
    /// Only the session whose id starts so
    id: Option<String>,
    /// Only those of this project
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The most to show
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// List the standing instructions that were typed in them instead
    #[arg(long, conflicts_with = "id")]
    instructions: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (memory, limit) = (context.memory()?, args.limit.unwrap_or(usize::MAX));
    let minute = |time| local_time(time)[.."2026-03-14 09:30".len()].to_owned();
    if args.instructions {
        let mut rows = register::instructions(&memory, args.project.as_deref())?;
        rows.truncate(limit);
        let lines = rows.iter().map(|row| {
            format!("{}  {}: {}", minute(row.time), row.project.as_deref().unwrap_or("everywhere"), row.text)
        });
        return context.report(&rows, || listed(lines, "No standing instruction has been noticed."));
    }
    let mut rows = register::sessions(&memory, args.project.as_deref(), args.id.as_deref())?;
    rows.truncate(limit);
    let lines = rows.iter().map(|row| {
        let project = row.project.as_ref().map_or(String::new(), |project| format!("{project}: "));
        format!(
            "{:SHORT_ID$.SHORT_ID$}  {}  {}  {}  {project}{}",
            row.id,
            minute(row.ended),
            row.device,
            row.agent,
            row.subject
        )
    });
    context.report(&rows, || listed(lines, "No such session is captured. `brain import claude` brings in past ones."))
}

fn listed(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    let text: String = lines.map(|line| printable(&line) + "\n").collect();
    if text.is_empty() { if_none.into() } else { text }
}
