//! What a merge must be, from what people did. It shares no code with the merge, and asks it for no excuse.
//!
//! A conflict excuses the lines that the user is shown in it, and no others.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Block, Content, Id, Note, Sentence, is_han};
use super::writer::{COMMON, FORM};

type Verdict = Result<(), String>;

/// What a device shows.
#[derive(PartialEq)]
pub struct Shown {
    pub text: String,
    /// The text of each version of each conflict.
    pub versions: Vec<String>,
    /// The note as each of those versions leaves it.
    pub choices: Vec<String>,
}

impl Shown {
    fn is_listed(&self, line: &str) -> bool {
        let unnumbered = |line: &'_ str| line.replace(char::is_numeric, "");
        !line.is_empty() && self.versions.iter().flat_map(|it| it.lines()).any(|it| unnumbered(it) == unnumbered(line))
    }

    /// The words that were written once and stand in a conflict.
    fn listed_words(&self) -> BTreeSet<String> {
        self.versions.iter().flat_map(|version| own_words(version)).collect()
    }

    /// Each section without its `## `, and whether a conflict has to do with it.
    fn sections(&self) -> Vec<(&str, bool)> {
        // A line of a form stands in several sections, so only one with a word of its own tells which is meant.
        let is_doubted = |section: &str| {
            format!("## {section}").lines().any(|line| self.is_listed(line) && !own_words(line).is_empty())
        };
        let lists_a_form = self.versions.iter().any(|it| !it.is_empty() && own_words(it).is_empty());
        let has_listed_form = |section: &str| lists_a_form && section.lines().any(|line| self.is_listed(line));
        self.text.split("## ").map(|section| (section, is_doubted(section) || has_listed_form(section))).collect()
    }
}

/// In order. A Han character is a word.
fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphabetic()).filter(|run| !run.is_empty());
    runs.flat_map(|run| run.split_inclusive(|c: char| is_han(c.encode_utf8(&mut [0; 4])))).collect()
}

