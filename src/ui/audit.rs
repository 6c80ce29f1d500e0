//! What rots the memory, by kind.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use maud::{Markup, html};

use super::parts::{empty, form, note_link, obsidian_link, paged, tabs};
use super::visit::{Fields, PageVisit};
use crate::memory::auditing::{self, Fault, Finding};
use crate::report::counted;

const ON_A_PAGE: usize = 30;

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let audit = visit.shared.auditor.latest(visit.home())?;
    let Some(findings) = audit.findings else {
        return Ok(html! { h1 { "Audit" } (empty("Reading the vault…", "The findings show here in a moment")) });
    };
    let mut findings = Vec::from_iter(findings.as_ref().as_ref().map_err(|error| anyhow!("{error:#}"))?);
    findings.sort_by_key(|finding| finding.kind);
    let mut counts = BTreeMap::<Fault, usize>::new();
    findings.iter().for_each(|finding| *counts.entry(finding.kind).or_default() += 1);
    let kinds = counts.iter().map(|(&kind, count)| (kind.into(), format!("{} ({count})", title(kind))));
    let choices = Vec::from_iter([("", format!("All ({})", findings.len()))].into_iter().chain(kinds));
    findings.retain(|finding| visit.query.get("kind").is_none_or(|kind| kind == <&str>::from(finding.kind)));
    let (shown, pages) = paged(visit, "page", &findings, ON_A_PAGE);
    Ok(html! {
        .heading { h1 { "Audit" } @if audit.is_running { span.muted { "Checking again…" } } }
        @if !counts.is_empty() { (tabs(visit, "kind", &choices)) }
        @if shown.is_empty() {
            (empty("Nothing to mend", "The audit looks for secrets, contradictions, broken links, relative dates and notes that nothing leads to"))
        }
        @for of_a_kind in shown.chunk_by(|one, next| one.kind == next.kind) {
            h2 { (title(of_a_kind[0].kind)) }
            ul.rows.card { @for finding in of_a_kind { (row(visit, finding)) } }
        }
        (pages)
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<String> {
    let path = form.path()?;
    let made = auditing::fix_code_paths(&visit.memory()?, Some(&path))?;
    ensure!(made > 0, "{path} has changed since you saw it, so nothing was done");
    Ok(format!("Made {} in {path}", counted(made, "wikilink")))
}

fn row(visit: &PageVisit, Finding { kind, path, line, message, .. }: &Finding) -> Markup {
    html! {
        li {
            div { (note_link(path.as_str())) span.muted { ", line " (line) } p { (message) } }
            @if *kind == Fault::CodePathLink {
                (form(visit, &[("path", path.as_str())], html! { button { "Make links" } }))
            } @else { (obsidian_link(visit, path.as_str())) }
        }
    }
}

fn title(kind: Fault) -> &'static str {
    match kind {
        Fault::Secret => "Secrets",
        Fault::ConflictMarker => "Conflict markers",
        Fault::Contradiction => "Contradictions",
        Fault::BrokenLink => "Broken links",
        Fault::CodePathLink => "Paths that could be links",
        Fault::RelativeDate => "Relative dates",
        Fault::ForeignPath => "Paths of another computer",
        Fault::Stale => "Stale notes",
        Fault::Unrouted => "Not in the routing note",
        Fault::Orphan => "Orphans",
    }
}
