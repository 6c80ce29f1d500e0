//! Merges of plain texts, for the places where no shared document exists.

use super::diff::{self, Hunk};
use super::markdown::says_something;
use super::words::{self, Bag};
use super::{Author, DeviceTag, DisputeKind, Document, Edit, plain_lines};

pub struct Merged {
    /// As two devices would see it: where they disagree on a line, both versions.
    pub text: String,
    /// Where they disagree, the first side's version alone.
    pub favouring_first: String,
    pub disputed: bool,
}

pub fn merge_texts(base: &str, first: &str, second: &str) -> Merged {
    if let Some(text) = words::one_sided(base, first, second) {
        return Merged { text: text.to_owned(), favouring_first: text.to_owned(), disputed: false };
    }
    let mut document = Document::new();
    let mut commit = |at: &[_], actor: u8, text: &str| {
        let author = Author { device: DeviceTag::default(), time: actor.into(), actor: actor.into() };
        document
            .commit(at, author, Edit { text: Some(text), ..Edit::default() })
            .expect("its operations come from this document")
    };
    let root = commit(&[], 1, base);
    let [favoured, _] = [(2, first), (3, second)].map(|(actor, text)| commit(&[root], actor, text));
    let mut disputes = document.disputes();
    disputes.retain(|dispute| dispute.kind != DisputeKind::Stranded);
    let choices: Vec<_> = disputes
        .iter()
        .map(|dispute| (dispute, dispute.versions.iter().position(|(change, _)| change.id == favoured).unwrap_or(0)))
        .collect();
    Merged { text: document.text(), favouring_first: document.text_choosing(&choices), disputed: !disputes.is_empty() }
}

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
