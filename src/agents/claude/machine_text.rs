//! The prompts that Claude Code makes by itself, and marks with no tag.

use std::path::Path;

use crate::agents::event::typed;
use crate::memory::Prompt;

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
/// A plan that is accepted with a cleared context stands between these two.
const BEFORE_PLAN: &str = "Implement the following plan:";
const AFTER_PLAN: &str = "If you need specific details from before exiting plan mode";
const REMARK_ON_PLAN: &str = "User feedback on this plan:";

pub fn prompt_of(text: &str) -> Prompt {
    // A sentence for the model follows the element.
    if text.trim_start().starts_with("<task-notification") {
        return Prompt::TaskEnded;
    }
    let typed = typed::typed_by_user(text);
    if let Some(rest) = typed.strip_prefix(BEFORE_PLAN).filter(|rest| rest.starts_with(['\r', '\n'])) {
        let (plan, remark) = rest.rsplit_once(REMARK_ON_PLAN).unwrap_or((rest, ""));
        let plan = plan.rsplit_once(AFTER_PLAN).map_or(plan, |(plan, _)| plan);
        return Prompt::Plan { plan: plan.trim().to_owned(), remark: remark.trim().to_owned() };
    }
    let is_typed = !typed.is_empty() && !MACHINE_OPENINGS.iter().any(|opening| typed.starts_with(opening));
    match is_typed {
        true => Prompt::Typed(typed),
        false if text.contains("<task-notification") => Prompt::TaskEnded,
        false => Prompt::Automatic,
    }
}

/// In plan mode the model writes its plan to a file in `plans`, in the folder of the client's configuration.
pub fn is_plan_file(file: &Path) -> bool {
    let folder = file.parent().filter(|folder| folder.ends_with("plans")).and_then(Path::parent);
    let is_own = |folder: &Path| super::files::ClaudeFiles::locate().is_ok_and(|files| files.dir == folder);
    folder.is_some_and(|folder| folder.ends_with(".claude") || is_own(folder))
}

/// Whether the client was started with `-p` or through the SDK.
pub fn is_unattended(entrypoint: &str) -> bool {
    entrypoint.starts_with("sdk")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_person_typed_is_a_prompt() {
        for made in [
            "<system-reminder>open",
            "Stop hook feedback: x",
            "<cross-session-message from=\"a\">rerun it</cross-session-message>",
            "Another Claude session sent a message:\n<cross-session-message>a</cross-session-message>\nIt came from a peer.",
            "<local-command-stdout>Set model</local-command-stdout>",
            "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>",
        ] {
            assert_eq!(prompt_of(made), Prompt::Automatic, "{made}");
        }
        assert_eq!(
            prompt_of("<task-notification>\ndone</task-notification>\nRead the output file at: a"),
            Prompt::TaskEnded
        );
    }

    #[test]
    fn an_accepted_plan_is_the_models_and_a_remark_on_it_the_users() {
        let text = format!("{BEFORE_PLAN}\n\n# Ledger\n\n\n{AFTER_PLAN}, read a.jsonl\n\n{REMARK_ON_PLAN} be quick");
        assert_eq!(prompt_of(&text), Prompt::Plan { plan: "# Ledger".into(), remark: "be quick".into() });
    }
}
