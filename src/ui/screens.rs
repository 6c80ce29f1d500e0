//! The table of screens, and the frame around each.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::parts::sentence;
use super::visit::{Fields, LastAction, Outcome, PageVisit, encoded, link};
use super::{audit, conflicts, home, memory, note, notes, previews, session, sessions};
use crate::node::requests;
use crate::note::{Hash, NotePath};
use crate::platform;
use crate::report::Status;
use crate::store::Catalog;

const DOUBLE_CLICK: Duration = Duration::from_secs(3);

struct Screen {
    name: &'static str,
    /// Its entry in the menu, or the one that it belongs under.
    title: &'static str,
    show: fn(&PageVisit) -> Result<Markup>,
    act: Option<fn(&PageVisit, &Fields) -> Result<Outcome>>,
}

/// The first six are the menu.
const SCREENS: [Screen; 8] = [
    Screen { name: "", title: "Home", show: home::show, act: Some(home::act) },
    Screen { name: "conflicts", title: "Conflicts", show: conflicts::show, act: Some(conflicts::act) },
    Screen { name: "notes", title: "Notes", show: notes::show, act: None },
    Screen { name: "sessions", title: "Sessions", show: sessions::show, act: None },
    Screen { name: "memory", title: "Memory", show: memory::show, act: Some(memory::act) },
    Screen { name: "audit", title: "Audit", show: audit::show, act: Some(audit::act) },
    Screen { name: "note", title: "Notes", show: note::show, act: Some(note::act) },
    Screen { name: "session", title: "Sessions", show: session::show, act: Some(session::act) },
];

pub enum Served {
    Page(StatusCode, Markup),
    Stamp(String),
    Picture(&'static str, Vec<u8>),
    /// The browser stays where it is.
    Nothing,
    /// An action has succeeded, and this is where to go.
    Done(String),
}

pub fn answer(visit: &PageVisit) -> Served {
    let screen = SCREENS.iter().find(|screen| screen.name == visit.name);
    let refusal = match visit.form.as_ref().map(|form| act(visit, screen, form)) {
        Some(Ok(served)) => return served,
        Some(Err(error)) => Some(error),
        None => None,
    };
    if let Some(Ok((kind, bytes))) = (visit.name == "picture").then(|| previews::picture(visit)) {
        return Served::Picture(kind, bytes);
    }
    // Taken first, so that a change while the screen is made is noticed.
    let status = visit.client().and_then(|mut client| client.ask(requests::GetStatus)).ok();
    let stamp = stamp(visit, status.as_ref());
    if visit.name == "stamp" {
        return Served::Stamp(stamp);
    }
    let shown = screen.context("there is no such page").and_then(|screen| (screen.show)(visit));
    let code = match (&refusal, &shown) {
        (Some(_), _) => StatusCode::CONFLICT,
        (_, Err(_)) => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    };
    let complaint = |error: &anyhow::Error| html! { p.notice.bad role="alert" { (sentence(&format!("{error:#}"))) } };
    let title = screen.map_or("Not found", |screen| screen.title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · brain" }
                link rel="stylesheet" href="style.css";
                link rel="icon" href="icon.svg";
                script type="module" src="live.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                (menu(title, status.as_ref()))
                main #content {
                    p #news .notice role="status" hidden {}
                    @if let Some(outcome) = visit.told().filter(|_| refusal.is_none()) { (notice(&outcome)) }
                    @if let Some(refusal) = &refusal { (complaint(refusal)) }
                    #screen data-stamp=(stamp) {
                        @if status.as_ref().is_some_and(|it| it.held.is_some()) && !visit.name.is_empty() {
                            p.notice.trouble { "The brake is on, and nothing is sent. " a href="./" { "Answer it on Home." } }
                        }
                        (shown.unwrap_or_else(|error| complaint(&error)))
                    }
                }
            }
        }
    };
    Served::Page(code, page)
}

fn act(visit: &PageVisit, screen: Option<&Screen>, form: &Fields) -> Result<Served> {
    if let Some(path) = form.get("obsidian") {
        return open_in_obsidian(visit, &NotePath::new(path)?).map(|()| Served::Nothing);
    }
    let action = screen.and_then(|screen| screen.act).context("there is no such action")?;
    let (mut last, request) = (
        visit.shared.last_action.lock().unwrap_or_else(PoisonError::into_inner),
        (visit.name.clone(), visit.query.clone(), form.clone()),
    );
    match action(visit, form) {
        Ok(outcome) => Ok(Served::Done(
            last.insert(LastAction { request, time: Instant::now(), next: visit.tell(outcome) }).next.clone(),
        )),
        // The second click of two finds the thing done.
        Err(error) => last
            .as_ref()
            .filter(|it| it.request == request && it.time.elapsed() < DOUBLE_CLICK)
            .map(|it| Served::Done(it.next.clone()))
            .ok_or(error),
    }
}

/// The server hands the address to the system, since Obsidian's own Web viewer follows no such link.
fn open_in_obsidian(visit: &PageVisit, path: &NotePath) -> Result<()> {
    let file = visit.shared.vault.join(path.as_str().replace('/', std::path::MAIN_SEPARATOR_STR));
    platform::open_in_browser(&format!("obsidian://open?path={}", encoded(&file.to_string_lossy())))
        .context("cannot ask the system to open Obsidian")
}

fn notice(outcome: &Outcome) -> Markup {
    html! {
        #outcome .notice.good[!outcome.is_trouble].trouble[outcome.is_trouble] role="status" data-ends-draft=[&outcome.ends_draft] {
            span { (sentence(&outcome.text)) }
            @if let Some(undo) = &outcome.undo {
                form method="post" action=(link(undo.screen, [])) { button name=(undo.field) value=(undo.value) { "Undo" } }
            }
        }
    }
}

/// Changes whenever a screen may have.
fn stamp(visit: &PageVisit, status: Option<&Status>) -> String {
    let cursor = Catalog::open(visit.home()).and_then(|catalog| catalog.cursor()).ok();
    let state = serde_json::to_vec(&(cursor, status, visit.shared.auditor.runs())).unwrap_or_default();
    format!("{:.16}", Hash::of(&state))
}

fn menu(current: &str, status: Option<&Status>) -> Markup {
    let conflicts = status.map_or(0, |status| status.conflicts);
    html! {
        header #menu {
            a.brand href="./" { img src="icon.svg" alt="" width="22" height="22"; "brain" }
            nav aria-label="Screens" {
                @for screen in &SCREENS[..6] {
                    a href=(link(screen.name, [])) aria-current=[(screen.title == current).then_some("page")] {
                        (screen.title)
                        @if screen.name == "conflicts" && conflicts > 0 { " " span.count { (conflicts) } }
                    }
                }
            }
            @if let Some(status) = status { span.device { (status.device) } }
        }
    }
}
