//! The second merge rules: where saves are concurrent, what the lines alone make of them is corrected from the texts.
//!
//! Like the rest of the view this stores nothing. The next save writes down the text and the doubts that it found, and
//! since nothing is concurrent with that save, it reads back exactly.

use std::collections::{HashMap, HashSet};

use super::change::{List, Register, Target};
use super::document::{Reading, merge_lines};
use super::doubt::{Claim, DisputeKind, Doubt, Page};
use super::line_end::without_marks;
use super::merge::markdown::is_blank;
use super::merge::structure::{self, Known, Merge};
use super::merge::view::Place;
use super::merge::weave::{LineIx, Turn, Weave};
use super::merge::words::Bag;
use super::{Change, ChangeId, Dispute, Document, Hash, Meta, Rules, diff};

/// Each concurrent save costs three replays. A person has fewer devices than this.
const MAX_SAVES: usize = 8;
/// How often an ancestor that is itself a merge is corrected in turn. Further back its lines must do.
const MAX_DEPTH: usize = 3;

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

    /// Those of its disputes that none of these saves had before they met, and the others.
    fn split_at_meeting(&self, saves: &[Turn], disputes: Vec<Dispute>) -> (Vec<Dispute>, Vec<Dispute>) {
        let knows = |save: Turn, change: &Change| self.turn_of(change.id).is_some_and(|turn| self.knows(save, turn));
        disputes
            .into_iter()
            .partition(|it| !saves.iter().any(|&save| it.versions.iter().all(|(change, _)| knows(save, change))))
    }

    /// Its disputes, but for those that are known already and those of settled lines.
    fn disputes_beyond(&self, known: &[Doubt], settled: &HashSet<LineIx>) -> Vec<Doubt> {
        let mut disputes = if self.has_branched() { self.disputes() } else { Vec::new() };
        disputes.retain(|dispute| dispute.line().is_some_and(|line| !settled.contains(&line)));
        let known: HashSet<_> = known.iter().map(key).collect();
        self.as_doubts(disputes.iter()).into_iter().filter(|doubt| !known.contains(&key(doubt))).collect()
    }

    /// The same disputes, known by their text.
    fn as_doubts<'a>(&self, disputes: impl ExactSizeIterator<Item = &'a Dispute>) -> Vec<Doubt> {
        let (mut places, mut above) = (HashMap::<LineIx, (Option<String>, Vec<String>)>::new(), None);
        for list in [List::Properties, List::Lines].into_iter().filter(|_| disputes.len() > 0) {
            for row in self.rows(list) {
                let text = without_marks(&row.text);
                places.entry(row.line).or_insert_with(|| (above.clone(), Vec::new())).1.push(text.clone());
                above = text.rsplit('\n').find(|line| !is_blank(line)).map(str::to_owned).or(above);
            }
        }
        let doubt = |dispute: &Dispute| match &dispute.place {
            Place::Text(doubt) => doubt.clone(),
            Place::Line(line) => {
                let (above, rows) = places.get(line).cloned().unwrap_or_default();
                let versions = dispute.versions.iter().map(|(change, text)| (change.id, text.clone()));
                Doubt { above, ..Doubt::new(dispute.kind, &rows.join("\n"), versions) }
            }
        };
        disputes.map(doubt).collect()
    }
}

impl Document {
    pub(super) fn reading(&self) -> &Reading {
        self.reading.get_or_init(|| self.read(MAX_DEPTH))
    }

