//! From paired words to paired lines.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashSet;

use super::lines::{is_frame, pair_words_of};
use super::{Group, Trace};
use crate::merge::body::{Body, Kind};
use crate::merge::pairing::{ChainLink, Pairing, heaviest_chain};
use crate::text::diff::Hunk;

/// Where either of two things may have moved, a word moves before a line does, and a line before a heading
/// or the line that leads into a list.
const LINE_WEIGHT: usize = 1000;
const HEADING_WEIGHT: usize = 5 * LINE_WEIGHT;

/// Tokens that follow each other in one line of each text. A line without tokens is one empty piece.
struct Piece {
    old_line: usize,
    new_line: usize,
    tokens: Hunk,
}

struct Grouping<'g, 'a> {
    old: &'g Body<'a>,
    new: &'g Body<'a>,
    tokens: Pairing,
    groups: Vec<Group>,
    /// The lines that are in a group. Each line of a group is paired with some line of it.
    taken: Pairing,
    /// For each old line.
    has_stayed: Vec<bool>,
}

/// Whatever stands in the place of the old lines that are `replaced` is no form of them.
pub fn of<'a>(
    old: &Body<'a>,
    new: &Body<'a>,
    equal_lines: &Pairing,
    tokens: Pairing,
    replaced: &HashSet<usize>,
) -> Trace {
    let taken = Pairing::new(old.lines.len(), new.lines.len());
    let mut grouping =
        Grouping { old, new, tokens, groups: Vec::new(), taken, has_stayed: vec![false; old.lines.len()] };
    let pieces = grouping.pieces(equal_lines);
    let (in_order, moved) = grouping.split_by_order(pieces.iter().collect());
    let mut loose = grouping.add_groups(&in_order, true);
    let (beside_others, moved): (Vec<_>, Vec<_>) = moved.into_iter().partition(|piece| grouping.is_taken(piece));
    loose.extend(beside_others);
    for passage in moved.chunk_by(|one, next| one.old_line == next.old_line || one.new_line == next.new_line) {
        let (in_order, moved) = grouping.split_by_order(passage.to_vec());
        loose.extend(grouping.add_groups(&in_order, false).into_iter().chain(moved));
    }
    let moved_words = grouping.cut_loose(loose);
    grouping.add_frames();
    grouping.add_rewritten(replaced);

    let Grouping { mut groups, tokens, has_stayed, .. } = grouping;
    groups.sort_unstable_by_key(|group| group.old.start);
    let mut lines = Pairing::new(old.lines.len(), new.lines.len());
    groups.iter().filter(|group| !group.is_reflowed()).for_each(|group| lines.pair(group.old.start, group.new.start));
    Trace { tokens, groups, lines, has_stayed, moved_words }
}

