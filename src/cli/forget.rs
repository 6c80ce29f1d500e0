use anyhow::{Result, anyhow};

use super::Context;
use crate::agents::caller::Caller;
use crate::memory::facts::forget;
use crate::memory::{self};
use crate::wording::printable;

/// Strike through the one fact, standing instruction or captured turn that holds some words
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain forget \"always answer in French\"\n\nHistory keeps the text; `brain purge` erases."
)]
pub struct Args {
    /// Some of its words. Letter case and punctuation do not count
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Look only in this note
    #[arg(long = "in", value_name = "PATH")]
    note: Option<String>,
    /// If several hold the words, forget them all
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let lines = |text: &str| text.lines().map(printable).collect::<Vec<_>>().join("\n");
    let memory = context.memory()?.writing_for(Caller::find().and_then(Caller::author));
    let forgotten = forget::forget(&memory, &args.text, args.note.as_deref(), args.all);
    let forgotten = forgotten.map_err(|error| anyhow!(lines(&format!("{error:#}"))))?;
    context.report(&forgotten, || lines(&memory::describe_forgotten(&forgotten)))
}
