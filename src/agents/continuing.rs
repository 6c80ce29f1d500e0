//! Puts an earlier session's conversation where an agent on this computer finds it.

use std::path::Path;

use anyhow::{Result, ensure};

use super::agent::Agent;
use super::event::retold::uuid_of;
use super::scope::is_same;
use crate::home::Home;
use crate::memory::Memory;
use crate::memory::continuing::{Earlier, Retelling, links};
use crate::store::Catalog;

/// In characters. It leaves most of any model's context to the work.
const ROOM: usize = 80_000;

pub struct Prepared {
    /// The id that the agent resumes. For one that is briefed, the earlier session's.
    pub session: String,
    pub command: Vec<String>,
}

/// Before anything is changed for it.
pub fn ensure_possible(home: &Home, agent: &Agent) -> Result<()> {
    let is_wired = || (agent.wired_homes)().iter().any(|wired| is_same(wired, home));
    let Agent { name, title, .. } = agent;
    ensure!(
        agent.resuming.is_some() || is_wired(),
        "{title} gets the conversation through brain's hooks; run `brain setup {name}` first"
    );
    Ok(())
}

/// For a session that is to run in `folder`. Done twice, it gives the same session and leaves that as it is.
pub fn prepare(home: &Home, memory: &Memory, agent: &Agent, earlier: Earlier, folder: &Path) -> Result<Prepared> {
    let (old, device) = (earlier.listed.id.clone(), Catalog::open(home)?.device().to_owned());
    let is_own = earlier.listed.device == device && earlier.listed.agent == agent.name;
    let retelling = Retelling::of(memory, earlier, None)?;
    let Some(resuming) = &agent.resuming else {
        links::await_session(home, agent.name, folder, retelling.from)?;
        return Ok(Prepared { session: old, command: vec![agent.program.into()] });
    };
    // The id comes from a note, and must not become an option or a path.
    let is_plain =
        old.starts_with(|c: char| c.is_ascii_hexdigit()) && old.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let session = if is_own && is_plain && (resuming.is_kept)(&old, folder)? {
        old
    } else {
        let new = uuid_of(&format!("{old}\n{}\n{device}\n{}\n{}", retelling.from.until, agent.name, folder.display()));
        links::add(home, &new, retelling.from.clone())?;
        if !(resuming.is_kept)(&new, folder)? {
            (resuming.write)(&new, folder, &retelling.messages(ROOM))?;
        }
        new
    };
    Ok(Prepared { command: vec![agent.program.into(), resuming.argument.into(), session.clone()], session })
}
