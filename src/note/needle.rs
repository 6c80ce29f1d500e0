//! A text that is to be removed from everywhere, and how to find it.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Result, ensure};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::change::{Register, Target};
use super::history::meta::Spot;
use super::{Change, Document, NotePath};
use crate::text::plain_lines;

/// Anything shorter is a part of ordinary words and numbers, and a purge cannot be undone.
const FEWEST_CHARACTERS: usize = 4;
/// Several times the longest private key.
pub const MAX_NEEDLE_BYTES: usize = 16 << 10;
const PIECE_BYTES: usize = 1 << 20;

/// Its lines match whatever their line ends and indentation, inside a quotation, and inside a JSON string.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Needle {
    lines: Vec<String>,
    pattern: Regex,
}

impl fmt::Debug for Needle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Needle(..)")
    }
}

impl PartialEq for Needle {
    fn eq(&self, other: &Self) -> bool {
        self.lines == other.lines
    }
}

impl From<Needle> for String {
    fn from(needle: Needle) -> Self {
        needle.lines.join("\n")
    }
}

impl TryFrom<String> for Needle {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        ensure!(text.len() <= MAX_NEEDLE_BYTES, "that text is over {} KiB; purge it in parts", MAX_NEEDLE_BYTES >> 10);
        let lines: Vec<String> =
            plain_lines(&text).map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
        ensure!(
            lines.concat().chars().count() >= FEWEST_CHARACTERS,
            "give a text of at least {FEWEST_CHARACTERS} characters; a shorter one would be cut out of other words too"
        );
        let either_spelling = |line: &String| {
            let quoted = Value::from(line.as_str()).to_string();
            format!("(?:{}|{})", regex::escape(&quoted[1..quoted.len() - 1]), regex::escape(line))
        };
        let line_break = r"(?:[ \t\r]*\n|(?:\\r)?\\n)(?:[ \t\r\n>]|\\n)*";
        let pattern = Regex::new(&lines.iter().map(either_spelling).collect::<Vec<_>>().join(line_break));
        // The crate's own error would quote the secret.
        Ok(Self { pattern: pattern.map_err(|_| anyhow::anyhow!("that text is too long; purge it in parts"))?, lines })
    }
}

impl Needle {
    pub fn is_in(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.pattern.is_match(bytes.as_ref())
    }

    pub fn is_in_stream(&self, mut content: impl Read) -> io::Result<bool> {
        let mut window = Vec::new();
        while content.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut window)? > 0 {
            if self.is_in(&window) {
                return Ok(true);
            }
            // Escapes and quotation marks make a match longer than the needle.
            window.drain(..window.len().saturating_sub(8 * MAX_NEEDLE_BYTES));
        }
        Ok(false)
    }

    pub fn removed_from(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        // What is left on both sides may join to spell it again.
        while self.is_in(&bytes) {
            bytes = self.pattern.replace_all(&bytes, b"").into_owned();
        }
        String::from_utf8(bytes).expect("a match is whole characters")
    }

    /// Each name stays one that every system shows and syncs.
    pub fn removed_from_path(&self, path: &NotePath) -> NotePath {
        if !self.is_in(path.as_str()) {
            return path.clone();
        }
        let mend = |name: &str| match name.trim() {
            name if name.is_empty() || name.starts_with('.') => format!("_{name}"),
            name => name.to_owned(),
        };
        let names: Vec<String> = self.removed_from(path.as_str()).split('/').map(mend).collect();
        NotePath::new(&names.join("/")).unwrap_or_else(|_| path.clone())
    }

    /// Removes it from every string in `value`, and tells whether any held it.
    pub fn remove_from_json(&self, value: &mut Value) -> bool {
        let mut found = false;
        visit_strings(value, &mut |text| {
            if self.is_in(&*text) {
                (*text, found) = (self.removed_from(text), true);
            }
        });
        found
    }
}

fn visit_strings(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_strings(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| visit_strings(field, visit)),
        _ => {}
    }
}

/// The lines and paths that it wrote, each with its operation's number.
fn written(change: &Change) -> impl Iterator<Item = (usize, &str)> {
    let ops = change.ops.iter().enumerate().filter(|(_, op)| op.target != Target::Register(Register::State));
    ops.filter_map(|(at, op)| Some((at, op.value.as_deref()?)))
}

/// Whether its message quotes the needle, as a notice does. The message's ids are no quotations.
fn quotes(change: &Change, needle: &Needle) -> bool {
    let is_id = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (mut message, mut found) = (serde_json::to_value(&change.meta).unwrap_or_default(), false);
    visit_strings(&mut message, &mut |text| found |= !is_id(text) && needle.is_in(&*text));
    found
}

impl Needle {
    /// Whether any version or path of the note holds the needle. Blobs are not looked into.
    pub fn is_in_history(&self, document: &Document) -> bool {
        let holds = |change: &Change| written(change).any(|(_, text)| self.is_in(text)) || quotes(change, self);
        document.changes().iter().any(|change| holds(change))
            || self.locate(document).is_some()
            || self.is_in(document.text())
    }

    /// Where each of the needle's lines was first written.
    pub fn locate(&self, document: &Document) -> Option<Vec<Spot>> {
        let spot = |line: &String| {
            document.changes().iter().find_map(|change| {
                let (op, start) = written(change).find_map(|(op, text)| Some((op, text.find(line.as_str())?)))?;
                Some(Spot { change: change.id, op, start, end: start + line.len() })
            })
        };
        self.lines.iter().map(spot).collect()
    }

    /// The needle that was [located](Self::locate) there, if this history has those changes.
    pub fn at(document: &Document, spots: &[Spot]) -> Option<Self> {
        let line = |spot: &Spot| {
            let change = document.changes().iter().find(|change| change.id == spot.change)?;
            change.ops.get(spot.op)?.value.as_deref()?.get(spot.start..spot.end)
        };
        spots.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n").try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needle(text: &str) -> Needle {
        text.to_owned().try_into().unwrap()
    }

    #[test]
    fn it_is_found_however_its_lines_were_saved() {
        let key = needle("\u{feff}BEGIN\r\nab+/c\r\nEND\r\n");
        for text in ["(BEGIN\nab+/c\nEND)", "(BEGIN\r\n> ab+/c\r\n>   END)", r"(BEGIN\nab+/c\nEND)"] {
            assert_eq!(key.removed_from(text), "()");
        }
        assert_eq!(needle(r#"pa"s\s"#).removed_from(r#"{"text": "pa\"s\\s"}"#), r#"{"text": ""}"#);
        assert_eq!(needle("пароль").removed_from("папарольроль!"), "!");
    }

    #[test]
    fn it_is_found_across_two_pieces_of_a_stream() {
        let bytes = [&vec![0xff; PIECE_BYTES - 3][..], b"hunter2"].concat();
        assert!(needle("hunter2").is_in_stream(&bytes[..]).unwrap());
        assert!(!needle("hunter3").is_in_stream(&bytes[..]).unwrap());
    }

    #[test]
    fn a_name_that_was_only_the_secret_stays_visible() {
        let path = NotePath::new("hunter2/hunter2.md").unwrap();
        assert_eq!(needle("hunter2").removed_from_path(&path).as_str(), "_/_.md");
    }
}
