//! Tells a save that destroys a note from one that edits or restyles it.

use std::collections::HashMap;

use unicode_segmentation::UnicodeSegmentation;

use crate::note::Hash;
use crate::text::{diff, plain_lines};

/// A line of up to this many words may be a tag or a status, which a linter replaces whole.
const LABEL_WORDS: usize = 2;
/// A line of up to this many words may be a field such as `Last reviewed: ...`, of which a linter keeps only the name.
const FIELD_WORDS: usize = 12;

/// How often each word stands in some lines, whatever their case, markup and line ends.
struct Words(HashMap<String, usize>);

impl Words {
    fn of<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        Self::counted(lines.into_iter().flat_map(words).map(str::to_lowercase))
    }

    /// All numbers count as one word, since dates and counters are what linters rewrite.
    fn ignoring_numbers<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let fold = |word: &str| word.to_lowercase().replace(char::is_numeric, "");
        Self::counted(lines.into_iter().flat_map(words).map(fold))
    }

    fn counted(words: impl Iterator<Item = String>) -> Self {
        let mut counts = HashMap::new();
        words.for_each(|word| *counts.entry(word).or_default() += 1);
        Self(counts)
    }

    fn count(&self) -> usize {
        self.0.values().sum()
    }

    fn count_kept_in(&self, other: &Self) -> usize {
        self.0.iter().map(|(word, count)| other.0.get(word).map_or(0, |kept| *kept.min(count))).sum()
    }
}

/// Each Han character is a word.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric()).flat_map(str::unicode_words)
}

fn has_words(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}

/// The lines below the frontmatter, if they say anything.
fn body(text: &str) -> Vec<&str> {
    let lines: Vec<&str> = plain_lines(text).collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let close = lines.first().filter(|line| is_fence(line)).and_then(|_| lines[1..].iter().position(is_fence));
    let below = &lines[close.map_or(0, |close| close + 2)..];
    if below.iter().any(|line| has_words(line)) { below.to_vec() } else { lines }
}

/// Whether any word of `before` is missing from `after`.
pub fn loses_words(before: &str, after: &str) -> bool {
    let [removed, added] = diff::differing_lines(before, after).map(Words::of);
    removed.count_kept_in(&added) < removed.count()
}

/// Whether `after` lacks most of what `before` said. Headings and properties are left out of that, since a template
/// repeats them and a linter rewrites them.
pub fn loses_most(before: &str, after: &str) -> bool {
    let [removed, added] = diff::differing_lines(before, after);
    // The usual save, which is told without counting words.
    if removed.iter().map(|line| line.len()).sum::<usize>() * 10 < before.len() {
        return false;
    }
    if after.trim().is_empty() {
        return true;
    }
    if plain_lines(before).filter(|line| has_words(line)).count() > 1 && is_one_field(&removed, &added) {
        return false;
    }
    let body = body(before);
    let said = Some(Words::ignoring_numbers(body.iter().copied().filter(|line| !line.starts_with('#'))))
        .filter(|prose| prose.count() > 0)
        .unwrap_or_else(|| Words::ignoring_numbers(body));
    said.count_kept_in(&Words::ignoring_numbers(plain_lines(after))) * 2 < said.count()
}

/// In a short note, the one line that a linter touches can be most of the text.
fn is_one_field(removed: &[&str], added: &[&str]) -> bool {
    let mut lines = removed.iter().copied().filter(|line| has_words(line));
    let (Some(line), None) = (lines.next(), lines.next()) else { return false };
    let keeps_name = added.iter().any(|new| words(new).next() == words(line).next());
    words(line).count() <= if keeps_name { FIELD_WORDS } else { LABEL_WORDS }
}

/// Equal for two notes that differ only in their properties and their styling.
pub fn gist(text: &str) -> Hash {
    Hash::of(body(text).into_iter().flat_map(words).collect::<String>().to_lowercase().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: &str =
        "---\ncreated: 2026-03-01\ntags: [daily]\n---\n# Day\n\n## Tasks\n- Call Anna\n\n## Notes\nRain.\n";

    #[test]
    fn a_note_is_lost_whatever_is_put_in_its_place() {
        let blank_day = "---\ncreated: 2026-03-01\ntags: [daily]\n---\n# Day\n\n## Tasks\n\n## Notes\n";
        for (before, after) in [
            (DAY, "\n"),
            (DAY, "undefined"),
            (DAY, blank_day),
            (DAY, "q8Zr1 LkP0 aa91x\n"),
            ("Buy milk\n", "null\n"),
            ("# Tea\n\nThe supplier ships on Mondays.\n", "# Tea\n"),
            ("# Tea\n\nThe supplier ships on Mondays.\n", "# Tea\n\nTODO\n"),
            ("# Чай\n\nПоставщик возит по понедельникам.\n", "# Чай\n\nошибка\n"),
            ("# 茶\n\n供应商每周一发货。\n", "# 茶\n\n发生错误\n"),
            ("👍\n", " \n"),
        ] {
            assert!(loses_most(before, after), "{before:?} to {after:?}");
        }
    }

    #[test]
    fn a_linter_loses_no_note_however_short() {
        for (before, after) in [
            (DAY, &*DAY.replace('\n', "\r\n")),
            (DAY, &DAY.replace("- Call", "* Call").replace("## ", "### ").to_uppercase()),
            ("---\nupdated: 2026-01-01T10:00\n---\nHi\n", "---\nmodified: 2027-02-03T11:30\n---\nHi\n"),
            ("---\ncssclass: wide page\nstatus: new\n---\nHi\n", "Hi\n"),
            ("Updated 2026-01-01\n", "Updated 2027-02-03\n"),
            ("# Tea\n\ndraft\n", "# Tea\n\nfinal\n"),
            ("# Tea\n\nReviewed: on a Monday in May\n", "# Tea\n\nReviewed: today\n"),
            ("__Tea__ isn't sold\n", "**Tea** isn’t\nsold\n"),
            ("用Rust写\n", "用 Rust 写\n"),
            ("# Tea\n", "---\ntitle: Tea\n---\n"),
        ] {
            assert!(!loses_most(before, after), "{before:?} to {after:?}");
        }
    }

    #[test]
    fn adding_or_moving_words_loses_none() {
        assert!(!loses_words("Sells tea.\nOpens.\n", "Opens.\nSells green tea.\nNew.\n"));
        assert!(loses_words("Budget: 150\n", "Budget: 100\n"));
    }
}
