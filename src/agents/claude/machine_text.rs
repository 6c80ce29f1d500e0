//! Tells what was said in a turn from what programs added to it.

use crate::agents::event::typed::{typed_by_user, without_elements};
use crate::memory::Prompt;
use crate::memory::quoting::frame;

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
    let is_typed = |typed: &String| !MACHINE_OPENINGS.iter().any(|opening| typed.starts_with(opening));
    match typed_by_user(text, &ADDED_BY_MACHINE).filter(is_typed) {
        Some(typed) => Prompt::Typed(typed),
        None if text.contains("<task-notification") => Prompt::TaskEnded,
        None => Prompt::Automatic,
    }
}

/// An answer without the memory and the reminders that it quotes back.
pub fn said_by_model(answer: &str) -> String {
    without_elements(answer, &ADDED_BY_MACHINE[..2])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed_by_user(text: &str) -> Option<String> {
        if let Prompt::Typed(typed) = prompt_of(text) { Some(typed) } else { None }
    }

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
