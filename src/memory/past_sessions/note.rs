//! Reads a session's note, of this release or of 0.1, and as the user may have edited it.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::Outline;
use crate::memory::projects::repository::{CloneState, Project};
use crate::memory::quoting::frame;

pub struct Labels {
    pub asked: &'static str,
    pub answered: &'static str,
    pub files: &'static str,
    /// The subject of a turn that is struck through.
    pub forgotten: &'static str,
}

/// In English, Russian and Chinese.
pub const LABELS: [Labels; 3] = [
    Labels { asked: "**Asked**", answered: "**Answered**", files: "**Files:**", forgotten: "Forgotten" },
    Labels {
        asked: "**Вопрос**", answered: "**Ответ**", files: "**Файлы:**", forgotten: "Забыто"
    },
    Labels { asked: "**提问**", answered: "**答复**", files: "**文件：**", forgotten: "已遗忘" },
];
pub const HEADING_TIME: &str = "%Y-%m-%d %H:%M";
const HEADING_TIME_BYTES: usize = "2026-03-14 09:30".len();

pub struct Conversation {
    pub session: String,
    pub agent: String,
    pub device: String,
    pub subject: String,
    pub project: Option<Project>,
    /// After its last turn.
    pub clone: Option<CloneState>,
    /// The times of its first and last entry, which stay when the user deletes a turn. Release 0.1 kept none.
    pub span: Option<std::ops::RangeInclusive<Timestamp>>,
    pub labels: Option<&'static Labels>,
    /// In the note's order, the forgotten ones too.
    pub turns: Vec<Turn>,
}

#[derive(Clone, Default)]
pub struct Turn {
    /// From its heading to the next.
    pub at: Range<usize>,
    /// The whole line.
    pub heading: String,
    pub time: Timestamp,
    /// When its last answer came.
    pub ended: Timestamp,
    pub asked: Vec<String>,
    pub answered: String,
    /// The lines that are struck through, which are in neither of those.
    pub struck: String,
    pub has_files: bool,
}

/// The line that gives an entry's exact time. A heading has only minutes, in an unknown zone.
pub fn mark(time: Timestamp) -> String {
    format!("<!-- {} -->", time.as_millisecond())
}

fn marked_time(line: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(line.strip_prefix("<!-- ")?.strip_suffix(" -->")?.parse().ok()?).ok()
}

fn heading_time(line: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(HEADING_TIME, line.strip_prefix("## ")?.get(..HEADING_TIME_BYTES)?).ok()?;
    Some(time.to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
}

impl Conversation {
    pub fn read(text: &str) -> Self {
        let outline = Outline::of(text);
        let value = |key| outline.value(key).map(str::to_owned);
        let time = |key| outline.value(key)?.parse::<Timestamp>().ok();
        let (device, folder) = (value("device").unwrap_or_default(), value("folder"));
        // Release 0.1 took the user's home for a project, which is named as the account is.
        let project = value("project").filter(|name| folder.is_some() || Some(name) != value("owner").as_ref());
        let clone = CloneState {
            branch: value("branch"),
            commit: value("commit"),
            uncommitted: outline.value("uncommitted").and_then(|count| count.parse().ok()),
        };
        Self {
            session: value("session").unwrap_or_default(),
            agent: value("agent").unwrap_or_else(crate::note::agent_of_release_0_1),
            subject: value("subject").unwrap_or_default(),
            project: project.map(|name| Project {
                name,
                remote: value("repository"),
                first_commit: value("first_commit"),
                folder,
                device: device.clone(),
            }),
            device,
            clone: (clone != CloneState::default()).then_some(clone),
            span: time("started").zip(time("ended")).map(|(started, ended)| started..=ended),
            labels: text.lines().find_map(|line| LABELS.iter().find(|labels| line == labels.asked)),
            turns: turns(&outline),
        }
    }

    pub fn remembered(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.turns.iter().filter(|turn| !turn.is_forgotten())
    }
}

fn turns(outline: &Outline) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let (mut in_answer, mut is_marked) = (false, false);
    for line in outline.lines() {
        if let Some(time) = heading_time(line.text) {
            let (at, heading) = (line.start..line.start, line.text.to_owned());
            turns.push(Turn { at, heading, time, ended: time, ..Turn::default() });
            (in_answer, is_marked) = (true, false);
        }
        let Some(turn) = turns.last_mut() else { continue };
        turn.at.end = line.end();
        let is_label = |label: fn(&Labels) -> &str| LABELS.iter().any(|labels| line.text.starts_with(label(labels)));
        if let Some(time) = marked_time(line.text) {
            (turn.time, turn.ended, is_marked) = (if is_marked { turn.time } else { time }, time, true);
        } else if is_label(|labels| labels.asked) {
            turn.asked.push(String::new());
            in_answer = false;
        } else if is_label(|labels| labels.answered) {
            in_answer = true;
        } else if is_label(|labels| labels.files) {
            turn.has_files = true;
        } else if let Some(quoted) = line.text.strip_prefix('>') {
            let (said, kept) = match (fact_lines::superseded(line.text), turn.asked.last_mut()) {
                (Some(struck), _) => (struck, &mut turn.struck),
                (None, Some(asked)) if !in_answer => (quoted, asked),
                (None, _) => (quoted, &mut turn.answered),
            };
            kept.extend([said.strip_prefix(' ').unwrap_or(said), "\n"]);
        }
    }
    for turn in &mut turns {
        turn.asked = turn.asked.iter().map(|asked| asked.trim().to_owned()).filter(|asked| !asked.is_empty()).collect();
        turn.answered = turn.answered.trim().to_owned();
    }
    turns
}

