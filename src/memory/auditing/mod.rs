//! Finds what rots a memory. Rules report only what is certain, and leave the rest to a model, which `judge` asks on request.

mod contradictions;
mod dates;
pub mod dismissing;
mod graph;
pub mod judge;
mod page;
pub mod report;
mod stale;
mod statements;
mod subjects;
mod successors;

use std::collections::HashSet;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use self::page::{Page, computers_named};
pub use self::report::tally;
use super::markdown::absolute_paths;
use super::markdown::links::{Resolver, wikilink};
use super::markdown::names::is_one_of;
use super::markdown::outline::Outline;
use super::quoting::frame;
use super::settings::Kind;
use super::{Memory, today};
use crate::note::{self, Hash, NotePath};
use crate::secrets;
use crate::store::Catalog;
use crate::vault::is_built_in_memory;

/// In the order of the report: what does most harm comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Fault {
    Secret,
    ConflictMarker,
    Contradiction,
    BrokenLink,
    CodePathLink,
    RelativeDate,
    ForeignPath,
    Stale,
    Unrouted,
    Orphan,
}

impl From<Fault> for &str {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Secret => "secret",
            Fault::ConflictMarker => "conflict-marker",
            Fault::Contradiction => "contradiction",
            Fault::BrokenLink => "broken-link",
            Fault::CodePathLink => "code-path-link",
            Fault::RelativeDate => "relative-date",
            Fault::ForeignPath => "foreign-path",
            Fault::Stale => "stale",
            Fault::Unrouted => "unrouted",
            Fault::Orphan => "orphan",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Fault,
    pub path: NotePath,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// It follows from the words at fault, so it outlasts edits elsewhere in the note.
    pub id: String,
    /// Of a pair, the second note and line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<(NotePath, usize)>,
}

impl Finding {
    /// Each side is a note, where the line starts, and what is quoted of it.
    fn of_pair(sides: [(&Page, usize, &str); 2]) -> Self {
        let [(page, at, said), (other, other_at, other_said)] = sides;
        let [said, other_said] = [said, other_said].map(|text| frame::abridged(text, 200));
        let message = format!("\"{said}\", but {}:{} says \"{other_said}\"", other.path, other.line_of(other_at));
        let mut lines = sides.map(|(page, at, _)| page.line_at(at));
        lines.sort();
        let other = Some((other.path.clone(), other.line_of(other_at)));
        Self { id: id_of(&lines.join("\n")), other, ..page.finding(Fault::Contradiction, at, message) }
    }
}

fn id_of(words: &str) -> String {
    format!("{:.10}", Hash::of(words.as_bytes()))
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}: {}: {}", self.path, self.line, <&str>::from(self.kind), self.message)
    }
}

/// By path, then by line.
pub fn audit(memory: &Memory) -> Result<Vec<Finding>> {
    let (mut findings, is_dismissed) = (audit_with_dismissed(memory)?, dismissing::is_dismissed(&memory.home)?);
    findings.retain(|finding| !is_dismissed(finding));
    Ok(findings)
}

pub fn audit_with_dismissed(memory: &Memory) -> Result<Vec<Finding>> {
    let catalog = Catalog::open(&memory.home)?;
    let devices = [vec![catalog.device().to_owned()], catalog.peers()].concat();
    let mut findings = with_pages(memory, None, |pages, resolver| {
        let (habits, today) = (stale::Habits::of(pages), today());
        let of_page = |page: &Page| {
            let mut found =
                Vec::from_iter(credentials(page).chain(conflict_markers(page)).chain(successors::find(page)));
            if !page.is_template && !page.kind.is_conversation() {
                found.extend(code_paths(memory, page, resolver).into_iter().map(|(finding, ..)| finding));
                found.extend(foreign_paths(page, &devices).into_iter().chain(dates::relative(page)));
                found.extend(stale::find(page, &habits, today, memory.settings.stale_days));
            }
            found
        };
        let across = || {
            [
                graph::check(memory, pages, resolver),
                contradictions::find(pages, &devices),
                judge::standing(memory, pages),
            ]
            .concat()
        };
        let (within, across) = rayon::join(|| pages.par_iter().flat_map_iter(of_page).collect::<Vec<_>>(), across);
        Ok([within, across].concat())
    })?;
    // Of a pair that was found twice, the rule's finding comes first and stays.
    let mut pairs = HashSet::new();
    findings.retain(|it| it.other.is_none() || pairs.insert(it.id.clone()));
    findings.sort_by(|a, b| (&a.path, a.line, a.kind, &a.message).cmp(&(&b.path, b.line, b.kind, &b.message)));
    findings.dedup_by(|a, b| (&a.path, a.line, &a.message) == (&b.path, b.line, &b.message));
    Ok(findings)
}

