//! The lines and sentences that a side has moved. A conflict must hold both ends of a move, or neither.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::body::Body;
use super::three::{Side, Three};
use super::trace::Versions;
use crate::conflict::Conflict;

pub struct Move {
    pub side: Side,
    /// In the ancestor.
    tokens: Range<usize>,
    /// Its first line in the ancestor, and in the side.
    pub from: usize,
    pub to: usize,
}

pub fn all(Versions { bodies, traces }: &Versions) -> Vec<Move> {
    let mut moves = Vec::new();
    for side in Side::BOTH {
        moves.extend(traces[side].groups.iter().filter(|group| !group.has_stayed).map(|group| Move {
            side,
            tokens: bodies.base.tokens_of(group.old.clone()),
            from: group.old.start,
            to: group.new.start,
        }));
        moves.extend(traces[side].moved_sentences.iter().map(|sentence| Move {
            side,
            tokens: sentence.old.clone(),
            from: bodies.base.tokens[sentence.old.start].line,
            to: bodies[side].tokens[sentence.new.start].line,
        }));
    }
    moves
}

/// The lines at both ends of each move whose words only some versions of a conflict have, though nobody deleted them.
/// One choice would double those words, or lose them.
pub fn torn(versions: &Versions, conflicts: &[Conflict<Side>]) -> Option<Three<Vec<usize>>> {
    let moves = if conflicts.is_empty() { Vec::new() } else { all(versions) };
    if moves.is_empty() {
        return None;
    }
    let at_stake = conflicts.iter().flat_map(runs_of_some_versions);
    let mut counts = HashMap::from_iter(at_stake.map(|run| (run, Three::<usize>::default())));
    let count_in: [fn(&mut Three<usize>) -> &mut usize; 3] =
        [|it| &mut it.base, |it| &mut it.earlier, |it| &mut it.later];
    for (body, count) in versions.bodies.as_ref().into_array().into_iter().zip(count_in) {
        for run in body.runs(0..body.tokens.len()) {
            counts.entry(run).and_modify(|counts| *count(counts) += 1);
        }
    }
    let is_torn = |it: &&Move| {
        versions.bodies.base.runs(it.tokens.clone()).iter().any(|run| counts.get(run) == Some(&Three::new(1, 1, 1)))
    };
    let mut lines = Three::<Vec<usize>>::default();
    for torn in moves.iter().filter(is_torn) {
        lines.base.push(torn.from);
        lines[torn.side].push(torn.to);
    }
    lines.as_mut().into_array().into_iter().for_each(|lines| lines.sort_unstable());
    (!lines.base.is_empty()).then_some(lines)
}

fn runs_of_some_versions(conflict: &Conflict<Side>) -> Vec<u64> {
    let in_version = Vec::from_iter(conflict.versions.iter().map(|answer| {
        let text = format!("{}\n", answer.text);
        let body = Body::parse(&text);
        HashSet::from_iter(body.runs(0..body.tokens.len()))
    }));
    in_version.iter().flatten().copied().filter(|run| in_version.iter().any(|own| !own.contains(run))).collect()
}

#[cfg(test)]
mod tests {
    use crate::conflict::Finder;
    use crate::merge::examples::merged;

    /// There is one conflict, and the dogs stand once whichever version is chosen.
    #[track_caller]
    fn each_choice_has_the_dogs(texts: [String; 3]) {
        let merged = merged(texts.each_ref().map(String::as_str));
        let [conflict] = &merged.conflicts[..] else { panic!("{:?}", merged.conflicts) };
        for answer in &conflict.versions {
            let chosen = Finder::new(&merged.text).choosing([(conflict, answer)]);
            assert_eq!(chosen.matches("Dogs").count(), 1, "{chosen}");
        }
    }

    #[test]
    fn a_sentence_that_both_sides_moved_is_not_listed_as_deleted() {
        let note = |text: &str, item: &str| format!("## Trip\n\n{text}\n\n## Notes\n\n- Bring some cash.\n{item}");
        each_choice_has_the_dogs([
            note("The ferry leaves at nine. Tickets\nare sold on board.", "- Dogs travel for free.\n"),
            note("The ferry leaves at nine.\n\nTickets are sold on board.\n\nDogs travel for free.", ""),
            note("The ferry leaves at nine. Dogs travel\nfor free. Tickets are sold\non board.", ""),
        ]);
    }

    #[test]
    fn a_sentence_that_was_moved_into_a_disputed_line_or_out_of_it_survives_either_choice_once() {
        let note = |hour: &str, trip: &str, fares: &str| {
            format!("## Trip\n\nThe ferry leaves at {hour}.{trip}\n\n## Fares\n\nTickets are sold on board.{fares}\n")
        };
        let dogs = " Dogs travel for free on it.";
        each_choice_has_the_dogs([note("nine", dogs, ""), note("six", "", dogs), note("ten", dogs, "")]);
        each_choice_has_the_dogs([note("nine", "", dogs), note("six", dogs, ""), note("ten", "", dogs)]);
    }
}
