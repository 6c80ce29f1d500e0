//! How a fact stands in a note: under which headings, with its date, and struck through once it is replaced.

use jiff::civil::Date;

use super::names::is_one_of;
use super::outline::{Line, Outline, date_in, item_text};

pub const SUPERSEDED: &str = "(superseded";
pub const FORGOTTEN: &str = "(forgotten";
const REPLACES: &str = " <!-- replaces ";
/// A heading that holds one of these is over things that were not decided.
const NOT_DECIDED: [&str; 14] = [
    "rejected",
    "ideas",
    "alternatives",
    "considered",
    "proposals",
    "open questions",
    "отклон",
    "отвергн",
    "идеи",
    "варианты",
    "否决",
    "已放弃",
    "想法",
    "备选",
];

/// In English, Russian and Chinese.
pub const PROFILE_HEADINGS: [&str; 3] = ["preferences", "предпочтения", "偏好"];
pub const DECISION_HEADINGS: [&str; 3] = ["decisions", "решения", "决定"];
pub const CONSTRAINT_HEADINGS: [&str; 3] = ["constraints", "ограничения", "约束"];
pub const OTHER_HEADINGS: [&str; 3] = ["facts", "факты", "事实"];

/// Whether a note has a section for decisions, constraints or remembered facts, as a project's note does.
pub fn has_own_section(outline: &Outline) -> bool {
    let headings = [DECISION_HEADINGS, CONSTRAINT_HEADINGS, OTHER_HEADINGS];
    outline.lines().filter_map(|line| line.heading()).any(|(_, words)| is_one_of(words, headings.as_flattened()))
}

/// The date and the words of `- 2026-03-14: words`.
pub fn dated(line: &str) -> Option<(Date, &str)> {
    let (date, said) = item_text(line).split_at_checked(10)?;
    Some((date_in(date)?, without_replacing_mark(said.strip_prefix(':')?).trim()))
}

/// The words of a line that is struck through whole, by `remember` or by hand.
pub fn superseded(line: &str) -> Option<&str> {
    // Nearly no line has a tilde, and that is the quickest thing to learn of one.
    memchr::memchr(b'~', line.as_bytes())?;
    let (said, after) = item_text(line).strip_prefix("~~")?.split_once("~~")?;
    let after = after.trim();
    (!said.is_empty() && (after.is_empty() || after.starts_with(SUPERSEDED) || after.starts_with(FORGOTTEN)))
        .then(|| dated(said).map_or(said, |(_, said)| said))
}

/// The line with its words struck through, and its bullet as it was.
pub fn struck(line: &str) -> String {
    let said = item_text(line);
    let bullet = &line[..line.trim_end().len() - said.len()];
    format!("{bullet}~~{}~~", without_replacing_mark(said).replace('~', "&#126;"))
}

/// The line as it was before it was struck through. It may have its line end.
pub fn unstruck(line: &str) -> Option<String> {
    let ((bullet, rest), end) = (line.split_once("~~")?, &line[line.trim_end_matches(['\r', '\n']).len()..]);
    Some(format!("{bullet}{}{end}", rest.split_once("~~")?.0.replace("&#126;", "~")))
}

pub fn is_not_decided(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    NOT_DECIDED.iter().any(|word| heading.contains(word))
}

/// Ends a fact that replaces this older one. Two devices strike a line alike, so only this shows that both replaced it.
pub fn replacing_mark(old: &str) -> String {
    format!("{REPLACES}{:.6} -->", blake3::hash(without_replacing_mark(old).as_bytes()).to_hex().as_str())
}

pub fn without_replacing_mark(line: &str) -> &str {
    line.split_once(REPLACES).filter(|(_, rest)| rest.trim_end().ends_with("-->")).map_or(line, |(fact, _)| fact)
}

/// Each current fact that replaced what another current one replaced too, with that other.
pub fn rivals<'a>(outline: &Outline<'a>) -> Vec<[Line<'a>; 2]> {
    let current = outline.lines().filter(|line| !line.fenced && superseded(line.text).is_none());
    let marked: Vec<_> = current.filter_map(|line| Some((line, line.text.split_once(REPLACES)?.1))).collect();
    let rival = |(line, mark): &(Line<'a>, &str)| {
        let differs = |other: &Line| dated(other.text).map(|(_, said)| said) != dated(line.text).map(|(_, said)| said);
        marked.iter().find(|(other, same)| same == mark && differs(other)).map(|(other, _)| [*line, *other])
    };
    marked.iter().filter_map(rival).collect()
}
