//! Pairs the lines that say the same in two texts.

use foldhash::HashMap;

use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::pairing::Pairing;
use crate::text::diff::{self, Hunk};

/// A line such as a fence or `> [!note]`, which looks like every other of its kind. It is known by what it holds.
pub fn is_frame(body: &Body, line: usize) -> bool {
    let line = &body.lines[line];
    matches!(line.kind, Kind::Opener(_) | Kind::Closer | Kind::Callout) && body.count_words(line.tokens.clone()) <= 2
}

/// Also returns the stretches between the lines that kept their place.
pub fn pair_equal(old: &Body, new: &Body) -> (Pairing, Vec<Hunk>) {
    let mut pairing = Pairing::new(old.lines.len(), new.lines.len());
    // First with their parents, so that a template's line under Monday is not taken for the one under Tuesday.
    let (old_keys, new_keys) = (keys_in_context(old), keys_in_context(new));
    let changed = diff::hunks(&old_keys, &new_keys);
    diff::kept(&changed, old_keys.len()).into_iter().for_each(|(old, new)| pairing.pair(old, new));
    pair_moved(&mut pairing, [old, new], [&old_keys, &new_keys]);

    let plain_key = |body: &Body, line: usize| (!is_frame(body, line)).then_some(body.lines[line].key);
    let pair_in_openings = |pairing: &mut Pairing| {
        for opening in pairing.openings() {
            pairing.by_diff(&opening, |line| plain_key(old, line), |line| plain_key(new, line));
        }
    };
    let [old_keys, new_keys] = [old, new].map(|body| Vec::from_iter(body.lines.iter().map(|line| line.key)));
    pair_moved(&mut pairing, [old, new], [&old_keys, &new_keys]);
    pair_in_openings(&mut pairing);
    (pairing, changed)
}

/// A line has moved only if it stands once in each text: of two equal lines nobody can say which one went.
fn pair_moved(pairing: &mut Pairing, [old, new]: [&Body; 2], [old_keys, new_keys]: [&[u64]; 2]) {
    if pairing.heirs.iter().all(Option::is_some) {
        return;
    }
    let mut counts = HashMap::<u64, usize>::default();
    old_keys.iter().chain(new_keys).for_each(|key| *counts.entry(*key).or_default() += 1);
    let key = |body: &Body, keys: &[u64], line: usize| {
        let says_something = !body.lines[line].tokens.is_empty();
        let is_known_by_key = !is_frame(body, line) || keys[line] != body.lines[line].key;
        (counts[&keys[line]] == 2 && says_something && is_known_by_key).then_some(keys[line])
    };
    pairing.by_unique_key(|line| key(old, old_keys, line), |line| key(new, new_keys, line));
}

fn keys_in_context(body: &Body) -> Vec<u64> {
    let mut keys: Vec<u64> = Vec::with_capacity(body.lines.len());
    for (at, line) in body.lines.iter().enumerate() {
        keys.push(match line.parent {
            Some(opener) if line.kind == Kind::Closer => fingerprint([keys[opener], line.key]),
            _ if is_frame(body, at) => fingerprint(body.lines[body.family(at)].iter().map(|line| line.key)),
            parent => fingerprint([parent.map_or(0, |parent| body.lines[parent].key), line.key]),
        });
    }
    keys
}
