//! Gives every chunk its vector, newest notes first.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use brain_encoder::{Encoder, Vector, Workload};
use serde::Serialize;

use super::vector_file::{self, EmbeddedVersion, Label, VectorWriter};
use super::{chunks, files};
use crate::embedder::{self, Model};
use crate::home::Home;
use crate::memory::markdown::outline::Outline;
use crate::memory::searching::index::{self, IndexedNote};
use crate::memory::{Memory, content_hash, searched_text, state};

/// This many texts are embedded between two writes. It is the most that a kill loses: under a second's work.
const BATCH: usize = 16;
/// A long job looks at the vault again this often, so that a new note does not wait for all the old ones.
const LOOK_AGAIN: Duration = Duration::from_secs(60);
/// Bounds the time for a chunk of rare characters, each of which is a token. An ordinary one has 150 to 250.
const MOST_TOKENS: usize = 384;

/// Held by the process that writes the chunks' vectors.
const WRITING: &str = "vectors";
/// Held by a process that a person waits for. One in the background then stops.
const WANTED: &str = "vectors-wanted";

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// A person waits, so every core works.
    Now,
    /// One core, and only while no other process does the job.
    Background,
}

/// How many of the notes have all their vectors.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Coverage {
    pub embedded: usize,
    pub notes: usize,
}

/// Loads the model when the first text comes, since most runs find that every vector is there.
struct LazyEncoder<'a> {
    home: &'a Home,
    model: &'a Model,
    urgency: Urgency,
    opened: Option<Encoder>,
}

impl LazyEncoder<'_> {
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vector>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workload = Workload::ManyTexts { threads: if self.urgency == Urgency::Now { cores } else { 1 } };
        let open = || self.model.open(self.home, workload);
        let encoder = match &mut self.opened {
            Some(encoder) => encoder,
            closed => closed.insert(open().or_else(|_| embedder::prepare(self.home).and_then(|_| open()))?),
        };
        Ok(encoder.encode(texts, MOST_TOKENS)?.iter().map(|values| Vector::new(values)).collect())
    }
}

/// The right to write the chunks' vectors, until it is dropped.
struct WriteLock {
    _writing: File,
    wanted: File,
    urgency: Urgency,
}

impl WriteLock {
    /// None if the job is for the background, and another process has it.
    fn take(home: &Home, urgency: Urgency) -> Result<Option<Self>> {
        let (writing, wanted) = (state::open_lock(home, WRITING)?, state::open_lock(home, WANTED)?);
        match urgency {
            Urgency::Now => wanted.lock().and_then(|()| writing.lock())?,
            Urgency::Background if writing.try_lock().is_err() => return Ok(None),
            Urgency::Background => {}
        }
        Ok(Some(Self { _writing: writing, wanted, urgency }))
    }

    fn must_give_way(&self) -> bool {
        self.urgency == Urgency::Background && self.wanted.try_lock().map(|()| self.wanted.unlock()).is_err()
    }
}

/// Whether a process in the background would have work, and none is at it.
pub fn is_due(home: &Home, notes: &[IndexedNote]) -> bool {
    let is_behind = match Model::ready(home) {
        Some(model) => !files::is_caught_up(home, &model, notes),
        None => embedder::is_unchecked(home),
    };
    is_behind && state::open_lock(home, WRITING).is_ok_and(|writing| writing.try_lock().is_ok())
}

/// Returns once every chunk has its vector, unless it gives way to another process. None if there is no model.
pub fn make_vectors(memory: &Memory, urgency: Urgency, progress: &mut dyn FnMut(Coverage)) -> Result<Option<Coverage>> {
    let Some(turn) = WriteLock::take(&memory.home, urgency)? else { return Ok(None) };
    while let Some(model) = Model::prepared(&memory.home)? {
        let mut pass = Pass::begin(memory, &model, &turn)?;
        let outcome = pass.run(progress);
        // After a purge, or if the model was removed, there is nowhere to write and all begins anew.
        let is_void = pass.writer.is_removed();
        match outcome {
            Ok(Some(notes)) if !is_void => return pass.finish(&notes).map(Some),
            Err(error) if !is_void => return Err(error).context("cannot make the vectors"),
            _ if turn.must_give_way() => break,
            _ => {}
        }
    }
    Ok(None)
}

pub fn coverage(memory: &Memory, model: &Model) -> Result<Coverage> {
    let (notes, mut labels) = (index::snapshot(memory, &[], None)?.notes, Vec::new());
    if let Ok(file) = File::open(files::of_chunks(&memory.home, model)) {
        vector_file::scan(&file, model.width, |record| labels.extend(record.sound_label()))?;
    }
    Ok(StoredChunks::of(&labels).coverage(&notes))
}

