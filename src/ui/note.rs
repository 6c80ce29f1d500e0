//! One note: who wrote each line, and its versions.

use anyhow::{Context, Result};
use maud::{Markup, html};

use super::parts::{action, form, marked, obsidian_link, paged, paged_from, tabs, when, who};
use super::previews::preview;
use super::visit::{Fields, Outcome, PageVisit};
use crate::node::requests::Sight;
use crate::node::{Client, requests};
use crate::note::NotePath;
use crate::replica::{Moment, Past};
use crate::report::{Action, BlamedLine, LogEntry};
use crate::store::Catalog;
use crate::wording::{diff, printable};

const VERSIONS_ON_A_PAGE: usize = 20;
const LINES_ON_A_PAGE: usize = 400;
const PLACES_ON_A_PAGE: usize = 50;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let (path, mut client) = (visit.query.path()?, visit.client()?);
    let (seen, log) = (
        client.ask(requests::Seal(Sight::Note(path.clone())))?.to_string(),
        client.ask(requests::Log { within: Some(path.clone()), limit: usize::MAX })?,
    );
    let file = Catalog::open(visit.home())?.file(path.as_str())?;
    let is_deleted = file.is_some_and(|file| file.deleted);
    let chosen =
        visit.query.get("at").map(|at| log.iter().position(|it| it.id == at).context("there is no such version"));
    let chosen = chosen.transpose()?;
    let (versions, pages) = paged(visit, "versions", &log, VERSIONS_ON_A_PAGE);
    Ok(html! {
        .heading { h1.path { (printable(path.as_str())) } @if !is_deleted { (obsidian_link(visit, path.as_str())) } }
        @if is_deleted {
            section.card.warning {
                .heading { p { "This note is deleted. Its last text is below." } (form(visit, &[("seen", &seen)], html! { button.primary { "Bring it back" } })) }
            }
        }
        .with-side {
            section.card {
                @match chosen {
                    Some(at) => (version(visit, &mut client, &path, &log[at], &seen)),
                    None => @match client.ask(requests::Blame(path.clone())) {
                        Ok(lines) => (blame(visit, &lines)),
                        Err(_) => (attachment(visit, &mut client, &path, Moment::Now)),
                    },
                }
            }
            section.card {
                h2 { "Versions" }
                ol.timeline {
                    @for it in versions {
                        li aria-current=[chosen.is_some_and(|at| log[at].id == it.id).then_some("true")] {
                            a href=(visit.with(&[("at", &it.id), ("page", "")])) { (when(it.time)) } " " (action(it.action))
                            p.muted { (who(&it.device, it.by, it.agent.as_deref(), it.session.as_deref())) }
                        }
                    }
                }
                (pages)
            }
        }
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    let (path, at) = (visit.query.path()?, form.get("at").map(|id| Moment::Change(id.to_owned())));
    let restored = visit.client()?.ask_if_still(
        Sight::Note(path.clone()),
        form.seen()?,
        requests::Restore { within: Some(path), at },
    )?;
    let text = restored
        .first()
        .map_or("The note reads so already".to_owned(), |path| format!("Restored {path}, as a new version"));
    Ok(text.into())
}

fn attachment(visit: &PageVisit, client: &mut Client, path: &NotePath, at: Moment) -> Markup {
    match client.ask(requests::Show { path: path.clone(), at }) {
        Ok(Past::Blob(blob)) => preview(visit, path.as_str(), blob),
        _ => html! { p.muted { "It cannot be shown here." } },
    }
}

fn blame(visit: &PageVisit, lines: &[BlamedLine]) -> Markup {
    let wanted = visit.query.get("line").and_then(|line| line.parse::<usize>().ok());
    let first_page = wanted.map_or(1, |line| line.div_ceil(LINES_ON_A_PAGE));
    let (lines, pages) = paged_from(visit, "page", lines, LINES_ON_A_PAGE, first_page);
    // A blank line belongs with the text above it, whoever wrote it.
    let mut runs: Vec<&[BlamedLine]> = Vec::new();
    let mut rest = lines;
    while let Some(first) = rest.first() {
        let length =
            rest.iter().take_while(|line| line.writers == first.writers || line.text.trim().is_empty()).count();
        runs.extend(rest.split_off(..length));
    }
    html! {
        h2 { "Who wrote what" }
        @if lines.is_empty() { p.muted { "The note is empty." } }
        @for run in runs {
            .blame.by-agent[run[0].writers.iter().any(|it| it.session.is_some())] {
                .muted {
                    @for it in &run[0].writers {
                        p { (who(&it.device, it.by, it.agent.as_deref(), it.session.as_deref())) br; (when(it.time)) }
                    }
                }
                div { @for line in run { .line id=[(wanted == Some(line.line)).then_some("line")] { span.number { (line.line) } span.text { (printable(&line.text)) } } } }
            }
        }
        (pages)
    }
}

fn version(visit: &PageVisit, client: &mut Client, path: &NotePath, it: &LogEntry, seen: &str) -> Markup {
    let mut text_at = |moment| match client.ask(requests::Show { path: path.clone(), at: moment }) {
        Ok(Past::Text(text)) => Some(text),
        _ => None,
    };
    let with_now = visit.query.get("with") == Some("now");
    let own = text_at(Moment::Change(it.id.clone()));
    let texts = match it.action {
        _ if with_now => text_at(Moment::Now).zip(own),
        Action::Deleted => own.zip(Some(String::new())),
        _ => text_at(Moment::Before(it.id.clone())).zip(own),
    };
    let places = texts.map(|(old, new)| diff::places(&old, &new));
    let (shown, pages) = paged(visit, "page", places.as_deref().unwrap_or_default(), PLACES_ON_A_PAGE);
    html! {
        .heading { h2 { "Version of " (when(it.time)) } a href=(visit.with(&[("at", ""), ("with", ""), ("page", "")])) { "Back to the note" } }
        (tabs(visit, "with", &[("", "Since the version before".into()), ("now", "What restoring it changes".into())]))
        @if places.is_none() { (attachment(visit, client, path, Moment::Change(it.id.clone()))) } @else if shown.is_empty() { p.muted { "The text is the same." } }
        @for place in shown { p.muted { "Line " (place.line) } .text.boxed { (marked(&place.pieces, None)) } }
        (pages)
        (form(visit, &[("seen", seen), ("at", &it.id)], html! { button.primary { "Restore this version" } }))
    }
}
