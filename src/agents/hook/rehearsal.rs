//! What a new session in some folder would be given, made by the hooks' own code. It syncs nothing and leaves no trace.

use std::path::Path;

use anyhow::Result;

use super::briefing::{self, Since};
use super::{PROMPT_MARGIN, opening};
use crate::agents::event::output::CAP;
use crate::agents::{AGENTS, caller, scope, wired};
use crate::home::Home;
use crate::memory::briefing::prompt::{self, Trial};
use crate::memory::shown::for_model;
use crate::memory::{self, Memory, Session, Start, Verdict};
use crate::node::{Client, requests};
use crate::report::{SyncReport, SyncState};
use crate::vault::Folder;

pub struct Rehearsal {
    pub start: String,
    /// `None` if recall is off.
    pub first_prompt: Option<Trial>,
}

/// `None` if a session there belongs to another vault.
pub fn rehearse(home: &Home, cwd: &Path, typed: &str) -> Result<Option<Rehearsal>> {
    let (scope, denials) = (scope::scope(home, &wired(AGENTS[0]), cwd, cwd)?, caller::denials(&[cwd]));
    if !scope.served {
        return Ok(None);
    }
    let status = Client::connect(home)?.ask(requests::GetStatus)?;
    let reached =
        status.peers.iter().filter(|peer| peer.connected && !peer.waiting && !peer.held).map(|peer| peer.name.clone());
    let round =
        SyncReport { state: SyncState::Offline, sent: 0, received: 0, reached: reached.collect(), relay: None, status };
    let (folder, vault) = (Folder::open(home)?, Memory::open(home)?.denying(&denials));
    let is_hidden = |path: &str| vault.hides(path);
    let news = briefing::compose(home, &folder, &Ok(round), Since::LatestStart, &is_hidden);
    let (context, start) = opening(home, &folder, None, news, false, &is_hidden);

    let id = format!("rehearsal {:x}", u64::from_le_bytes(crate::random::bytes()));
    let session =
        Session { id: &id, agent: "", cwd, captured: scope.captured, denials: &denials, steps: &[], transcript: None };
    let remembered = memory::on_session_start(home, &session, &Start { is_rehearsal: true, ..start });
    let first_prompt = prompt::answer(home, &session, typed, CAP - PROMPT_MARGIN);
    memory::capturing::state::discard(home, &id);

    let (start, mut first_prompt) = (for_model(&format!("{context}\n{}", remembered?)), first_prompt?);
    if let Some(trial) = &mut first_prompt {
        trial.given = for_model(&trial.given);
        for note in &mut trial.notes {
            note.words = prompt::words_that_count(typed, note);
            if note.verdict == Verdict::LeftOver && start.contains(note.path.as_str()) {
                note.verdict = Verdict::AtStart;
            }
        }
    }
    Ok(Some(Rehearsal { start, first_prompt }))
}
