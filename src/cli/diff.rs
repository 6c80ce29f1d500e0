use anyhow::Result;
use serde_json::json;

use super::{Context, arguments, word_diff};
use crate::node::requests;
use crate::replica::{Moment, Past};
use crate::text::diff::differing_lines;

/// Show, word by word, how a note has changed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain diff Shop.md\n  brain diff Shop.md --at \"3 days ago\"")]
pub struct Args {
    path: String,
    /// The older version: an id from `brain log`, a time or a span [default: before the latest change]
    #[arg(long, value_name = "ID|TIME", value_parser = arguments::moment)]
    at: Option<Moment>,
    /// The newer version [default: the newest]
    #[arg(long, value_name = "ID|TIME", value_parser = arguments::moment)]
    to: Option<Moment>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let path = arguments::file(context, &args.path)?;
    context.ensure_shown(&path)?;
    let mut client = context.client()?;
    let mut text = |at: Moment| {
        client.ask(requests::Show { path: path.clone(), at }).map(|past| match past {
            Past::Text(text) => text,
            Past::Blob(blob) => format!("a file of {} bytes, blake3 {:.16}", blob.size, blob.hash),
        })
    };
    let (new, old) = (text(args.to.unwrap_or(Moment::Now))?, text(args.at.unwrap_or(Moment::Previous))?);
    drop(client);
    let ([removed, added], shown) = (differing_lines(&old, &new), word_diff::unified(&old, &new));
    context.report(&json!({"path": path, "removed": removed, "added": added}), || {
        if shown.is_empty() { "No word differs.".into() } else { shown }
    })
}
