//! Reads a session's note, of this release or of 0.1, and as the user may have edited it.

mod skimmed;

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

pub use self::skimmed::Skimmed;
use crate::memory::language::typed::own_lines;
use crate::memory::quoting::frame;
use crate::memory::repositories::{CloneState, Project};
use crate::platform::local_zone;
use crate::secrets::without_one_time_codes;

pub struct Labels {
    pub asked: &'static str,
    /// In its place, over a prompt that the model had set for itself.
    pub scheduled: &'static str,
    /// Over a form's question and the user's answer.
    pub chose: &'static str,
    pub plan: &'static str,
    pub answered: &'static str,
    /// Over the open entries of the agent's task list, in each turn that has changed them.
    pub open_tasks: &'static str,
    pub no_open_tasks: &'static str,
    pub files: &'static str,
    /// The subject of a turn that is struck through.
    pub forgotten: &'static str,
    /// How the subject begins of what a person did not ask for.
    pub unattended: &'static str,
}

/// In English, Russian and Chinese.
pub const LABELS: [Labels; 3] = [
    Labels {
        asked: "**Asked**",
        scheduled: "**Scheduled**",
        chose: "**Chose**",
        plan: "**Plan**",
        answered: "**Answered**",
        open_tasks: "**Open tasks**",
        no_open_tasks: "**No open tasks**",
        files: "**Files:**",
        forgotten: "Forgotten",
        unattended: "Unattended: ",
    },
    Labels {
        asked: "**Вопрос**",
        scheduled: "**По расписанию**",
        chose: "**Выбор**",
        plan: "**План**",
        answered: "**Ответ**",
        open_tasks: "**Открытые задачи**",
        no_open_tasks: "**Открытых задач нет**",
        files: "**Файлы:**",
        forgotten: "Забыто",
        unattended: "Автоматически: ",
    },
    Labels {
        asked: "**提问**",
        scheduled: "**定时**",
        chose: "**选择**",
        plan: "**计划**",
        answered: "**答复**",
        open_tasks: "**未完成的任务**",
        no_open_tasks: "**没有未完成的任务**",
        files: "**文件：**",
        forgotten: "已遗忘",
        unattended: "自动：",
    },
];
/// The property, and its value, of a session that a script has run.
pub const SCRIPTED: (&str, &str) = ("prompted_by", "script");

/// Whose words a prompt is. Only a person's make an instruction, a subject or a handoff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    #[default]
    Person,
    /// The model had set it for later.
    Schedule,
    /// It is the only prompt of a run with nobody at it.
    Script,
}

/// What the quotations under a label are.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Asked,
    Scheduled,
    Chose,
    Plan,
    Answered,
    OpenTasks,
    Files,
}

impl Labels {
    fn section(&self, line: &str) -> Option<Section> {
        let sections = [
            (self.asked, Section::Asked),
            (self.scheduled, Section::Scheduled),
            (self.chose, Section::Chose),
            (self.plan, Section::Plan),
            (self.answered, Section::Answered),
            (self.open_tasks, Section::OpenTasks),
            (self.no_open_tasks, Section::OpenTasks),
            (self.files, Section::Files),
        ];
        sections.into_iter().find(|(label, _)| line.starts_with(label)).map(|(_, section)| section)
    }
}

fn section_of(line: &str) -> Option<Section> {
    line.starts_with("**").then(|| LABELS.iter().find_map(|labels| labels.section(line)))?
}

/// Whether a line of a turn has a form that capture writes. Any other is the user's own.
pub fn is_captured_line(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with('>')
        || section_of(line).is_some()
        || marked_time(line).or(heading_time(line)).is_some()
}
pub const HEADING_TIME: &str = "%Y-%m-%d %H:%M";
const HEADING_TIME_BYTES: usize = "2026-03-14 09:30".len();

/// The session that another has gone on from, and the time of the last turn that it had by then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Continued {
    pub session: String,
    pub until: Timestamp,
}

pub struct Conversation {
    pub session: String,
    pub agent: String,
    pub device: String,
    pub subject: String,
    pub project: Option<Project>,
    /// The linked worktree that it ran in, if it did in one.
    pub worktree: Option<String>,
    pub continues: Option<Continued>,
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
    pub speaker: Speaker,
    pub asked: Vec<String>,
    /// The questions of forms, each with its answer.
    pub chosen: String,
    pub plan: String,
    pub answered: String,
    /// One a line. `None` if this turn has left the list as it was.
    pub open_tasks: Option<String>,
    /// The line of files, and what the user has written into the note here.
    pub beside: String,
    /// The lines that are struck through, which are in none of those.
    pub struck: String,
    pub has_files: bool,
}