    fn read(&self, depth: usize) -> Reading {
        let weave = self.weave();
        let saves = if self.has_merged() && depth > 0 { weave.last_saves(|_| true) } else { Vec::new() };
        let meta = |turn: Turn| &weave.played[turn].change.meta;
        if !(2..=MAX_SAVES).contains(&saves.len()) || saves.iter().all(|&save| meta(save).rules < Rules::STRUCTURE) {
            return Reading::default();
        }
        // The latest save is merged with all the others together.
        let (others, latest) = saves.split_at(saves.len() - 1);
        let is_shared = |turn| [others, latest].iter().all(|side| side.iter().any(|&save| weave.knows(save, turn)));
        let is_pinned = (0..weave.played.len()).any(|turn| meta(turn).pins && !is_shared(turn));
        let [base, earlier, later] =
            [&weave.last_saves(is_shared)[..], others, latest].map(|it| self.at(&weave.ids(it)));
        let before = earlier.read(depth);
        let base_text = base.read(if is_pinned { depth - 1 } else { 0 }).text.unwrap_or_else(|| base.weave().text());
        let texts = [base_text, before.text.clone().unwrap_or_else(|| earlier.weave().text()), later.weave().text()];
        let texts = texts.each_ref().map(String::as_str);

        let (by_lines, all_disputes) = (weave.text(), weave.disputes());
        let (line_disputes, old_disputes) = weave.split_at_meeting(&saves, all_disputes.clone());
        let mut merge = Merge::new(texts, merge_lines);
        merge.prepare();
        // The weave's lines know nothing of what an earlier correction moved between them.
        let follows_correction = is_pinned || before.corrects();
        let is_corrected =
            merge.is_changed() || follows_correction || structure::gains_delimiter([texts[1], texts[2]], &by_lines);
        let (text, mut found) = if is_corrected { merge_prepared(merge) } else { (by_lines.clone(), Vec::new()) };
        let [line_doubts, mut older] = [&line_disputes, &old_disputes].map(|it| weave.as_doubts(it.iter()));
        let mut listed = if is_corrected { Vec::new() } else { line_doubts.clone() };

        // What each side had in doubt stays so, wherever the other has put its lines.
        let mut carried = [before.doubts, Vec::new()];
        if is_corrected {
            carried[0].extend(earlier.weave().disputes_beyond(&older, &before.settled));
            carried[1].extend(later.weave().disputes_beyond(&older, &HashSet::new()));
        }
        let page = Page::new(&text);
        for doubt in self.unclosed(&[]) {
            let is_moved =
                !doubt.withholds() && !page.shows(doubt) && !carried[0].iter().any(|it| it.id() == doubt.id());
            let side = (0..2).filter(|_| is_moved).find(|side| Page::new(texts[side + 1]).shows(doubt));
            side.map_or(&mut older, |side| &mut carried[side]).push(doubt.clone());
        }
        let unresolved = older.iter().chain(carried.iter().flatten()).chain(&line_doubts);
        let unresolved = Vec::from_iter(unresolved.flat_map(|it| it.shown.clone()));
        listed.extend(older.into_iter().filter(|it| page.shows(it)));
        let carried =
            carried.into_iter().zip(&texts[1..]).flat_map(|(doubts, old)| doubts.into_iter().map(move |it| (it, old)));
        let mut doubts: Vec<Doubt> = carried.filter_map(|(doubt, old)| found_again(doubt, old, &text)).collect();
        listed.extend(doubts.iter().cloned());
        let in_doubt = listed.iter().flat_map(|it| &it.shown).chain(found.iter().flat_map(|it| &it.shown));
        let known = Known {
            listed: in_doubt.map(String::as_str).collect(),
            doubted: unresolved.iter().map(String::as_str).collect(),
        };
        found.extend(structure::clashes(texts, &text, &known));
        let author = |claim: &Claim<usize>| {
            let side = [others, latest][claim.by];
            let wrote =
                |turn: &&Turn| weave.played[**turn].change.lines().any(|line| claim.text.lines().any(|it| it == line));
            weave.played[*side.iter().rfind(|turn| side.len() > 1 && wrote(turn)).unwrap_or(&side[side.len() - 1])]
                .change
                .id
        };
        doubts.extend(found.into_iter().map(|doubt| doubt.credited(author)));

        // A dispute that the weave has too stays the weave's, and the others that it has are settled.
        let [standing, woven] = [&doubts, &line_doubts].map(|doubts| doubts.iter().map(key).collect::<HashSet<_>>());
        let settled =
            line_disputes.iter().zip(&line_doubts).filter(|(_, it)| is_corrected && !standing.contains(&key(it)));
        let settled = settled.filter_map(|(dispute, _)| dispute.line()).collect();
        doubts.retain(|doubt| !woven.contains(&key(doubt)));
        Reading { text: (text != by_lines).then_some(text), doubts, settled, woven: Some((by_lines, all_disputes)) }
    }

    /// The doubts that saves wrote down or that the last ones raise, and that no save has closed.
    fn unclosed_doubts(&self) -> Vec<&Doubt> {
        self.unclosed(&self.reading().doubts)
    }

    fn unclosed<'d>(&'d self, raised: &'d [Doubt]) -> Vec<&'d Doubt> {
        let metas = || self.changes().iter().map(|change| &change.meta);
        let mut closed: HashSet<Hash> = metas().flat_map(|meta| &meta.closes).copied().collect();
        // The latest word on a doubt says where its lines are now.
        let latest_first = metas().flat_map(|meta| &meta.doubts).chain(raised).rev();
        let mut open: Vec<_> = latest_first.filter(|it| closed.insert(it.id())).collect();
        open.reverse();
        open
    }

    pub fn text(&self) -> String {
        let Reading { text, woven, .. } = self.reading();
        text.as_ref().or(woven.as_ref().map(|(text, _)| text)).cloned().unwrap_or_else(|| self.weave().text())
    }

