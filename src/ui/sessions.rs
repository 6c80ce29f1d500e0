//! The captured sessions, by project and day.

use std::collections::HashSet;

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{clock, day, empty, paged, tabs};
use super::visit::{PageVisit, link};
use crate::memory::past_sessions::register;
use crate::memory::searching::naming::notes_holding;
use crate::platform::local_date;

const ON_A_PAGE: usize = 40;
/// The latest projects. Each session's row leads to its own.
const MOST_TABS: usize = 8;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let (memory, project, typed) =
        (visit.memory()?, visit.query.get("project"), visit.query.get("words").unwrap_or_default().trim());
    let all = register::sessions(&memory, None, None)?;
    let holding = (!typed.is_empty()).then(|| notes_holding(&memory, typed)).transpose()?;
    let mut named = HashSet::new();
    let latest = all.iter().filter_map(|session| session.project.as_deref()).filter(|name| named.insert(*name));
    let mut projects: Vec<&str> = latest.take(MOST_TABS).collect();
    projects.extend(project.filter(|name| !projects.contains(name)));
    let choices = [("", "All".to_owned())].into_iter().chain(projects.iter().map(|&name| (name, name.to_owned())));
    let mut sessions = Vec::from_iter(all.iter().filter(|it| project.is_none() || it.project.as_deref() == project));
    sessions.retain(|it| holding.as_ref().is_none_or(|paths| paths.contains(&it.path)) || it.id.starts_with(typed));
    let (shown, pages) = paged(visit, "page", &sessions, ON_A_PAGE);
    Ok(html! {
        h1 { "Sessions" }
        form.search role="search" action="./sessions" {
            @if let Some(project) = project { input type="hidden" name="project" value=(project); }
            input type="search" name="words" value=(typed) placeholder="Words that were said" aria-label="Words that were said";
            button { "Find" }
        }
        @if !projects.is_empty() { (tabs(visit, "project", &Vec::from_iter(choices))) }
        @if shown.is_empty() && !all.is_empty() {
            (empty("No session has all of these words", "Try fewer, or another project"))
        } @else if shown.is_empty() {
            (empty("No session is captured", "`brain setup claude` captures them from now on, and `brain import claude` brings in past ones"))
        }
        @for of_a_day in shown.chunk_by(|one, next| local_date(one.ended) == local_date(next.ended)) {
            h2 { (day(local_date(of_a_day[0].ended))) }
            ul.rows.card {
                @for it in of_a_day {
                    li {
                        div {
                            a href=(link("session", [("id", it.id.as_str())])) { @if it.subject.is_empty() { "Untitled" } @else { (it.subject) } }
                            p.muted {
                                @if let Some(name) = &it.project { a href=(link("sessions", [("project", name.as_str())])) { (name) } " · " }
                                (it.agent) " on " (it.device)
                            }
                        }
                        span.muted { (clock(it.ended)) }
                    }
                }
            }
        }
        (pages)
    })
}
