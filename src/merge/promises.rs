//! What the property tests and the fuzzer hold a merge to. It shares no code with the merge's own check.

use std::collections::HashSet;

use super::{Three, merge_unguarded};
use crate::conflict::Finder;

/// Runs of ASCII letters, each of which is a word whatever else is taken for one.
fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphabetic()))
        .collect()
}

/// Panics if the merge does, if it invents or loses a word, or if a conflict cannot be found and decided.
pub fn check(texts: Three<&str>) {
    let merged = merge_unguarded(texts);
    let told = || format!("{texts:?} gave {:?} with {:?}", merged.text, merged.conflicts);
    let finder = Finder::new(&merged.text);
    let mut offered = merged.text.clone();
    for conflict in &merged.conflicts {
        assert!(finder.find(conflict).is_some(), "a conflict is not in the text: {}", told());
        for answer in &conflict.versions {
            offered.extend(["\n", &finder.choosing([(conflict, answer)])]);
        }
    }
    let (Three { base, earlier, later }, offered) = (texts.map(words), words(&offered));
    // A checkbox has one mark, and of two ticks one shows.
    let is_word = |word: &&&str| word.len() > 1;
    for word in words(&merged.text).iter().filter(is_word) {
        assert!(texts.earlier.contains(word) || texts.later.contains(word), "{word:?} is invented: {}", told());
    }
    for word in
        earlier.union(&later).filter(is_word).filter(|word| !base.contains(*word) && !texts.base.contains(*word))
    {
        assert!(
            offered.iter().any(|kept| kept.contains(word)) || merged.text.contains(word),
            "{word:?} is lost: {}",
            told()
        );
    }
}
