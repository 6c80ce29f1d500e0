//! Tells what was said in a turn from what programs added to it.

use crate::memory::{Prompt, frame};

/// What the client and other hooks add to a prompt, and what a model may quote back.
const ADDED_BY_MACHINE: [&str; 24] = [
    frame::TAG,
    "system-reminder",
    "task-notification",
    "teammate-message",
    "cross-session-message",
    "agent-message",
    "channel-message",
    "scheduled-task",
    "github-webhook-activity",
    "ci-monitor-event",
    "fork-boilerplate",
    "user-prompt-submit-hook",
    "session-start-hook",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "command-name",
    "command-message",
    "local-command-stdout",
    "local-command-stderr",
    "local-command-caveat",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
];
const MACHINE_OPENINGS: [&str; 10] = [
    "This session is being continued from a previous conversation",
    "Stop hook feedback:",
    "[Request interrupted",
    "[SYSTEM NOTIFICATION",
    "Caveat: The messages below",
    "<<autonomous-loop",
    "Another Claude session sent a message",
    "<\\cross-session-message",
    "<channel source=",
    "<tick>",
];

pub fn prompt_of(text: &str) -> Prompt {
    match typed_by_user(text) {
        Some(typed) => Prompt::Typed(typed),
        None if text.contains("<task-notification") => Prompt::TaskEnded,
        None => Prompt::Automatic,
    }
}

/// What a person typed of a prompt. None if a program made all of it, or it is a bare slash command.
fn typed_by_user(prompt: &str) -> Option<String> {
    let typed = without_elements(prompt, &ADDED_BY_MACHINE);
    let typed = typed.trim();
    let starts_with_tag =
        typed.strip_prefix('<').is_some_and(|tag| ADDED_BY_MACHINE.iter().any(|name| tag.starts_with(name)));
    let bare_command = typed.strip_prefix('/').is_some_and(|name| !name.contains([' ', '\n', '/']));
    let by_machine =
        starts_with_tag || bare_command || MACHINE_OPENINGS.iter().any(|opening| typed.starts_with(opening));
    (!typed.is_empty() && !by_machine).then(|| typed.to_owned())
}

/// An answer without the memory and the reminders that it quotes back.
pub fn said_by_model(answer: &str) -> String {
    without_elements(answer, &ADDED_BY_MACHINE[..2])
}

fn without_elements(text: &str, names: &[&str]) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_person_typed_is_a_prompt() {
        for made in [
            "<task-notification>\ndone</task-notification>",
            "<system-reminder>open",
            "/compact",
            " ",
            "Stop hook feedback: x",
            "<cross-session-message from=\"a\">rerun it</cross-session-message>",
            "Another Claude session sent a message:\n<cross-session-message>a</cross-session-message>\nIt came from a peer.",
            "<agent-message from=\"tester\">done",
            "<scheduled-task name=\"daily\">Tidy up</scheduled-task>\n",
        ] {
            assert_eq!(typed_by_user(made), None, "{made}");
        }
        assert_eq!(
            typed_by_user("<ide_opened_file>a.rs</ide_opened_file>\nFix <b>this</b>").unwrap(),
            "Fix <b>this</b>"
        );
        assert_eq!(typed_by_user("/review the cart").unwrap(), "/review the cart");
    }
}
