//! Finds the turns of a session's note, and reads one at a time. A search quotes one or two of a long note.

use memchr::memmem;

use super::{SCRIPTED, Section, Speaker, Turn, heading_time, is_captured_line, marked_time, section_of};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::Outline;
use crate::memory::repositories::Project;

pub struct Skimmed<'a> {
    pub outline: Outline<'a>,
    /// Where each turn's heading is.
    starts: Vec<usize>,
}

impl<'a> Skimmed<'a> {
    pub fn of(text: &'a str) -> Self {
        let outline = Outline::of(text);
        let body = outline.body;
        let below_a_line = memmem::find_iter(&text.as_bytes()[body..], b"\n## ").map(|at| body + at + 1);
        let is_turn = |start: &usize| text[*start..].lines().next().and_then(heading_time).is_some();
        Self { starts: [body].into_iter().chain(below_a_line).filter(is_turn).collect(), outline }
    }

    pub fn project(&self) -> Option<Project> {
        let value = |key| self.outline.value(key).map(str::to_owned);
        let folder = value("folder");
        // Release 0.1 took the user's home for a project, which is named as the account is.
        let name = value("project").filter(|name| folder.is_some() || Some(name) != value("owner").as_ref())?;
        let device = value("device").unwrap_or_default();
        Some(Project { name, remote: value("repository"), first_commit: value("first_commit"), folder, device })
    }

    pub fn has_turns(&self) -> bool {
        !self.starts.is_empty()
    }

    /// The number of the turn that holds this byte, from 0.
    pub fn number_at(&self, byte: usize) -> Option<usize> {
        self.starts.partition_point(|start| *start <= byte).checked_sub(1)
    }

    pub fn turns(&self) -> impl Iterator<Item = Turn> {
        (0..self.starts.len()).filter_map(|number| self.turn(number))
    }

    pub fn turn(&self, number: usize) -> Option<Turn> {
        let (text, start) = (self.outline.text, *self.starts.get(number)?);
        let own = Outline::without_frontmatter(&text[start..self.starts.get(number + 1).map_or(text.len(), |it| *it)]);
        let mut lines = own.lines();
        let heading = lines.next()?.text;
        let (time, is_scripted) = (heading_time(heading)?, self.outline.value(SCRIPTED.0) == Some(SCRIPTED.1));
        let mut turn = Turn {
            at: start..start + heading.len(),
            heading: heading.to_owned(),
            time,
            ended: time,
            speaker: if is_scripted { Speaker::Script } else { Speaker::Person },
            beside: if number == 0 { self.above_the_turns() } else { String::new() },
            ..Turn::default()
        };
        let (mut section, mut is_marked) = (Section::Answered, false);
        for line in lines {
            turn.at.end = start + line.end();
            if let Some(quoted) = line.text.strip_prefix('>') {
                let (said, kept) = match fact_lines::superseded(line.text) {
                    Some(struck) => (struck, &mut turn.struck),
                    None => (quoted, turn.text_of(section)),
                };
                kept.extend([said.strip_prefix(' ').unwrap_or(said), "\n"]);
            } else if let Some(time) = marked_time(line.text) {
                (turn.time, turn.ended, is_marked) = (if is_marked { turn.time } else { time }, time, true);
            } else if let Some(next) = section_of(line.text) {
                section = next;
                turn.begin(section);
                turn.beside.extend(line.text.split_once("** ").map(|(_, files)| format!("{files}\n")));
            } else if !is_captured_line(line.text) && fact_lines::superseded(line.text).is_none() {
                turn.beside.extend([line.text, "\n"]);
            }
        }
        let others = [&mut turn.chosen, &mut turn.plan, &mut turn.answered].into_iter().chain(&mut turn.open_tasks);
        turn.asked.iter_mut().chain(others).for_each(trim);
        turn.asked.retain(|asked| !asked.is_empty());
        Some(turn)
    }

    /// What the user has written there counts with the first turn. The title does not.
    fn above_the_turns(&self) -> String {
        let lines = self.outline.lines().take_while(|line| line.start < self.starts[0]);
        lines
            .filter(|line| line.heading().is_none_or(|(level, _)| level > 1))
            .flat_map(|line| [line.text, "\n"])
            .collect()
    }
}

fn trim(text: &mut String) {
    text.truncate(text.trim_end().len());
    text.drain(..text.len() - text.trim_start().len());
}

impl Turn {
    fn begin(&mut self, section: Section) {
        match section {
            Section::Asked => self.asked.push(String::new()),
            Section::Scheduled => (self.speaker, self.asked) = (Speaker::Schedule, vec![String::new()]),
            Section::OpenTasks => self.open_tasks = Some(String::new()),
            Section::Files => self.has_files = true,
            Section::Chose | Section::Plan | Section::Answered => {}
        }
    }

    fn text_of(&mut self, section: Section) -> &mut String {
        match (section, self.asked.last_mut(), &mut self.open_tasks) {
            (Section::Asked | Section::Scheduled, Some(asked), _) => asked,
            (Section::OpenTasks, _, Some(tasks)) => tasks,
            (Section::Chose, ..) => &mut self.chosen,
            (Section::Plan, ..) => &mut self.plan,
            _ => &mut self.answered,
        }
    }
}