    pub fn disputes(&self) -> Vec<Dispute> {
        if !self.has_merged() {
            return Vec::new();
        }
        let (weave, doubts) = (self.weave(), self.unclosed_doubts());
        let mut disputes = self.reading().woven.as_ref().map_or_else(|| weave.disputes(), |(_, all)| all.clone());
        disputes.retain(|dispute| dispute.line().is_none_or(|line| !self.reading().settled.contains(&line)));
        let text = if doubts.is_empty() { String::new() } else { self.text() };
        let page = Page::new(&text);
        let version = |claim: &Claim<ChangeId>| {
            let text = claim.under.iter().chain([&claim.text]).cloned().collect::<Vec<_>>().join("\n");
            Some((weave.played[weave.turn_of(claim.by)?].change.clone(), text))
        };
        disputes.extend(doubts.into_iter().filter(|doubt| doubt.withholds() || page.shows(doubt)).filter_map(
            |doubt| {
                let versions = doubt.versions.iter().map(version).collect::<Option<_>>()?;
                Some(Dispute { kind: doubt.kind, versions, place: Place::Text(doubt.clone()) })
            },
        ));
        disputes
    }

    /// The text with each of these disputes decided for one of its versions.
    pub fn text_choosing(&self, choices: &[(&Dispute, usize)]) -> String {
        let (woven, by_text): (Vec<_>, Vec<_>) =
            choices.iter().copied().partition(|(dispute, _)| dispute.line().is_some() && self.reading().text.is_none());
        let text = self.reading().text.clone().unwrap_or_else(|| self.weave().text_choosing(&woven));
        if by_text.is_empty() {
            return text;
        }
        let doubts = self.weave().as_doubts(by_text.iter().map(|(dispute, _)| *dispute));
        Page::new(&text).choosing(&Vec::from_iter(doubts.into_iter().zip(by_text.iter().map(|(_, keep)| *keep))))
    }

    /// Adds what a save of `text` on top of this version must write down.
    pub(super) fn annotate(&self, meta: &mut Meta, text: &str, settles: Option<&Dispute>) {
        meta.pins = self.reading().corrects();
        let doubts = if self.has_merged() { self.unclosed_doubts() } else { Vec::new() };
        if doubts.is_empty() {
            return;
        }
        let shown = self.text();
        let [before, after] = [&shown, text].map(Page::new);
        let decided = settles.and_then(|it| if let Place::Text(doubt) = &it.place { Some(doubt.id()) } else { None });
        let is_closed = |doubt: &&Doubt| Some(doubt.id()) == decided || (before.shows(doubt) && !after.shows(doubt));
        meta.closes = doubts.iter().copied().filter(is_closed).map(Doubt::id).collect();
        let open: HashSet<Hash> = doubts.into_iter().filter(|doubt| !is_closed(doubt)).map(Doubt::id).collect();
        meta.doubts = self.reading().doubts.iter().filter(|doubt| open.contains(&doubt.id())).cloned().collect();
    }
}

/// Equal for one conflict, whichever merge has found it.
fn key(doubt: &Doubt) -> (DisputeKind, Vec<String>) {
    (doubt.kind, doubt.versions.iter().map(|claim| claim.text.clone()).collect())
}

/// Merges texts that were prepared, line by line.
pub(super) fn merge_prepared(merge: Merge) -> (String, Vec<Doubt<usize>>) {
    let [base, earlier, later] = merge.texts();
    let (document, first) = Document::of_two_edits(Rules::LINES, &base, &earlier, &later);
    let doubts = document.weave().as_doubts(document.weave().disputes().iter());
    let doubts = doubts.into_iter().map(|doubt| doubt.credited(|claim| usize::from(claim.by != first)));
    merge.finish(&document.text(), doubts.collect())
}

/// A doubt about `old` as it stands in `new`, where one more save may have edited or deleted its lines.
fn found_again(mut doubt: Doubt, old: &str, new: &str) -> Option<Doubt> {
    /// From this likeness on, a new line is taken for an edit of one that is gone.
    const ALIKE: usize = 50;
    if doubt.shown.iter().all(|line| new.lines().any(|it| it == line)) {
        return Some(doubt);
    }
    let (page, [_, added]) = (Page::new(new), diff::differing_lines(old, new));
    let successor = |line: &String| {
        let (bag, added) = (Bag::of(line), added.iter());
        let (likeness, edited) = added.map(|edited| (bag.likeness(&Bag::of(edited)), *edited)).max()?;
        (likeness >= ALIKE).then(|| edited.to_owned())
    };
    doubt.shown =
        doubt.shown.iter().filter_map(|it| if page.has(it) { Some(it.clone()) } else { successor(it) }).collect();
    (doubt.withholds() || !doubt.shown.is_empty()).then_some(doubt)
}
