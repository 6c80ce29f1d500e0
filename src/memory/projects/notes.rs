//! What holds whatever the prompt's words are: the profile, and a project's decisions.

use std::collections::HashMap;
use std::path::Path;

use crate::memory::Memory;
use crate::memory::language::terms::{Analyzer, Term};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::links::file_name;
use crate::memory::markdown::outline::Outline;
use crate::memory::quoting::frame;
use crate::memory::repositories::{Project, normal_remote, repository_root};
use crate::memory::searching::index::{IndexSnapshot, IndexedNote};
use crate::memory::searching::passages::{self, Part, headings_over};
use crate::memory::searching::query::Query;
use crate::memory::settings::Kind;
use crate::paths::with_home;
use crate::vault::is_built_in_memory;

/// A heading that holds one of these is over things that stay true.
const STANDING: [&str; 17] = [
    "decision",
    "constraint",
    "rule",
    "convention",
    "preference",
    "facts",
    "решени",
    "ограничени",
    "правил",
    "договор",
    "факты",
    "决定",
    "决策",
    "约束",
    "规则",
    "限制",
    "规范",
];

const OPENING_BYTES: usize = 1_500;

/// Of the notes that have the words of a project's address, this many are read for a claim.
const MOST_CLAIMANTS: usize = 12;

/// The repositories and folders that a note's frontmatter says it is about.
struct Claims {
    repositories: Vec<String>,
    folders: Vec<String>,
    /// The first repository's address in the text of a project's card. Later ones are mostly of what it depends on.
    mentioned: Option<String>,
}

/// As `host/owner/name`, without what may follow in a link to an issue or a file.
fn first_address(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_ascii_graphic() || "()[]<>\"'`|,;*".contains(c));
    words.filter(|word| word.contains('/')).map(|word| normal_remote(word.trim_end_matches('.'))).find_map(|address| {
        let parts = Vec::from_iter(
            address.split('/').take_while(|part| !["-", "issues", "pull", "tree", "blob"].contains(part)),
        );
        (parts.len() >= 3 && parts[0].trim_matches('.').contains('.')).then(|| parts.join("/"))
    })
}

impl Claims {
    fn of(memory: &Memory, note: &IndexedNote) -> Self {
        let text = memory.text(&note.path).unwrap_or_default();
        let outline = Outline::of(&text);
        let repositories = Vec::from_iter(outline.values(&["repository", "repo"]).map(normal_remote));
        let is_card = note.kind == Kind::Project && repositories.is_empty();
        Self {
            repositories,
            mentioned: if is_card { first_address(&text[outline.body..]) } else { None },
            folders: outline.values(&["folder"]).map(|folder| with_home(folder).to_lowercase()).collect(),
        }
    }

    /// `owner/name` will do for a repository.
    fn has_repository(&self, project: &Project) -> Option<bool> {
        let remote = format!("/{}", project.remote.as_ref().filter(|_| !self.repositories.is_empty())?);
        Some(self.repositories.iter().any(|claimed| remote.ends_with(&format!("/{claimed}"))))
    }

    fn has_folder(&self, cwd: &Path) -> bool {
        let cwd = cwd.to_string_lossy().to_lowercase();
        self.folders.iter().any(|folder| Path::new(folder).has_root() && Path::new(&cwd).starts_with(folder))
    }
}

/// What to take a snapshot for, so that [`notes_of`] finds the notes that claim this project.
pub fn claim_terms(project: &Project, cwd: &Path) -> Vec<Term> {
    let mut terms = Analyzer::default().spelling(&format!("{} {}", project.label(), folder_names(cwd).join(" ")));
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// The notes that claim the project, or else those that are named as it is and claim no other, or else the cards that
/// give its address.
pub fn notes_of<'a>(
    memory: &Memory,
    snapshot: &'a IndexSnapshot,
    project: &Project,
    cwd: &Path,
) -> Vec<&'a IndexedNote> {
    let mut notes = likely_notes(memory, snapshot, project, cwd);
    notes.retain(|note| !is_built_in_memory(&note.path));
    notes
}

