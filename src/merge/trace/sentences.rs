//! Pairs the words of changed lines, a sentence at a time, so that rewrapping and restyling do not hide them.

use std::ops::Range;

use foldhash::HashMap;

use super::lines::is_frame;
use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::pairing::{ChainLink, Pairing, heaviest_chain};
use crate::text::diff::Hunk;

/// Fewer words than this stand together by chance.
const TELLING_WORDS: usize = 3;
/// How many sentences on either hand of its place an edited one is looked for.
const REACH: usize = 12;
/// Where more tokens than this in a row have no sentence in common, it is another text, and no runs are sought in it.
const MAX_REWRITTEN: usize = 40_000;

struct Matcher<'m, 'a> {
    old: &'m Body<'a>,
    new: &'m Body<'a>,
    tokens: &'m mut Pairing,
    /// How often the ancestor has each word.
    frequency: HashMap<u64, usize>,
}

/// `changed` are the stretches of lines between those that kept their place.
pub fn pair_words<'a>(old: &Body<'a>, new: &Body<'a>, changed: &[Hunk], tokens: &mut Pairing) {
    if tokens.heirs.iter().all(Option::is_some) || tokens.origins.iter().all(Option::is_some) {
        return;
    }
    let mut matcher = Matcher { old, new, tokens, frequency: HashMap::default() };
    matcher.pair_equal_sentences();
    let open = matcher.free_sentences(&matcher.tokens.everything()).old;
    if open.is_empty() {
        return;
    }
    old.tokens
        .iter()
        .filter(|token| token.is_word)
        .for_each(|word| *matcher.frequency.entry(word.key).or_default() += 1);
    let in_tokens =
        |lines: &Hunk| Hunk { old: old.tokens_of(lines.old.clone()), new: new.tokens_of(lines.new.clone()) };
    for place in matcher.tokens.openings().into_iter().chain(changed.iter().map(in_tokens)) {
        matcher.pair_edited_sentences(&place);
    }
    for place in matcher.tokens.openings().into_iter().filter(|it| it.old.len() + it.new.len() <= MAX_REWRITTEN) {
        matcher.pair_long_runs(&place);
    }
    open.into_iter().for_each(|sentence| matcher.forget_if_unsure(sentence));
}

/// The sentences, or parts of sentences, that have no partner yet.
struct Free {
    old: Vec<Range<usize>>,
    new: Vec<Range<usize>>,
}

impl Matcher<'_, '_> {
    fn free_sentences(&self, within: &Hunk) -> Free {
        let of = |body: &Body, free: Vec<usize>| {
            let runs = free.chunk_by(|one, next| one + 1 == *next);
            let sentences = runs.flat_map(|run| body.sentences(run[0]..run[0] + run.len()));
            sentences.filter(|sentence| !is_frame(body, body.tokens[sentence.start].line)).collect()
        };
        Free {
            old: of(self.old, self.tokens.free_old(within.old.clone()).collect()),
            new: of(self.new, self.tokens.free_new(within.new.clone()).collect()),
        }
    }

    /// Wherever they stand, so this follows a sentence that has moved.
    fn pair_equal_sentences(&mut self) {
        let Free { old, new } = self.free_sentences(&self.tokens.everything());
        let key = |body: &Body, sentence: &Range<usize>| {
            (body.count_words(sentence.clone()) >= TELLING_WORDS).then(|| fingerprint(body.keys(sentence.clone())))
        };
        let mut sentences = Pairing::new(old.len(), new.len());
        sentences.by_unique_key(|at| key(self.old, &old[at]), |at| key(self.new, &new[at]));
        for (sentence, heir) in old.into_iter().zip(sentences.heirs).filter_map(|(it, heir)| Some((it, heir?))) {
            self.tokens.pair_all(sentence, new[heir].clone());
        }
    }

    /// Only in their place and order. A sentence that is both moved and edited may be another one that is only like it.
    fn pair_edited_sentences(&mut self, place: &Hunk) {
        let Free { mut old, new } = self.free_sentences(place);
        // A word or two that an edit took out of a list item may stand in the next one by chance.
        let is_whole = |part: &Range<usize>| self.old.starts_sentence(part.start) && self.old.starts_sentence(part.end);
        let is_in_list = |part: &Range<usize>| self.old.lines[self.old.tokens[part.start].line].kind == Kind::Item;
        old.retain(|part| !is_in_list(part) || is_whole(part) || self.old.count_words(part.clone()) >= TELLING_WORDS);
        if old.is_empty() || new.is_empty() {
            return;
        }
        let new_words = Vec::from_iter(new.iter().map(|sentence| sorted_words(self.new, sentence)));
        let (mut links, mut linked) = (Vec::new(), Vec::new());
        for (at, sentence) in old.iter().enumerate() {
            let (words, middle) = (sorted_words(self.old, sentence), at * new.len() / old.len());
            let reach = if old.len() < REACH { new.len() } else { REACH };
            // Backwards, so that no chain holds two links of one sentence.
            for position in (middle.saturating_sub(reach)..new.len().min(middle + reach)).rev() {
                if let Some(weight) = self.weight_as_edit(&words, &new_words[position]) {
                    // Of two lines from one template that are equally near, the one that starts alike is the edit.
                    let starts_alike = self.old.tokens[sentence.start].key == self.new.tokens[new[position].start].key;
                    links.push(ChainLink { position, weight: weight + usize::from(starts_alike) });
                    linked.push(Hunk { old: sentence.clone(), new: new[position].clone() });
                }
            }
        }
        for (pair, _) in linked.iter().zip(heaviest_chain(&links)).filter(|(_, is_chosen)| *is_chosen) {
            self.tokens.by_diff(pair, |at| Some(self.old.tokens[at].key), |at| Some(self.new.tokens[at].key));
        }
    }