impl Turn {
    pub fn is_forgotten(&self) -> bool {
        self.asked.is_empty() && self.answered.is_empty()
    }

    /// The heading up to the end of its time, and the subject after that.
    pub fn split_heading(&self) -> (&str, &str) {
        let (time, subject) = self.heading.split_at("## ".len() + HEADING_TIME_BYTES);
        (time, subject.trim())
    }

    pub fn subject(&self) -> &str {
        self.split_heading().1
    }

    pub fn said(&self) -> String {
        format!("{}\n{}", self.asked.join("\n"), self.answered)
    }

    /// For a model, in about `room` characters. The answer gets most of them.
    pub fn excerpt(&self, room: usize) -> String {
        let asked = frame::without_middle(&self.asked.join("\n"), room / 3);
        let answered = frame::without_middle(&self.answered, room.saturating_sub(asked.chars().count()));
        let time = self.ended.to_zoned_datetime(TimeZone::system()).strftime(HEADING_TIME).to_string();
        match (asked.is_empty(), answered.is_empty()) {
            (true, _) => format!("{time}, answered: {answered}"),
            (_, true) => format!("{time}, asked, and interrupted before an answer: {asked}"),
            _ => format!("{time}, asked: {asked}\nAnswered: {answered}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_of_the_released_form_is_read_in_any_line_ends() {
        let note = "---\ntype: captured-session\nowner: me\ndevice: laptop\nproject: shop\nsession: one\n---\n# Tea\n\n\
            ## 2026-03-14 09:30 Tea\n\n**Asked**\n\n> Tea?\n> ```\n\n**Answered**\n\n> ## Yes\n>\n> ~~No~~\n\n\
            ## 2026-03-14 09:31 Milk\n\n**Asked**\n\n> ~~Milk?~~\n";
        for text in [note.to_owned(), format!("\u{feff}{}", note.replace('\n', "\r\n"))] {
            let read = Conversation::read(&text);
            assert_eq!((read.project.as_ref().unwrap().name.as_str(), read.turns.len()), ("shop", 2));
            let remembered: Vec<_> = read.remembered().map(|turn| (turn.subject(), turn.said())).collect();
            assert_eq!(remembered, [("Tea", "Tea?\n```\n## Yes".to_owned())]);
        }
        assert!(Conversation::read(&note.replace("project: shop", "project: me")).project.is_none());
    }
}
