//! Finds what rots a memory. It sends no text anywhere unless asked to judge, and prefers a miss to a false alarm.

mod contradictions;
mod dates;
mod graph;
pub mod judge;
mod page;
pub mod report;
mod reworded;
mod sentences;
mod successors;

use anyhow::Result;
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
use crate::embedder::Model;
use crate::note::{self, NotePath};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Sure,
    /// Too often wrong to be shown, unless the user's model upholds it.
    Doubtful,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: Fault,
    pub path: NotePath,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// For a contradiction, both passages as a model is shown them.
    #[serde(skip)]
    evidence: String,
    #[serde(skip)]
    certainty: Certainty,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}: {}: {}", self.path, self.line, <&str>::from(self.kind), self.message)
    }
}

/// By path, then by line.
pub fn audit(memory: &Memory) -> Result<Vec<Finding>> {
    let mut findings = audit_with_doubts(memory)?;
    findings.retain(|finding| finding.certainty == Certainty::Sure);
    Ok(findings)
}

/// For [`judge`](Self::judge), which settles the doubtful ones.
pub fn audit_with_doubts(memory: &Memory) -> Result<Vec<Finding>> {
    let (files, texts) = (memory.files()?, audited_texts(memory, None)?);
    let resolver = Resolver::new(files.iter().map(|(path, _)| path));
    let pages: Vec<Page> =
        texts.iter().map(|(path, modified, text)| Page::new(memory, path, *modified, text)).collect();
    let catalog = Catalog::open(&memory.home)?;
    let devices = [vec![catalog.device().to_owned()], catalog.peers()].concat();

    let (mut findings, routed) = graph::check(memory, &pages, &resolver);
    for page in &pages {
        findings.extend(credentials(page));
        findings.extend(conflict_markers(page));
        findings.extend(successors::find(page));
        if !page.is_template && !page.kind.is_conversation() {
            let code_paths = code_paths(memory, page, &resolver).into_iter();
            findings.extend(code_paths.map(|(at, link)| {
                page.finding(
                    Fault::CodePathLink,
                    at.start,
                    format!("{} is a note; as {link} it would survive a rename", &page.text()[at]),
                )
            }));
            findings.extend(foreign_paths(page, &devices));
            findings.extend(dates::relative(page));
            findings.extend(dates::stale(page, routed.contains(page.path), today(), memory.settings.stale_days));
        }
    }
    let sentences = sentences::of(&pages);
    findings.extend(contradictions::find(&sentences, &devices));
    // Of a model that fails, `brain doctor` tells. The other checks do not depend on it.
    if let Ok(Some(model)) = Model::prepared(&memory.home) {
        findings.extend(reworded::find(&memory.home, &model, &sentences, &devices)?);
    }
    findings.sort_by(|a, b| (&a.path, a.line, a.kind, &a.message).cmp(&(&b.path, b.line, b.kind, &b.message)));
    findings.dedup_by(|a, b| (&a.path, a.line, &a.message) == (&b.path, b.line, &b.message));
    Ok(findings)
}

/// Turns notes' paths in backticks into wikilinks, in one note or in all, and returns how many.
pub fn fix_code_paths(memory: &Memory, only: Option<&NotePath>) -> Result<usize> {
    let files = memory.files()?;
    let resolver = Resolver::new(files.iter().map(|(path, _)| path));
    let mut fixed = 0;
    for (path, modified, text) in audited_texts(memory, only)? {
        let mend = |text: &str| {
            let page = Page::new(memory, &path, modified, text);
            let found = if page.is_template || page.kind.is_conversation() {
                Vec::new()
            } else {
                code_paths(memory, &page, &resolver)
            };
            let mut mended = text.to_owned();
            found.iter().rev().for_each(|(at, link)| mended.replace_range(at.clone(), link));
            (mended, found.len())
        };
        let mut count = mend(&text).1;
        if count > 0 {
            memory.edit(&path, |now| {
                let mended;
                (mended, count) =
                    mend(now.ok_or_else(|| anyhow::anyhow!("{path} was deleted meanwhile; run the audit again"))?);
                Ok(mended)
            })?;
        }
        fixed += count;
    }
    Ok(fixed)
}

/// Every note but captured conversations, built-in memory and the audit's own report, with when it was modified.
fn audited_texts(memory: &Memory, only: Option<&NotePath>) -> Result<Vec<(NotePath, i64, String)>> {
    let notes = memory
        .notes()?
        .into_iter()
        .filter(|(path, _)| !memory.settings.is_captured(path) && !is_built_in_memory(path))
        .filter(|(path, _)| only.is_none_or(|only| only == path));
    let texts = notes.filter_map(|(path, stat)| {
        let text = memory.text(&path).ok().filter(|text| note::is_prose(&path, text))?;
        let skipped = matches!(Kind::declared(&Outline::of(&text)), Kind::Captured | Kind::Report);
        (!skipped).then_some((path, stat.modified, text))
    });
    let mut texts: Vec<_> = texts.collect();
    texts.sort();
    Ok(texts)
}

/// Inline code that is the path of another note, with the link that would replace it.
fn code_paths(memory: &Memory, page: &Page, resolver: &Resolver) -> Vec<(std::ops::Range<usize>, String)> {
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
        Some((at.clone(), wikilink(note).filter(|_| !in_link)?))
    });
    found.collect()
}

fn credentials(page: &Page) -> impl Iterator<Item = Finding> {
    secrets::find(page.text()).into_iter().map(|secret| {
        let message = format!(
            "this looks like a credential ({}); revoke it, then remove it with `brain purge --text`",
            secret.kind
        );
        Finding { line: secret.line, ..page.finding(Fault::Secret, 0, message) }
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
        .map(|line| Finding { line, ..page.finding(Fault::ConflictMarker, 0, message.into()) })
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
    if page.is_about_a_device(devices) || page.is_record() || names_computer(page.title()) {
        return Vec::new();
    }
    let found = page.lines().filter_map(|(line, headings)| {
        let path = absolute_paths::paths_in(line.text).into_iter().find(|path| path.is_foreign())?;
        let labelled = names_computer(line.text) || headings.iter().any(|heading| names_computer(heading));
        let message =
            format!("{} is not on this computer; say which device it is for", frame::abridged(path.text, 120));
        (!labelled).then(|| page.finding(Fault::ForeignPath, line.start, message))
    });
    found.collect()
}
