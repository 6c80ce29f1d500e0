//! Codex CLI: its hook events and its configuration files.

mod resuming;
mod transcript;
mod trust;
mod wire;
mod wiring;

use super::agent::{Agent, COMMON_SKILLS, Portable};

pub const AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    parse: wire::parse,
    render: |kind, reply| wire::NAMES.render(kind, reply),
    transcript_reader: Some(|| Box::new(transcript::Reader::default())),
    kept_transcripts: Some(transcript::files),
    session_variable: Some("CODEX_SESSION_ID"),
    folder_variable: None,
    grants_by_hook: |_| false,
    other_session_variables: &["CODEX_THREAD_ID", "CODEX_SANDBOX"],
    folder: wiring::folder,
    wired_homes: wiring::wired_homes,
    wire: wiring::wire,
    unwire: wiring::unwire,
    portable: &[
        Portable {
            name: "codex",
            folder: wiring::folder,
            entries: &["AGENTS.md", "AGENTS.override.md", "prompts", "skills", "agents"],
        },
        COMMON_SKILLS,
    ],
    built_in_memory: None,
    program: "codex",
    resuming: Some(resuming::RESUMING),
    project_settings: &[".codex"],
};
