//! Keeps text that arrived in a file from being saved over by someone who never saw it.

use anyhow::Result;

use super::{stale, stale_canvas};
use crate::merge::{Three, canvas, merge};
use crate::note::{Document, Heads, Millis};
use crate::replica::agent::AgentViews;
use crate::replica::core::Core;
use crate::replica::read::Found;
use crate::store::{Record, Replaced};
use crate::text::{diff, same_lines};

/// Nobody reads what has arrived and deletes it within this time.
const UNREAD_FOR: Millis = 2000;
/// How long after our write a save that lacks it more likely comes from an old buffer than not.
const STALE_FOR: Millis = 10_000;
/// Each remembered version may cost a save one replay. Past this many, those after the oldest give way to a gap.
const MAX_REPLACED: usize = 64;
/// The same once the arrivals have paused. These stay in the record until the file is saved, which may be never.
const MAX_REPLACED_AFTER_PAUSE: usize = 8;

/// The first versions are remembered with their text, if it is at hand and no longer than this.
const MAX_KEPT_BYTES: usize = 64 << 10;

/// Each text is the save with what had arrived put back in.
#[derive(Default)]
pub enum Verdict {
    #[default]
    Stands,
    /// That text takes the place of the save, and is listed.
    Rescued(String),
    /// The save stands, and that text is listed as an answer.
    Dropped(String),
}

/// What is made of a save.
#[derive(Default)]
pub struct JudgedSave {
    pub verdict: Verdict,
    /// The versions that another editor may still hold.
    pub replaced: Vec<Replaced>,
}

/// The versions that an editor may still hold once the file of `old` is written again. `new` is `None` if its bytes stay,
/// and empty for a canvas.
pub fn replaced_after(old: &Record, new: Option<&str>, now: Millis) -> Vec<Replaced> {
    // An editor that has not saved, or that has had no time to look, may have missed every arrival.
    let follows_closely = old.caveats.replaced.last().is_some_and(|last| now - last.at < STALE_FOR);
    let mut replaced = if follows_closely || !old.was_saved() { old.caveats.replaced.clone() } else { Vec::new() };
    let Some(text) = new else { return replaced };
    let spares_a_replay = |own: &str| replaced.len() < 2 && own.len() <= MAX_KEPT_BYTES;
    let own_text = old.caveats.text.as_deref().filter(|own| old.caveats.behind || spares_a_replay(own));
    // Of a text from before a purge, only what the note still says may be stored.
    let own_text = own_text.map(|own| if old.caveats.erased { diff::common_text(own, text) } else { own.to_owned() });
    if !old.caveats.behind || own_text.is_some() {
        replaced.push(Replaced { at: now, heads: old.heads.clone(), text: own_text, gap_follows: false });
    }
    let limit = if follows_closely { MAX_REPLACED } else { MAX_REPLACED_AFTER_PAUSE };
    while replaced.len() > limit {
        // An editor is known to have held a text that it saved.
        let forgotten = (1..limit / 2).find(|&at| replaced[at].text.is_none()).unwrap_or(1);
        replaced.remove(forgotten);
        replaced[forgotten - 1].gap_follows = true;
    }
    replaced
}

/// How soon after our last write a save came, which says how likely its author is to have seen that.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Delay {
    Instant,
    Brief,
    /// It is the first save since.
    Long,
}

impl Delay {
    /// `None` if the save is not to be judged.
    fn of(record: &Record, found: &Found) -> Option<Self> {
        match (found.stat.modified_millis() - record.caveats.replaced.last()?.at).abs() {
            ..UNREAD_FOR if !record.was_saved() => Some(Self::Instant),
            ..STALE_FOR => Some(Self::Brief),
            _ => (!record.was_saved()).then_some(Self::Long),
        }
    }
}

