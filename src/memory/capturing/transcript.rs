//! Reads the file that an agent keeps of a session, one JSON value a line. Hooks read what is new, and import all of it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::steps::Step;
use crate::loose_json::without_lone_surrogates;

/// A hook reads no more than this, from the end. Such a turn is nearly all tool output.
const LONGEST_TURN_BYTES: u64 = 16 << 20;
const LONGEST_FIRST_ROW_BYTES: u64 = 256 << 10;

/// One agent's format. It is private, so any row may be unknown, and reading may begin at any row.
pub trait RowReader {
    fn read(&mut self, row: &Value) -> Row;
}

pub type NewReader = fn() -> Box<dyn RowReader>;

/// What a row says. Most say nothing, and each field may be absent.
#[derive(Default)]
pub struct Row {
    /// The same in a fork, which repeats its parent's rows.
    pub id: Option<String>,
    pub time: Option<Timestamp>,
    pub session: Option<String>,
    pub cwd: Option<PathBuf>,
    pub branch: Option<String>,
    /// The repository's address.
    pub remote: Option<String>,
    pub steps: Vec<Step>,
}

/// `None` if the line is not JSON. Half a letter costs only itself.
pub fn parse_row(line: &[u8]) -> Option<Value> {
    serde_json::from_str(&without_lone_surrogates(String::from_utf8_lossy(line).trim_start_matches('\u{feff}'))).ok()
}

/// How far the hooks have read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bookmark {
    file: PathBuf,
    offset: u64,
}

impl Bookmark {
    /// At a prompt: what a file holds that is new to us is of earlier turns. Only its first row, which says who has
    /// started the session, is read.
    pub fn open_at_end(&mut self, file: &Path, reader: NewReader) -> Vec<Step> {
        if self.file == file {
            return Vec::new();
        }
        *self = Self { file: file.to_owned(), offset: length(file).unwrap_or(0) };
        let first = rows(file, 0, self.offset.min(LONGEST_FIRST_ROW_BYTES)).ok().and_then(|mut rows| rows.next());
        let steps = first.and_then(|line| parse_row(&line)).map(|row| reader().read(&row).steps).unwrap_or_default();
        steps.into_iter().filter(|step| *step == Step::Unattended).collect()
    }

    /// The steps since the last call. A file that is absent or unreadable has none, and a torn last row waits.
    pub fn read_on(&mut self, file: &Path, reader: NewReader) -> Vec<Step> {
        let Some(end) = length(file) else { return Vec::new() };
        let is_known = self.file == file && self.offset <= end;
        let start = if is_known { self.offset } else { 0 }.max(end.saturating_sub(LONGEST_TURN_BYTES));
        let Ok(lines) = rows(file, start, end) else { return Vec::new() };
        *self = Self { file: file.to_owned(), offset: start };
        let (mut reader, mut steps) = (reader(), Vec::new());
        for line in lines {
            let row = parse_row(&line);
            if row.is_some() || line.ends_with(b"\n") {
                self.offset += line.len() as u64;
            }
            steps.extend(row.into_iter().flat_map(|row| reader.read(&row).steps));
        }
        if !is_known {
            // No hook saw this turn begin, so only the last one in the file is taken for it.
            steps.drain(..steps.iter().rposition(|step| matches!(step, Step::Started(_))).unwrap_or(steps.len()));
        }
        steps
    }
}

/// `None` for anything but a plain file, since opening a pipe may never return.
fn length(file: &Path) -> Option<u64> {
    fs::metadata(file).ok().filter(fs::Metadata::is_file).map(|file| file.len())
}

fn rows(file: &Path, start: u64, end: u64) -> io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let mut file = if start < end { File::open(file)? } else { return Err(io::ErrorKind::UnexpectedEof.into()) };
    file.seek(SeekFrom::Start(start))?;
    let mut file = BufReader::new(file.take(end - start));
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).ok().filter(|&count| count > 0).map(|_| line)
    }))
}
