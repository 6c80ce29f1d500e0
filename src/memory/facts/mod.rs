//! Lasting, dated facts: one a line, struck through once another has replaced it.

pub mod forget;
pub mod forgotten;
mod items;

use anyhow::{Result, bail, ensure};
use jiff::civil::Date;
use serde::Serialize;

use super::language::terms::Analyzer;
use super::markdown::fact_lines::{
    self, DECISION_HEADINGS, OTHER_HEADINGS, PROFILE_HEADINGS, SUPERSEDED, dated, superseded,
};
use super::markdown::inert::inert;
use super::markdown::names::is_one_of;
use super::markdown::outline::{Outline, item_text};
use super::projects::notes;
use super::quoting::frame;
use super::searching::index;
use super::settings::Kind;
use super::{Memory, today};
use crate::note::NotePath;
use crate::secrets;
use crate::text::script::{is_cjk, is_cyrillic};

const LONGEST_FACT: usize = 2_000;

pub struct FactNote {
    path: NotePath,
    is_main_profile: bool,
}

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Profile,
    Project(&'a str),
    Note(&'a str),
}

impl<'a> Destination<'a> {
    pub fn of(project: Option<&'a str>, note: Option<&'a str>) -> Self {
        note.map(Self::Note).or(project.map(Self::Project)).unwrap_or(Self::Profile)
    }
}

#[derive(Serialize)]
pub struct Remembered {
    pub path: NotePath,
    pub text: String,
    pub date: Date,
    /// False if the note already had this fact.
    pub added: bool,
    pub superseded: Option<String>,
}

impl std::fmt::Display for Remembered {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}: {}", if self.added { "Remembered in" } else { "Already in" }, self.path, self.text)?;
        self.superseded.iter().try_for_each(|old| write!(f, "\nSuperseded: {old}"))
    }
}

/// A current fact of a profile or a project.
pub struct Fact {
    pub path: NotePath,
    pub date: Option<Date>,
    pub text: String,
}

/// The profiles, and then the projects' notes from the last changed on.
pub fn notes_with_facts(memory: &Memory) -> Result<Vec<FactNote>> {
    let mut notes = index::snapshot(memory, &[], Some(index::brief_deadline()))?.notes;
    notes
        .retain(|note| matches!(note.kind, Kind::Profile | Kind::Project) && !super::settings::is_template(&note.path));
    notes.sort_by_key(|note| (note.kind != Kind::Profile, std::cmp::Reverse(note.stat.modified), note.path.clone()));
    let main_profile = notes::profiles(memory, &notes).first().map(|note| note.path.clone());
    Ok(notes
        .into_iter()
        .map(|note| FactNote { is_main_profile: main_profile.as_ref() == Some(&note.path), path: note.path })
        .collect())
}

/// A dated line, or a bullet that the user has put into their profile or under a heading for facts. What else these notes
/// hold may be a pasted page.
fn is_fact(item: &items::Item, is_in_profile: bool) -> bool {
    /// In characters.
    const LONGEST_UNDATED: usize = 300;
    let is_placed = is_in_profile || item.headings.iter().any(|heading| notes::is_standing_heading(heading));
    let is_undecided = item.headings.iter().skip(1).any(|heading| fact_lines::is_not_decided(heading))
        || item.lines[0].text.contains("[ ] ");
    let is_stated =
        item.date().is_some() || is_placed && item.is_bullet() && item.said.chars().nth(LONGEST_UNDATED).is_none();
    is_stated && !is_undecided && item.said.contains(char::is_alphanumeric)
}

/// Within a note, the newest first.
pub fn facts(memory: &Memory, notes: &[FactNote]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for note in notes {
        let (text, start) = (memory.text(&note.path).ok().filter(|_| !memory.hidden.covers(&note.path)), facts.len());
        let items = items::current(&Outline::of(text.as_deref().unwrap_or_default()));
        let listed = items.into_iter().filter(|item| is_fact(item, note.is_main_profile));
        facts.extend(listed.map(|item| Fact { path: note.path.clone(), date: item.date(), text: item.said }));
        facts[start..].sort_by_key(|fact| std::cmp::Reverse(fact.date));
    }
    facts
}

