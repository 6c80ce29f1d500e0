//! Keeps the name of a session's file in step with its subject.

use super::layout;
use crate::memory::Memory;
use crate::memory::session_notes::Conversation;
use crate::note::NotePath;
use crate::vault::Disk;

/// Gives the file the name of its new subject, unless the user has named it. Returns where it is.
pub fn rename_for_subject(memory: &Memory, path: &NotePath, before: &Conversation) -> NotePath {
    let renamed = || {
        let started = before.turns.first()?.time;
        let name = |subject| layout::file_name(started, subject, &before.device, &before.session);
        let subject = Conversation::read(&memory.text(path).ok()?).subject;
        let new = NotePath::join(path.folder(), &name(&subject)).ok()?;
        if path.name() != name(&before.subject) || new == *path {
            return None;
        }
        // A report that waits names the old path.
        memory.let_replica_look();
        // It fails on Windows while the note is open. The old name does no harm.
        memory.folder.clone().rename(path, &new).ok()?;
        memory.let_replica_look();
        Some(new)
    };
    renamed().unwrap_or_else(|| path.clone())
}
