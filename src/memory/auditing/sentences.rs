//! The sentences that may state a fact, which is what the two checks for contradictions compare.

use super::page::{Page, computers_named};
use super::{Certainty, Fault, Finding};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::{date_in, item_text};
use crate::memory::quoting::frame;
use crate::memory::settings::Kind;
use crate::secrets;
use crate::text::sentences;

/// In characters. A longer one says several things.
const LONGEST: usize = 160;

pub struct Sentence<'a> {
    pub page: &'a Page<'a>,
    /// Where its line starts.
    pub at: usize,
    pub section: Vec<&'a str>,
    pub text: &'a str,
}

/// In order. Tasks, events, quotations, questions and wide tables state nothing that must stay true.
pub fn of<'a>(pages: &'a [Page<'a>]) -> Vec<Sentence<'a>> {
    let mut sentences = Vec::new();
    for page in pages.iter().filter(|page| !page.is_template && !page.is_record()) {
        for (line, section) in page.lines().filter(|(line, _)| !line.fenced && line.heading().is_none()) {
            let is_task = ["[ ]", "[x]"].iter().any(|tick| line.text.contains(tick));
            let said = fact_lines::dated(line.text).map_or(item_text(line.text), |(_, said)| said);
            let is_event =
                said.get(..10).and_then(date_in).is_some() || section.iter().any(|heading| date_in(heading).is_some());
            let is_quoted = line.text.trim_start().starts_with('>');
            if is_task || is_event || is_quoted || said.contains("![[") || said.matches('|').count() > 3 {
                continue;
            }
            let texts = sentences::split(said).map(|(_, text)| text.trim_matches([' ', '|'])).filter(|text| {
                text.chars().nth(LONGEST).is_none() && !text.ends_with(['?', '？', ':', '：']) && !text.contains("://")
            });
            sentences.extend(texts.map(|text| Sentence { page, at: line.start, section: section.clone(), text }));
        }
    }
    sentences
}

/// Numbers, times and versions.
pub fn figures(sentence: &str) -> Vec<&str> {
    let in_figure = |c: char| c.is_ascii_alphanumeric() || ".:-".contains(c);
    let words = sentence.split(|c| !in_figure(c)).map(|word| word.trim_matches(['.', ':', '-']));
    words.filter(|word| word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())).collect()
}

/// The same for `v2` and `2`, and for `09:30` and `9:30`.
pub fn figure_value(figure: &str) -> String {
    figure.trim_start_matches(['v', '0']).to_lowercase()
}

impl Sentence<'_> {
    /// Whether it stands in a note of one project or one device, whose facts need not hold for another.
    pub fn is_of_its_own(&self, devices: &[String]) -> bool {
        self.page.kind == Kind::Project || self.page.is_about_a_device(devices)
    }

    /// The computers that its note's name and its headings say it is for.
    pub fn computers(&self, devices: &[String]) -> Vec<String> {
        computers_named(&format!("{} {}", self.page.title(), self.section.join(" ")), devices)
    }

    /// One finding at each of the two places.
    pub(super) fn contradicts(&self, other: &Self, certainty: Certainty) -> [Finding; 2] {
        let finding = |here: &Self, there: &Self| {
            let (path, line) = (there.page.path, there.page.line_of(there.at));
            let message = format!("\"{}\", but {path}:{line} says \"{}\"", here.text, there.text);
            let evidence = format!("{}\n{}", self.quoted(), other.quoted());
            Finding { evidence, certainty, ..here.page.finding(Fault::Contradiction, here.at, message) }
        };
        [finding(self, other), finding(other, self)]
    }

    fn quoted(&self) -> String {
        let place: Vec<_> = [self.page.path.as_str()].into_iter().chain(self.section.iter().copied()).collect();
        secrets::redact(&format!("In {}: {}", frame::abridged(&place.join(" > "), 300), self.text))
    }
}
