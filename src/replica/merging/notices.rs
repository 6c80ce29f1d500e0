//! A notice lists two whole texts that one save has merged, such as an old buffer and what had arrived. This says which are
//! open, and what answers one.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition};
use crate::merge::{Sides, merge};
use crate::note::{Change, ChangeId, Document, Notice};
use crate::text::likeness::Bag;
use crate::text::markdown::says_something;
use crate::text::{diff, plain_lines, words};

/// A notice with more pairs of lines than this is not searched at each save, and stays until the user resolves it.
const MAX_PAIRS: usize = 10_000;

/// Each with the two texts to choose from: mostly the one before it, and the one that it merged.
pub fn open_notices<'d>(document: &'d Document) -> Vec<(&'d Arc<Change>, [String; 2])> {
    let settled: HashSet<&ChangeId> =
        document.changes().iter().flat_map(|change| &change.meta.notices.settles).collect();
    let open = document.changes().iter().filter(|change| !settled.contains(&change.id));
    let with_texts = |change: &'d Arc<Change>| {
        let Notice { text, other, .. } = change.meta.notices.notice.clone()?;
        Some((change, [other.unwrap_or_else(|| document.at(&change.parents).text()), text]))
    };
    open.filter_map(with_texts).collect()
}

/// The notices whose place a save has edited. `result` is the note after the save: while that still shows some line in
/// both its forms, an edit of another of the notice's lines is no answer.
pub fn answered(document: &Document, before: &str, saved: &str, result: &str) -> Vec<ChangeId> {
    answered_with_texts(document, before, saved, result).into_iter().map(|(change, _)| change).collect()
}

fn answered_with_texts(document: &Document, before: &str, saved: &str, result: &str) -> Vec<(ChangeId, [String; 2])> {
    let notices = open_notices(document);
    let [removed, _] = if notices.is_empty() { Default::default() } else { diff::differing_lines(before, saved) };
    let touched = |[one, other]: &[String; 2]| {
        diff::differing_lines(one, other).concat().iter().any(|line| !line.trim().is_empty() && removed.contains(line))
    };
    // Lines that a save has dropped are nowhere else, so only their return answers for them.
    let is_answered = |change: &Change, texts: &[String; 2]| match &change.meta.notices.notice {
        Some(Notice { kind: ConflictKind::Dropped, .. }) => has_dropped_lines_again(texts, result),
        _ => touched(texts) && lines_shown_both_ways(texts, result).is_some_and(|it| it.is_empty()),
    };
    let answered = notices.into_iter().filter(|(change, texts)| is_answered(change, texts));
    answered.map(|(change, texts)| (change.id, texts)).collect()
}

/// The same for a save from an old buffer, or in a file that is behind. Its author may have seen nothing of a notice, so
/// one ends only if it has no word beyond `before`. The author saw that, or the save's own notice holds it.
pub fn superseded(document: &Document, before: &str, saved: &str, result: &str) -> Vec<ChangeId> {
    let held = LazyCell::new(|| Bag::of(before));
    let is_held = |texts: &[String; 2]| texts.iter().all(|text| Bag::of(text).missing_from(&held) == 0);
    let answered = answered_with_texts(document, before, saved, result).into_iter();
    answered.filter(|(_, texts)| is_held(texts)).map(|(change, _)| change).collect()
}

fn has_dropped_lines_again([with_arrival, saved]: &[String; 2], note: &str) -> bool {
    let ([dropped, _], standing) =
        (diff::differing_lines(with_arrival, saved), HashSet::<&str>::from_iter(plain_lines(note)));
    dropped.iter().any(|line| says_something(line)) && dropped.iter().all(|line| standing.contains(line))
}

/// Each line of one text that `note` shows beside its form in the other. `None` if there are too many to compare.
fn lines_shown_both_ways<'a>([one, other]: &'a [String; 2], note: &str) -> Option<Vec<[&'a str; 2]>> {
    let standing = HashSet::<&str>::from_iter(plain_lines(note).filter(|line| says_something(line)));
    let [one, other] = diff::differing_lines(one, other)
        .map(|own| Vec::from_iter(own.into_iter().filter(|line| standing.contains(line)).map(|it| (it, Bag::of(it)))));
    let with_its_form = |(line, words): &(&'a str, Bag)| {
        let forms = other.iter().filter(|(_, form)| words.survives_in(form) || form.survives_in(words));
        Some([*line, forms.max_by_key(|(_, form)| words.likeness(form))?.0])
    };
    (one.len() * other.len() <= MAX_PAIRS).then(|| one.iter().filter_map(with_its_form).collect())
}

/// The ancestor's text with one line in the place of two forms of it, wherever each side has deleted another of them.
///
/// A merge would carry out both deletions. Each form reads as an edit of the one line, so the two are listed again.
pub fn before_rival_answers(ancestor: String, document: &Document, shared: &[ChangeId], last: Sides<&str>) -> String {
    if document.changes().iter().all(|change| change.meta.notices.notice.is_none()) {
        return ancestor;
    }
    let at_ancestor = document.at(shared);
    let notices = open_notices(&at_ancestor);
    let edits = LazyCell::new(|| Sides::new(|side| Transition::between(&ancestor, last[side])));
    let as_one =
        |forms: [&str; 2]| Conflict::new(ConflictKind::Line, &forms.join("\n"), forms.map(|it| ((), it.to_owned())));
    let are_rivals = |place: &Conflict<()>| edits.earlier.chooses_against(&edits.later, place);
    let forms = notices.iter().filter_map(|(_, texts)| lines_shown_both_ways(texts, &ancestor)).flatten();
    let places = Vec::from_iter(forms.map(as_one).filter(are_rivals));
    if places.is_empty() {
        return ancestor;
    }
    let lines = Vec::from_iter(places.iter().map(|it| Answer::new((), with_gaps(&it.shown[0], &it.shown[1]))));
    let undone = Finder::new(&ancestor).choosing(places.iter().zip(&lines));
    // Two like tasks that stand apart are no forms of one line, and would come back unlisted.
    let conflicts = merge(last.with_base(&undone)).conflicts;
    let is_listed = |form: &String| conflicts.iter().any(|conflict| conflict.shown.contains(form));
    if places.iter().flat_map(|place| &place.shown).all(is_listed) { undone } else { ancestor }
}

/// What two lines have in common, with a word that neither has wherever they differ.
fn with_gaps(one: &str, other: &str) -> String {
    const GAP: &str = "_";
    let [one, other] = [one, other].map(words::tokens);
    let (mut line, mut done) = (String::new(), 0);
    for hunk in diff::hunks(&one, &other) {
        line.extend(one[done..hunk.old.start].iter().copied().chain([GAP]));
        done = hunk.old.end;
    }
    line + &one[done..].concat()
}
