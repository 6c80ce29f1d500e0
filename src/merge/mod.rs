//! Merges two edits of a note: a pure function of three texts, which builds no document and knows no history.
//!
//! The replica records what this gives, so everything here is free to change. Frontmatter merges by key. The body is
//! [traced](trace) into both sides, and then goes through these steps:
//!
//! 1. `data` and `tables` merge the blocks that have a structure of their own.
//! 2. `moved_sentences` and `passages` merge the words of whatever a side moved, rewrapped, split or joined.
//! 3. `outline` merges the lines as a tree.
//! 4. `block_ids` keeps each id last, `numbering` counts lists anew, and `meaning` lists labels and footnotes that no
//!    longer fit.
//! 5. `check` holds the result against the three texts, and `moves` the versions of its conflicts. What fails is set
//!    `apart`, and the rest is merged again.
//!
//! Steps 1 and 2 put their results into all three texts, so that the later steps see no difference there.

mod apart;
mod block_ids;
mod blocks;
mod body;
pub mod canvas;
pub mod carry;
mod check;
mod data;
#[cfg(test)]
pub mod examples;
mod json;
mod list_items;
mod meaning;
mod moved_sentences;
mod moves;
mod numbering;
mod order;
mod outline;
mod pairing;
mod passages;
#[cfg(test)]
mod promises;
mod properties;
mod rewrite;
mod stamps;
mod tables;
#[cfg(test)]
mod tests;
mod three;
mod trace;
mod words;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::panic::catch_unwind;
use std::sync::mpsc;
use std::time::Duration;

use foldhash::HashMap;

use self::apart::Stretches;
use self::body::Body;
pub use self::body::count_unclosed;
use self::rewrite::Rewrite;
pub use self::three::{Side, Sides, Three};
use self::trace::Versions;
use crate::conflict::{Answer, Conflict, Finder, with_hidden_words_tagged};
use crate::text::markdown::{heading_level, is_list_item};
use crate::text::{Style, Text, joined};

/// Raise this when merges get better. Of two records of one merge, the one with the higher version shows.
pub const VERSION: u32 = 3;

/// How often the passages that fail the check are set apart, before all of them are.
const MAX_ROUNDS: usize = 4;
/// Texts below this size merge in milliseconds whatever they hold. Larger ones are given a thread and a time limit.
const SURELY_QUICK_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(if cfg!(debug_assertions) { 80 } else { 8 });

pub struct Merged {
    pub text: String,
    pub conflicts: Vec<Conflict<Side>>,
}

impl Merged {
    /// Whether one side contradicts the other. A line that was only added under a deleted one does not.
    pub fn is_disputed(&self) -> bool {
        self.conflicts.iter().any(|conflict| !conflict.only_adds())
    }

    /// The text with each contradiction decided for the earlier side. A line that was only added under a deleted heading or
    /// bullet stays without that, as after an undo. It keeps any marks that enclose it.
    pub fn favouring_earlier(&self) -> String {
        let answer = |conflict: &Conflict<Side>| {
            if !conflict.only_adds() {
                return conflict.versions.iter().find(|answer| answer.by == Side::Earlier).cloned();
            }
            let is_parent = |line: &&str| {
                (heading_level(line).is_some() || is_list_item(line)) && conflict.was.lines().any(|it| it == *line)
            };
            let lines = Vec::from_iter(conflict.versions[0].text.lines().filter(|line| !is_parent(line)));
            Some(Answer::new(Side::Earlier, lines.join("\n").trim_matches('\n')))
        };
        let choices = Vec::from_iter(self.conflicts.iter().filter_map(|conflict| Some((conflict, answer(conflict)?))));
        Finder::new(&self.text).choosing(choices.iter().map(|(conflict, answer)| (*conflict, answer)))
    }

    /// The text with each conflict that `is_wanted` decided for one side.
    pub fn favouring(&self, side: Side, is_wanted: impl Fn(&Conflict<Side>) -> bool) -> String {
        let wanted = self.conflicts.iter().filter(|conflict| is_wanted(conflict));
        let choices = wanted.filter_map(|it| Some((it, it.versions.iter().find(|answer| answer.by == side)?)));
        if self.conflicts.is_empty() { self.text.clone() } else { Finder::new(&self.text).choosing(choices) }
    }
}

