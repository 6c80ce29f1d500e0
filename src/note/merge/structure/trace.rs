//! Finds where each word of the ancestor stands in one side's text, however that was reshaped. A word whose place is not
//! certain has none.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::passage::{Passage, fingerprint};
use super::{SEAM, line_hunks};
use crate::note::diff::{self, Hunk};
use crate::note::merge::markdown::is_blank;

/// Runs of this many words are looked for: the longer tell repetitive text apart, and two words meet by chance.
const RUNS: [usize; 2] = [6, 3];
/// How many new words may stand between two old ones of a sentence.
const MAX_INSERTED: usize = 20;

pub struct Trace {
    pub side: Passage,
    /// For each token of the ancestor its place in the side, and the reverse.
    pub to: Vec<Option<usize>>,
    pub from: Vec<Option<usize>>,
    /// The stretches of lines that changed. Blank lines do not part them.
    pub stretches: Vec<Hunk>,
    /// For each line of the ancestor, whether the side lacks it.
    pub is_changed: Vec<bool>,
    /// The side's lines from here on are another note's.
    pub seam: Option<usize>,
}

/// The words of one text, without its punctuation.
struct Words<'a> {
    passage: &'a Passage,
    tokens: Vec<usize>,
    is_changed: Vec<bool>,
    partners: Vec<Option<usize>>,
}

impl<'a> Words<'a> {
    fn new(passage: &'a Passage, changed_lines: &[bool]) -> Self {
        let tokens: Vec<usize> = (0..passage.tokens.len()).filter(|&at| passage.tokens[at].is_word).collect();
        let is_changed = tokens.iter().map(|&at| changed_lines[passage.tokens[at].line]).collect();
        Self { passage, partners: vec![None; tokens.len()], tokens, is_changed }
    }

    fn key(&self, word: usize) -> u64 {
        self.passage.tokens[self.tokens[word]].key
    }

    fn line(&self, word: usize) -> usize {
        self.passage.tokens[self.tokens[word]].line
    }

    fn sentence(&self, word: usize) -> usize {
        self.passage.tokens[self.tokens[word]].sentence
    }

    fn is_free(&self, word: usize) -> bool {
        self.partners.get(word) == Some(&None)
    }

    /// The changed words, cut wherever `part` differs.
    fn parts<T: PartialEq>(&self, part: impl Fn(usize) -> T) -> Vec<Range<usize>> {
        let changed: Vec<usize> = (0..self.tokens.len()).filter(|&word| self.is_changed[word]).collect();
        let parts = changed.chunk_by(|&one, &next| one + 1 == next && part(one) == part(next));
        parts.map(|words| words[0]..words[0] + words.len()).collect()
    }

    /// The nearest word on one side of these that has a partner.
    fn placed_beside(&self, words: Range<usize>, after: bool) -> Option<usize> {
        let is_placed = |word: &usize| self.partners[*word].is_some();
        let (before, following) = ((0..words.start).rev(), words.end..self.tokens.len());
        // Bounded, so that a text which was all rewritten stays linear.
        let reach = MAX_INSERTED * MAX_INSERTED;
        if after { following.take(reach).find(is_placed) } else { before.take(reach).find(is_placed) }
    }
}

struct Matching<'a> {
    old: Words<'a>,
    new: Words<'a>,
}

impl Trace {
    pub fn new(base: &Passage, old: &[String], new: &[String]) -> Self {
        let (side, hunks) = (Passage::new(new), line_hunks(old, new));
        let (mut is_changed, mut is_new) = (vec![true; old.len()], vec![true; new.len()]);
        let kept = diff::kept(&hunks, old.len());
        kept.iter().for_each(|&(from, to)| (is_changed[from], is_new[to]) = (false, false));
        let mut matching = Matching { old: Words::new(base, &is_changed), new: Words::new(&side, &is_new) };
        matching.run();
        let (mut to, mut from) = (vec![None; base.tokens.len()], vec![None; side.tokens.len()]);
        let Matching { old: ours, new: theirs } = matching;
        let words =
            ours.partners.iter().zip(&ours.tokens).filter_map(|(it, &token)| Some((token, theirs.tokens[(*it)?])));
        let unchanged =
            kept.iter().flat_map(|&(old, new)| base.tokens_of(old..old + 1).zip(side.tokens_of(new..new + 1)));
        words.chain(unchanged).for_each(|(old, new)| (to[old], from[new]) = (Some(new), Some(old)));

        // Punctuation goes with the word that it touches in its sentence.
        let forward = (1..to.len()).map(|at| (at, -1));
        for (at, step) in forward.chain((1..to.len()).rev().map(|at| (at - 1, 1))) {
            let (token, beside) = (&base.tokens[at], at.wrapping_add_signed(step));
            let Some(place) = to[beside].map(|it| it.wrapping_add_signed(-step)) else { continue };
            let is_same = from.get(place) == Some(&None) && side.tokens[place].key == token.key;
            if is_same && to[at].is_none() && !token.is_word && base.tokens[beside].sentence == token.sentence {
                (to[at], from[place]) = (Some(place), Some(at));
            }
        }
        let mut stretches: Vec<Hunk> = Vec::new();
        for hunk in hunks {
            match stretches.last_mut() {
                Some(last) if old[last.old.end..hunk.old.start].iter().all(|line| is_blank(line) && line != SEAM) => {
                    (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end)
                }
                _ => stretches.push(hunk),
            }
        }
        Self { seam: new.iter().position(|line| line == SEAM), side, to, from, stretches, is_changed }
    }
}