impl Grouping<'_, '_> {
    fn pieces(&self, equal_lines: &Pairing) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        for (old_line, line) in self.old.lines.iter().enumerate() {
            if let Some(new_line) = equal_lines.heirs[old_line] {
                let tokens = Hunk { old: line.tokens.clone(), new: self.new.lines[new_line].tokens.clone() };
                pieces.push(Piece { old_line, new_line, tokens });
                continue;
            }
            for (old, new) in line.tokens.clone().filter_map(|old| Some((old, self.tokens.heirs[old]?))) {
                let new_line = self.new.tokens[new].line;
                let goes_on = |last: &&mut Piece| {
                    (last.old_line, last.new_line, last.tokens.old.end, last.tokens.new.end)
                        == (old_line, new_line, old, new)
                };
                match pieces.last_mut().filter(goes_on) {
                    Some(last) => (last.tokens.old.end, last.tokens.new.end) = (old + 1, new + 1),
                    None => {
                        pieces.push(Piece { old_line, new_line, tokens: Hunk { old: old..old + 1, new: new..new + 1 } })
                    }
                }
            }
        }
        pieces
    }

    /// Those that kept their order, and those that moved.
    fn split_by_order<'p>(&self, pieces: Vec<&'p Piece>) -> (Vec<&'p Piece>, Vec<&'p Piece>) {
        let link = |piece: &&Piece| {
            let (old, new) = (&self.old.lines[piece.old_line], &self.new.lines[piece.new_line]);
            let is_whole_line = piece.tokens.old == old.tokens && piece.tokens.new == new.tokens;
            let line_weight = match old.kind {
                Kind::Heading(_) => HEADING_WEIGHT,
                Kind::Plain if is_whole_line && self.old.is_parent(piece.old_line) => HEADING_WEIGHT,
                _ => LINE_WEIGHT * usize::from(is_whole_line),
            };
            ChainLink {
                position: piece.tokens.new.start + piece.new_line,
                weight: line_weight + piece.tokens.old.len(),
            }
        };
        let mut chain = heaviest_chain(&Vec::from_iter(pieces.iter().map(link))).into_iter();
        pieces.into_iter().partition(|_| chain.next() == Some(true))
    }

    fn is_taken(&self, piece: &Piece) -> bool {
        self.taken.heirs[piece.old_line].is_some() || self.taken.origins[piece.new_line].is_some()
    }

    /// Makes a group of each run of pieces that share lines. Returns those whose lines another group has.
    fn add_groups<'p>(&mut self, in_order: &[&'p Piece], has_stayed: bool) -> Vec<&'p Piece> {
        let mut loose = Vec::new();
        for pieces in in_order.chunk_by(|one, next| one.old_line == next.old_line || one.new_line == next.new_line) {
            let (first, last) = (pieces[0], pieces[pieces.len() - 1]);
            let (old, new) = (first.old_line..last.old_line + 1, first.new_line..last.new_line + 1);
            if !self.add(Group { old, new, is_rewritten: false, has_stayed }) {
                loose.extend(pieces);
            }
        }
        loose
    }

    fn add(&mut self, group: Group) -> bool {
        let Group { old, new, .. } = &group;
        let (heirs, origins) = (&mut self.taken.heirs[old.clone()], &mut self.taken.origins[new.clone()]);
        if heirs.iter().chain(origins.iter()).any(Option::is_some) {
            return false;
        }
        // The first line and the last lead to the two ends, which is all that `openings` asks.
        heirs.fill(Some(new.end - 1));
        heirs[0] = Some(new.start);
        origins.fill(Some(old.start));
        self.has_stayed[old.clone()].fill(group.has_stayed);
        self.groups.push(group);
        true
    }

    /// Unpairs the pieces that are in no group, and returns them sentence by sentence.
    fn cut_loose(&mut self, mut loose: Vec<&Piece>) -> Vec<Hunk> {
        loose.sort_unstable_by_key(|piece| piece.tokens.old.start);
        let follows = |one: &&Piece, next: &&Piece| {
            (one.tokens.old.end, one.tokens.new.end) == (next.tokens.old.start, next.tokens.new.start)
        };
        let mut parts = Vec::new();
        for run in loose.chunk_by(follows) {
            let (old, new_start) =
                (run[0].tokens.old.start..run[run.len() - 1].tokens.old.end, run[0].tokens.new.start);
            old.clone().for_each(|token| self.tokens.unpair(token));
            let with_heir = |it: Range<usize>| Hunk {
                new: it.start - old.start + new_start..it.end - old.start + new_start,
                old: it,
            };
            parts.extend(self.old.sentences(old.clone()).map(with_heir));
        }
        parts
    }

    /// A fence or a callout's first line is the one that now holds its lines, and a closing mark goes with its opening one.
    fn add_frames(&mut self) {
        let (old, new) = (self.old, self.new);
        for line in self.taken.free_old(0..old.lines.len()).filter(|&line| is_frame(old, line)).collect::<Vec<_>>() {
            let held = old.family(line).find_map(|held| self.taken.heirs[held]);
            let frame =
                held.and_then(|held| new.ancestors(held).find(|&it| new.lines[it].kind == old.lines[line].kind));
            frame.into_iter().for_each(|frame| self.add_frame(line, frame));
        }
        for opening in self.taken.openings() {
            let kind = |body: &Body, line: usize| {
                Some(body.lines[line].kind).filter(|kind| is_frame(body, line) && *kind != Kind::Closer)
            };
            let kept = self.taken.kept_by_diff(&opening, |line| kind(old, line), |line| kind(new, line));
            kept.into_iter().for_each(|(line, frame)| self.add_frame(line, frame));
        }
        for line in (0..old.lines.len()).filter(|&line| old.lines[line].kind == Kind::Closer) {
            let opener = old.lines[line].parent.and_then(|opener| self.taken.heirs[opener]);
            let closer =
                opener.map(|opener| new.enclosed_by(opener).end - 1).filter(|&it| new.lines[it].kind == Kind::Closer);
            closer.into_iter().for_each(|closer| self.add_frame(line, closer));
        }
    }

    fn add_frame(&mut self, line: usize, heir: usize) {
        // It has stayed if the line that it opens or closes has.
        let inside = if self.old.lines[line].kind == Kind::Closer { line - 1 } else { line + 1 };
        let has_stayed =
            self.has_stayed.get(inside) == Some(&true) || self.taken.heirs.get(inside).is_none_or(Option::is_none);
        if self.add(Group { old: line..line + 1, new: heir..heir + 1, is_rewritten: false, has_stayed }) {
            pair_words_of([self.old, self.new], [line, heir], &mut self.tokens);
        }
    }

    /// What is new beside one neighbour, where that alone has moved to, has not taken the old lines' place.
    fn is_in_place(&self, Hunk { old, new }: &Hunk) -> bool {
        let above = old.start.checked_sub(1);
        let follows =
            above.map_or(new.start == 0, |above| self.taken.heirs[above].is_some_and(|heir| heir + 1 == new.start));
        let precedes =
            self.taken.heirs.get(old.end).map_or(new.end == self.new.lines.len(), |heir| *heir == Some(new.end));
        let has_stayed = |line: Option<usize>| line.and_then(|line| self.has_stayed.get(line)) != Some(&false);
        (follows && (precedes || has_stayed(above))) || (precedes && has_stayed(Some(old.end)))
    }

    /// Which of the `old` paragraphs starts with the same word as `new`, if just one does.
    fn only_kin(&self, old: &[Range<usize>], new: &Range<usize>) -> Option<usize> {
        let first_word = |body: &Body, lines: &Range<usize>| {
            body.tokens[body.tokens_of(lines.clone())].iter().find(|token| token.is_word).map(|token| token.key)
        };
        let word = first_word(self.new, new)?;
        let mut kin = (0..old.len()).filter(|&at| first_word(self.old, &old[at]) == Some(word));
        kin.next().filter(|_| kin.next().is_none())
    }

    /// How many of the `old` paragraphs were deleted above `new`, if they have left their blank lines behind.
    fn emptied(&self, old: &[Range<usize>], new: &Range<usize>) -> usize {
        let blanks = |body: &Body, lines: &Range<usize>| body.spacing_above(lines.start).matches('\n').count();
        let mut above = old.iter().scan(0, |all, lines| {
            *all += blanks(self.old, lines);
            Some(*all)
        });
        above.position(|above| above == blanks(self.new, new)).unwrap_or(0)
    }

    /// Whether many of these `old` lines' words are in new lines other than those in their place. They were moved and edited.
    fn stands_elsewhere(&self, old: &Range<usize>, in_place: &Range<usize>, new_runs: &OnceCell<HashSet<u64>>) -> bool {
        /// Fewer words in a row stand in any two lines.
        const RUN_WORDS: usize = 4;
        let runs_of = |body: &Body, lines: Range<usize>| {
            Vec::from_iter(body.runs(body.tokens_of(lines), RUN_WORDS).into_iter().map(|(run, _)| run))
        };
        let free_lines = || self.taken.free_new(0..self.new.lines.len());
        let (runs, here) = (runs_of(self.old, old.clone()), HashSet::from_iter(runs_of(self.new, in_place.clone())));
        let is_elsewhere = |run: &&u64| {
            let new_runs =
                new_runs.get_or_init(|| free_lines().flat_map(|line| runs_of(self.new, line..line + 1)).collect());
            new_runs.contains(run) && !here.contains(run)
        };
        !runs.is_empty() && runs.iter().filter(is_elsewhere).count() * 3 >= runs.len()
    }

    /// `100` that became `150` has no word in common with it, and is still the line that the other side made `120`.
    fn add_rewritten(&mut self, replaced: &HashSet<usize>) {
        let new_runs = OnceCell::new();
        for opening in self.taken.openings() {
            if !self.is_in_place(&opening) || opening.old.clone().any(|line| replaced.contains(&line)) {
                continue;
            }
            let (old, new) = (paragraphs(self.old, opening.old.clone()), paragraphs(self.new, opening.new));
            let has_stayed = opening.old.start.checked_sub(1).is_none_or(|above| self.has_stayed[above]);
            let deleted_above = || self.only_kin(&old, &new[0]).unwrap_or_else(|| self.emptied(&old, &new[0]));
            let (skipped, count) = if old.len() == new.len() { (0, old.len()) } else { (deleted_above(), 1) };
            for (old, new) in old.into_iter().skip(skipped).zip(new).take(count) {
                let (was, is) = (&self.old.lines[old.start], &self.new.lines[new.start]);
                let is_alike =
                    was.kind == is.kind && was.is_code == is.is_code && was.marker.width() == is.marker.width();
                if is_alike && was.kind != Kind::Closer && !self.stands_elsewhere(&old, &new, &new_runs) {
                    self.add(Group { old, new, is_rewritten: true, has_stayed });
                }
            }
        }
    }
}

/// These lines in paragraphs, runs of code, and single lines of any other kind.
fn paragraphs(body: &Body, lines: Range<usize>) -> Vec<Range<usize>> {
    let is_code = |line: usize| body.lines[line].is_code && body.lines[line].kind == Kind::Plain;
    let lines = Vec::from_iter(lines);
    let paragraphs = lines.chunk_by(|&above, &line| body.is_wrapped(line) || (is_code(above) && is_code(line)));
    paragraphs.map(|lines| lines[0]..lines[0] + lines.len()).collect()
}
