use anyhow::Result;

use super::Context;
use super::wording::printable;
use crate::memory::Memory;
use crate::report::counted;

/// Rebuild the search index from the markdown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain reindex")]
pub struct Args {
    /// Only take in what has changed, as every search does
    #[arg(long)]
    update: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let done = Memory::open(&context.home)?.reindex(args.update)?;
    context.report(&done, || {
        let skipped =
            done.skipped.iter().map(|file| format!("\nNot searched: {}: {}", printable(&file.path), file.reason));
        format!("Indexed {}.{}", counted(done.notes, "note"), skipped.collect::<String>())
    })
}