/// Reads every audited note, or `only` one.
fn with_pages<R>(
    memory: &Memory,
    only: Option<&NotePath>,
    work: impl FnOnce(&[Page], &Resolver) -> Result<R>,
) -> Result<R> {
    let (files, texts) = (memory.files()?, audited_texts(memory, only)?);
    let pages: Vec<Page> =
        texts.par_iter().map(|(path, modified, text)| Page::new(memory, path, *modified, text)).collect();
    work(&pages, &Resolver::new(files.iter().map(|(path, _)| path)))
}

/// Turns notes' paths in backticks into wikilinks, and returns how many. `only` is the note, line and id of one finding.
pub fn fix_code_paths(memory: &Memory, only: Option<(&NotePath, usize, &str)>) -> Result<usize> {
    with_pages(memory, only.map(|(path, ..)| path), |pages, resolver| {
        let wanted = |page: &Page| {
            let mut found = code_paths(memory, page, resolver);
            found.retain(|(finding, ..)| only.is_none_or(|(_, line, id)| (line, id) == (finding.line, &finding.id)));
            found
        };
        let mut fixed = 0;
        for page in
            pages.iter().filter(|page| !page.is_template && !page.kind.is_conversation() && !wanted(page).is_empty())
        {
            let mut count = 0;
            memory.edit(page.path, |now| {
                let now =
                    now.ok_or_else(|| anyhow::anyhow!("{} was deleted meanwhile; run the audit again", page.path))?;
                let (found, mut mended) = (wanted(&Page::new(memory, page.path, page.modified, now)), now.to_owned());
                found.iter().rev().for_each(|(_, at, link)| mended.replace_range(at.clone(), link));
                count = found.len();
                Ok(mended)
            })?;
            fixed += count;
        }
        Ok(fixed)
    })
}

/// Every note but captured conversations, built-in memory and the audit's own report, with when it was modified.
fn audited_texts(memory: &Memory, only: Option<&NotePath>) -> Result<Vec<(NotePath, i64, String)>> {
    let notes = memory
        .notes()?
        .into_iter()
        .filter(|(path, _)| !memory.settings.is_captured(path) && !is_built_in_memory(path))
        .filter(|(path, _)| only.is_none_or(|only| only == path));
    let texts = Vec::from_iter(notes).into_par_iter().filter_map(|(path, stat)| {
        let text = memory.text(&path).ok().filter(|text| note::is_prose(&path, text))?;
        let skipped = matches!(Kind::declared(&Outline::of(&text)), Kind::Captured | Kind::Report);
        (!skipped).then_some((path, stat.modified, text))
    });
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    Ok(texts)
}

/// Inline code that is the path of another note, with the link that would replace it.
fn code_paths(memory: &Memory, page: &Page, resolver: &Resolver) -> Vec<(Finding, std::ops::Range<usize>, String)> {
    // Every repository has its own of these, and that is the one that a note means.
    const OF_ANY_REPOSITORY: [&str; 8] =
        ["readme", "claude", "agents", "changelog", "contributing", "skill", "memory", "todo"];
    let found = page.markup.inline_code.iter().filter_map(|at| {
        let code = page.text()[at.clone()].trim_matches('`').trim();
        let absolute = std::path::Path::new(code).is_absolute() && code.ends_with(".md") && !code.starts_with(r"\\");
        let name = if absolute { memory.folder.locate(code.as_ref())?.to_string() } else { code.replace('\\', "/") };
        let bare_name = name.to_lowercase().strip_suffix(".md").map(|title| is_one_of(title, &OF_ANY_REPOSITORY));
        (name.contains('/') || bare_name == Some(false)).then_some(())?;
        let note =
            resolver.resolve(page.path, &name).filter(|&note| note != page.path && note.as_str().ends_with(".md"))?;
        // A link into the middle of other brackets would not be one.
        let in_link = page.markup.links.iter().any(|link| link.at.contains(&at.start));
        let link = wikilink(note).filter(|_| !in_link)?;
        let message = format!("{} is a note; as {link} it would survive a rename", &page.text()[at.clone()]);
        Some((page.finding(Fault::CodePathLink, at.start, message), at.clone(), link))
    });
    found.collect()
}

