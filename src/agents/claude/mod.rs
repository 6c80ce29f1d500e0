//! Claude Code: its hook events, its configuration files, and what it adds to a prompt.

mod diagnose;
mod files;
mod git_hooks;
mod import;
mod install;
mod machine_text;
mod receipt;
mod remarks;
mod replace;
mod transcript;
mod wire;
mod wiring;

pub use diagnose::diagnose;
pub use git_hooks::git_hooks;
pub use import::{import, transcripts};
pub use install::{install, uninstall};

use super::hook::Agent;

const NAME: &str = "claude";

pub const AGENT: Agent = Agent {
    name: NAME,
    parse: wire::parse,
    render: wire::render,
    context_cap: wire::CAP,
    session_variable: "CLAUDE_CODE_SESSION_ID",
    folder_variable: files::FOLDER_VARIABLE,
    wired_homes: wiring::wired_homes,
    other_session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        files::FOLDER_VARIABLE,
    ],
};
