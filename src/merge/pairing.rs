//! Which item of an old sequence each item of a new one is.

use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;

use crate::text::diff::{self, Hunk};

/// Built up from the strongest evidence to the weakest. Each step pairs only what is still free.
pub struct Pairing {
    /// For each old item, the new one that it became.
    pub heirs: Vec<Option<usize>>,
    /// For each new item, the old one that it was.
    pub origins: Vec<Option<usize>>,
}

impl Pairing {
    pub fn new(old: usize, new: usize) -> Self {
        Self { heirs: vec![None; old], origins: vec![None; new] }
    }

    pub fn pair(&mut self, old: usize, new: usize) {
        if self.heirs[old].is_none() && self.origins[new].is_none() {
            (self.heirs[old], self.origins[new]) = (Some(new), Some(old));
        }
    }

    pub fn pair_all(&mut self, old: Range<usize>, new: Range<usize>) {
        old.zip(new).for_each(|(old, new)| self.pair(old, new));
    }

    pub fn unpair(&mut self, old: usize) {
        if let Some(new) = self.heirs[old].take() {
            self.origins[new] = None;
        }
    }

    /// Parts these old and new items from whatever they are paired with.
    pub fn set_free(&mut self, items: &Hunk) {
        let origins = Vec::from_iter(self.origins[items.new.clone()].iter().flatten().copied());
        items.old.clone().chain(origins).for_each(|old| self.unpair(old));
    }

    pub fn everything(&self) -> Hunk {
        Hunk { old: 0..self.heirs.len(), new: 0..self.origins.len() }
    }

    pub fn free_old(&self, among: Range<usize>) -> impl Iterator<Item = usize> {
        among.filter(|&old| self.heirs[old].is_none())
    }

    pub fn free_new(&self, among: Range<usize>) -> impl Iterator<Item = usize> {
        among.filter(|&new| self.origins[new].is_none())
    }

    /// The free items of a hunk that a diff of their keys keeps. An item without a key takes no part.
    pub fn kept_by_diff<K: Eq + Hash>(
        &self,
        within: &Hunk,
        old_key: impl Fn(usize) -> Option<K>,
        new_key: impl Fn(usize) -> Option<K>,
    ) -> Vec<(usize, usize)> {
        let (old, old_keys): (Vec<_>, Vec<_>) =
            self.free_old(within.old.clone()).filter_map(|at| Some((at, old_key(at)?))).unzip();
        let (new, new_keys): (Vec<_>, Vec<_>) =
            self.free_new(within.new.clone()).filter_map(|at| Some((at, new_key(at)?))).unzip();
        if old.is_empty() || new.is_empty() {
            return Vec::new();
        }
        let kept = diff::kept(&diff::hunks(&old_keys, &new_keys), old.len());
        kept.into_iter().map(|(from, to)| (old[from], new[to])).collect()
    }

    pub fn by_diff<K: Eq + Hash>(
        &mut self,
        within: &Hunk,
        old_key: impl Fn(usize) -> Option<K>,
        new_key: impl Fn(usize) -> Option<K>,
    ) {
        self.kept_by_diff(within, old_key, new_key).into_iter().for_each(|(old, new)| self.pair(old, new));
    }

