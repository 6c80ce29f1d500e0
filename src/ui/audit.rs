//! What rots the memory, by kind.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use maud::{Markup, html};

use super::parts::{empty, focus_on, form, line_link, obsidian_link, paged, tabs};
use super::visit::{Fields, Outcome, PageVisit, Undo};
use crate::memory::auditing::{self, Fault, Finding, dismissing};
use crate::report::counted;

const ON_A_PAGE: usize = 30;
const DISMISSED: &str = "dismissed";

pub fn show(visit: &PageVisit) -> Result<Markup> {
    let audit = visit.shared.auditor.latest(visit.home())?;
    let Some(findings) = audit.findings else {
        return Ok(html! { h1 { "Audit" } (empty("Reading the vault…", "The findings show here in a moment")) });
    };
    let mut findings = Vec::from_iter(findings.as_ref().as_ref().map_err(|error| anyhow!("{error:#}"))?);
    let is_dismissed = dismissing::is_dismissed(visit.home())?;
    let dismissed = Vec::from_iter(findings.extract_if(.., |finding| is_dismissed(finding)));
    findings.sort_by_key(|finding| finding.kind);
    let mut counts = BTreeMap::<Fault, usize>::new();
    findings.iter().for_each(|finding| *counts.entry(finding.kind).or_default() += 1);
    let kinds = counts.iter().map(|(&kind, count)| (kind.into(), format!("{} ({count})", title(kind))));
    let put_aside = (!dismissed.is_empty()).then(|| (DISMISSED, format!("Dismissed ({})", dismissed.len())));
    let choices = Vec::from_iter([("", format!("All ({})", findings.len()))].into_iter().chain(kinds).chain(put_aside));
    let (asked, all) = (visit.query.get("kind"), findings.len());
    let tab = asked.filter(|asked| choices.iter().any(|(kind, _)| kind == asked));
    findings.retain(|finding| tab.is_none_or(|kind| kind == <&str>::from(finding.kind)));
    let findings = if tab == Some(DISMISSED) { dismissed } else { findings };
    let (shown, pages) = paged(visit, "page", &findings, ON_A_PAGE);
    Ok(html! {
        .heading { h1 { "Audit" } @if audit.is_running { span.muted { "Checking again…" } } }
        @if choices.len() > 1 { (tabs(visit, "kind", &choices)) }
        @if asked != tab && all > 0 { p.notice { "Nothing is left under that tab. Of other kinds, " (counted(all, "finding")) " can still be mended." } }
        @if shown.is_empty() {
            (empty("Nothing to mend", "The audit looks for secrets, contradictions, broken links, relative dates and notes that nothing leads to"))
        }
        @for of_a_kind in Vec::from_iter(shown.iter().enumerate()).chunk_by(|(_, one), (_, next)| one.kind == next.kind) {
            h2 { (title(of_a_kind[0].1.kind)) }
            ul.rows.card {
                @for (at, finding) in of_a_kind {
                    li tabindex="-1" autofocus[focus_on(visit, *at, shown.len())] { (row(visit, finding, *at, tab == Some(DISMISSED))) }
                }
            }
        }
        (pages)
    })
}

pub fn act(visit: &PageVisit, form: &Fields) -> Result<Outcome> {
    if let Some(id) = form.get("undismiss") {
        return dismissing::dismiss(visit.home(), id, false).map(|()| "The finding is listed again".to_owned().into());
    }
    let (id, path) = (form.need("id")?, form.path()?);
    if form.need("do")? == "dismiss" {
        dismissing::dismiss(visit.home(), id, true)?;
        let undo = Undo { screen: "audit", field: "undismiss", value: id.into() };
        return Ok(Outcome { undo: Some(undo), ..format!("Dismissed a finding in {path}, on every device").into() });
    }
    let made = auditing::fix_code_paths(&visit.memory()?, Some((&path, form.need("line")?.parse()?, id)))?;
    ensure!(made > 0, "{path} has changed since you saw it, so nothing was done");
    Ok(format!("Made {} in {path}", counted(made, "wikilink")).into())
}

fn row(
    visit: &PageVisit,
    Finding { kind, path, line, message, id, other }: &Finding,
    place: usize,
    is_dismissed: bool,
) -> Markup {
    let (line_number, place) = (line.to_string(), place.to_string());
    let hidden = [("id", id.as_str()), ("path", path.as_str()), ("line", &line_number), ("focus", &place)];
    html! {
        div {
            (line_link(path.as_str(), *line))
            @if let Some((path, line)) = other { " and " (line_link(path.as_str(), *line)) }
            p { (message) }
        }
        .buttons {
            (obsidian_link(visit, path.as_str()))
            (form(visit, &hidden, html! {
                @if is_dismissed { button name="undismiss" value=(id) { "List it again" } } @else {
                    @if *kind == Fault::CodePathLink { button name="do" value="link" { "Make a link" } " " }
                    button name="do" value="dismiss" { "Dismiss" }
                }
            }))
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
        Fault::Stale => "Out of date",
        Fault::Unrouted => "Not in the routing note",
        Fault::Orphan => "Orphans",
    }
}
