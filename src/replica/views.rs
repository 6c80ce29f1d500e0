//! What this device knows of agents' work and keeps outside the notes.

use anyhow::Result;

use super::agent_write::{AgentWrite, Claim, hash_as_read};
use crate::note::{Millis, NotePath};
use crate::store::{AgentView, Announced, Store};

/// How long an announced write may wait, for the user's permission for example.
const ANNOUNCED_FOR: Millis = 3600 * 1000;

/// One model's context. A sub-agent has its own: what it reads, the agent that started it has not seen.
pub struct Reader(String);

impl Reader {
    pub fn new(session: &str, sub_agent: Option<&str>) -> Self {
        Self(sub_agent.map_or_else(|| session.to_owned(), |sub_agent| format!("{session}\n{sub_agent}")))
    }
}

/// What each reader has seen of each file, and the writes that still wait for their credit.
///
/// A write is [announced](Self::announce) before its save is taken in, so that the save can be compared with what its
/// author had seen. Then it is [finished](Self::finish), and its claim is [kept](Self::set_claims) if it must wait.
pub struct AgentViews {
    store: Store,
    claims: Vec<Claim>,
}

impl AgentViews {
    pub fn new(store: Store) -> Self {
        Self { store, claims: Vec::new() }
    }

    pub fn reload(&mut self) -> Result<()> {
        self.claims = self.store.claims()?;
        Ok(())
    }

    /// Oldest first.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    pub fn set_claims(&mut self, claims: Vec<Claim>) -> Result<()> {
        self.store.save_claims(&claims)?;
        self.claims = claims;
        Ok(())
    }

    /// `update` is given what the reader had seen so far.
    pub fn see(
        &self,
        reader: &Reader,
        path: &NotePath,
        now: Millis,
        update: impl FnOnce(Option<&str>) -> String,
    ) -> Result<()> {
        self.edit(reader, path, now, |view| view.seen = Some(update(view.seen.as_deref())))
    }

    pub fn announce(&self, reader: &Reader, path: &NotePath, now: Millis, write: &AgentWrite) -> Result<()> {
        let announced = Announced { time: now, whole: write.whole().map(hash_as_read) };
        self.edit(reader, path, now, |view| view.announced = Some(announced))
    }

    /// A writer has seen what it wrote.
    pub fn finish(&self, reader: &Reader, path: &NotePath, now: Millis, write: &AgentWrite) -> Result<()> {
        self.edit(reader, path, now, |view| {
            let seen = view.seen.as_deref().or(write.whole()).map(|seen| write.applied_to(seen));
            *view = AgentView { seen, announced: None };
        })
    }

    /// The view of the reader that announced `saved` as the file's whole content.
    pub fn of_author(&self, path: &NotePath, saved: &str, now: Millis) -> Result<Option<AgentView>> {
        let is_this_save = |announced: &Announced| {
            now - announced.time < ANNOUNCED_FOR && announced.whole == Some(hash_as_read(saved))
        };
        let mut views = self.store.agent_views(path)?.into_iter().map(|(_, view)| view);
        Ok(views.find(|view| view.announced.as_ref().is_some_and(is_this_save)))
    }

    fn edit(&self, reader: &Reader, path: &NotePath, now: Millis, edit: impl FnOnce(&mut AgentView)) -> Result<()> {
        let stored = self.store.agent_views(path)?.into_iter().find(|(by, _)| *by == reader.0);
        let mut view = stored.map(|(_, view)| view).unwrap_or_default();
        edit(&mut view);
        self.store.save_agent_view(path, &reader.0, &view, now)
    }
}
