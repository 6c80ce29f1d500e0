//! Writes a rollout that Codex resumes as a conversation of its own.

use std::path::Path;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{transcript, wiring};
use crate::agents::agent::Resuming;
use crate::agents::event::retold::write_rows;
use crate::memory::continuing::Message;

pub const RESUMING: Resuming = Resuming { argument: "resume", is_kept, write };

fn is_kept(id: &str, _: &Path) -> Result<bool> {
    Ok(transcript::files()?.iter().any(|file| file.to_string_lossy().contains(&format!("-{id}.jsonl"))))
}

fn write(id: &str, cwd: &Path, messages: &[Message]) -> Result<()> {
    let row = |time: Timestamp, kind: &str, payload: Value| json!({"timestamp": format!("{time:.3}"), "type": kind, "payload": payload});
    let now = ZonedDateTime::now();
    let opening = json!({
        "id": id,
        "timestamp": format!("{:.3}", now.timestamp()),
        "cwd": cwd,
        "originator": "brain",
        "cli_version": "0.0.0",
        "source": "cli",
    });
    // The model is given the items, and the user is shown the events.
    let said = messages.iter().flat_map(|Message { is_users, time, text }| {
        let (role, part, event) = if *is_users {
            ("user", "input_text", "user_message")
        } else {
            ("assistant", "output_text", "agent_message")
        };
        let item = json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]});
        [row(*time, "response_item", item), row(*time, "event_msg", json!({"type": event, "message": text}))].map(
            |mut row| {
                row[transcript::RETOLD] = true.into();
                row
            },
        )
    });
    let name = format!("{}-{id}.jsonl", now.strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"));
    write_rows(&wiring::folder()?.join(name), [row(now.timestamp(), "session_meta", opening)].into_iter().chain(said))
}
