//! The last check of a merge, which trusts none of its steps. It counts each pair of words that follow each other in a
//! sentence of the ancestor: a pair that both sides kept must stand in the merge once, and any other not at all.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::passage::{Passage, fingerprint};
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::split_end;
use crate::note::merge::markdown::{code_lines, is_blank, is_table_row, says_something, split_marker};
use crate::note::text::Text;

/// What is known of a note's conflicts.
#[derive(Default)]
pub struct Known<'a> {
    /// The lines of the merge that are listed already.
    pub listed: HashSet<&'a str>,
    /// The lines of conflicts that nobody has resolved, as they read then. A side may hold two versions of these.
    pub doubted: Vec<&'a str>,
}

#[derive(Clone, Copy)]
struct Pair {
    key: u64,
    tokens: [usize; 2],
}

/// How often a pair stands in the ancestor, in the two sides and in the merge.
#[derive(Clone, Copy, Default)]
struct Count([usize; 4]);

impl Count {
    /// Each side may have removed other copies than the other did.
    fn owed(self) -> usize {
        let [base, one, other, _] = self.0;
        (one.min(base) + other.min(base)).saturating_sub(base)
    }

    fn merged(self) -> usize {
        self.0[3]
    }
}

pub struct Audit {
    /// The ancestor, the two sides and the merge, without the blocks that they all have alike.
    passages: [Passage; 4],
    old_pairs: Vec<Pair>,
    merged_pairs: Vec<Pair>,
    counts: HashMap<u64, Count>,
}

impl Audit {
    pub fn new([base, one, other]: [&str; 3], merged: &str) -> Self {
        let texts = [base, one, other, merged].map(Text::parse);
        let lines = texts.each_ref().map(|text| Vec::from_iter(text.lines.iter().map(|line| split_end(line).0)));
        let passages = changed_blocks(&lines).map(|lines| Passage::new(&lines));
        let all = passages.each_ref().map(pairs);
        let mut counts: HashMap<u64, Count> = all[0].iter().map(|pair| (pair.key, Count::default())).collect();
        for (version, pairs) in all.iter().enumerate() {
            pairs.iter().for_each(|pair| counts.get_mut(&pair.key).into_iter().for_each(|it| it.0[version] += 1));
        }
        let [old_pairs, _, _, merged_pairs] = all;
        Self { passages, old_pairs, merged_pairs, counts }
    }

    /// The lines of the ancestor with words that both sides kept, and that the merge has lost or parted.
    pub fn torn_lines(&self) -> HashSet<&str> {
        let is_torn = |pair: &&Pair| self.counts[&pair.key].merged() < self.counts[&pair.key].owed();
        let (base, torn) = (&self.passages[0], self.old_pairs.iter().filter(is_torn));
        torn.flat_map(|pair| pair.tokens).map(|token| base.line(base.tokens[token].line)).collect()
    }

    /// The sentences that stand twice, or though a side deleted them, in lines that are not listed.
    pub fn strays(&self, Known { listed, doubted }: &Known) -> Vec<Doubt<usize>> {
        let [base, earlier, _, merged] = &self.passages;
        let doubted: HashSet<u64> = pairs(&Passage::new(doubted)).into_iter().map(|pair| pair.key).collect();
        // Of a pair that a text repeats, nobody can say which copy went where.
        let is_rare = |key: &u64| doubted.contains(key) || self.counts[key].0[..3].iter().all(|&count| count <= 1);
        let is_surplus =
            |key: &u64| self.counts[key].merged() > self.counts[key].0[1..3].iter().fold(1, |a, b| a.min(*b));
        let mut places = HashMap::<u64, Vec<[usize; 2]>>::new();
        for pair in self.merged_pairs.iter().filter(|it| self.counts.contains_key(&it.key) && is_surplus(&it.key)) {
            places.entry(pair.key).or_default().push(pair.tokens);
        }
        let is_open =
            |tokens: &&[usize; 2]| tokens.iter().any(|&it| !listed.contains(merged.line(merged.tokens[it].line)));
        // For each stray sentence of the merge: the side that deleted it, if one did, and the lines of its other copies.
        let mut strays = HashMap::<usize, (Option<usize>, BTreeSet<usize>)>::new();
        let sentence = |pair: &Pair| base.tokens[pair.tokens[0]].sentence;
        for pairs in self.old_pairs.chunk_by(|one, next| sentence(one) == sentence(next)) {
            let rare = Vec::from_iter(pairs.iter().map(|pair| pair.key).filter(is_rare));
            let has_most =
                |version: usize| rare.iter().filter(|it| self.counts[it].0[version] > 0).count() * 2 >= rare.len();
            // A few of its words may meet anywhere.
            let surplus = Vec::from_iter(rare.iter().filter_map(|key| places.get(key)));
            if surplus.is_empty() || !has_most(3) {
                continue;
            }
            let deleter = (0..2).find(|side| !has_most(side + 1));
            // Of two copies one may stay, unless both are of a deleted sentence.
            let copies = surplus.iter().map(|copies| copies.len()).max().filter(|_| deleter.is_none()).unwrap_or(0);
            for found in surplus.iter().filter(|found| found.len() >= copies.min(2)) {
                let mut open = found.iter().filter(is_open).map(|tokens| &merged.tokens[tokens[0]]);
                let Some(stray) = open.next_back() else { continue };
                strays.entry(stray.sentence).or_insert((deleter, BTreeSet::new())).1.extend(open.map(|twin| twin.line));
            }
        }
        let all = Vec::from_iter((0..merged.tokens.len()).filter(|_| !strays.is_empty()));
        let stray = |token: usize| strays.get(&merged.tokens[token].sentence);
        let deleter = |token: usize| stray(token).map(|(deleter, _)| *deleter);
        let is_near = |one: usize, next: usize| merged.tokens[next].line <= merged.tokens[one].line + 1;
        let earlier_lines: HashSet<&str> = earlier.text.lines().filter(|_| !strays.is_empty()).collect();
        let doubts =
            all.chunk_by(|&one, &next| deleter(one) == deleter(next) && is_near(one, next)).filter_map(|run| {
                let twins =
                    run.iter().filter_map(|&token| stray(token)).flat_map(|(_, twins)| twins).copied().collect();
                Some(doubt(merged, run[0]..run[0] + run.len(), &twins, deleter(run[0])?, &earlier_lines))
            });
        doubts.collect()
    }
}

