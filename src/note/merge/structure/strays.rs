//! The last check of a merge: a sentence that both sides moved or reshaped must not stand twice unlisted, nor one that a
//! side deleted stand at all, nor any stand with its pieces out of order.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::MAX_CONTESTED;
use super::passage::{Passage, fingerprint};
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::merge::markdown::says_something;

/// A sentence is known by its runs of this many words, so that an edit in it does not hide it.
const RUN: usize = 3;

/// Each run of words within a sentence, with its first token.
fn runs(passage: &Passage) -> Vec<(u64, usize)> {
    let words = Vec::from_iter((0..passage.tokens.len()).filter(|&at| passage.tokens[at].is_word));
    let within =
        words.windows(RUN).filter(|run| passage.tokens[run[0]].sentence == passage.tokens[run[RUN - 1]].sentence);
    within.map(|run| (fingerprint(run.iter().map(|&at| passage.tokens[at].key)), run[0])).collect()
}

/// What is known of a note's conflicts.
pub struct Known<'a> {
    /// The lines of the merge that are listed already.
    pub listed: HashSet<&'a str>,
    /// The lines of conflicts that nobody has resolved, as they read then. A side may hold two versions of these.
    pub doubted: Vec<&'a str>,
}

/// `texts` are the lines of the ancestor, of the two sides and of the merge.
pub fn strays(texts: [&[&str]; 4], held: &[HashSet<&str>; 2], Known { listed, doubted }: &Known) -> Vec<Doubt<usize>> {
    let is_contested = Vec::from_iter(texts[0].iter().map(|line| held.iter().all(|side| !side.contains(line))));
    let bytes: usize = texts[0].iter().zip(&is_contested).filter(|(_, is)| **is).map(|(line, _)| line.len()).sum();
    let bytes = bytes + doubted.iter().map(|line| line.len()).sum::<usize>();
    if !(1..=MAX_CONTESTED).contains(&bytes) {
        return Vec::new();
    }
    let passages = texts.map(Passage::new);
    let (base, merged, mut old_runs) = (&passages[0], &passages[3], runs(&passages[0]));
    let doubted: HashSet<u64> = runs(&Passage::new(doubted)).into_iter().map(|(run, _)| run).collect();
    let mut contested: HashSet<usize> =
        base.tokens.iter().filter(|it| is_contested[it.line]).map(|it| it.sentence).collect();
    contested.extend(
        old_runs.iter().filter(|(run, _)| doubted.contains(run)).map(|(_, token)| base.tokens[*token].sentence),
    );
    old_runs.retain(|(_, token)| contested.contains(&base.tokens[*token].sentence));
    let mut places: HashMap<u64, [Vec<usize>; 4]> =
        old_runs.iter().map(|(run, _)| (*run, Default::default())).collect();
    for (version, passage) in passages.iter().enumerate() {
        for (run, token) in runs(passage) {
            places.get_mut(&run).into_iter().for_each(|places| places[version].push(token));
        }
    }
    let is_listed = |token: &usize| listed.contains(merged.line(merged.tokens[*token].line));
    // For each stray sentence of the merge, the side that deleted it, if one did.
    let (mut strays, mut shuffled) = (HashMap::<usize, Option<usize>>::new(), Vec::new());
    // The lines that hold its other copies, which may read otherwise.
    let mut twins = HashMap::<usize, BTreeSet<usize>>::new();
    for sentence in old_runs.chunk_by(|one, next| base.tokens[one.1].sentence == base.tokens[next.1].sentence) {
        let is_rare = |run: &&u64| {
            let versions = if doubted.contains(run) { 1 } else { 3 };
            places[run][..versions].iter().all(|found| found.len() <= 1)
        };
        let rare = sentence.iter().map(|(run, _)| run).filter(is_rare).map(|run| &places[run]);
        shuffled.extend(
            out_of_order(merged, rare.clone())
                .filter(|lines| lines.iter().any(|&line| !listed.contains(merged.line(line)))),
        );
        let deleter = (0..2).find(|side| rare.clone().all(|it| it[side + 1].is_empty()));
        // One run may be chance, unless the sentence has no more.
        let found = Vec::from_iter(rare.map(|it| &it[3]).filter(|it| it.len() > usize::from(deleter.is_none())));
        let copies = found.iter().filter(|_| found.len() >= sentence.len().min(2));
        for copies in copies {
            let mut unlisted = copies.iter().filter(|token| !is_listed(token)).map(|&token| &merged.tokens[token]);
            let Some(stray) = unlisted.next_back() else { continue };
            strays.insert(stray.sentence, deleter);
            twins.entry(stray.sentence).or_default().extend(unlisted.map(|twin| twin.line));
        }
    }
    let all = Vec::from_iter(0..merged.tokens.len());
    let stray = |token: usize| strays.get(&merged.tokens[token].sentence);
    let passages = all
        .chunk_by(|&one, &next| stray(one) == stray(next) && merged.tokens[next].line <= merged.tokens[one].line + 1);
    let doubts = passages.filter_map(|run| {
        let deleter = *stray(run[0])?;
        let twins = run.iter().flat_map(|&token| &twins[&merged.tokens[token].sentence]).copied().collect();
        Some(doubt(merged, run[0]..run[0] + run.len(), &twins, deleter, held))
    });
    doubts.chain(shuffled.iter().map(|lines| reordering(merged, lines))).collect()
}

