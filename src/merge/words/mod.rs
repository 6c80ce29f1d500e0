//! Merges two edits of one line, sentence or passage word by word, or declines.
//!
//! `edits` decides whether the two sides' edits of words can stand together. `gaps` then writes them out with the
//! spaces, line breaks and marks that either side gave the text.

mod edits;
mod gaps;

use std::ops::Range;

use super::body::Body;
use super::three::{Sides, Three};
use super::trace::Versions;
use crate::text::diff::Hunk;

/// A stretch of one version: some tokens, and bytes that hold them and may reach further on either hand.
#[derive(Clone)]
pub struct Excerpt<'e, 'a> {
    pub body: &'e Body<'a>,
    pub tokens: Range<usize>,
    pub bytes: Range<usize>,
}

impl<'e, 'a> Excerpt<'e, 'a> {
    /// With their marks. There must be a line.
    pub fn of_lines(body: &'e Body<'a>, lines: Range<usize>) -> Self {
        Self { body, tokens: body.tokens_of(lines.clone()), bytes: body.bytes_of(lines) }
    }

    /// A line without its marks.
    pub fn of_content(body: &'e Body<'a>, line: usize) -> Self {
        let line = &body.lines[line];
        Self { body, tokens: line.tokens.clone(), bytes: line.start + line.marker.len()..line.end() }
    }

    /// There must be a token.
    pub fn of_tokens(body: &'e Body<'a>, tokens: Range<usize>) -> Self {
        Self { body, bytes: body.span(tokens.clone()), tokens }
    }

    pub fn text(&self) -> &'a str {
        &self.body.text[self.bytes.clone()]
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.body.keys(self.tokens.clone()).eq(other.body.keys(other.tokens.clone()))
    }
}

/// `None` where that could lose a word, or state something that neither side said.
pub fn merge_words(versions: &Versions, excerpts: &Three<Excerpt>) -> Option<String> {
    if let Some(text) = excerpts.as_ref().map(Excerpt::text).one_sided() {
        return Some(text.to_owned());
    }
    let within = |side| Hunk { old: excerpts.base.tokens.clone(), new: excerpts[side].tokens.clone() };
    merge_hunks(excerpts, Sides::new(|side| versions.traces[side].edits(within(side))))
}

/// The same, where the caller knows what each side did to the tokens.
pub fn merge_hunks(excerpts: &Three<Excerpt>, hunks: Sides<Vec<Hunk>>) -> Option<String> {
    gaps::write(excerpts, &edits::join(excerpts, hunks)?)
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merges, shows_both};

    #[test]
    fn edits_of_different_words_merge() {
        merges(
            ["Sells tea on Monday.\n", "Sells coffee on Monday.\n", "Sells tea on Friday.\n"],
            "Sells coffee on Friday.\n",
        );
    }

    #[test]
    fn edits_of_neighbouring_words_or_of_one_figure_do_not() {
        shows_both(["Run by Anna Petrova now\n", "Run by Maria Petrova now\n", "Run by Anna Ivanova now\n"]);
        shows_both(["Due on 2026-09-28 at last\n", "Due on 2026-10-28 at last\n", "Due on 2026-09-30 at last\n"]);
        shows_both(["See the old plan now\n", "See [[the old plan]] now\n", "See the new plan now\n"]);
    }

    #[test]
    fn tags_around_a_word_reach_no_further_than_that_word() {
        let texts =
            ["My pay is 100 a month\n", "My pay is <private>100</private> a month\n", "Our pay is 100 a week\n"];
        merges(texts, "Our pay is <private>100</private> a week\n");
    }

    #[test]
    fn an_edit_that_both_made_counts_once_beside_one_that_goes_further() {
        merges(
            ["We ship it soon, they say\n", "We ship it today, they say\n", "We ship it today, all say\n"],
            "We ship it today, all say\n",
        );
        merges(["- woke\n", "- woke up\n", "- woke up early\n"], "- woke up early\n");
    }

    #[test]
    fn one_addition_in_two_places_is_not_doubled() {
        shows_both([
            "Call the bank and the vet\n",
            "Call the bank today and the vet\n",
            "Call the bank and the vet today\n",
        ]);
    }

    #[test]
    fn a_block_id_stays_last() {
        let texts = ["- [ ] Renew it\n", "- [ ] Renew it ^k3x9\n", "- [x] Renew it ✅ 2026-03-02\n"];
        merges(texts, "- [x] Renew it ✅ 2026-03-02 ^k3x9\n");
        shows_both(["Renew it\n", "Renew it ^k3x9\n", "Renew it ^p7q2\n"]);
    }

    #[test]
    fn one_field_of_a_line_is_not_set_twice() {
        shows_both([
            "- [ ] Renew it ⏫ soon\n",
            "- [ ] Renew it 🆔 k3x9 ⏫ soon\n",
            "- [ ] Renew it ⏫ soon 🆔 p7q2\n",
        ]);
        shows_both(["Read Dune and rest\n", "Read [stars:: 4] Dune and rest\n", "Read Dune and rest [stars:: 2]\n"]);
    }
}
