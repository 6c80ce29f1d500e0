//! Standing instructions: short sentences in which the user says how things are to be from now on.
//!
//! One that is missed can still be recalled by its words. A false one is put before the model at every start, so every
//! rule here errs towards missing.

mod grammar;
mod own_words;
mod subject;
#[cfg(test)]
mod tests;

use self::grammar::Force;
pub use self::own_words::set_apart;
pub use self::subject::Subject;
use super::language::phrases::{has, plain};

/// In characters. A longer sentence is a specification.
const LONGEST: usize = 240;
/// A sentence with one of these needs the one before it.
const POINTS_BACK: &str = "it|that|this|them|there|so|его|ее|их|это|этого|так|туда|там|它|这样|那样|这么|那里";

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// As it was typed, with the sentence before if it makes no sense alone.
    pub text: String,
    /// Only the sentence itself.
    pub sentence: String,
    /// It says so, or is about how to speak to the user.
    pub everywhere: bool,
}

pub fn in_prompt(prompt: &str) -> Vec<Instruction> {
    let sentences = own_words::sentences(prompt);
    let is_task = sentences.iter().any(|sentence| grammar::is_task(&sentence.plain));
    let mut found = Vec::new();
    for (at, sentence) in sentences.iter().enumerate() {
        let force = if sentence.is_question && !grammar::is_request(&sentence.plain) {
            None
        } else {
            grammar::force(&sentence.plain).max(sentence.heading.as_ref().map(|_| Force::Lasting))
        };
        // Beside a task, "never throw" and "answer in French" are most often about that task.
        let stands = force.is_some_and(|force| match force {
            Force::Lasting => true,
            Force::Habit => !sentence.beside_paste && (!is_task || grammar::is_about_working(&sentence.plain)),
            Force::Manner => sentences.len() <= 2 && !is_task && !sentence.beside_paste && !sentences[0].is_question,
        });
        if !stands || sentence.text.chars().nth(LONGEST).is_some() {
            continue;
        }
        let before = at.checked_sub(1).map(|before| &sentences[before].text).filter(|before| {
            let is_taken = found.last().is_some_and(|last: &Instruction| last.sentence == **before);
            !is_taken && before.chars().nth(LONGEST).is_none() && has(&grammar::unscoped(&sentence.plain), POINTS_BACK)
        });
        let context = sentence.heading.as_ref().or(before);
        let text = context.map_or(sentence.text.clone(), |context| format!("{context} {}", sentence.text));
        let everywhere = grammar::holds_everywhere(&plain(&text));
        found.push(Instruction { text, sentence: sentence.text.clone(), everywhere });
    }
    found
}
