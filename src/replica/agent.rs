//! What an agent's session has read and written, as its hooks report it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Replica, Scope};
use crate::note::{Credit, Edit, Hash, Meta, Millis, NotePath, State, diff, plain_lines};
use crate::store::{AgentView, Announced};

/// How long an announced write may wait, for the user's permission for example.
const ANNOUNCED_FOR: Millis = 3600 * 1000;
/// Without an announcement, how recent a save must be to be the agent's.
const JUST_NOW: Millis = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentWrite {
    Whole { content: String },
    Edit { old: String, new: String, all: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    Read { session: String, path: NotePath, text: String, whole: bool },
    WillWrite { session: String, path: NotePath, write: AgentWrite },
    Wrote { session: String, path: NotePath, write: AgentWrite },
}

/// The client drops the BOM and turns CRLF into LF.
fn as_read(text: &str) -> String {
    plain_lines(text).flat_map(|line| [line, "\n"]).collect()
}

impl AgentWrite {
    fn announce(&self, time: Millis, heads: Vec<crate::note::ChangeId>) -> Announced {
        let whole = if let Self::Whole { content } = self { Some(Hash::of(as_read(content).as_bytes())) } else { None };
        Announced { time, whole, heads }
    }

    fn applied_to(&self, text: &str) -> String {
        as_read(&match self {
            Self::Whole { content } => content.clone(),
            Self::Edit { old, new, all } => {
                as_read(text).replacen(&old.replace("\r\n", "\n"), new, if *all { usize::MAX } else { 1 })
            }
        })
    }
}

impl Replica {
    /// Returns a note for the model if its write would have dropped text that it never saw.
    pub fn agent(&mut self, event: AgentEvent) -> Result<Option<String>> {
        let (AgentEvent::Read { session, path, .. }
        | AgentEvent::WillWrite { session, path, .. }
        | AgentEvent::Wrote { session, path, .. }) = &event;
        let mut view = self
            .store
            .agent_views(path)?
            .into_iter()
            .find(|(by, _)| by == session)
            .map(|(_, view)| view)
            .unwrap_or_default();
        let (now, mut remark) = (self.now(), None);
        match &event {
            AgentEvent::Read { text, whole: true, .. } => view.seen = Some(as_read(text)),
            AgentEvent::Read { text, .. } => {
                // The ranges read so far, in the file's order.
                self.take_in_file(path)?;
                let file = self
                    .index
                    .file_at(path.as_str())
                    .map(|id| self.recorded_text(id))
                    .transpose()?
                    .flatten()
                    .unwrap_or_default();
                let seen: std::collections::HashSet<&str> =
                    plain_lines(text).chain(view.seen.iter().flat_map(|seen| plain_lines(seen))).collect();
                view.seen =
                    Some(plain_lines(&file).filter(|line| seen.contains(line)).flat_map(|line| [line, "\n"]).collect());
            }
            AgentEvent::WillWrite { write, .. } => {
                // What the person saved before this is theirs.
                self.take_in_file(path)?;
                let note = self.index.file_at(path.as_str()).and_then(|id| self.index.note(id));
                view.announced =
                    Some(write.announce(now, note.map(|note| note.version.heads.clone()).unwrap_or_default()));
            }
            AgentEvent::Wrote { write, .. } => {
                let announced =
                    view.announced.get_or_insert_with(|| write.announce(now - JUST_NOW, Vec::new())).clone();
                self.store.save_agent_view(path, session, &view, now)?;
                self.take_in_file(path)?;
                remark = self.step(|replica| replica.credit(session, path, write, &announced))?;
                let is_whole = matches!(write, AgentWrite::Whole { .. });
                let seen = view.seen.or(is_whole.then(String::new)).map(|seen| write.applied_to(&seen));
                view = AgentView { seen, announced: None };
            }
        }
        self.store.save_agent_view(path, session, &view, now).map(|()| remark)
    }

    /// The agent's writes are atomic, so even a much shorter file is complete.
    fn take_in_file(&mut self, path: &NotePath) -> Result<()> {
        self.transient.complete = Some(path.clone());
        let taken = self.refresh(Scope::Paths(std::slice::from_ref(path)));
        self.transient.complete = None;
        taken
    }

    fn credit(
        &mut self,
        session: &str,
        path: &NotePath,
        write: &AgentWrite,
        announced: &Announced,
    ) -> Result<Option<String>> {
        let Some(id) = self.index.file_at(path.as_str()) else { return Ok(None) };
        let Some(document) = self.document(id)? else { return Ok(None) };
        let earlier = document.at(&announced.heads);
        let credited: Vec<_> =
            document.changes().iter().filter_map(|change| Some(change.meta.credit.as_ref()?.change)).collect();
        let mut saves: Vec<_> = document
            .changes()
            .iter()
            .filter(|change| !earlier.has(change.id) && !credited.contains(&change.id))
            .collect();
        saves.retain(|change| {
            change.meta.device == self.ledger.device.tag()
                && !change.meta.brain
                && change.state().is_some_and(State::is_alive)
        });
        saves.retain(|change| !announced.heads.is_empty() || change.time >= announced.time - JUST_NOW);
        let exact = saves.iter().find(|change| {
            let saved = change
                .meta
                .notice
                .as_ref()
                .map_or_else(|| document.at(&[change.id]).text(), |notice| notice.text.clone());
            as_read(&saved) == write.applied_to(&document.at(&change.parents).text())
        });
        let Some(change) = exact.or(saves.last()) else { return Ok(None) };
        let meta = Meta { credit: Some(Credit { session: session.to_owned(), change: change.id }), ..Meta::default() };
        self.amend(id, Edit { meta, ..Edit::default() })?;
        // An agent is no typist, so nothing need wait for it.
        self.edit_record(id, |record| record.saved = 0);
        self.write_out()?;
        let kept = format!(
            "{path} held text that this session had not read. It was kept, so the file differs from what was written."
        );
        Ok(change.meta.notice.as_ref().map(|_| kept))
    }

    /// What the agent had seen of the file, if this save is its whole-file write and that is known.
    pub(super) fn seen_by_agent(&self, path: &NotePath, on_disk: &str, saved: &str) -> Result<Option<String>> {
        let is_this_save = |announced: &Announced| {
            self.now() - announced.time < ANNOUNCED_FOR && announced.whole == Some(Hash::of(as_read(saved).as_bytes()))
        };
        let views = self.store.agent_views(path)?.into_iter().map(|(_, view)| view);
        let Some(view) = views.into_iter().find(|view| view.announced.as_ref().is_some_and(is_this_save)) else {
            return Ok(None);
        };
        // `@path` and `cat` read without a hook. A write that repeats some of the text has seen it; any other has not.
        let shared = diff::common_text(on_disk, saved);
        let has_seen = plain_lines(&shared).any(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric))
            || crate::note::words::Bag::of(on_disk).survives_in(&crate::note::words::Bag::of(saved));
        Ok(view.seen.or((!has_seen).then_some(shared)))
    }
}
