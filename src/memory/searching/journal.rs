//! The notes that are named for a day, and the questions that ask about one.

use std::ops::RangeInclusive;

use jiff::civil::Date;

use super::index::IndexedNote;

/// From its path: `2026-03-14`, `2026/03/14`, `20260314`, `2026年3月14日` or `14.03.2026`. Sessions have `timeline`.
pub fn date_of(note: &IndexedNote) -> Option<Date> {
    date_in_path(note.path.as_str()).filter(|_| !note.kind.is_conversation())
}

fn date_in_path(path: &str) -> Option<Date> {
    let date = |year: &str, month: &str, day: &str| {
        let year = year.parse().ok().filter(|year| (1990..2100).contains(year))?;
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    };
    let numbers = Vec::from_iter(path.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty()));
    let in_three =
        numbers.windows(3).rev().find_map(|it| date(it[0], it[1], it[2]).or_else(|| date(it[2], it[1], it[0])));
    in_three.or_else(|| numbers.iter().rev().find_map(|it| date(it.get(..4)?, it.get(4..6)?, it.get(6..8)?)))
}

/// Puts the notes of one day before all others, whatever their words. Those of a longer time only gain on them.
pub fn lift(days: &RangeInclusive<Date>, notes: &[IndexedNote], scores: &mut [f32]) {
    let best = scores.iter().copied().fold(1.0, f32::max);
    let gain = best * if days.start() == days.end() { 2.0 } else { 0.5 };
    for (note, score) in notes.iter().zip(scores) {
        *score += if date_of(note).is_some_and(|date| days.contains(&date)) { gain } else { 0.0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_read_however_its_note_is_named() {
        for path in [
            "01 Days/2026-03-14 work.md",
            "2026/03/14.md",
            "2026/03/2026-03-14.md",
            "202603141030.md",
            "2026年3月14日.md",
            "14.03.2026.md",
        ] {
            assert_eq!(date_in_path(path), Some(jiff::civil::date(2026, 3, 14)), "{path}");
        }
        assert_eq!(date_in_path("Releases/1.2.3.md"), None);
    }
}
