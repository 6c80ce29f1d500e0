//! Merges each version of a reopened conflict by itself. Whatever the results differ in becomes one conflict.

use std::rc::Rc;

use super::reading::NoteReading;
use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition, side_by_side};
use crate::merge::{self, Merged, Side, Sides};
use crate::note::ChangeId;

/// Names the save that made one version of a new conflict.
pub type Author<'a> = &'a dyn Fn(&Conflict<Side>, &Answer<Side>) -> ChangeId;

/// Some of the conflicts that each side had before the merge.
pub type Older<'a> = Sides<Vec<&'a Conflict<ChangeId>>>;

/// A side's text with one version of each reopened conflict.
struct Decided<'a> {
    text: String,
    chosen: Vec<&'a Answer<ChangeId>>,
}

pub struct EachVersion<'a> {
    reopened: Vec<&'a Conflict<ChangeId>>,
    merges: Vec<(Sides<Rc<Decided<'a>>>, Merged)>,
}

/// The side's text with each conflict decided for its first version, then for its second, and so on.
fn decided_each_way<'a>(text: &str, conflicts: &[&'a Conflict<ChangeId>]) -> Vec<Rc<Decided<'a>>> {
    let (finder, own) =
        (Finder::new(text), |it: &'a Conflict<ChangeId>| it.versions.iter().filter(|it| it.carries_to.is_none()));
    let ways = conflicts.iter().map(|it| own(it).count()).max().unwrap_or(1);
    let decided = |way: usize| {
        let choices = Vec::from_iter(conflicts.iter().filter_map(|&it| Some((it, own(it).take(way + 1).last()?))));
        let text = finder.choosing(choices.iter().copied());
        Rc::new(Decided { text, chosen: choices.into_iter().map(|(_, answer)| answer).collect() })
    };
    (0..ways).map(decided).collect()
}

impl<'a> EachVersion<'a> {
    pub fn merge(ancestor: &str, sides: &Sides<NoteReading>, reopened: &Older<'a>) -> Self {
        let ways = Sides::new(|side| decided_each_way(&sides[side].text, &reopened[side]));
        // Every pair, since a version that both sides list is undone by a merge with any other.
        let pairs = (ways.earlier.iter()).flat_map(|earlier| {
            ways.later.iter().map(|later| Sides { earlier: earlier.clone(), later: later.clone() })
        });
        let with_its_merge = |pair: Sides<Rc<Decided<'a>>>| {
            let merged = merge::merge(Sides::new(|side| pair[side].text.as_str()).with_base(ancestor));
            (pair, merged)
        };
        Self {
            reopened: [&reopened.earlier[..], &reopened.later].concat(),
            merges: pairs.map(with_its_merge).collect(),
        }
    }

    /// `further` is one more reading of the note, to be set beside those that the versions give.
    ///
    /// A conflict that comes up whichever version is merged is one of its own, unless it would lie inside another.
    pub fn side_by_side(&self, author: Author, further: Option<&str>) -> NoteReading {
        let is_in_every_merge = |conflict: &Conflict<Side>| {
            self.merges.iter().all(|(_, merged)| merged.conflicts.iter().any(|it| it.versions == conflict.versions))
        };
        let note = self.with_some_apart(&is_in_every_merge, author, further);
        if Finder::new(&note.text).overlap(&note.conflicts) {
            self.with_some_apart(&|_| false, author, further)
        } else {
            note
        }
    }

    fn with_some_apart(
        &self,
        is_apart: &dyn Fn(&Conflict<Side>) -> bool,
        author: Author,
        further: Option<&str>,
    ) -> NoteReading {
        let Self { reopened, merges } = self;
        // An edit that merges with one version, and not with a deletion, is no version of its own beside that merge.
        let is_clean = |merged: &Merged| merged.conflicts.iter().all(is_apart);
        let merges_cleanly =
            |side: Side, text: &str| merges.iter().any(|(pair, it)| pair[side].text == text && is_clean(it));
        let readings = merges.iter().flat_map(|(pair, merged)| {
            let is_deletion =
                !is_clean(merged) && merged.conflicts.iter().all(|it| is_apart(it) || it.kind == ConflictKind::Deleted);
            let sides =
                Side::BOTH.into_iter().filter(move |&side| !(is_deletion && merges_cleanly(side, &pair[side].text)));
            sides.map(|side| (merged.favouring(side, |it| !is_apart(it)), side, &pair[side].chosen))
        });
        let (first_pair, first) = &merges[0];
        let further = further.map(|text| (text.to_owned(), Side::Earlier, &first_pair.earlier.chosen));
        let readings = Vec::from_iter(readings.chain(further));

        let (text, differences) =
            side_by_side(&Vec::from_iter(readings.iter().map(|(text, ..)| text.as_str())), reopened);
        let credit = |conflict: &Conflict<usize>, answer: &Answer<usize>| {
            // The version of an older conflict that it is, or else the side that wrote it.
            let mut all = readings.iter().flat_map(|(_, _, chosen)| chosen.iter());
            let (_, side, chosen) = &readings[answer.by];
            let older = all.find(|it| it.text == answer.text).or(chosen.first());
            let as_new = Conflict { was: conflict.was.clone(), ..Conflict::new(conflict.kind, "", []) };
            older.map_or_else(|| author(&as_new, &Answer::new(*side, &answer.text)), |older| older.by)
        };
        let transition = Transition::between(&first.text, &text);
        let apart = first.conflicts.iter().filter(|it| is_apart(it)).filter_map(|it| transition.untouched(it));
        let conflicts =
            differences.into_iter().map(|it| it.credited(credit)).chain(apart.map(|it| it.credited(author))).collect();
        NoteReading { text, conflicts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_that_the_ancestor_has_and_both_sides_list_stays() {
        let save = ChangeId([0; 32]);
        let disputed = |hours: [&str; 2]| {
            let versions = hours.map(|hour| (save, hour.to_owned()));
            let conflicts = vec![Conflict::new(ConflictKind::Line, &hours.join("\n"), versions)];
            NoteReading { text: format!("Opens at\n{}\n", hours.join("\n")), conflicts }
        };
        let sides = Sides { earlier: disputed(["ten", "six"]), later: disputed(["six", "noon"]) };
        let older = Sides::new(|side| Vec::from_iter(&sides[side].conflicts));
        let merged = EachVersion::merge("Opens at\nsix\n", &sides, &older).side_by_side(&|_, _| save, None);
        assert_eq!(merged.text, "Opens at\nten\nnoon\nsix\n");
    }
}