fn likely_notes<'a>(
    memory: &Memory,
    snapshot: &'a IndexSnapshot,
    project: &Project,
    cwd: &Path,
) -> Vec<&'a IndexedNote> {
    let mut claiming = claimants(snapshot);
    claiming.retain(|note| {
        let claims = Claims::of(memory, note);
        claims.has_repository(project) == Some(true) || claims.has_folder(cwd)
    });
    if !claiming.is_empty() {
        return claiming;
    }
    // Outside a repository nothing says where a project begins.
    let above = if repository_root(cwd).is_some() { Vec::new() } else { folder_names(cwd) };
    let analyzer = &mut Analyzer::default();
    let by_name = project.names().chain(above.iter().map(String::as_str)).map(|name| {
        let mut named = notes_named(analyzer, &snapshot.notes, name);
        named.retain(|note| Claims::of(memory, note).has_repository(project) != Some(false));
        named
    });
    let mentions_it =
        |note: &&IndexedNote| project.remote.is_some() && Claims::of(memory, note).mentioned == project.remote;
    let by_address =
        || claimants(snapshot).into_iter().filter(|note| note.kind == Kind::Project).filter(mentions_it).collect();
    by_name.into_iter().find(|notes| !notes.is_empty()).unwrap_or_else(by_address)
}

/// The note of the project that a person or an agent calls so. The snapshot was taken for the name's terms.
pub fn note_called<'a>(memory: &Memory, snapshot: &'a IndexSnapshot, name: &str) -> Option<&'a IndexedNote> {
    let claims_it = |note: &&IndexedNote| {
        let Claims { repositories, folders, mentioned } = Claims::of(memory, note);
        repositories
            .iter()
            .chain(&folders)
            .chain(&mentioned)
            .any(|claimed| file_name(&claimed.replace('\\', "/")) == name.to_lowercase())
    };
    let named = notes_named(&mut Analyzer::default(), &snapshot.notes, name).first().copied();
    named.or_else(|| claimants(snapshot).into_iter().find(claims_it))
}

/// The notes that have most of the snapshot's terms. Properties are indexed, so a note that makes a claim is among them.
fn claimants(snapshot: &IndexSnapshot) -> Vec<&IndexedNote> {
    let mut counts: HashMap<usize, usize> = HashMap::new();
    snapshot.holders.iter().flatten().for_each(|(note, _)| *counts.entry(*note).or_default() += 1);
    let counted = counts.into_iter().map(|(note, count)| (&snapshot.notes[note], count));
    let mut counted: Vec<_> = counted.filter(|(note, _)| matches!(note.kind, Kind::Project | Kind::Note)).collect();
    counted.sort_by_key(|(note, count)| (note.kind != Kind::Project, std::cmp::Reverse(*count), &note.path));
    counted.into_iter().take(MOST_CLAIMANTS).map(|(note, _)| note).collect()
}

/// The folder's name and those above it, up to the user's home.
fn folder_names(cwd: &Path) -> Vec<String> {
    let home = std::env::home_dir();
    let folders = cwd.ancestors().take_while(|&dir| Some(dir) != home.as_deref());
    folders.filter_map(|dir| Some(dir.file_name()?.to_string_lossy().into_owned())).collect()
}

/// The one that the settings name comes first.
pub fn profiles<'a>(memory: &Memory, notes: &'a [IndexedNote]) -> Vec<&'a IndexedNote> {
    let mut profiles: Vec<_> = notes
        .iter()
        .filter(|note| note.kind == Kind::Profile && !crate::memory::settings::is_template(&note.path))
        .collect();
    profiles.sort_by_key(|note| memory.settings.profile_rank(&note.path));
    profiles
}

fn projects(notes: &[IndexedNote]) -> impl Iterator<Item = &IndexedNote> {
    notes.iter().filter(|note| note.kind == Kind::Project)
}

/// `tea-shop`, `tea_shop` and `Tea Shop` are one name.
fn notes_named<'a>(analyzer: &mut Analyzer, notes: &'a [IndexedNote], name: &str) -> Vec<&'a IndexedNote> {
    let name = analyzer.spelling(name);
    let mut named: Vec<_> =
        projects(notes).filter(|note| !name.is_empty() && note.names(analyzer).contains(&name)).collect();
    named.sort_by_key(|note| (note.path.as_str().len(), &note.path));
    named
}

/// The projects that a prompt names, the longest name first.
pub fn notes_mentioned<'a>(notes: &'a [IndexedNote], query: &Query) -> Vec<&'a IndexedNote> {
    let analyzer = &mut Analyzer::default();
    let mentioned = projects(notes).filter_map(|note| {
        let longest = note.names(analyzer).iter().filter(|name| query.mentions(name)).map(Vec::len).max()?;
        Some((std::cmp::Reverse(longest), note))
    });
    let mut mentioned: Vec<_> = mentioned.collect();
    mentioned.sort_by_key(|(length, note)| (*length, &note.path));
    mentioned.into_iter().map(|(_, note)| note).collect()
}

