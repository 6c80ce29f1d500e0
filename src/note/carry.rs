//! Takes edits along to the note that another device moved their text to.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::document::merge_lines;
use super::meeting::merge_prepared;
use super::merge::markdown::says_something;
use super::merge::structure::Merge;
use super::merge::weave::Turn;
use super::merge::words::Bag;
use super::{Change, ChangeId, DisputeKind, Document, Millis, Rules, diff};

/// Text counts as moved if one device takes it out of one note and writes it in another within this time.
const MOVE_TAKES: Millis = 10 * 60 * 1000;
/// Two versions of a line that are less alike than this may be an edit, and what took the place of the moved text.
const UNLIKE: usize = 50;

/// Text that one device took out of a note while another edited it.
pub struct Departure {
    pub edit: Arc<Change>,
    pub removal: Arc<Change>,
    /// When the note last changed before both.
    settled: Millis,
    /// The note's text before both, after the removal, and after the edit.
    texts: [String; 3],
    /// The words of each line that the one changed and the other removed, as it was before.
    lines: Vec<Bag>,
}

/// What one device wrote in a note at about one time.
pub struct Addition {
    /// The first of its saves, and the last.
    pub changes: [ChangeId; 2],
    before: String,
    after: String,
    words: Bag,
}

/// The texts of both notes once the edits have gone along.
pub struct Carried {
    /// On top of the edit and the removal.
    pub source: String,
    /// On top of `addition`.
    pub target: String,
    pub addition: ChangeId,
}

/// Whether a conflict with these versions may be an edit of text that has left the note.
pub fn may_have_left(versions: &[&str]) -> bool {
    matches!(versions, [one, other] if Bag::of(one).likeness(&Bag::of(other)) < UNLIKE)
}

impl Document {
    pub fn departures(&self) -> Vec<Departure> {
        let (weave, mut pairs) = (self.weave(), Vec::new());
        for dispute in self.disputes() {
            let [(one, text), (other, other_text)] = &dispute.versions[..] else { continue };
            let turns = weave.turn_of(one.id).zip(weave.turn_of(other.id));
            let is_new = one.meta.rules.max(other.meta.rules) >= Rules::STRUCTURE;
            let Some((one, other)) = turns.filter(|_| is_new && may_have_left(&[text, other_text])) else { continue };
            match dispute.kind {
                DisputeKind::Deleted | DisputeKind::Stranded => pairs.push((one, other)),
                DisputeKind::Line => pairs.extend([(one, other), (other, one)]),
                DisputeKind::Property | DisputeKind::Block | DisputeKind::Meaning => {}
            }
        }
        // Of several edits against one removal the last has the others in its text.
        pairs.sort_unstable();
        pairs.dedup();
        let is_last = |&&(edit, removal): &&(Turn, Turn)| {
            !pairs.iter().any(|&(later, same)| same == removal && later != edit && weave.knows(later, edit))
        };
        let departure = |&(edit, removal): &(Turn, Turn)| {
            let ids = [removal, edit].map(|turn| weave.played[turn].change.id);
            let ancestor = self.before_both(ids);
            let settled = ancestor.changes().iter().map(|change| change.time).max().unwrap_or(0);
            let texts = [ancestor.text(), self.at(&ids[..1]).text(), self.at(&ids[1..]).text()];
            // By place, since the note may have the same line elsewhere too.
            let [removed, edited] = [1, 2].map(|side| diff::differing_lines(&texts[0], &texts[side])[0].clone());
            let (gone, edited) =
                (removed.into_iter().filter(|line| says_something(line)), HashSet::<&str>::from_iter(edited));
            // If the edit only added a line, any removed line may be its parent.
            let (changed, others): (Vec<_>, Vec<_>) = gone.partition(|line| edited.contains(line));
            let lines = if changed.is_empty() { others } else { changed }.into_iter().map(Bag::of).collect();
            let [removal, edit] = [removal, edit].map(|turn| weave.played[turn].change.clone());
            Departure { edit, removal, settled, texts, lines }
        };
        pairs.iter().filter(is_last).map(departure).collect()
    }

    /// The first and the last save here that may be the other half of a move: by the device that made the removal, at
    /// about that time. One that is nearer in time to the text's own writing made a second copy, which nobody moved.
    pub fn saves_beside(&self, Departure { removal, settled, .. }: &Departure) -> Option<[ChangeId; 2]> {
        let is_beside = |it: &&Arc<Change>| {
            let is_nearer = it.time.abs_diff(removal.time) < it.time.abs_diff(*settled) || it.time >= removal.time;
            it.meta.device == removal.meta.device && around(removal.time).contains(&it.time) && is_nearer
        };
        let mut saves =
            self.changes().iter().filter(is_beside).filter(|it| !it.meta.brain && it.lines().next().is_some());
        let first = saves.next()?;
        Some([first.id, saves.next_back().unwrap_or(first).id])
    }

    pub fn addition(&self, changes: [ChangeId; 2]) -> Addition {
        let parents = self.changes().iter().find(|it| it.id == changes[0]).map_or(&[][..], |first| &first.parents);
        let (before, after) = (self.at(parents).text(), self.at(&changes[1..]).text());
        let words = Bag::of(&diff::differing_lines(&before, &after)[1].join("\n"));
        Addition { changes, before, after, words }
    }
}

/// The times at which the other half of a move may have been saved.
pub fn around(time: Millis) -> RangeInclusive<Millis> {
    time.saturating_sub(MOVE_TAKES)..=time.saturating_add(MOVE_TAKES)
}

impl Departure {
    /// `None` unless the addition holds text that was edited, for certain.
    pub fn carry_to(&self, addition: &Addition) -> Option<Carried> {
        self.lines.iter().find(|line| line.missing_from(&addition.words) * 4 <= line.count())?;
        let [base, removed, edited] = self.texts.each_ref().map(String::as_str);
        let mover = usize::from((self.removal.time, self.removal.id) > (self.edit.time, self.edit.id));
        let mut merge =
            Merge::new(if mover == 0 { [base, removed, edited] } else { [base, edited, removed] }, merge_lines);
        let target = merge.carry(mover, &addition.before, &addition.after)?;
        merge.prepare(None);
        Some(Carried { source: merge_prepared(merge).0, target, addition: addition.changes[1] })
    }
}
