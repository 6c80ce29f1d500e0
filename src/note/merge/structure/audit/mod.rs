//! The last check of a merge, which trusts none of its steps. It counts each word of the ancestor, and each pair of
//! neighbours in a sentence: what both sides kept must stand in the merge once and in its sentence, and the rest not at all.

mod strays;
mod tears;

use foldhash::{HashMap, HashSet};

pub use self::strays::Known;
use super::passage::{Passage, fingerprint};
use crate::note::line_end::split_end;
use crate::note::merge::markdown::{code_lines, is_blank, is_table_row, split_marker};
use crate::note::text::Text;

/// The versions of the text are the ancestor, the two sides and the merge, in that order.
const BASE: usize = 0;
const SIDES: [usize; 2] = [1, 2];
const MERGE: usize = 3;

/// A word, or two that follow each other in a sentence.
#[derive(Clone, Copy)]
struct Run {
    key: u64,
    /// The first and the last.
    tokens: [usize; 2],
}

impl Run {
    fn is_word(&self) -> bool {
        self.tokens[0] == self.tokens[1]
    }

    fn is_in_one_line(&self, passage: &Passage) -> bool {
        passage.tokens[self.tokens[0]].line == passage.tokens[self.tokens[1]].line
    }
}

/// Of one run, for each version.
#[derive(Clone, Copy, Default)]
struct Count {
    times: [u32; 4],
    /// The token at which it starts for the last time.
    places: [u32; 4],
}

pub struct Audit {
    /// Each version without the blocks that they all have alike.
    passages: [Passage; 4],
    runs: [Vec<Run>; 4],
    counts: HashMap<u64, Count>,
}

impl Audit {
    pub fn new([base, one, other]: [&str; 3], merged: &str) -> Self {
        let texts = [base, one, other, merged].map(Text::parse);
        let lines = texts.each_ref().map(|text| Vec::from_iter(text.lines.iter().map(|line| split_end(line).0)));
        let passages = changed_blocks(&lines).map(|lines| Passage::new(&lines));
        let (runs, mut counts) = (passages.each_ref().map(runs), HashMap::<u64, Count>::default());
        for (version, runs) in runs.iter().enumerate() {
            for run in runs {
                let Count { times, places } = counts.entry(run.key).or_default();
                (times[version], places[version]) = (times[version] + 1, run.tokens[0] as u32);
            }
        }
        Self { passages, runs, counts }
    }

    fn line(&self, count: &Count, version: usize) -> &str {
        let passage = &self.passages[version];
        passage.line(passage.tokens[count.places[version] as usize].line)
    }

    fn sentence(&self, count: &Count, version: usize) -> usize {
        self.passages[version].tokens[count.places[version] as usize].sentence
    }
}

/// Each text's paragraphs, items and rows that the others do not have just as often, and their neighbours, with a blank line in the place
/// of the rest. Code has no sentences.
fn changed_blocks<'a>(texts: &'a [Vec<&'a str>; 4]) -> [Vec<&'a str>; 4] {
    let opens = |line: &str| is_table_row(line) || !split_marker(line).0.trim_matches([' ', '\t', '>']).is_empty();
    let blocks = texts
        .each_ref()
        .map(|lines| Vec::from_iter(lines.chunk_by(|above, line| !(is_blank(above) || is_blank(line) || opens(line)))));
    let mut counts = HashMap::<&[&str], [usize; 4]>::default();
    for (version, blocks) in blocks.iter().enumerate() {
        blocks.iter().for_each(|block| counts.entry(block).or_default()[version] += 1);
    }
    let differs = |block: &&[&str]| counts[block].iter().any(|count| *count != counts[block][0]);
    // Only its neighbours show that a block has moved.
    let mut changed = HashSet::<&[&str]>::default();
    for blocks in &blocks {
        let said = Vec::from_iter(blocks.iter().copied().filter(|block| !is_blank(block[0])));
        for at in (0..said.len()).filter(|&at| differs(&said[at])) {
            changed.extend(&said[at.saturating_sub(1)..said.len().min(at + 2)]);
        }
    }
    [0, 1, 2, 3].map(|version| {
        let is_changed = |block: &[&str]| changed.contains(block);
        let lines = blocks[version].iter().flat_map(|block| block.iter().zip(std::iter::repeat(is_changed(block))));
        let lines = lines.zip(code_lines(&texts[version]));
        let mut kept =
            Vec::from_iter(lines.map(|((line, changed), is_code)| if changed && !is_code { line } else { "" }));
        kept.dedup_by(|one, next| one.is_empty() && next.is_empty());
        kept
    })
}

fn runs(passage: &Passage) -> Vec<Run> {
    let (mut runs, mut previous) = (Vec::new(), None::<usize>);
    for (at, word) in passage.tokens.iter().enumerate().filter(|(_, token)| token.is_word) {
        let neighbour = previous.replace(at).filter(|&it| passage.tokens[it].sentence == word.sentence);
        let key = |neighbour: usize| fingerprint([passage.tokens[neighbour].key, word.key].into_iter());
        runs.extend(neighbour.map(|neighbour| Run { key: key(neighbour), tokens: [neighbour, at] }));
        runs.push(Run { key: word.key, tokens: [at; 2] });
    }
    runs
}
