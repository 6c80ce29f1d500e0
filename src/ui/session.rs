//! One session: its turns, what it was given, what it wrote, and undoing that.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use maud::{Markup, html};

use super::markdown::rendered;
use super::parts::{form, note_link, obsidian_link, paged, sentence, when};
use super::visit::{Fields, Outcome, PageVisit};
use crate::memory::given::{self, Given};
use crate::memory::past_sessions::register;
use crate::memory::session_notes::Speaker;
use crate::node::requests::{self, Sight};
use crate::report::counted;
use crate::vault::is_session_name;

const ON_A_PAGE: usize = 30;
const MOST_LINES: usize = 40;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let (id, memory) = (visit.query.need("id")?, visit.memory()?);
    let mut notes = register::sessions(&memory, None, Some(id))?;
    notes.retain(|listed| listed.id == id);
    let (writes, given) = (visit.client()?.ask(requests::SessionLog(id.to_owned()))?, given::to(visit.home(), id));
    ensure!(!(notes.is_empty() && writes.is_empty() && given.is_empty()), "there is no such session");
    // Its own note can be undone for as long as it is there, so only a session without one needs a closer look.
    let dry_run = || visit.client()?.ask(requests::Undo { session: id.to_owned(), dry_run: true });
    let can_undo = !writes.is_empty() && (!notes.is_empty() || !dry_run()?.changes.is_empty());
    let without_note = match (writes.iter().any(|write| is_session_name(&write.path)), can_undo || writes.is_empty()) {
        (_, false) => "A session that was undone",
        (true, true) => "A session whose note was deleted",
        (false, true) => "A session that was not captured",
    };
    let mut changed = BTreeMap::<&str, usize>::new();
    writes.iter().for_each(|write| *changed.entry(&write.path).or_default() += 1);
    let changed = Vec::from_iter(changed);
    let (changed, more_changed) = paged(visit, "notes", &changed, ON_A_PAGE);

    // A turn is dated when it ends, so what it was given comes just before it.
    let mut events: Vec<_> = given.iter().map(|given| (given.time, Err(given))).collect();
    let conversations: Vec<_> = notes.iter().filter_map(|listed| register::conversation(&memory, listed)).collect();
    events.extend(conversations.iter().flat_map(|it| &it.turns).map(|turn| (turn.time, Ok(turn))));
    events.sort_by_key(|(time, _)| *time);
    let (events, pages) = paged(visit, "page", &events, ON_A_PAGE);
    Ok(html! {
        .heading {
            div {
                h1 { (notes.first().map_or(without_note, |listed| &listed.subject)) }
                p.muted {
                    @if let Some(it) = notes.first() {
                        @if let Some(project) = &it.project { (project) " · " } (it.agent) " on " (it.device) " · " (when(it.started)) " · "
                    }
                    code { (format!("{id:.8}")) }
                }
            }
            @if let Some(listed) = notes.first() { (obsidian_link(visit, listed.path.as_str())) }
        }
        @if visit.query.get("undo").is_some() { (preview(visit, id)?) }
        .with-side {
            section {
                @for (_, event) in events {
                    @match event {
                        Err(given) => (injected(given)),
                        Ok(turn) => article.card {
                            p.muted { (when(turn.time)) @if turn.speaker != Speaker::Person { " · not typed by you" } }
                            @for asked in &turn.asked { .asked { (rendered(asked)) } }
                            @if !turn.chosen.is_empty() { .asked { (rendered(&turn.chosen)) } }
                            @if !turn.plan.is_empty() { .boxed { (rendered(&turn.plan)) } }
                            @if turn.is_forgotten() { p.muted { "This turn was forgotten." } } @else { (rendered(&turn.answered)) }
                        },
                    }
                }
                (pages)
                @if given.is_empty() { p.muted { "What a session was given is kept for 30 days, and only on the device that it ran on." } }
            }
            section.card {
                h2 { "Notes that it changed" }
                @if changed.is_empty() { p.muted { "None." } }
                ul.rows { @for (path, count) in changed { li { div { (note_link(path)) p.muted { (counted(*count, "write")) } } } } }
                (more_changed)
                @if can_undo { a.button href=(visit.with(&[("undo", "preview")])) { "Preview an undo" } }
            }
        }
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    let id = visit.query.need("id")?.to_owned();
    // A turn that was written after the undo would outlive it.
    crate::memory::write_waiting_turns(visit.home())?;
    let undone = visit.client()?.ask_if_still(
        Sight::Undo(id.clone()),
        form.seen()?,
        requests::Undo { session: id, dry_run: false },
    )?;
    let skipped = undone.skipped.iter().map(|file| format!(" Skipped {}: {}.", file.path, file.reason));
    let text = format!("Reverted {}.{}", counted(undone.reverted.len(), "note"), skipped.collect::<String>());
    Ok(Outcome { is_trouble: !undone.skipped.is_empty(), ..text.into() })
}

fn injected(given: &Given) -> Markup {
    html! {
        details.given {
            summary {
                @if given.at_start { "Given at the start" } @else { "Given with the prompt" }
                span.muted { " · " (counted(given.text.chars().count(), "character")) }
            }
            .text.boxed { (given.text) }
        }
    }
}

fn preview(visit: &PageVisit, id: &str) -> Result<Markup> {
    let mut client = visit.client()?;
    let (seen, undone) = (
        client.ask(requests::Seal(Sight::Undo(id.to_owned())))?.to_string(),
        client.ask(requests::Undo { session: id.to_owned(), dry_run: true })?,
    );
    let (changes, pages) = paged(visit, "changes", &undone.changes, ON_A_PAGE);
    Ok(html! {
        section.card.warning {
            h2 { "Undoing this session" }
            @for change in changes {
                p { (note_link(change.path.as_str())) @if change.deleted { ", which it made, is deleted." } }
                @if !change.deleted {
                    .text.boxed {
                        @for line in change.removed.iter().take(MOST_LINES) { del { (line) } "\n" }
                        @for line in change.restored.iter().take(MOST_LINES) { ins { (line) } "\n" }
                        @if change.removed.len().max(change.restored.len()) > MOST_LINES { "…" }
                    }
                }
            }
            (pages)
            @for path in &undone.kept { p { "In " (note_link(path.as_str())) ", what was edited again since stays." } }
            @for file in &undone.skipped { p { (note_link(&file.path)) " is skipped. " (sentence(&file.reason)) } }
            p.muted { "All other edits stay. What the session did through a shell, or outside the vault, is not known to brain." }
            .actions {
                @if undone.changes.is_empty() { p { "Nothing of it is left to revert." } } @else {
                    (form(visit, &[("seen", &seen)], html! { button.primary { "Undo the session" } }))
                }
                a.button href=(visit.with(&[("undo", "")])) { "Cancel" }
            }
        }
    })
}
