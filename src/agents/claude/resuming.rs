//! Writes a transcript that Claude Code resumes as a conversation of its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::files::ClaudeFiles;
use crate::agents::agent::Resuming;
use crate::agents::event::retold::{uuid_of, write_rows};
use crate::memory::continuing::Message;

/// How the id of each such row begins. It stays when the client copies the rows into a fork.
const RETOLD: &str = "b7a10000";

pub const RESUMING: Resuming =
    Resuming { argument: "--resume", is_kept: |id, cwd| Ok(file(id, cwd)?.is_file()), write };

fn file(id: &str, cwd: &Path) -> Result<PathBuf> {
    Ok(ClaudeFiles::locate()?.project_folder(cwd).join(format!("{id}.jsonl")))
}

pub fn is_retold(row: &Value) -> bool {
    row["uuid"].as_str().is_some_and(|id| id.starts_with(RETOLD))
}

fn write(id: &str, cwd: &Path, messages: &[Message]) -> Result<()> {
    let row_id = |number: usize| format!("{RETOLD}{}", &uuid_of(&format!("{id} {number}"))[RETOLD.len()..]);
    let rows = messages.iter().enumerate().map(|(number, Message { is_users, time, text })| {
        let (role, content) =
            if *is_users { ("user", json!(text)) } else { ("assistant", json!([{"type": "text", "text": text}])) };
        let mut message = json!({"role": role, "content": content});
        if !is_users {
            // The client joins neighbouring answers that have one id.
            message["id"] = format!("msg_{}", row_id(number)).into();
        }
        json!({
            "type": role,
            "uuid": row_id(number),
            "parentUuid": number.checked_sub(1).map(row_id),
            "isSidechain": false,
            "sessionId": id,
            "cwd": cwd,
            "timestamp": format!("{time:.3}"),
            "message": message,
        })
    });
    write_rows(&file(id, cwd)?, rows)
}
