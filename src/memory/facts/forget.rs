//! Retires a fact, a standing instruction or a captured turn by striking it through. History keeps the text.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::memory::language::phrases;
use crate::memory::markdown::fact_lines::{self, FORGOTTEN};
use crate::memory::markdown::outline::{Line, Outline, item_text};
use crate::memory::past_sessions::layout::{self, retitled};
use crate::memory::past_sessions::naming::rename_for_subject;
use crate::memory::quoting::frame;
use crate::memory::searching::index;
use crate::memory::session_notes::{Conversation, LABELS, Turn};
use crate::memory::settings::Kind;
use crate::memory::{Memory, instructions, is_note, today};
use crate::newline::usual_line_end;
use crate::note::NotePath;
use crate::secrets;

const MOST_LISTED: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    Fact,
    Instruction,
    Turn,
}

#[derive(Serialize)]
pub struct Forgotten {
    pub kind: Sort,
    pub path: NotePath,
    pub text: String,
}

impl std::fmt::Display for Forgotten {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let kind = match self.kind {
            Sort::Fact => "fact",
            Sort::Instruction => "standing instruction",
            Sort::Turn => "turn",
        };
        write!(f, "the {kind} \"{}\" in {}", self.text, self.path)
    }
}

/// For people and for models alike.
pub fn describe_forgotten(forgotten: &[Forgotten]) -> String {
    let lines = forgotten.iter().map(|each| format!("Forgot {each}.\n"));
    lines.collect::<String>() + "The text is struck through, and history keeps it; `brain purge` erases."
}

/// A place in a note that holds the words, and what is to stand there instead.
struct Strike {
    kind: Sort,
    said: String,
    at: Range<usize>,
    struck: String,
}

/// Fails if several different things hold the words, unless `all` is set. `within` names the one note to look in.
pub fn forget(memory: &Memory, words: &str, within: Option<&str>, all: bool) -> Result<Vec<Forgotten>> {
    let wanted = comparable(words);
    ensure!(!wanted.is_empty(), "there is nothing to look for; quote a few words of what is to be forgotten");
    let within = within.map(|name| memory.path_of(name)).transpose()?;
    let mut notes = index::snapshot(memory, &[], None)?.notes;
    notes.retain(|note| is_note(&note.path) && within.as_ref().is_none_or(|path| *path == note.path));
    notes.sort_by(|a, b| a.path.cmp(&b.path));
    let (mut found, mut holders) = (Vec::new(), Vec::new());
    for note in &notes {
        // What is masked must not be found, or a model could guess at it word by word.
        let strikes = strikes(&memory.shown_text(&note.path).unwrap_or_default(), note.kind, &wanted);
        holders.extend((!strikes.is_empty()).then_some(note));
        let describe = |strike: Strike| Forgotten { kind: strike.kind, path: note.path.clone(), text: strike.said };
        found.extend(strikes.into_iter().map(describe));
    }
    // An answer that repeats an instruction is not what is meant.
    let spares_turns = !all && found.iter().any(|each| each.kind == Sort::Instruction);
    found.retain(|each| !spares_turns || each.kind != Sort::Turn);
    holders.retain(|note| found.iter().any(|each| each.path == note.path));
    let Some(first) = found.first() else {
        bail!("no fact, standing instruction or captured turn says {:?}; quote its words exactly", secrets::mask(words))
    };
    // An instruction that was typed twice, or also remembered, is still one.
    let is_one = found
        .iter()
        .all(|other| other.kind != Sort::Turn && instructions::gist(&other.text) == instructions::gist(&first.text));
    found.iter_mut().for_each(|each| each.text = frame::abridged(&each.text, 160));
    if found.len() > 1 && !is_one && !all {
        let listed: String = found.iter().take(MOST_LISTED).map(|each| format!("\n- {each}")).collect();
        bail!(
            "{} things say that, so none was forgotten; quote more, name the note, or ask for all:{listed}",
            found.len()
        );
    }
    for note in holders {
        let before = Conversation::read(&memory.text(&note.path)?);
        memory.edit(&note.path, |text| {
            let mut text = text.unwrap_or_default().to_owned();
            for strike in
                strikes(&text, note.kind, &wanted).into_iter().rev().filter(|it| !spares_turns || it.kind != Sort::Turn)
            {
                text.replace_range(strike.at, &strike.struck);
            }
            Ok(if note.kind == Kind::Captured && before.is_named_for_a_turn() { retitled(&text) } else { text })
        })?;
        // A file that is changed and moved in one step may be taken for a new note.
        memory.let_replica_look();
        let path = rename_for_subject(memory, &note.path, &before);
        found.iter_mut().filter(|each| each.path == note.path).for_each(|each| each.path = path.clone());
    }
    Ok(found)
}

