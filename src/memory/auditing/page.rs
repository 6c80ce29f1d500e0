//! One note under audit.

use super::{Fault, Finding, id_of};
use crate::memory::Memory;
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::links::{Markup, title};
use crate::memory::markdown::names::is_one_of;
use crate::memory::markdown::outline::{Line, Outline, item_text};
use crate::memory::settings::{Kind, is_template, own_name};
use crate::note::NotePath;
use crate::secrets;

const RECORD_FOLDERS: [&str; 14] = [
    "journal",
    "daily",
    "daily notes",
    "log",
    "logs",
    "archive",
    "clippings",
    "meetings",
    "журнал",
    "дневник",
    "архив",
    "日志",
    "日记",
    "归档",
];
const PEOPLE_FOLDERS: [&str; 20] = [
    "people",
    "person",
    "persons",
    "contacts",
    "contact",
    "family",
    "friends",
    "team",
    "clients",
    "companies",
    "люди",
    "контакты",
    "семья",
    "друзья",
    "клиенты",
    "компании",
    "人物",
    "联系人",
    "家人",
    "客户",
];
/// In bytes.
const LONGEST_WRITTEN: usize = 40_000;
const DEVICE_FOLDERS: [&str; 6] = ["devices", "machines", "hosts", "устройства", "компьютеры", "设备"];

pub struct Page<'a> {
    pub path: &'a NotePath,
    pub modified: i64,
    pub outline: Outline<'a>,
    pub markup: Markup,
    pub kind: Kind,
    pub is_template: bool,
    /// The project that it is a note of, in lower case.
    pub project: Option<String>,
    line_starts: Vec<usize>,
    /// The lines, counted from 1, that hold a credential or private text, which no finding may quote.
    unquotable: Vec<usize>,
}

impl<'a> Page<'a> {
    pub fn new(memory: &Memory, path: &'a NotePath, modified: i64, text: &'a str) -> Self {
        let outline = Outline::of(text);
        let kind = memory.settings.kind(path, Kind::declared(&outline));
        let masked = secrets::mask(text);
        let mut unquotable = Vec::new();
        if masked != text {
            let shown: std::collections::HashSet<&str> = masked.lines().collect();
            unquotable
                .extend(text.lines().zip(1..).filter(|(line, _)| !shown.contains(line)).map(|(_, number)| number));
        }
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let below_projects =
            memory.settings.projects_folder_of(path.as_str()).map(|folder| &path.as_str()[folder.len() + 1..]);
        let project = below_projects.and_then(|below| below.split('/').next()).map(|name| name.trim_end_matches(".md"));
        let project = project.or((kind == Kind::Project).then(|| own_name(path.as_str()))).map(str::to_lowercase);
        Self {
            path,
            modified,
            markup: Markup::of(&outline),
            outline,
            kind,
            is_template: is_template(path),
            project,
            line_starts,
            unquotable,
        }
    }

