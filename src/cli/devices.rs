use anyhow::Result;
use serde_json::json;

use super::Context;
use super::status::describe_peer;
use crate::node::{LastMail, Removal, requests};
use crate::wording::listed;

/// List the paired devices, or shut one out
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain devices\n  brain devices remove old-laptop")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take in the mail that a device left, and shut it out for good. It keeps the notes that it already has
    #[command(after_help = "Example:\n  brain devices remove old-laptop\n  brain devices remove laptop --discard-mail")]
    Remove {
        name: String,
        /// Take nothing more from it, as when it was stolen
        #[arg(long)]
        discard_mail: bool,
    },
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if let Some(Action::Remove { name, discard_mail }) = args.action {
        let last_mail = if discard_mail { LastMail::Discard } else { LastMail::Collect };
        let removal = context.client()?.ask(requests::RemoveDevice { name, last_mail })?;
        context.report(&removal, || describe(&removal))?;
        let recovery = context.client()?.ask(requests::GetStatus)?.recovery;
        if let Some(key) = recovery.filter(|key| key.created_on == removal.removed) {
            let made = crate::report::local_time(key.created);
            eprintln!("The recovery key was made on it, {made}. If that was not you, run `brain recovery create`.");
        }
        return Ok(());
    }
    let status = context.client()?.ask(requests::GetStatus)?;
    let peers = status.peers.iter().map(
        |peer| json!({"name": peer.name, "self": false, "connected": peer.connected, "last_synced": peer.last_synced}),
    );
    let own = json!({"name": status.device, "self": true, "connected": true, "last_synced": null});
    context.report(&[own].into_iter().chain(peers).collect::<Vec<_>>(), || {
        let lines =
            [format!("{}: this device", status.device)].into_iter().chain(status.peers.iter().map(describe_peer));
        lines.collect::<Vec<_>>().join("\n")
    })
}

fn describe(Removal { removed, collected, deleted, not_taken_back, unread_in }: &Removal) -> String {
    let mut lines = listed(&format!("The last mail from {removed} brought"), collected);
    lines.extend(listed(&format!("The last mail from {removed} deleted"), deleted));
    if !lines.is_empty() {
        lines.push("`brain log` shows each change, and `brain restore` undoes one.".into());
    }
    lines.push(format!("{removed} is shut out. A device that is off accepts it until it next syncs."));
    lines.extend(not_taken_back.iter().map(|place| {
        format!("Mail for it may still be in {place}. The next sync that reaches that mailbox takes it back.")
    }));
    lines.extend(unread_in.iter().map(|place| {
        format!("Its part of the recovery copy in {place} may hold notes that are not here, and stays until `brain recover` has read it.")
    }));
    lines.join("\n")
}