/// Which chunks of each version of a note have a record.
struct StoredChunks(HashMap<EmbeddedVersion, (u32, HashSet<u64>)>);

impl StoredChunks {
    fn of<'a>(labels: impl IntoIterator<Item = &'a Label>) -> Self {
        let mut held: HashMap<_, (_, HashSet<_>)> = HashMap::new();
        for label in labels {
            held.entry(label.note).or_insert((label.of, HashSet::new())).1.insert(label.chunk);
        }
        Self(held)
    }

    fn has(&self, label: &Label) -> bool {
        self.0.get(&label.note).is_some_and(|(_, chunks)| chunks.contains(&label.chunk))
    }

    fn lacking<'a>(&self, notes: &'a [IndexedNote]) -> Vec<&'a IndexedNote> {
        let is_done =
            |note| self.0.get(&files::version_of(note)).is_some_and(|(of, chunks)| chunks.len() >= *of as usize);
        notes.iter().filter(|note| files::needs_vectors(note) && !is_done(note)).collect()
    }

    fn coverage(&self, notes: &[IndexedNote]) -> Coverage {
        let all = notes.iter().filter(|note| files::needs_vectors(note)).count();
        Coverage { embedded: all - self.lacking(notes).len(), notes: all }
    }
}

/// One walk over the notes that lack vectors.
struct Pass<'a> {
    memory: &'a Memory,
    turn: &'a WriteLock,
    encoder: LazyEncoder<'a>,
    writer: VectorWriter,
}

impl<'a> Pass<'a> {
    /// The file is opened before any note is read, so that text which a purge has erased cannot get into a later file.
    fn begin(memory: &'a Memory, model: &'a Model, turn: &'a WriteLock) -> Result<Self> {
        let (home, path) = (&memory.home, files::of_chunks(&memory.home, model));
        let writer =
            files::remove_those_of_other_models(home, model).and_then(|()| VectorWriter::open(&path, model.width));
        let writer = writer.with_context(|| format!("cannot keep the vectors in {}", path.display()))?;
        Ok(Self { memory, turn, encoder: LazyEncoder { home, model, urgency: turn.urgency, opened: None }, writer })
    }

    /// The notes that it went through, or none if it broke off.
    fn run(&mut self, progress: &mut dyn FnMut(Coverage)) -> Result<Option<Vec<IndexedNote>>> {
        let (notes, held) = (index::snapshot(self.memory, &[], None)?.notes, StoredChunks::of(self.writer.labels()));
        let (mut lacking, mut coverage) = (held.lacking(&notes), held.coverage(&notes));
        lacking.sort_by_key(|note| std::cmp::Reverse(note.stat.modified));
        let (started, mut batch) = (Instant::now(), Vec::new());
        for note in lacking {
            for chunk in self.chunks_of(note).into_iter().filter(|(label, _)| !held.has(label)) {
                batch.push(chunk);
                if batch.len() == BATCH {
                    self.writer.add(&std::mem::take(&mut batch), |texts| self.encoder.embed(texts))?;
                    progress(coverage);
                    if started.elapsed() > LOOK_AGAIN || self.writer.is_removed() || self.turn.must_give_way() {
                        return Ok(None);
                    }
                }
            }
            coverage.embedded += 1;
        }
        self.writer.add(&batch, |texts| self.encoder.embed(texts))?;
        Ok(Some(notes))
    }

    /// None if the note has changed since the index read it. The next run has it.
    fn chunks_of(&self, note: &IndexedNote) -> Vec<(Label, String)> {
        let bytes = self.memory.folder.read_file(&note.path).unwrap_or_default();
        if content_hash(&bytes) != note.content {
            return Vec::new();
        }
        let text = searched_text(&note.path, &bytes).unwrap_or_default();
        let chunks = chunks::of(&note.path, &Outline::of(&text), note.kind);
        labelled(files::version_of(note), chunks.into_iter().map(|chunk| chunk.text).collect())
    }

    fn finish(self, notes: &[IndexedNote]) -> Result<Coverage> {
        let coverage = StoredChunks::of(self.writer.labels()).coverage(notes);
        let live: HashSet<EmbeddedVersion> = notes.iter().map(files::version_of).collect();
        self.writer.compact(|label| live.contains(&label.note))?;
        files::record_caught_up(&self.memory.home, self.encoder.model, notes)?;
        Ok(coverage)
    }
}

/// Each different text once.
fn labelled(note: EmbeddedVersion, mut texts: Vec<String>) -> Vec<(Label, String)> {
    texts.sort_unstable();
    texts.dedup();
    let of = texts.len() as u32;
    texts.into_iter().map(|text| (Label::new(note, &text, of), text)).collect()
}
