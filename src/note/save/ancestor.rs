//! Finds the version of a note that a file of unknown age came from, however long the history is.
//!
//! Showing a version costs a replay, so one pass first estimates how much nearer each change brings the note to the
//! file. Only the few versions around the best estimate are shown and compared.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::evidence::{telling, telling_lines};
use crate::note::Document;
use crate::note::history::change::REGISTERS;
use crate::note::history::weave::{LineIx, ReplayTurn, Value, Weave};
use crate::text::likeness::Bag;
use crate::text::line_end::split_end;
use crate::text::markdown::{says_something, split_marker};
use crate::text::{diff, joined, plain_lines, same_lines};

/// What a line weighs in an estimate. Words weigh one each, and so only break ties.
const LINE: i64 = 1 << 24;
/// The estimate is blind to moves and blank lines, so this many neighbours of the best version are compared exactly.
/// Missing the right one costs no text, since [`ancestor_of`] lets a file delete only what it provably knew.
const COMPARED: usize = 16;

/// A version, as how many changes it has of each of the weave's chains.
type Cut = Vec<usize>;

/// Whether the note ever read like this, on any device.
pub fn once_held(document: &Document, text: &str) -> bool {
    let novel = novel_lines(document.weave(), text);
    // Only a merge shows a line that nobody wrote, and only in words that somebody did. A conflict has them twice.
    let may_be_merged = || {
        let written = bag(&Vec::from_iter(document.weave().values.iter().flat_map(lines_of)));
        bag(&novel).has_only_words_of(&written)
    };
    (novel.is_empty() || (document.has_merged() && may_be_merged()))
        && same_lines(&Search::new(document, text).closest().1, text)
}

/// The version that `text` is closest to, or an earlier one if `text` would delete words that it may never have had.
pub fn ancestor_of(document: &Document, text: &str) -> String {
    let search = Search::new(document, text);
    let (cut, closest) = search.closest();
    let proven = search.proven_part(&cut);
    if search.may_be_erased(&proven) {
        return diff::common_text(&closest, text);
    }
    let proven = search.show(&proven);
    let [replaced, unproven] = diff::differing_lines(&proven, &closest);
    let [lacking, added] = diff::differing_lines(&closest, text);
    let lacking: HashSet<&str> = lacking.into_iter().collect();
    let at_stake: Vec<&str> = unproven.into_iter().filter(|line| lacking.contains(line)).collect();
    let is_safe = bag(&at_stake).missing_from(&bag(&[replaced, added].concat())) == 0;
    if is_safe { closest } else { with_shown_changes(&proven, &closest, text) }
}

/// Whether `text` may come from a version that a purge has erased.
pub fn may_have_erased(document: &Document, text: &str) -> bool {
    document.purge().is_some() && {
        let search = Search::new(document, text);
        search.may_be_erased(&search.proven_part(&search.closest().0))
    }
}

struct Search<'a> {
    document: &'a Document,
    text: &'a str,
    chains: Vec<Vec<ReplayTurn>>,
    /// For each chain, how much its first so many changes add to the distance from the file.
    sums: Vec<Vec<i64>>,
    /// The changes that wrote or ended a line.
    edits: Vec<ReplayTurn>,
}

impl<'a> Search<'a> {
    fn new(document: &'a Document, text: &'a str) -> Self {
        let (weave, mut chains, mut sums) = (document.weave(), Vec::<Vec<ReplayTurn>>::new(), Vec::<Vec<i64>>::new());
        let effects = effects(weave, text);
        for (turn, played) in weave.played.iter().enumerate() {
            if played.chain == chains.len() {
                chains.push(Vec::new());
                sums.push(vec![0]);
            }
            let sum = sums[played.chain][chains[played.chain].len()] + effects[turn].unwrap_or(0);
            chains[played.chain].push(turn);
            sums[played.chain].push(sum);
        }
        let edits = (0..effects.len()).filter(|&turn| effects[turn].is_some()).collect();
        Self { document, text, chains, sums, edits }
    }

