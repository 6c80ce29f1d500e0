//! The table of screens, and the frame around each.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::parts::sentence;
use super::visit::{Fields, PageVisit, link};
use super::{audit, conflicts, home, memory, note, notes, session, sessions};
use crate::node::requests;
use crate::note::Hash;
use crate::report::Status;
use crate::store::Catalog;

struct Screen {
    name: &'static str,
    /// Its entry in the menu, or the one that it belongs under.
    title: &'static str,
    show: fn(&PageVisit) -> Result<Markup>,
    /// Returns what was done.
    act: Option<fn(&PageVisit, &Fields) -> Result<String>>,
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
    /// An action has succeeded, and this is where to go.
    Done(String),
}

pub fn answer(visit: &PageVisit, form: Option<&Fields>) -> Served {
    let screen = SCREENS.iter().find(|screen| screen.name == visit.name);
    let act = |form| screen.and_then(|screen| screen.act).context("there is no such action")?(visit, form);
    let refusal = match form.map(act) {
        Some(Ok(outcome)) => return Served::Done(visit.tell(outcome)),
        Some(Err(error)) => Some(error),
        None => None,
    };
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
                    @if let Some(outcome) = visit.told() { p.notice.good role="status" { (sentence(&outcome)) } }
                    @if let Some(refusal) = &refusal { (complaint(refusal)) }
                    #screen data-stamp=(stamp) { (shown.unwrap_or_else(|error| complaint(&error))) }
                }
            }
        }
    };
    Served::Page(code, page)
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
