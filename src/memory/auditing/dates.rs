//! Dates that depend on when they were written.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use unicode_segmentation::UnicodeSegmentation;

use super::page::{Page, is_dated};
use super::{Fault, Finding};
use crate::memory::language::phrases::{has, plain};
use crate::memory::language::script::size;
use crate::memory::markdown::outline::item_text;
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

/// These mean "nowadays", or any day, as often as they mean one.
const LOOSE: &str =
    "today|tonight|this|сегодня|этой|этом|эту|этот|этого|этих|今天|今晚|今年|本月|本周|这周|这个月|这个星期";
/// In a line with one of these the day is any day: it gives a rule, an example or a thought.
const GENERAL: &str = "if|when|whenever|every|each|always|never|example|e.g|correct|incorrect|you|your|would|might|could|\
    если|когда|кажд*|всегда|никогда|например|ты|вы|бы|如果|每|总是|比如|例如|你|就|的话";
const DATE_KEYS: [&str; 7] = ["date", "created", "date created", "published", "updated", "modified", "date modified"];
/// In letters. What is longer is an essay, a lesson or a story, where "yesterday" is any day or one of its own time.
const LONGEST_LINE: usize = 140;
const LONGEST_JOTTING: usize = 1_200;

/// Not where the note, the section or the line has a date to count from, nor in code or quotation.
pub fn relative(page: &Page) -> Vec<Finding> {
    let has_own_date = DATE_KEYS.iter().any(|key| page.outline.value(key).is_some_and(is_dated));
    if page.is_record() || page.is_pasted() || has_own_date && !page.is_living() {
        return Vec::new();
    }
    let is_jotting = size(page.text()) <= LONGEST_JOTTING;
    let statements = page.lines().filter(|(line, _)| {
        let is_jotted = (is_jotting || line.text.contains("[ ]")) && size(line.text) <= LONGEST_LINE;
        (page.is_living() || is_jotted)
            && line.heading().is_none()
            && !line.text.trim_start().starts_with(['>', '|'])
            && !line.text.contains(['?', '？'])
    });
    let found = statements.filter_map(|(line, headings)| {
        let word = relative_words(line.text).into_iter().find(|word| {
            let (before, after) = (line.text[..word.start].to_lowercase(), &line.text[word.end..]);
            let at = line.start + word.start;
            let in_link =
                page.markup.links.iter().any(|link| link.at.contains(&at)) || before.rfind('[') > before.rfind(']');
            let in_tag = before.rsplit(' ').next().is_some_and(|word| word.contains(['#', '/']));
            let idiom = BEFORE.iter().any(|other| ends_with_word(&before, other))
                || AFTER.iter().any(|other| after.starts_with(other));
            let is_loose =
                has(&plain(&line.text[word.clone()]), LOOSE) && !page.is_living() && !line.text.contains("[ ]");
            !page.markup.in_code(at) && !in_link && !in_tag && !is_quoted(&before) && !idiom && !is_loose
        })?;
        let anchored = is_dated(line.text) || headings.iter().any(|heading| is_dated(heading));
        let said = item_text(line.text);
        // A line that a hard wrap has cut out of a paragraph is a part of a longer text.
        let is_whole = said.len() < line.text.trim().len() || !said.starts_with(char::is_lowercase);
        let is_statement = is_whole && size(said) > size(&line.text[word.clone()]) + 6 && !has(&plain(said), GENERAL);
        let message =
            || format!("\"{}\" will mean another time when it is read; write the date", &line.text[word.clone()]);
        (!anchored && is_statement).then(|| page.finding(Fault::RelativeDate, line.start, message()))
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