/// The lines of the merge that hold one sentence, in the sentence's order, if they stand in another.
fn out_of_order<'p>(merged: &Passage, runs: impl Iterator<Item = &'p [Vec<usize>; 4]> + Clone) -> Option<Vec<usize>> {
    let single = runs.filter(|places| places[3].len() == 1);
    let is_kept_by = |side: usize| single.clone().filter_map(|places| places[side].first()).is_sorted();
    let mut lines = Vec::from_iter(single.clone().map(|places| merged.tokens[places[3][0]].line));
    lines.dedup();
    (!lines.is_sorted() && is_kept_by(1) && is_kept_by(2)).then_some(lines)
}

/// The versions are these lines as they stand, and as they are given.
fn reordering(merged: &Passage, lines: &[usize]) -> Doubt<usize> {
    let (mut standing, mut given) = (BTreeSet::new(), lines.to_vec());
    given.retain(|line| standing.insert(*line));
    let [shown, given] = [Vec::from_iter(standing), given]
        .map(|lines| Vec::from_iter(lines.into_iter().map(|line| merged.line(line))).join("\n"));
    Doubt::new(DisputeKind::Line, &shown, [(0, shown.clone()), (1, given)])
}

/// The versions are the lines with these tokens, and without them. Both begin with the lines of the other copy.
fn doubt(
    merged: &Passage,
    tokens: Range<usize>,
    twins: &BTreeSet<usize>,
    deleter: Option<usize>,
    held: &[HashSet<&str>; 2],
) -> Doubt<usize> {
    let (first, last) = (merged.tokens[tokens.start].line, merged.tokens[tokens.end - 1].line);
    let (lines, span) = (merged.bytes_of(first..last + 1), merged.span(tokens));
    let [before, after] = [lines.start..span.start, span.end..lines.end - 1].map(|bytes| &merged.text[bytes]);
    let without = [before, after.trim_start()].concat().trim_end().to_owned();
    let (shown, without) =
        (&merged.text[lines.start..lines.end - 1], if says_something(&without) { without } else { String::new() });
    let other = deleter.unwrap_or(usize::from(held[0].contains(merged.line(first))));
    let kind = if deleter.is_some() { DisputeKind::Deleted } else { DisputeKind::Line };
    let above = Vec::from_iter(twins.range(..first).map(|&line| merged.line(line)));
    let [shown, without] =
        [shown, &without].map(|own| [&above[..], &[own]].concat().join("\n").trim_end_matches('\n').to_owned());
    Doubt::new(kind, &shown, [(1 - other, shown.clone()), (other, without)])
}
