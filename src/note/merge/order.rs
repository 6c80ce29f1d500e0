//! Merges two rearrangements of one sequence.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::note::diff;

pub struct Order<K> {
    /// Every item that either side has. What was deleted is for the caller to leave out.
    pub items: Vec<K>,
    /// Both moved one item, to different places. It stands where the first side put it.
    pub contested: bool,
}

/// No item may stand twice in one sequence; [`counted`] sees to that.
fn merge_order<K: Clone + Eq + Hash>(base: &[K], one: &[K], other: &[K]) -> Order<K> {
    let [in_base, in_one, in_other] = [base, one, other].map(|items| items.iter().collect::<HashSet<_>>());
    let [unmoved_in_one, unmoved_in_other] = [one, other].map(|side| {
        let kept = diff::kept(&diff::fixed_hunks(base, side), base.len());
        kept.into_iter().map(|(at, _)| &base[at]).collect::<HashSet<_>>()
    });
    let other_places = |item: &K| {
        !in_one.contains(item)
            || (unmoved_in_one.contains(item) && in_other.contains(item) && !unmoved_in_other.contains(item))
    };
    let is_anchor = |item: &K| {
        in_other.contains(item) && !other_places(item) && (unmoved_in_one.contains(item) || !in_base.contains(item))
    };
    let (mut after, mut anchor) = (HashMap::<Option<&K>, Vec<&K>>::new(), None);
    for item in other {
        if other_places(item) {
            after.entry(anchor).or_default().push(item);
        } else if is_anchor(item) {
            anchor = Some(item);
        }
    }
    // In one gap the first side's items go first.
    let (mut items, mut waiting) = (Vec::new(), after.remove(&None).unwrap_or_default());
    for item in one.iter().filter(|item| !other_places(item)) {
        if is_anchor(item) {
            items.extend(std::mem::replace(&mut waiting, after.remove(&Some(item)).unwrap_or_default()));
        }
        items.push(item);
    }
    items.extend(waiting);

    let is_shared = |item: &&K| in_base.contains(item) && in_one.contains(item) && in_other.contains(item);
    let [ours, theirs] = [one, other].map(|side| {
        let shared = side.iter().filter(is_shared);
        shared.clone().zip([None].into_iter().chain(shared.map(Some))).collect::<HashMap<_, _>>()
    });
    let both_moved = |item: &K| !unmoved_in_one.contains(item) && !unmoved_in_other.contains(item);
    let contested = ours.iter().any(|(item, previous)| both_moved(item) && theirs[item] != *previous);
    Order { items: items.into_iter().cloned().collect(), contested }
}

/// Each item with how many equal ones came before it.
fn counted<K: Clone + Eq + Hash>(items: impl IntoIterator<Item = K>) -> Vec<(K, usize)> {
    let mut seen = HashMap::<K, usize>::new();
    let count = |item: K| {
        let before = seen.entry(item.clone()).and_modify(|count| *count += 1).or_default();
        (item, *before)
    };
    items.into_iter().map(count).collect()
}

/// What names an item of a side in all three sequences.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Name<K> {
    /// Its place in the ancestor.
    Old(usize),
    /// What it says, so that an item which both sides added is one.
    New((K, usize)),
}

/// Which item of the ancestor each item of a side is, worked out from the strongest evidence to the weakest.
pub struct Pairing {
    pub origins: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairing {
    pub fn new(old: usize, new: usize) -> Self {
        Self { origins: vec![None; new], taken: vec![false; old] }
    }

    pub fn pair(&mut self, old: usize, new: usize) {
        (self.origins[new], self.taken[old]) = (Some(old), true);
    }

    /// Pairs the items that are left by their keys: equal ones in order, or if `only_unique` not at all.
    pub fn by_key<K: Eq + Hash>(&mut self, old: impl Fn(usize) -> K, new: impl Fn(usize) -> K, only_unique: bool) {
        let mut groups = HashMap::<K, [Vec<usize>; 2]>::new();
        (0..self.taken.len())
            .filter(|&at| !self.taken[at])
            .for_each(|at| groups.entry(old(at)).or_default()[0].push(at));
        for at in (0..self.origins.len()).filter(|&at| self.origins[at].is_none()) {
            groups.entry(new(at)).or_default()[1].push(at);
        }
        for [old, new] in groups.into_values().filter(|[old, new]| !only_unique || (old.len(), new.len()) == (1, 1)) {
            old.into_iter().zip(new).for_each(|(old, new)| self.pair(old, new));
        }
    }

    /// Pairs an item that is left with the one alike among those that stood in its place.
    pub fn in_place(&mut self, alike: impl Fn(usize, usize) -> bool) {
        /// Keeps a long run of unpaired items linear.
        const LOOKAHEAD: usize = 16;
        let mut next = 0;
        for new in 0..self.origins.len() {
            let free = (next..self.taken.len()).take(LOOKAHEAD).take_while(|&old| !self.taken[old]);
            let found: Vec<usize> = free.filter(|&old| self.origins[new].is_none() && alike(old, new)).collect();
            if let [old] = found[..] {
                self.pair(old, new);
            }
            next = self.origins[new].map_or(next, |old| old + 1);
        }
    }

    pub fn names<K: Clone + Eq + Hash>(&self, says: impl Fn(usize) -> K) -> Vec<Name<K>> {
        let mut new = counted((0..self.origins.len()).filter(|&at| self.origins[at].is_none()).map(says)).into_iter();
        self.origins.iter().filter_map(|origin| origin.map(Name::Old).or_else(|| new.next().map(Name::New))).collect()
    }
}

/// For each item of the merged sequence, its places in the ancestor and in the two sides.
pub fn line_up<K: Clone + Eq + Hash>(old: usize, sides: [Vec<Name<K>>; 2]) -> Order<[Option<usize>; 3]> {
    let base: Vec<Name<K>> = (0..old).map(Name::Old).collect();
    let places = [&base, &sides[0], &sides[1]].map(|names| names.iter().zip(0..).collect::<HashMap<_, _>>());
    let Order { items, contested } = merge_order(&base, &sides[0], &sides[1]);
    Order { items: items.iter().map(|name| places.each_ref().map(|it| it.get(name).copied())).collect(), contested }
}
