use anyhow::Result;
use serde_json::json;

use super::wording::printable;
use super::{Context, arguments};
use crate::node::SET_ASIDE;
use crate::report::counted;

/// Erase a note's history on every device, and keep its current text
#[derive(clap::Args)]
#[command(after_help = "Remove the secret from the note first.\n\nExample:\n  brain purge Servers.md")]
pub struct Args {
    path: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (path, mut client) = (arguments::file(context, &args.path)?, context.client()?);
    let erased = client.purge(&path)?;
    let peers: Vec<String> = client.status()?.peers.into_iter().map(|peer| peer.name).collect();
    let places = [
        "git history and exports",
        "disk backups",
        "Obsidian's file recovery",
        "Claude Code's transcripts",
        "removed devices",
        "other notes that quote it",
    ];
    let mut unreachable = Vec::from(places.map(String::from));
    let set_aside = context.home.file(SET_ASIDE);
    unreachable.extend(set_aside.exists().then(|| format!("the replaced stores in {}", set_aside.display())));
    context.report(&json!({"path": path, "erased": erased, "waiting": peers, "unreachable": unreachable}), || {
        let others = if peers.is_empty() {
            String::new()
        } else {
            format!(" {} will do the same at the next sync.", peers.join(" and "))
        };
        let (versions, path) = (counted(erased, "version"), printable(path.as_str()));
        format!(
            "Erased {versions} of {path} here.{others}\nbrain cannot reach: {}. If it was a credential, revoke it.",
            unreachable.join(", ")
        )
    })
}
