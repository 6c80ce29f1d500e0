//! A session's note as a conversation again. It holds what the note holds: no tool output and no credential.

use anyhow::Result;
use jiff::Timestamp;

use super::Earlier;
use crate::memory::Memory;
use crate::memory::past_sessions::register::SessionRegister;
use crate::memory::quoting::frame::without_middle;
use crate::memory::session_notes::{Continued, Speaker, Turn};
use crate::memory::shown::for_model;
use crate::secrets::without_one_time_codes;

/// So that sessions which continue each other in a circle end somewhere.
const LONGEST_CHAIN: usize = 30;
/// The share of the room that the beginning gets, and the most that one message does.
const BEGINNING: usize = 4;
const ONE_MESSAGE: usize = 6;

pub struct Message {
    pub is_users: bool,
    pub time: Timestamp,
    pub text: String,
}

pub struct Retelling {
    /// The session that it ends with.
    pub from: Continued,
    device: String,
    turns: Vec<Turn>,
}

impl Retelling {
    /// With the sessions that this one has continued in its turn. `until` leaves out its later turns.
    pub fn of(memory: &Memory, session: Earlier, until: Option<Timestamp>) -> Result<Self> {
        let register = SessionRegister::hurried(memory)?;
        let (device, until) = (session.listed.device.clone(), until.unwrap_or(session.last_turn()));
        let from = Continued { session: session.listed.id.clone(), until };
        let (mut parts, mut next) = (Vec::new(), Some((session.conversation, until)));
        while let Some((conversation, until)) = next.take().filter(|_| parts.len() < LONGEST_CHAIN) {
            parts.push(Vec::from_iter(conversation.remembered().filter(|turn| turn.time <= until).cloned()));
            if let Some(Continued { session, until }) = conversation.continues {
                next = register.read(register.of_session(&session)?).next().map(|(_, earlier)| (earlier, until));
            }
        }
        Ok(Self { from, device, turns: parts.into_iter().rev().flatten().collect() })
    }

    /// In about `room` characters. A long conversation keeps its beginning and its end.
    pub fn messages(&self, room: usize) -> Vec<Message> {
        let turns = Vec::from_iter(self.turns.iter().map(|turn| messages_of(turn, room / ONE_MESSAGE)));
        let sizes =
            Vec::from_iter(turns.iter().map(|turn| turn.iter().map(|it| it.text.chars().count()).sum::<usize>()));
        let first = fitting(sizes.iter(), room / BEGINNING);
        let last = fitting(sizes[first..].iter().rev(), room.saturating_sub(sizes[..first].iter().sum()));
        let left_out = first..turns.len() - last;

        let started = self.turns.first().map_or(self.from.until, |turn| turn.time);
        let mut messages = vec![brains_remark(
            started,
            format!(
                "This conversation was held on {} and is retold from its note, without tool calls and their results. \
             The files may have changed since, and must be read again before they are relied on or edited.",
                self.device
            ),
        )];
        for (at, turn) in turns.into_iter().enumerate() {
            if !left_out.contains(&at) {
                messages.extend(turn);
            } else if at == left_out.start {
                let remark = format!("{} turns are left out here. `brain recall` finds them.", left_out.len());
                messages.push(brains_remark(self.turns[at].time, remark));
            }
        }
        messages
    }

    /// For an agent that can only be briefed.
    pub fn as_text(&self, room: usize) -> String {
        let line = |it: Message| if it.is_users { format!("User: {}", it.text) } else { format!("Agent: {}", it.text) };
        let mut messages = self.messages(room).into_iter();
        Vec::from_iter(messages.next().map(|remark| remark.text).into_iter().chain(messages.map(line))).join("\n")
    }
}

/// How many of these sizes have room. One always has.
fn fitting<'a>(sizes: impl Iterator<Item = &'a usize>, room: usize) -> usize {
    let mut used = 0;
    let fits = |size: &&usize| {
        let is_first = used == 0;
        used += *size;
        is_first || used <= room
    };
    sizes.take_while(fits).count()
}

fn brains_remark(time: Timestamp, text: String) -> Message {
    Message { is_users: true, time, text: format!("[brain] {text}") }
}

fn messages_of(turn: &Turn, longest: usize) -> Vec<Message> {
    let under = |label: &str, text: &str| if text.is_empty() { String::new() } else { format!("{label}\n{text}") };
    let asked = match turn.speaker {
        Speaker::Person => turn.asked.join("\n\n"),
        _ => under("[brain] This prompt was a script's or a schedule's, not the user's:", &turn.asked.join("\n\n")),
    };
    let users = [asked, under("[brain] The user's answers to the agent's questions:", &turn.chosen)];
    let agents = [
        under("The approved plan:", &turn.plan),
        turn.answered.clone(),
        under("Open tasks:", turn.open_tasks.as_deref().unwrap_or_default()),
    ];
    let message = |is_users, time, parts: &[String]| {
        let text = Vec::from_iter(parts.iter().filter(|part| !part.is_empty()).map(String::as_str)).join("\n\n");
        let text = without_middle(&for_model(&without_one_time_codes(&text)), longest);
        (!text.is_empty()).then_some(Message { is_users, time, text })
    };
    [message(true, turn.time, &users), message(false, turn.ended, &agents)].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_conversation_keeps_its_beginning_and_its_end() {
        let turn =
            |number| Turn { asked: vec![format!("Question {number:03}")], answered: "x".repeat(88), ..Turn::default() };
        let from = Continued { session: "one".into(), until: Timestamp::default() };
        let retelling = Retelling { from, device: "laptop".into(), turns: (0..100).map(turn).collect() };
        let asked =
            |room| Vec::from_iter(retelling.messages(room).into_iter().filter(|it| it.is_users).map(|it| it.text));
        assert_eq!(asked(100_000).len(), 101);
        let cut = asked(800);
        assert!(cut[0].contains("must be read again") && cut[3].contains("92 turns are left out"), "{cut:?}");
        assert_eq!(
            [&cut[1], &cut[2], &cut[4], &cut[9]],
            ["Question 000", "Question 001", "Question 094", "Question 099"]
        );
    }
}
