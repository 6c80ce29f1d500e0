use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use super::{Context, question};
use crate::choices::Question;
use crate::mailbox::copy::Key;
use crate::node::{Patience, requests};
use crate::report::Status;

/// The user waits for the first copy, which may be large. What is left goes with the next rounds.
const FIRST_COPY_TAKES: Duration = Duration::from_secs(30 * 60);

/// Keep a whole sealed copy in the mailbox, which a key on paper opens
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain recovery create")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a new recovery key, once. It replaces any earlier one
    #[command(after_help = "Example:\n  brain recovery create")]
    Create,
}

pub fn run(Args { action: Action::Create }: Args, context: &Context) -> Result<()> {
    let before = context.client()?.ask(requests::Sync(Patience::default()))?.status;
    create(context, &before)
}

fn create(context: &Context, before: &Status) -> Result<()> {
    let mut client = context.client()?;
    ensure!(before.held.is_none(), "the brake is on; answer it first, with `brain resume`");
    ensure!(!before.mailboxes.is_empty(), "the copy needs a mailbox; add one with `brain mailbox add PLACE`");
    let (key, places) =
        (Key::generate(), Vec::from_iter(before.mailboxes.iter().map(|mailbox| mailbox.place.as_str())));
    // Shown before it is in force, so that a kill never leaves a copy whose key nobody has seen.
    context.report(&json!({"key": key.to_string()}), || {
        let replaced = if before.recovery.is_some() { " The earlier key no longer works." } else { "" };
        format!(
            "Your recovery key:\n\n  {key}\n\nWrite it on paper, with the place: {}\n\
             It is shown only now. Whoever has it and can reach that place can read all your notes.{replaced}",
            places.join(" or ")
        )
    })?;
    client.ask(requests::SetRecoveryKey(key.public())).map_err(|error| error.context("this key is not in force"))?;
    let spinner = ProgressBar::new_spinner().with_message("Writing the copy");
    spinner.enable_steady_tick(Duration::from_millis(100));
    let after = client.ask(requests::Sync(Patience { mailbox: FIRST_COPY_TAKES, ..Patience::default() }));
    spinner.finish_and_clear();
    let mailboxes = after?.status.mailboxes;
    if let Some(mailbox) = mailboxes.iter().find(|mailbox| mailbox.copied.is_none()) {
        let cause = mailbox.copy_error.as_deref().or(mailbox.error.as_deref()).unwrap_or("see `brain status`");
        bail!("the key is in force, but {} has no whole copy yet: {cause}. Each sync tries again", mailbox.place);
    }
    eprintln!("The copy is written. Each sync keeps it current, and `brain recover` brings it back.");
    Ok(())
}

/// For a user at a terminal whose vault has a mailbox and no key. What led here has succeeded, whatever comes of this.
///
/// Of the two screens of one pairing only one `may_ask`, since a second key would void the first.
pub fn offer(context: &Context, may_ask: bool) {
    let offer = || {
        let status = context.client()?.ask(requests::GetStatus)?;
        if status.mailboxes.is_empty() || status.recovery.is_some() {
            return Ok(());
        }
        eprintln!(
            "With a recovery key the mailbox holds a whole sealed copy, which outlives the loss of every computer."
        );
        if may_ask
            && question::may_ask()
            && question::once_for_vault(context, Question::RecoveryKey, "Make one now?", true)?
        {
            let now = context.client()?.ask(requests::Sync(Patience::default()))?.status;
            if let Some(key) = &now.recovery {
                bail!("a key was made on {} meanwhile, and a second one would void it", key.created_on);
            }
            return create(context, &now);
        }
        eprintln!("`brain recovery create` makes one.");
        anyhow::Ok(())
    };
    if !context.json {
        offer().unwrap_or_else(|error| eprintln!("warning: {error:#}"));
    }
}
