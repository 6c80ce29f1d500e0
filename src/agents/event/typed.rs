//! Tells what a person typed, or a model said, from what programs put around it.
//!
//! Any client or front end may wrap a prompt, in a tag of its own. So a wrapper is known by form and place: an element
//! with a name of several words, on lines of its own, before or after all else.

use std::ops::Range;

use crate::memory::quoting::frame;
use crate::memory::{ModelAnswer, Prompt};

/// These reach the model anywhere in a prompt, and it may quote them back.
const INJECTED: [&str; 2] = [frame::TAG, "system-reminder"];
/// The last words of the names that people give to what they paste, as in `<error_log>`.
const PASTED: [&str; 8] = ["log", "logs", "trace", "output", "example", "code", "data", "snippet"];
/// Some front ends put the user's own words in `<user_query>` or the like.
const TYPED: [&str; 5] = ["query", "request", "prompt", "input", "message"];

struct Element<'a> {
    name: &'a str,
    whole: Range<usize>,
    inside: &'a str,
}

pub fn prompt(text: &str) -> Prompt {
    let typed = typed_by_user(text);
    if typed.is_empty() { Prompt::Automatic } else { Prompt::Typed(typed) }
}

/// Empty if a program made all of it. A paste that the client has marked becomes a quotation.
pub fn typed_by_user(prompt: &str) -> String {
    let text = without_injected(prompt);
    let elements = elements(&text);
    let is_wrapper = |element: &&Element| element.is_wrapper_in(&text);
    let mut own = 0..text.len();
    for element in elements.iter().take_while(is_wrapper) {
        if text[own.start..element.whole.start].trim().is_empty() {
            own.start = element.whole.end;
        }
    }
    for element in elements.iter().rev().take_while(is_wrapper).filter(|element| element.whole.start >= own.start) {
        if text[element.whole.end..own.end].trim().is_empty() {
            own.end = element.whole.start;
        }
    }
    let (mut typed, mut copied) = (String::new(), own.start);
    for element in elements.iter().filter(|element| own.contains(&element.whole.start)) {
        let Some(shown) = element.unwrapped() else { continue };
        typed.extend([&text[copied..element.whole.start], &shown]);
        copied = element.whole.end;
    }
    typed.push_str(&text[copied..own.end]);
    if is_cut_notice(typed.trim()) { String::new() } else { typed.trim().to_owned() }
}

pub fn answer(text: &str) -> ModelAnswer {
    ModelAnswer { text: without_injected(text), tasks_running: false }
}

pub fn without_injected(text: &str) -> String {
    INJECTED.iter().fold(text.to_owned(), |text, name| {
        let (open, close) = (format!("<{name}"), format!("</{name}>"));
        let (mut kept, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) =
            rest.split_once(&open).and_then(|(before, inside)| Some((before, inside.split_once(&close)?.1)))
        {
            kept.push_str(before);
            rest = after;
        }
        kept + rest
    })
}

/// A program's message whose end was cut off. Any other open tag is what the user asks about.
fn is_cut_notice(text: &str) -> bool {
    let is_notice = |name: &str| ["-message", "-reminder", "-notification"].iter().any(|end| name.ends_with(end));
    compound_name(text).is_some_and(|name| is_notice(name) && !text.contains(&format!("</{name}")))
}

/// The name of the tag that the text starts with, if it has several words.
fn compound_name(text: &str) -> Option<&str> {
    let tag = text.strip_prefix('<')?;
    let end = tag.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_')?;
    let is_name = tag.starts_with(|c: char| c.is_ascii_alphabetic()) && tag[end..].starts_with(['>', ' ', '\n']);
    Some(&tag[..end]).filter(|name| is_name && name.contains(['-', '_']))
}

