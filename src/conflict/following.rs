//! Follows conflicts from one text of a note into a later one.

use super::{Answer, Conflict, ConflictKind, Finder};
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;
use crate::text::markdown::{belongs_under, is_blank, is_table_row, says_something, without_number};

/// How the lines of one text of a note go on in the next.
pub struct Transition<'a> {
    from: Finder<'a>,
    pub to: Finder<'a>,
    /// For each old row, the new one that reads the same.
    heirs: Vec<Option<usize>>,
    /// For each new row, whether it is such an heir.
    is_taken: Vec<bool>,
    hunks: Vec<Hunk>,
}

impl<'a> Transition<'a> {
    pub fn between(from: &'a str, to: &'a str) -> Self {
        let (from, to) = (Finder::new(from), Finder::new(to));
        let [old, new] = [&from, &to].map(|text| Vec::from_iter(text.lines.iter().map(|line| without_number(line))));
        let (mut heirs, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
        let hunks = diff::hunks(&old, &new);
        for (old, new) in diff::kept(&hunks, old.len()) {
            (heirs[old], is_taken[new]) = (Some(new), true);
        }
        // What the diff reads as deleted in one place and added in another has moved.
        let mut free = foldhash::HashMap::<&str, Vec<usize>>::default();
        (0..new.len()).rev().filter(|&row| !is_taken[row]).for_each(|row| free.entry(&new[row]).or_default().push(row));
        for (heir, line) in heirs.iter_mut().zip(&old).filter(|(heir, line)| heir.is_none() && !is_blank(line)) {
            *heir = free.get_mut(line.as_str()).and_then(Vec::pop).inspect(|&row| is_taken[row] = true);
        }
        Self { from, to, heirs, is_taken, hunks }
    }

    /// The conflict as it stands in the new text. `None` if one of its lines was changed, which is an answer to it.
    pub fn untouched<By: Clone>(&self, conflict: &Conflict<By>) -> Option<Conflict<By>> {
        let Some(rows) = self.from.find(conflict) else { return Some(conflict.clone()) };
        let is_kept = |&row: &usize| self.heirs[row].is_some() || is_blank(self.from.line(row));
        let heirs = Vec::from_iter(rows.iter().filter_map(|&row| self.heirs[row]));
        rows.iter().all(is_kept).then(|| self.anchored(conflict.clone(), heirs))
    }

    /// Whether two lines of the conflict that followed each other have changed places, or have another between them now.
    pub fn has_parted<By>(&self, conflict: &Conflict<By>) -> bool {
        let follow =
            |text: &Finder, one: usize, next: usize| one < next && (one + 1..next).all(|row| is_blank(text.line(row)));
        let rows =
            self.from.find(conflict).unwrap_or_default().into_iter().filter(|&row| !is_blank(self.from.line(row)));
        let kept = Vec::from_iter(rows.filter_map(|row| Some((row, self.heirs[row]?))));
        kept.windows(2).any(|pair| follow(&self.from, pair[0].0, pair[1].0) && !follow(&self.to, pair[0].1, pair[1].1))
    }

    /// Whether the conflict ends in a table, and that has got a row below. The row would belong to one version only.
    pub fn has_grown_a_row<By>(&self, conflict: &Conflict<By>) -> bool {
        let last = self.from.find(conflict).and_then(|rows| self.heirs[*rows.last()?]);
        let is_row = |row: usize| self.to.lines.get(row).is_some_and(|line| is_table_row(line));
        let shows_tables_apart = conflict.shown.iter().any(|line| is_blank(line));
        shows_tables_apart && last.is_some_and(|last| is_row(last) && is_row(last + 1) && !self.is_taken[last + 1])
    }

    /// Whether the conflict is about a deleted bullet or heading, and that has got a line just below the conflict. The
    /// deletion would leave that line under another.
    pub fn has_got_a_child<By>(&self, conflict: &Conflict<By>) -> bool {
        let rows = if conflict.kind == ConflictKind::Deleted { self.from.filled_rows(conflict) } else { Vec::new() };
        let Some(last) = rows.last().and_then(|&row| self.heirs[row]) else { return false };
        let next = (last + 1..self.to.lines.len()).find(|&row| !is_blank(self.to.line(row)));
        let is_child = |next: usize| rows.iter().any(|&row| belongs_under(self.from.line(row), self.to.line(next)));
        next.is_some_and(|next| !self.is_taken[next] && is_child(next))
    }

    /// Whether this new text and another have each chosen a version, and not the same one.
    pub fn chooses_against<By>(&self, other: &Self, conflict: &Conflict<By>) -> bool {
        self.choice(conflict).zip(other.choice(conflict)).is_some_and(|(own, others)| own != others)
    }

    /// The version that the new text has chosen: the fullest that it has whole, with no other line of the conflict,
    /// edited or not.
    fn choice<By>(&self, conflict: &Conflict<By>) -> Option<usize> {
        let rows = self.from.find(conflict).filter(|rows| !rows.iter().any(|&row| self.has_edited(row, conflict)))?;
        let heirs = rows.iter().filter_map(|&row| self.heirs[row]).map(|row| self.to.line(row));
        let kept = Vec::from_iter(heirs.filter(|line| !is_blank(line)).map(without_number));
        let is_chosen = |answer: &&Answer<By>| {
            let own = Vec::from_iter(answer.text.lines().filter(|line| !is_blank(line)).map(without_number));
            let is_new = |line: &String| self.to.rows_of(line).iter().any(|&row| !self.is_taken[row]);
            kept.iter().all(|line| own.contains(line)) && own.iter().all(|line| kept.contains(line) || is_new(line))
        };
        let chosen =
            conflict.versions.iter().enumerate().filter(|(_, answer)| answer.carries_to.is_none() && is_chosen(answer));
        chosen.max_by_key(|(_, answer)| answer.text.len()).map(|(at, _)| at)
    }

    /// Whether a line of the conflict goes on in its place, in a form that no version has.
    fn has_edited<By>(&self, row: usize, conflict: &Conflict<By>) -> bool {
        /// A rewritten stretch is searched no further than this.
        const REACH: usize = 16;
        let (line, place) = (self.from.line(row), self.hunks.partition_point(|hunk| hunk.old.end <= row));
        let Some(hunk) = self.hunks.get(place).filter(|_| self.heirs[row].is_none() && says_something(line)) else {
            return false;
        };
        let is_offered = |new: &str| conflict.versions.iter().any(|it| it.text.lines().any(|line| line == new));
        let mut written = hunk.new.clone().filter(|&new| !self.is_taken[new]).take(REACH).map(|new| self.to.line(new));
        written.any(|new| Bag::of(line).resembles(&Bag::of(new)) && !is_offered(new))
    }

    fn anchored<By>(&self, mut conflict: Conflict<By>, mut rows: Vec<usize>) -> Conflict<By> {
        rows.sort_unstable();
        self.to.anchor(&mut conflict, &rows);
        conflict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "Top\nMeet Tom at ten\nMeet Tom at six\nEnd\n";

    fn times() -> Conflict<()> {
        let versions = ["Meet Tom at ten", "Meet Tom at six"].map(|text| ((), text.to_owned()));
        Conflict::new(ConflictKind::Line, "Meet Tom at ten\nMeet Tom at six", versions)
    }

    #[test]
    fn moving_its_lines_is_no_answer_and_editing_one_is() {
        let moved = Transition::between(NOTE, "Meet Tom at ten\nMeet Tom at six\nTop\nEnd\n").untouched(&times());
        assert_eq!(moved.map(|conflict| conflict.above), Some(None));
        assert_eq!(Transition::between(NOTE, &NOTE.replace("six", "seven")).untouched(&times()), None);
    }

    #[test]
    fn its_lines_are_parted_by_a_new_line_or_a_move_and_not_by_a_blank_one() {
        let has_parted = |text: &str| Transition::between(NOTE, text).has_parted(&times());
        assert!(has_parted(&NOTE.replace("ten\n", "ten\nAnd Ida\n")));
        assert!(has_parted("Top\nMeet Tom at ten\nEnd\nMeet Tom at six\n"));
        assert!(
            !has_parted(&NOTE.replace("ten\n", "ten\n\n")) && !has_parted("Meet Tom at ten\nMeet Tom at six\nTop\n")
        );
    }

    #[test]
    fn deleting_its_line_is_an_answer_although_an_equal_line_stays() {
        let (note, mut run) = ("Mon\n- Run\nTue\n- Run\n", times());
        Finder::new(note).anchor(&mut run, &[3]);
        assert_eq!(Transition::between(note, "Mon\n- Run\nTue\n").untouched(&run), None);
    }
}
