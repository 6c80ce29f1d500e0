//! OpenCode: the plugin that stands in for hooks there, and its configuration files.

mod wire;
mod wiring;

use super::agent::{Agent, COMMON_SKILLS, Portable};

pub const AGENT: Agent = Agent {
    name: "opencode",
    title: "OpenCode",
    parse: wire::parse,
    render: wire::render,
    transcript_reader: None,
    kept_transcripts: None,
    session_variable: Some("OPENCODE_SESSION_ID"),
    folder_variable: None,
    grants_by_hook: |_| false,
    other_session_variables: &["OPENCODE", "OPENCODE_PID"],
    folder: wiring::folder,
    wired_homes: wiring::wired_homes,
    wire: wiring::wire,
    unwire: wiring::unwire,
    portable: &[
        Portable {
            name: "opencode",
            folder: wiring::folder,
            entries: &["AGENTS.md", "command", "commands", "agent", "agents", "skill", "skills"],
        },
        COMMON_SKILLS,
    ],
    built_in_memory: None,
    program: "opencode",
    resuming: None,
    project_settings: &[".opencode", "opencode.json", "opencode.jsonc"],
};
