use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::{Context, arguments};
use crate::node::requests;
use crate::replica::{Moment, Past};
use crate::store::Blobs;

/// Print an old version of a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain show Shop.md --at \"2026-09-29 22:30\"")]
pub struct Args {
    path: String,
    /// An id from `brain log`, a time, or a span such as "2h ago" [default: the newest version]
    #[arg(long, value_name = "ID|TIME", value_parser = arguments::moment)]
    at: Option<Moment>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let path = arguments::file(context, &args.path)?;
    context.ensure_shown(&path)?;
    match context.client()?.ask(requests::Show { path: path.clone(), at: args.at.unwrap_or(Moment::Now) })? {
        Past::Text(text) if context.json => context.report(&json!({"path": path, "text": text}), String::new),
        Past::Blob(blob) if context.json => {
            context.report(&json!({"path": path, "size": blob.size, "blake3": blob.hash}), String::new)
        }
        Past::Text(text) => Ok(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?),
        Past::Blob(blob) => {
            io::copy(&mut Blobs::of(&context.home).open(blob.hash)?, &mut io::stdout().lock())?;
            Ok(io::stdout().flush()?)
        }
    }
}