/// `supersedes` is some words of the one older line that this fact replaces.
pub fn remember(memory: &Memory, text: &str, destination: Destination, supersedes: Option<&str>) -> Result<Remembered> {
    ensure!(
        text.chars().nth(LONGEST_FACT).is_none(),
        "a fact is at most {LONGEST_FACT} characters; write a note instead"
    );
    let text = inert(&frame::abridged(&secrets::redact(text), usize::MAX));
    let said = text.replace("[private]", "").replace("[redacted]", "");
    ensure!(
        said.contains(char::is_alphanumeric),
        "there is nothing to remember; credentials and <private> text are never kept"
    );
    let (path, kind) = note_for(memory, destination, supersedes)?;
    memory.ensure_shown(&path)?;
    ensure!(super::is_note(&path), "{path} is not a note; name a .md file");
    let mut remembered = Remembered { path: path.clone(), text, date: today(), added: false, superseded: None };
    memory.edit(&path, |note| write_fact(note, kind, &mut remembered, supersedes))?;
    Ok(remembered)
}

fn note_for(memory: &Memory, destination: Destination, supersedes: Option<&str>) -> Result<(NotePath, Kind)> {
    if let Destination::Note(name) = destination {
        let path = memory.path_of(name)?;
        let declared = memory.text(&path).map_or(Kind::Note, |text| Kind::declared(&Outline::of(&text)));
        return Ok((path.clone(), memory.settings.kind(&path, declared)));
    }
    let name = if let Destination::Project(name) = destination { name } else { "" };
    let snapshot = index::snapshot(memory, &Analyzer::default().spelling(name), Some(index::brief_deadline()))?;
    let notes = &snapshot.notes;
    if let Destination::Project(name) = destination {
        if let Some(note) = notes::note_called(memory, &snapshot, name) {
            return Ok((note.path.clone(), Kind::Project));
        }
        ensure!(
            name.contains(char::is_alphanumeric) && !name.contains(['/', '\\']),
            "{name:?} is not a project's name; to name a note, give its path"
        );
        let folder = memory.settings.usual_projects_folder(notes.iter().map(|note| &note.path)).unwrap_or("Projects");
        return Ok((memory.path_of(&format!("{}/{}.md", folder.trim_matches('/'), name.trim()))?, Kind::Project));
    }
    let mut profiles = notes::profiles(memory, notes);
    profiles.retain(|note| !memory.hidden.covers(&note.path));
    let holds_old = |path: &&NotePath| {
        supersedes.is_some_and(|words| {
            memory.text(path).is_ok_and(|text| !lines_saying(&Outline::of(&text), words).is_empty())
        })
    };
    let paths = profiles.iter().map(|note| &note.path);
    let path = match (paths.clone().find(holds_old), &memory.settings.profile) {
        (Some(path), _) => path.clone(),
        (None, Some(set)) => memory.path_of(set)?,
        // A profile that only its frontmatter declares may be another program's to rewrite.
        (None, None) => match paths.clone().find(|path| memory.settings.is_profile(path.as_str())) {
            Some(path) => path.clone(),
            None => NotePath::new("Profile.md")?,
        },
    };
    Ok((path, Kind::Profile))
}

/// The note with the fact in it. Every other byte stays.
fn write_fact(note: Option<&str>, kind: Kind, fact: &mut Remembered, supersedes: Option<&str>) -> Result<String> {
    let mut text =
        note.map_or_else(|| format!("# {}\n", super::markdown::links::title(fact.path.as_str())), str::to_owned);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let outline = Outline::of(&text);
    let same = |line: &str| {
        comparable(without_source(dated(line).map_or(item_text(line), |(_, said)| said)))
            == comparable(without_source(&fact.text))
    };
    fact.added = !notes::deciding_lines(&outline, kind).iter().any(|line| same(line));
    let line = format!("- {}: {}", fact.date, fact.text);

    if let Some(words) = supersedes {
        let whole = secrets::Whole::of(&text);
        let mut old = lines_saying(&outline, words);
        old.retain(|(_, line)| !same(line));
        let (start, old) = match old.as_slice() {
            [one] => *one,
            [] if !fact.added => return Ok(text),
            [] => {
                bail!("no line says {words:?}; quote a few words of the old fact, and name its note if it is elsewhere")
            }
            several => {
                let lines: Vec<_> =
                    several.iter().take(5).map(|(_, line)| frame::abridged(&whole.mask(line), 100)).collect();
                bail!("{} lines say {words:?}; quote more of the one you mean:\n{}", several.len(), lines.join("\n"))
            }
        };
        ensure!(!old.trim_start().starts_with('|'), "the old fact is a row of a table; edit it there");
        let said = fact_lines::without_replacing_mark(item_text(old));
        let mut replacement = format!("{} {SUPERSEDED} {})", fact_lines::struck(old), fact.date);
        if fact.added {
            replacement.extend([newline, &old[..old.len() - old.trim_start().len()], &line]);
            replacement.push_str(&fact_lines::replacing_mark(said));
        }
        fact.superseded = Some(item_text(&whole.mask(old)).to_owned());
        let at = start..start + old.len();
        text.replace_range(at, &replacement);
    } else if fact.added {
        let headings = match kind {
            Kind::Profile => PROFILE_HEADINGS,
            Kind::Project => DECISION_HEADINGS,
            _ => OTHER_HEADINGS,
        };
        let mut lines =
            outline.lines().skip_while(|line| line.heading().is_none_or(|(_, words)| !is_one_of(words, &headings)));
        if let Some(heading) = lines.next() {
            let last = lines
                .take_while(|line| line.heading().is_none())
                .filter(|line| !line.text.trim().is_empty())
                .last()
                .unwrap_or(heading);
            let gap = if item_text(last.text) == last.text.trim() { newline } else { "" };
            return Ok(format!("{}{newline}{gap}{line}{}", &text[..last.end()], &text[last.end()..]));
        }
        let language = if fact.text.contains(is_cjk) { 2 } else { usize::from(fact.text.contains(is_cyrillic)) };
        let mut letters = headings[language].chars();
        let heading: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        let gap =
            newline.repeat(usize::from(!text.is_empty()) + usize::from(!text.is_empty() && !text.ends_with('\n')));
        return Ok(format!("{text}{gap}## {heading}{newline}{newline}{line}{newline}"));
    }
    Ok(text)
}

