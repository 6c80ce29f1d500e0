//! The second merge rules: where saves are concurrent, what the lines alone make of them is corrected from the texts.
//!
//! Like the rest of the view this stores nothing. The next save writes down the text and the doubts that it found, and
//! since nothing is concurrent with that save, it reads back exactly.

use std::collections::{HashMap, HashSet};

use super::change::List;
use super::document::Reading;
use super::doubt::{Claim, DisputeKind, Doubt, Page};
use super::line_end::without_marks;
use super::meeting::{Meeting, Outcome};
use super::merge::markdown::{is_blank, without_number};
use super::merge::structure::{self, Known};
use super::merge::view::Place;
use super::merge::weave::{LineIx, Turn, Weave};
use super::merge::words::Bag;
use super::{Change, ChangeId, Dispute, Document, Hash, Meta, diff};

/// How often an ancestor that is itself a merge is corrected in turn. Further back its lines must do.
const MAX_DEPTH: usize = 3;

impl Weave {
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
    pub(super) fn as_doubts<'a>(&self, disputes: impl ExactSizeIterator<Item = &'a Dispute>) -> Vec<Doubt> {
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

    pub(super) fn read(&self, depth: usize) -> Reading {
        let Some(meeting) = Meeting::of(self, depth) else { return Reading::default() };
        let (weave, by_lines) = (self.weave(), self.weave().text());
        let all_disputes = weave.disputes();
        let disputes = <[_; 2]>::from(weave.split_at_meeting(&meeting.saves, all_disputes.clone()));
        let [new, old] = disputes.each_ref().map(|it| weave.as_doubts(it.iter()));
        let Outcome { text, doubts: found, audit } = meeting.outcome(&by_lines);
        let (is_corrected, mut found, page) = (found.is_some(), found.unwrap_or_default(), Page::new(&text));

        let (written, carried) = self.doubts_of_sides(&meeting, &old, is_corrected, &page);
        let unresolved = [&new, &old, &written].into_iter().chain(&carried).flatten();
        let doubted = Vec::from_iter(unresolved.flat_map(|it| it.shown.clone()));
        let carried = carried.into_iter().zip(meeting.texts().into_iter().skip(1));
        let carried = carried.flat_map(|(doubts, side)| doubts.into_iter().map(move |doubt| (doubt, side)));
        let mut doubts: Vec<Doubt> = carried.filter_map(|(doubt, side)| found_again(doubt, side, &text)).collect();

        // The texts know nothing of two lines that the weave holds to be one.
        let found_lines: HashSet<&String> = found.iter().flat_map(|it| &it.shown).collect();
        let still_shows_twice = |it: &Doubt| {
            let differ = !it.shown.windows(2).any(|rows| without_number(&rows[0]) == without_number(&rows[1]));
            it.kind == DisputeKind::Line
                && differ
                && page.shows(it)
                && !it.shown.iter().any(|line| found_lines.contains(line))
        };
        let standing = Vec::from_iter(new.iter().filter(|it| !is_corrected || still_shows_twice(it)));
        let listed =
            old.iter().chain(&written).filter(|it| page.shows(it)).chain(standing.iter().copied()).chain(&doubts);
        let listed = listed.flat_map(Doubt::lines).chain(found.iter().flat_map(Doubt::lines)).collect();
        let known = Known { listed, doubted: doubted.iter().map(String::as_str).collect() };
        found.extend([structure::clashes(meeting.texts(), &text, &known), audit.strays(&known)].concat());
        doubts.extend(found.into_iter().map(|doubt| doubt.credited(|claim| meeting.author(claim))));

        let standing: HashSet<_> = doubts.iter().chain(standing).map(key).collect();
        let new = disputes[0].iter().zip(new).map(|(dispute, it)| (dispute, standing.contains(&key(&it)), it));
        let old = disputes[1].iter().zip(old).map(|(dispute, it)| (dispute, true, it));
        let is_rewritten = text != by_lines;
        let settled = share_out(new.chain(old).collect(), &mut doubts, is_rewritten.then_some(&page));
        Reading { text: is_rewritten.then_some(text), doubts, settled, woven: Some((by_lines, all_disputes)) }
    }

    /// What was in doubt before the meeting, apart from the weave's `old` disputes: what saves wrote down and still stands
    /// as it did, and for each side what has to be found again on `page`.
    fn doubts_of_sides(
        &self,
        meeting: &Meeting,
        old: &[Doubt],
        is_corrected: bool,
        page: &Page,
    ) -> (Vec<Doubt>, [Vec<Doubt>; 2]) {
        let (mut written, mut carried) = (Vec::new(), [meeting.before.doubts.clone(), Vec::new()]);
        if is_corrected {
            let shown = Vec::from_iter(old.iter().filter(|doubt| page.shows(doubt)).cloned());
            carried[0].extend(meeting.sides[0].weave().disputes_beyond(&shown, &meeting.before.settled));
            carried[1].extend(meeting.sides[1].weave().disputes_beyond(&shown, &HashSet::new()));
        }
        for doubt in self.unclosed(&[]) {
            let is_moved =
                !doubt.withholds() && !page.shows(doubt) && !carried[0].iter().any(|it| it.id() == doubt.id());
            let side = (0..2).filter(|_| is_moved).find(|side| Page::new(meeting.texts()[side + 1]).shows(doubt));
            side.map_or(&mut written, |side| &mut carried[side]).push(doubt.clone());
        }
        (written, carried)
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

/// Leaves each conflict either to the weave or to `doubts`, and returns the lines whose disputes in the weave are none.
///
/// `woven` has each dispute, whether it still stands, and the same as a doubt. The save of a `corrected` text may rewrite
/// any line, which would end its dispute, so there all conflicts go by their text.
fn share_out(
    woven: Vec<(&Dispute, bool, Doubt)>,
    doubts: &mut Vec<Doubt>,
    corrected: Option<&Page>,
) -> HashSet<LineIx> {
    let is_shown = |doubt: &Doubt| corrected.is_none_or(|page| page.shows(doubt));
    let shown: HashSet<_> = woven.iter().map(|(_, _, doubt)| doubt).filter(|it| is_shown(it)).map(key).collect();
    doubts.retain(|doubt| !shown.contains(&key(doubt)));
    let mut settled = HashSet::new();
    for (dispute, stands, doubt) in woven {
        settled.extend(dispute.line().filter(|_| !stands || corrected.is_some()));
        doubts.extend(Some(doubt).filter(|it| stands && corrected.is_some() && is_shown(it)));
    }
    settled
}

/// Equal for one conflict, whichever merge has found it.
fn key(doubt: &Doubt) -> (DisputeKind, Vec<String>) {
    (doubt.kind, doubt.versions.iter().map(|claim| claim.text.clone()).collect())
}

/// A doubt about `old` as it stands in `new`, where one more save may have edited or deleted its lines.
fn found_again(mut doubt: Doubt, old: &str, new: &str) -> Option<Doubt> {
    /// From this likeness on, a new line is taken for an edit of one that is gone. So is one that it was joined into.
    const ALIKE: usize = 50;
    if doubt.shown.iter().all(|line| new.lines().any(|it| it == line)) {
        return Some(doubt);
    }
    let (page, [_, added]) = (Page::new(new), diff::differing_lines(old, new));
    let successor = |line: &String| {
        let (bag, added) = (Bag::of(line), added.iter());
        let heirs =
            added.map(|edited| (Bag::of(edited), *edited)).map(|(heir, edited)| (bag.likeness(&heir), edited, heir));
        let heirs = heirs.filter(|(likeness, _, heir)| {
            *likeness >= ALIKE || (bag.count() > 2 && bag.missing_from(heir) * 4 <= bag.count())
        });
        heirs.map(|(likeness, edited, _)| (likeness, edited)).max().map(|(_, edited)| edited.to_owned())
    };
    doubt.shown =
        doubt.shown.iter().filter_map(|it| if page.has(it) { Some(it.clone()) } else { successor(it) }).collect();
    (doubt.withholds() || !doubt.shown.is_empty()).then_some(doubt)
}