/// Never fails. After a panic or too long a wait, all that differs shows in both versions and is listed.
pub fn merge(texts: Three<&str>) -> Merged {
    if let Some(text) = texts.one_sided() {
        return Merged { text: text.to_owned(), conflicts: Vec::new() };
    }
    let merged = if texts.into_array().iter().all(|text| text.len() < SURELY_QUICK_BYTES) {
        catch_unwind(|| merge_unguarded(texts)).ok()
    } else {
        let (texts, (sender, receiver)) = (texts.map(str::to_owned), mpsc::channel());
        let thread = std::thread::Builder::new().spawn(move || sender.send(merge_unguarded(texts.as_strs())).is_ok());
        thread.ok().and_then(|_| receiver.recv_timeout(PATIENCE).ok())
    };
    merged.unwrap_or_else(|| merge_parts(texts, properties::later_whole, apart::whole))
}

/// [`merge`] with no net under it, so that a fuzzer sees a panic.
pub fn merge_unguarded(texts: Three<&str>) -> Merged {
    merge_parts(texts, properties::merge, merge_body)
}

/// For a cell, a string or a property, which has no room for two versions.
fn merge_cleanly(base: &str, earlier: &str, later: &str) -> Option<String> {
    let texts = Three::new(base, earlier, later);
    let Merged { text, conflicts } = texts.one_sided().map_or_else(|| merge_unguarded(texts), |_| merge(texts));
    conflicts.is_empty().then_some(text)
}

type Listed<T> = (T, Vec<Conflict<Side>>);

fn merge_parts(
    texts: Three<&str>,
    merge_properties: impl Fn(Three<&[Cow<str>]>) -> Listed<Vec<String>>,
    merge_body: fn(Three<&str>) -> Listed<String>,
) -> Merged {
    let parts = texts.map(Text::parse);
    let (properties, mut conflicts) = merge_properties(parts.as_ref().map(|text| &text.properties[..]));
    let bodies = parts.as_ref().map(|text| joined(&text.lines));
    let (body, in_body) =
        bodies.as_strs().one_sided().map_or_else(|| merge_body(bodies.as_strs()), |body| (body.into(), Vec::new()));
    conflicts.extend(in_body);

    let flag = |of: fn(Style) -> bool| parts.as_ref().map(|text| of(text.style)).one_sided() == Some(true);
    let style = Style { bom: flag(|it| it.bom), crlf: flag(|it| it.crlf), unended: flag(|it| it.unended) };
    let fences = parts.as_ref().map(|text| &text.fences).one_sided().unwrap_or(&parts.later.fences).clone();
    let (properties, lines) =
        (properties.into_iter().map(Cow::Owned).collect(), body.split_terminator('\n').map(Cow::from).collect());
    let text = Text { style, fences, properties, lines }.render();
    tell_apart(&text, &mut conflicts);
    Merged { text: with_hidden_words_tagged(text, &mut conflicts, texts.into_array()), conflicts }
}

/// Anchors each conflict in the whole text, and numbers those that would otherwise be the same.
fn tell_apart(text: &str, conflicts: &mut [Conflict<Side>]) {
    let finder = Finder::new(if conflicts.is_empty() { "" } else { text });
    let mut seen = HashMap::<Vec<String>, usize>::default();
    for conflict in conflicts {
        let earlier_ones =
            seen.entry(conflict.versions.iter().map(|answer| answer.text.clone()).collect()).or_default();
        conflict.serial = std::mem::replace(earlier_ones, *earlier_ones + 1);
        finder.find(conflict).into_iter().for_each(|rows| finder.anchor(conflict, &rows));
    }
}