impl Matching<'_> {
    fn run(&mut self) {
        let [old, new] =
            [&self.old, &self.new].map(|it| Vec::from_iter((0..it.tokens.len()).filter(|&at| !it.is_changed[at])));
        old.into_iter().zip(new).for_each(|(old, new)| self.pair(old, new));
        self.pair_unique(self.old.parts(|word| self.old.line(word)), self.new.parts(|word| self.new.line(word)));
        let by_whole_line: Vec<bool> = self.old.partners.iter().map(Option::is_some).collect();
        let sentences = self.old.parts(|word| (self.old.sentence(word), by_whole_line[word]));
        self.pair_unique(sentences.clone(), self.new.parts(|word| self.new.sentence(word)));
        for length in RUNS {
            let windows = |parts: &[Range<usize>]| -> Vec<Range<usize>> {
                let starts = parts.iter().flat_map(|part| part.start..(part.end + 1).saturating_sub(length));
                starts.map(|start| start..start + length).collect()
            };
            self.pair_unique(windows(&sentences), windows(&self.new.parts(|_| ())));
            self.extend(false);
        }
        self.extend(true);

        let mut placed = HashMap::<usize, (usize, usize)>::new();
        for word in (0..self.old.tokens.len()).filter(|&word| self.old.is_changed[word]) {
            let (found, all) = placed.entry(self.old.line(word)).or_default();
            (*found, *all) = (*found + usize::from(!self.old.is_free(word)), *all + 1);
        }
        let mut unsure = Vec::new();
        for sentence in sentences.into_iter().filter(|sentence| !by_whole_line[sentence.start]) {
            let (found, all) = placed[&self.old.line(sentence.start)];
            let sure = self.sure_words(sentence.clone(), found * 4 >= all * 3);
            unsure.extend(sentence.filter(|word| !sure.contains(word)));
        }
        for word in unsure {
            self.old.partners[word].take().into_iter().for_each(|partner| self.new.partners[partner] = None);
        }
    }

    fn pair(&mut self, old: usize, new: usize) {
        (self.old.partners[old], self.new.partners[new]) = (Some(new), Some(old));
    }

    /// Pairs the runs of words that stand once in each text.
    fn pair_unique(&mut self, old: Vec<Range<usize>>, new: Vec<Range<usize>>) {
        if !old.iter().any(|run| self.old.is_free(run.start)) {
            return;
        }
        let key = |words: &Words, run: &Range<usize>| fingerprint(run.clone().map(|word| words.key(word)));
        let mut places = HashMap::<u64, ([usize; 2], &Range<usize>)>::with_capacity(new.len());
        new.iter().for_each(|run| places.entry(key(&self.new, run)).or_insert(([0; 2], run)).0[1] += 1);
        let keys: Vec<u64> = old.iter().map(|run| key(&self.old, run)).collect();
        keys.iter().for_each(|key| places.get_mut(key).into_iter().for_each(|(counts, _)| counts[0] += 1));
        for (run, key) in old.iter().zip(keys) {
            let Some(&([1, 1], place)) = places.get(&key) else { continue };
            let mut pairs = run.clone().zip(place.clone());
            if pairs.all(|(old, new)| {
                self.old.is_free(old) && self.new.is_free(new) && self.old.key(old) == self.new.key(new)
            }) {
                run.clone().zip(place.clone()).for_each(|(old, new)| self.pair(old, new));
            }
        }
    }

    /// Pairs equal words beside those that are paired. Across sentences, the two ends of the text count as paired.
    fn extend(&mut self, across_sentences: bool) {
        let (count, last) = (self.old.tokens.len(), self.new.tokens.len().wrapping_sub(1));
        let forward = (0..count).map(|word| (word, -1, 0));
        for (word, step, edge) in forward.chain((0..count).rev().map(|word| (word, 1, last))) {
            let beside = word.wrapping_add_signed(step);
            let place = match self.old.partners.get(beside) {
                Some(partner) if across_sentences || self.old.sentence(beside) == self.old.sentence(word) => {
                    partner.map(|partner| partner.wrapping_add_signed(-step))
                }
                Some(_) => None,
                None => across_sentences.then_some(edge),
            };
            if let Some(place) = place.filter(|&place| self.old.is_free(word) && self.new.is_free(place))
                && self.old.key(word) == self.new.key(place)
            {
                self.pair(word, place);
            }
        }
    }

    /// The words of a sentence that are certainly where they were found. One that stayed beside a neighbour may have been
    /// edited. One that stands elsewhere must be whole, and its line must have survived, or it is only a like sentence.
    fn sure_words(&self, sentence: Range<usize>, line_survives: bool) -> Range<usize> {
        let pairs: Vec<(usize, usize)> = sentence.clone().filter_map(|it| Some((it, self.old.partners[it]?))).collect();
        let runs = pairs.chunk_by(|one, next| (one.1 + 1..=one.1 + 1 + MAX_INSERTED).contains(&next.1));
        let Some(run) = runs.max_by_key(|run| run.len()) else { return 0..0 };
        let (words, place) = (run[0].0..run[run.len() - 1].0 + 1, run[0].1..run[run.len() - 1].1 + 1);
        let keeps_neighbour = |after: bool| {
            let neighbour = self.old.placed_beside(sentence.clone(), after).and_then(|word| self.old.partners[word]);
            neighbour == self.new.placed_beside(place.clone(), after)
        };
        let is_added_to =
            |beside: usize, own: usize| self.new.is_free(beside) && self.new.sentence(beside) == self.new.sentence(own);
        let is_whole = run.len() == sentence.len()
            && place.len() == sentence.len()
            && !is_added_to(place.start.wrapping_sub(1), place.start)
            && !is_added_to(place.end, place.end - 1);
        let stayed = || run.len() * 5 >= sentence.len() * 3 && (keeps_neighbour(false) || keeps_neighbour(true));
        if (is_whole && line_survives) || stayed() { words } else { 0..0 }
    }
}
