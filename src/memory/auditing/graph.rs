//! Faults in how notes link: links to nothing, and notes that nothing leads to.

use std::collections::{HashMap, HashSet};

use super::page::Page;
use super::{Fault, Finding};
use crate::memory::Memory;
use crate::memory::markdown::canvas::is_canvas;
use crate::memory::markdown::links::{Markup, NoteLink, Resolver};
use crate::memory::markdown::names::is_one_of;
use crate::memory::markdown::outline::Outline;
use crate::memory::quoting::frame;
use crate::memory::settings::Kind;
use crate::note::NotePath;

pub fn check<'a>(memory: &Memory, pages: &'a [Page], resolver: &Resolver<'a>) -> Vec<Finding> {
    let by_path: HashMap<&NotePath, &Page> = pages.iter().map(|page| (page.path, page)).collect();
    let aliased = |page: &'a Page| page.outline.values(&["aliases"]).map(|alias| (alias.to_lowercase(), page.path));
    let by_alias = HashMap::from_iter(pages.iter().rev().flat_map(aliased));
    let mut findings = Vec::new();
    let mut leads_to: HashMap<&NotePath, Vec<&NotePath>> = HashMap::new();
    let mut connected = HashSet::new();
    for page in pages {
        let reports = !page.is_template && !page.kind.is_conversation();
        for link in page.markup.links.iter().filter(|link| !link.target.contains("{{") && !link.target.contains("<%")) {
            let target = resolver.resolve(page.path, &link.target);
            let fault = match target {
                None => Some(missing_note(&by_alias, link)),
                Some(target) => by_path.get(target).and_then(|target| missing_anchor(target, link)),
            };
            findings.extend(
                fault.filter(|_| reports).map(|message| page.finding(Fault::BrokenLink, link.at.start, message)),
            );
            if let Some(target) = target.filter(|&target| target != page.path) {
                leads_to.entry(page.path).or_default().push(target);
                connected.insert(target);
                // A link in a property files the note under a category, whose page lists it by a query.
                if link.at.start < page.outline.body {
                    connected.insert(page.path);
                    leads_to.entry(target).or_default().push(page.path);
                }
            }
        }
    }

    // A canvas leads to the notes on it.
    for (canvas, _) in memory.files().unwrap_or_default().iter().filter(|(path, _)| is_canvas(path)) {
        let text = memory.shown_text(canvas).unwrap_or_default();
        connected.extend(
            Markup::of(&Outline::of(&text)).links.iter().filter_map(|link| resolver.resolve(canvas, &link.target)),
        );
    }

    let routing = pages
        .iter()
        .filter(|page| memory.settings.is_routing_note(page.path.as_str()))
        .min_by_key(|page| page.path.as_str().len());
    let reached = routing.map(|routing| reachable(routing, pages, resolver, &leads_to));
    for page in pages.iter().filter(|page| needs_a_way_in(memory, page)) {
        if !connected.contains(page.path) {
            findings.push(page.finding(Fault::Orphan, 0, "no note links here".into()));
        }
        if let Some((routing, _)) = routing.zip(reached.as_ref()).filter(|(_, reached)| !reached.contains(page.path)) {
            findings.push(page.finding(
                Fault::Unrouted,
                0,
                format!("no chain of links leads here from {}", routing.path),
            ));
        }
    }
    findings
}

/// False for what is found by its place or its date.
fn needs_a_way_in(memory: &Memory, page: &Page) -> bool {
    let brains_own = page.path.is_within(memory.settings.folder.trim_matches('/'));
    let front_page =
        page.path.folder().is_empty() && is_one_of(page.title(), &["readme", "claude", "home", "index", "license"]);
    let found_anyway = page.is_template || page.is_record() || page.kind == Kind::Profile || brains_own || front_page;
    !found_anyway && page.path.as_str().ends_with(".md") && !memory.settings.is_routing_note(page.path.as_str())
}

/// The routing note leads to what it links, to a path that it gives in backticks, and to a whole folder that it names.
fn reachable<'a>(
    routing: &'a Page,
    pages: &'a [Page],
    resolver: &Resolver<'a>,
    leads_to: &HashMap<&'a NotePath, Vec<&'a NotePath>>,
) -> HashSet<&'a NotePath> {
    let code: Vec<&str> =
        routing.markup.inline_code.iter().map(|at| routing.text()[at.clone()].trim_matches(['`', '/', '*'])).collect();
    let names_folder = |folder: &str| {
        let ends_there =
            |(at, name): (usize, &str)| !routing.text()[at + name.len()..].starts_with(char::is_alphanumeric);
        code.contains(&folder) || routing.text().match_indices(&format!("{folder}/")).any(ends_there)
    };
    let mut next = vec![routing.path];
    next.extend(code.iter().filter_map(|path| resolver.resolve(routing.path, path)));
    next.extend(pages.iter().map(|page| page.path).filter(|path| path.folders().any(names_folder)));
    let mut reached = HashSet::new();
    while let Some(path) = next.pop() {
        if reached.insert(path) {
            next.extend(leads_to.get(path).into_iter().flatten());
        }
    }
    reached
}

fn missing_note(by_alias: &HashMap<String, &NotePath>, link: &NoteLink) -> String {
    let target = frame::abridged(&link.target, 120);
    match by_alias.get(&link.target.to_lowercase()) {
        Some(path) => format!("\"{target}\" is only an alias, which Obsidian does not follow; link to {path}"),
        None => format!("there is no \"{target}\" in the vault"),
    }
}

fn missing_anchor(target: &Page, link: &NoteLink) -> Option<String> {
    let anchor = link.anchor.as_deref()?.trim();
    if let Some(id) = anchor.strip_prefix('^') {
        let marker = anchor.to_lowercase();
        let marked = target.outline.lines().any(|line| line.text.trim_end().to_lowercase().ends_with(&marker));
        return (!marked).then(|| format!("{} has no block ^{id}", target.path));
    }
    // Obsidian drops punctuation before it compares headings.
    let plain = |heading: &str| heading.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let lines: Vec<_> = target.outline.lines().collect();
    let underlined = lines
        .windows(2)
        .filter(|pair| pair[1].text.starts_with("===") || pair[1].text.starts_with("---"))
        .map(|pair| pair[0].text);
    let headings: HashSet<String> =
        lines.iter().filter_map(|line| Some(line.heading()?.1)).chain(underlined).map(plain).collect();
    let missing = anchor.split('#').find(|part| !plain(part).is_empty() && !headings.contains(&plain(part)))?;
    Some(format!("{} has no heading \"{}\"", target.path, frame::abridged(missing, 120)))
}
