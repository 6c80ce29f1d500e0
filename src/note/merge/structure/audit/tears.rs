//! Words that a merge has lost, taken from their sentence, or put in an order that neither side meant.

use std::collections::HashSet;

use super::{Audit, BASE, Count, MERGE, Run, SIDES};

impl Audit {
    /// The lines of the ancestor and of the sides that hold such words.
    pub fn torn_lines(&self) -> HashSet<&str> {
        let torn: HashSet<u64> = self.lost().chain(self.dropped_edits()).chain(self.displaced()).collect();
        let versions = self.passages[..MERGE].iter().zip(&self.runs).filter(|_| !torn.is_empty());
        let lines = versions.flat_map(|(passage, runs)| {
            let tokens = runs.iter().filter(|run| torn.contains(&run.key)).flat_map(|run| run.tokens);
            tokens.map(|token| passage.line(passage.tokens[token].line))
        });
        lines.collect()
    }

    /// The runs that both sides kept and the merge lacks. Where a text repeats one, each side may have removed another copy.
    fn lost(&self) -> impl Iterator<Item = u64> {
        let is_lost =
            |times: [u32; 4]| times[MERGE] == 0 && times[BASE] == 1 && SIDES.map(|side| times[side]) == [1; 2];
        self.runs[BASE].iter().map(|run| run.key).filter(move |key| is_lost(self.counts[key].times))
    }

    /// The pairs that one side made by writing a word beside an old one, where the merge is short of that word.
    fn dropped_edits(&self) -> impl Iterator<Item = u64> {
        SIDES.into_iter().flat_map(move |side| {
            let tokens = &self.passages[side].tokens;
            let is_dropped = move |run: &&Run| {
                let is_own = (0..4).all(|version| self.counts[&run.key].times[version] == u32::from(version == side));
                is_own && !run.is_word() && tokens[run.tokens[0]].line == tokens[run.tokens[1]].line && {
                    let words = run.tokens.map(|token| self.counts[&tokens[token].key].times);
                    let is_short = |[base, one, other, merged]: [u32; 4]| merged + base < one + other;
                    words.contains(&[1; 4]) && words.into_iter().any(is_short)
                }
            };
            self.runs[side].iter().filter(is_dropped).map(|run| run.key)
        })
    }

    /// Neighbours, among the words that stand once everywhere, that the merge has parted or put in the wrong order.
    fn displaced(&self) -> Vec<u64> {
        let words = self.runs[BASE].iter().filter(|run| run.is_word()).map(|run| (run.key, &self.counts[&run.key]));
        let single: Vec<(u64, &Count)> = words.filter(|(_, count)| count.times == [1; 4]).collect();
        // Where only one side moved anything, the order is that side's.
        let still = SIDES.into_iter().find(|&side| single.is_sorted_by_key(|(_, count)| count.places[side]));
        let is_displaced = |one: &Count, next: &Count| {
            let follows = |version: usize| one.places[version] < next.places[version];
            let is_together =
                |version: usize| follows(version) && self.sentence(one, version) == self.sentence(next, version);
            ((BASE..MERGE).all(is_together) && !is_together(MERGE))
                || still.is_some_and(|side| follows(MERGE - side) != follows(MERGE))
        };
        single.windows(2).filter(|it| is_displaced(it[0].1, it[1].1)).flatten().map(|(key, _)| *key).collect()
    }
}
