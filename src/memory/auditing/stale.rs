//! What has gone out of date for certain: a date that the text looks forward to, and that has passed.

use std::collections::HashMap;

use jiff::civil::Date;

use super::page::{Page, is_dated};
use super::{Fault, Finding};
use crate::memory::language::period::dates_in;
use crate::memory::language::phrases::{has, plain, without};
use crate::memory::language::script::size;
use crate::memory::markdown::fact_lines;
use crate::memory::modified_on;

const DUE_KEYS: [&str; 6] = ["review", "review_by", "expires", "valid_until", "due", "deadline"];
const STAMP_KEYS: [&str; 5] = ["verified", "reviewed", "updated", "modified", "last_updated"];
const FINISHED: &str = "done|archived|closed|complete*|cancel*|finished|заверш*|архив*|готово|отменен*|完成|归档|取消";
const CURRENT: [&str; 7] = ["active", "current", "in progress", "в работе", "активен", "активный", "进行中"];

/// Just before a date, these say that it is still to come.
const LOOKS_AHEAD: &str = "until|till|valid through|deadline|due|expires|expiry|renews|planned for|scheduled for|will|next|\
    до|срок|дедлайн|истекает|запланирован*|планиру*|будет|следующ*|截止|到期|有效期|计划|将于|将在|下次";
/// With these the line tells of the past, or of a span.
const LOOKS_BACK: &str = "was|were|had|did|used to|from|since|between|lasted|ran|done|completed|shipped|closed|example|e.g|\
    был*|с|от|сделан*|выполнен*|закрыт*|например|已|曾|从|例如";
/// In letters: how near the date those words stand, and how long such a line is at most.
const NEAR: usize = 24;
const LONGEST_LINE: usize = 220;
/// An older date is history.
const OLDEST_YEARS: i16 = 5;

/// How many notes have each stamp and each status.
pub struct Habits<'a> {
    counts: HashMap<&'a str, usize>,
    notes: usize,
}

impl<'a> Habits<'a> {
    pub fn of(pages: &'a [Page]) -> Self {
        let mut counts = HashMap::new();
        for page in pages {
            let stamps = STAMP_KEYS.into_iter().filter(|key| page.outline.value(key).is_some());
            stamps.chain(page.outline.value("status")).for_each(|mark| *counts.entry(mark).or_default() += 1);
        }
        Self { counts, notes: pages.len() }
    }

    /// A plugin or a template has put it on note after note, so it claims nothing.
    fn is_habit(&self, mark: &str) -> bool {
        self.counts.get(mark).is_some_and(|count| *count > 10 && count * 20 > self.notes)
    }
}

pub fn find(page: &Page, habits: &Habits, today: Date, days: u16) -> Vec<Finding> {
    if page.is_record() || has(&plain(page.outline.value("status").unwrap_or_default()), FINISHED) {
        return Vec::new();
    }
    let mut findings = if page.is_pasted() { Vec::new() } else { passed_dates(page, today) };
    match DUE_KEYS.into_iter().find_map(|key| Some((key, page.outline.date(&[key])?))) {
        Some((key, due)) => findings.extend(
            (due < today).then(|| page.finding(Fault::Stale, 0, format!("its `{key}` date, {due}, has passed"))),
        ),
        None => findings.extend(unconfirmed(page, habits, today, days)),
    }
    findings
}

fn passed_dates(page: &Page, today: Date) -> Vec<Finding> {
    let lines =
        page.lines().filter(|(line, _)| !line.fenced && line.heading().is_none() && size(line.text) <= LONGEST_LINE);
    let found = lines.filter_map(|(line, headings)| {
        let said = fact_lines::dated(line.text).map_or(line.text, |(_, said)| said);
        let (at, _) =
            dates_in(said).pop().filter(|(_, date)| *date < today && today.year() - date.year() <= OLDEST_YEARS)?;
        let is_settled = ["[x]", "[X]", "[-]", "✅", "~~", "?", "？"].iter().any(|mark| line.text.contains(mark))
            || line.text.trim_start().starts_with(['>', '|'])
            || headings.iter().any(|heading| is_dated(heading) || has(&plain(heading), FINISHED))
            || page.markup.in_code(line.start + line.text.find(&said[at.clone()])?)
            || has(&plain(said), LOOKS_BACK);
        let before = &said[said.floor_char_boundary(at.start.saturating_sub(2 * NEAR))..at.start];
        let near = before.rsplit(['.', ';', ',', '，', '。', '(']).next().unwrap_or_default();
        // "Until March 2026" as often tells how things were. With a day it is a term.
        let is_vague = said[at.clone()].chars().filter(char::is_ascii_digit).count() == 4;
        let near =
            if is_vague && !page.is_living() { without(&plain(near), "until|till|до") } else { near.to_owned() };
        let looks_ahead = has(&plain(&near), LOOKS_AHEAD)
            // Outside a task this is an ornament.
            || near.contains('📅') && line.text.contains("[ ]")
            || said[at.end..].trim_start_matches([' ', '日', '月']).starts_with(['到', '前', '截']);
        let message = || format!("\"{}\" has passed; say what came of it", &said[at.clone()]);
        (looks_ahead && !is_settled).then(|| page.finding(Fault::Stale, line.start, message()))
    });
    found.collect()
}

/// A note that says of itself that it is current, and has not changed in `days`.
fn unconfirmed(page: &Page, habits: &Habits, today: Date, days: u16) -> Option<Finding> {
    let stamps = STAMP_KEYS.into_iter().filter_map(|key| Some((key, page.outline.date(&[key])?)));
    let is_stamped = stamps.clone().any(|(key, _)| !habits.is_habit(key));
    let is_active = page
        .outline
        .value("status")
        .is_some_and(|it| CURRENT.contains(&it.to_lowercase().as_str()) && !habits.is_habit(it));
    let facts = page.lines().filter_map(|(line, _)| fact_lines::dated(line.text)).map(|(date, _)| date);
    let stated = stamps.map(|(_, date)| date).max().filter(|_| is_stamped || is_active);
    let last = stated.map_or_else(|| modified_on(page.modified), |stated| facts.fold(stated, Date::max));
    let message = || format!("last updated on {last}; check it, then set `updated` or `status: archived`");
    ((is_active || is_stamped && page.is_living()) && (today - last).get_days() > i32::from(days))
        .then(|| page.finding(Fault::Stale, 0, message()))
}