/// The line that gives an entry's exact time. A heading has only minutes, in an unknown zone.
pub fn mark(time: Timestamp) -> String {
    format!("<!-- {} -->", time.as_millisecond())
}

pub fn marked_time(line: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(line.strip_prefix("<!-- ")?.strip_suffix(" -->")?.parse().ok()?).ok()
}

fn heading_time(line: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(HEADING_TIME, line.strip_prefix("## ")?.get(..HEADING_TIME_BYTES)?).ok()?;
    Some(time.to_zoned_datetime(local_zone()).ok()?.timestamp())
}

impl Conversation {
    pub fn read(text: &str) -> Self {
        let skimmed = Skimmed::of(text);
        let outline = &skimmed.outline;
        let value = |key| outline.value(key).map(str::to_owned);
        let time = |key| outline.value(key)?.parse::<Timestamp>().ok();
        let clone = CloneState {
            branch: value("branch"),
            commit: value("commit"),
            uncommitted: outline.value("uncommitted").and_then(|count| count.parse().ok()),
            uncommitted_files: value("uncommitted_files"),
        };
        Self {
            session: value("session").unwrap_or_default(),
            agent: value("agent").unwrap_or_else(crate::note::agent_of_release_0_1),
            subject: value("subject").unwrap_or_default(),
            project: skimmed.project(),
            device: value("device").unwrap_or_default(),
            worktree: value("worktree"),
            continues: value("continued_session")
                .zip(time("continued_until"))
                .map(|(session, until)| Continued { session, until }),
            clone: (clone != CloneState::default()).then_some(clone),
            span: time("started").zip(time("ended")).map(|(started, ended)| started..=ended),
            labels: text.lines().find_map(|line| LABELS.iter().find(|labels| labels.section(line).is_some())),
            turns: skimmed.turns().collect(),
        }
    }

    /// False if the user has given it a title, which then stays.
    pub fn is_named_for_a_turn(&self) -> bool {
        self.turns.is_empty() || self.turns.iter().any(|turn| turn.subject() == self.subject)
    }

    pub fn remembered(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.turns.iter().filter(|turn| !turn.is_forgotten())
    }
}

impl Turn {
    pub fn is_forgotten(&self) -> bool {
        self.asked.is_empty() && self.answered.is_empty() && self.chosen.is_empty() && self.plan.is_empty()
    }

    /// The prompts that are a person's own.
    pub fn typed(&self) -> &[String] {
        if self.speaker == Speaker::Person { &self.asked } else { &[] }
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
        let others = [&self.chosen, &self.plan, &self.answered].into_iter().chain(&self.open_tasks);
        Vec::from_iter(self.asked.iter().chain(others).map(String::as_str).filter(|text| !text.is_empty())).join("\n")
    }

    /// For a model, in about `room` characters. The answer gets most of them.
    pub fn excerpt(&self, room: usize) -> String {
        let asked = frame::without_middle(&own_lines(&self.asked.join("\n")), room / 3);
        let chosen = frame::without_middle(&self.chosen, room / 3);
        let left = room.saturating_sub(asked.chars().count() + chosen.chars().count());
        self.worded(&asked, &chosen, self.plan_title(), &frame::without_middle(&self.answered, left))
    }

    pub fn plan_title(&self) -> &str {
        self.plan.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    /// Pieces of this turn, under its time. Those that are empty are left out.
    pub fn worded(&self, asked: &str, chosen: &str, plan: &str, answered: &str) -> String {
        let asking = match self.speaker {
            Speaker::Person if self.answered.is_empty() => "asked, and interrupted before an answer",
            Speaker::Person => "asked",
            Speaker::Schedule => "a scheduled prompt, not the user's",
            Speaker::Script => "a script's prompt, not the user's",
        };
        let pieces = [(asking, asked), ("The user chose", chosen), ("Plan", plan), ("Answered", answered)];
        let said =
            pieces.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}"));
        let time = self.ended.to_zoned_datetime(local_zone()).strftime(HEADING_TIME).to_string();
        format!("{time}, {}", without_one_time_codes(&Vec::from_iter(said).join("\n")))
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