fn credentials(page: &Page) -> impl Iterator<Item = Finding> {
    // A link to a page or a picture often carries a `token` or a signature that only says who has shared it.
    let is_only_in_link = |line: &str| {
        let outside: String = line
            .split("](http")
            .enumerate()
            .map(|(at, piece)| if at == 0 { piece } else { piece.split_once(')').unwrap_or_default().1 })
            .collect();
        outside != line && secrets::find(&outside).is_empty()
    };
    let found = if page.hides_anything() { secrets::find(page.text()) } else { Vec::new() };
    found.into_iter().filter_map(move |secret| {
        let at = page.start_of_line(secret.line);
        let line = page.text()[at..].lines().next().unwrap_or_default();
        let message = format!(
            "this looks like a credential ({}); revoke it, then remove it with `brain purge --text`",
            secret.kind
        );
        let may_be_shared = secret.kind == "signed address" || secret.kind == "secret key" && line.contains("token=");
        (!(may_be_shared && is_only_in_link(line))).then(|| page.finding(Fault::Secret, at, message))
    })
}

/// In a code block they are an example, unless the conflict has split the block.
fn conflict_markers(page: &Page) -> Vec<Finding> {
    let is_marker =
        |line: &str, mark: &str| line.strip_prefix(mark).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let whole = Outline::without_frontmatter(page.text().trim_start_matches('\u{feff}'));
    let (mut starts, mut open) = (Vec::new(), false);
    for (number, line) in whole.lines().enumerate().filter(|(_, line)| !line.fenced) {
        let opens = is_marker(line.text, "<<<<<<<");
        // A closing marker alone is what a half-finished clean-up leaves.
        let closes = is_marker(line.text, ">>>>>>>");
        starts.extend((opens || closes && !open).then_some(number + 1));
        open = opens || open && !closes;
    }
    let message = "a merge left its markers here; keep the right lines and delete the markers";
    let mut findings: Vec<_> = starts
        .into_iter()
        .map(|line| page.finding(Fault::ConflictMarker, page.start_of_line(line), message.into()))
        .collect();
    if [".sync-conflict-", "conflicted copy"].iter().any(|mark| page.path.name().to_lowercase().contains(mark)) {
        findings.push(page.finding(
            Fault::ConflictMarker,
            0,
            "another sync tool left this copy; merge it into the original and delete it".into(),
        ));
    }
    findings
}

/// A path is in order where its line, a heading above it or the note's name says which computer it is for.
fn foreign_paths(page: &Page, devices: &[String]) -> Vec<Finding> {
    let names_computer = |text: &str| !computers_named(text, devices).is_empty();
    if page.is_about_a_device(devices) || page.is_record() || page.is_pasted() || names_computer(page.title()) {
        return Vec::new();
    }
    // In a code block it is as likely a server's or a container's.
    let found = page.lines().filter(|(line, _)| !line.fenced).filter_map(|(line, headings)| {
        let path = absolute_paths::paths_in(line.text).into_iter().find(|path| path.is_foreign())?;
        let labelled = names_computer(line.text) || headings.iter().any(|heading| names_computer(heading));
        let message =
            format!("{} is not on this computer; say which device it is for", frame::abridged(path.text, 120));
        (!labelled).then(|| page.finding(Fault::ForeignPath, line.start, message))
    });
    found.collect()
}
