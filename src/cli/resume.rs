use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::replica::Resume;
use crate::report::counted;

/// Answer the brake that stops a mass deletion
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "Example:\n  brain resume --restore")]
pub struct Args {
    /// It was an accident: bring the files back
    #[arg(long)]
    restore: bool,
    /// It was meant: make the other devices follow this folder
    #[arg(long)]
    delete: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let answer = if args.restore { Resume::Restore } else { Resume::Delete };
    let files = context.client()?.resume(answer)?;
    context.report(&json!({"answer": answer, "files": files}), || match answer {
        Resume::Restore => format!("Brought back {}. Sync goes on.", counted(files, "file")),
        Resume::Delete => {
            format!("Deleted {}; `brain restore` can still bring any back. Sync goes on.", counted(files, "file"))
        }
    })
}
