//! Brings in the sessions that Claude Code still keeps.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::ClaudeFiles;
use super::transcript;
use crate::agents::scope::scope;
use crate::home::Home;
use crate::memory::{Imported, Importer};

/// The oldest first, so that a session comes before its forks. Sub-agents' files lie deeper, and are left out.
pub fn transcripts() -> Result<Vec<PathBuf>> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = inside(ClaudeFiles::locate()?.dir.join("projects")).flat_map(inside);
    let mut files: Vec<PathBuf> =
        files.filter(|file| file.extension().is_some_and(|end| end == "jsonl") && file.is_file()).collect();
    files.sort_by_cached_key(|file| {
        (fs::metadata(file).and_then(|file| file.created().or(file.modified())).ok(), file.clone())
    });
    Ok(files)
}

/// `progress` is told how many transcripts are done, and how many there are.
pub fn import(home: &Home, dry_run: bool, mut progress: impl FnMut(usize, usize)) -> Result<Imported> {
    let (files, wired) = (transcripts()?, crate::agents::wired(&super::AGENT));
    let mut importer = Importer::new(home, dry_run)?;
    let (mut seen, mut scopes) = (HashSet::new(), HashMap::new());
    for (done, file) in files.iter().enumerate() {
        progress(done, files.len());
        let mut in_doubt = None;
        let is_captured = |start: &Path, cwd: &Path| {
            let known = scopes.entry((start.to_owned(), cwd.to_owned()));
            *known.or_insert_with(|| {
                scope(home, &wired, start, cwd)
                    .map_err(|error| in_doubt = Some(error))
                    .is_ok_and(|scope| scope.captured)
            })
        };
        let id = file.file_stem().unwrap_or_default().to_string_lossy();
        let read =
            File::open(file).and_then(|opened| transcript::read(&id, BufReader::new(opened), &mut seen, is_captured));
        in_doubt.map_or(Ok(()), Err)?;
        let added = read.map_err(Into::into).and_then(|read| {
            importer.report.unreadable_rows += read.unreadable_rows;
            importer.report.excluded += usize::from(read.has_excluded && read.session.turns.ready.is_empty());
            importer.add(read.session)
        });
        let failure = added.with_context(|| format!("cannot import {}", file.display())).err();
        importer.report.failures.extend(failure.map(|error| format!("{error:#}")));
    }
    Ok(importer.report)
}
