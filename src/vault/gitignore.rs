//! The vault's `.gitignore` files: the user's rules, and those by which brain keeps conversations out of git.
//!
//! brain's rules stand in the conversations' own folder. So they hold in any repository, also one that is made later or
//! above the vault, they outlast brain itself, and no file that git tracks is changed for them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::folder::{Folder, through_link};
use crate::note::NotePath;

pub const GITIGNORE: &str = ".gitignore";
const BUILT_IN: &str = " (memory ";
/// Rules are sent to every device, and no real file of them comes near this.
const LARGEST_FILE: u64 = 1 << 20;

/// One of brain's rules. It is not written again while its comment stands, so the user can take it out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rule {
    comment: &'static str,
    pattern: &'static str,
}

const OWN_FILE: Rule = Rule { comment: "# brain made this file, on this device.", pattern: "/.gitignore" };
const WHOLE_FOLDER: Rule =
    Rule { comment: "# brain keeps this folder out of git. To commit it, delete the next line.", pattern: "*" };
const SESSIONS: Rule = Rule {
    comment: "# brain keeps captured conversations out of git. To commit them, delete the next line.",
    pattern: "????-??-??* [0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]).md",
};
const SUMMARIES: Rule = Rule {
    comment: "# brain keeps summaries of conversations out of git. To commit them, delete the next line.",
    pattern: "????-??-??* [0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].md",
};

/// `2026-03-14 Subject (device 1a2b3c4d).md`
pub fn is_session_name(path: &str) -> bool {
    path.strip_suffix(").md").is_some_and(|stem| is_dated_and_tagged(stem, 8))
}

/// `Summaries/2026-03-14 Subject 1a2b3c.md`
pub fn is_summary(path: &NotePath) -> bool {
    path.as_str().strip_suffix(".md").is_some_and(|stem| is_dated_and_tagged(stem, 6))
        && folder_named("Summaries", path).is_some()
}

/// The name of the folder that holds one project's built-in memory. Every device knows it by its ending.
pub fn built_in_memory_folder(project: &str, identity: &str) -> String {
    format!("{project}{BUILT_IN}{:.6})", crate::note::Hash::of(identity.as_bytes()))
}

pub fn is_built_in_memory(path: &NotePath) -> bool {
    built_in_folder_of(path).is_some()
}

fn built_in_folder_of(path: &NotePath) -> Option<&str> {
    let is_tag = |tag: &str| tag.len() == 6 && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    path.folders().find(|folder| {
        folder.strip_suffix(')').and_then(|it| it.rsplit_once(BUILT_IN)).is_some_and(|(_, tag)| is_tag(tag))
    })
}

fn is_dated_and_tagged(stem: &str, tag_length: usize) -> bool {
    let name = stem.rsplit('/').next().unwrap_or(stem);
    let is_tag = |tag: &str| tag.len() == tag_length && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.rsplit_once(' ').is_some_and(|(_, tag)| is_tag(tag))
        && name.get(..10).is_some_and(|date| date.as_bytes()[7] == b'-' && date.parse::<jiff::civil::Date>().is_ok())
}

fn folder_named<'p>(name: &str, path: &'p NotePath) -> Option<&'p str> {
    path.folders().filter(|folder| folder.rsplit('/').next() == Some(name)).last()
}

