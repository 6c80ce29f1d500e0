//! Quotes the notes that hold whatever the prompt says, and nothing that the session has been given before.

use crate::memory::Memory;
use crate::memory::capturing::state::SessionState;
use crate::memory::markdown::outline::Outline;
use crate::memory::past_sessions::register::Standing;
use crate::memory::projects::notes;
use crate::memory::quoting::frame::{self, Frame, Quotation};
use crate::memory::searching::index::IndexedNote;
use crate::memory::searching::passages::{self, Part};
use crate::memory::searching::sources::Sources;
use crate::platform::local_date;

pub const MOST_PROJECTS: usize = 2;
const LEFT_OUT: &str = "more lines are in the note.";

const INSTRUCTIONS: &str = "Standing instructions that the user typed in earlier sessions, newest first. Of two that disagree, the newer holds";
/// For their heading, and the remark that some are left out. In UTF-16 units.
const AROUND_INSTRUCTIONS: usize = 220;

fn instruction_line(standing: &Standing) -> String {
    let scope = standing.project.as_ref().map_or(String::new(), |project| format!(", in {project}"));
    format!("- {}{scope}: {}", local_date(standing.time), standing.text)
}

/// The room that all of them would take.
pub fn instructions_need(instructions: &[Standing]) -> usize {
    let lines: usize =
        instructions.iter().map(|standing| frame::units(&instruction_line(standing)) + "> \n".len()).sum();
    if lines == 0 { 0 } else { lines + AROUND_INSTRUCTIONS }
}

/// The newest that fit, of those that the session has not been given.
pub fn add_instructions(frame: &mut Frame, state: &mut SessionState, instructions: &[Standing], room: usize) {
    let is_new = |standing: &&Standing| !state.has_seen(&standing.path, &instruction_line(standing));
    let new: Vec<Standing> = instructions.iter().filter(is_new).cloned().collect();
    let fitting = (1..=new.len()).take_while(|&count| instructions_need(&new[..count]) <= room).count();
    let (given, left_out) = new.split_at(fitting);
    let remark = "older ones are left out; `brain sessions --instructions` lists them.".to_owned();
    let quotation = Quotation {
        source: INSTRUCTIONS.into(),
        text: given.iter().map(instruction_line).collect::<Vec<_>>().join("\n"),
        caveats: Vec::from_iter((!left_out.is_empty()).then_some(remark)),
    };
    if !given.is_empty() && frame.add(&quotation) {
        given.iter().for_each(|standing| state.see(&standing.path, &instruction_line(standing)));
    }
}

/// Shares `budget` among the notes. What a short one does not need goes to the others.
pub fn add_standing(
    memory: &Memory,
    frame: &mut Frame,
    sources: &Sources,
    state: &mut SessionState,
    notes: Vec<&IndexedNote>,
    budget: usize,
) {
    let read = notes.into_iter().filter_map(|note| {
        let whole = memory.shown_text(&note.path)?;
        let parts = notes::standing_parts(&Outline::of(&whole), note.kind);
        // What did not fit once is left to search, or each mention of a project would bring another page of it.
        let offer = blake3::hash(passages::join(&parts).as_bytes()).to_string();
        let text = unseen(state, note, &parts).filter(|_| !state.has_seen(&note.path, &offer))?;
        Some((note, text, whole, offer))
    });
    let read: Vec<_> = read.collect();
    let spare = frame.room().saturating_sub(budget);
    for (number, (note, text, whole, offer)) in read.iter().enumerate() {
        let room = frame.room().saturating_sub(spare);
        let fair_share = room / (read.len() - number);
        let reserved: usize =
            read[number + 1..].iter().map(|(_, text, ..)| (frame::units(text) * 11 / 10 + 200).min(fair_share)).sum();
        let mut quotation = sources.attribute(note, whole, text.clone()).quotation();
        let around =
            frame::units(&frame::Quotation { text: String::new(), ..quotation.clone() }.render()) + LEFT_OUT.len() + 16;
        let left_out;
        (quotation.text, left_out) = notes::fitted(&quotation.text, (room - reserved).saturating_sub(around));
        if left_out > 0 {
            quotation.caveats.push(format!("{left_out} {LEFT_OUT}"));
        }
        if !quotation.text.is_empty() && frame.add(&quotation) {
            state.see(&note.path, &quotation.text);
            state.see(&note.path, offer);
        }
    }
}

/// The parts that this session has not been given. None if the rest would be only context.
pub fn unseen(state: &SessionState, note: &IndexedNote, parts: &[Part]) -> Option<String> {
    let is_new = |part: &Part| !state.has_seen(&note.path, &part.text);
    parts.iter().find(|part| part.answers && is_new(part))?;
    let mut kept: Vec<Part> = Vec::new();
    let mut skipped = false;
    for part in parts {
        let keep = is_new(part) || part.text.trim_start().starts_with('#');
        kept.extend(keep.then(|| Part { follows: part.follows && !skipped, ..part.clone() }));
        skipped = !keep;
    }
    Some(passages::join(&kept))
}
