//! Whose copies to believe. A device that was stolen can write one too, and can say in it that the others were removed.

use std::collections::{BTreeMap, BTreeSet};

use crate::note::{DeviceId, Millis};
use crate::store::Roster;

/// What one device's head says.
pub struct Testimony {
    pub roster: Roster,
    pub written: Millis,
    /// It was recovered with the key, so every device accepts it on hearing of it, unless it has removed it.
    pub had_key: bool,
}

/// Devices that accept each other, and the list that they would agree on.
pub struct TrustSide {
    /// The device whose word it starts from, and when that wrote its copy.
    pub name: String,
    pub key: DeviceId,
    pub written: Millis,
    pub roster: Roster,
}

/// One side, unless the user must choose.
pub fn sides(mut heads: BTreeMap<DeviceId, Testimony>) -> Vec<TrustSide> {
    let recovered = Vec::from_iter(heads.iter().filter(|(_, head)| head.had_key).map(|(device, _)| *device));
    for head in heads.values_mut() {
        recovered.iter().for_each(|device| head.roster.enrol(*device));
    }
    let heads = &heads;
    let is_out = |device: &DeviceId| {
        let own = &heads[device].roster;
        heads.iter().any(|(other, theirs)| own.admits(*other) && theirs.roster.removed.contains(device))
    };
    let mut roots: Vec<DeviceId> = heads.keys().copied().filter(|device| !is_out(device)).collect();
    if roots.is_empty() {
        roots.extend(heads.keys());
    }
    roots.sort_by_key(|root| std::cmp::Reverse(heads[root].written));
    let mut sides: Vec<TrustSide> = roots.into_iter().map(|root| side_of(root, heads)).collect();
    let writers = |side: &TrustSide| BTreeSet::from_iter(heads.keys().filter(|device| side.roster.admits(**device)));
    // With nobody removed, a device that some do not know yet is merely new.
    let is_peaceful = heads.values().all(|head| head.roster.removed.is_empty());
    let mut seen = BTreeSet::new();
    sides.sort_by_key(|side| std::cmp::Reverse(writers(side).len()));
    sides.retain(|side| seen.insert(writers(side)));
    if is_peaceful && let Some(first) = sides.first_mut() {
        heads.values().for_each(|head| first.roster.merge(head.roster.clone()));
        sides.truncate(1);
    }
    sides
}

/// As mail is read: first the removals of all who are admitted, and then the lists of those who still are.
fn side_of(root: DeviceId, heads: &BTreeMap<DeviceId, Testimony>) -> TrustSide {
    let mut roster = heads[&root].roster.clone();
    loop {
        let before = roster.clone();
        for (_, head) in heads.iter().filter(|(device, _)| before.admits(**device)) {
            roster.removed.extend(head.roster.removed.iter().filter(|removed| **removed != root));
        }
        for (_, head) in heads.iter().filter(|(device, _)| roster.admits(**device)).collect::<Vec<_>>() {
            roster.merge(Roster { removed: BTreeSet::new(), ..head.roster.clone() });
        }
        if roster == before {
            return TrustSide { name: roster.name(root.tag()), key: root, written: heads[&root].written, roster };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Member;

    /// Devices from this number on were recovered with the key.
    const RECOVERED: u8 = 7;

    /// Each head is its writer, the devices that it lists, and those that it has removed.
    fn trusted(heads: &[(u8, &[u8], &[u8])]) -> Vec<Vec<u8>> {
        let id = |number: &u8| DeviceId([*number; 32]);
        let testimony = |(writer, members, removed): &(u8, &[u8], &[u8])| {
            let members = members.iter().map(|member| (id(member), Member::default())).collect();
            let roster = Roster { members, removed: removed.iter().map(id).collect(), ..Roster::default() };
            (id(writer), Testimony { roster, written: 0, had_key: *writer >= RECOVERED })
        };
        let active = |side: TrustSide| side.roster.active().map(|(device, _)| device.0[0]).collect();
        sides(heads.iter().map(testimony).collect()).into_iter().map(active).collect()
    }

    #[test]
    fn a_removed_device_is_not_heard() {
        assert_eq!(trusted(&[(1, &[1, 2], &[2]), (2, &[1, 2, 3], &[])]), [[1]]);
    }

    #[test]
    fn a_new_device_is_heard() {
        assert_eq!(trusted(&[(1, &[1], &[]), (2, &[1, 2], &[])]), [[1, 2]]);
    }

    #[test]
    fn a_recovered_computer_that_replaced_a_device_is_no_rival_of_those_that_have_not_heard_of_it() {
        assert_eq!(trusted(&[(1, &[1, 2], &[]), (2, &[1, 2], &[]), (7, &[1, 2, 7], &[2])]), [[1, 7]]);
    }

    #[test]
    fn a_recovered_computer_that_was_stolen_cannot_shut_its_owner_out() {
        assert_eq!(trusted(&[(1, &[1, 7], &[7]), (7, &[1, 7], &[1])]), [[1], [7]]);
    }

    #[test]
    fn devices_that_removed_each_other_are_two_sides() {
        assert_eq!(trusted(&[(1, &[1, 2], &[2]), (2, &[1, 2], &[1])]), [[1], [2]]);
    }

    #[test]
    fn a_device_that_only_a_removed_one_knows_is_not_taken_on_trust() {
        let sides = trusted(&[(1, &[1, 2], &[2]), (2, &[1, 2, 3], &[]), (3, &[1, 2, 3], &[])]);
        assert_eq!(sides, [vec![1, 3], vec![1]]);
    }
}
