//! The concurrent saves of a note as one merge of three texts, and the text that they come to.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::change::{Register, Target};
use super::document::{Reading, merge_lines};
use super::doubt::{Claim, Doubt};
use super::merge::markdown::is_blank;
use super::merge::structure::{self, Audit, IsTorn, Known, Merge};
use super::merge::weave::{Turn, Weave};
use super::merge::words::{Bag, one_sided};
use super::{Change, ChangeId, Document, Meta, Rules, plain_lines};

/// Each concurrent save costs three replays. A person has fewer devices than this.
const MAX_SAVES: usize = 8;
/// How many saves that look alike on both sides are replayed to see whether they are.
const MAX_TWINS: usize = 2;

impl Change {
    fn is_save(&self) -> bool {
        let writes_text =
            |target| !matches!(target, Target::Register(Register::Path | Register::State) | Target::Other);
        let Meta { pins, doubts, closes, .. } = &self.meta;
        *pins || !doubts.is_empty() || !closes.is_empty() || self.ops.iter().any(|op| writes_text(op.target))
    }
}

impl Weave {
    /// The saves among these changes that no other of them has seen, the earliest first.
    pub(super) fn last_saves(&self, among: impl Fn(Turn) -> bool) -> Vec<Turn> {
        let mut last: Vec<Turn> = Vec::new();
        for turn in (0..self.played.len()).rev() {
            if !last.iter().any(|&later| self.knows(later, turn)) && among(turn) && self.played[turn].change.is_save() {
                last.push(turn);
            }
        }
        last.sort_by_key(|&turn| (self.time(turn), self.played[turn].change.id));
        last
    }

    pub(super) fn ids(&self, turns: &[Turn]) -> Vec<ChangeId> {
        turns.iter().map(|&turn| self.played[turn].change.id).collect()
    }
}

/// The latest save meets all the others together.
pub(super) struct Meeting<'a> {
    weave: &'a Weave,
    /// The earliest first.
    pub saves: Vec<Turn>,
    pub sides: [Cow<'a, Document>; 2],
    /// How the earlier side reads.
    pub before: Reading,
    texts: [String; 3],
    /// The weave's lines know nothing of what an earlier correction moved between them.
    follows_correction: bool,
    /// A side was saved more than once, so the weave follows steps that its text no longer shows.
    has_detours: bool,
}

/// A merged text, and what is known to be wrong with it.
pub(super) struct Outcome {
    pub text: String,
    /// `None` for the weave's own merge, whose conflicts are the weave's.
    pub doubts: Option<Vec<Doubt<usize>>>,
    pub audit: Audit,
}

impl<'a> Meeting<'a> {
    /// `depth` is how often an ancestor that is itself a merge is corrected in turn.
    pub fn of(document: &'a Document, depth: usize) -> Option<Self> {
        let weave = document.weave();
        let saves = if document.has_merged() && depth > 0 { weave.last_saves(|_| true) } else { Vec::new() };
        let meta = |turn: Turn| &weave.played[turn].change.meta;
        if !(2..=MAX_SAVES).contains(&saves.len()) || saves.iter().all(|&save| meta(save).rules < Rules::STRUCTURE) {
            return None;
        }
        let sides = <[_; 2]>::from(saves.split_at(saves.len() - 1));
        let knows = |side: usize, turn: Turn| sides[side].iter().any(|&save| weave.knows(save, turn));
        let own = [0, 1].map(|side| {
            let turns = (0..weave.played.len()).filter(|&turn| knows(side, turn) && !knows(1 - side, turn));
            Vec::from_iter(turns.filter(|&turn| weave.played[turn].change.is_save()))
        });
        let is_pinned = own.iter().flatten().any(|&turn| meta(turn).pins);
        let has_detours = own.iter().any(|saves| saves.len() > 1);
        let sides = sides.map(|saves| document.at(&weave.ids(saves)));
        let before = sides[0].read(depth);
        let [earlier, later] =
            [before.text.clone().unwrap_or_else(|| sides[0].weave().text()), sides[1].weave().text()];
        let text_at = |saves: &[Turn], depth: usize| {
            let version = document.at(&weave.ids(saves));
            version.read(depth).text.unwrap_or_else(|| version.weave().text())
        };
        let mut shared = weave.last_saves(|turn| knows(0, turn) && knows(1, turn));
        let base = text_at(&shared, if is_pinned { depth - 1 } else { 0 });
        let with_twin = has_detours.then(|| twin_save(document, &own)).flatten().map(|twin| {
            shared.retain(|&save| !weave.knows(twin, save));
            text_at(&[&shared[..], &[twin]].concat(), depth - 1)
        });
        // A side cannot take back what the other wrote on its own.
        let base =
            with_twin.filter(|twin| [&earlier, &later].iter().all(|side| builds_on(&base, twin, side))).unwrap_or(base);
        let texts = [base, earlier, later];
        let follows_correction = is_pinned || before.corrects();
        Some(Self { weave, saves, sides, before, texts, follows_correction, has_detours })
    }

    /// The ancestor, the earlier side and the later.
    pub fn texts(&self) -> [&str; 3] {
        self.texts.each_ref().map(String::as_str)
    }

