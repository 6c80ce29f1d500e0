//! The lines of a note that `forget` can strike. A bullet that wraps over several is one.

use std::ops::Range;

use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::{Line, Outline, item_text};
use crate::secrets::Whole;

pub struct Item<'a> {
    pub lines: Vec<Line<'a>>,
    /// On one line, without its bullet and date, and masked as a model would be shown it.
    pub said: String,
    /// The headings above it.
    pub headings: Vec<&'a str>,
}

impl Item<'_> {
    pub fn at(&self) -> Range<usize> {
        self.lines[0].start..self.lines[self.lines.len() - 1].end()
    }

    pub fn is_bullet(&self) -> bool {
        item_text(self.lines[0].text) != self.lines[0].text.trim()
    }

    pub fn date(&self) -> Option<jiff::civil::Date> {
        fact_lines::dated(self.lines[0].text).map(|(date, _)| date)
    }
}

/// Those that are not struck through.
pub fn current<'a>(outline: &Outline<'a>) -> Vec<Item<'a>> {
    let (whole, mut items, mut above) = (Whole::of(outline.text), Vec::<Item>::new(), Vec::<(usize, &str)>::new());
    let mut is_open = false;
    for line in outline.lines() {
        if let Some((level, words)) = line.heading() {
            above.retain(|(outer, _)| *outer < level);
            above.push((level, words));
        }
        let is_text = !line.fenced
            && line.heading().is_none()
            && !line.text.trim().is_empty()
            && !line.text.trim_start().starts_with('|');
        let is_current = is_text && fact_lines::superseded(line.text).is_none();
        let shown = whole.mask(line.text);
        match items.last_mut().filter(|_| is_open && is_current && item_text(line.text) == line.text.trim()) {
            Some(item) => {
                item.said = format!("{} {}", item.said, shown.trim());
                item.lines.push(line);
            }
            None if is_current => {
                let said = fact_lines::dated(&shown).map_or(item_text(&shown), |(_, said)| said).to_owned();
                items.push(Item { lines: vec![line], said, headings: above.iter().map(|(_, words)| *words).collect() });
            }
            None => {}
        }
        is_open = is_current && items.last().is_some_and(Item::is_bullet);
    }
    items
}