impl Folder {
    /// Sees to it that git passes over those of these files that are conversations. Their folders are not made.
    pub fn keep_off_git<'p>(&self, paths: impl IntoIterator<Item = &'p NotePath>) -> io::Result<()> {
        let mut outcome = Ok(());
        for (folder, rule) in paths.into_iter().filter_map(|path| self.rule_for(path)).collect::<BTreeSet<_>>() {
            let added = self.add_rule(folder, rule);
            let naming =
                |error| io::Error::other(format!("cannot keep it out of git with {folder}/{GITIGNORE}: {error}"));
            outcome = outcome.and(added.map_err(naming));
        }
        outcome
    }

    /// Another device may keep conversations elsewhere, and the user may move one, so they are known by name too.
    fn rule_for<'p>(&self, path: &'p NotePath) -> Option<(&'p str, Rule)> {
        if path.as_str().strip_prefix(&self.sessions_folder).is_some_and(|below| below.starts_with('/')) {
            Some((&path.as_str()[..self.sessions_folder.len()], WHOLE_FOLDER))
        } else if let Some(folder) = built_in_folder_of(path) {
            Some((folder, WHOLE_FOLDER))
        } else if is_session_name(path.as_str()) {
            Some((folder_named("Sessions", path).unwrap_or(path.folder()), SESSIONS))
        } else if is_summary(path) {
            Some((folder_named("Summaries", path)?, SUMMARIES))
        } else {
            None
        }
    }

    fn add_rule(&self, folder: &str, rule: Rule) -> io::Result<()> {
        let real = if folder.is_empty() { Some(self.root.clone()) } else { self.real_folder(folder)? };
        let Some(file) = real.map(|real| real.join(GITIGNORE)) else { return Ok(()) };
        if file.is_symlink() {
            return Err(through_link());
        }
        let opening = match read(&file)? {
            None => OWN_FILE.lines(),
            Some(bytes) if String::from_utf8_lossy(&bytes).contains(rule.comment) => return Ok(()),
            Some(bytes) => if bytes.is_empty() || bytes.ends_with(b"\n") { "" } else { "\n" }.into(),
        };
        File::options().append(true).create(true).open(file)?.write_all((opening + &rule.lines()).as_bytes())
    }

    fn real_folder(&self, folder: &str) -> io::Result<Option<PathBuf>> {
        Ok(self.find(folder)?.filter(|(_, metadata)| metadata.is_dir()).map(|(real, _)| real))
    }

    /// The user's own rules in a folder's `.gitignore`. `None` if there is no such file, or it is all brain's.
    pub fn users_gitignore(&self, folder: &str) -> io::Result<Option<String>> {
        let mut bytes = read(&self.root.join(folder).join(GITIGNORE))?;
        // The disk may spell the folder in another Unicode form.
        if bytes.is_none() && !unicode_normalization::is_nfd(folder) {
            bytes = self.real_folder(folder)?.map_or(Ok(None), |real| read(&real.join(GITIGNORE)))?;
        }
        let Some(bytes) = bytes else { return Ok(None) };
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text"))?;
        let rules = without_own_rules(&text);
        Ok((text.is_empty() || !rules.is_empty()).then_some(rules))
    }
}

impl Rule {
    fn lines(self) -> String {
        format!("{}\n{}\n", self.comment, self.pattern)
    }
}

fn read(file: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Ok(found) if !found.is_file() => Ok(None),
        Ok(found) if found.len() > LARGEST_FILE => Err(io::Error::other("it is larger than 1 MiB")),
        found => found.and_then(|_| fs::read(file)).map(Some),
    }
}

/// The text of a `.gitignore` without what brain has added, which `export --with-captures` must not go by.
pub fn without_own_rules(text: &str) -> String {
    let (mut lines, mut kept) = (text.trim_start_matches('\u{feff}').lines().peekable(), String::new());
    while let Some(line) = lines.next() {
        match [OWN_FILE, WHOLE_FOLDER, SESSIONS, SUMMARIES].iter().find(|rule| rule.comment == line) {
            Some(rule) => drop(lines.next_if_eq(&rule.pattern)),
            None => kept.extend([line, "\n"]),
        }
    }
    kept
}

/// Removes a folder that holds nothing but brain's own rule and what Finder or Explorer left there.
pub(super) fn remove_folder(folder: &Path) -> io::Result<()> {
    let is_own = |text: String| text.starts_with(OWN_FILE.comment) && without_own_rules(&text).is_empty();
    let mut litter = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_litter = [".ds_store", "._.ds_store", "thumbs.db", "desktop.ini"].contains(&name.as_str());
        if !is_litter && (name != GITIGNORE || !fs::read_to_string(entry.path()).is_ok_and(is_own)) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        litter.push(entry.path());
    }
    litter.iter().try_for_each(fs::remove_file)?;
    fs::remove_dir(folder)
}
