//! Checks that an export gives away nothing that the user meant to keep.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::repository::{ATTRIBUTES_FILE, Repository};
use crate::git::{ObjectReader, Tree};
use crate::secrets;

/// How much of one file is searched.
const SEARCHED_BYTES: u64 = 32 << 20;
const LISTED_FINDINGS: usize = 20;

/// Searches every version of every file that a push of `head` would send. A line that the remote's copy of the
/// file already has does not count, so a false alarm needs to be waved through only once.
pub fn refuse_credentials(repository: &Repository, head: &str, pushed: Option<&str>) -> Result<()> {
    if pushed == Some(head) {
        return Ok(());
    }
    let objects = repository.git().args(["rev-list", "--objects", head, "--not"]).args(pushed).args(["--"]).text()?;
    let (current, remote) = (repository.tree(Some(head))?, repository.tree(pushed)?);
    let mut blobs = ObjectReader::open(repository.git())?;
    let (mut findings, mut is_in_history) = (Vec::new(), false);
    for (id, path) in objects.lines().filter_map(|line| line.split_once(' ')) {
        let text = text_of(&mut blobs, id)?;
        let found = secrets::find(&text);
        if found.is_empty() {
            continue;
        }
        let known = remote.get(path.as_bytes()).filter(|entry| entry.is_file());
        let known = known.map(|entry| text_of(&mut blobs, &entry.id)).transpose()?.unwrap_or_default();
        let (known, lines): (HashSet<_>, Vec<_>) = (known.lines().collect(), text.lines().collect());
        let is_current = current.get(path.as_bytes()).is_some_and(|entry| entry.id == id);
        let when = if is_current { "" } else { ", in an earlier commit" };
        for finding in
            found.iter().filter(|finding| lines.get(finding.line - 1).is_none_or(|line| !known.contains(line)))
        {
            findings.push(format!("  {path}:{}: {}{when}", finding.line, finding.kind));
            is_in_history |= !is_current;
        }
    }
    if findings.is_empty() {
        return Ok(());
    }
    if findings.len() > LISTED_FINDINGS {
        let more = findings.split_off(LISTED_FINDINGS).len();
        findings.push(format!("  and {more} more"));
    }
    let history = if is_in_history { " To leave earlier commits behind, export to a new folder." } else { "" };
    bail!(
        "nothing was committed or pushed, because this looks like a credential:\n{}\n\
         Remove it, name the note in the vault's .gitignore, or pass --allow-secrets.{history}",
        findings.join("\n")
    )
}

/// Empty for an attachment or a tree.
fn text_of(blobs: &mut ObjectReader, id: &str) -> Result<String> {
    let bytes = blobs.read_start(id, SEARCHED_BYTES)?;
    if bytes[..bytes.len().min(8000)].contains(&0) {
        return Ok(String::new());
    }
    // One mark for each run of bytes that are no text. One for each byte would make up to three times as much to search.
    let runs = bytes.utf8_chunks().map(|chunk| chunk.valid()).filter(|text| !text.is_empty());
    Ok(runs.collect::<Vec<_>>().join("\u{fffd}"))
}

/// An export runs no filter, so it would put plain text where git-crypt or transcrypt puts ciphertext.
pub fn refuse_if_encrypted(repository: &Repository, tree: &Tree) -> Result<()> {
    let files =
        tree.iter().filter(|(git_path, entry)| git_path.ends_with(ATTRIBUTES_FILE.as_bytes()) && entry.is_file());
    for (git_path, entry) in files {
        let text = text_of(&mut ObjectReader::open(repository.git())?, &entry.id)?;
        let mut words = text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        ensure!(
            !words.any(|word| word.starts_with("filter=") && word.contains("crypt")),
            "nothing was exported: {} has git encrypt files, and an export would commit them as plain text; \
             use another repository",
            String::from_utf8_lossy(git_path)
        );
    }
    Ok(())
}
