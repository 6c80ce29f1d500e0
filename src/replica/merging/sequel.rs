//! Tells from what each side did next whether lines that two saves have in common are one text, or the start of two.
//!
//! An editor saves every few seconds. Two flashcards that are being typed on two devices are equal up to their first word.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::line_keys::key;
use crate::merge::{Side, Sides};
use crate::text::markdown::{heading_level, is_blank, is_list_item, says_something, split_marker};
use crate::text::plain_lines;
use crate::text::script::is_han;

/// A text, and the keys of its lines.
type KeyedText<'a> = (&'a str, &'a HashSet<String>);

/// What became of the lines of one save on each side. Lines are given by their keys.
pub struct Sequel<'a> {
    last: &'a Sides<HashSet<String>>,
    disturbed: Sides<HashSet<String>>,
    written_beside: Sides<HashSet<String>>,
    /// The same lines as in `last`.
    sorted: OnceCell<Sides<BTreeSet<&'a str>>>,
}

impl<'a> Sequel<'a> {
    pub fn new(
        base: &HashSet<String>,
        versions: &Sides<String>,
        in_version: &Sides<HashSet<String>>,
        last_texts: Sides<&str>,
        last: &'a Sides<HashSet<String>>,
    ) -> Self {
        Self {
            last,
            disturbed: Sides::new(|side| {
                disturbed_lines((&versions[side], &in_version[side]), (last_texts[side], &last[side]))
            }),
            written_beside: Sides::new(|side| runs_with_own_lines(base, last_texts[side], &last[side.other()])),
            sorted: OnceCell::new(),
        }
    }

    /// Whether both sides have only written on at these lines. The merge can then tell by what it finds around them.
    /// It cannot for a line that was changed or moved, and it takes two equal items for one anyway.
    pub fn starts_two_blocks(&self, lines: &[&String]) -> bool {
        let is_one = |line: &&String| {
            let is_item = is_list_item(line) && says_something(line);
            (is_item || Side::BOTH.iter().any(|&side| self.disturbed[side].contains(*line)))
                && !self.is_mere_opening(line)
        };
        let has_gone_on =
            |side: Side, line: &String| self.written_beside[side].contains(line) || !self.last[side].contains(line);
        Side::BOTH.iter().all(|&side| lines.iter().any(|line| has_gone_on(side, line))) && !lines.iter().any(is_one)
    }

    /// Whether a line is only how entries of a kind start: a form's empty field that was then filled in, or a date that was
    /// saved before each side typed on. Two people who go on from there have not edited one line.
    fn is_mere_opening(&self, line: &str) -> bool {
        const OPENING_WORDS: usize = 2;
        let start = line.trim_end();
        // Two Han characters make about one word.
        let words = split_marker(start).1.split_whitespace().map(|word| (word.matches(is_han).count() / 2).max(1));
        let is_field = start.trim_end_matches('*').ends_with([':', '：']);
        let is_half_typed =
            words.sum::<usize>() <= OPENING_WORDS && Side::BOTH.iter().all(|&side| !self.last[side].contains(line));
        let goes_on_in = |side: Side| {
            let sorted =
                self.sorted.get_or_init(|| Sides::new(|side| self.last[side].iter().map(String::as_str).collect()));
            sorted[side].range(start..).next().is_some_and(|own| own.starts_with(start))
        };
        (is_field || is_half_typed) && Side::BOTH.into_iter().all(goes_on_in)
    }
}

/// The lines of each run of new ones in `own` that has a line which `other` lacks.
fn runs_with_own_lines(base: &HashSet<String>, own: &str, other: &HashSet<String>) -> HashSet<String> {
    let lines = Vec::from_iter(plain_lines(own).filter(|line| !is_blank(line)).map(key));
    let runs = lines.split(|line| base.contains(line));
    runs.filter(|run| run.iter().any(|line| !other.contains(line))).flatten().cloned().collect()
}

/// The lines of `version` that `last` no longer has, or has below a new heading or another of the lines that both have.
fn disturbed_lines((version, in_version): KeyedText, (last, in_last): KeyedText) -> HashSet<String> {
    let line_above_each = |text: &str, other: &HashSet<String>| {
        let mut seen = HashSet::new();
        let is_landmark = |line: &String| {
            says_something(line) && (other.contains(line) || heading_level(line).is_some()) && seen.insert(line.clone())
        };
        let lines = Vec::from_iter(plain_lines(text).map(key).filter(is_landmark));
        let above = [String::new()].into_iter().chain(lines.clone());
        HashMap::<String, String>::from_iter(lines.into_iter().zip(above))
    };
    let (was, is) = (line_above_each(version, in_last), line_above_each(last, in_version));
    let has_kept_its_place = |line: &String| was.get(line).is_some_and(|above| is.get(line) == Some(above));
    in_version.iter().filter(|line| says_something(line) && !has_kept_its_place(line)).cloned().collect()
}