    fn closest(&self) -> (Cut, String) {
        // A descent can stall where two branches help only together, so it is tried from both ends and from the file.
        let (nothing, all) = (vec![0; self.chains.len()], Vec::from_iter(self.chains.iter().map(Vec::len)));
        let starts =
            [self.neighbours(&nothing).min_by_key(|cut| self.rank(cut)), Some(self.proven_part(&all)), Some(all)];
        let ends = starts.into_iter().flatten().filter(|cut| size(cut) > 1).map(|cut| self.descend(cut));
        let mut cut = ends.min_by_key(|cut| self.rank(cut)).unwrap_or(nothing);
        let mut shown = self.show(&cut);
        while !same_lines(&shown, self.text) {
            let mut near = Vec::from_iter(BTreeSet::from_iter(self.neighbours(&cut).chain(self.really_shown())));
            near.sort_by_cached_key(|other| (self.estimate(other), size(other).abs_diff(size(&cut))));
            let compared = near.into_iter().take(COMPARED).map(|other| (self.show(&other), other));
            match compared.min_by_key(|(text, other)| (self.distance(text), size(other))) {
                Some((text, other)) if self.distance(&text) < self.distance(&shown) => (cut, shown) = (other, text),
                _ => break,
            }
        }
        (cut, shown)
    }

    fn descend(&self, mut cut: Cut) -> Cut {
        let best_near = |cut: &Cut| self.neighbours(cut).min_by_key(|other| self.rank(other));
        while let Some(better) = best_near(&cut).filter(|other| self.rank(other) < self.rank(&cut)) {
            cut = better;
        }
        cut
    }

    /// Of two versions that are equally far, the older is the safer ancestor.
    fn rank(&self, cut: &Cut) -> (i64, usize) {
        (self.estimate(cut), size(cut))
    }

    /// The versions with one more edit and all before it, or without one and all after it.
    fn neighbours(&self, cut: &Cut) -> impl Iterator<Item = Cut> {
        let weave = self.document.weave();
        let toggled = self.edits.iter().map(move |&turn| {
            if !self.includes(cut, turn) {
                return self.with(cut, turn);
            }
            let unaware = |chain: &[ReplayTurn]| chain.partition_point(|&other| !weave.knows(other, turn));
            self.chains.iter().zip(cut).map(|(chain, &count)| unaware(&chain[..count])).collect()
        });
        // The first change alone is the note before it was created.
        toggled.filter(|cut| size(cut) > 1)
    }

    /// The versions that were a device's file: each save, and each recorded merge. The way to one may lead
    /// through merges that never took place, which have no record and so may have their lines in another order.
    fn really_shown(&self) -> impl Iterator<Item = Cut> {
        let (weave, nothing) = (self.document.weave(), vec![0; self.chains.len()]);
        let merges =
            self.document.records().map(|it| Vec::from_iter(it.parents.iter().filter_map(|id| weave.turn_of(*id))));
        let saves = (0..weave.played.len()).filter(|&turn| weave.played[turn].change.is_save());
        let heads = saves.map(|turn| vec![turn]).chain(merges);
        heads.map(move |turns| turns.into_iter().fold(nothing.clone(), |cut, turn| self.with(&cut, turn)))
    }

    fn includes(&self, cut: &Cut, turn: ReplayTurn) -> bool {
        let played = &self.document.weave().played[turn];
        cut[played.chain] >= played.clock[played.chain]
    }

    fn with(&self, cut: &Cut, turn: ReplayTurn) -> Cut {
        let clock = &self.document.weave().played[turn].clock;
        cut.iter().enumerate().map(|(chain, &count)| count.max(clock.get(chain).copied().unwrap_or(0))).collect()
    }

    fn estimate(&self, cut: &Cut) -> i64 {
        self.sums.iter().zip(cut).map(|(sums, &count)| sums[count]).sum()
    }

    /// In lines, then in words.
    fn distance(&self, version: &str) -> (usize, usize) {
        let [removed, added] = diff::differing_lines(version, self.text);
        let [old, new] = [bag(&removed), bag(&added)];
        (removed.len() + added.len(), old.missing_from(&new) + new.missing_from(&old))
    }

    fn show(&self, cut: &Cut) -> String {
        let last = self.chains.iter().zip(cut).filter_map(|(chain, &count)| chain[..count].last());
        self.document.at(&Vec::from_iter(last.map(|&turn| self.document.weave().played[turn].change.id))).text()
    }

    /// A purge writes all lines at once, so a file that has some of them may be older than any of the others.
    fn may_be_erased(&self, proven: &Cut) -> bool {
        let mut known = (0..self.document.weave().played.len()).filter(|&turn| self.includes(proven, turn));
        let change = |turn: ReplayTurn| &self.document.weave().played[turn].change;
        self.document.purge().is_some() && known.all(|turn| change(turn).is_first() || change(turn).meta.brain)
    }

