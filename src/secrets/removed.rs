//! Knows a value again after it was taken out of one text, when a later text repeats it without its label.

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::values::{is_listed, is_mixed, is_name_in_code};
use super::{PRIVATE, REDACTED, Span, credentials, merged, private_spans, replaced};
use crate::random;

/// In bytes. Anything shorter would be found in words that have nothing to do with it.
const SHORTEST: usize = 4;
/// In bytes. What is longer is known by its lines and words.
const LONGEST: usize = 512;
/// Each costs a hash at one place in 256 of every later text. The oldest go first.
const MOST_VALUES: usize = 512;
/// Defaults that everyone knows, and that are the names of things too.
const STOCK: &str =
    "admin default docker example guest localhost minio mysql pass postgres redis root secret test token user";

/// The values taken out of one conversation, as salted hashes. They confirm a right guess, and cannot be read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Removed {
    salt: [u8; 32],
    values: Vec<Fingerprint>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    length: usize,
    /// A hash of the first bytes, cheap enough to try at every place of a text.
    lead: u8,
    hash: u64,
    /// It may be an ordinary word, so it counts only where it is set apart as a value.
    #[serde(default)]
    only_as_value: bool,
}

impl Default for Removed {
    fn default() -> Self {
        Self { salt: random::bytes(), values: Vec::new() }
    }
}

impl Removed {
    /// As [`super::redact`], but also without whatever this and earlier calls have taken out elsewhere.
    pub fn redact(&mut self, text: &str) -> String {
        let private = private_spans(text);
        for span in &private {
            telling_parts(&text[span.clone()]).into_iter().for_each(|part| self.learn(part, false));
        }
        let public = replaced(text, private, PRIVATE);
        let mut spans = credentials(&public);
        for span in &spans {
            let value = &public[span.at.clone()];
            let is_word = value.chars().all(|c| c.is_alphabetic() || " -".contains(c));
            let is_doubtful = !span.sure && (is_name_in_code(value) || is_word && !is_set_as_value(&public, &span.at));
            for line in value.lines() {
                self.learn(line, is_doubtful);
                // As it would stand in an address.
                self.learn(&utf8_percent_encode(line, NON_ALPHANUMERIC).to_string(), is_doubtful);
            }
        }
        spans.extend(self.places_in(&public).map(|at| Span { at, kind: "repeated value", sure: false }));
        replaced(&public, merged(spans).into_iter().map(|span| span.at), REDACTED)
    }

    fn learn(&mut self, value: &str, only_as_value: bool) {
        let is_mark = REDACTED.contains(value) || PRIVATE.contains(value);
        // Code such as `password = user.password` names a variable, which the session will go on talking about.
        let is_variable = value.contains(['.', '_']) && value.to_lowercase().contains("passw") && !is_mixed(value);
        if !(SHORTEST..=LONGEST).contains(&value.len()) || is_mark || is_variable || is_listed(STOCK, value) {
            return;
        }
        let new = Fingerprint {
            length: value.len(),
            lead: self.lead(value.as_bytes()),
            hash: self.hash(value),
            only_as_value,
        };
        if !self.values.contains(&new) {
            self.values.push(new);
            self.values.drain(..self.values.len().saturating_sub(MOST_VALUES));
        }
    }

    fn places_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut by_lead = vec![Vec::new(); 256];
        self.values.iter().for_each(|value| by_lead[usize::from(value.lead)].push(value));
        let leads = text.as_bytes().windows(SHORTEST).take_while(|_| !self.values.is_empty());
        leads.enumerate().filter_map(move |(start, lead)| {
            let ends = by_lead[usize::from(self.lead(lead))].iter().filter_map(|value| {
                let at = start..start + value.length;
                let is_it = self.hash(text.get(at.clone())?) == value.hash && stands_apart(text, &at);
                (is_it && (!value.only_as_value || is_set_as_value(text, &at))).then_some(at.end)
            });
            Some(start..ends.max()?)
        })
    }

    fn lead(&self, bytes: &[u8]) -> u8 {
        let salted = bytes.iter().zip(self.salt).take(SHORTEST);
        salted.fold(0, |lead: u8, (byte, salt)| lead.wrapping_mul(31).wrapping_add(byte ^ salt))
    }

    fn hash(&self, value: &str) -> u64 {
        let hash = blake3::keyed_hash(&self.salt, value.as_bytes());
        u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
    }
}

/// In quotes, assigned, or before the host in an address.
fn is_set_as_value(text: &str, at: &Range<usize>) -> bool {
    let (before, after) = (&text[..at.start], &text[at.end..]);
    before.ends_with(['"', '\'', '`', '«', '“', '„', '「', '=']) || before.ends_with("-p") || after.starts_with('@')
}

/// A word or a number counts only where it is not part of a longer one. A mix of the two counts anywhere.
fn stands_apart(text: &str, at: &Range<usize>) -> bool {
    let value = &text[at.clone()];
    let in_word = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let is_plain = value.chars().all(char::is_alphabetic) || value.chars().all(char::is_numeric);
    !is_plain
        || !value.contains(in_word)
        || !text[..at.start].ends_with(in_word) && !text[at.end..].starts_with(in_word)
}

/// What of a private span would give it away: its clauses, and the numbers, addresses and names in them.
fn telling_parts(span: &str) -> Vec<&str> {
    let clauses = span.split(['<', '>', '\n', ',', ';', '，', '。', '：']).flat_map(|part| part.split(". "));
    let clauses = clauses.flat_map(|part| part.split(": ")).map(|part| part.trim().trim_end_matches('.'));
    let mut parts = Vec::new();
    for clause in clauses.filter(|clause| !is_listed("private /private", clause)).take(MOST_VALUES) {
        let words = clause.split(|c: char| c.is_whitespace() || c >= '\u{2e80}');
        let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).enumerate();
        let is_telling = |&(number, word): &(usize, &str)| {
            word.contains(|c: char| c.is_numeric() || c == '@') || number > 0 && word.contains(char::is_uppercase)
        };
        parts.extend(words.filter(is_telling).map(|(_, word)| word));
        parts.push(clause);
    }
    parts
}
