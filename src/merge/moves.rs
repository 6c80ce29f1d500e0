//! The lines and sentences that a side has moved. A conflict must hold both ends of a move, or neither.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;

use super::body::{Body, Hiding, only_places};
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use crate::conflict::Conflict;
use crate::text::covers;

/// A sentence is known again, moved and edited, by at least this many pairs of words that no other lost or new one has.
const TELLING_PAIRS: usize = 2;

pub struct Move {
    pub side: Side,
    /// In the ancestor.
    tokens: Range<usize>,
    /// Its first line in the ancestor, and in the side.
    pub from: usize,
    pub to: usize,
}

impl Move {
    /// `heir` is a token of the sentence in its new place.
    fn of_sentence(bodies: &Three<Body>, side: Side, tokens: Range<usize>, heir: usize) -> Self {
        Self { side, from: bodies.base.tokens[tokens.start].line, to: bodies[side].tokens[heir].line, tokens }
    }
}

pub fn all(versions: &Versions) -> Vec<Move> {
    let (Versions { bodies, traces }, mut moves) = (versions, Vec::new());
    for side in Side::BOTH {
        moves.extend(traces[side].groups.iter().filter(|group| !group.has_stayed).map(|group| Move {
            side,
            tokens: bodies.base.tokens_of(group.old.clone()),
            from: group.old.start,
            to: group.new.start,
        }));
        let sentences = traces[side].moved_words.iter();
        moves.extend(sentences.map(|it| Move::of_sentence(bodies, side, it.old.clone(), it.new.start)));
        moves.extend(likely(versions, side));
        moves.extend(of_words_hidden_by(versions, side));
    }
    moves
}

/// One word is enough to follow if a side has just made it private. Wherever the other side has it, it must come into the
/// conflict, where it gets tags.
fn of_words_hidden_by(Versions { bodies, traces }: &Versions, hider: Side) -> Vec<Move> {
    let spans = bodies.as_ref().map(|body| body.hidden_spans(Hiding::Private));
    if spans[hider].is_empty() {
        return Vec::new();
    }
    let places = bodies.as_ref().map(|body| only_places(phrases(body)));
    let is_newly_hidden = |tokens: &Three<usize>| {
        let starts = bodies.as_ref().zip(*tokens).map(|(body, token)| body.tokens[token].bytes.start);
        covers(&spans[hider], starts[hider]) && !covers(&spans.base, starts.base)
    };
    let in_each_text = places.base.keys().filter_map(|phrase| places.as_ref().map(|it| *it.get(phrase)?).transpose());
    let mut moves = Vec::new();
    for tokens in in_each_text.filter(is_newly_hidden) {
        let untraced = Side::BOTH.into_iter().filter(|&side| traces[side].tokens.heirs[tokens.base].is_none());
        moves.extend(untraced.map(|side| Move::of_sentence(bodies, side, tokens.base..tokens.base + 1, tokens[side])));
    }
    moves.sort_unstable_by_key(|it| (it.tokens.start, it.to));
    moves
}

/// Two words in a row, with their first token in the ancestor and in a side.
struct SharedPair {
    was: usize,
    is: usize,
    key: u64,
}

/// The sentences that the trace has lost and that a new one elsewhere is much like.
/// No edit follows such a guess. It only decides what a conflict holds.
pub fn likely(Versions { bodies, traces }: &Versions, side: Side) -> Vec<Move> {
    let (base, own, tokens) = (&bodies.base, &bodies[side], &traces[side].tokens);
    if tokens.heirs.iter().all(Option::is_some) || tokens.origins.iter().all(Option::is_some) {
        return Vec::new();
    }
    let [old, new] = [base, own].map(|body| body.runs(0..body.tokens.len(), 2));
    let untraced = |pairs: &[(u64, usize)], partners: &[Option<usize>]| {
        only_places(pairs.iter().copied().filter(|(_, token)| partners[*token].is_none()))
    };
    let (lost, written) = (untraced(&old, &tokens.heirs), untraced(&new, &tokens.origins));
    let mut shared = BTreeMap::<(usize, usize), Vec<SharedPair>>::new();
    for (was, is, key) in lost.iter().filter_map(|(key, was)| Some(((*was)?, (*written.get(key)?)?, *key))) {
        shared.entry((base.tokens[was].sentence, own.tokens[is].sentence)).or_default().push(SharedPair {
            was,
            is,
            key,
        });
    }
    let in_whole_texts = LazyCell::new(|| [old, new].map(only_places));
    let parent = |body: &Body, token: usize| body.lines[body.tokens[token].line].parent.map(|it| body.lines[it].key);
    let as_move = |((sentence, _), pairs): ((usize, usize), Vec<SharedPair>)| {
        let whole = base.sentence(sentence);
        let SharedPair { was, is, .. } = *pairs.iter().min_by_key(|pair| pair.was)?;
        let has_many_pairs = pairs.len() >= TELLING_PAIRS && pairs.len() * 3 >= base.count_words(whole.clone());
        let heir = || own.sentence(own.tokens[is].sentence);
        let is_alike = has_many_pairs || are_short_and_alike([(base, whole.clone()), (own, heir())]);
        // A template's line has no pair of its own, and its like under another parent is that one's own copy.
        let has_own_pair = || pairs.iter().any(|pair| in_whole_texts.iter().all(|it| it[&pair.key].is_some()));
        let is_same_day = || base.day_above(base.tokens[was].line) == own.day_above(own.tokens[is].line);
        (is_alike && is_same_day() && (parent(base, was) == parent(own, is) || has_own_pair()))
            .then(|| Move::of_sentence(bodies, side, whole, is))
    };
    shared.into_iter().filter_map(as_move).collect()
}

