use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::arguments::{self, DeviceArgs, default_device_name};
use super::{Context, init, question, sync};
use crate::choices::Question;
use crate::git;
use crate::node::requests;
use crate::pairing::{self, Code, JoinOptions, Joined};
use crate::report::Status;
use crate::report::counted;
use crate::vault::Folder;
use crate::wording::{adopted, remarks};

/// Show a code for another computer, or join with one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain pair\n  brain pair 7XK2M-9QD4T-A0B8C-5NHRW --vault ~/Vault --name laptop")]
pub struct Args {
    /// The code that `brain pair` shows on the other computer
    code: Vec<String>,
    /// Where the vault goes: a folder that is absent, empty or an older copy
    #[arg(long, value_name = "DIR", env = "SECOND_BRAIN_DIR", value_parser = arguments::folder)]
    vault: Option<PathBuf>,
    /// The other computer's address, if it is not found by itself
    #[arg(long, value_name = "HOST", requires = "code")]
    at: Option<String>,
    /// How long a code that is shown stays valid, up to 10m
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = sync::duration)]
    expires: Duration,
    /// Join even if this device shares another vault. Its files come along; its history and its peers do not
    #[arg(long, requires = "code")]
    leave_vault: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if args.code.is_empty() { invite(&args, context) } else { join(&args, context) }
}

fn invite(args: &Args, context: &Context) -> Result<()> {
    let (folder, valid_for) = (Folder::unfiltered(&context.home)?, args.expires.min(Duration::from_secs(600)));
    if args.device.name.is_some() || args.device.names_network() {
        eprintln!("{}", init::apply(&args.device, folder.root(), context)?.1);
    }
    let flags = crate::net::NetworkSettings::load(&context.home)?.as_flags();
    let show = |code: Code| {
        context.report(&json!({"code": code.to_string()}), || {
            let minutes = valid_for.as_secs().div_ceil(60);
            format!("On the other computer, run:\n\n  brain pair {code} --vault ~/Vault{flags}\n\nThe code works once, for {minutes} min. Waiting...")
        })
    };
    let name =
        pairing::invite(&context.home, folder.root(), valid_for, show, |trouble| eprintln!("warning: {trouble}"))?;
    context.report(&json!({"paired": name}), || format!("Paired with {name}, which has its first copy."))?;
    if context.json {
        return Ok(());
    }
    let status = context.client()?.ask(requests::GetStatus)?;
    if offer_mailbox(context, &status, true)? {
        super::recovery::offer(context, true);
    }
    Ok(())
}

fn join(args: &Args, context: &Context) -> Result<()> {
    let code = Code::parse(&args.code.concat())?;
    let known = Folder::unfiltered(&context.home).ok().map(|folder| folder.root().to_owned());
    let dir = args.vault.clone().or(known).context("say where the vault goes: --vault DIR")?;
    let (name, network) = (args.device.name.clone().unwrap_or_else(default_device_name), args.device.network(context)?);
    eprintln!("{}", network.clone().overridden()?.disclosure());
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("Copying {bar:40} {pos}/{len} files")?);
    let options =
        JoinOptions { code, dir: &dir, name: &name, host: args.at.as_deref(), network, leaves_vault: args.leave_vault };
    let joined = pairing::join(&context.home, &options, |here, all| {
        bar.set_length(all.max(here));
        bar.set_position(here);
    });
    bar.finish_and_clear();
    let joined = joined?;
    init::warn(&joined.status.vault, &joined.status);
    context.report(&joined, || describe(&joined))?;
    if !context.json && offer_mailbox(context, &joined.status, false)? {
        super::recovery::offer(context, false);
    }
    Ok(())
}

fn describe(Joined { inviter, found, status }: &Joined) -> String {
    let (files, vault) = (counted(status.files, "file"), status.vault.display());
    let mut lines = vec![format!("Paired with {inviter} as {}. {vault} holds {files}.", status.device)];
    lines.extend(adopted(found));
    lines.extend(remarks(status));
    lines.push("Next: `brain setup claude`, or `brain service install` to sync in the background.".into());
    lines.join("\n")
}

/// Tells whether the vault has a mailbox afterwards. Of the two screens of one pairing only one `may_ask`.
fn offer_mailbox(context: &Context, status: &Status, may_ask: bool) -> Result<bool> {
    if !status.mailboxes.is_empty() {
        return Ok(true);
    }
    eprintln!(
        "Changes travel only while both computers are on, unless they share a mailbox: a folder or git remote for encrypted mail."
    );
    let Some(remote) = git::usual_remote(&status.vault) else {
        eprintln!("`brain mailbox add PLACE` sets one up.");
        return Ok(false);
    };
    let shown = git::without_credentials(&remote);
    if !may_ask || !question::may_ask() {
        eprintln!("`brain mailbox add {shown}` would use the vault's git remote.");
        return Ok(false);
    }
    // The pairing has succeeded, so no answer is no failure.
    let is_wanted =
        question::once_for_vault(context, Question::Mailbox, &format!("Use {shown} as the mailbox?"), false)
            .unwrap_or(false);
    if is_wanted {
        context.client()?.ask(requests::AddMailbox::at(&remote)?)?;
        eprintln!("Each sync now uses the mailbox {shown}.");
    }
    Ok(is_wanted)
}
