//! What holds whatever the prompt's words are: the profile, and a project's decisions.

use std::fs;
use std::path::Path;

use super::markdown::fact_lines;
use super::markdown::outline::Outline;
use super::search::index::Entry;
use super::search::passages::{self, Part, headings_over};
use super::search::query::Query;
use super::search::terms::Analyzer;
use super::settings::Kind;
use super::{Memory, frame};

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

/// The folders that may name the project at `cwd`, nearest first. The last is its repository, if it has one.
pub fn folder_names(cwd: &Path) -> Vec<String> {
    let name = |dir: &Path| dir.file_name().map(|name| name.to_string_lossy().into_owned());
    let home = std::env::home_dir();
    let mut names = Vec::new();
    for dir in cwd.ancestors().take_while(|&dir| Some(dir) != home.as_deref()) {
        names.extend(name(dir));
        let git = dir.join(".git");
        if git.exists() {
            // A worktree's `.git` is a file that points into the repository that it came from.
            let pointer = fs::read_to_string(git).unwrap_or_default();
            let origin = pointer.strip_prefix("gitdir: ").and_then(|target| target.split_once("/.git/worktrees/"));
            names.extend(origin.and_then(|(repository, _)| name(Path::new(repository))));
            break;
        }
    }
    names
}

/// The repository's name, or else the folder's.
pub fn name_at(cwd: &Path) -> String {
    let mut names = folder_names(cwd);
    let in_repository = cwd.ancestors().take(names.len()).any(|dir| dir.join(".git").exists());
    let own = || cwd.file_name().map(|name| name.to_string_lossy().into_owned());
    names.pop().filter(|_| in_repository).or_else(own).unwrap_or_default()
}

/// The one that the settings name comes first.
pub fn profiles<'a>(memory: &Memory, notes: &'a [Entry]) -> Vec<&'a Entry> {
    let mut profiles: Vec<_> =
        notes.iter().filter(|note| note.kind == Kind::Profile && !super::settings::is_template(&note.path)).collect();
    profiles.sort_by_key(|note| (!memory.settings.is_profile(note.path.as_str()), &note.path));
    profiles
}

fn projects(notes: &[Entry]) -> impl Iterator<Item = &Entry> {
    notes.iter().filter(|note| note.kind == Kind::Project)
}

/// `tea-shop`, `tea_shop` and `Tea Shop` are one name.
pub fn notes_named<'a>(analyzer: &mut Analyzer, notes: &'a [Entry], name: &str) -> Vec<&'a Entry> {
    let name = analyzer.spelling(name);
    let mut named: Vec<_> =
        projects(notes).filter(|note| !name.is_empty() && note.names(analyzer).contains(&name)).collect();
    named.sort_by_key(|note| (note.path.as_str().len(), &note.path));
    named
}

/// The projects that a prompt names, the longest name first.
pub fn notes_mentioned<'a>(notes: &'a [Entry], query: &Query) -> Vec<&'a Entry> {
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
    let titles_standing = |block: usize| {
        let heading = text(block).to_lowercase();
        blocks[block].level > 0 && STANDING.iter().any(|word| heading.contains(word))
    };
    let stands = |&block: &usize| {
        headings_over(&blocks, block).chain([block]).any(titles_standing)
            || text(block).lines().any(|line| fact_lines::dated(line).is_some())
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

    #[test]
    fn a_worktree_belongs_to_its_repository() {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().join("fix-login/src");
        fs::create_dir_all(&cwd).unwrap();
        fs::write(root.path().join("fix-login/.git"), "gitdir: /code/shop/.git/worktrees/fix-login\n").unwrap();
        assert_eq!(folder_names(&cwd), ["src", "fix-login", "shop"]);
        assert_eq!(name_at(&cwd), "shop");
    }
}
