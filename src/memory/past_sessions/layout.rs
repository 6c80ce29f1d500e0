//! How a session's note looks: its place, its name, its properties and its subject.

use jiff::Timestamp;

use super::open_work::says_it_is_aside;
use crate::memory::compose::{file_safe, subject_of, with_properties};
use crate::memory::language::keywords::keywords;
use crate::memory::language::terms::Analyzer;
use crate::memory::language::typed::{is_bare_command, set_apart};
use crate::memory::markdown::names::is_one_of;
use crate::memory::repositories::Project;
use crate::memory::session_notes::{Conversation, HEADING_TIME, LABELS, Labels, Speaker, Turn};
use crate::platform::{local_date, local_zone};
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
    format!("## {} {subject}", time.to_zoned_datetime(local_zone()).strftime(HEADING_TIME))
}

/// A plan's title, or the first line that was typed. If that is only "go on" or "run the tests", the answer's says more.
pub fn turn_subject(typed: &[String], plan: &str, answered: &str) -> String {
    let analyzer = &mut Analyzer::default();
    let own = typed.iter().filter(|typed| !is_bare_command(typed)).map(|typed| past_pastes(typed));
    let texts = [plan].into_iter().chain(own).chain([answered]).chain(typed.iter().map(String::as_str));
    let lines: Vec<String> = texts.filter(|text| !text.is_empty()).map(subject_of).collect();
    lines.iter().find(|line| own_words(analyzer, line) > 0).or(lines.first()).cloned().unwrap_or_else(|| subject_of(""))
}

/// From the first line that is not quoted, fenced or in tags.
fn past_pastes(typed: &str) -> &str {
    let lines = Vec::from_iter(typed.split_inclusive('\n'));
    let pasted =
        set_apart(&lines).into_iter().zip(lines).take_while(|(is_apart, line)| *is_apart || line.trim().is_empty());
    &typed[pasted.map(|(_, line)| line.len()).sum::<usize>()..]
}

/// How many of its words set it apart from other requests.
fn own_words(analyzer: &mut Analyzer, subject: &str) -> usize {
    let own = keywords(analyzer, subject).into_iter().filter(|keyword| !keyword.is_everyday());
    own.map(|keyword| if keyword.is_pair { 1 } else { 2 }).sum::<usize>() / 2
}

/// The note under the subject of its most telling turn.
pub fn retitled(text: &str) -> String {
    let (now, analyzer) = (Conversation::read(text), &mut Analyzer::default());
    // One word more is not worth a new name.
    let mut telling = |turn: &Turn| {
        let words = own_words(analyzer, turn.subject()).min(TELLING_ENOUGH) / 2 + usize::from(turn.has_files);
        let is_on_topic = !says_it_is_aside(turn.subject());
        (
            turn.speaker == Speaker::Person,
            is_on_topic,
            !turn.plan.is_empty(),
            if turn.plan.is_empty() { words } else { 0 },
        )
    };
    // Of equals `max_by_key` gives the last, and the first is wanted.
    let best = now.remembered().rev().max_by_key(|turn| telling(turn)).or(now.turns.first());
    let Some(subject) = best.map(Turn::subject).filter(|subject| *subject != now.subject) else {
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
