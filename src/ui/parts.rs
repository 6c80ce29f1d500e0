//! What several screens show.

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};
use maud::{Markup, html};

use super::visit::{FOCUS, PageVisit, link};
use crate::note::NotePath;
use crate::platform::{local_date, local_zone};
use crate::report::{Action, WrittenBy, local_time};
use crate::wording::diff::Piece;
use crate::wording::{printable, writer};

/// A sentence of the terminal's: with a capital, and its commands as code.
pub fn sentence(text: &str) -> Markup {
    let mut letters = text.chars();
    let text: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
    html! {
        @for (at, part) in text.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } }
        @if !text.ends_with(['.', '?', '!']) { "." }
    }
}

pub fn empty(title: &str, advice: &str) -> Markup {
    html! { .empty { p.title { (title) } p { (sentence(advice)) } } }
}

pub fn day(date: Date) -> String {
    let today = ZonedDateTime::now().date();
    match date {
        _ if date == today => "Today".into(),
        _ if today.yesterday().ok() == Some(date) => "Yesterday".into(),
        _ => date.strftime(if date.year() == today.year() { "%-d %b" } else { "%-d %b %Y" }).to_string(),
    }
}

pub fn clock(time: Timestamp) -> String {
    time.to_zoned_datetime(local_zone()).strftime("%H:%M").to_string()
}

pub fn when(time: Timestamp) -> Markup {
    html! { time datetime=(time) title=(local_time(time)) { (day(local_date(time))) " " (clock(time)) } }
}

pub fn note_link(path: &str) -> Markup {
    html! { a.path href=(link("note", [("path", path)])) { (printable(path)) } }
}

/// Opens the note at that line.
pub fn line_link(path: &str, line: usize) -> Markup {
    html! { a.path href={ (link("note", [("path", path), ("line", &line.to_string())])) "#line" } { (printable(path)) } span.muted { ", line " (line) } }
}

pub fn obsidian_link(visit: &PageVisit, path: &str) -> Markup {
    let is_in_vault = NotePath::new(path).is_ok_and(|path| path.is_in_vault());
    html! { @if is_in_vault { (form(visit, &[("obsidian", path)], html! { button.obsidian { "Open in Obsidian" } })) } }
}

/// Whether the card at `place` of `count` takes the focus, as the one after the card that was just answered.
pub fn focus_on(visit: &PageVisit, place: usize, count: usize) -> bool {
    visit
        .query
        .get(FOCUS)
        .and_then(|answered| answered.parse::<usize>().ok())
        .is_some_and(|answered| answered.min(count - 1) == place)
}

pub fn who(device: &str, by: WrittenBy, agent: Option<&str>, session: Option<&str>) -> Markup {
    html! {
        (device) " · "
        @if let Some(session) = session {
            a.agent href=(link("session", [("id", session)])) { (writer(by, agent)) " " (format!("{session:.8}")) }
        } @else { (writer(by, agent)) }
    }
}

pub fn action(action: Action) -> String {
    format!("{action:?}").to_lowercase()
}

/// Both texts in one, or with `only` just the old or the new.
pub fn marked(pieces: &[Piece], only: Option<usize>) -> Markup {
    html! {
        @for piece in pieces {
            @match piece {
                Piece::Same(text) => (text),
                Piece::Changed { old, new } => {
                    @if only != Some(1) && !old.is_empty() { del { (old) } }
                    @if only != Some(0) && !new.is_empty() { ins { (new) } }
                }
            }
        }
    }
}

/// The part of a list that the query's `field` asks for, and the links to the others.
pub fn paged<'a, T>(visit: &PageVisit, field: &str, items: &'a [T], size: usize) -> (&'a [T], Markup) {
    paged_from(visit, field, items, size, 1)
}

/// The same, at page `usual` unless the query asks for another.
pub fn paged_from<'a, T>(
    visit: &PageVisit,
    field: &str,
    items: &'a [T],
    size: usize,
    usual: usize,
) -> (&'a [T], Markup) {
    let pages = items.len().div_ceil(size).max(1);
    let page = visit.query.get(field).and_then(|page| page.parse().ok()).unwrap_or(usual).clamp(1, pages);
    let to = |page: usize| visit.with(&[(field, &page.to_string())]);
    let links = html! {
        @if pages > 1 {
            nav.pages aria-label="Pages" {
                @if page > 1 { a href=(to(page - 1)) rel="prev" { "← Previous" } }
                span { "Page " (page) " of " (pages) }
                @if page < pages { a href=(to(page + 1)) rel="next" { "Next →" } }
            }
        }
    };
    (items.chunks(size).nth(page - 1).unwrap_or_default(), links)
}

/// Links that each set one field. The first stands for its absence.
pub fn tabs(visit: &PageVisit, field: &str, choices: &[(&str, String)]) -> Markup {
    let current = visit.query.get(field).unwrap_or_default();
    html! {
        nav.tabs {
            @for (value, label) in choices {
                a href=(visit.with(&[(field, value), ("page", "")])) aria-current=[(*value == current).then_some("true")] { (label) }
            }
        }
    }
}

/// A form that posts to the screen that it is on.
pub fn form(visit: &PageVisit, hidden: &[(&str, &str)], content: Markup) -> Markup {
    html! {
        form method="post" action=(visit.with(&[])) {
            @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
            (content)
        }
    }
}
