//! Narrows a list to what has every typed word, in any order and any form.

use std::collections::HashSet;

use anyhow::Result;

use super::index;
use crate::memory::Memory;
use crate::memory::language::terms::{Analyzer, fold};
use crate::note::NotePath;

/// For file names, where a word may also be the start or a piece of one.
pub fn name_filter(typed: &str) -> impl FnMut(&str) -> bool + use<> {
    let mut analyzer = Analyzer::default();
    let words =
        typed.split(|letter: char| letter.is_whitespace() || letter == '/').filter(|word| !fold(word).is_empty());
    let words = Vec::from_iter(words.map(|word| (fold(word), analyzer.spelling(word))));
    let mut analyzer = analyzer.narrowed();
    move |name| {
        let folded = if words.is_empty() { String::new() } else { fold(name) };
        let mut missing = words.iter().filter(|(word, _)| !folded.contains(word)).peekable();
        let terms = if missing.peek().is_some() { analyzer.spelling(name) } else { Vec::new() };
        missing.all(|(_, own)| !own.is_empty() && terms.windows(own.len()).any(|run| run == own))
    }
}

/// The notes whose text has every word.
pub fn notes_holding(memory: &Memory, typed: &str) -> Result<HashSet<NotePath>> {
    let snapshot = index::snapshot(memory, &Analyzer::default().spelling(typed), None)?;
    let holders = snapshot.holders.iter().map(|list| HashSet::<usize>::from_iter(list.iter().map(|(note, _)| *note)));
    let with_all = holders.reduce(|one, other| &one & &other).unwrap_or_default();
    Ok(with_all.into_iter().map(|at| snapshot.notes[at].path.clone()).collect())
}
