//! Writes blobs and commits through `git fast-import`, which takes bytes as they are and needs no identity.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::repository::{Repository, WHOLE_VAULT_DEADLINE};
use crate::git::TreeEntry;
use crate::platform::local_zone;

/// Marks the commits that an export made.
pub const EMAIL: &str = "export@brain.invalid";
/// Holds commits until they have been checked.
const DRAFT: &str = "refs/brain/draft";

pub struct Commit<'a> {
    pub author: (&'a str, Timestamp),
    pub exporter: &'a str,
    pub message: String,
    /// A second parent.
    pub merges: Option<&'a str>,
    /// `None` deletes.
    pub files: Vec<(&'a [u8], Option<&'a TreeEntry>)>,
}

pub struct BlobWriter<'a> {
    input: &'a mut dyn Write,
}

impl BlobWriter<'_> {
    /// Stores exactly `size` bytes. The inner error tells that `content` failed, and that the blob is of no use.
    pub fn write(&mut self, size: u64, content: &mut dyn Read) -> Result<io::Result<()>> {
        write!(self.input, "blob\nmark :1\ndata {size}\n")?;
        let (mut content, mut buffer, mut outcome) = (content.take(size), [0; 32 << 10], Ok(()));
        while content.limit() > 0 && outcome.is_ok() {
            match content.read(&mut buffer) {
                Ok(0) => outcome = Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.input.write_all(&buffer[..length])?,
                Err(error) => outcome = Err(error),
            }
        }
        io::copy(&mut io::repeat(0).take(content.limit()), self.input)?;
        self.input.write_all(b"\nget-mark :1\n")?;
        Ok(outcome)
    }
}

/// The id of each blob that `fill` writes, in order.
pub fn blobs(repository: &Repository, fill: impl FnOnce(&mut BlobWriter) -> Result<()>) -> Result<Vec<String>> {
    import(repository, |input| fill(&mut BlobWriter { input }))
}

/// Puts `commits` on top of `base`, and returns the last. No branch moves.
pub fn commits(repository: &Repository, base: Option<&str>, commits: &[Commit]) -> Result<String> {
    let ids = import(repository, |input| {
        writeln!(input, "reset {DRAFT}")?;
        base.map(|base| writeln!(input, "from {base}")).transpose()?;
        for commit in commits {
            writeln!(input, "commit {DRAFT}\nmark :1")?;
            writeln!(input, "author {}", signature(commit.author.0, commit.author.1))?;
            writeln!(input, "committer {}", signature(commit.exporter, Timestamp::now()))?;
            writeln!(input, "data {}\n{}", commit.message.len(), commit.message)?;
            commit.merges.map(|parent| writeln!(input, "merge {parent}")).transpose()?;
            // Deletions first: a file may take the name of a folder, or a folder that of a file.
            for (git_path, _) in commit.files.iter().filter(|(_, entry)| entry.is_none()) {
                writeln!(input, "D {}", quoted(git_path))?;
            }
            for (git_path, entry) in commit.files.iter().filter_map(|(git_path, entry)| Some((git_path, (*entry)?))) {
                writeln!(input, "M {} {} {}", entry.mode, entry.id, quoted(git_path))?;
            }
            writeln!(input)?;
        }
        Ok(writeln!(input, "get-mark :1")?)
    })?;
    repository.git().args(["update-ref", "-d", DRAFT]).run()?;
    ids.into_iter().next().context("git made no commit")
}

fn import(repository: &Repository, stream: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Vec<String>> {
    let git = repository.git().config("core.ignoreCase", "false").config("core.bigFileThreshold", "8m");
    let output = git
        .args(["fast-import", "--quiet", "--force", "--done", "--depth=0"])
        .deadline(WHOLE_VAULT_DEADLINE)
        .feed(|input| {
            stream(input)?;
            Ok(writeln!(input, "done")?)
        });
    let output = output.with_context(|| format!("cannot write to the repository in {}", repository.dir().display()))?;
    Ok(String::from_utf8(output)?.lines().map(str::to_owned).collect())
}

/// A device's name as a commit can carry it.
pub fn signed_name(device: &str) -> String {
    device.replace(|c: char| c.is_control() || c == '<' || c == '>', "_").trim().to_owned()
}

fn signature(device: &str, time: Timestamp) -> String {
    let zone = time.to_zoned_datetime(local_zone()).strftime("%z").to_string();
    format!("{} <{EMAIL}> {} {}", signed_name(device), time.as_second().max(0), &zone[..5])
}

fn quoted(git_path: &[u8]) -> String {
    let escaped = git_path.iter().map(|&byte| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
