//! What a session in a project would be given at its start and with a prompt, and why.

use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{empty, note_link};
use super::visit::PageVisit;
use crate::agents::hook::rehearse;
use crate::memory::quoting::frame;
use crate::memory::{Considered, Verdict};
use crate::report::counted;

const PASSAGE_CHARACTERS: usize = 1200;

pub fn show(visit: &PageVisit, folder: &Path, prompt: &str) -> Result<Markup> {
    let Some(rehearsal) = rehearse(visit.home(), folder, prompt)? else {
        return Ok(empty("Nothing is given", "A session in that folder belongs to another vault"));
    };
    let text = |title: &str, text: &str, is_open: bool| {
        html! { details.given open[is_open] { summary { (title) span.muted { " · " (counted(text.chars().count(), "character")) } } .text.boxed { (text) } } }
    };
    Ok(html! {
        (text("Given at the start", &rehearsal.start, prompt.is_empty()))
        @match &rehearsal.first_prompt {
            None => (empty("Recall is off", "No prompt is given any note. `brain setup claude --recall` turns it on")),
            Some(_) if prompt.is_empty() => {}
            Some(trial) => {
                @if !trial.given.is_empty() {
                    (text("Given with this as the first prompt", &trial.given, true))
                } @else if !trial.has_subject {
                    (empty("Nothing is searched for", "The prompt has no word that tells one note from another"))
                } @else if trial.notes.is_empty() {
                    (empty("No note has these words", "Use the words and the language of the note. `brain embedder install` adds recall by meaning"))
                } @else { p { "This prompt is given nothing." } }
                @for note in &trial.notes { (considered(note)) }
            }
        }
    })
}

fn considered(note: &Considered) -> Markup {
    let (label, reason) = match note.verdict {
        Verdict::Given => ("Given", ""),
        Verdict::AtStart => ("Given at the start", ""),
        Verdict::SaysTooLittle => ("Left out", "That may be chance, so it is not worth the space."),
        Verdict::Superseded => ("Left out", "But another note has replaced it."),
        Verdict::BuiltIn => ("Left out", "But it is built-in memory, which the agent itself gives to its project."),
        Verdict::OfAnotherTime => ("Left out", "But the prompt asks about another day."),
        Verdict::NoTurnWanted => {
            ("Left out", "But the prompt is a chore, or asks about a time, by which sessions are then chosen.")
        }
        Verdict::Outranked => ("Left out", "But other notes say much more."),
        Verdict::LeftOver => ("Left out", "But there is no room left, or its words are given already."),
    };
    let meaning = note.closeness.map_or(String::new(), |closeness| format!(", and is {closeness:.2} near in meaning"));
    html! {
        article.card {
            .heading { (note_link(note.path.as_str())) span.badge.good[reason.is_empty()] { (label) } }
            p.muted { "It has " (format!("{:.0}", note.share.max(0.0) * 100.0)) "% of the prompt's telling words" (meaning) ". " (reason) }
            @if !note.words.is_empty() { p.muted { "Words that counted:" @for word in &note.words { " " code { (word) } } } }
            .text { (frame::without_middle(&note.passage, PASSAGE_CHARACTERS)) }
        }
    }
}