    pub fn text(&self) -> &'a str {
        self.outline.text
    }

    pub fn title(&self) -> &'a str {
        title(self.path.as_str())
    }

    pub fn own_name(&self) -> &'a str {
        own_name(self.path.as_str())
    }

    /// Counted from 1.
    pub fn line_of(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at)
    }

    pub fn start_of_line(&self, line: usize) -> usize {
        self.line_starts[line.clamp(1, self.line_starts.len()) - 1]
    }

    pub fn hides_anything(&self) -> bool {
        !self.unquotable.is_empty()
    }

    /// Masked, so that nothing which is made of it can confirm a guess at a credential.
    pub fn line_at(&self, at: usize) -> String {
        secrets::redact(item_text(
            self.text()[self.start_of_line(self.line_of(at))..].lines().next().unwrap_or_default(),
        ))
    }

    pub fn finding(&self, kind: Fault, at: usize, message: String) -> Finding {
        // These quote their link, and the report is a note that a model may read.
        let is_private = matches!(kind, Fault::BrokenLink | Fault::CodePathLink)
            && secrets::private_spans(self.text()).iter().any(|span| span.contains(&at));
        let message = if is_private { "it is in private text, which is not quoted".into() } else { message };
        let is_of_whole_note =
            matches!(kind, Fault::Orphan | Fault::Unrouted) || at < self.outline.body && kind == Fault::Stale;
        let (message, words) =
            (secrets::mask(&message), if is_of_whole_note { self.path.to_string() } else { self.line_at(at) });
        let id = id_of(&format!("{}\n{words}\n{message}", self.path.name()));
        Finding { kind, path: self.path.clone(), line: self.line_of(at), message, id, other: None }
    }

    /// The lines that are current and may be quoted, each with the headings above it, outermost first.
    pub fn lines(&self) -> impl Iterator<Item = (Line<'a>, Vec<&'a str>)> {
        let mut above: Vec<(usize, &str)> = Vec::new();
        self.outline.lines().zip(self.line_of(self.outline.body)..).filter_map(move |(line, number)| {
            let is_unquotable = self.unquotable.binary_search(&number).is_ok();
            if let Some(heading) = line.heading() {
                above.retain(|(level, _)| *level < heading.0);
                above.extend(Some(heading).filter(|_| !is_unquotable));
            }
            let hidden = is_unquotable || fact_lines::superseded(line.text).is_some();
            (!hidden && !line.text.trim().is_empty()).then(|| (line, above.iter().map(|(_, words)| *words).collect()))
        })
    }

    /// A journal, an archive or a clipping: true as of its day, and not meant to be kept current.
    pub fn is_record(&self) -> bool {
        self.kind == Kind::Superseded
            || self.kind.is_conversation()
            || self.path.as_str().split('/').any(is_dated)
            || self.path.folder().split('/').any(|folder| is_one_of(folder, &RECORD_FOLDERS))
    }

    /// A book or a log that was pasted in. Nobody keeps so much current.
    pub fn is_pasted(&self) -> bool {
        self.text().len() > LONGEST_WRITTEN
    }

    /// The user has written it to stay true.
    pub fn is_curated(&self) -> bool {
        !self.is_template && !self.is_record()
    }

    /// Sessions are briefed from it, so it is read as of today whatever its own date.
    pub fn is_living(&self) -> bool {
        self.kind == Kind::Profile || self.is_card()
    }

    /// The note of a project as a whole.
    pub fn is_card(&self) -> bool {
        self.kind == Kind::Project && self.project.as_ref().is_some_and(|name| *name == self.own_name().to_lowercase())
    }

    /// It is about a project, a computer or another person, so what it labels is theirs and not the user's.
    pub fn has_own_subject(&self) -> bool {
        let is_in = |folders: &[&str]| {
            self.path
                .folder()
                .split('/')
                .any(|folder| is_one_of(folder.trim_start_matches(|c: char| !c.is_alphabetic()), folders))
        };
        let words = Vec::from_iter(self.title().split(' '));
        let is_a_name = words.len() > 1 && words.iter().all(|word| word.starts_with(char::is_uppercase));
        let is_typed = self
            .outline
            .values(&["type", "tags", "categories"])
            .any(|it| is_one_of(it.trim_matches(['[', ']']), &PEOPLE_FOLDERS));
        self.project.is_some() || is_a_name || is_typed || is_in(&PEOPLE_FOLDERS) || is_in(&DEVICE_FOLDERS)
    }

    pub fn is_about_a_device(&self, devices: &[String]) -> bool {
        self.outline.value("device").is_some()
            || devices.iter().any(|device| device.to_lowercase() == self.title().to_lowercase())
            || self.path.folder().split('/').any(|folder| is_one_of(folder, &DEVICE_FOLDERS))
    }
}

/// The systems and devices that a text names as words, not as parts of a path.
pub fn computers_named(text: &str, devices: &[String]) -> Vec<String> {
    const SYSTEMS: [&str; 7] = ["windows", "macos", "mac", "linux", "wsl", "ios", "android"];
    let text = text.to_lowercase();
    let touches = |c: char| c.is_ascii_alphanumeric() || "/\\".contains(c);
    let is_word = |name: &String| {
        text.match_indices(name)
            .any(|(at, _)| !text[..at].ends_with(touches) && !text[at + name.len()..].starts_with(touches))
    };
    SYSTEMS.into_iter().chain(devices.iter().map(String::as_str)).map(str::to_lowercase).filter(is_word).collect()
}

/// Whether a name or a heading says which day, week, month, quarter or year it is of.
pub fn is_dated(name: &str) -> bool {
    let is_year =
        |digits: &str| matches!(digits.len(), 4 | 6 | 8 | 12 | 14) && ("2000".."2100").contains(&&digits[..4]);
    name.split(|c: char| !c.is_ascii_digit()).any(is_year)
}
