//! A text as words and punctuation. Spaces, line breaks, list and quote marks and cell bars are only the gaps between them.

use std::cell::OnceCell;
use std::ops::Range;

use crate::note::line_end::split_end;
use crate::note::merge::markdown::{code_lines, heading_level, is_table_row, split_marker, without_number};
use crate::note::merge::words;

pub struct Token {
    pub span: Range<usize>,
    pub line: usize,
    pub sentence: usize,
    /// Equal for two tokens that differ at most in the case of their first letter.
    pub key: u64,
    pub is_word: bool,
}

pub struct Passage {
    /// Every line with a line feed after it.
    pub text: String,
    pub tokens: Vec<Token>,
    pub is_code: Vec<bool>,
    /// For each line and for the end, where it starts in the text and among the tokens.
    starts: Vec<usize>,
    first_tokens: Vec<usize>,
    /// For each line, the tokens with which its phrases start.
    phrases: Vec<OnceCell<Vec<usize>>>,
}

/// What stands between two tokens.
#[derive(Clone, PartialEq)]
pub enum Gap {
    /// Nothing, spaces, or a line break within a paragraph.
    Soft,
    Cell,
    /// The start of another block: whether a blank line comes first, and its marks without number or bullet style.
    Block(bool, String),
}

/// Han, kana, Thai, Lao, Burmese and Khmer have no spaces between words, so each letter counts as one.
fn stands_alone(c: char) -> bool {
    words::is_han(c) || matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

fn continues_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (!c.is_ascii()
            && !stands_alone(c)
            && (c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c)))
}

/// Quick, and the same in every release, which the standard hasher does not promise.
pub fn fingerprint(parts: impl Iterator<Item = u64>) -> u64 {
    parts.fold(0, |all, part| (all.rotate_left(23) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A line's marks, but for what a formatter changes.
pub fn plain_marker(line: &str) -> String {
    without_number(split_marker(split_end(line).0).0).replace(['*', '+'], "-")
}

impl Passage {
    pub fn new(lines: &[impl AsRef<str>]) -> Self {
        let (text, tokens, starts, first_tokens) = Default::default();
        let (is_code, phrases) = (code_lines(lines), vec![OnceCell::new(); lines.len()]);
        let mut passage = Self { text, tokens, is_code, starts, first_tokens, phrases };
        lines.iter().for_each(|line| passage.push_line(line.as_ref()));
        passage.starts.push(passage.text.len());
        passage.first_tokens.push(passage.tokens.len());
        let mut has_ended = false;
        for at in 1..passage.tokens.len() {
            let (last, gap) = (passage.said(at - 1), passage.gap_text(at));
            // Closing quotes and brackets still belong to the sentence.
            let is_full_width = matches!(last, "。" | "！" | "？" | "；");
            has_ended = is_full_width
                || matches!(last, "." | "!" | "?" | "…")
                || (has_ended && !passage.tokens[at - 1].is_word);
            let starts = (has_ended && (!gap.is_empty() || (is_full_width && passage.tokens[at].is_word)))
                || (gap != " " && !gap.is_empty() && passage.gap(at) != Gap::Soft);
            passage.tokens[at].sentence = passage.tokens[at - 1].sentence + usize::from(starts);
            has_ended &= !starts;
        }
        passage
    }

    fn push_line(&mut self, stored: &str) {
        let (line, (marker, content)) = (self.starts.len(), split_marker(split_end(stored).0));
        let (offset, is_row) = (self.text.len() + marker.len(), is_table_row(content));
        self.starts.push(self.text.len());
        self.first_tokens.push(self.tokens.len());
        self.text.extend([stored, "\n"]);
        let mut letters = content.char_indices().peekable();
        while let Some((start, first)) = letters.next() {
            if first.is_whitespace() || (is_row && first == '|') {
                continue;
            }
            let mut end = start + first.len_utf8();
            while let Some((at, next)) = letters.next_if(|(_, next)| continues_word(first) && continues_word(*next)) {
                end = at + next.len_utf8();
            }
            let letters = first.to_lowercase().chain(content[start + first.len_utf8()..end].chars());
            let key = fingerprint(letters.map(u64::from));
            let (span, is_word) = (offset + start..offset + end, first.is_alphanumeric() || stands_alone(first));
            self.tokens.push(Token { span, line, sentence: 0, key, is_word });
        }
    }

    pub fn line_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn line(&self, line: usize) -> &str {
        &self.text[self.starts[line]..self.starts[line + 1] - 1]
    }

    pub fn bytes_of(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    pub fn tokens_of(&self, lines: Range<usize>) -> Range<usize> {
        self.first_tokens[lines.start]..self.first_tokens[lines.end]
    }

    /// All the tokens of the line that this one is in.
    pub fn tokens_beside(&self, token: usize) -> Range<usize> {
        self.tokens_of(self.tokens[token].line..self.tokens[token].line + 1)
    }

    pub fn said(&self, token: usize) -> &str {
        &self.text[self.tokens[token].span.clone()]
    }

    /// From the start of the first of these tokens to the end of the last.
    pub fn span(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].span.start..self.tokens[tokens.end - 1].span.end
    }

    /// The gap before a token, or the one at the end of the text.
    pub fn gap_span(&self, token: usize) -> Range<usize> {
        let start = token.checked_sub(1).map_or(0, |previous| self.tokens[previous].span.end);
        start..self.tokens.get(token).map_or(self.text.len(), |next| next.span.start)
    }

    pub fn gap_text(&self, token: usize) -> &str {
        &self.text[self.gap_span(token)]
    }

    pub fn gap(&self, token: usize) -> Gap {
        let Some([previous, next]) = token.checked_sub(1).and_then(|at| self.tokens.get(at..=token)) else {
            return Gap::Block(true, String::new());
        };
        if previous.line == next.line {
            return if self.gap_text(token).contains('|') { Gap::Cell } else { Gap::Soft };
        }
        let (marker, is_parted) = (plain_marker(self.line(next.line)), next.line > previous.line + 1);
        let is_heading = heading_level(self.line(previous.line)).is_some();
        let continues = marker.trim_matches([' ', '\t', '>']).is_empty() && !self.gap_text(token).contains('|');
        if continues && !is_parted && !is_heading { Gap::Soft } else { Gap::Block(is_parted, marker) }
    }

    pub fn starts_sentence(&self, token: usize) -> bool {
        token == 0 || self.tokens.get(token).is_none_or(|it| it.sentence != self.tokens[token - 1].sentence)
    }

    /// The figure, link, path or word that a token is a part of, which a merge never takes apart.
    pub fn phrase(&self, token: usize) -> Range<usize> {
        let (line, all) = (self.tokens[token].line, self.tokens_beside(token));
        let starts = self.phrases[line].get_or_init(|| {
            let (marker, content) = split_marker(split_end(self.line(line)).0);
            let (mut offset, mut starts) = (self.starts[line] + marker.len(), Vec::new());
            for phrase in words::tokens(content) {
                starts.push(all.start + self.tokens[all.clone()].partition_point(|it| it.span.start < offset));
                offset += phrase.len();
            }
            starts
        });
        let next = starts.partition_point(|&start| start <= token);
        starts[next - 1]..starts.get(next).copied().unwrap_or(all.end)
    }
}
