use anyhow::Result;

use super::Context;
use crate::memory::recalling;
use crate::report::counted;
use crate::wording::printable;

/// Search the notes, in English, Russian or Chinese
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain recall \"which port does staging use\" --limit 3")]
pub struct Args {
    /// A question, or some words. No character has a special meaning
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// More words of the query
    #[arg(hide = true)]
    more: Vec<String>,
    /// The most notes to show
    #[arg(long, default_value_t = 5, value_name = "N")]
    limit: usize,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    crate::platform::expect_a_short_run();
    let query = [vec![args.query], args.more].concat().join(" ");
    let memory = context.memory()?;
    let rows = recalling::recall(&memory, &query, args.limit)?;
    let unsearched = if rows.is_empty() && !context.json { recalling::unsearched(&memory)?.len() } else { 0 };
    if unsearched > 0 {
        eprintln!("warning: {} could not be searched; `brain reindex` says why.", counted(unsearched, "note"));
    }
    context.report(&rows, || recalling::describe(&rows).lines().map(|line| printable(line) + "\n").collect())
}
