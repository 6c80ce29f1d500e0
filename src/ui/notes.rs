//! The way to a note, whether it is there or deleted.

use std::collections::HashSet;

use anyhow::Result;
use maud::{Markup, html};

use super::parts::{empty, note_link, paged, tabs, when};
use super::visit::PageVisit;
use crate::memory::searching::naming::name_filter;
use crate::store::Catalog;

const ON_A_PAGE: usize = 40;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let (typed, wants_deleted) =
        (visit.query.get("name").unwrap_or_default(), visit.query.get("only") == Some("deleted"));
    let (mut files, mut is_wanted) = (Catalog::open(visit.home())?.files_as_named()?, name_filter(typed));
    files.retain(|file| is_wanted(&file.path));
    let (mut deleted, present): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.deleted);
    let mut taken: HashSet<&str> = present.iter().map(|file| file.path.as_str()).collect();
    deleted.retain(|file| taken.insert(&file.path));
    let choices =
        [("", format!("In the vault ({})", present.len())), ("deleted", format!("Deleted ({})", deleted.len()))];
    // A search finds the deleted ones too, after the others.
    let is_search = !typed.trim().is_empty();
    let listed = if wants_deleted {
        deleted
    } else if is_search {
        [present, deleted].concat()
    } else {
        present
    };
    let (shown, pages) = paged(visit, "page", &listed, ON_A_PAGE);
    Ok(html! {
        h1 { "Notes" }
        form.search role="search" action="./notes" {
            @if wants_deleted { input type="hidden" name="only" value="deleted"; }
            input type="search" name="name" value=(typed) placeholder="Words of the name" aria-label="Words of the name";
            button { "Find" }
        }
        (tabs(visit, "only", &choices))
        @match (shown.is_empty(), !is_search, wants_deleted) {
            (false, ..) => ul.rows.card {
                @for file in shown { li { div { (note_link(&file.path)) @if file.deleted { " " span.badge { "Deleted" } } } span.muted { (file.device) " · " (when(file.time)) } } }
            },
            (_, false, _) => (empty("No such name", "The Memory screen searches the notes' text")),
            (_, _, true) => (empty("Nothing is deleted", "A deleted note stays in the history, and can be brought back from here")),
            _ => (empty("The vault is empty", "Write a note in it, and it shows here")),
        }
        (pages)
    })
}
