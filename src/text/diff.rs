//! Differences between two sequences.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashSet;
use imara_diff::{Algorithm, Diff, InternedInput, Interner};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// From this many items on, those that only one side has are left out of the search. Where it is left to skip them,
/// imara-diff takes quadratic time over changed lines with blank ones between them.
const LONG: usize = 4000;

pub fn hunks<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Hunk> {
    if old.len() + new.len() < LONG {
        return fixed_hunks(old, new);
    }
    let [ours, theirs] = [(old, new), (new, old)].map(|(own, other)| {
        let other = HashSet::<&T>::from_iter(other);
        own.iter().enumerate().filter(|(_, item)| other.contains(item)).unzip::<_, _, Vec<_>, Vec<_>>()
    });
    // The histogram's search is quadratic too where every other item has moved, and Myers' gives up in time.
    let algorithm = if ours.1.len() + theirs.1.len() < LONG { Algorithm::Histogram } else { Algorithm::Myers };
    let kept = kept(&hunks_by(algorithm, &ours.1, &theirs.1), ours.1.len());
    let (mut hunks, mut done) = (Vec::new(), (0, 0));
    for (from, to) in kept.into_iter().map(|(from, to)| (ours.0[from], theirs.0[to])).chain([(old.len(), new.len())]) {
        hunks.extend((done != (from, to)).then_some(Hunk { old: done.0..from, new: done.1..to }));
        done = (from + 1, to + 1);
    }
    hunks
}

/// Stored histories are read through this, so its results are part of the format.
pub fn fixed_hunks<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<Hunk> {
    hunks_by(Algorithm::Histogram, old, new)
}

fn hunks_by<T: Hash + Eq>(algorithm: Algorithm, old: &[T], new: &[T]) -> Vec<Hunk> {
    let mut input =
        InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(old.len() + new.len()) };
    input.update_before(old.iter());
    input.update_after(new.iter());
    let mut diff = Diff::compute(algorithm, &input);
    // Slides each hunk as far down as it goes, so that two devices place one edit alike.
    diff.postprocess_no_heuristic(&input);
    let range = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { old: range(hunk.before), new: range(hunk.after) }).collect()
}

/// The positions, old and new, of the items that stay.
pub fn kept(hunks: &[Hunk], old_length: usize) -> Vec<(usize, usize)> {
    let (mut old, mut new, mut pairs) = (0, 0, Vec::new());
    for hunk in hunks {
        pairs.extend((old..hunk.old.start).zip(new..));
        (old, new) = (hunk.old.end, hunk.new.end);
    }
    pairs.extend((old..old_length).zip(new..));
    pairs
}

/// The lines that only the first text has, and those that only the second has.
pub fn differing_lines<'a>(one: &'a str, other: &'a str) -> [Vec<&'a str>; 2] {
    let [one, other] = [one, other].map(|text| super::plain_lines(text).collect::<Vec<_>>());
    let mut sides = [Vec::new(), Vec::new()];
    for hunk in hunks(&one, &other) {
        sides[0].extend(&one[hunk.old]);
        sides[1].extend(&other[hunk.new]);
    }
    sides
}

/// The lines that two texts share, which stand in for an ancestor where none is known: both sides then only add.
pub fn common_text(one: &str, other: &str) -> String {
    let [lines, others] = [one, other].map(|text| super::plain_lines(text).collect::<Vec<_>>());
    kept(&hunks(&lines, &others), lines.len()).into_iter().flat_map(|(at, _)| [lines[at], "\n"]).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hunks_of_long_texts_turn_one_into_the_other() {
        let mut rng = fastrand::Rng::with_seed(1);
        for variety in [3, 500, 100_000] {
            let [old, new] = [(); 2].map(|()| Vec::from_iter((0..2500).map(|_| rng.u32(..variety) * rng.u32(..2))));
            let mut made = old.clone();
            for hunk in super::hunks(&old, &new).into_iter().rev() {
                made.splice(hunk.old, new[hunk.new].iter().copied());
            }
            assert_eq!(made, new);
        }
    }
}
