use std::io::{self, IsTerminal, Read};

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::{Context, arguments, question};
use crate::node::{Client, Patience, SET_ASIDE, requests};
use crate::note::{MAX_NEEDLE_BYTES, Needle};
use crate::replica::{Moment, Past, TextPurged};
use crate::report::{MailboxStatus, Status, counted};
use crate::wording::printable;
use crate::{platform, secrets};

/// A text in more notes than this may be an ordinary word, typed by mistake.
const USUAL_NOTES: usize = 5;
const UNREACHABLE: [&str; 5] = [
    "git history and exports",
    "disk backups",
    "Obsidian's file recovery",
    "the agents' own transcripts",
    "removed devices",
];

/// Erase a note's history, or one text from all notes and histories, on every device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain purge --text\n  brain purge Servers.md")]
pub struct Args {
    /// The note whose history is erased. Its current text stays
    #[arg(required_unless_present = "text")]
    path: Option<String>,
    /// Read a text from the terminal or stdin, and remove it from every note and history that holds it
    #[arg(long)]
    text: bool,
    /// Only list the notes that hold the text
    #[arg(long, conflicts_with = "path")]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    match args.path {
        Some(path) => {
            // Checked here, since clap's message would repeat the argument.
            ensure!(
                !args.text,
                "--text takes no argument, which would stay in your shell's history; type the text when asked, or pipe it in"
            );
            purge_note(&path, context)
        }
        None => purge_text(args.dry_run, context),
    }
}

fn purge_note(path: &str, context: &Context) -> Result<()> {
    let (path, mut client) = (arguments::file(context, path)?, context.client()?);
    let erased = client.ask(requests::PurgeNote(path.clone()))?;
    // A deleted note has no version left to show.
    let current = client.ask(requests::Show { path: path.clone(), at: Moment::Now }).ok();
    let credentials = if let Some(Past::Text(text)) = &current { secrets::find(text) } else { Vec::new() };
    let (purged_at, mut status) = (Timestamp::now(), client.ask(requests::GetStatus)?);
    let mut peers = Vec::from_iter(status.peers.iter().map(|peer| peer.name.clone()));
    if status.recovery.is_some() {
        let round = client.ask(requests::Sync(Patience::default()))?;
        peers.retain(|peer| !round.reached.contains(peer));
        status = round.status;
    }
    let mut unreachable = Vec::from(UNREACHABLE.map(String::from));
    unreachable.push("other notes that quote it".into());
    unreachable.extend(parts_of_others(&status));
    let set_aside = context.home.file(SET_ASIDE);
    unreachable.extend(set_aside.exists().then(|| format!("the replaced stores in {}", set_aside.display())));
    let found: Vec<_> = credentials.iter().map(|found| json!({"line": found.line, "kind": found.kind})).collect();
    let value =
        json!({"path": path, "erased": erased, "credentials": found, "waiting": peers, "unreachable": unreachable});
    context.report(&value, || {
        let (versions, path) = (counted(erased, "version"), printable(path.as_str()));
        let warn = |found: &secrets::Finding| {
            format!("{path}:{} still holds what looks like a credential ({}).", found.line, found.kind)
        };
        let mut lines: Vec<String> = credentials.iter().map(warn).collect();
        lines.push(match current {
            Some(_) => format!(
                "The history of {path} is gone here ({versions}), and all that the file holds now is still in it. \
                 `brain purge --text` removes a secret from every note."
            ),
            None => format!("Erased {versions} of {path} here."),
        });
        lines
            .extend((!peers.is_empty()).then(|| format!("{} will do the same at the next sync.", peers.join(" and "))));
        lines.push(cannot_reach(&unreachable));
        lines.join("\n")
    })?;
    ensure_copy_renewed(&status, purged_at)
}