/// A profile whole. Of a project's note, the sections of decisions and the dated facts, or its opening if it has neither.
pub fn standing_parts(outline: &Outline, kind: Kind) -> Vec<Part> {
    let blocks = outline.blocks();
    let text = |block: usize| &outline.text[blocks[block].at.clone()];
    let titles_standing = |block: usize| blocks[block].level > 0 && is_standing_heading(text(block));
    let stands = |&block: &usize| {
        let headings = || headings_over(&blocks, block).chain([block]).filter(|&block| blocks[block].level > 0);
        let is_dated = text(block).lines().any(|line| fact_lines::dated(line).is_some());
        (is_dated || headings().any(titles_standing))
            && !headings().any(|heading| blocks[heading].level > 1 && fact_lines::is_not_decided(text(heading)))
    };
    let mut chosen: Vec<usize> = (0..blocks.len()).filter(stands).collect();
    if kind == Kind::Profile {
        chosen = (0..blocks.len()).collect();
    } else if chosen.iter().all(|&block| blocks[block].level > 0) {
        chosen = (0..blocks.len()).take_while(|&block| blocks[block].at.start - outline.body < OPENING_BYTES).collect();
    }
    let mut parts = passages::parts(outline, &blocks, chosen, |block| blocks[block].level == 0);
    // EverOS keeps what the user stated in the frontmatter, and only a summary in the body.
    let stated: Vec<&str> = outline.values(&["explicit_info"]).collect();
    let stated: Vec<_> =
        stated.windows(2).filter(|pair| pair[0] == "description").map(|pair| format!("- {}", pair[1])).collect();
    parts.extend((!stated.is_empty()).then(|| Part { text: stated.join("\n"), follows: false, answers: true }));
    parts
}

pub fn is_standing_heading(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    STANDING.iter().any(|word| heading.contains(word))
}

/// The lines that a new fact would only repeat: those that state something, and not a task or a rejected idea.
pub fn deciding_lines<'a>(outline: &Outline<'a>, kind: Kind) -> Vec<&'a str> {
    let (mut lines, mut undecided_level) = (Vec::new(), None);
    for line in outline.lines().filter(|line| !line.fenced && !line.text.contains("[ ] ")) {
        if let Some((level, words)) = line.heading() {
            let opens = (level > 1 && fact_lines::is_not_decided(words)).then_some(level);
            undecided_level = undecided_level.filter(|&outer| outer < level).or(opens);
        }
        lines.extend(undecided_level.is_none().then_some(line.text));
    }
    if kind == Kind::Project {
        // What a session's start would not give is no decision, whatever its heading is called.
        let given = passages::join(&standing_parts(outline, kind));
        lines.retain(|line| given.contains(line.trim()));
    }
    lines
}

/// As many whole lines as fit once quoted, in their own order, and how many did not.
/// The newest facts are chosen first, but leave a share for what the user wrote by hand at the top.
pub fn fitted(text: &str, room: usize) -> (String, usize) {
    let lines: Vec<&str> = text.lines().collect();
    let mut dated: Vec<usize> = (0..lines.len()).filter(|&line| fact_lines::dated(lines[line]).is_some()).collect();
    let undated: Vec<usize> = (0..lines.len()).filter(|line| dated.binary_search(line).is_err()).collect();
    dated.sort_by_key(|&line| std::cmp::Reverse((fact_lines::dated(lines[line]).map(|(date, _)| date), line)));
    let mut kept = vec![false; lines.len()];
    let mut used = 0;
    for (order, limit) in [(&undated, room / 3), (&dated, room), (&undated, room)] {
        for &line in order {
            let cost = if kept[line] { 0 } else { frame::units(lines[line]) + "> \n".len() };
            if used + cost <= limit {
                (kept[line], used) = (true, used + cost);
            } else if cost < limit / 2 {
                break;
            }
        }
    }
    let left_out = lines.iter().zip(&kept).filter(|(line, kept)| !**kept && !line.trim().is_empty()).count();
    let shown: Vec<&str> = lines.into_iter().zip(kept).filter_map(|(line, kept)| kept.then_some(line)).collect();
    (shown.join("\n").trim_matches('\n').to_owned(), left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_profile_keeps_its_opening_and_its_newest_facts() {
        let facts: String = (1..=28).map(|day| format!("- 2026-02-{day:02}: fact {day}.\n")).collect();
        let (text, left_out) = fitted(&format!("I write Rust.\n{facts}"), 100);
        assert_eq!(text, "I write Rust.\n- 2026-02-26: fact 26.\n- 2026-02-27: fact 27.\n- 2026-02-28: fact 28.");
        assert_eq!(left_out, 25);
    }
}
