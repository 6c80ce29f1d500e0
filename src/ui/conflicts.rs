//! The places where two devices disagree.

use anyhow::{Context, Result, bail};
use maud::{Markup, html};

use super::parts::{empty, focus_on, form, line_link, marked, note_link, obsidian_link, paged, sentence, when};
use super::previews::preview;
use super::visit::{Fields, Outcome, PageVisit};
use crate::conflict::ConflictKind;
use crate::node::requests;
use crate::note::Hash;
use crate::replica::{Decision, Surroundings, WholeFile};
use crate::report::ListedConflict;
use crate::wording::{conflict_answer, conflict_cause, diff};

const ON_A_PAGE: usize = 10;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let mut client = visit.client()?;
    let conflicts = client.ask(requests::Conflicts)?;
    let (shown, pages) = paged(visit, "page", &conflicts, ON_A_PAGE);
    let surroundings = client.ask(requests::Surround(shown.iter().map(|it| it.id.clone()).collect()))?;
    let open = Vec::from_iter(conflicts.iter().map(|conflict| conflict.id.as_str()));
    let stranded = refused_draft(visit).filter(|(id, _)| !open.contains(id));
    Ok(html! {
        h1 { "Conflicts" }
        #drafts data-open=(open.join(" ")) {
            @if let Some((id, text)) = stranded { (stranded_draft(id, visit.refused("path").unwrap_or_default(), text)) }
            template { (stranded_draft("", "", "")) }
        }
        @if conflicts.is_empty() {
            (empty("No conflicts", "Edits merge by themselves. A place shows here only if two devices changed it in ways that do not fit together"))
        }
        @for (at, (conflict, around)) in shown.iter().zip(&surroundings).enumerate() {
            section.card.conflict tabindex="-1" autofocus[focus_on(visit, at, shown.len())] { (card(visit, conflict, around, at)) }
        }
        (pages)
    })
}

/// A conflict's id follows from its versions, so one that has changed is not found.
pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    let (id, mut client) = (form.need("id")?.to_owned(), visit.client()?);
    let decision = match form.need("keep")? {
        "all" => Decision::Accept,
        "own" => {
            let (text, conflicts) = (form.need("text")?, client.ask(requests::Conflicts)?);
            let doubt = conflicts.iter().find(|it| it.id == id).and_then(|conflict| conflict.kind.doubt_about(text));
            if let Some(doubt) = doubt.filter(|_| form.get("questioned") != Some(&seal(text))) {
                bail!("{doubt}. Nothing was done yet; press the button again if you mean it");
            }
            Decision::Write(text.to_owned())
        }
        number => Decision::Keep(number.parse().ok().context("there is no such version")?),
    };
    let resolved = client.ask(requests::Resolve { id: id.clone(), decision }).context("nothing was done")?;
    Ok(Outcome { ends_draft: Some(id), ..format!("Resolved in {}", resolved.path).into() })
}

fn seal(text: &str) -> String {
    Hash::of(text.as_bytes()).to_string()
}

/// The conflict's id, and the text that was written for it.
fn refused_draft(visit: &PageVisit) -> Option<(&str, &str)> {
    visit.refused("id").zip(visit.refused("text"))
}

/// A text whose conflict has changed or gone.
fn stranded_draft(id: &str, path: &str, text: &str) -> Markup {
    html! {
        section.card.warning {
            p { "The conflict in " b.path { (path) } " has changed, or was resolved elsewhere. This is what you had written for it." }
            textarea data-draft=(id) data-path=(path) rows="3" autocomplete="off" aria-label="Your text" { "\n" (text) }
            button type="button" data-discards hidden { "Discard it" }
        }
    }
}

fn card(visit: &PageVisit, conflict: &ListedConflict, around: &Surroundings, place: usize) -> Markup {
    let ListedConflict { id, path, kind, versions } = conflict;
    let post = |content| form(visit, &[("id", id), ("path", path), ("focus", &place.to_string())], content);
    let shows_one_version = kind.withholds() || matches!(kind, ConflictKind::Deleted | ConflictKind::Dropped);
    let draft = refused_draft(visit).filter(|(own, _)| own == id).map(|(_, text)| text);
    html! {
        .heading { h2 { @if let Some(line) = around.line { (line_link(path, line)) } @else { (note_link(path)) } } (obsidian_link(visit, path)) }
        p.muted { (sentence(conflict_cause(*kind))) }
        @if let Some(heading) = &around.heading { .text.context { (heading) "\n…" } }
        @if !around.above.is_empty() { .text.context { (around.above) } }
        .columns {
            @for (at, version) in versions.iter().enumerate() {
                .choice {
                    p.muted { b { (version.device) } " · " (when(version.time)) }
                    @match around.files.get(at) {
                        Some(file) => (whole_file(visit, path, file)),
                        None if version.text.is_empty() => .text.context { "(deleted)" },
                        None => .text { (marked(&diff::compare(&versions[0].text, &versions[at.max(1).min(versions.len() - 1)].text), Some(at.min(1)))) },
                    }
                    (post(html! { button name="keep" value=(at + 1) { (conflict_answer(conflict, at, around.files.get(at))) } }))
                }
            }
        }
        @if !around.below.is_empty() { .text.context { (around.below) } }
        .actions {
            @if *kind != ConflictKind::Withheld {
                (post(html! { button name="keep" value="all" { @if shows_one_version { "Leave as it reads" } @else { "Keep both" } } }))
            }
            @if kind.may_be_rewritten() {
                details id={ "own-" (id) } open[draft.is_some()] {
                    summary { "Write it yourself" }
                    (post(html! {
                        @if let Some(text) = draft { input type="hidden" name="questioned" value=(seal(text)); }
                        textarea name="text" data-draft=(id) data-path=(path) rows="3" autocomplete="off" aria-label="The text that replaces every version" {
                            "\n" (draft.unwrap_or(&versions[0].text))
                        }
                        button.primary name="keep" value="own" { "Use this text" }
                    }))
                }
            }
        }
    }
}

fn whole_file(visit: &PageVisit, path: &str, file: &WholeFile) -> Markup {
    html! {
        div {
            @match file {
                WholeFile::Deleted => .text.context { "(deleted)" },
                WholeFile::Blob(blob) => (preview(visit, path, *blob)),
                WholeFile::Text { text, was } => {
                    @for place in was.iter().flat_map(|was| diff::places(was, text)) {
                        p.muted { "Edited at line " (place.line) } .text.boxed.edits { (marked(&place.pieces, None)) }
                    }
                    details open[was.is_none()] { summary { "The whole note" } .text.boxed.long { (text) } }
                }
            }
        }
    }
}
