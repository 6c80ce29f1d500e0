//! What an agent's session has read and written, as its hooks report it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::agent::{self, AgentViews, AgentWrite, Claim, Viewer};
use super::read::{Content, Found};
use super::scan::take_in_save;
use super::{Replica, Scope};
use crate::merge::{Three, merge};
use crate::note::{Hash, Millis, NotePath};
use crate::text::{plain_text, same_lines};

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
        let viewer = Viewer::new(session, sub_agent.as_deref());
        match event {
            AgentEvent::Read { path, text, whole: true, .. } => {
                AgentViews::of(&self.core).see_whole(&viewer, &path, &text)?;
            }
            AgentEvent::Read { path, text, .. } => {
                self.refresh(Scope::WrittenWhole(&path))?;
                let file = self.last_seen_text(&path)?;
                AgentViews::of(&self.core).see_range(&viewer, &path, &text, &file)?;
            }
            AgentEvent::WillWrite { path, write, .. } => {
                // What the person saved before this is theirs.
                self.refresh(Scope::WrittenWhole(&path))?;
                let file = self.last_seen_text(&path)?;
                AgentViews::of(&self.core).announce(&viewer, &path, &write, &file)?;
            }
            AgentEvent::Wrote { session, agent, path, write, original, .. } => {
                return self.take_in_write(&viewer, Claim { session, agent, path, time, write, original });
            }
        }
        Ok(None)
    }

    fn last_seen_text(&mut self, path: &NotePath) -> Result<String> {
        let Some(id) = self.core.index.file_at(path.as_str()) else { return Ok(String::new()) };
        Ok(self.core.recorded_text(id)?.unwrap_or_default())
    }

    fn take_in_write(&mut self, viewer: &Viewer, claim: Claim) -> Result<Option<String>> {
        let path = claim.path.clone();
        let file = self.last_seen_text(&path)?;
        AgentViews::of(&self.core).announce(viewer, &path, &claim.write, claim.original.as_ref().unwrap_or(&file))?;
        self.step(|replica| replica.take_in_original(&claim))?;
        self.refresh(Scope::WrittenWhole(&path))?;
        AgentViews::of(&self.core).finish(viewer, &path, &claim.write)?;
        let kept_unseen_text = self.step(|replica| {
            let is_complete = replica.is_complete();
            let kept = agent::claim(&mut replica.core, &replica.reader, is_complete, claim)?;
            replica.write_out().map(|()| kept)
        })?;
        Ok(kept_unseen_text.then(|| {
            format!("{path} held text that this session had not read. It was kept, so the file differs from what was written.")
        }))
    }

    /// A person may save while the agent waits for permission. If the write came before brain saw that save, only the
    /// agent's report holds it.
    fn take_in_original(&mut self, claim: &Claim) -> Result<()> {
        let (Some(original), Some(id)) = (&claim.original, self.core.index.file_at(claim.path.as_str())) else {
            return Ok(());
        };
        if !self.folder_is_ready()? || self.brake.is_on() {
            return Ok(());
        }
        let Self { core, reader, .. } = self;
        let Some(recorded) = core.recorded_text(id)?.filter(|recorded| !same_lines(recorded, original)) else {
            return Ok(());
        };
        let found = reader.read_if_there(core, &claim.path);
        let is_just_written = |found: &Found| {
            core.index.record(id).is_some_and(|record| record.hash != found.hash)
                && found.text().is_some_and(|text| same_lines(text, &claim.write.applied_to(original)))
        };
        let Some(found) = found.filter(is_just_written) else { return Ok(()) };
        // The report lacks the file's BOM and line ends.
        let text = merge(Three::new(&plain_text(&recorded), &recorded, &plain_text(original))).text;
        let as_saved = Found { hash: Hash::of(text.as_bytes()), content: Content::Text(text), ..found };
        take_in_save(core, reader, id, &as_saved, None)?;
        core.edit_record(id, |record| record.trusted = false);
        Ok(())
    }
}
