//! Standing instructions: short sentences in which the user says how things are to be from now on.
//!
//! A false one is put before the model at every start, so only the plainest forms stand by themselves. Any other prompt
//! that may hold a wish gets a `hint`.

mod grammar;
pub mod hint;
mod own_words;
#[cfg(test)]
mod tests;

use super::language::phrases::{has, plain, starts};
use super::language::typed::{REQUESTS, unopened};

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

/// The same for two ways to type one instruction, such as with and without "please" or "from now on".
pub fn gist(instruction: &str) -> String {
    grammar::gist(&plain(instruction))
}

pub fn in_prompt(prompt: &str) -> Vec<Instruction> {
    let sentences = own_words::sentences(prompt);
    let mut found = Vec::new();
    for (at, sentence) in sentences.iter().enumerate() {
        let asks = sentence.is_question && !starts(unopened(&sentence.plain), REQUESTS);
        let stands = sentence.heading.is_some() || grammar::stands(&sentence.plain);
        if asks || !stands || sentence.text.chars().nth(LONGEST).is_some() {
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