pub(super) fn judge_save(
    core: &Core,
    document: &Document,
    record: &Record,
    on_disk: &str,
    found: &Found,
) -> Result<JudgedSave> {
    let (saved, agents) = (found.text().unwrap_or_default(), AgentViews::of(core));
    if let Some(seen) = agents.seen_by_author(&found.path, on_disk, saved)? {
        let both = Some(merge(Three::new(&seen, on_disk, saved)).text).filter(|both| !same_lines(both, saved));
        return Ok(JudgedSave { verdict: both.map_or(Verdict::Stands, Verdict::Rescued), replaced: Vec::new() });
    }
    let (replaced, Some(delay)) = (&record.caveats.replaced, Delay::of(record, found)) else {
        return Ok(JudgedSave::default());
    };
    // An agent's edit tool changes the file as it is, and has no buffer.
    if delay == Delay::Long && agents.is_announced_edit(&found.path, saved)? {
        return Ok(JudgedSave::default());
    }
    let still_held = |versions: &[Replaced]| if delay == Delay::Long { Vec::new() } else { versions.to_vec() };
    let text = |version: &Replaced| version.text.clone().unwrap_or_else(|| document.at(&version.heads).text());
    // Spares the usual save a replay of every version.
    if let [first, _, .., last] = &replaced[..]
        && stale::is_up_to_date([&text(first), &text(last)], on_disk, saved)
    {
        return Ok(JudgedSave { verdict: Verdict::Stands, replaced: still_held(replaced) });
    }
    let held: Vec<String> = replaced.iter().map(text).chain([on_disk.to_owned()]).collect();
    let origin = stale::origin(&held, |at| replaced[at].gap_follows, saved);
    let older = &held[origin.likely];
    let once_had = |property: &str| {
        document.changes().iter().flat_map(|change| change.properties()).any(|it| same_lines(it, property))
    };
    let verdict = match stale::rescue(older, on_disk, saved) {
        None if delay == Delay::Instant && same_lines(older, saved) && !same_lines(older, on_disk) => {
            Verdict::Rescued(on_disk.to_owned())
        }
        None => Verdict::Stands,
        Some(both) if delay < Delay::Long => Verdict::Rescued(stale::with_newer_values(&both, once_had)),
        // By now a correction of what arrived is an ordinary edit.
        Some(both) if same_lines(&both.text, saved) => Verdict::Stands,
        Some(both) if agents.seen(&found.path)?.iter().any(|seen| stale::drops_arrivals(older, on_disk, seen)) => {
            Verdict::Rescued(both.text)
        }
        // The save is the other answer. With both versions of a passage in this one, choosing it would leave that doubled.
        Some(both) => Verdict::Dropped(both.favouring_earlier()),
    };
    // The next save of this editor will prove as much again, so older versions cannot be mistaken for its own.
    Ok(JudgedSave { verdict, replaced: still_held(&replaced[..origin.proven]) })
}

/// The same for a canvas. Unless the save stands as it is, its text comes with the verdict.
pub(super) fn judge_canvas(
    core: &Core,
    document: &Document,
    record: &Record,
    found: &Found,
) -> Option<(Verdict, String)> {
    let delay = Delay::of(record, found)?;
    let text_at = |heads: &Heads| core.canvas_text(document.at(heads).identity().ok()?.state);
    let (on_disk, saved) = (text_at(&record.heads)?, core.canvas_text(found.state())?);
    let earlier = Vec::from_iter(record.caveats.replaced.iter().filter_map(|version| text_at(&version.heads)));
    let old = stale_canvas::origin(&earlier, &on_disk, &saved)?;
    let verdict = match canvas::merge(Three::new(&earlier[old.version], &on_disk, &saved)) {
        _ if old.is_unedited => (delay == Delay::Instant).then_some(Verdict::Rescued(on_disk))?,
        Some(both) if delay < Delay::Long => Verdict::Rescued(both),
        both => Verdict::Dropped(both.unwrap_or(on_disk)),
    };
    Some((verdict, saved))
}
