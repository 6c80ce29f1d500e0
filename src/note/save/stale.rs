//! Tells a save from an editor that never loaded what had arrived.

use crate::note::diff::{self, Hunk};
use crate::note::merge::markdown::says_something;
use crate::note::merge::words::{self, Bag};
use crate::note::plain_lines;

/// Whether `saved` is an edit of `older` that knows nothing of `arrived`: every hunk that arrived is back at its old
/// bytes, and something else has changed. Correcting or just deleting what arrived is not that.
pub fn is_stale_save(older: &str, arrived: &str, saved: &str) -> bool {
    let [older, arrived, saved] = [older, arrived, saved].map(|text| plain_lines(text).collect::<Vec<_>>());
    let (theirs, own) = (diff::hunks(&older, &arrived), diff::hunks(&older, &saved));
    let corrects = |their: &Hunk, own: &Hunk| {
        let (old, came, typed) = (&older[their.old.clone()], &arrived[their.new.clone()], &saved[own.new.clone()]);
        if let ([old], [came], [typed], true) = (old, came, typed, their.old == own.old) {
            // Another word of the same line may have changed, with the word that arrived back as it was.
            let [old_words, came_words, typed_words] = [old, came, typed].map(|line| words::tokens(line));
            let apart = diff::distance(&came_words, &old_words) + diff::distance(&old_words, &typed_words);
            return words::merge(old, came, typed).is_none() || diff::distance(&came_words, &typed_words) < apart;
        }
        let overlaps = !own.old.is_empty() && their.old.start < own.old.end && own.old.start < their.old.end;
        let touches = their.old.start <= own.old.end && own.old.start <= their.old.end;
        let resembles = |came: &&str| typed.iter().any(|typed| Bag::of(came).likeness(&Bag::of(typed)) >= 50);
        let kept = !came.is_empty() && came.iter().all(|line| typed.contains(line));
        overlaps
            || (touches && kept)
            || (touches && came.iter().filter(|line| says_something(line)).take(100).any(resembles))
    };
    !theirs.is_empty() && !own.is_empty() && !theirs.iter().any(|their| own.iter().any(|own| corrects(their, own)))
}
