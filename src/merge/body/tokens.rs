//! Words and punctuation. Spaces, line breaks, list and quote marks and cell bars are only the gaps between them.

use std::ops::Range;

use foldhash::HashMap;

use super::{Body, Kind};
use crate::text::script::is_unspaced;
use crate::text::{sentences, words};

pub struct Token {
    pub bytes: Range<usize>,
    pub line: usize,
    /// Sentences are numbered through the body. A wrapped line does not end one, and any other line does.
    pub sentence: usize,
    /// Equal for equal text.
    pub key: u64,
    pub is_word: bool,
}

/// What stands between two tokens, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GapKind {
    /// Spaces, or nothing.
    Inline,
    /// A line break inside a paragraph.
    Wrap,
    Cell,
    /// The start of another item, row, heading or paragraph.
    Block,
}

impl GapKind {
    /// Whether rewrapping may change it.
    pub fn is_soft(self) -> bool {
        self <= Self::Wrap
    }
}

/// Quick, and the same on every device and in every run, which the standard hasher does not promise.
pub fn fingerprint(parts: impl IntoIterator<Item = u64>) -> u64 {
    let mix = |all: u64, part: u64| (all.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    parts.into_iter().fold(1, mix)
}

/// The token of each run, or `None` for one that stands twice.
pub fn only_places(runs: impl IntoIterator<Item = (u64, usize)>) -> HashMap<u64, Option<usize>> {
    let mut places = HashMap::default();
    for (run, token) in runs {
        places.entry(run).and_modify(|place| *place = None).or_insert(Some(token));
    }
    places
}

fn joins_word(letter: char) -> bool {
    if letter.is_ascii() {
        return letter.is_ascii_alphanumeric();
    }
    !is_unspaced(letter) && (letter.is_alphanumeric() || unicode_normalization::char::is_combining_mark(letter))
}

impl<'a> Body<'a> {
    pub(super) fn read_tokens(&mut self) {
        self.tokens.reserve(self.text.len() / 6);
        for line in 0..self.lines.len() {
            let first = self.tokens.len();
            self.read_line(line);
            let line = &mut self.lines[line];
            line.tokens = first..self.tokens.len();
            line.key = fingerprint(self.tokens[first..].iter().map(|token| token.key).chain(line.own_number()));
        }
        self.number_sentences();
    }

    fn read_line(&mut self, line: usize) {
        let (kind, content) = (self.lines[line].kind, self.lines[line].content());
        let offset = self.lines[line].start + self.lines[line].marker.len();
        if kind == Kind::Delimiter {
            // How many dashes it has is padding.
            let key = fingerprint(content.bytes().filter(|byte| matches!(byte, b'|' | b':')).map(u64::from));
            return self.tokens.push(Token {
                bytes: offset..offset + content.len(),
                line,
                sentence: 0,
                key,
                is_word: false,
            });
        }
        let is_row = kind.is_in_table();
        let mut letters = content.char_indices().peekable();
        while let Some((start, first)) = letters.next() {
            let is_cell_bar = is_row && first == '|' && !content[..start].ends_with('\\');
            if first.is_whitespace() || is_cell_bar {
                continue;
            }
            // A run of one mark, such as `**` or a fence, is one token.
            let is_spelled = joins_word(first);
            let goes_on = |&(_, next): &(usize, char)| {
                if is_spelled { joins_word(next) } else { first.is_ascii() && next == first }
            };
            let mut end = start + first.len_utf8();
            while let Some((at, next)) = letters.next_if(goes_on) {
                end = at + next.len_utf8();
            }
            let key = fingerprint(content[start..end].bytes().map(u64::from));
            let is_word = is_spelled || is_unspaced(first);
            self.tokens.push(Token { bytes: offset + start..offset + end, line, sentence: 0, key, is_word });
        }
    }

    fn number_sentences(&mut self) {
        let mut has_ended = false;
        for at in 1..self.tokens.len() {
            let (previous, token) = (&self.tokens[at - 1], &self.tokens[at]);
            let stop = if previous.is_word { "" } else { self.said(at - 1) };
            let is_full_width_stop = stop == "；" || stop.parse().is_ok_and(sentences::is_full_width_stop);
            // Closing quotes and brackets still belong to the sentence.
            has_ended = is_full_width_stop
                || stop.starts_with(|c| sentences::is_stop(c) || c == '…')
                || (has_ended && !previous.is_word);
            let is_spaced = previous.bytes.end < token.bytes.start || (is_full_width_stop && token.is_word);
            let line = &self.lines[token.line];
            let is_in_one_piece = line.is_code || line.kind == Kind::Row;
            let starts = match previous.line == token.line {
                true => has_ended && is_spaced && !is_in_one_piece,
                false => has_ended || self.gap_kind(at) != GapKind::Wrap,
            };
            self.tokens[at].sentence = previous.sentence + usize::from(starts);
            has_ended &= !starts;
        }
    }

    pub fn said(&self, token: usize) -> &'a str {
        &self.text[self.tokens[token].bytes.clone()]
    }

    /// From the start of the first of these tokens to the end of the last. There must be one.
    pub fn span(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].bytes.start..self.tokens[tokens.end - 1].bytes.end
    }

    pub fn keys(&self, tokens: Range<usize>) -> impl Iterator<Item = u64> + Clone {
        self.tokens[tokens].iter().map(|token| token.key)
    }

    /// The tokens of the sentence with this number.
    pub fn sentence(&self, number: usize) -> Range<usize> {
        let start = self.tokens.partition_point(|token| token.sentence < number);
        start..self.tokens.partition_point(|token| token.sentence <= number)
    }

    /// A fingerprint of every `length` words in a row within one sentence, with the first of them.
    pub fn runs(&self, tokens: Range<usize>, length: usize) -> Vec<(u64, usize)> {
        let words = Vec::from_iter(tokens.filter(|&token| self.tokens[token].is_word));
        let is_in_one_sentence = |run: &&[usize]| self.tokens[run[0]].sentence == self.tokens[run[length - 1]].sentence;
        let keyed = |run: &[usize]| (fingerprint(run.iter().map(|&word| self.tokens[word].key)), run[0]);
        words.windows(length).filter(is_in_one_sentence).map(keyed).collect()
    }

    pub fn count_words(&self, tokens: Range<usize>) -> usize {
        self.tokens[tokens].iter().filter(|token| token.is_word).count()
    }

    /// Of the gap before this token. The two ends of the text count as blocks.
    pub fn gap_kind(&self, token: usize) -> GapKind {
        let Some([previous, next]) = token.checked_sub(1).and_then(|at| self.tokens.get(at..=token)) else {
            return GapKind::Block;
        };
        if previous.line == next.line {
            let has_bar = self.text.as_bytes()[previous.bytes.end..next.bytes.start].contains(&b'|');
            if has_bar { GapKind::Cell } else { GapKind::Inline }
        } else if previous.line + 1 == next.line && self.is_wrapped(next.line) {
            GapKind::Wrap
        } else {
            GapKind::Block
        }
    }

    pub fn starts_sentence(&self, token: usize) -> bool {
        token == 0 || self.tokens.get(token).is_none_or(|it| it.sentence != self.tokens[token - 1].sentence)
    }

    /// These tokens, cut where a sentence starts.
    pub fn sentences(&self, tokens: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut start = tokens.start;
        self.tokens[tokens].chunk_by(|one, next| one.sentence == next.sentence).map(move |sentence| {
            start += sentence.len();
            start - sentence.len()..start
        })
    }

    /// The tokens with which the phrases of a line start. A phrase is a figure, link, path, word or Chinese clause.
    pub fn phrase_starts(&self, line: usize) -> Vec<usize> {
        let line = &self.lines[line];
        let (mut offset, mut token, mut starts) = (line.start + line.marker.len(), line.tokens.start, Vec::new());
        for phrase in words::tokens(line.content()) {
            token += self.tokens[token..line.tokens.end].iter().take_while(|it| it.bytes.start < offset).count();
            starts.push(token);
            offset += phrase.len();
        }
        starts
    }
}
