use std::path::Path;

use anyhow::Result;

use super::{Context, arguments};
use crate::agents::caller::Caller;
use crate::memory::capturing::following;
use crate::memory::facts::{self, Destination};

/// Write one lasting, dated fact, by default into the profile that every session starts with
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain remember \"Deploys go out on Tuesdays.\" --project shop --supersedes \"on Fridays\""
)]
pub struct Args {
    /// The fact, as one sentence that makes sense alone
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Write it into this note, which is made if absent
    #[arg(long = "in", value_name = "PATH", conflicts_with = "project")]
    note: Option<String>,
    /// Write it into this project's note
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Strike through the one older line that has these words
    #[arg(long, value_name = "WORDS", alias = "supersede", allow_hyphen_values = true)]
    supersedes: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    // A new note's path, like a bare name, is read from the vault's top.
    let existing = args.note.as_deref().filter(|typed| Path::new(typed).is_file());
    let note =
        existing.map(|typed| arguments::from_working_folder(context, typed)).transpose()?.flatten().or(args.note);
    let destination = Destination::of(args.project.as_deref(), note.as_deref());
    let session = Caller::find().and_then(Caller::author);
    let memory = context.memory()?.writing_for(session);
    let remembered = facts::remember(
        &memory,
        &following::without_removed(&memory, &args.text)?,
        destination,
        args.supersedes.as_deref(),
    )?;
    context.report(&remembered, || remembered.to_string())
}