/// The words that were written once.
fn own_words(text: &str) -> Vec<String> {
    let is_common =
        |word: &&str| COMMON.contains(word) || FORM.iter().any(|line| line.split(' ').any(|it| it == *word));
    let is_own = |word: &&str| !is_common(word) && !["key", "json", "note"].contains(word);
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

/// For a merge that has one right result. Apart from the lines in conflict it must be that.
pub fn judge_against(right: &Note, shown: &Shown) -> Verdict {
    let right_text = right.text();
    if shown.versions.is_empty() {
        return ensure(canonical(&shown.text) == canonical(&right_text), || "it is not the right text".into());
    }
    let listed = shown.listed_words();
    // The keys of JSON have no order, and `has_section` sees to its values.
    let prose = |text: &str| text.split("```").step_by(2).collect::<String>();
    let unlisted =
        |text: &str| Vec::from_iter(own_words(&prose(text)).into_iter().filter(|word| !listed.contains(word)));
    let (mut merged, mut wanted) = (unlisted(&shown.text), unlisted(&right_text));
    let is_in_order = merged == wanted;
    merged.sort_unstable();
    wanted.sort_unstable();
    ensure(merged == wanted, || "outside its conflicts it has other words".into())?;
    ensure(is_in_order, || "outside its conflicts the words are in another order".into())?;
    let is_calm = |block: &&Block| own_words(&block.text()).iter().all(|word| !listed.contains(word));
    right.0.iter().filter(is_calm).try_for_each(|block| has_section(shown, block))
}

/// Unless a conflict stands in it, the section must be just as this block is, with its numbers and its repeated words.
fn has_section(shown: &Shown, block: &Block) -> Verdict {
    let own = shown.sections().into_iter().find(|(section, _)| section.starts_with(&block.heading));
    let is_right = |(section, is_doubted): (&str, bool)| {
        is_doubted || canonical(&format!("## {section}")) == canonical(&block.text())
    };
    // A conflict may start in a form's last line and reach far below. Then the version that mends the section shows that.
    let is_right_in = |choice: &String| choice.split("## ").any(|section| is_right((section, false)));
    ensure(own.is_some_and(is_right) || shown.choices.iter().any(is_right_in), || {
        format!("the section {} is wrong, and no conflict is in it", block.heading)
    })
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

/// What one device made of the note.
pub struct Side<'a> {
    pub note: &'a Note,
    /// The blocks whose lines it changed on the way.
    pub blocks: BTreeSet<Id>,
    /// The sentences that it put somewhere.
    pub moved: BTreeSet<Id>,
}

/// What holds of any merge.
pub fn judge(base: &Note, sides: &[Side], shown: &Shown) -> Verdict {
    let listed = shown.listed_words();
    counts_hold(base, sides, shown, &listed)?;
    order_holds(base, sides, shown, &listed)?;
    for block in &base.0 {
        let mut changers = sides.iter().filter(|side| side.blocks.contains(&block.id));
        if let (changer, None) = (changers.next(), changers.next()) {
            let own = changer.and_then(|side| side.note.0.iter().find(|it| it.id == block.id)).unwrap_or(block);
            // A sentence that has come from another section brings others' edits with it.
            let is_home = |sentence: &Sentence| {
                block.sentences().iter().any(|it| it.id == sentence.id)
                    || base.sentences().all(|it| it.id != sentence.id)
            };
            let is_calm =
                own.sentences().iter().all(is_home) && own_words(&own.text()).iter().all(|word| !listed.contains(word));
            if is_calm {
                has_section(shown, own)?;
            }
        }
    }
    lists_count_up(shown)?;
    structure_holds(base, shown)
}

pub fn has_a_word_twice(text: &str) -> bool {
    let mut seen = BTreeSet::new();
    !own_words(text).into_iter().all(|word| seen.insert(word))
}

/// However the conflicts were decided, a word that every side has is there, and each table has one header and even rows.
pub fn judge_decided(sides: &[Note], text: &str) -> Verdict {
    let held = sides.iter().map(|side| BTreeSet::from_iter(own_words(&side.text())));
    let (owed, there) = (held.reduce(|all, own| &all & &own).unwrap_or_default(), own_words(text));
    if let Some(word) = owed.iter().find(|word| !there.contains(word)) {
        return Err(format!("a choice loses {word}"));
    }
    let holds = |table: &str| {
        let widths = BTreeSet::from_iter(table.lines().map(|row| row.matches('|').count()));
        widths.len() == 1 && table.lines().enumerate().all(|(at, row)| row.starts_with("| -") == (at == 1))
    };
    ensure(text.split("\n\n").filter(|block| block.starts_with('|')).all(holds), || "a choice breaks a table".into())
}

/// Each word stands once if it is owed, and else not at all.
fn counts_hold(base: &Note, sides: &[Side], shown: &Shown, listed: &BTreeSet<String>) -> Verdict {
    let (before, after) = (BTreeSet::from_iter(own_words(&base.text())), own_words(&shown.text));
    let held = Vec::from_iter(sides.iter().map(|side| BTreeSet::from_iter(own_words(&side.note.text()))));
    let written: BTreeSet<&String> = held.iter().flatten().chain(&before).collect();
    if let Some(word) = after.iter().find(|word| !written.contains(word)) {
        return Err(format!("{word} is invented"));
    }
    let data = sides.iter().flat_map(|side| &side.note.0).filter(|block| matches!(block.content, Content::Json(_)));
    let in_data: BTreeSet<String> = data.flat_map(|block| own_words(&block.text())).collect();
    let in_plain_sight = Vec::from_iter(shown.text.lines().filter(|line| !shown.is_listed(line)).flat_map(own_words));
    for word in written {
        let owed = usize::from(!before.contains(word) || held.iter().all(|it| it.contains(word)));
        let [count, unlisted] = [&after, &in_plain_sight].map(|words| words.iter().filter(|it| *it == word).count());
        // Of a block of data one version shows, and the others are in the conflict.
        let is_withheld = in_data.contains(word) && listed.contains(word);
        ensure(unlisted <= owed && (count >= owed || is_withheld), || format!("{word} stands {count} times"))?;
    }
    Ok(())
}

fn order_holds(base: &Note, sides: &[Side], shown: &Shown, listed: &BTreeSet<String>) -> Verdict {
    let own = own_words(&shown.text);
    let place = |word: &String| own.iter().position(|it| it == word).filter(|_| !listed.contains(word));
    for sentence in sides.iter().flat_map(|side| side.note.sentences()) {
        ensure(sentence.words.iter().filter_map(place).is_sorted(), || format!("{sentence:?} is out of order"))?;
        // A sentence that only this side reworded stands word for word, the repeated ones too.
        let old = base.sentences().find(|it| it.id == sentence.id);
        let versions = sides.iter().map(|side| side.note.sentences().find(|it| it.id == sentence.id));
        let agrees = |version: Option<&Sentence>| {
            [old, Some(sentence)].iter().any(|it| it.map(|it| &it.words) == version.map(|it| &it.words))
        };
        let mut its_words = [sentence].into_iter().chain(old).flat_map(|it| &it.words);
        let is_calm = versions.into_iter().all(agrees) && !its_words.any(|word| listed.contains(word));
        let is_new =
            old.is_none_or(|old| old.words != sentence.words) && !own_words(&sentence.words.join(" ")).is_empty();
        let is_whole_in =
            |text: &String| words(text).windows(sentence.words.len()).any(|run| run.iter().eq(&sentence.words));
        // A conflict may start with its last word, and then has only one version just below the rest of it.
        let is_whole = || is_whole_in(&shown.text) || shown.choices.iter().any(is_whole_in);
        ensure(!(is_calm && is_new) || is_whole(), || format!("{sentence:?} is not whole"))?;
    }
    // The sentences that nobody moved keep their order.
    for block in &base.0 {
        let stayed = block.sentences().iter().filter(|it| sides.iter().all(|side| !side.moved.contains(&it.id)));
        let places = stayed.filter_map(|sentence| sentence.words.iter().find_map(place));
        ensure(places.is_sorted(), || format!("the sentences under {} are out of order", block.heading))?;
    }
    Ok(())
}

fn lists_count_up(shown: &Shown) -> Verdict {
    let calm = shown.sections().into_iter().filter(|(_, is_doubted)| !is_doubted);
    for (section, _) in calm {
        let lines = section.lines().filter(|line| !line.is_empty() && !line.starts_with('\t'));
        let numbers = Vec::from_iter(lines.map(|line| line.split_once(". ")?.0.parse::<usize>().ok()));
        let counts_up = |list: &[Option<usize>]| list.iter().flatten().copied().eq(1..=list.len());
        ensure(numbers.split(Option::is_none).all(counts_up), || "a list is misnumbered".into())?;
    }
    Ok(())
}

/// Each block of JSON is valid, and no table or block stands twice unless it is listed.
fn structure_holds(base: &Note, shown: &Shown) -> Verdict {
    let count = |is_kind: fn(&Content) -> bool| base.0.iter().filter(|block| is_kind(&block.content)).count();
    let (blocks, tables) =
        (count(|it| matches!(it, Content::Json(_))), count(|it| matches!(it, Content::Table { .. })));
    let data = Vec::from_iter(shown.text.split("```").filter_map(|part| part.strip_prefix("json")));
    ensure(data.iter().all(|it| serde_json::from_str::<serde_json::Value>(it).is_ok()), || "JSON is broken".into())?;
    let is_sound = |mark: &str, wanted: usize| {
        let listed = shown.versions.iter().map(|version| version.matches(mark).count()).sum::<usize>();
        (wanted..=wanted + listed).contains(&shown.text.matches(mark).count())
    };
    ensure(is_sound("```json", blocks) && is_sound("\n| ---", tables), || {
        "a table or a block of data is lost or doubled".into()
    })
}
