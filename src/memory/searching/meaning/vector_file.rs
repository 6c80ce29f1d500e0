//! A file of records of one size, each a label and a vector. It only grows, until it is replaced by a copy without the dead ones.
//!
//! So a reader needs no lock, a kill costs at most a part of the last record, and damage costs only the records that it hits.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brain_encoder::Vector;

use super::chunks;
use crate::memory::language::script::Script;
use crate::memory::state::digest;
use crate::platform;

const LABEL_BYTES: usize = 29;
const CHECKSUM_BYTES: usize = 3;
const READ_AT_ONCE: usize = 1 << 17;

/// One version of one note, as hashes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct EmbeddedVersion {
    pub path: u64,
    pub content: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label {
    pub note: EmbeddedVersion,
    /// The [`chunks::key`] of the text.
    pub chunk: u64,
    /// How many different chunks that version has. It is done when as many records are there.
    pub of: u32,
    pub script: Script,
}

impl Label {
    pub fn new(note: EmbeddedVersion, text: &str, of: u32) -> Self {
        Self { note, chunk: chunks::key(text), of, script: Script::of(text) }
    }

    fn record(self, vector: &Vector) -> Vec<u8> {
        let hashes = [self.note.path, self.note.content, self.chunk].map(u64::to_le_bytes);
        let mut record = [hashes.as_flattened(), &self.of.to_le_bytes(), &[self.script as u8], vector.bytes()].concat();
        record.extend(digest::<CHECKSUM_BYTES>(&record));
        record
    }
}

#[derive(Clone, Copy)]
pub struct VectorRecord<'a>(&'a [u8]);

impl<'a> VectorRecord<'a> {
    pub fn label(self) -> Option<Label> {
        let (path, rest) = self.0.split_first_chunk()?;
        let (content, rest) = rest.split_first_chunk()?;
        let (chunk, rest) = rest.split_first_chunk()?;
        let (of, rest) = rest.split_first_chunk()?;
        Some(Label {
            note: EmbeddedVersion { path: u64::from_le_bytes(*path), content: u64::from_le_bytes(*content) },
            chunk: u64::from_le_bytes(*chunk),
            of: u32::from_le_bytes(*of),
            script: *Script::ALL.get(usize::from(*rest.first()?))?,
        })
    }

    pub fn vector(self) -> &'a [u8] {
        &self.0[LABEL_BYTES..self.0.len() - CHECKSUM_BYTES]
    }

    /// Too slow for a search, where a damaged record only fails to match.
    pub fn sound_label(self) -> Option<Label> {
        let (body, sum) = self.0.split_last_chunk::<CHECKSUM_BYTES>()?;
        self.label().filter(|_| digest(body) == *sum)
    }
}

fn record_bytes(width: usize) -> usize {
    LABEL_BYTES + width + CHECKSUM_BYTES
}

/// Every whole record, oldest first.
pub fn scan(file: &File, width: usize, mut each: impl FnMut(VectorRecord)) -> io::Result<()> {
    let (mut reader, mut record) = (BufReader::with_capacity(READ_AT_ONCE, file), vec![0; record_bytes(width)]);
    reader.rewind()?;
    loop {
        match reader.read_exact(&mut record) {
            Ok(()) => each(VectorRecord(&record)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// The file as its one writer holds it. Once a purge has removed the file, whatever is still written goes nowhere.
pub struct VectorWriter {
    path: PathBuf,
    file: File,
    width: usize,
    /// One for each record, in order. None for a damaged one.
    labels: Vec<Option<Label>>,
    /// For each chunk, the place of a record that has its vector.
    places: HashMap<u64, usize>,
}

impl VectorWriter {
    pub fn open(path: &Path, width: usize) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut labels = Vec::new();
        scan(&file, width, |record| labels.push(record.sound_label()))?;
        let places = labels.iter().zip(0..).filter_map(|(label, place)| Some((label.as_ref()?.chunk, place))).collect();
        Ok(Self { path: path.to_owned(), file, width, labels, places })
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.labels.iter().flatten()
    }

    pub fn has(&self, chunk: u64) -> bool {
        self.places.contains_key(&chunk)
    }

    pub fn is_removed(&self) -> bool {
        !self.path.exists()
    }

    pub fn vector(&mut self, chunk: u64) -> Result<Vector> {
        let place = *self.places.get(&chunk).context("a chunk has no vector")?;
        let mut record = vec![0; record_bytes(self.width)];
        self.seek(place)?;
        self.file.read_exact(&mut record)?;
        Ok(Vector::from_bytes(VectorRecord(&record).vector().to_vec()))
    }

    /// Adds a record for each text. `embed` is given those whose vector the file lacks, if there are any.
    pub fn add(&mut self, texts: &[(Label, String)], embed: impl FnOnce(&[&str]) -> Result<Vec<Vector>>) -> Result<()> {
        let lacking = texts.iter().filter(|(label, _)| !self.has(label.chunk));
        let lacking: HashMap<u64, &str> = lacking.map(|(label, text)| (label.chunk, text.as_str())).collect();
        let (keys, lacking): (Vec<u64>, Vec<&str>) = lacking.into_iter().unzip();
        let made = if lacking.is_empty() { Vec::new() } else { embed(&lacking)? };
        let mut made: HashMap<u64, Vector> = keys.into_iter().zip(made).collect();
        for (label, _) in texts {
            let vector = made.remove(&label.chunk).map_or_else(|| self.vector(label.chunk), Ok)?;
            // Not at the file's end, where a kill may have left a part of a record.
            self.seek(self.labels.len())?;
            self.file.write_all(&label.record(&vector))?;
            self.places.insert(label.chunk, self.labels.len());
            self.labels.push(Some(*label));
        }
        Ok(())
    }

    /// Drops the records that are damaged or not live, if they are enough to slow a search down.
    pub fn compact(self, is_live: impl Fn(&Label) -> bool) -> Result<()> {
        let live = self.labels().filter(|label| is_live(label)).count();
        if self.labels.len() - live <= live / 4 || self.is_removed() {
            return Ok(());
        }
        let fresh = self.path.with_extension("new");
        let (mut copy, mut labels, mut written) = (BufWriter::new(File::create(&fresh)?), self.labels.iter(), Ok(()));
        scan(&self.file, self.width, |record| {
            if written.is_ok() && labels.next().and_then(Option::as_ref).is_some_and(&is_live) {
                written = copy.write_all(record.0);
            }
        })?;
        written.and_then(|()| copy.flush())?;
        drop((copy, self.file));
        Ok(platform::when_free(|| fs::rename(&fresh, &self.path))?)
    }

    fn seek(&mut self, place: usize) -> io::Result<u64> {
        self.file.seek(SeekFrom::Start((place * record_bytes(self.width)) as u64))
    }
}
