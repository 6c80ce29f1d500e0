//! What a prompt would be given and why, and what every session is told.

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{day, day_of, empty, form, note_link, paged};
use super::visit::{Fields, PageVisit};
use crate::memory::briefing::prompt;
use crate::memory::facts::{self, forget};
use crate::memory::past_sessions::register;
use crate::memory::quoting::frame;
use crate::memory::{Considered, Verdict, describe_forgotten};

const ON_A_PAGE: usize = 20;
const NOTES_READ: usize = 40;
const PASSAGE_CHARACTERS: usize = 1200;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let prompt = visit.query.get("prompt").unwrap_or_default().trim();
    Ok(html! {
        h1 { "Memory" }
        form.search role="search" action="./memory" {
            input type="search" name="prompt" value=(prompt) placeholder="Type a prompt, to see what it is given" aria-label="A prompt";
            button.primary { "Try" }
        }
        @if prompt.is_empty() { (standing(visit)?) } @else { (trial(visit, prompt)?) }
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<String> {
    Ok(describe_forgotten(&forget::forget(&visit.memory()?, form.need("text")?, Some(form.need("path")?), false)?))
}

fn trial(visit: &PageVisit, prompt: &str) -> Result<Markup> {
    let trial = prompt::try_prompt(&visit.memory()?, prompt)?;
    Ok(html! {
        @if !trial.has_subject {
            (empty("Nothing is searched for", "The prompt has no word that tells one note from another"))
        } @else if trial.notes.is_empty() && trial.given.is_empty() {
            (empty("No note has these words", "Use the words and the language of the note. `brain embedder install` adds recall by meaning"))
        }
        @if !trial.given.is_empty() {
            details.given { summary { "The text that the agent is given" } .text.boxed { (trial.given) } }
        }
        @for note in &trial.notes {
            article.card {
                .heading { (note_link(note.path.as_str())) span.badge.good[note.verdict == Verdict::Given] { @if note.verdict == Verdict::Given { "Given" } @else { "Left out" } } }
                p.muted { (reason(note)) }
                .text { (frame::without_middle(&note.passage, PASSAGE_CHARACTERS)) }
            }
        }
    })
}

fn reason(note: &Considered) -> String {
    let meaning = note.closeness.map_or(String::new(), |closeness| format!(", and is {closeness:.2} near in meaning"));
    let evidence = format!("It has {:.0}% of the prompt's telling words{meaning}.", note.share.max(0.0) * 100.0);
    let verdict = match note.verdict {
        Verdict::Given => "",
        Verdict::SaysTooLittle => "That may be chance, so it is not worth the space.",
        Verdict::Superseded => "But another note has replaced it.",
        Verdict::BuiltIn => "But it is built-in memory, which the agent itself gives to its project.",
        Verdict::OfAnotherTime => "But the prompt asks about another day.",
        Verdict::NoTurnWanted => "But the prompt is a chore, or asks about a time, by which sessions are then chosen.",
        Verdict::Outranked => "But other notes say much more.",
        Verdict::LeftOver => "But there is no room left, or its words are given already.",
    };
    format!("{evidence} {verdict}")
}

fn standing(visit: &PageVisit) -> Result<Markup> {
    let memory = visit.memory()?;
    let (instructions, notes) = (register::instructions(&memory, None)?, facts::notes_with_facts(&memory)?);
    let (notes, more_notes) = paged(visit, "notes", &notes, NOTES_READ);
    let facts = facts::facts(&memory, notes);
    let (instructions, more_instructions) = paged(visit, "instructions", &instructions, ON_A_PAGE);
    let (facts, more_facts) = paged(visit, "facts", &facts, ON_A_PAGE);
    let row = |text: &str, path: &str, source: Markup| {
        html! {
            li {
                div { .text { (text) } p.muted { (source) (note_link(path)) } }
                (form(visit, &[("text", text), ("path", path)], html! { button aria-label={ "Forget: " (text) } { "Forget" } }))
            }
        }
    };
    Ok(html! {
        h2 { "Standing instructions" }
        @if instructions.is_empty() {
            (empty("None yet", "Tell the agent how things are to be, as in “From now on, answer in French”, and each later session is told"))
        } @else {
            ul.rows.card {
                @for it in instructions {
                    (row(&it.text, it.path.as_str(), html! { (it.project.as_deref().unwrap_or("Everywhere")) " · " (day(day_of(it.time))) " · " }))
                }
            }
        }
        (more_instructions)
        h2 { "Facts" }
        @if facts.is_empty() {
            (empty("None yet", "Ask the agent to remember something, or run `brain remember`"))
        } @else {
            ul.rows.card { @for it in facts { (row(&it.text, it.path.as_str(), html! { @if let Some(date) = it.date { (day(date)) " · " } })) } }
        }
        (more_facts)
        @if !more_notes.0.is_empty() { p.muted { "These are from " (notes.len()) " notes, the last changed first. The other notes:" } (more_notes) }
    })
}
