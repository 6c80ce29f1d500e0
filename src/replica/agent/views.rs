//! What this device knows of agents' work and keeps outside the notes.

use std::collections::HashSet;

use anyhow::Result;

use super::write::{AgentWrite, Claim, hash_as_read};
use crate::note::{Millis, NotePath};
use crate::replica::core::Core;
use crate::store::{AgentView, Announced, Store};
use crate::text::likeness::Bag;
use crate::text::{diff, joined, plain_lines, plain_text};

/// How long an announced write may wait, for the user's permission for example.
const ANNOUNCED_FOR: Millis = 3600 * 1000;

/// One model's context. A sub-agent has its own: what it reads, the agent that started it has not seen.
pub struct Viewer(String);

impl Viewer {
    pub fn new(session: &str, sub_agent: Option<&str>) -> Self {
        Self(sub_agent.map_or_else(|| session.to_owned(), |sub_agent| format!("{session}\n{sub_agent}")))
    }
}

/// What each viewer has seen of each file, and the writes that still wait for their credit. All of it is in the store.
///
/// A write is [announced](Self::announce) before its save is taken in, so that the save can be compared with what its
/// author had seen. Then it is [finished](Self::finish), and its claim is [kept](Self::set_claims) if it must wait.
pub struct AgentViews<'a> {
    store: &'a Store,
    now: Millis,
}

impl<'a> AgentViews<'a> {
    pub fn of(core: &'a Core) -> Self {
        Self { store: &core.store, now: core.now() }
    }

    /// Oldest first.
    pub fn claims(&self) -> Result<Vec<Claim>> {
        self.store.claims()
    }

    pub(super) fn set_claims(&self, claims: &[Claim]) -> Result<()> {
        self.store.save_claims(claims)
    }

    pub fn see_whole(&self, viewer: &Viewer, path: &NotePath, text: &str) -> Result<()> {
        self.edit(viewer, path, |view| view.seen = Some(plain_text(text)))
    }

    /// The viewer has now seen the ranges that it has read so far, in the order that `file` has them.
    pub fn see_range(&self, viewer: &Viewer, path: &NotePath, range: &str, file: &str) -> Result<()> {
        self.edit(viewer, path, |view| {
            let earlier = view.seen.as_deref().unwrap_or_default();
            let seen = HashSet::<&str>::from_iter(plain_lines(range).chain(plain_lines(earlier)));
            view.seen = Some(joined(plain_lines(file).filter(|line| seen.contains(line))));
        })
    }

    /// `file` is the text that the write is made in.
    pub fn announce(&self, viewer: &Viewer, path: &NotePath, write: &AgentWrite, file: &str) -> Result<()> {
        let edited = write.whole().is_none().then(|| hash_as_read(&write.applied_to(file)));
        let announced = Announced { time: self.now, whole: write.whole().map(hash_as_read), edited };
        self.edit(viewer, path, |view| view.announced = Some(announced))
    }

    /// A writer has seen what it wrote.
    pub fn finish(&self, viewer: &Viewer, path: &NotePath, write: &AgentWrite) -> Result<()> {
        self.edit(viewer, path, |view| {
            let seen = view.seen.as_deref().or(write.whole()).map(|seen| write.applied_to(seen));
            *view = AgentView { seen, announced: None };
        })
    }

    /// What the agent had seen of the file, if this save is its whole-file write and that is known.
    pub fn seen_by_author(&self, path: &NotePath, on_disk: &str, saved: &str) -> Result<Option<String>> {
        let is_this_save = |announced: &Announced| {
            self.now - announced.time < ANNOUNCED_FOR && announced.whole == Some(hash_as_read(saved))
        };
        let mut views = self.store.agent_views(path)?.into_iter().map(|(_, view)| view);
        let Some(view) = views.find(|view| view.announced.as_ref().is_some_and(is_this_save)) else { return Ok(None) };
        // `@path` and `cat` read without a hook. A write that repeats some of the text has seen it; any other has not.
        let shared = diff::common_text(on_disk, saved);
        let has_seen = plain_lines(&shared).any(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric))
            || Bag::of(on_disk).survives_in(&Bag::of(saved));
        Ok(view.seen.or((!has_seen).then_some(shared)))
    }

    /// Whether the save is just what some session's announced edit makes of the file.
    pub fn is_announced_edit(&self, path: &NotePath, saved: &str) -> Result<bool> {
        let is_this_save = |announced: Announced| announced.edited == Some(hash_as_read(saved));
        Ok(self.store.agent_views(path)?.into_iter().any(|(_, view)| view.announced.is_some_and(is_this_save)))
    }

    /// What each recent session has read of the file. It may write that back through the shell, of which no hook tells.
    pub fn seen(&self, path: &NotePath) -> Result<Vec<String>> {
        Ok(self.store.agent_views(path)?.into_iter().filter_map(|(_, view)| view.seen).collect())
    }

    fn edit(&self, viewer: &Viewer, path: &NotePath, edit: impl FnOnce(&mut AgentView)) -> Result<()> {
        let stored = self.store.agent_views(path)?.into_iter().find(|(by, _)| *by == viewer.0);
        let mut view = stored.map(|(_, view)| view).unwrap_or_default();
        edit(&mut view);
        self.store.save_agent_view(path, &viewer.0, &view, self.now)
    }
}
