//! Sentences that stand in a merge twice, or though a side deleted them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::{Audit, BASE, Count, MERGE, Passage, Run, SIDES, runs};
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::merge::markdown::{says_something, split_marker};

/// What is known of a note's conflicts.
#[derive(Default)]
pub struct Known<'a> {
    /// The lines that are listed already.
    pub listed: HashSet<&'a str>,
    /// The lines of conflicts that nobody has resolved, as they read then. A side may hold two versions of these.
    pub doubted: Vec<&'a str>,
}

/// The runs of one sentence of the ancestor that the merge has too often.
struct Surplus {
    keys: Vec<u64>,
    /// The side that no longer has the sentence: 0 for the earlier.
    deleter: Option<usize>,
}

impl Audit {
    /// Those that stand in lines which are not listed.
    pub fn strays(&self, Known { listed, doubted }: &Known) -> Vec<Doubt<usize>> {
        let [base, earlier, _, merged] = &self.passages;
        let doubted: HashSet<u64> =
            runs(&Passage::new(doubted)).into_iter().filter(|run| !run.is_word()).map(|run| run.key).collect();
        let sentence = |run: &Run| base.tokens[run.tokens[0]].sentence;
        let sentences = self.runs[BASE].chunk_by(|one, next| sentence(one) == sentence(next));
        let surpluses = Vec::from_iter(sentences.filter_map(|runs| self.surplus(runs, &doubted)));
        if surpluses.is_empty() {
            return Vec::new();
        }
        let mut places: HashMap<u64, Vec<[usize; 2]>> =
            surpluses.iter().flat_map(|it| &it.keys).map(|key| (*key, Vec::new())).collect();
        self.runs[MERGE].iter().for_each(|run| places.get_mut(&run.key).into_iter().for_each(|it| it.push(run.tokens)));
        let listed: HashSet<&str> = listed.iter().map(|line| split_marker(line).1).collect();
        let is_open = |token: &usize| !listed.contains(split_marker(merged.line(merged.tokens[*token].line)).1);
        // For each stray sentence of the merge: the side that deleted it, and the lines of its other copies.
        let mut strays = HashMap::<usize, (Option<usize>, BTreeSet<usize>)>::new();
        for Surplus { keys, deleter } in &surpluses {
            let open =
                |key| places[key].iter().filter_map(|it| it.iter().copied().find(is_open)).map(|it| &merged.tokens[it]);
            // Of two copies the first may stay, unless the sentence was deleted.
            let is_doubled = deleter.is_none() && keys.iter().any(|key| open(key).count() > 1);
            for mut copies in keys.iter().map(open).filter(|copies| !is_doubled || copies.clone().count() > 1) {
                let Some(stray) = copies.next_back() else { continue };
                strays
                    .entry(stray.sentence)
                    .or_insert((*deleter, BTreeSet::new()))
                    .1
                    .extend(copies.map(|twin| twin.line));
            }
        }
        let (all, earlier) = (Vec::from_iter(0..merged.tokens.len()), HashSet::from_iter(earlier.text.lines()));
        let stray = |token: usize| strays.get(&merged.tokens[token].sentence);
        let deleter = |token: usize| stray(token).map(|(deleter, _)| *deleter);
        let is_near = |one: usize, next: usize| merged.tokens[next].line <= merged.tokens[one].line + 1;
        let passages = all.chunk_by(|&one, &next| deleter(one) == deleter(next) && is_near(one, next));
        let doubts = passages.filter_map(|run| {
            let twins = run.iter().filter_map(|&token| stray(token)).flat_map(|(_, twins)| twins).copied().collect();
            Some(doubt(merged, run[0]..run[0] + run.len(), &twins, deleter(run[0])?, &earlier))
        });
        doubts.collect()
    }

    fn surplus(&self, sentence: &[Run], doubted: &HashSet<u64>) -> Option<Surplus> {
        // Of a run that a text repeats, nobody can say which copy went where.
        let is_rare = |(key, count): &(u64, &Count)| {
            count.times[BASE] == 1 && (SIDES.iter().all(|&side| count.times[side] <= 1) || doubted.contains(key))
        };
        let rare = sentence.iter().map(|run| (run.key, &self.counts[&run.key])).filter(is_rare);
        let is_surplus =
            |count: &Count| count.times[MERGE] > u32::from(SIDES.iter().all(|&side| count.times[side] > 0));
        rare.clone().any(|(_, count)| is_surplus(count)).then_some(())?;
        // In each side, the sentence that it has become. A word that stands in another was only used anew.
        let heirs = SIDES.map(|side| {
            let held = rare.clone().filter(|(_, count)| count.times[side] > 0);
            let mut holders = Vec::from_iter(held.map(|(_, count)| self.sentence(count, side)));
            holders.sort_unstable();
            let most = holders.chunk_by(PartialEq::eq).max_by_key(|same| same.len());
            most.filter(|same| same.len() * 3 >= rare.clone().count()).map(|same| same[0])
        });
        let is_own = |(key, count): &(u64, &Count)| {
            let is_in_heir = |(side, heir)| count.times[side] == 0 || Some(self.sentence(count, side)) == heir;
            doubted.contains(key) || SIDES.into_iter().zip(heirs).all(is_in_heir)
        };
        let keys = Vec::from_iter(rare.clone().filter(|it| is_surplus(it.1) && is_own(it)).map(|(key, _)| key));
        (!keys.is_empty()).then(|| Surplus { keys, deleter: heirs.iter().position(Option::is_none) })
    }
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