    /// Pairs two free items, wherever they stand, if no other free item has their key.
    pub fn by_unique_key<K: Eq + Hash>(
        &mut self,
        old_key: impl Fn(usize) -> Option<K>,
        new_key: impl Fn(usize) -> Option<K>,
    ) {
        for (old, new) in self.grouped(old_key, new_key) {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.pair(*old, *new);
            }
        }
    }

    /// Pairs free items with equal keys, wherever they stand: the first with the first, and so on.
    pub fn by_key<K: Eq + Hash>(&mut self, old_key: impl Fn(usize) -> Option<K>, new_key: impl Fn(usize) -> Option<K>) {
        for (old, new) in self.grouped(old_key, new_key) {
            old.into_iter().zip(new).for_each(|(old, new)| self.pair(old, new));
        }
    }

    fn grouped<K: Eq + Hash>(
        &self,
        old_key: impl Fn(usize) -> Option<K>,
        new_key: impl Fn(usize) -> Option<K>,
    ) -> Vec<(Vec<usize>, Vec<usize>)> {
        let (all, mut groups) = (self.everything(), HashMap::<K, (Vec<usize>, Vec<usize>)>::default());
        for (old, key) in self.free_old(all.old).filter_map(|at| Some((at, old_key(at)?))) {
            groups.entry(key).or_default().0.push(old);
        }
        for (new, key) in self.free_new(all.new).filter_map(|at| Some((at, new_key(at)?))) {
            groups.get_mut(&key).into_iter().for_each(|(_, group)| group.push(new));
        }
        groups.into_values().collect()
    }

    /// Pairs a free item with the only one alike among those that stood in its place.
    pub fn in_place(&mut self, are_alike: impl Fn(usize, usize) -> bool) {
        /// Keeps a long run of free items linear.
        const LOOKAHEAD: usize = 16;
        let mut next = 0;
        for new in 0..self.origins.len() {
            let free = (next..self.heirs.len()).take(LOOKAHEAD).take_while(|&old| self.heirs[old].is_none());
            let alike = Vec::from_iter(free.filter(|&old| self.origins[new].is_none() && are_alike(old, new)));
            if let [old] = alike[..] {
                self.pair(old, new);
            }
            next = self.origins[new].map_or(next, |old| old + 1);
        }
    }

    /// Each run of free old items, with the free new ones that now stand beside one of its two neighbours.
    pub fn openings(&self) -> Vec<Hunk> {
        let (mut openings, mut start) = (Vec::new(), 0);
        for run in self.heirs.chunk_by(|one, next| one.is_none() && next.is_none()) {
            let old = start..start + run.len();
            start = old.end;
            if run[0].is_some() {
                continue;
            }
            let is_free = |origin: &&Option<usize>| origin.is_none();
            let after_left = old.start.checked_sub(1).and_then(|left| self.heirs[left]).map_or(0, |heir| heir + 1);
            let before_right = self.heirs.get(old.end).copied().flatten().unwrap_or(self.origins.len());
            let following = after_left..after_left + self.origins[after_left..].iter().take_while(is_free).count();
            let preceding =
                before_right - self.origins[..before_right].iter().rev().take_while(is_free).count()..before_right;
            let other = (preceding != following).then_some(preceding);
            let places = [following].into_iter().chain(other).filter(|new| !new.is_empty());
            openings.extend(places.map(|new| Hunk { old: old.clone(), new }));
        }
        openings
    }
}

/// An item of one sequence, with its position in another.
pub struct ChainLink {
    pub position: usize,
    pub weight: usize,
}

/// Which of these links make up the heaviest chain whose positions rise. They are the items that did not move.
pub fn heaviest_chain(links: &[ChainLink]) -> Vec<bool> {
    if links.is_sorted_by(|one, next| one.position < next.position) {
        return vec![true; links.len()];
    }
    let mut positions = Vec::from_iter(links.iter().map(|link| link.position));
    positions.sort_unstable();
    // A Fenwick tree over the ranks of the positions. It holds the weight and the last link of the best chain so far.
    let mut best: Vec<Option<(usize, usize)>> = vec![None; links.len() + 1];
    let best_below = |best: &[Option<(usize, usize)>], rank: usize| {
        std::iter::successors(Some(rank), |&node| Some(node & node.checked_sub(1)?)).filter_map(|node| best[node]).max()
    };
    let mut predecessors = Vec::with_capacity(links.len());
    for (at, link) in links.iter().enumerate() {
        let rank = positions.partition_point(|position| *position < link.position);
        let before = best_below(&best, rank);
        predecessors.push(before.map(|(_, last)| last));
        let mut node = rank + 1;
        while node < best.len() {
            best[node] = best[node].max(Some((before.map_or(0, |(weight, _)| weight) + link.weight, at)));
            node += node & node.wrapping_neg();
        }
    }
    let mut is_in_chain = vec![false; links.len()];
    let last = best_below(&best, links.len()).map(|(_, last)| last);
    std::iter::successors(last, |&at| predecessors[at]).for_each(|at| is_in_chain[at] = true);
    is_in_chain
}
