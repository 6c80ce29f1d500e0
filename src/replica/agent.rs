//! What an agent's session has read and written, as its hooks report it.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::agent_write::{AgentWrite, Claim};
use super::scan::{Content, Found};
use super::views::Reader;
use super::{Replica, Scope};
use crate::merge::{Three, merge};
use crate::note::{Hash, Millis, NotePath};
use crate::text::words::Bag;
use crate::text::{diff, joined, plain_lines, plain_text, same_lines};

/// `sub_agent` names the sub-agent of the session that did it, if one did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    Read {
        session: String,
        sub_agent: Option<String>,
        path: NotePath,
        text: String,
        whole: bool,
    },
    WillWrite {
        session: String,
        sub_agent: Option<String>,
        path: NotePath,
        write: AgentWrite,
    },
    /// `original` is the file just before the write, if that is known.
    Wrote {
        session: String,
        agent: String,
        sub_agent: Option<String>,
        path: NotePath,
        write: AgentWrite,
        original: Option<String>,
    },
}

impl Replica {
    /// `time` is when the event was reported, which may be long ago. Returns a note for the model if its write would
    /// have dropped text that it never saw.
    pub fn agent(&mut self, event: AgentEvent, time: Millis) -> Result<Option<String>> {
        let (AgentEvent::Read { session, sub_agent, .. }
        | AgentEvent::WillWrite { session, sub_agent, .. }
        | AgentEvent::Wrote { session, sub_agent, .. }) = &event;
        let (reader, now) = (Reader::new(session, sub_agent.as_deref()), self.now());
        match event {
            AgentEvent::Read { path, text, whole: true, .. } => {
                self.views.see(&reader, &path, now, |_| plain_text(&text))?
            }
            AgentEvent::Read { path, text, .. } => self.read_range(&reader, &path, &text)?,
            AgentEvent::WillWrite { path, write, .. } => {
                // What the person saved before this is theirs.
                self.take_in_file(&path)?;
                self.views.announce(&reader, &path, now, &write)?;
            }
            AgentEvent::Wrote { session, agent, path, write, original, .. } => {
                return self.wrote(&reader, Claim { session, agent, path, time, write, original });
            }
        }
        Ok(None)
    }

    /// The reader has now seen the ranges that it has read so far, in the file's order.
    fn read_range(&mut self, reader: &Reader, path: &NotePath, range: &str) -> Result<()> {
        self.take_in_file(path)?;
        let file = self.index.file_at(path.as_str()).map(|id| self.recorded_text(id)).transpose()?;
        let file = file.flatten().unwrap_or_default();
        self.views.see(reader, path, self.now(), |earlier| {
            let seen: HashSet<&str> = plain_lines(range).chain(plain_lines(earlier.unwrap_or_default())).collect();
            joined(plain_lines(&file).filter(|line| seen.contains(line)))
        })
    }

    fn wrote(&mut self, reader: &Reader, claim: Claim) -> Result<Option<String>> {
        self.views.announce(reader, &claim.path, self.now(), &claim.write)?;
        self.step(|replica| replica.take_in_original(&claim))?;
        self.take_in_file(&claim.path)?;
        self.views.finish(reader, &claim.path, self.now(), &claim.write)?;
        let kept = format!(
            "{} held text that this session had not read. It was kept, so the file differs from what was written.",
            claim.path
        );
        Ok(self.step(|replica| replica.claim(claim))?.then_some(kept))
    }

    /// A person may save while the agent waits for permission. If the write came before brain saw that save, only the
    /// agent's report holds it.
    fn take_in_original(&mut self, claim: &Claim) -> Result<()> {
        let (Some(original), Some(id)) = (&claim.original, self.index.file_at(claim.path.as_str())) else {
            return Ok(());
        };
        if !self.folder_is_ready()? || self.brake.is_on() {
            return Ok(());
        }
        let Some(recorded) = self.recorded_text(id)?.filter(|recorded| !same_lines(recorded, original)) else {
            return Ok(());
        };
        let found = self.disk.stat(&claim.path).ok().flatten().and_then(|stat| self.read(&claim.path, stat));
        let is_just_written = |found: &Found| {
            self.index.record(id).is_some_and(|record| record.hash != found.hash)
                && found.text().is_some_and(|text| same_lines(text, &claim.write.applied_to(original)))
        };
        let Some(found) = found.filter(is_just_written) else { return Ok(()) };
        // The report lacks the file's BOM and line ends.
        let text = merge(Three::new(&plain_text(&recorded), &recorded, &plain_text(original))).text;
        self.take_in_save(id, &Found { hash: Hash::of(text.as_bytes()), content: Content::Text(text), ..found }, None)?;
        self.edit_record(id, |record| record.trusted = false);
        Ok(())
    }

    /// The agent's writes are atomic, so even a much shorter file is complete.
    fn take_in_file(&mut self, path: &NotePath) -> Result<()> {
        self.transient.complete = Some(path.clone());
        let taken = self.refresh(Scope::Paths(std::slice::from_ref(path)));
        self.transient.complete = None;
        taken
    }

    /// What the agent had seen of the file, if this save is its whole-file write and that is known.
    pub(super) fn seen_by_agent(&self, path: &NotePath, on_disk: &str, saved: &str) -> Result<Option<String>> {
        let Some(view) = self.views.of_author(path, saved, self.now())? else { return Ok(None) };
        // `@path` and `cat` read without a hook. A write that repeats some of the text has seen it; any other has not.
        let shared = diff::common_text(on_disk, saved);
        let has_seen = plain_lines(&shared).any(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric))
            || Bag::of(on_disk).survives_in(&Bag::of(saved));
        Ok(view.seen.or((!has_seen).then_some(shared)))
    }
}