fn comparable(text: &str) -> String {
    phrases::plain(text).replace(phrases::BREAK, " ").trim_matches([' ', ',']).to_owned()
}

/// In the note's order.
fn strikes(text: &str, kind: Kind, wanted: &str) -> Vec<Strike> {
    let holds = |said: &str| comparable(said).contains(wanted);
    if kind == Kind::Captured {
        let session = Conversation::read(text);
        let subject = session.labels.unwrap_or(&LABELS[0]).forgotten;
        let holding = session.remembered().filter(|turn| holds(&turn.said()));
        return holding.map(|turn| strike_turn(text, turn, subject, holds)).collect();
    }
    let outline = Outline::of(text);
    let facts = outline.lines().filter(|line| {
        let is_listed =
            matches!(kind, Kind::Profile | Kind::Project | Kind::Summary) && !line.text.trim_start().starts_with('|');
        let is_current = !line.fenced && line.heading().is_none() && fact_lines::superseded(line.text).is_none();
        is_current && (is_listed || fact_lines::dated(line.text).is_some()) && holds(line.text)
    });
    let strike = |line: Line| Strike {
        kind: Sort::Fact,
        said: fact_lines::dated(line.text).map_or(item_text(line.text), |(_, said)| said).to_owned(),
        at: line.start..line.end(),
        struck: format!("{} {FORGOTTEN} {})", fact_lines::struck(line.text), today()),
    };
    let mut strikes: Vec<Strike> = facts.map(strike).collect();
    // Else a fact could never be named whose words a longer one has too.
    if strikes.iter().any(|strike| comparable(&strike.said) == wanted) {
        strikes.retain(|strike| comparable(&strike.said) == wanted);
    }
    strikes
}

/// An instruction is struck alone if its prompt says other things too. Otherwise the whole turn goes, since the answer
/// repeats it.
fn strike_turn(text: &str, turn: &Turn, forgotten: &str, holds: impl Fn(&str) -> bool) -> Strike {
    let instruction =
        turn.typed().iter().flat_map(|asked| instructions::in_prompt(asked)).find(|found| holds(&found.text));
    let partial = instruction.as_ref().filter(|found| comparable(&turn.asked.join(" ")) != comparable(&found.text));
    let quote = |said: &str| fact_lines::struck(&format!("> {}", said.trim()));
    let mut lines = Vec::new();
    for line in text[turn.at.clone()].lines().skip(1) {
        let said =
            line.strip_prefix('>').filter(|said| !said.trim().is_empty() && fact_lines::superseded(line).is_none());
        match (said, said.zip(partial).and_then(|(said, found)| Some((said.split_once(&found.sentence)?, found)))) {
            (_, Some(((before, after), found))) => {
                let kept = |rest: &str| rest.contains(char::is_alphanumeric).then(|| format!("> {}", rest.trim()));
                lines.extend(kept(before).into_iter().chain([quote(&found.sentence)]).chain(kept(after)));
            }
            (Some(said), None) if partial.is_none() || holds(said) => lines.push(quote(said)),
            _ => lines.push(line.to_owned()),
        }
    }
    let line_end = usual_line_end(text);
    let under = |subject: &str| format!("{} {subject}{line_end}{}", turn.split_heading().0, lines.join(line_end));
    let left = Conversation::read(&under(forgotten));
    let subject = left
        .remembered()
        .next()
        .map_or(forgotten.to_owned(), |left| layout::turn_subject(left.typed(), &left.plan, &left.answered));
    // `lines` drops the empty line that ends the turn.
    let at = turn.at.start..turn.at.start + text[turn.at.clone()].trim_end_matches(['\r', '\n']).len();
    match instruction {
        Some(found) => Strike { kind: Sort::Instruction, said: found.text, at, struck: under(&subject) },
        None => Strike { kind: Sort::Turn, said: turn.excerpt(120), at, struck: under(&subject) },
    }
}
