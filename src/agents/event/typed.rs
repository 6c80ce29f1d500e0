//! Tells what a person typed, or a model said, from what programs put around it.

use crate::memory::{ModelAnswer, Prompt};

/// What a person typed of a prompt. None if a program made all of it, or it is a bare slash command.
///
/// `added` names the elements that programs add.
pub fn typed_by_user(prompt: &str, added: &[&str]) -> Option<String> {
    let typed = without_elements(prompt, added);
    let typed = typed.trim();
    let starts_with_tag = typed.strip_prefix('<').is_some_and(|tag| added.iter().any(|name| tag.starts_with(name)));
    let bare_command = typed.strip_prefix('/').is_some_and(|name| !name.contains([' ', '\n', '/']));
    (!typed.is_empty() && !starts_with_tag && !bare_command).then(|| typed.to_owned())
}

pub fn prompt(text: &str, added: &[&str]) -> Prompt {
    typed_by_user(text, added).map_or(Prompt::Automatic, Prompt::Typed)
}

/// An answer without the memory that it quotes back.
pub fn answer(text: &str, added: &[&str]) -> ModelAnswer {
    ModelAnswer { text: without_elements(text, added), tasks_running: false }
}

pub fn without_elements(text: &str, names: &[&str]) -> String {
    names.iter().fold(text.to_owned(), |text, name| {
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
