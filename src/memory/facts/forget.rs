//! Retires a fact, a standing instruction or a captured turn by striking it through. History keeps the text.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::forgotten::{self, Forgetting};
use super::items::{self, Item};
use crate::memory::instructions::Instruction;
use crate::memory::language::phrases;
use crate::memory::language::terms::Analyzer;
use crate::memory::markdown::fact_lines::{self, FORGOTTEN};
use crate::memory::markdown::outline::Outline;
use crate::memory::past_sessions::layout::{self, retitled};
use crate::memory::past_sessions::naming::rename_for_subject;
use crate::memory::past_sessions::register;
use crate::memory::quoting::frame;
use crate::memory::searching::index::{self, IndexedNote};
use crate::memory::session_notes::{Conversation, LABELS, Turn};
use crate::memory::settings::Kind;
use crate::memory::{Memory, NOTES_WORTH_THREADS, instructions, is_note, today};
use crate::newline::usual_line_end;
use crate::note::NotePath;
use crate::{parallel, secrets};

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
    notes.retain(|note| !memory.hidden.covers(&note.path));
    let (mut found, mut holders) = (Vec::new(), Vec::new());
    let in_note = |note: &IndexedNote| strikes(&memory.text(&note.path).unwrap_or_default(), note.kind, &wanted);
    for (note, strikes) in notes.iter().zip(parallel::map(&notes, NOTES_WORTH_THREADS, in_note)) {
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
    let holders = holders.into_iter().map(|note| (note.path.clone(), note.kind));
    let in_text = |text: &str, kind| {
        Vec::from_iter(strikes(text, kind, &wanted).into_iter().filter(|it| !spares_turns || it.kind != Sort::Turn))
    };
    let text = found[0].text.clone();
    for (old, new) in strike_in(memory, holders.collect(), &text, in_text)?.1 {
        found.iter_mut().filter(|each| each.path == old).for_each(|each| each.path = new.clone());
    }
    Ok(found)
}

/// As the page lists it.
#[derive(Clone, Copy)]
pub enum Row<'a> {
    Fact {
        text: &'a str,
        path: &'a NotePath,
    },
    /// With no project it holds everywhere.
    Instruction {
        text: &'a str,
        project: Option<&'a str>,
    },
}

pub struct RowForgotten {
    /// For [`forgotten::bring_back`].
    pub id: String,
    /// Older instructions on the same subject, which it no longer overrules.
    pub alike: Vec<String>,
}

/// Takes that row and no other, or fails. An instruction goes wherever it was typed.
pub fn forget_row(memory: &Memory, row: Row) -> Result<RowForgotten> {
    let (text, project) = match row {
        Row::Fact { text, path } => {
            let is_row = |item: &Item| item.said == text;
            let in_text = |note: &str, _| {
                Vec::from_iter(
                    items::current(&Outline::of(note)).iter().filter(|it| is_row(it)).map(|it| strike_item(note, it)),
                )
            };
            return Ok(RowForgotten {
                id: strike_in(memory, vec![(path.clone(), Kind::Note)], text, in_text)?.0,
                alike: Vec::new(),
            });
        }
        Row::Instruction { text, project } => (text, project),
    };
    let (standing, gist) = (register::instructions(memory, None)?, instructions::gist(text));
    let in_text = |note: &str, _| {
        let session = Conversation::read(note);
        let own_project = session.project.as_ref().map(|it| it.name.as_str());
        let is_row = |found: &Instruction| {
            instructions::gist(&secrets::mask(&found.text)) == gist
                && own_project.filter(|_| !found.everywhere) == project
        };
        let with_row = session.remembered().filter_map(|turn| Some((turn, instructions_in(turn).find(is_row)?)));
        with_row.map(|(turn, found)| strike_turn(note, &session, turn, Some(found))).collect()
    };
    let notes = register::notes_with_instruction(memory, &gist)?.into_iter().map(|path| (path, Kind::Captured));
    let id = strike_in(memory, notes.collect(), text, in_text)?.0;
    let older =
        standing.into_iter().skip_while(|it| (it.text.as_str(), it.project.as_deref()) != (text, project)).skip(1);
    let alike = older.filter(|it| {
        (it.project.is_none() || project.is_none() || it.project.as_deref() == project)
            && is_on_one_subject(text, &it.text)
    });
    Ok(RowForgotten { id, alike: alike.map(|it| it.text).collect() })
}

fn is_on_one_subject(one: &str, other: &str) -> bool {
    let analyzer = &mut Analyzer::default();
    let [one, other] = [one, other].map(|text| HashSet::<_>::from_iter(analyzer.spelling(&instructions::gist(text))));
    one.intersection(&other).count() * 2 >= one.len().max(other.len())
}

