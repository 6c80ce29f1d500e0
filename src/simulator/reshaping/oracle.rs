//! What a merge must be, from what people did. It shares no code with the merge.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Block, Content, Id, Note, is_han};
use super::writer::COMMON;

/// In order. A Han character is a word.
fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphabetic()).filter(|run| !run.is_empty());
    runs.flat_map(|run| run.split_inclusive(|c: char| is_han(c.encode_utf8(&mut [0; 4])))).collect()
}

/// The words that were written once.
fn own_words(text: &str) -> Vec<String> {
    let is_own = |word: &&str| !COMMON.contains(word) && !["key", "json", "note"].contains(word);
    words(text).into_iter().filter(is_own).map(str::to_owned).collect()
}

/// Without what a formatter is free to choose: where lines wrap, the bullet of a child, how cells are padded, and how JSON is laid out.
fn canonical(text: &str) -> String {
    let json = |(at, part): (usize, &str)| match part.strip_prefix("json").filter(|_| at % 2 == 1) {
        Some(json) => {
            serde_json::from_str::<BTreeMap<String, String>>(json).map_or(part.into(), |it| format!("{it:?}"))
        }
        None => part.to_owned(),
    };
    let (text, mut canonical) = (text.split("```").enumerate().map(json).collect::<String>(), String::new());
    for (previous, line) in [""].into_iter().chain(text.lines()).zip(text.lines()) {
        let continues = !previous.is_empty() && line.starts_with(char::is_alphabetic);
        let line = if line.starts_with("| -") { line.replace('-', "") } else { line.replace("\t*", "\t-") };
        canonical.extend([if continues { "" } else { "\n" }, &line.replace(' ', "")]);
    }
    canonical + &words(&text).join(" ")
}

pub fn is_exact(merged: &str, right: &Note) -> bool {
    canonical(merged) == canonical(&right.text())
}

/// What one device made of the note, and the blocks that it changed on the way.
pub struct Side<'a> {
    pub note: &'a Note,
    pub blocks: BTreeSet<Id>,
}

/// What holds of any merge. Being listed excuses nothing in a block that only one device changed.
pub fn judge(base: &Note, sides: &[Side], merged: &str, listed: &str) -> Result<(), String> {
    let by_block = |note: &Note| -> Vec<(String, Id)> {
        let own =
            |block: &Block| own_words(&Note(vec![block.clone()]).text()).into_iter().zip(std::iter::repeat(block.id));
        note.0.iter().flat_map(own).collect()
    };
    let (before, after, listed) = (BTreeSet::from_iter(own_words(&base.text())), own_words(merged), own_words(listed));
    let held = Vec::from_iter(sides.iter().map(|side| BTreeSet::from_iter(own_words(&side.note.text()))));
    let mut homes = BTreeMap::<String, BTreeSet<Id>>::new();
    for (word, block) in sides.iter().flat_map(|side| by_block(side.note)).chain(by_block(base)) {
        homes.entry(word).or_default().insert(block);
    }
    if let Some(word) = after.iter().find(|word| !homes.contains_key(*word)) {
        return Err(format!("{word} is invented"));
    }
    for (word, blocks) in &homes {
        let is_owed = if before.contains(word) { held.iter().all(|it| it.contains(word)) } else { true };
        let count = after.iter().filter(|it| *it == word).count();
        let is_contested = sides.iter().filter(|side| !side.blocks.is_disjoint(blocks)).count() > 1;
        let is_data =
            base.0.iter().any(|block| blocks.contains(&block.id) && matches!(block.content, Content::Json(_)));
        if count != usize::from(is_owed) && !(is_contested && listed.contains(word) && (count > 0 || is_data)) {
            return Err(format!("{word} stands {count} times"));
        }
    }
    let place = |word: &String| after.iter().position(|it| it == word).filter(|_| !listed.contains(word));
    let notes = sides.iter().map(|side| side.note);
    if let Some(sentence) = notes.flat_map(Note::sentences).find(|it| !it.words.iter().filter_map(place).is_sorted()) {
        return Err(format!("the words of {sentence:?} are out of order"));
    }
    let count = |is_kind: fn(&Content) -> bool| base.0.iter().filter(|block| is_kind(&block.content)).count();
    let is_json =
        |part: &&str| part.strip_prefix("json").is_some_and(|it| serde_json::from_str::<serde_json::Value>(it).is_ok());
    let (data, delimiters) = (merged.split("```").filter(is_json).count(), merged.matches("\n| ---").count());
    let is_sound = (data, delimiters)
        == (count(|it| matches!(it, Content::Json(_))), count(|it| matches!(it, Content::Table { .. })));
    is_sound.then_some(()).ok_or(format!("it has {data} valid blocks of JSON and {delimiters} delimiter rows"))
}
