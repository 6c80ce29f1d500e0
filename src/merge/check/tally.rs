//! How often the four texts have each word, pair or whatever else a check asks for.

use std::hash::Hash;

use foldhash::HashMap;

use super::reading::{Readings, Unit};
use crate::merge::body::Body;
use crate::merge::three::{Side, Three};

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub inputs: Three<i32>,
    pub merged: i32,
    /// Of those in the merge, the ones in lines that no conflict shows.
    pub unlisted: i32,
    /// And those in a part of a sentence that is listed as deleted.
    pub in_fragments: i32,
}

impl Count {
    /// If the sides added and removed different copies.
    pub fn expected(self) -> i32 {
        self.inputs.earlier + self.inputs.later - self.inputs.base
    }

    pub fn added_by_both(self) -> i32 {
        (self.inputs.earlier.min(self.inputs.later) - self.inputs.base).max(0)
    }

    pub fn removed_by_both(self) -> i32 {
        (self.inputs.base - self.inputs.earlier.max(self.inputs.later)).max(0)
    }
}

/// In the three texts alone.
pub fn count_inputs<K: Eq + Hash>(readings: &Readings, key: impl Fn(&Body, &Unit) -> Option<K>) -> HashMap<K, Count> {
    let (mut counts, inputs) = (HashMap::<K, Count>::default(), &readings.inputs);
    let texts = [(&inputs.base, None), (&inputs.earlier, Some(Side::Earlier)), (&inputs.later, Some(Side::Later))];
    for (reading, side) in texts {
        for key in reading.units.iter().filter_map(|unit| key(reading.body, unit)) {
            let inputs = &mut counts.entry(key).or_default().inputs;
            match side {
                Some(side) => inputs[side] += 1,
                None => inputs.base += 1,
            }
        }
    }
    counts
}

/// In the merge too, where the units of `withheld` count as listed.
pub fn count<K: Eq + Hash>(
    readings: &Readings,
    withheld: &[Unit],
    key: impl Fn(&Unit) -> Option<K>,
) -> HashMap<K, Count> {
    let mut counts = count_inputs(readings, |_, unit| key(unit));
    withheld.iter().filter_map(&key).for_each(|key| counts.entry(key).or_default().merged += 1);
    for (unit, key) in readings.merged.units.iter().filter_map(|unit| Some((unit, key(unit)?))) {
        let count = counts.entry(key).or_default();
        count.merged += 1;
        count.unlisted += i32::from(!readings.is_listed[unit.line]);
        count.in_fragments += i32::from(readings.is_fragment[unit.line]);
    }
    counts
}
