//! Faults of time: dates that depend on when they were written, and notes that nobody has confirmed for long.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use unicode_segmentation::UnicodeSegmentation;

use super::page::Page;
use super::{Fault, Finding};
use crate::memory::markdown::outline::date_in;
use crate::memory::modified_on;
use crate::memory::settings::Kind;
use crate::text::script::is_cjk;

const DAYS: &str = "yesterday today tomorrow tonight вчера позавчера сегодня завтра послезавтра";
const POINTERS: &str = "last next this прошлой прошлом прошлую прошлый прошлое прошлого прошлых позапрошлой позапрошлом \
    следующей следующем следующую следующий следующее следующего следующих будущей будущем этой этом эту этот этого этих";
const PERIODS: &str = "week weekend month quarter year night morning afternoon evening summer winter autumn \
    monday tuesday wednesday thursday friday saturday sunday неделе неделю недели месяце месяца квартале году года выходных \
    понедельник вторник среду четверг пятницу субботу воскресенье";
const UNITS: &str = "day days week weeks month months year years день дня дней неделю недели недель месяц месяца месяцев \
    полгода год года лет";
const HAN_DAYS: &str = "昨天 昨晚 前天 今天 今晚 明天 后天 去年 前年 今年 明年 上个月 下个月 这个月 本月 上周 下周 本周 这周 \
    上星期 下星期 上个星期 下个星期 这个星期 上个季度 下个季度";
const HAN_AGO: [&str; 5] = ["天前", "周前", "个月前", "个星期前", "年前"];

/// Where a line has words that count from the day of writing.
fn relative_words(line: &str) -> Vec<Range<usize>> {
    static LISTS: LazyLock<[HashSet<&str>; 4]> =
        LazyLock::new(|| [DAYS, POINTERS, PERIODS, UNITS].map(|list| list.split(' ').collect()));
    let [days, pointers, periods, units] = &*LISTS;
    let mut found = Vec::new();
    let (mut before_at, mut before) = (0, String::new());
    for (at, word) in line.unicode_word_indices() {
        let (end, word) = (at + word.len(), word.to_lowercase());
        let pair = pointers.contains(&*before) && periods.contains(&*word)
            || units.contains(&*before) && ["ago", "назад"].contains(&&*word)
            || before == "на" && word == "днях";
        if pair && line[before_at..at].trim_start_matches(char::is_alphabetic).trim().is_empty() {
            found.push(before_at..end);
        } else if days.contains(&*word) {
            found.push(at..end);
        }
        (before_at, before) = (at, word);
    }
    if line.contains(is_cjk) {
        let is_numeral = |c: char| c.is_ascii_digit() || "一两二三四五六七八九十几半".contains(c);
        found.extend(HAN_DAYS.split(' ').flat_map(|day| line.match_indices(day)).map(|(at, day)| at..at + day.len()));
        for (at, ago) in HAN_AGO.iter().flat_map(|ago| line.match_indices(ago)) {
            let number = line[..at].trim_end();
            let start = number.trim_end_matches(is_numeral).len();
            // With four digits it is "before that year".
            found.extend((1..4).contains(&number[start..].chars().count()).then_some(start..at + ago.len()));
        }
    }
    found
}

/// Where these stand next to it, the word is not about the time of writing.
const BEFORE: [&str; 10] = ["the ", "than ", "当", "目", "之", "以", "过", "说", "证", "如"];
const AFTER: [&str; 5] = [" of ", "期", "围", "边", "的日"];

/// Not where the note, the section or the line has a date to count from, nor in code or quotation.
pub fn relative(page: &Page) -> Vec<Finding> {
    if page.is_record() {
        return Vec::new();
    }
    let found = page.lines().filter_map(|(line, headings)| {
        let word = relative_words(line.text).into_iter().find(|word| {
            let (before, after) = (line.text[..word.start].to_lowercase(), &line.text[word.end..]);
            let at = line.start + word.start;
            let in_link = page.markup.links.iter().any(|link| link.at.contains(&at));
            let idiom = BEFORE.iter().any(|other| ends_with_word(&before, other))
                || AFTER.iter().any(|other| after.starts_with(other));
            !page.markup.in_code(at) && !in_link && !is_quoted(&before) && !idiom
        })?;
        let anchored = date_in(line.text).is_some() || headings.iter().any(|heading| date_in(heading).is_some());
        let message =
            || format!("\"{}\" will mean another time when it is read; write the date", &line.text[word.clone()]);
        (!anchored && !line.text.trim_start().starts_with('>'))
            .then(|| page.finding(Fault::RelativeDate, line.start, message()))
    });
    found.collect()
}

fn ends_with_word(text: &str, word: &str) -> bool {
    text.strip_suffix(word).is_some_and(|before| !before.ends_with(|c: char| c.is_ascii_alphabetic()))
}

/// Whether a quotation that has opened in this text is still open.
fn is_quoted(before: &str) -> bool {
    let unclosed = |(open, close)| before.rfind(open) > before.rfind(close);
    before.matches('"').count() % 2 == 1 || [('«', '»'), ('“', '”'), ('「', '」')].into_iter().any(unclosed)
}

/// A note that is past its own review date, or that claims to be current and has not changed in `days`.
pub fn stale(page: &Page, routed: bool, today: Date, days: u16) -> Option<Finding> {
    const FINISHED: [&str; 8] = ["done", "archived", "closed", "completed", "завершён", "завершен", "архив", "完成"];
    const CURRENT: [&str; 7] = ["active", "current", "in progress", "в работе", "активен", "активный", "进行中"];
    let status = page.outline.value("status").unwrap_or("").to_lowercase();
    if page.is_record() || FINISHED.contains(&status.as_str()) {
        return None;
    }
    if let Some(due) = page.outline.date(&["review", "review_by", "expires", "valid_until"]) {
        return (due < today).then(|| page.finding(Fault::Stale, 0, format!("it was due for review on {due}")));
    }
    let stamps = ["verified", "reviewed", "updated", "modified", "last_updated"];
    let stated = stamps.iter().filter_map(|key| page.outline.date(&[key])).max();
    let newest_fact = || {
        page.lines()
            .filter_map(|(line, _)| crate::memory::markdown::fact_lines::dated(line.text))
            .map(|(date, _)| date)
            .max()
    };
    let last = stated.map_or_else(|| modified_on(page.modified), |stated| newest_fact().unwrap_or(stated).max(stated));
    let claims_current = stated.is_some()
        || routed
        || CURRENT.contains(&status.as_str())
        || matches!(page.kind, Kind::Profile | Kind::Project);
    let message = || format!("last updated on {last}; check it, then set `updated` or `status: archived`");
    (claims_current && (today - last).get_days() > i32::from(days)).then(|| page.finding(Fault::Stale, 0, message()))
}
