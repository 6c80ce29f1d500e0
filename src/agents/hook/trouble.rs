//! What the user must mend. Each trouble is told once, and again only if it clears and comes back.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::freshness;
use crate::deadline::TooSlow;
use crate::home::Home;
use crate::memory::MemorySettings;
use crate::memory::quoting::frame::quoted_name;
use crate::report::{PeerStatus, Status, SyncReport, local_time};
use crate::store::Catalog;
use crate::{backup, choices, state_file};

const MOST_TOLD: usize = 4;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Trouble {
    /// Stays the same while the text's counts and times change.
    key: String,
    text: String,
    told: bool,
    needs_sync_to_clear: bool,
}

impl Trouble {
    fn new(key: String, text: String) -> Self {
        Self { key, text, told: false, needs_sync_to_clear: false }
    }

    fn in_sync(text: String) -> Self {
        Self { needs_sync_to_clear: true, ..Self::new(text.replace(|letter: char| letter.is_ascii_digit(), ""), text) }
    }
}

/// Notes how a sync went. One that failed does not show that any trouble has cleared.
pub fn record(home: &Home, round: &Result<SyncReport>) -> Result<()> {
    match round {
        Ok(round) => replace(home, in_status(home, &round.status)?, |_| false),
        Err(error) if error.is::<TooSlow>() => Ok(()),
        Err(error) => replace(home, vec![Trouble::in_sync(format!("the vault is not syncing: {error:#}"))], |_| true),
    }
}

/// Notes how things stand, without having tried the peers.
pub fn record_glance(home: &Home, status: &Status) -> Result<()> {
    replace(home, in_status(home, status)?, |trouble| trouble.needs_sync_to_clear)
}

fn replace(home: &Home, mut found: Vec<Trouble>, stays: fn(&Trouble) -> bool) -> Result<()> {
    update(home, |troubles| {
        let told: HashSet<&str> = troubles.iter().filter(|known| known.told).map(|known| &*known.key).collect();
        found.iter_mut().for_each(|trouble| trouble.told = told.contains(&*trouble.key));
        troubles.retain(|known| stays(known) && found.iter().all(|new| new.key != known.key));
        troubles.extend(found);
    })
}

/// Losing the file repeats a message, and nothing worse.
fn update<R>(home: &Home, change: impl FnOnce(&mut Vec<Trouble>) -> R) -> Result<R> {
    state_file::update(&home.file("troubles.json"), |troubles| Ok(change(troubles)))
}

pub fn take_untold(home: &Home) -> Result<Vec<String>> {
    let mut lines: Vec<String> = update(home, |troubles| {
        let untold = troubles.iter_mut().filter(|trouble| !trouble.told);
        let tell = |trouble: &mut Trouble| {
            trouble.told = true;
            format!("brain: {}", trouble.text)
        };
        untold.map(tell).collect()
    })?;
    if lines.len() > MOST_TOLD {
        let rest = lines.split_off(MOST_TOLD).len();
        lines.push(format!("brain: and {rest} more; see `brain status` and `brain conflicts`."));
    }
    Ok(lines)
}

fn in_status(home: &Home, status: &Status) -> Result<Vec<Trouble>> {
    let mut found = Vec::new();
    found.extend(freshness::held(status).map(|text| Trouble::new("held".into(), text)));
    found.extend(status.problems.iter().cloned().map(Trouble::in_sync));
    found.extend(backup::export_problem(home).map(|text| Trouble::new("export".into(), text)));
    if let Err(error) = choices::in_force::<MemorySettings>(home) {
        found.push(Trouble::new("memory settings".into(), format!("nothing is recalled or captured: {error:#}")));
    }
    for mailbox in &status.mailboxes {
        if let Some(error) = &mailbox.error {
            let text = format!("the mailbox {} cannot be used: {error}", mailbox.place);
            found.push(Trouble { key: format!("mailbox {}", mailbox.place), ..Trouble::in_sync(text) });
        }
        found.extend(mailbox.unread_problem().map(Trouble::in_sync));
    }
    found.extend(status.peers.iter().filter_map(|peer| long_silence(peer, Timestamp::now())));
    for file in &status.skipped {
        let text = format!("{} does not sync: {}", quoted_name(&file.path), file.reason);
        found.push(Trouble::new(format!("skipped {}", file.path), text));
    }
    for conflict in Catalog::open(home)?.conflicts()? {
        let text =
            format!("{} has a conflict, and nothing is lost; see `brain conflicts`.", quoted_name(&conflict.path));
        let trouble = Trouble::new(format!("conflict {}", conflict.path), text);
        if !found.contains(&trouble) {
            found.push(trouble);
        }
    }
    Ok(found)
}

fn long_silence(peer: &PeerStatus, now: Timestamp) -> Option<Trouble> {
    let heard = peer.last_synced.max(peer.last_mail)?;
    let text = format!(
        "nothing has come from {} since {}, so this copy may be stale. If it was on, run `brain doctor` there.",
        peer.name,
        local_time(heard)
    );
    freshness::is_silent(peer, now).then(|| Trouble::new(format!("silent {}", peer.name), text))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn only_a_week_without_a_link_or_mail_is_trouble() {
        let day = |number: i64| Timestamp::from_second(number * 86_400).unwrap();
        let mut peer = PeerStatus {
            name: "laptop".into(),
            connected: false,
            held: false,
            last_synced: Some(day(0)),
            last_mail: None,
            waiting: true,
        };
        assert!(long_silence(&peer, day(6)).is_none());
        assert!(long_silence(&peer, day(8)).is_some_and(|trouble| trouble.text.contains("laptop")));
        peer.last_mail = Some(day(5));
        assert!(long_silence(&peer, day(8)).is_none());
    }

    #[test]
    fn a_glance_does_not_make_a_syncs_trouble_new_again() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().to_owned());
        for (minutes, told) in [(1, 1), (25, 0)] {
            replace(&home, vec![Trouble::in_sync(format!("busy for {minutes} min"))], |_| false).unwrap();
            assert_eq!(take_untold(&home).unwrap().len(), told);
            replace(&home, Vec::new(), |trouble| trouble.needs_sync_to_clear).unwrap();
        }
    }
}
