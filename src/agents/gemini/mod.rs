//! Gemini CLI: its hook events and its configuration files.

mod transcript;
mod wire;
mod wiring;

use super::agent::{Agent, COMMON_SKILLS, Portable};

pub const AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    parse: wire::parse,
    render: |kind, reply| wire::NAMES.render(kind, reply),
    transcript_reader: Some(|| Box::new(transcript::Reader::default())),
    kept_transcripts: None,
    session_variable: None,
    folder_variable: None,
    grants_by_hook: |_| false,
    other_session_variables: &["GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR", "GEMINI_CWD", "GEMINI_CLI"],
    folder: wiring::folder,
    wired_homes: wiring::wired_homes,
    wire: wiring::wire,
    unwire: wiring::unwire,
    portable: &[
        Portable { name: "gemini", folder: wiring::folder, entries: &["GEMINI.md", "commands", "skills", "agents"] },
        COMMON_SKILLS,
    ],
    built_in_memory: None,
    program: "gemini",
    resuming: None,
    project_settings: &[".gemini/settings.json", ".gemini/hooks"],
};
