//! Keeps text that arrived in a file from being saved over by someone who never saw it.

use anyhow::Result;

use super::stale;
use crate::merge::{Three, merge};
use crate::note::{Document, Millis};
use crate::replica::agent::AgentViews;
use crate::replica::core::Core;
use crate::replica::read::Found;
use crate::store::{Record, Replaced};
use crate::text::{diff, same_lines};

/// How long after our write a save may still come from an editor's older buffer.
const STALE_FOR: Millis = 10_000;
/// Each remembered version may cost a save one replay. Past this many, those after the oldest give way to a gap.
const MAX_REPLACED: usize = 64;

/// The first versions are remembered with their text, if it is at hand and no longer than this.
const MAX_KEPT_BYTES: usize = 64 << 10;

/// What is made of a save.
#[derive(Default)]
pub struct JudgedSave {
    /// The text to keep in its place and list, if it would have dropped what its author may not have seen.
    pub rescued: Option<String>,
    /// The versions that another editor may still hold.
    pub replaced: Vec<Replaced>,
}

/// The versions that an editor may still hold once the file of `old` is written again, to `text` if that is another.
pub fn replaced_after(old: &Record, text: Option<&str>, now: Millis) -> Vec<Replaced> {
    // While arrivals follow each other closely, an idle editor may have missed them all.
    let is_open = old.caveats.replaced.last().is_some_and(|last| now - last.at < STALE_FOR);
    let mut replaced = if is_open { old.caveats.replaced.clone() } else { Vec::new() };
    let Some(text) = text else { return replaced };
    let spares_a_replay = |own: &str| replaced.len() < 2 && own.len() <= MAX_KEPT_BYTES;
    let own_text = old.caveats.text.as_deref().filter(|own| old.caveats.behind || spares_a_replay(own));
    // Of a text from before a purge, only what the note still says may be stored.
    let own_text = own_text.map(|own| if old.caveats.erased { diff::common_text(own, text) } else { own.to_owned() });
    if !old.caveats.behind || own_text.is_some() {
        replaced.push(Replaced { at: now, heads: old.heads.clone(), text: own_text, gap_follows: false });
    }
    if replaced.len() > MAX_REPLACED {
        // An editor is known to have held a text that it saved.
        let forgotten = (1..MAX_REPLACED / 2).find(|&at| replaced[at].text.is_none()).unwrap_or(1);
        replaced.remove(forgotten);
        replaced[forgotten - 1].gap_follows = true;
    }
    replaced
}

pub(super) fn judge_save(
    core: &Core,
    document: &Document,
    record: &Record,
    on_disk: &str,
    found: &Found,
) -> Result<JudgedSave> {
    let saved = found.text().unwrap_or_default();
    if let Some(seen) = AgentViews::of(core).seen_by_author(&found.path, on_disk, saved)? {
        let rescued = Some(merge(Three::new(&seen, on_disk, saved)).text).filter(|both| !same_lines(both, saved));
        return Ok(JudgedSave { rescued, ..JudgedSave::default() });
    }
    let replaced = &record.caveats.replaced;
    let is_recent = |last: &&Replaced| (found.stat.modified_millis() - last.at).abs() < STALE_FOR;
    let Some((first, last)) = replaced.first().zip(replaced.last().filter(is_recent)) else {
        return Ok(JudgedSave::default());
    };
    let text = |version: &Replaced| version.text.clone().unwrap_or_else(|| document.at(&version.heads).text());
    // Spares the usual save a replay of every version.
    if replaced.len() > 2 && stale::is_up_to_date([&text(first), &text(last)], on_disk, saved) {
        return Ok(JudgedSave { rescued: None, replaced: replaced.clone() });
    }
    let held: Vec<String> = replaced.iter().map(text).chain([on_disk.to_owned()]).collect();
    let origin = stale::origin(&held, |at| replaced[at].gap_follows, saved);
    // The next save of this editor will prove as much again, so older versions cannot be mistaken for its own.
    let replaced = replaced[..origin.proven].to_vec();
    Ok(JudgedSave { rescued: stale::rescue(&held[origin.likely], on_disk, saved), replaced })
}
