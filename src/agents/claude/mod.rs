//! Claude Code: its hook events, its configuration files, and what it adds to a prompt.

mod denials;
mod files;
mod git_hooks;
mod machine_text;
mod remarks;
mod transcript;
mod wire;
mod wiring;

pub use denials::denials;
pub use git_hooks::git_hooks;

use super::agent::Agent;

const NAME: &str = "claude";

pub const AGENT: Agent = Agent {
    name: NAME,
    title: "Claude Code",
    parse: wire::parse,
    render: |kind, reply| wire::NAMES.render(kind, reply),
    transcript_reader: Some(|| Box::new(transcript::Reader::default())),
    kept_transcripts: Some(transcript::files),
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    folder_variable: Some(files::FOLDER_VARIABLE),
    folder: || Ok(files::ClaudeFiles::locate()?.dir),
    wire: wiring::wire,
    unwire: wiring::unwire,
    wired_homes: wiring::wired_homes,
    grants_by_hook: wiring::grants_by_hook,
    other_session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        files::FOLDER_VARIABLE,
    ],
};