/// The current lines that hold these words, each with where it starts.
fn lines_saying<'a>(outline: &Outline<'a>, words: &str) -> Vec<(usize, &'a str)> {
    let words = comparable(words);
    let lines =
        outline.lines().filter(|line| !line.fenced && line.heading().is_none() && superseded(line.text).is_none());
    lines
        .filter(|line| !words.is_empty() && comparable(line.text).contains(&words))
        .map(|line| (line.start, line.text))
        .collect()
}

fn comparable(text: &str) -> String {
    frame::abridged(text.trim_end_matches(['.', '。', ' ']), usize::MAX).to_lowercase()
}

/// A distilled fact ends with a link to the session that it came from.
fn without_source(fact: &str) -> &str {
    fact.strip_suffix("]])").and_then(|fact| fact.rsplit_once(" ([[")).map_or(fact, |(fact, _)| fact)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(note: Option<&str>, text: &str, supersedes: Option<&str>) -> Result<String> {
        let (path, date) = (NotePath::new("Shop.md")?, "2026-03-14".parse()?);
        let mut fact = Remembered { path, text: text.into(), date, added: false, superseded: None };
        write_fact(note, Kind::Project, &mut fact, supersedes)
    }

    #[test]
    fn a_fact_joins_its_section_in_the_notes_own_line_ends() {
        let note = "\u{feff}# Shop\r\n\r\n## Решения\r\n\r\n- Tea only.\r\n\r\n## Log\r\nOpened";
        let expected = note.replace("only.\r\n", "only.\r\n- 2026-03-14: No coffee.\r\n");
        assert_eq!(write(Some(note), "No coffee.", None).unwrap(), expected);
        assert_eq!(write(Some(&expected), "no coffee", None).unwrap(), expected);
        assert_eq!(write(None, "只卖茶。", None).unwrap(), "# Shop\n\n## 决定\n\n- 2026-03-14: 只卖茶。\n");
        assert_eq!(write(Some("Open"), "Чай.", None).unwrap(), "Open\n\n## Решения\n\n- 2026-03-14: Чай.\n");
    }

    #[test]
    fn superseding_strikes_exactly_one_line() {
        let note = "- 2025-01-01: Opens at nine.\n- Closes at nine.\n";
        let written = write(Some(note), "Opens at ten.", Some("OPENS at")).unwrap();
        assert_eq!(
            written.replace(&fact_lines::replacing_mark("2025-01-01: Opens at nine."), ""),
            "- ~~2025-01-01: Opens at nine.~~ (superseded 2026-03-14)\n- 2026-03-14: Opens at ten.\n- Closes at nine.\n"
        );
        assert_eq!(written.lines().filter_map(superseded).collect::<Vec<_>>(), ["Opens at nine."]);
        assert_eq!(write(Some(&written), "Opens at ten.", Some("opens at")).unwrap(), written);
        assert!(
            write(Some(&written), "Opens at nine.", Some("at ten"))
                .unwrap()
                .contains("\n- 2026-03-14: Opens at nine. <!-- replaces ")
        );
        assert!(write(Some(note), "x", Some("nine")).unwrap_err().to_string().starts_with("2 lines say"));
        assert!(write(Some(note), "x", Some("noon")).unwrap_err().to_string().starts_with("no line says"));
    }
}
