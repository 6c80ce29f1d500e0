use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{self, DeviceArgs, default_device_name};
use super::{Context, init, question};
use crate::mailbox::copy::Key;
use crate::node::{self, RecoverOptions, Recovered, Rival, Watcher};
use crate::report::counted;
use crate::wording::{adopted, listed, printable, remarks};

/// Bring a vault back from its mailbox and recovery key
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain recover --from git@example.com:me/notes.git --vault ~/Vault --name laptop\n\n\
    The key is asked for, or read from stdin. With the --name of an earlier device, this computer replaces it."
)]
pub struct Args {
    /// The mailbox: a folder or a git URL
    #[arg(long, value_name = "PLACE", value_parser = arguments::folder_or_url)]
    from: String,
    /// Where the vault goes: a folder that is absent, empty or an older copy
    #[arg(long, value_name = "DIR", env = "SECOND_BRAIN_DIR", value_parser = arguments::folder)]
    vault: PathBuf,
    /// The device to believe, if devices have removed each other; or a removed one whose part is to be read
    #[arg(long, value_name = "NAME")]
    trust: Option<String>,
    #[command(flatten)]
    device: DeviceArgs,
}

struct User {
    bar: ProgressBar,
    has_named_device: bool,
}

impl Watcher for User {
    fn choose(&self, rivals: &[Rival]) -> Result<String> {
        let lines: String = rivals.iter().map(|rival| format!("\n  {}: {}", rival.label, rival.description)).collect();
        let trouble = format!("its devices disagree on who belongs to the vault, as after a theft:{lines}");
        if !question::may_ask() {
            bail!("{trouble}\nName the one that was not in other hands with --trust");
        }
        self.bar.suspend(|| question::line(&format!("In this mailbox {trouble}\nWhich was not in other hands?")))
    }

    fn replaces(&self, name: &str) -> Result<bool> {
        if self.has_named_device || !question::may_ask() {
            return Ok(self.has_named_device);
        }
        let question =
            format!("The vault has a device named {name}. Is it gone for good, and does this one replace it?");
        Ok(self.bar.suspend(|| question::ask(&question, &["no", "yes"]))? == "yes")
    }

    fn progress(&self, read: u64, all: u64) {
        let style = ProgressStyle::with_template("{spinner} Recovering {bar:40} {pos}/{len} notes");
        self.bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.set_length(all.max(read));
        self.bar.set_position(read);
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (name, network) = (args.device.name.clone().unwrap_or_else(default_device_name), args.device.network(context)?);
    let (key, trust) = (read_key()?, args.trust.as_deref());
    eprintln!("{}", network.clone().overridden()?.disclosure());
    let bar = ProgressBar::new_spinner().with_message("Looking for the copy");
    bar.enable_steady_tick(Duration::from_millis(100));
    let user = User { bar, has_named_device: args.device.name.is_some() };
    let options = RecoverOptions { key, place: &args.from, dir: &args.vault, name: &name, network, trust };
    let recovered = node::recover(&context.home, &options, &user);
    user.bar.finish_and_clear();
    let recovered = recovered?;
    init::warn(&recovered.status.vault, &recovered.status);
    context.report(&recovered, || describe(&recovered))?;
    ensure!(
        recovered.shortfall.cost_nothing(),
        "not all came back. If the mailbox is still downloading, run this again once it has finished"
    );
    Ok(())
}

fn read_key() -> Result<Key> {
    if io::stdin().is_terminal() {
        loop {
            let mut typed = question::line("The recovery key:")?;
            while Key::is_unfinished(&typed) {
                match question::line("The rest of it, or Enter:")? {
                    rest if rest.trim().is_empty() => break,
                    rest => typed.push_str(&rest),
                }
            }
            match Key::parse(&typed) {
                Err(error) if question::may_ask() => eprintln!("{error:#}"),
                key => return key,
            }
        }
    }
    let (mut stdin, mut typed) = (io::stdin().lock().take(1024), String::new());
    // No further than the key, since a caller may leave the pipe open.
    while Key::is_unfinished(&typed)
        && stdin.read_line(&mut typed).context("cannot read the key from stdin as UTF-8")? > 0
    {}
    Key::parse(&typed)
}

fn describe(Recovered { replaced, shortfall, found, status }: &Recovered) -> String {
    let (files, vault) = (counted(status.files, "file"), status.vault.display());
    let mut lines = vec![format!("{vault} holds {files}, and this device is {}.", status.device)];
    lines.extend(replaced.iter().map(|name| format!("The earlier {name} is shut out.")));
    lines.extend(adopted(found));
    let damaged: Vec<_> = shortfall.damaged.iter().map(|file| format!("{} is {}", file.path, file.reason)).collect();
    lines.extend(listed("In the mailbox", &damaged));
    lines.extend(listed("Absent here for that, or older than they were", &shortfall.missing));
    lines.extend(shortfall.not_arrived.iter().map(|name| {
        format!(
            "No part of the copy by {} is in sight. It may be on its way, or may never have been written.",
            printable(name)
        )
    }));
    lines.extend(
        shortfall.uncertain.then(|| "A part of the copy is not here, and what it holds cannot be named.".into()),
    );
    lines.extend(shortfall.passed_over.iter().map(|name| printable(name)).map(|name| {
        format!("The part by {name}, which was removed, was not read. If it was in no other hands, `--trust {name}` reads it.")
    }));
    lines.extend(remarks(status));
    let peers: Vec<_> = status.peers.iter().map(|peer| printable(&peer.name)).collect();
    lines.extend((!peers.is_empty() && shortfall.cost_nothing()).then(|| {
        format!("The vault also lists {}. If one is gone, run `brain devices remove NAME`.", peers.join(", "))
    }));
    lines.push("Next: `brain setup claude`, or `brain service install` to sync in the background.".into());
    lines.join("\n")
}
