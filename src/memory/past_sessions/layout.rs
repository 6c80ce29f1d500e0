//! How a session's note looks: its place, its name, its properties and its subject.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::note::{Conversation, HEADING_TIME, LABELS, Labels, Turn};
use crate::memory::compose::{file_safe, subject_of, with_properties};
use crate::memory::language::keywords::keywords;
use crate::memory::language::terms::Analyzer;
use crate::memory::local_date;
use crate::memory::markdown::names::is_one_of;
use crate::memory::projects::repository::Project;
use crate::text::script::{is_cjk, is_cyrillic};

/// A subject with this many words of its own says enough, so the note is not renamed for one that has more.
const TELLING_ENOUGH: usize = 4;
/// Windows takes these for devices, whatever the folder.
const RESERVED: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

/// By the script that the text is written in. Code and names are in Latin letters in all three.
pub fn labels_for(text: &str) -> &'static Labels {
    let count = |is_letter: fn(char) -> bool| text.chars().take(300).filter(|&c| is_letter(c)).count();
    let shares = [count(|c| c.is_ascii_alphabetic()), count(is_cyrillic) * 4, count(is_cjk) * 12];
    &LABELS[(0..LABELS.len()).rev().max_by_key(|&language| shares[language]).unwrap_or(0)]
}

/// How a session's file name ends, wherever it is moved.
pub fn tag(device: &str, session: &str) -> String {
    format!(" {}).md", &blake3::hash(format!("{device}\n{session}").as_bytes()).to_hex()[..8])
}

pub fn file_name(started: Timestamp, subject: &str, device: &str, session: &str) -> String {
    let date = local_date(started);
    format!("{date} {} ({}{}", file_safe(subject, 40), file_safe(device, 20), tag(device, session))
}

/// In lower case, since some disks would take `Shop` and `shop` for one folder and others for two.
pub fn folder_name(project: &Project) -> String {
    let name = file_safe(&project.name.to_lowercase(), 40);
    if name.is_empty() || is_one_of(&name, &RESERVED) { format!("{name}-project") } else { name }
}

pub fn heading(time: Timestamp, subject: &str) -> String {
    format!("## {} {subject}", time.to_zoned_datetime(TimeZone::system()).strftime(HEADING_TIME))
}

/// The prompt's first line. If that is only "go on" or "run the tests", the answer's says more.
pub fn turn_subject(asked: &[String], answered: &str) -> String {
    let analyzer = &mut Analyzer::default();
    let lines = asked.iter().map(String::as_str).chain([answered]).filter(|text| !text.is_empty()).map(subject_of);
    let lines: Vec<String> = lines.collect();
    lines.iter().find(|line| own_words(analyzer, line) > 0).or(lines.first()).cloned().unwrap_or_else(|| subject_of(""))
}

/// How many of its words set it apart from other requests.
fn own_words(analyzer: &mut Analyzer, subject: &str) -> usize {
    let own = keywords(analyzer, subject).into_iter().filter(|keyword| !keyword.everyday);
    own.map(|keyword| if keyword.is_pair { 1 } else { 2 }).sum::<usize>() / 2
}

/// The note under the subject of its most telling turn. A title that the user gave it stays.
///
/// `before` is the note as it was before the change that made `text`.
pub fn retitled(text: &str, before: &Conversation) -> String {
    let (now, analyzer) = (Conversation::read(text), &mut Analyzer::default());
    // One word more is not worth a new name.
    let mut telling =
        |turn: &Turn| own_words(analyzer, turn.subject()).min(TELLING_ENOUGH) / 2 + usize::from(turn.has_files);
    // Of equals `max_by_key` gives the last, and the first is wanted.
    let best = now.remembered().rev().max_by_key(|turn| telling(turn)).or(now.turns.first());
    let is_derived = before.turns.is_empty() || before.turns.iter().any(|turn| turn.subject() == before.subject);
    let Some(subject) = best.map(Turn::subject).filter(|subject| is_derived && *subject != now.subject) else {
        return text.to_owned();
    };
    let retitle = |line: &str| match line.trim_end().strip_prefix("# ") == Some(&now.subject) {
        true => line.replacen(&format!("# {}", now.subject), &format!("# {subject}"), 1),
        false => line.to_owned(),
    };
    with_properties(&text.split_inclusive('\n').map(retitle).collect::<String>(), &[("subject", Some(subject.into()))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_follow_the_language_and_not_the_code_in_it() {
        let asked = ["Fix the 茶 label in the header", "Почини getUserProfile", "修复 getUserProfile", ""]
            .map(|text| labels_for(text).asked);
        assert_eq!(asked, ["**Asked**", "**Вопрос**", "**提问**", "**Asked**"]);
    }
}