/// Returns the id of what it has done, and each note's path before and after. It fails if nothing is struck.
fn strike_in(
    memory: &Memory,
    notes: Vec<(NotePath, Kind)>,
    said: &str,
    strikes: impl Fn(&str, Kind) -> Vec<Strike>,
) -> Result<(String, Vec<(NotePath, NotePath)>)> {
    let (mut done, mut paths) =
        (Forgetting { time: Timestamp::now(), text: said.to_owned(), notes: Vec::new() }, Vec::new());
    for (path, kind) in notes {
        let Some(text) = memory.text(&path).ok().filter(|text| !strikes(text, kind).is_empty()) else { continue };
        let (before, mut lines) = (Conversation::read(&text), None);
        memory.edit(&path, |old| {
            let (old, mut text) = (old.unwrap_or_default(), old.unwrap_or_default().to_owned());
            strikes(old, kind).into_iter().rev().for_each(|strike| text.replace_range(strike.at, &strike.struck));
            lines = (text != old).then(|| forgotten::newly_struck(old, &text));
            Ok(if kind == Kind::Captured && before.is_named_for_a_turn() { retitled(&text) } else { text })
        })?;
        // A file that is changed and moved in one step may be taken for a new note.
        memory.let_replica_look();
        let renamed = rename_for_subject(memory, &path, &before);
        done.notes.extend(lines.map(|lines| (renamed.clone(), lines)));
        paths.push((path, renamed));
    }
    ensure!(!done.notes.is_empty(), "it has changed or gone meanwhile, so nothing was forgotten");
    let id = done.id();
    forgotten::note(&memory.home, done).map(|()| (id, paths))
}

/// Without case and punctuation, but "C++" is not "C#".
fn comparable(text: &str) -> String {
    let mut spelled = String::new();
    for letter in text.chars() {
        let follows_word = spelled.ends_with(char::is_alphanumeric);
        match letter {
            '+' if follows_word => spelled += "plus",
            '#' if follows_word => spelled += "sharp",
            _ => spelled.push(letter),
        }
    }
    phrases::plain(&spelled).replace(phrases::BREAK, " ").trim_matches([' ', ',']).to_owned()
}

/// In the note's order. What is masked is not found, or a model could guess at it word by word.
fn strikes(text: &str, kind: Kind, wanted: &str) -> Vec<Strike> {
    let holds = |shown: &str| comparable(shown).contains(wanted);
    if kind == Kind::Captured {
        let shown = Conversation::read(&secrets::mask(text));
        let holding = Vec::from_iter(shown.turns.iter().filter(|it| holds(&it.said())).map(|it| (it.time, it.ended)));
        if holding.is_empty() {
            return Vec::new();
        }
        let session = Conversation::read(text);
        let is_holding = |turn: &&Turn| holding.contains(&(turn.time, turn.ended));
        let strike = |turn| {
            strike_turn(text, &session, turn, instructions_in(turn).find(|found| holds(&secrets::mask(&found.text))))
        };
        return session.remembered().filter(is_holding).map(strike).collect();
    }
    let is_listed = matches!(kind, Kind::Profile | Kind::Project | Kind::Summary);
    let outline = Outline::of(text);
    // Most notes have no dated line, and masking their lines would take most of the time.
    if !is_listed && !outline.lines().any(|line| fact_lines::dated(line.text).is_some()) {
        return Vec::new();
    }
    let mut facts = items::current(&outline);
    let with_date = |item: &Item| item.date().map_or(item.said.clone(), |date| format!("{date}: {}", item.said));
    facts.retain(|item| (is_listed || item.date().is_some()) && holds(&with_date(item)));
    // Else a fact could never be named whose words a longer one has too.
    if facts.iter().any(|item| comparable(&item.said) == wanted) {
        facts.retain(|item| comparable(&item.said) == wanted);
    }
    facts.iter().map(|item| strike_item(text, item)).collect()
}

fn strike_item(text: &str, item: &Item) -> Strike {
    let lines = Vec::from_iter(item.lines.iter().map(|line| fact_lines::struck(line.text)));
    let struck = format!("{} {FORGOTTEN} {})", lines.join(usual_line_end(text)), today());
    Strike { kind: Sort::Fact, said: item.said.clone(), at: item.at(), struck }
}

fn instructions_in(turn: &Turn) -> impl Iterator<Item = Instruction> {
    turn.typed().iter().flat_map(|asked| instructions::in_prompt(asked))
}

/// An instruction is struck alone if its prompt says other things too. Otherwise the whole turn goes, since the answer
/// repeats it.
fn strike_turn(text: &str, session: &Conversation, turn: &Turn, instruction: Option<Instruction>) -> Strike {
    let forgotten = session.labels.unwrap_or(&LABELS[0]).forgotten;
    // One that wraps over two lines cannot be struck alone.
    let stands_apart = |found: &&Instruction| {
        comparable(&turn.asked.join(" ")) != comparable(&found.text)
            && text[turn.at.clone()].lines().any(|line| line.contains(&found.sentence))
    };
    let partial = instruction.as_ref().filter(stands_apart);
    let holds =
        |said: &str| partial.is_some_and(|found| comparable(said).contains(&instructions::gist(&found.sentence)));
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
        Some(found) => {
            Strike { kind: Sort::Instruction, said: secrets::mask(&found.text), at, struck: under(&subject) }
        }
        None => Strike { kind: Sort::Turn, said: secrets::mask(&turn.excerpt(120)), at, struck: under(&subject) },
    }
}
