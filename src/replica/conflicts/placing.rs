//! Where in its note a conflict stands, and what its versions are if they are whole files.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::deciding::find_open;
use super::list;
use crate::conflict::{ConflictKind, Finder};
use crate::note::{BlobRef, State};
use crate::replica::core::Core;
use crate::replica::merging::listing::Cause;
use crate::text::markdown::heading_level;
use crate::text::plain_lines;

const CONTEXT_LINES: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Surroundings {
    /// Counted from 1. `None` unless the conflict is in one place of a text.
    pub line: Option<usize>,
    /// The nearest heading above, if that is not among the lines `above`.
    pub heading: Option<String>,
    pub above: String,
    pub below: String,
    /// One for each version, if they are of the file as a whole.
    pub files: Vec<WholeFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum WholeFile {
    /// `was` is the text that the other device deleted, if it did.
    Text {
        text: String,
        was: Option<String>,
    },
    Blob(BlobRef),
    Deleted,
}

/// In the order of `ids`.
pub fn surroundings(core: &mut Core, ids: &[String]) -> Result<Vec<Surroundings>> {
    let open = list(core)?;
    let of_one = |id: &String| {
        let found = open.iter().find(|open| open.listed.id == *id && open.listed.kind != ConflictKind::Name);
        let Some(&note) = found.and_then(|open| open.notes.first()) else { return Ok(Surroundings::default()) };
        let document = core.sound_document(note)?;
        let ((conflict, cause), text) =
            (find_open(&document, note, id).context("the conflict has changed")?, document.text());
        let finder = Finder::new(&text);
        Ok(match cause {
            Cause::Lines => around(&text, &finder.find(&conflict).unwrap_or_default()),
            // Its lines may lie anywhere, so only one that stands once says where.
            Cause::Notice(..) => {
                let lines = conflict.versions.iter().flat_map(|version| plain_lines(&version.text));
                let line = lines.filter_map(|line| <[usize; 1]>::try_from(finder.rows_of(line)).ok()).min();
                Surroundings { line: line.map(|[row]| row + 1), ..Surroundings::default() }
            }
            Cause::States(states) => {
                let deletion = conflict.versions.iter().zip(&states).find(|(_, state)| **state == State::Gone);
                let was =
                    deletion.and_then(|(answer, _)| Some(document.at(&document.change(answer.by)?.parents).text()));
                let whole = |state: State| match state {
                    State::Text => WholeFile::Text { text: text.clone(), was: was.clone() },
                    State::Blob(blob) => WholeFile::Blob(blob),
                    State::Gone | State::Merged(_) => WholeFile::Deleted,
                };
                Surroundings { files: states.into_iter().map(whole).collect(), ..Surroundings::default() }
            }
        })
    };
    ids.iter().map(of_one).collect()
}

fn around(text: &str, rows: &[usize]) -> Surroundings {
    let Some((&first, &last)) = rows.iter().min().zip(rows.iter().max()) else { return Surroundings::default() };
    let lines = Vec::from_iter(plain_lines(text));
    let (start, end) = (first.saturating_sub(CONTEXT_LINES), (last + 1).min(lines.len()));
    let joined = |lines: &[&str]| lines.join("\n").trim_matches('\n').to_owned();
    let heading = (0..first).rfind(|row| heading_level(lines[*row]).is_some()).filter(|row| *row < start);
    Surroundings {
        line: Some(first + 1),
        heading: heading.map(|row| lines[row].to_owned()),
        above: joined(&lines[start..first]),
        below: joined(&lines[end..lines.len().min(end + CONTEXT_LINES)]),
        files: Vec::new(),
    }
}
