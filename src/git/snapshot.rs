//! The files of a commit, read without checking it out.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use unicode_normalization::UnicodeNormalization;

use super::run::{Git, LOCAL_DEADLINE, Running};

/// Everything but folders, by path. A path is bytes, since git does not require UTF-8.
pub type Tree = BTreeMap<Vec<u8>, TreeEntry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: String,
    pub id: String,
    pub size: u64,
}

impl TreeEntry {
    pub fn file(id: String, size: u64) -> Self {
        Self { mode: "100644".into(), id, size }
    }

    /// False for links and submodules.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }
}

/// What `commit` holds below the folder that `git` runs in.
pub fn tree(git: Git, commit: &str) -> Result<Tree> {
    ensure!(!commit.starts_with('-'), "{commit:?} is not a commit");
    let listing = git.args(["ls-tree", "-r", "-l", "-z", commit]).bytes()?;
    let parse = |row: &[u8]| {
        let tab = row.iter().position(|&byte| byte == b'\t')?;
        let mut fields = str::from_utf8(&row[..tab]).ok()?.split_whitespace();
        let (mode, id) = (fields.next()?.to_owned(), fields.nth(1)?.to_owned());
        Some((row[tab + 1..].to_vec(), TreeEntry { mode, id, size: fields.next()?.parse().unwrap_or(0) }))
    };
    let rows = listing.split(|&byte| byte == 0).filter(|row| !row.is_empty());
    rows.map(|row| parse(row).context("git listed a commit's files in an unknown form")).collect()
}

/// Reads any number of objects through one git process.
pub struct ObjectReader {
    output: BufReader<ChildStdout>,
    running: Running,
}

impl ObjectReader {
    pub fn open(git: Git) -> Result<Self> {
        let mut running = git.args(["cat-file", "--batch"]).start(Stdio::piped(), Stdio::null())?;
        let output = BufReader::new(running.child.stdout.take().context("git has no output")?);
        Ok(Self { output, running })
    }

    pub fn read(&mut self, id: &str) -> Result<Vec<u8>> {
        self.read_start(id, u64::MAX)
    }

    /// At most the first `limit` bytes.
    pub fn read_start(&mut self, id: &str, limit: u64) -> Result<Vec<u8>> {
        self.running.allow(Some(LOCAL_DEADLINE));
        let bytes = self.ask(id, limit);
        self.running.allow(None);
        bytes.with_context(|| format!("git cannot read object {id}"))
    }

    fn ask(&mut self, id: &str, limit: u64) -> Result<Vec<u8>> {
        self.running.child.stdin.as_mut().context("git has no input")?.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let size: u64 = header.split_whitespace().nth(2).context("it is missing")?.parse()?;
        let mut object = (&mut self.output).take(size + 1);
        let mut bytes = Vec::new();
        (&mut object).take(size.min(limit)).read_to_end(&mut bytes)?;
        std::io::copy(&mut object, &mut std::io::sink())?;
        ensure!(object.limit() == 0, "it is cut short");
        Ok(bytes)
    }
}

/// The regular files of one commit, under their paths in NFC.
pub struct CommitFiles {
    ids: BTreeMap<String, String>,
    blobs: ObjectReader,
}

/// `dir` may be a subfolder of the repository. Paths are relative to it.
pub fn files_at(dir: &Path, commit: &str) -> Result<CommitFiles> {
    let files = tree(Git::at(dir), commit)?.into_iter().filter(|(_, entry)| entry.is_file());
    let ids = files.filter_map(|(path, entry)| Some((str::from_utf8(&path).ok()?.nfc().collect(), entry.id)));
    Ok(CommitFiles { ids: ids.collect(), blobs: ObjectReader::open(Git::at(dir))? })
}

/// The files before and after a move of `HEAD`.
pub struct Checkout {
    pub left: CommitFiles,
    pub reached: CommitFiles,
}

/// The latest move of `HEAD`, unless it was to a commit that the one before builds on.
pub fn forward_checkout(dir: &Path) -> Result<Option<Checkout>> {
    if Git::at(dir).args(["rev-list", "--max-count=1", "HEAD@{1}..HEAD", "--"]).bytes()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(Checkout { left: files_at(dir, "HEAD@{1}")?, reached: files_at(dir, "HEAD")? }))
}

impl CommitFiles {
    pub fn paths(&self) -> Vec<String> {
        self.ids.keys().cloned().collect()
    }

    pub fn read(&mut self, path: &str) -> Option<Vec<u8>> {
        self.blobs.read(self.ids.get(path)?).ok()
    }
}