    /// `None` unless `new` reads as an edit of `old`. A rare word weighs most: a name tells similar tasks apart.
    fn weight_as_edit(&self, old: &[u64], new: &[u64]) -> Option<usize> {
        let (mut shared, mut weight, mut rest) = (0, 0, new);
        for word in old {
            rest = &rest[rest.iter().take_while(|other| *other < word).count()..];
            if rest.first() == Some(word) {
                (shared, weight, rest) = (shared + 1, weight + 1000 / self.frequency[word], &rest[1..]);
            }
        }
        let is_shortened = shared == new.len() && shared >= TELLING_WORDS;
        (shared > 0 && (shared * 2 >= old.len() || is_shortened))
            .then(|| weight + 200 * shared / (old.len() + new.len()))
    }

    /// For what was split or joined in the middle of a sentence, as when bullets without full stops become prose.
    fn pair_long_runs(&mut self, place: &Hunk) {
        let key = |body: &Body, at: usize| (!is_frame(body, body.tokens[at].line)).then_some(body.tokens[at].key);
        let kept = self.tokens.kept_by_diff(place, |at| key(self.old, at), |at| key(self.new, at));
        for run in kept.chunk_by(|one, next| (one.0 + 1, one.1 + 1) == *next) {
            let (old, new) = (run[0].0..run[0].0 + run.len(), run[0].1..run[0].1 + run.len());
            let is_whole =
                |body: &Body, run: &Range<usize>| body.starts_sentence(run.start) && body.starts_sentence(run.end);
            if self.old.count_words(old.clone()) >= TELLING_WORDS
                || is_whole(self.old, &old)
                || is_whole(self.new, &new)
            {
                self.tokens.pair_all(old, new);
            }
        }
    }

    fn forget_if_unsure(&mut self, sentence: Range<usize>) {
        let words = Vec::from_iter(sentence.clone().filter(|&at| self.old.tokens[at].is_word));
        let (kept, gone): (Vec<usize>, Vec<usize>) = words.iter().partition(|&&at| self.tokens.heirs[at].is_some());
        let Some(heir) = kept.first().and_then(|&at| self.tokens.heirs[at]) else { return };
        let is_shortened = || {
            let heir_sentence = self.new.tokens[heir].sentence;
            let line = self.new.lines[self.new.tokens[heir].line].tokens.clone();
            let mut added = self.tokens.free_new(line).map(|at| &self.new.tokens[at]);
            kept.len() >= TELLING_WORDS && !added.any(|token| token.is_word && token.sentence == heir_sentence)
        };
        // "Call Sam about the tent" in the place of "Call Mia about the tent", among other such tasks, is another task.
        let is_own = |at: &usize| self.frequency[&self.old.tokens[*at].key] == 1;
        let is_entry = self.old.lines[self.old.tokens[sentence.start].line].kind == Kind::Item;
        let only_looks_alike =
            is_entry && gone.iter().any(is_own) && !kept.iter().any(is_own) && self.has_like_sibling(&kept);
        // One word that is left of two may well stand in a long new sentence by chance.
        let is_lone_word = kept.len() == 1 && !gone.is_empty() && {
            let added = self.tokens.free_new(self.new.lines[self.new.tokens[heir].line].tokens.clone());
            added.filter(|&at| self.new.tokens[at].is_word).count() > 2 * TELLING_WORDS
        };
        if only_looks_alike || is_lone_word || (kept.len() < gone.len() && !is_shortened()) {
            sentence.for_each(|at| self.tokens.unpair(at));
        }
    }

    /// Whether a line near by has all of these words too.
    fn has_like_sibling(&self, words: &[usize]) -> bool {
        let own = self.old.tokens[words[0]].line;
        let has_all = |line: usize| {
            let keys = self.old.keys(self.old.lines[line].tokens.clone());
            words.iter().take(REACH).all(|&at| keys.clone().any(|key| key == self.old.tokens[at].key))
        };
        (own.saturating_sub(REACH)..self.old.lines.len().min(own + REACH)).filter(|&line| line != own).any(has_all)
    }
}

fn sorted_words(body: &Body, sentence: &Range<usize>) -> Vec<u64> {
    let mut words = Vec::from_iter(body.tokens[sentence.clone()].iter().filter(|it| it.is_word).map(|it| it.key));
    words.sort_unstable();
    words
}
