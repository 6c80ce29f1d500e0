//! Brings in the sessions that an agent still keeps.

mod worktrees;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::agent::Agent;
use super::scope::{Wired, scope};
use crate::home::Home;
use crate::memory::{Imported, Importer, PastSession, Replay, parse_row};

/// The oldest first, so that a session comes before its forks.
pub fn transcripts(agent: &Agent) -> Result<Vec<PathBuf>> {
    let mut files = agent.kept_transcripts.map_or(Ok(Vec::new()), |list| list())?;
    files.sort_by_cached_key(|file| {
        (fs::metadata(file).and_then(|file| file.created().or(file.modified())).ok(), file.clone())
    });
    Ok(files)
}

/// `progress` is told how much is done, and how much there is.
pub fn import(
    home: &Home,
    agent: &'static Agent,
    dry_run: bool,
    mut progress: impl FnMut(usize, usize),
) -> Result<Imported> {
    let (files, mut importer) = (transcripts(agent)?, Importer::new(home, dry_run)?);
    let mut reading = Reading::new(home, agent);
    let mut sessions = Vec::new();
    for (done, file) in files.iter().enumerate() {
        progress(done, files.len() * 2);
        match reading.read(file, &mut importer.report) {
            Ok(session) => sessions.push((file, session)),
            Err(error) => importer.report.failures.push(format!("cannot import {}: {error:#}", file.display())),
        }
    }
    // Which repository a folder was a worktree of shows only beside the other sessions' folders.
    let repositories = worktrees::Repositories::of(sessions.iter().map(|(_, session)| session));
    for (done, (file, mut session)) in sessions.into_iter().enumerate() {
        progress(files.len() + done, files.len() * 2);
        session.project_folder = repositories.folder_of(&session);
        if !session.entries.is_empty() && !reading.is_captured(&session.project_folder, &session.project_folder)? {
            importer.report.excluded += 1;
            continue;
        }
        let failure = importer.add(session).with_context(|| format!("cannot import {}", file.display())).err();
        importer.report.failures.extend(failure.map(|error| format!("{error:#}")));
    }
    Ok(importer.report)
}

struct Reading<'a> {
    home: &'a Home,
    agent: &'static Agent,
    wired: Wired,
    /// The rows of the transcripts read before, which a fork repeats.
    seen: HashSet<String>,
    captured: HashMap<(PathBuf, PathBuf), bool>,
}

impl<'a> Reading<'a> {
    fn new(home: &'a Home, agent: &'static Agent) -> Self {
        Self { home, agent, wired: super::wired(agent), seen: HashSet::new(), captured: HashMap::new() }
    }

    /// For a session that started in `start`, while it works in `cwd`.
    fn is_captured(&mut self, start: &Path, cwd: &Path) -> Result<bool> {
        let places = (start.to_owned(), cwd.to_owned());
        if let Some(&known) = self.captured.get(&places) {
            return Ok(known);
        }
        Ok(*self.captured.entry(places).or_insert(scope(self.home, &self.wired, start, cwd)?.captured))
    }

    fn read(&mut self, file: &Path, report: &mut Imported) -> Result<PastSession> {
        let mut reader = self.agent.transcript_reader.context("its format is not known")?();
        let (mut past, mut replay) =
            (PastSession { agent: self.agent.name, ..PastSession::default() }, Replay::default());
        let (mut cwd, mut has_excluded) = (None::<PathBuf>, false);
        for line in BufReader::new(open(file)?).split(b'\n') {
            let line = line?;
            let Some(row) = parse_row(&line).map(|row| reader.read(&row)) else {
                report.unreadable_rows += usize::from(!line.trim_ascii().is_empty());
                continue;
            };
            // A fork's own first row comes before its parent's.
            if past.id.is_empty() {
                past.id = row.session.unwrap_or_default();
            }
            cwd = row.cwd.or(cwd);
            (past.branch, past.remote) = (row.branch.or(past.branch), row.remote.or(past.remote));
            if row.steps.is_empty() {
                continue;
            }
            let (Some(time), Some(cwd)) = (row.time, &cwd) else {
                report.unreadable_rows += 1;
                continue;
            };
            if past.cwd.as_os_str().is_empty() {
                past.cwd.clone_from(cwd);
            }
            let is_repeated = row.id.is_some_and(|id| !self.seen.insert(id));
            let is_excluded = !is_repeated && !self.is_captured(&past.cwd, cwd)?;
            has_excluded |= is_excluded;
            for step in row.steps {
                if is_repeated || is_excluded { replay.overhear(&step) } else { replay.play(step, time) }
            }
        }
        if past.id.is_empty() {
            past.id = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        past.entries = replay.finish();
        report.excluded += usize::from(has_excluded && past.entries.is_empty());
        Ok(past)
    }
}

fn open(file: &Path) -> Result<Box<dyn Read>> {
    let opened = File::open(file)?;
    Ok(match file.extension().is_some_and(|end| end == "zst") {
        true => Box::new(ruzstd::decoding::StreamingDecoder::new(BufReader::new(opened))?),
        false => Box::new(opened),
    })
}
