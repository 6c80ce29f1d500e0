//! Works out which file became which, from a before and an after.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::scan::Found;
use crate::note::words::Bag;
use crate::note::{Hash, NotePath};
use crate::vault::Stat;

/// The likeness from which a new file is taken for an old one, and the same where name or file id agree too.
const ALIKE: usize = 60;
const ALIKE_WITH_EVIDENCE: usize = 35;
/// Past this many pairs, only files of one name or id are compared.
const MAX_PAIRS: usize = 50_000;

/// A file that is no longer what it was at its path.
pub struct Before {
    pub path: NotePath,
    pub hash: Hash,
    pub stat: Stat,
    pub text: Option<String>,
    /// What is at its path now, as a position among the files after.
    pub successor: Option<usize>,
}

/// For each file before, the one after that it is.
pub fn follow(before: &[Before], after: &[Found]) -> Vec<Option<usize>> {
    let mut matched: Vec<Option<usize>> = vec![None; before.len()];
    let mut taken = vec![false; after.len()];
    let mut accept = |mut pairs: Vec<(usize, usize, usize)>, matched: &mut Vec<Option<usize>>| {
        pairs.sort_by_key(|&(score, old, new)| (Reverse(score), old, new));
        for (_, old, new) in pairs {
            if matched[old].is_none() && !std::mem::replace(&mut taken[new], true) {
                matched[old] = Some(new);
            }
        }
    };
    let evidence = |old: &Before, new: &Found| {
        2 * usize::from(old.path.name() == new.path.name()) + usize::from(old.stat.is_same_file(new.stat))
    };
    let old_bags: Vec<Option<Bag>> = before.iter().map(|old| old.text.as_deref().map(Bag::of)).collect();
    let new_bags: Vec<Option<Bag>> = after.iter().map(|new| new.text().map(Bag::of)).collect();
    let likeness =
        |old: usize, new: usize| old_bags[old].as_ref().zip(new_bags[new].as_ref()).map_or(0, |(a, b)| a.likeness(b));

    let mut by_hash: HashMap<Hash, Vec<usize>> = HashMap::new();
    after.iter().enumerate().for_each(|(at, new)| by_hash.entry(new.hash).or_default().push(at));
    let identical = |moved_itself: bool| {
        let mut pairs = Vec::new();
        for (at, old) in before.iter().enumerate() {
            for &new in by_hash.get(&old.hash).into_iter().flatten().take(MAX_PAIRS / before.len() + 1) {
                let file = &after[new];
                let is_the_file = old.stat.is_same_file(file.stat) && old.stat.modified == file.stat.modified;
                // All empty files are identical, so that alone says nothing.
                if if moved_itself { is_the_file } else { old.stat.size > 0 || evidence(old, file) > 1 } {
                    pairs.push((evidence(old, file), at, new));
                }
            }
        }
        pairs
    };
    let in_place = |least: usize| {
        let stayed = before.iter().enumerate().filter_map(|(at, old)| Some((0, at, old.successor?)));
        stayed.filter(|&(_, old, new)| likeness(old, new) >= least).collect()
    };
    accept(identical(true), &mut matched);
    // Copying a note and then editing it is no rename, though the copy has the old bytes.
    accept(in_place(ALIKE), &mut matched);
    accept(identical(false), &mut matched);

    let mut alike = Vec::new();
    let open: Vec<usize> = (0..before.len()).filter(|&old| matched[old].is_none()).collect();
    let compare_all = open.len() * after.len() <= MAX_PAIRS;
    for &at in &open {
        for (new, file) in after.iter().enumerate() {
            let evidence = evidence(&before[at], file);
            let in_place = before[at].successor == Some(new);
            let score = if evidence > 0 || compare_all { likeness(at, new) } else { 0 };
            let retyped = evidence > 1 && before[at].text.is_none() && file.text().is_none();
            if retyped || score >= if evidence > 1 { ALIKE_WITH_EVIDENCE } else { ALIKE } {
                alike.push((score + 10 * evidence + 20 * usize::from(in_place), at, new));
            }
        }
    }
    accept(alike, &mut matched);
    accept(in_place(0), &mut matched);
    matched
}

/// The folders, old and new, whose rename would explain this move.
pub fn moved_folder(from: &NotePath, to: &NotePath) -> Vec<(String, String)> {
    let (mut from, mut to, mut candidates) = (from.as_str(), to.as_str(), Vec::new());
    while let (Some(old), Some(new)) = (from.rsplit_once('/'), to.rsplit_once('/'))
        && old.1 == new.1
    {
        (from, to) = (old.0, new.0);
        candidates.push((from.to_owned(), to.to_owned()));
    }
    candidates.reverse();
    candidates
}