/// The outermost elements with such names, in order.
fn elements(text: &str) -> Vec<Element<'_>> {
    /// Each costs a search to the end of the text.
    const MOST_UNCLOSED: usize = 8;
    let (mut found, mut unclosed) = (Vec::<Element>::new(), 0);
    for (start, _) in text.match_indices('<') {
        let is_inside = found.last().is_some_and(|last| start < last.whole.end);
        let Some(name) = compound_name(&text[start..]).filter(|_| !is_inside && unclosed < MOST_UNCLOSED) else {
            continue;
        };
        // A closing tag may repeat an attribute.
        let element = text[start..].split_once('>').and_then(|(_, rest)| {
            let (inside, closing) = rest.split_once(&format!("</{name}"))?;
            Some(Element { name, whole: start..text.len() - closing.split_once('>')?.1.len(), inside })
        });
        unclosed += usize::from(element.is_none());
        found.extend(element);
    }
    found
}

impl Element<'_> {
    fn last_word(&self) -> &str {
        self.name.rsplit(['-', '_']).next().unwrap_or_default()
    }

    /// What stands in its place, if it only marks the user's own words or paste.
    fn unwrapped(&self) -> Option<String> {
        if self.name.starts_with("paste") {
            return Some(format!("\n{}\n", frame::quoted(self.inside.trim_matches(['\r', '\n']))));
        }
        (self.name.starts_with("user_") && TYPED.contains(&self.last_word())).then(|| self.inside.to_owned())
    }

    fn is_wrapper_in(&self, text: &str) -> bool {
        let (before, after) = (&text[..self.whole.start], &text[self.whole.end..]);
        let line_before = before.rsplit('\n').next().unwrap_or_default().trim();
        let line_after = after.lines().next().unwrap_or_default().trim();
        // With a hyphen it may be a web page's element in a sentence. No such element has an underscore.
        let stands_apart = (line_before.is_empty() || line_before.ends_with('>'))
            && (line_after.is_empty() || line_after.starts_with('<') || self.name.contains('_'));
        let is_spoken_of = [before, after]
            .iter()
            .any(|side| side.match_indices(self.name).any(|(at, _)| !side[..at].ends_with(['<', '/'])));
        stands_apart && !is_spoken_of && !PASTED.contains(&self.last_word()) && self.unwrapped().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_goes_whatever_its_name() {
        for wrapped in [
            "<front_end_rules>\nRename the branch first.\n</front_end_rules>\n\nFix it",
            "<ide_opened_file>a.rs</ide_opened_file> Fix it",
            "<one-note a=\"b\">x</one-note>\r\n<one-note>y</one-note>\r\nFix it\r\n<last-word>z</last-word>",
            "<open_tabs>a.rs</open_tabs>\n<user_query>\nFix it\n</user_query>",
            "Fix <system-reminder>x</system-reminder>it",
        ] {
            assert_eq!(typed_by_user(wrapped), "Fix it", "{wrapped}");
        }
        for made in ["<daily-task name=\"a\">Tidy up</daily-task>\n", "<agent-message from=\"tester\">done", " "] {
            assert_eq!(typed_by_user(made), "");
        }
    }

    #[test]
    fn markup_that_a_person_typed_stays() {
        for typed in [
            "<my-button>Save</my-button> does not render",
            "<my-button> does not render",
            "<context>\nWe sell tea.\n</context>\nWrite a slogan",
            "<error_log>\nno cart\n</error_log>\nWhy?",
            "Why is this empty?\n<app-cart></app-cart>\nIt worked before",
            "Why is app-cart empty?\n<app-cart></app-cart>",
            "/review",
        ] {
            assert_eq!(typed_by_user(typed), typed);
        }
    }

    #[test]
    fn a_marked_paste_is_a_quotation() {
        let pasted = "<pasted_content id=\"5\">\nNo cart\nRetry\n</pasted_content id=\"5\">\nWhy?";
        assert_eq!(typed_by_user(pasted), "> No cart\n> Retry\n\nWhy?");
    }
}
