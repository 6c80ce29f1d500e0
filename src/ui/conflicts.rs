//! The places where two devices disagree.

use anyhow::{Context, Result};
use maud::{Markup, html};

use super::parts::{empty, form, marked, note_link, obsidian_link, paged, sentence, when};
use super::visit::{Fields, PageVisit};
use crate::conflict::ConflictKind;
use crate::node::requests;
use crate::note::NotePath;
use crate::replica::{Decision, Moment, Past};
use crate::report::ListedConflict;
use crate::text::plain_lines;
use crate::wording::{conflict_cause, diff, printable};

const ON_A_PAGE: usize = 10;
const CONTEXT_LINES: usize = 2;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let mut client = visit.client()?;
    let conflicts = client.ask(requests::Conflicts)?;
    let (shown, pages) = paged(visit, "page", &conflicts, ON_A_PAGE);
    let mut text_of = |path: &str| match client.ask(requests::Show { path: NotePath::new(path).ok()?, at: Moment::Now })
    {
        Ok(Past::Text(text)) => Some(text),
        _ => None,
    };
    Ok(html! {
        h1 { "Conflicts" }
        @if conflicts.is_empty() {
            (empty("No conflicts", "Edits merge by themselves. A place shows here only if two devices changed it in ways that do not fit together"))
        }
        @for conflict in shown { (card(visit, conflict, &text_of(&conflict.path).unwrap_or_default())) }
        (pages)
    })
}

/// A conflict's id follows from its versions, so one that has changed is not found.
pub fn act(visit: &PageVisit, form: &Fields) -> Result<String> {
    let decision = match form.need("keep")? {
        "all" => Decision::Accept,
        "own" => Decision::Write(form.need("text")?.to_owned()),
        number => Decision::Keep(number.parse().ok().context("there is no such version")?),
    };
    let resolved = visit.client()?.ask(requests::Resolve { id: form.need("id")?.to_owned(), decision });
    Ok(format!("Resolved in {}", resolved.context("nothing was done")?.path))
}

/// The lines above and below those that the note shows of it.
fn context(conflict: &ListedConflict, text: &str) -> [String; 2] {
    let lines = Vec::from_iter(plain_lines(text));
    let own = Vec::from_iter(conflict.versions.iter().flat_map(|version| plain_lines(&version.text)));
    let Some(start) = lines.iter().position(|line| !line.trim().is_empty() && own.contains(line)) else {
        return Default::default();
    };
    let end = start + lines[start..].iter().take(own.len()).take_while(|line| own.contains(line)).count();
    let around =
        [&lines[start.saturating_sub(CONTEXT_LINES)..start], &lines[end..lines.len().min(end + CONTEXT_LINES)]];
    around.map(|lines| lines.join("\n").trim_matches('\n').to_owned())
}

fn card(visit: &PageVisit, conflict: &ListedConflict, text: &str) -> Markup {
    let (ListedConflict { id, path, kind, versions }, [above, below]) = (conflict, context(conflict, text));
    let post = |content| form(visit, &[("id", id)], content);
    let shows_one_version = kind.withholds() || matches!(kind, ConflictKind::Deleted | ConflictKind::Dropped);
    let accept = if shows_one_version { "Leave as it reads" } else { "Keep both" };
    html! {
        section.card.conflict {
            .heading { h2 { (note_link(path)) } (obsidian_link(visit, path)) }
            p.muted { (sentence(conflict_cause(*kind))) }
            @if !above.is_empty() { .text.context { (above) } }
            .columns {
                @for (at, version) in versions.iter().enumerate() {
                    @let pieces = diff::compare(&versions[0].text, &versions[at.max(1).min(versions.len() - 1)].text);
                    .choice {
                        p.muted { b { (version.device) } " · " (when(version.time)) }
                        @if version.text.is_empty() { .text.context { "(deleted)" } } @else { .text { (marked(&pieces, Some(at.min(1)))) } }
                        (post(html! { button name="keep" value=(at + 1) {
                            @match &version.carries_to { Some(target) => { "Carry it to " (printable(target)) } None => { "Keep " (version.device) "’s" } }
                        } }))
                    }
                }
            }
            @if !below.is_empty() { .text.context { (below) } }
            .actions {
                @if *kind != ConflictKind::Withheld { (post(html! { button name="keep" value="all" { (accept) } })) }
                @if kind.may_be_rewritten() {
                    details {
                        summary { "Write it yourself" }
                        (post(html! {
                            textarea name="text" rows="3" aria-label="The text that replaces every version" { "\n" (versions[0].text) }
                            button.primary name="keep" value="own" { "Use this text" }
                        }))
                    }
                }
            }
        }
    }
}