    /// The weave's merge `by_lines`, unless the texts merge better.
    pub fn outcome(&self, by_lines: &str) -> Outcome {
        let texts = self.texts();
        let audited = |text: String, doubts| Outcome { audit: Audit::new(texts, &text), text, doubts };
        let prepared = |is_torn: Option<IsTorn>| {
            let mut merge = Merge::new(texts, merge_lines);
            merge.prepare(is_torn);
            merge
        };
        let by_texts = |merge: Merge| {
            let (text, doubts) = merge_prepared(merge);
            audited(text, Some(doubts))
        };
        let merge = prepared(None);
        let outcome = if merge.is_changed()
            || self.follows_correction
            || structure::gains_delimiter([texts[1], texts[2]], by_lines)
        {
            by_texts(merge)
        } else {
            let woven = audited(by_lines.to_owned(), None);
            let other = self.has_detours.then(|| merge_prepared(merge)).filter(|(text, _)| text != by_lines);
            let other = other.map(|(text, doubts)| audited(text, Some(doubts)));
            other.filter(|other| other.is_better_than(&woven, texts)).unwrap_or(woven)
        };
        let torn = outcome.audit.torn_lines();
        if torn.is_empty() {
            return outcome;
        }
        let mended = by_texts(prepared(Some(&|line| torn.contains(line))));
        if mended.audit.torn_lines().is_empty() { mended } else { by_texts(prepared(Some(&|_| true))) }
    }

    /// The save that one version of a doubt comes from.
    pub fn author(&self, claim: &Claim<usize>) -> ChangeId {
        let side = <[_; 2]>::from(self.saves.split_at(self.saves.len() - 1))[claim.by];
        let change = |turn: &Turn| &self.weave.played[*turn].change;
        let wrote = |turn: &&Turn| change(turn).lines().any(|line| claim.text.lines().any(|it| it == line));
        change(side.iter().rfind(|turn| side.len() > 1 && wrote(turn)).unwrap_or(&side[side.len() - 1])).id
    }
}

impl Outcome {
    /// Only the weave knows that two edited lines were once the same new line, so this must have no more words than it.
    fn is_better_than(&self, woven: &Self, texts: [&str; 3]) -> bool {
        // What both added in one place keeps the weave's order, which a later save does not change.
        additions_by_side(&self.text, texts) != additions_by_side(&woven.text, texts)
            && self.doubts.iter().all(Vec::is_empty)
            && Bag::of(&self.text).count() <= Bag::of(&woven.text).count()
            && self.audit.torn_lines().is_empty()
            && self.audit.strays(&Known::default()).is_empty()
    }
}

/// The lines of a merge that are not blank, with the earlier side's first wherever new lines stand together.
fn additions_by_side<'a>(merged: &'a str, [base, earlier, _]: [&str; 3]) -> Vec<&'a str> {
    let mut lines = Vec::from_iter(plain_lines(merged).filter(|line| !is_blank(line)));
    let [old, earlier, kept] = [base, earlier, merged].map(|text| HashSet::<&str>::from_iter(plain_lines(text)));
    let replaced = words_only_in(&old, &kept);
    let is_old = |line: &&str| old.contains(line) || Bag::of(line).survives_in(&replaced);
    lines.split_mut(is_old).for_each(|new| new.sort_by_key(|line| !earlier.contains(line)));
    lines
}

/// The latest save that both sides have made alike, each on its own: a linter ran on both, or `git pull` did.
fn twin_save(document: &Document, own: &[Vec<Turn>; 2]) -> Option<Turn> {
    let change = |turn: Turn| &document.weave().played[turn].change;
    let wrote = |turn: Turn| (change(turn).ops.len(), Vec::from_iter(change(turn).lines()));
    let text = |turn: Turn| document.at(&[change(turn).id]).weave().text();
    let earlier: HashMap<_, Turn> = own[0].iter().map(|&turn| (wrote(turn), turn)).collect();
    let alike = own[1].iter().rev().filter_map(|&turn| Some((*earlier.get(&wrote(turn))?, turn)));
    alike.take(MAX_TWINS).find(|&(one, other)| text(one) == text(other)).map(|(_, twin)| twin)
}

/// Whether `later` has kept, perhaps edited, what `edit` made of `base`.
fn builds_on(base: &str, edit: &str, later: &str) -> bool {
    let [base, edit, later] = [base, edit, later].map(|text| HashSet::<&str>::from_iter(plain_lines(text)));
    let own = words_only_in(&later, &base);
    base.difference(&edit).all(|line| !later.contains(line))
        && edit.difference(&base).all(|line| Bag::of(line).survives_in(&own))
}

/// The words of the lines that `other` lacks. A line feed comes first, or the marks of whichever line led would not count.
fn words_only_in(lines: &HashSet<&str>, other: &HashSet<&str>) -> Bag {
    Bag::of(&Vec::from_iter(lines.difference(other).flat_map(|line| ["\n", line])).concat())
}

/// Merges texts that were prepared, line by line.
pub(super) fn merge_prepared(merge: Merge) -> (String, Vec<Doubt<usize>>) {
    let [base, earlier, later] = merge.texts();
    if let Some(text) = one_sided(&base, &earlier, &later) {
        return merge.finish(text, Vec::new());
    }
    let (document, first) = Document::of_two_edits(Rules::LINES, &base, &earlier, &later);
    let doubts = document.weave().as_doubts(document.weave().disputes().iter());
    let doubts = doubts.into_iter().map(|doubt| doubt.credited(|claim| usize::from(claim.by != first)));
    merge.finish(&document.text(), doubts.collect())
}
