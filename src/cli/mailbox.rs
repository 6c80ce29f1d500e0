use anyhow::Result;
use serde_json::json;

use super::status::describe_mailbox;
use super::{Context, arguments};
use crate::git;
use crate::node::requests;
use crate::report::MailboxStatus;

/// Carry encrypted changes between devices that are never on together
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain mailbox add ~/Dropbox/brain\n  brain mailbox add git@example.com:me/notes.git"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Use a folder, which is added on each device, or a git URL, which the others inherit
    #[command(after_help = "Example:\n  brain mailbox add ~/Dropbox/brain")]
    Add {
        #[arg(value_parser = arguments::folder_or_url)]
        place: String,
    },
    /// Stop using a mailbox
    #[command(after_help = "Example:\n  brain mailbox remove")]
    Remove {
        /// Needed if there are several
        #[arg(value_parser = arguments::folder_or_url)]
        place: Option<String>,
    },
    /// Show the mailboxes and when each was last exchanged
    #[command(after_help = "Example:\n  brain mailbox list")]
    List,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let mut client = context.client()?;
    match args.action {
        Some(Action::Add { place }) => {
            client.ask(requests::AddMailbox::at(&place)?)?;
            let shown = git::without_credentials(&place);
            let others = match git::is_url(&place) {
                true => "The other devices inherit it at their next direct sync; or add it there too.",
                false => "Add the same folder on each other device.",
            };
            context.report(&json!({"added": shown}), || format!("Each sync now uses the mailbox {shown}. {others}"))?;
            drop(client);
            super::recovery::offer(context, true);
            Ok(())
        }
        Some(Action::Remove { place }) => {
            let removed = client.ask(requests::RemoveMailbox::at(place.as_deref())?)?;
            context.report(&json!({"removed": removed}), || {
                format!(
                    "{removed} is no longer used. What brain left there can be deleted, any recovery copy included."
                )
            })
        }
        Some(Action::List) | None => {
            let mailboxes = client.ask(requests::GetStatus)?.mailboxes;
            context.report(&mailboxes, || {
                let describe = |mailbox: &MailboxStatus| {
                    let faults = mailbox.error.iter().chain(&mailbox.incomplete);
                    faults.fold(describe_mailbox(mailbox), |line, fault| format!("{line} ({fault})"))
                };
                let lines: Vec<String> = mailboxes.iter().map(describe).collect();
                if lines.is_empty() {
                    "No mailbox; `brain mailbox add PLACE` sets one up.".into()
                } else {
                    lines.join("\n")
                }
            })
        }
    }
}