fn merge_body(texts: Three<&str>) -> Listed<String> {
    let versions = Versions::new(texts);
    let (moves, mut stretches) = (LazyCell::new(|| moves::all(&versions)), None);
    // A word may only seem to have moved, and no wider conflict then takes in both its places. Of the merges that part
    // the fewest such words, the first has the narrowest conflicts.
    let mut sound = Vec::new();
    for round in 0..=MAX_ROUNDS + 1 {
        let (merged, faults) =
            checked_attempt(&versions, stretches.as_ref().map(Stretches::rewrite).unwrap_or_default());
        let faults = match faults {
            Some(faults) => faults,
            None if merged.1.is_empty() => return merged,
            None if !can_be_decided(&merged) => break,
            None => {
                let Some(torn) = moves::torn(&versions, &moves, &merged.1) else { return merged };
                sound.push((torn.base.len(), merged));
                torn
            }
        };
        let stretches = stretches.get_or_insert_with(|| Stretches::new(&versions, &moves));
        let is_new_try = stretches.set_apart(&faults);
        if !is_new_try && stretches.are_all_apart() {
            break;
        }
        if !is_new_try || round + 2 > MAX_ROUNDS {
            stretches.set_all_apart();
        }
    }
    sound.into_iter().min_by_key(|(parted, _)| *parted).map_or_else(|| apart::whole(texts), |(_, merged)| merged)
}

/// Steps 1 to 4, and the lines of the three texts that the check finds fault with.
fn checked_attempt(versions: &Versions, rewrite: Rewrite) -> (Listed<String>, Option<Three<Vec<usize>>>) {
    let (text, mut conflicts) = attempt(versions, rewrite);
    let as_merged = Body::parse(&text);
    let with_ids_last = block_ids::put_last(&versions.bodies, &as_merged, &conflicts);
    let uncounted = with_ids_last.as_deref().map_or(as_merged, Body::parse);
    let counted = numbering::counted_anew(&versions.bodies, &uncounted, &conflicts);
    let merged = counted.as_deref().map_or(uncounted, Body::parse);
    add_unless_listed(&mut conflicts, meaning::conflicts(&versions.bodies, &merged));
    let faults = check::faults(&versions.bodies, &merged, &conflicts);
    let faults = faults.or_else(|| passages::falsely_deleted(versions, &conflicts));
    let faults = faults.or_else(|| passages::brought_back(versions, &merged, &conflicts));
    ((merged.text.to_owned(), conflicts), faults)
}

/// A later step may have changed the lines that an earlier one listed.
fn can_be_decided((text, conflicts): &Listed<String>) -> bool {
    let finder = Finder::new(text);
    conflicts.iter().all(|conflict| finder.find(conflict).is_some())
}

/// One disputed line is one conflict.
fn add_unless_listed(conflicts: &mut Vec<Conflict<Side>>, more: Vec<Conflict<Side>>) {
    for conflict in more {
        let is_listed = |line: &String| conflicts.iter().any(|other| other.shown.contains(line));
        conflicts.extend((!conflict.shown.iter().any(is_listed)).then_some(conflict));
    }
}

/// Steps 1 to 3, on the texts as `rewrite` leaves them.
fn attempt(versions: &Versions, rewrite: Rewrite) -> Listed<String> {
    const STEPS: [fn(&Versions, &mut Rewrite); 4] =
        [data::merge_blocks, tables::merge_tables, moved_sentences::follow, passages::merge_reflowed];
    go_on(versions, rewrite, &STEPS)
}

/// The texts are read and traced anew only after a step that has changed them.
fn go_on(versions: &Versions, mut rewrite: Rewrite, steps: &[fn(&Versions, &mut Rewrite)]) -> Listed<String> {
    if let Some(texts) = rewrite.applied_to(versions.bodies.as_ref().map(|body| body.text)) {
        return match texts.as_strs().one_sided() {
            Some(text) => (text.to_owned(), rewrite.conflicts),
            None => go_on(&Versions::new(texts.as_strs()), rewrite, steps),
        };
    }
    let Some((step, later_steps)) = steps.split_first() else {
        let (text, conflicts) = outline::merge_lines(versions);
        return (text, [rewrite.conflicts, conflicts].concat());
    };
    step(versions, &mut rewrite);
    go_on(versions, rewrite, later_steps)
}