/// Each text's paragraphs, items and rows that the others do not have just as often, with a blank line in the place
/// of the rest. Code has no sentences.
fn changed_blocks<'a>(texts: &'a [Vec<&'a str>; 4]) -> [Vec<&'a str>; 4] {
    let opens = |line: &str| is_table_row(line) || !split_marker(line).0.trim_matches([' ', '\t', '>']).is_empty();
    let blocks = texts
        .each_ref()
        .map(|lines| Vec::from_iter(lines.chunk_by(|above, line| !(is_blank(above) || is_blank(line) || opens(line)))));
    let mut counts = HashMap::<&[&str], [usize; 4]>::new();
    for (version, blocks) in blocks.iter().enumerate() {
        blocks.iter().for_each(|block| counts.entry(block).or_default()[version] += 1);
    }
    [0, 1, 2, 3].map(|version| {
        let is_changed = |block: &[&str]| counts[block].iter().any(|count| *count != counts[block][0]);
        let lines = blocks[version].iter().flat_map(|block| block.iter().zip(std::iter::repeat(is_changed(block))));
        let lines = lines.zip(code_lines(&texts[version]));
        let mut kept =
            Vec::from_iter(lines.map(|((line, changed), is_code)| if changed && !is_code { line } else { "" }));
        kept.dedup_by(|one, next| one.is_empty() && next.is_empty());
        kept
    })
}

fn pairs(passage: &Passage) -> Vec<Pair> {
    let words = Vec::from_iter((0..passage.tokens.len()).filter(|&at| passage.tokens[at].is_word));
    let within = words.windows(2).filter(|it| passage.tokens[it[0]].sentence == passage.tokens[it[1]].sentence);
    let key = |tokens: &[usize]| fingerprint(tokens.iter().map(|&at| passage.tokens[at].key));
    within.map(|tokens| Pair { key: key(tokens), tokens: [tokens[0], tokens[1]] }).collect()
}

/// The versions are the lines with these tokens, and without them. Both begin with the lines of the other copy.
fn doubt(
    merged: &Passage,
    tokens: Range<usize>,
    twins: &BTreeSet<usize>,
    deleter: Option<usize>,
    earlier: &HashSet<&str>,
) -> Doubt<usize> {
    let (first, last) = (merged.tokens[tokens.start].line, merged.tokens[tokens.end - 1].line);
    let (lines, span) = (merged.bytes_of(first..last + 1), merged.span(tokens));
    let [before, after] = [lines.start..span.start, span.end..lines.end - 1].map(|bytes| &merged.text[bytes]);
    let without = [before, after.trim_start()].concat().trim_end().to_owned();
    let (shown, without) =
        (&merged.text[lines.start..lines.end - 1], if says_something(&without) { without } else { String::new() });
    let other = deleter.unwrap_or(usize::from(earlier.contains(merged.line(first))));
    let kind = if deleter.is_some() { DisputeKind::Deleted } else { DisputeKind::Line };
    let above = Vec::from_iter(twins.range(..first).map(|&line| merged.line(line)));
    let [shown, without] =
        [shown, &without].map(|own| [&above[..], &[own]].concat().join("\n").trim_end_matches('\n').to_owned());
    Doubt::new(kind, &shown, [(1 - other, shown.clone()), (other, without)])
}