    /// The changes of `cut` that first wrote a line of the file, and all before them.
    fn proven_part(&self, cut: &Cut) -> Cut {
        let (mut unexplained, mut proven) = (telling_lines(self.text), vec![0; cut.len()]);
        for value in self.document.weave().values.iter().filter(|value| self.includes(cut, value.turn)) {
            let is_first = lines_of(value).filter_map(telling).any(|line| unexplained.remove(line));
            if is_first && !self.document.weave().played[value.turn].change.meta.merging.grafts {
                proven = self.with(&proven, value.turn);
            }
        }
        proven
    }
}

/// `older`, with those of its changes in `newer` that `text` has too.
fn with_shown_changes(older: &str, newer: &str, text: &str) -> String {
    let [older, newer] = [older, newer].map(|text| Vec::from_iter(plain_lines(text)));
    let (shown, mut lines, mut done) = (HashSet::<&str>::from_iter(plain_lines(text)), Vec::new(), 0);
    for hunk in diff::hunks(&older, &newer) {
        let (was, is) = (&older[hunk.old.clone()], &newer[hunk.new]);
        let is_shown =
            !is.is_empty() && is.iter().all(|it| shown.contains(it)) && !was.iter().any(|it| shown.contains(it));
        lines.extend([&older[done..hunk.old.start], if is_shown { is } else { was }].concat());
        done = hunk.old.end;
    }
    joined(lines.iter().chain(&older[done..]))
}

fn size(cut: &Cut) -> usize {
    cut.iter().sum()
}

/// For each change that touched a line, how much it added to the note's distance from `text`.
fn effects(weave: &Weave, text: &str) -> Vec<Option<i64>> {
    let mut wanted = HashMap::<&str, usize>::new();
    plain_lines(text).for_each(|line| *wanted.entry(line).or_default() += 1);
    let novel = bag(&novel_lines(weave, text));
    let contested = weave.values.iter().filter(|value| value.ended_by.len() > 1);
    let contested: HashSet<LineIx> = contested.map(|value| value.line).collect();
    let weigh = |line: &str, holder: LineIx, copies: usize| match wanted.get(line) {
        _ if !says_something(line) => 0,
        Some(&wanted) if copies <= wanted => -LINE,
        Some(_) => LINE,
        // Of the forms that a line went through, the file's own comes from the one that it shares most with.
        None => {
            let words = Bag::of(line);
            let may_be_merged = contested.contains(&holder) && words.survives_in(&novel);
            (if may_be_merged { -LINE } else { LINE }) + 2 * words.missing_from(&novel) as i64 - words.count() as i64
        }
    };
    // Within a change, what it ends goes before what it writes.
    let mut events: Vec<(ReplayTurn, LineEvent, &Value)> = Vec::new();
    for value in &weave.values {
        events.push((value.turn, LineEvent::Written, value));
        events.extend(value.ended_by.iter().map(|&turn| (turn, LineEvent::Ended, value)));
    }
    events.sort_by_key(|&(turn, event, _)| (turn, event));
    let (mut effects, mut holders) = (vec![None; weave.played.len()], HashMap::<&str, HashSet<LineIx>>::new());
    for (turn, event, value) in events {
        for line in lines_of(value) {
            let holders = holders.entry(line).or_default();
            holders.insert(value.line);
            let weight = weigh(line, value.line, holders.len());
            if event == LineEvent::Ended {
                holders.remove(&value.line);
            }
            *effects[turn].get_or_insert(0) += if event == LineEvent::Ended { -weight } else { weight };
        }
    }
    effects
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LineEvent {
    Ended,
    Written,
}

/// The lines of the file that a value stands for. A register's stands for none.
fn lines_of(value: &Value) -> impl Iterator<Item = &str> {
    value.text.split('\n').filter(|_| value.line >= REGISTERS.len()).map(|line| split_end(line).0)
}

/// The lines of `text` that say something which no change wrote.
fn novel_lines<'a>(weave: &Weave, text: &'a str) -> Vec<&'a str> {
    let written: HashSet<&str> = weave.values.iter().flat_map(lines_of).collect();
    plain_lines(text).filter(|line| says_something(line) && !written.contains(line)).collect()
}

