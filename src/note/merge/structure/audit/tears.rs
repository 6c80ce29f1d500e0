//! Words that a merge has lost, taken from their sentence, or put in an order that neither side meant.

use std::collections::HashSet;

use super::{Audit, BASE, Count, MERGE, Run, SIDES};

/// A side that kept the order of this many words on either hand has moved nothing there.
const NEAR: usize = 12;

impl Audit {
    /// The lines of the ancestor and of the sides that hold such words.
    pub fn torn_lines(&self) -> HashSet<&str> {
        let found = [self.lost(), self.dropped_edits(), self.displaced(), self.stranded()];
        let torn: HashSet<u64> = found.into_iter().flatten().collect();
        let versions = self.passages[..MERGE].iter().zip(&self.runs).filter(|_| !torn.is_empty());
        let lines = versions.flat_map(|(passage, runs)| {
            let tokens = runs.iter().filter(|run| torn.contains(&run.key)).flat_map(|run| run.tokens);
            tokens.map(|token| passage.line(passage.tokens[token].line))
        });
        lines.collect()
    }

    /// The runs that both sides kept and the merge lacks. Each side may have removed other copies than the other did.
    fn lost(&self) -> Vec<u64> {
        let is_lost = |run: &&Run| {
            let [base, one, other, merged] = self.counts[&run.key].times;
            // A word may have been removed in one place and written in another, but seldom a pair that stood once.
            match (run.is_word(), base) {
                (false, 1) if one.min(other) > 0 => merged < one.max(other),
                (true, 2..) => false,
                _ => merged + base < one.min(base) + other.min(base),
            }
        };
        let lost: HashSet<u64> = self.runs[BASE].iter().filter(is_lost).map(|run| run.key).collect();
        // Across a line break alone, two words may be neighbours by chance.
        let versions = self.passages[..MERGE].iter().zip(&self.runs).filter(|_| !lost.is_empty());
        let in_one_line = versions.flat_map(|(passage, runs)| runs.iter().filter(|run| run.is_in_one_line(passage)));
        in_one_line.map(|run| run.key).filter(|key| lost.contains(key)).collect()
    }

    /// The pairs that one side made by writing a word beside an old one, where the merge is short of that word.
    fn dropped_edits(&self) -> Vec<u64> {
        let dropped = SIDES.into_iter().flat_map(|side| {
            let tokens = &self.passages[side].tokens;
            let is_dropped = move |run: &&Run| {
                let is_own = (0..4).all(|version| self.counts[&run.key].times[version] == u32::from(version == side));
                is_own && !run.is_word() && run.is_in_one_line(&self.passages[side]) && {
                    let words = run.tokens.map(|token| self.counts[&tokens[token].key].times);
                    let is_short = |[base, one, other, merged]: [u32; 4]| merged + base < one + other;
                    words.contains(&[1; 4]) && words.into_iter().any(is_short)
                }
            };
            self.runs[side].iter().filter(is_dropped).map(|run| run.key)
        });
        dropped.collect()
    }

    /// The pairs that end with a word which the merge alone has for a whole sentence.
    fn stranded(&self) -> Vec<u64> {
        let alone = |version: usize| {
            let sentence = move |run: &Run| self.passages[version].tokens[run.tokens[0]].sentence;
            let sentences = self.runs[version].chunk_by(move |one, next| sentence(one) == sentence(next));
            sentences.filter(|runs| runs.len() == 1).map(|runs| runs[0].key)
        };
        let mut words: HashSet<u64> = alone(MERGE).collect();
        (BASE..MERGE).flat_map(alone).for_each(|word| _ = words.remove(&word));
        let base = &self.passages[BASE];
        let is_its_end = |run: &&Run| {
            let last = &base.tokens[run.tokens[1]];
            !run.is_word() && words.contains(&last.key) && self.counts[&run.key].times[MERGE] == 0
        };
        self.runs[BASE].iter().filter(|_| !words.is_empty()).filter(is_its_end).map(|run| run.key).collect()
    }

    /// Neighbours, among the words that stand once everywhere, that the merge has parted or put in the wrong order.
    fn displaced(&self) -> Vec<u64> {
        let words = self.runs[BASE].iter().filter(|run| run.is_word()).map(|run| (run.key, &self.counts[&run.key]));
        let single: Vec<(u64, &Count)> = words.filter(|(_, count)| count.times == [1; 4]).collect();
        let is_displaced = |&next: &usize| {
            let near = &single[next.saturating_sub(NEAR)..single.len().min(next + NEAR)];
            let [one, next] = [next - 1, next].map(|at| single[at].1);
            let follows = |version: usize| one.places[version] < next.places[version];
            let is_together =
                |version: usize| follows(version) && self.sentence(one, version) == self.sentence(next, version);
            // The weave follows a whole line, also where both sides moved others around it.
            let is_reshaped =
                |side: usize| [one, next].iter().all(|count| self.line(count, side) != self.line(count, BASE));
            // Where only one side moved anything, the order is that side's.
            let is_undone = |side: usize| {
                !follows(side)
                    && follows(MERGE)
                    && is_reshaped(MERGE - side)
                    && near.is_sorted_by_key(|(_, count)| count.places[MERGE - side])
            };
            (!is_together(MERGE) && (BASE..MERGE).all(is_together)) || SIDES.into_iter().any(is_undone)
        };
        (1..single.len()).filter(is_displaced).flat_map(|next| [single[next - 1].0, single[next].0]).collect()
    }
}