/// Two edits leave a short sentence most of its words, but hardly a pair of them.
fn are_short_and_alike(sentences: [(&Body, Range<usize>); 2]) -> bool {
    const MAX_TOKENS: usize = 12;
    const TELLING_WORDS: usize = 4;
    if sentences.iter().any(|(_, tokens)| tokens.len() > MAX_TOKENS) {
        return false;
    }
    let [old, new] =
        sentences.map(|(body, tokens)| Vec::from_iter(body.runs(tokens, 1).into_iter().map(|(word, _)| word)));
    let shared = HashSet::from_iter(old.iter().filter(|word| new.contains(word))).len();
    shared >= TELLING_WORDS && shared * 3 >= old.len().max(new.len()) * 2
}

/// The lines with words that both sides have kept or moved, and that only some versions of a conflict have.
/// One choice would double those words, or lose them.
pub fn torn(versions: &Versions, moves: &[Move], conflicts: &[Conflict<Side>]) -> Option<Three<Vec<usize>>> {
    let Versions { bodies, traces } = versions;
    let at_stake = HashSet::from_iter(conflicts.iter().flat_map(phrases_of_some_versions));
    let places = bodies.as_ref().map(|body| only_places(phrases(body).filter(|(it, _)| at_stake.contains(it))));
    let mut is_kept = Sides::new(|side| Vec::from_iter(traces[side].tokens.heirs.iter().map(Option::is_some)));
    moves.iter().for_each(|it| is_kept[it.side][it.tokens.clone()].fill(true));

    let mut lines = Three::<Vec<usize>>::default();
    let in_each_text = at_stake.iter().filter_map(|phrase| places.as_ref().map(|it| *it.get(phrase)?).transpose());
    for tokens in in_each_text.filter(|tokens| is_kept.earlier[tokens.base] && is_kept.later[tokens.base]) {
        for ((lines, body), token) in lines.as_mut().zip(bodies.as_ref()).zip(tokens).into_array() {
            lines.push(body.tokens[token].line);
        }
    }
    lines.as_mut().into_array().into_iter().for_each(|lines| lines.sort_unstable());
    (!lines.base.is_empty()).then_some(lines)
}

/// Each word and each pair of words, with its first token.
fn phrases(body: &Body) -> impl Iterator<Item = (u64, usize)> {
    [1, 2].into_iter().flat_map(|length| body.runs(0..body.tokens.len(), length))
}

fn phrases_of_some_versions(conflict: &Conflict<Side>) -> Vec<u64> {
    let in_version = Vec::from_iter(conflict.versions.iter().map(|answer| {
        HashSet::from_iter(phrases(&Body::parse(&format!("{}\n", answer.text))).map(|(phrase, _)| phrase))
    }));
    in_version.iter().flatten().copied().filter(|it| in_version.iter().any(|own| !own.contains(it))).collect()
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
    fn a_line_of_a_template_that_was_moved_and_edited_survives_either_choice_once() {
        let [water, call, read] = ["water all plants before noon each day", "call home after work", "read ten pages"];
        let list = |items: &[&str]| String::from_iter(items.iter().map(|item| format!("- {item}\n")));
        let note = |items: &[&str]| format!("## Ida\n{}## Tom\n{}", list(items), list(&[water, call, read]));
        let own = format!("Dogs {water}");
        each_choice_has_the_dogs([
            note(&[&own, call, read]),
            note(&[&own, call, read, "mend our gate"]),
            note(&[read, "post two letters", &own.replace("before", "at")]),
        ]);
    }

    #[test]
    fn a_pair_of_words_that_only_seems_to_have_moved_does_not_keep_a_real_move_torn() {
        let note = |items: &str, text: &str| format!("{items}\n## Ferry\n\nIt leaves at {text}\n");
        let items = "- We pack tea and jam and eggs.\n- Dogs travel for free on it.\n";
        let two_forms = "- We pack tea now and jam and eggs.\n- We pack tea and jam eggs.\n";
        each_choice_has_the_dogs([
            note(items, "nine."),
            note(two_forms, "ten. Dogs travel for free on it."),
            note(items, "six."),
        ]);
    }

    #[test]
    fn a_deleted_line_does_not_take_the_start_of_a_moved_sentence_along() {
        let [dogs, ferry, cash] = ["Dogs travel for free.", "The ferry leaves at nine.", "Bring some cash."];
        each_choice_has_the_dogs([
            format!("- {dogs}\n- {ferry}\n- {cash}\n"),
            format!("{ferry}\n{cash} Dogs\ntravel for free.\n"),
            format!("- {dogs}\n- {ferry}\n"),
        ]);
    }

    #[test]
    fn a_moved_sentence_keeps_the_word_that_stood_on_the_line_above() {
        let note =
            |text: &str, item: &str| format!("渡船每天早上\n九点开船。{text}\n\n## 备注\n\n- 请带现金。\n{item}");
        each_choice_has_the_dogs([
            note("Dogs\n和小猫可以免费乘坐。", ""),
            note("", "- Dogs和小猫可以免费乘坐。\n"),
            note("Dogs\n和小鸟可以免费乘坐。", ""),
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
        let edited = dogs.replace("for", "quite");
        each_choice_has_the_dogs([note("nine", "", dogs), note("six", &edited, ""), note("ten", "", dogs)]);
    }
}
