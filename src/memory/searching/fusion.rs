//! Joins a note's keyword score with how near it is in meaning.
//!
//! A plain sum fails in a vault of several languages: only notes in the question's own language share its words, so chance
//! words lift them over the right note in another. So the sum orders the notes of one script, and the scripts are weighed
//! against each other mostly by meaning.

use super::{Hit, SUPERSEDED};
use crate::memory::language::script::Script;
use crate::memory::settings::Kind;

/// The keyword score that an equal text is worth over an unrelated one. Less costs questions across languages,
/// and more costs those that keywords answer well.
pub const POINTS: f32 = 40.0;
/// A smaller share of a question's words is often found in a wrong note on the same subject.
const NEARLY_ALL: f32 = 0.85;

/// Turns each hit's keyword score into its whole score.
pub fn fuse(hits: &mut [Hit]) {
    let nearest = hits.iter().filter_map(|hit| Some(hit.near.as_ref()?.fair)).fold(0.0, f32::max);
    let (mut best_sums, mut best_claims) = ([f32::MIN_POSITIVE; Script::ALL.len()], [0.0_f32; Script::ALL.len()]);
    let mut scripts = Vec::new();
    for hit in hits.iter_mut() {
        let relevance = hit.passages[0].relevance;
        // A note that still waits for its vectors is taken to be as near as its words suggest.
        let (script, fair) = match &hit.near {
            Some(near) => (near.script, near.fair),
            None => (Script::of(&hit.passages[0].text()), nearest * relevance.share),
        };
        let meaning = POINTS * fair.max(0.0) * if hit.note.kind == Kind::Superseded { SUPERSEDED } else { 1.0 };
        let claim = meaning + hit.score * trust(relevance.share);
        hit.score += meaning;
        best_sums[script as usize] = best_sums[script as usize].max(hit.score);
        best_claims[script as usize] = best_claims[script as usize].max(claim);
        scripts.push(script as usize);
    }
    for (hit, script) in hits.iter_mut().zip(scripts) {
        hit.score *= best_claims[script] / best_sums[script];
    }
}

/// How much of a keyword score counts against other scripts. Someone who types a note's very words means that note.
fn trust(share: f32) -> f32 {
    ((share - NEARLY_ALL) / (1.0 - NEARLY_ALL)).max(0.0)
}
