//! What every session is told, what was forgotten, and the way to a `trial`.

use std::path::PathBuf;

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{day, empty, focus_on, form, note_link, paged, when};
use super::trial;
use super::visit::{Fields, Outcome, PageVisit, Undo};
use crate::memory::Memory;
use crate::memory::facts::forget::{self, Row};
use crate::memory::facts::{self, forgotten};
use crate::memory::past_sessions::register;
use crate::platform::local_date;

const ON_A_PAGE: usize = 20;
const NOTES_READ: usize = 40;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let (memory, prompt) = (visit.memory()?, visit.query.get("prompt").map(str::trim));
    let projects = register::projects_here(&memory)?;
    let chosen = projects.iter().find(|(label, _)| visit.query.get("project") == Some(label));
    let folder = chosen.map(|(_, folder)| folder.clone()).or_else(std::env::home_dir).unwrap_or_else(PathBuf::new);
    Ok(html! {
        h1 { "Memory" }
        form.search role="search" action="./memory" {
            select name="project" aria-label="The project" {
                option value="" { "Outside any project" }
                @for (label, _) in &projects { option selected[chosen.is_some_and(|(chosen, _)| chosen == label)] { (label) } }
            }
            input type="search" name="prompt" value=[prompt] placeholder="Type a prompt, to see what it is given" aria-label="A prompt";
            button.primary { "Try" }
        }
        @match prompt { Some(prompt) => (trial::show(visit, &folder, prompt)?), None => (standing(visit, &memory)?) }
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    let memory = visit.memory()?;
    if let Some(id) = form.get("bring_back") {
        return Ok(format!("Brought back \"{}\"", forgotten::bring_back(&memory, id)?).into());
    }
    let (text, path) = (form.need("text")?, form.path()?);
    let row = match form.get("holds_in") {
        Some(project) => Row::Instruction { text, project: Some(project).filter(|name| !name.is_empty()) },
        None => Row::Fact { text, path: &path },
    };
    let done = forget::forget_row(&memory, row)?;
    let alike = done.alike.iter().map(|other| format!(" The older \"{other}\" still stands."));
    let undo = Undo { screen: "memory", field: "bring_back", value: done.id };
    Ok(Outcome { undo: Some(undo), ..format!("Forgot \"{text}\".{}", alike.collect::<String>()).into() })
}

fn standing(visit: &PageVisit, memory: &Memory) -> Result<Markup> {
    let (instructions, notes) = (register::instructions(memory, None)?, facts::notes_with_facts(memory)?);
    let (notes, more_notes) = paged(visit, "notes", &notes, NOTES_READ);
    let (facts, forgotten) = (facts::facts(memory, notes), forgotten::list(visit.home()));
    let (instructions, more_instructions) = paged(visit, "instructions", &instructions, ON_A_PAGE);
    let (facts, more_facts) = paged(visit, "facts", &facts, ON_A_PAGE);
    let (forgotten, more_forgotten) = paged(visit, "forgotten", &forgotten, ON_A_PAGE);
    let row = |at: usize, text: &str, path: &str, holds_in: Option<&str>, source: Markup| {
        let place = at.to_string();
        let hidden = Vec::from_iter(
            [("text", text), ("path", path), ("focus", &place)].into_iter().chain(holds_in.map(|it| ("holds_in", it))),
        );
        html! {
            li tabindex="-1" autofocus[focus_on(visit, at, instructions.len() + facts.len())] {
                div { .text { (text) } p.muted { (source) (note_link(path)) } }
                (form(visit, &hidden, html! { button aria-label={ "Forget: " (text) } { "Forget" } }))
            }
        }
    };
    Ok(html! {
        @if !memory.recalls() { p.notice { "Recall is off, so no session is given any of this." } }
        h2 { "Standing instructions" }
        @if instructions.is_empty() {
            (empty("None yet", "Tell the agent how things are to be, as in “From now on, answer in French”, and each later session is told"))
        } @else {
            ul.rows.card {
                @for (at, it) in instructions.iter().enumerate() {
                    @let source = html! { (it.project.as_deref().unwrap_or("Everywhere")) " · " (day(local_date(it.time))) " · " };
                    (row(at, &it.text, it.path.as_str(), Some(it.project.as_deref().unwrap_or_default()), source))
                }
            }
        }
        (more_instructions)
        h2 { "Facts" }
        @if facts.is_empty() {
            (empty("None yet", "Ask the agent to remember something, or run `brain remember`"))
        } @else {
            ul.rows.card {
                @for (at, it) in facts.iter().enumerate() {
                    (row(instructions.len() + at, &it.text, it.path.as_str(), None, html! { @if let Some(date) = it.date { (day(date)) " · " } }))
                }
            }
        }
        (more_facts)
        @if !more_notes.0.is_empty() { p.muted { "These are from " (notes.len()) " notes, the last changed first. The other notes:" } (more_notes) }
        @if !forgotten.is_empty() {
            h2 { "Forgotten on this computer" }
            ul.rows.card {
                @for it in forgotten {
                    li {
                        div { .text { s { (it.text) } } p.muted { (when(it.time)) @for (path, _) in &it.notes { " · " (note_link(path.as_str())) } } }
                        (form(visit, &[("bring_back", &it.id())], html! { button aria-label={ "Bring back: " (it.text) } { "Bring back" } }))
                    }
                }
            }
            (more_forgotten)
        }
    })
}
