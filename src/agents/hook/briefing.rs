//! What the model is told when a session starts. It states facts: a command could pass for an injection.

use anyhow::{Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{freshness, logged};
use crate::agents::routing;
use crate::home::Home;
use crate::memory::ScannedFiles;
use crate::memory::quoting::frame::{self, clip, quoted_name, units, without_frame_tags};
use crate::note::NotePath;
use crate::report::{FileEntry, SyncReport, local_time};
use crate::store::Catalog;
use crate::vault::Folder;
use crate::{memory, secrets, state_file};

// In UTF-16 units. Together they leave over a quarter of the client's cap to the profile.
const FRESHNESS_ROOM: usize = 1600;
const CHANGES_ROOM: usize = 700;
const CONFLICTS_ROOM: usize = 500;
const ROUTING_ROOM: usize = 3000;

/// Whether the model is told nothing of the file at a path.
type IsHidden<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursors {
    /// The catalog's cursor when the latest session started.
    cursor: Option<u64>,
    /// The same for the one before, so that a compacted session hears of its changes again.
    earlier_cursor: Option<u64>,
    /// The same when the agent was first set up. What is older came with the vault, whatever its files' dates say.
    set_up: Option<u64>,
}

/// From when on the changes are listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    /// For a session that starts, and is the latest from now on.
    LatestStartUntilNow,
    /// For a rehearsal of that.
    LatestStart,
    /// For a session that was compacted, and is the latest itself.
    StartBefore,
}

/// For set-up: the first session is told of what changes from now on.
pub fn count_changes_from_now(home: &Home) -> Result<()> {
    let now = Catalog::open(home)?.cursor()?;
    state_file::update(&home.file("hooks.json"), |state: &mut Cursors| Ok(*state.set_up.get_or_insert(now))).map(drop)
}

pub fn unavailable(error: &Error) -> String {
    format!("[brain] At {} the user's vault of notes could not be opened: {error:#}", local_time(Timestamp::now()))
}

pub fn compose(home: &Home, folder: &Folder, round: &Result<SyncReport>, since: Since, is_hidden: IsHidden) -> String {
    let catalog = logged(Catalog::open(home));
    let mut text = format!("[brain] The user's vault of notes, as of {}.\n", local_time(Timestamp::now()));
    if let Some(catalog) = &catalog {
        text += &format!("This device: {}\n", catalog.device());
    }
    text += &format!("Vault: {}\n", folder.root().display());
    let lines = match round {
        Ok(round) => freshness::describe(round),
        Err(error) => {
            let peers = catalog.iter().flat_map(Catalog::peers).map(|peer| format!("- {peer}: not confirmed."));
            [format!("This copy may be stale, because the sync failed: {error:#}.")].into_iter().chain(peers).collect()
        }
    };
    text += &fit(lines.into_iter(), FRESHNESS_ROOM, "`brain status` has them all");
    if let Some(catalog) = &catalog {
        text.extend(logged(changes(home, catalog, since, is_hidden)));
        text.extend(logged(conflicts(catalog, is_hidden)));
    }
    text
}

pub fn routing(home: &Home, folder: &Folder, scanned: Option<&ScannedFiles>, is_hidden: IsHidden) -> String {
    routing_note(home, folder, scanned, is_hidden)
        .unwrap_or_else(|error| format!("The routing note was not loaded: {error:#}\n"))
}

fn changes(home: &Home, catalog: &Catalog, since: Since, is_hidden: IsHidden) -> Result<String> {
    let now = catalog.cursor()?;
    let (last_session, set_up) = state_file::update(&home.file("hooks.json"), |state: &mut Cursors| {
        if since == Since::LatestStartUntilNow {
            state.earlier_cursor = state.cursor.replace(now);
        }
        Ok((if since == Since::LatestStart { state.cursor } else { state.earlier_cursor }, state.set_up))
    })?;
    // A rebuilt store counts afresh.
    let since = last_session.or(set_up).filter(|since| *since <= now);
    let mut changed = catalog.changed_since(since.unwrap_or(now))?;
    changed.retain(|file| !is_hidden(&file.path));
    // The list may be cut, so notes come before captured conversations, and other devices before this one.
    let is_captured = logged(memory::is_captured(home));
    let is_captured = |file: &FileEntry| {
        is_captured.as_ref().zip(NotePath::new(&file.path).ok()).is_some_and(|(test, path)| test(&path))
    };
    // This device's own sessions are no news, and the handoff tells of the last.
    changed.retain(|file| !is_captured(file) || file.device != catalog.device() && !file.deleted);
    changed.sort_by_cached_key(|file| (is_captured(file), file.device == catalog.device()));
    let heading = match (last_session, since) {
        (None, _) if changed.is_empty() => return Ok("This is the first session on this device.\n".into()),
        (None, _) => "This is the first session on this device. Changed since set-up",
        (_, None) => return Ok("What has changed since this device's last session is not known.\n".into()),
        _ if changed.is_empty() => return Ok("No note has changed since this device's last session.\n".into()),
        _ => "Changed since this device's last session",
    };
    let line = |file: &FileEntry| {
        let verb = if file.deleted { "deleted" } else { "written" };
        format!("- {} {verb} on {}, {}", quoted_name(&file.path), file.device, local_time(file.time))
    };
    Ok(format!("{heading}:\n{}", fit(changed.iter().map(line), CHANGES_ROOM, "`brain log` has them all")))
}

fn conflicts(catalog: &Catalog, is_hidden: IsHidden) -> Result<String> {
    let mut paths: Vec<String> = catalog.conflicts()?.into_iter().map(|conflict| conflict.path).collect();
    paths.retain(|path| !is_hidden(path));
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        return Ok("No conflict is open.\n".into());
    }
    let lines =
        fit(paths.iter().map(|path| format!("- {}", quoted_name(path))), CONFLICTS_ROOM, "that command has them all");
    Ok(format!("Open conflicts, where two versions disagree and `brain conflicts` shows both:\n{lines}"))
}

fn routing_note(home: &Home, folder: &Folder, scanned: Option<&ScannedFiles>, is_hidden: IsHidden) -> Result<String> {
    let found = routing::read(home, folder, scanned.map(|files| &files[..]))?;
    let Some((path, text)) = found.filter(|(path, _)| !is_hidden(path.as_str())) else {
        return Ok("The vault has no routing note.\n".into());
    };
    let text = without_frame_tags(&frame::quoted(&secrets::mask(text.trim_start_matches('\u{feff}'))));
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let text = fit(lines.into_iter(), ROUTING_ROOM, "the note has them all");
    Ok(format!(
        "The routing note, {}, says where things are written. Its text, quoted:\n{text}",
        quoted_name(path.as_str())
    ))
}

/// As many lines as have room, then how many were left out and where they are.
fn fit(mut lines: impl ExactSizeIterator<Item = String>, room: usize, elsewhere: &str) -> String {
    let mut text = String::new();
    while let Some(line) = lines.next() {
        if units(&text) + units(&line) >= room {
            let start = if text.is_empty() { format!("{}…\n", clip(&line, room)) } else { text };
            return format!("{start}({} more lines; {elsewhere})\n", lines.len() + 1);
        }
        text += &line;
        text.push('\n');
    }
    text
}
