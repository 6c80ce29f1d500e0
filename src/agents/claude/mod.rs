//! Claude Code: its hook events, its configuration files, and what it adds to a prompt.

mod built_in;
mod denials;
mod files;
mod git_hooks;
mod machine_text;
mod remarks;
mod resuming;
mod transcript;
mod wire;
mod wiring;

pub use denials::denials;
pub use git_hooks::git_hooks;

use super::agent::{Agent, Portable};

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
    folder: files::folder,
    wire: wiring::wire,
    unwire: wiring::unwire,
    portable: &[Portable {
        name: NAME,
        folder: files::folder,
        entries: &["CLAUDE.md", "rules", "output-styles", "skills", "commands", "agents"],
    }],
    built_in_memory: Some(built_in::MEMORY),
    program: "claude",
    resuming: Some(resuming::RESUMING),
    project_settings: &[".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json"],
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
