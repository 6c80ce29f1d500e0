//! Merges two rearrangements of one flat sequence: a table's rows or columns, or the items of a list of data.

use std::hash::Hash;

use super::pairing::{ChainLink, Pairing, heaviest_chain};
use super::three::{Side, Sides, Three};

/// Where an item of the merged sequence is in the three versions.
pub type Places = Three<Option<usize>>;

pub struct LineUp {
    /// Every item that either side has. What one of them deleted is for the caller to leave out.
    pub items: Vec<Places>,
    /// Both moved one item, to different places. It stands where the earlier side put it.
    pub is_contested: bool,
}

/// `says` names a new item of a side, so that one which both sides added is one.
pub fn line_up<K: Eq + Hash>(pairings: &Sides<Pairing>, says: impl Fn(Side, usize) -> K) -> LineUp {
    let mut twins = Pairing::new(pairings.earlier.origins.len(), pairings.later.origins.len());
    let key = |side: Side, at: usize| pairings[side].origins[at].is_none().then(|| says(side, at));
    twins.by_key(|at| key(Side::Earlier, at), |at| key(Side::Later, at));
    let of_old = |old: usize| Sides::new(|side| pairings[side].heirs[old]).with_base(Some(old));
    let stayed = Sides::new(|side| stayed(&pairings[side]));
    let has_moved = |side: Side, old: usize| pairings[side].heirs[old].is_some() && !stayed[side][old];

    // For each place between the ancestor's items, what the sides put there.
    let count = pairings.earlier.heirs.len();
    let mut put = vec![Vec::new(); count + 1];
    for side in Side::BOTH {
        let (mut place, mut own) = (0, vec![Vec::new(); count + 1]);
        for (at, origin) in pairings[side].origins.iter().enumerate() {
            // A new item in the place of a deleted one may be that one, rewritten. It stays below what the other side put above it.
            place += usize::from(origin.is_none() && pairings[side].heirs.get(place) == Some(&None));
            match (*origin, side) {
                (Some(old), _) if stayed[side][old] => place = old + 1,
                (Some(old), Side::Later) if has_moved(Side::Earlier, old) => {}
                (Some(old), _) => own[place].push(of_old(old)),
                (None, Side::Earlier) => own[place].push(Three::new(None, Some(at), twins.heirs[at])),
                (None, Side::Later) if twins.origins[at].is_some() => {}
                (None, Side::Later) => own[place].push(Three::new(None, None, Some(at))),
            }
        }
        for (place, (put, own)) in put.iter_mut().zip(own).enumerate() {
            // For the same reason it stays above what the other side put below the one that it replaces.
            let has_deleted = |side: Side| place > 0 && pairings[side].heirs[place - 1].is_none();
            let at = if has_deleted(side) && !has_deleted(side.other()) { 0 } else { put.len() };
            put.splice(at..at, own);
        }
    }
    let mut items = std::mem::take(&mut put[0]);
    for old in 0..count {
        let is_kept = Side::BOTH.iter().any(|&side| pairings[side].heirs[old].is_some());
        items.extend((is_kept && !Side::BOTH.iter().any(|&side| has_moved(side, old))).then(|| of_old(old)));
        items.append(&mut put[old + 1]);
    }

    let shared_before = |side: Side, old: usize| {
        let above = pairings[side].origins[..pairings[side].heirs[old]?].iter().rev().flatten();
        above.copied().find(|&other| pairings[side.other()].heirs[other].is_some())
    };
    let mut moved_twice = (0..count).filter(|&old| Side::BOTH.iter().all(|&side| has_moved(side, old)));
    let is_contested = moved_twice.any(|old| shared_before(Side::Earlier, old) != shared_before(Side::Later, old));
    LineUp { items, is_contested }
}

/// For each old item, whether it is among the most that kept their order.
fn stayed(pairing: &Pairing) -> Vec<bool> {
    let links = Vec::from_iter(pairing.heirs.iter().flatten().map(|&position| ChainLink { position, weight: 1 }));
    let mut chain = heaviest_chain(&links).into_iter();
    pairing.heirs.iter().map(|heir| heir.is_some() && chain.next() == Some(true)).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::merges;

    #[test]
    fn a_new_row_stays_below_one_that_was_rewritten() {
        let table = |rows: &str| format!("| Who | Job |\n|---|---|\n{rows}| Ann | rake |\n");
        let [old, new, rewritten] = ["| Ida | dust |\n", "| Tom | mop |\n", "| Leo | cook |\n"];
        merges([&table(old), &table(&[old, new].concat()), &table(rewritten)], &table(&[rewritten, new].concat()));
    }
}