fn purge_text(dry_run: bool, context: &Context) -> Result<()> {
    Client::connect(&context.home)?;
    let needle = read_needle()?;
    // What the other devices have written may hold it too.
    context.client()?.ask(requests::Sync(Patience::default()))?;
    if dry_run || question::may_ask() {
        let found = context.client()?.ask(requests::PurgeText { needle: needle.clone(), dry_run: true })?;
        let listing = || describe_notes(&found, "Would remove it from", "Would erase").join("\n");
        if dry_run {
            return context.report(&found, listing);
        }
        if found.notes.len() > USUAL_NOTES {
            eprintln!("{}", listing());
            ensure!(question::ask("This cannot be undone. Go on?", &["no", "yes"])? == "yes", "nothing was changed");
        }
    }
    let mut client = context.client()?;
    let purged = client.ask(requests::PurgeText { needle: needle.clone(), dry_run: false })?;
    let purged_at = Timestamp::now();
    let round = client.ask(requests::Sync(Patience::default()))?;
    let mut waiting: Vec<String> = round.status.peers.iter().map(|peer| peer.name.clone()).collect();
    waiting.retain(|peer| !round.reached.contains(peer));
    let mut unreachable = Vec::from(UNREACHABLE.map(String::from));
    unreachable.push("files that do not sync (.trash, .obsidian, whatever .brainignore names)".into());
    unreachable.push("compressed or encoded copies, as in a PDF".into());
    unreachable.extend((!round.status.mailboxes.is_empty()).then(|| "old mail that a mailbox's host keeps".into()));
    unreachable.extend(parts_of_others(&round.status));
    let value = json!({
        "notes": purged.notes, "left": purged.left, "unsearched": purged.unsearched,
        "waiting": waiting, "unreachable": unreachable,
    });
    context.report(&value, || {
        let mut lines = describe_notes(&purged, "Removed it from", "Erased");
        if !purged.notes.is_empty() {
            lines.extend(round.reached.iter().map(|peer| format!("{peer} has done the same.")));
            lines.extend(waiting.iter().map(|peer| format!("{peer} still holds it, until its next sync.")));
        }
        if purged.notes.is_empty() {
            lines.extend(waiting.iter().map(|peer| format!("{peer} will look for it at its next sync.")));
        }
        lines.push(cannot_reach(&unreachable));
        lines.join("\n")
    })?;
    ensure!(purged.left.is_empty(), "the text may still be in {}, named above", counted(purged.left.len(), "file"));
    ensure_copy_renewed(&round.status, purged_at)
}

/// Only its writer can open and renew a part.
fn parts_of_others(status: &Status) -> Option<String> {
    let has_others = status.recovery.is_some() && !status.peers.is_empty();
    has_others.then(|| "another device's part of the recovery copy, until that device has synced".into())
}

/// The recovery copy brings back whatever it holds, so a purge is not done while that is from before it.
fn ensure_copy_renewed(status: &Status, purged_at: Timestamp) -> Result<()> {
    let is_old =
        |mailbox: &&MailboxStatus| mailbox.copied.is_none_or(|it| it.as_millisecond() < purged_at.as_millisecond());
    let Some(mailbox) = status.mailboxes.iter().find(is_old).filter(|_| status.recovery.is_some()) else {
        return Ok(());
    };
    let cause = mailbox.error.as_deref().or(mailbox.copy_error.as_deref()).unwrap_or("see `brain status`");
    bail!(
        "the recovery copy in {} may still hold what was purged: {}. The next sync that reaches it erases that",
        mailbox.place,
        cause.trim_end_matches('.')
    )
}

fn read_needle() -> Result<Needle> {
    if platform::stdin_is_console() {
        return rpassword::prompt_password("The text to remove (it is not shown): ")?.try_into();
    }
    if io::stdin().is_terminal() {
        return question::line("The text to remove (this terminal shows it):")?.try_into();
    }
    let limited = io::stdin().take(MAX_NEEDLE_BYTES as u64 + 1);
    io::read_to_string(limited).context("stdin must be UTF-8 text of up to 16 KiB")?.try_into()
}

fn describe_notes(purged: &TextPurged, removed: &str, erased: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for note in &purged.notes {
        let (path, versions) = (&note.path, counted(note.versions, "version"));
        lines.push(match note.edited {
            true => format!("{removed} {path}, with that note's history ({versions})."),
            false => format!("{erased} the history of {path} ({versions})."),
        });
    }
    lines.extend(
        (lines.is_empty() && purged.left.is_empty()).then(|| "No note or history here holds that text.".into()),
    );
    lines.extend(purged.left.iter().map(|file| format!("Not removed from {}: {}.", file.path, file.reason)));
    lines.extend(purged.unsearched.iter().map(|file| format!("Could not search {}: {}.", file.path, file.reason)));
    lines.iter().map(|line| printable(line)).collect()
}

fn cannot_reach(places: &[String]) -> String {
    format!("brain cannot reach: {}. If it was a credential, revoke it.", places.join(", "))
}