fn bag(lines: &[&str]) -> Bag {
    Bag::of(&Vec::from_iter(lines.iter().map(|line| split_marker(line).1)).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::{ancestor_of, once_held};
    use crate::note::{Author, ChangeId, DeviceTag, Document, Edit};

    fn save(document: &mut Document, at: &[ChangeId], text: &str) -> ChangeId {
        let number = document.changes().len() as u64 + 1;
        let author = Author { device: DeviceTag::default(), time: number.cast_signed(), actor: number };
        document.commit(at, author, Edit { text: Some(text), ..Edit::default() }).unwrap()
    }

    fn history(texts: &[String]) -> Document {
        let mut document = Document::new();
        for text in texts {
            let heads = document.heads().clone();
            save(&mut document, &heads, text);
        }
        document
    }

    #[test]
    fn any_version_of_a_long_history_is_found() {
        let endings: [fn(usize) -> String; 3] =
            [|at| format!(" w{at}"), |at| format!("\n- Task {at}"), |_| "\n- Water the plants".into()];
        for ending in endings {
            let texts: Vec<String> = (0..350)
                .map(|count| format!("Sells tea.\n\nLog{}\n", String::from_iter((0..count).map(ending))))
                .collect();
            let document = history(&texts);
            for text in [&texts[0], &texts[17], &texts[349]] {
                let edited = text.replace("tea", "coffee");
                assert!(once_held(&document, text) && !once_held(&document, &edited));
                assert_eq!(ancestor_of(&document, &edited), *text);
            }
        }
    }

    #[test]
    fn a_merge_that_no_save_was_made_from_is_found() {
        let mut document = Document::new();
        let root = save(&mut document, &[], "Sells tea on Monday.\n");
        let mut branches = [("Sells coffee on Monday.\n", "a"), ("Sells tea on Friday.\n", "b")]
            .map(|(text, name)| (save(&mut document, &[root], text), text.to_owned(), name));
        let mut merges = Vec::new();
        for step in 0..24 {
            merges.push(document.text());
            let (head, text, name) = &mut branches[step % 2];
            *text += &format!("- {name} {step}\n");
            *head = save(&mut document, &[*head], text);
        }
        merges.iter().for_each(|text| assert!(once_held(&document, text), "{text}"));
    }

    #[test]
    fn two_branches_that_only_fit_together_are_found() {
        let mut document = history(&["One.\n".into(), "One.\nTwo.\n".into()]);
        let fork = document.heads().clone();
        let tips = ["One.\n", "One.\nTwo.\nThree.\n"].map(|text| save(&mut document, &fork, text));
        save(&mut document, &tips, "One more.\nThree.\n");
        assert!(once_held(&document, "One.\nThree.\n"));
    }

    #[test]
    fn a_recorded_merge_is_found_though_an_earlier_version_has_the_same_lines() {
        let mut document = history(&["- tea\n- jam\n".into()]);
        let fork = document.heads().clone();
        let moved = save(&mut document, &fork, "- jam\n- tea\n");
        let mut typed = save(&mut document, &fork, "- tea\n- jam\n- figs\n");
        for text in ["- tea\n- jam\n- figs\n- oops\n", "- tea\n- jam\n- figs\n"] {
            typed = save(&mut document, &[typed], text);
        }
        let merged = "- tea\n- figs\n- jam\n";
        document.record_merge(&[moved, typed], 1, merged, Vec::new()).unwrap();
        assert!(once_held(&document, merged));
    }

    #[test]
    fn a_conflict_is_found_whose_versions_both_hold_a_third_edit() {
        let mut document = history(&["Sells tea on Monday.\n".into()]);
        let fork = document.heads().clone();
        let saves = ["Sells figs on Monday.\n", "Sells jam on Monday.\n", "Sells tea on Friday.\n"]
            .map(|text| save(&mut document, &fork, text));
        let merged = "Sells figs on Friday.\nSells jam on Friday.\n";
        document.record_merge(&saves, 1, merged, Vec::new()).unwrap();
        assert!(once_held(&document, merged));
    }

    #[test]
    fn a_file_deletes_only_what_it_provably_had() {
        let texts = ["One.\nTwo.\nThree.\nFour.\n", "One.\nNew.\n", "One.\nNew.\nNewer.\n"].map(str::to_owned);
        let document = history(&texts);
        assert_eq!(ancestor_of(&document, "One.\nMine.\n"), texts[0]);
        assert_eq!(ancestor_of(&document, "New.\nNewer.\nMine.\n"), texts[2]);
    }
}
