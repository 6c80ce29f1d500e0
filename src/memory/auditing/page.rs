//! One note under audit.

use super::{Certainty, Fault, Finding};
use crate::memory::Memory;
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::links::{Markup, title};
use crate::memory::markdown::names::is_one_of;
use crate::memory::markdown::outline::{Line, Outline, date_in};
use crate::memory::settings::{Kind, is_template};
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
const DEVICE_FOLDERS: [&str; 6] = ["devices", "machines", "hosts", "устройства", "компьютеры", "设备"];

pub struct Page<'a> {
    pub path: &'a NotePath,
    pub modified: i64,
    pub outline: Outline<'a>,
    pub markup: Markup,
    pub kind: Kind,
    pub is_template: bool,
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
        Self { path, modified, markup: Markup::of(&outline), outline, kind, is_template: is_template(path), unquotable }
    }

    pub fn text(&self) -> &'a str {
        self.outline.text
    }

    pub fn title(&self) -> &'a str {
        title(self.path.as_str())
    }

    pub fn line_of(&self, at: usize) -> usize {
        self.text()[..at].matches('\n').count() + 1
    }

    pub fn finding(&self, kind: Fault, at: usize, message: String) -> Finding {
        // These quote their link, and the report is a note that a model may read.
        let is_private = matches!(kind, Fault::BrokenLink | Fault::CodePathLink)
            && secrets::private_spans(self.text()).iter().any(|span| span.contains(&at));
        let message = if is_private { "it is in private text, which is not quoted".into() } else { message };
        Finding {
            kind,
            path: self.path.clone(),
            line: self.line_of(at),
            message: secrets::mask(&message),
            evidence: String::new(),
            certainty: Certainty::Sure,
        }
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
            || date_in(self.title()).is_some()
            || self.path.folder().split('/').any(|folder| is_one_of(folder, &RECORD_FOLDERS))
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
