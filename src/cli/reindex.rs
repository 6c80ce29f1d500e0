use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Context;
use crate::memory::recalling::{self, Reindexed};
use crate::memory::searching::embedding;
use crate::memory::searching::meaning::making;
use crate::memory::{Memory, Urgency};
use crate::report::counted;
use crate::wording::printable;

/// Rebuild the search index from the markdown, and make the vectors that are missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain reindex")]
pub struct Args {
    /// Only take in what has changed, as every search does
    #[arg(long)]
    update: bool,
    /// The same at low priority, and only if no other process is at it
    #[arg(long, hide = true)]
    background: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    keywords: Reindexed,
    /// How many notes have their vectors, if there is a model that works.
    embedded: Option<usize>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let memory = Memory::open(&context.home)?;
    if args.background {
        return embedding::catch_up(&memory);
    }
    let keywords = recalling::reindex(&memory, args.update)?;
    let done = Report { keywords, embedded: embed(&memory)? };
    context.report(&done, || {
        let Reindexed { notes, skipped } = &done.keywords;
        let skipped = skipped.iter().map(|file| format!("\nNot searched: {}: {}", printable(&file.path), file.reason));
        let how = if done.embedded.is_some() { ", by keyword and by meaning" } else { "" };
        format!("Indexed {}{how}.{}", counted(*notes, "note"), skipped.collect::<String>())
    })
}

/// The keywords are indexed by now, so a model that fails is only a warning.
fn embed(memory: &Memory) -> Result<Option<usize>> {
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("Embedding {bar:40} {pos}/{len} notes")?);
    let made = making::make_vectors(memory, Urgency::Now, &mut |coverage| {
        bar.set_length(coverage.notes as u64);
        bar.set_position(coverage.embedded as u64);
    });
    bar.finish_and_clear();
    let made = made.inspect_err(|error| eprintln!("warning: recall is by keyword only: {error:#}"));
    Ok(made.ok().flatten().map(|coverage| coverage.embedded))
}
