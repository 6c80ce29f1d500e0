//! Which session a new one goes on from, and a line for each other recent one.

use std::path::Path;

use jiff::SignedDuration;

use super::open_work::OpenWork;
use super::register::{Listed, SessionRegister};
use crate::memory::quoting::frame;
use crate::memory::repositories::Checkout;
use crate::memory::searching::sources::{Recalled, Sources};
use crate::platform::local_date;

/// How far back to look for this worktree's or branch's session.
pub const MOST_SESSIONS: usize = 50;
const MOST_OTHERS: usize = 3;
/// Before the newest session.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// In characters.
const LINE: usize = 130;

/// The open work of one of these sessions, in about `room` characters. They are the newest first.
///
/// `cwd` is a clone of their project, to choose by and to compare with the one that the session left.
pub fn handoff(
    register: &SessionRegister,
    sources: &Sources,
    mut sessions: Vec<Listed>,
    cwd: Option<&Path>,
    room: usize,
) -> Vec<Recalled> {
    let Some(newest) = sessions.first().map(|session| session.ended) else { return Vec::new() };
    cwd.into_iter().for_each(|cwd| put_own_first(&mut sessions, cwd, sources.device()));
    let (mut rows, mut others, mut is_answered) = (Vec::<Recalled>::new(), Vec::new(), false);
    for listed in sessions.into_iter().take(1 + MOST_OTHERS) {
        let is_recent = newest.duration_since(listed.ended) < RECENT;
        let Some((path, session)) = register.read(vec![listed.clone()]).next() else { continue };
        let Some(work) = OpenWork::of(&session) else { continue };
        // A request that was interrupted says what was wanted, but not how far the work had come.
        if rows.is_empty() || !is_answered && work.is_answered() {
            let mut row = sources.attribute_turns(&path, &session.device, work.told(room));
            (row.agent, row.turn) = (Some(session.agent.clone()), work.main_turn().map(|turn| turn.time));
            let clone = session.clone.as_ref().filter(|_| rows.is_empty());
            row.caveats.extend(clone.map(|clone| clone.compared(&session.device, cwd)));
            rows.push(row);
            is_answered = work.is_answered();
        } else if is_recent {
            let branch = listed.branch.map_or(String::new(), |branch| format!(", on `{branch}`"));
            let (date, subject) = (local_date(listed.ended), frame::abridged(&session.subject, LINE));
            others.push(format!("another session, {date}{branch}: \"{subject}\". {}", work.in_a_line(LINE)));
        }
    }
    rows.last_mut().into_iter().for_each(|row| row.caveats.append(&mut others));
    rows
}

pub fn put_own_first(sessions: &mut [Listed], cwd: &Path, device: &str) {
    if let Some(own) = Checkout::at(cwd).and_then(|here| own_session(sessions, &here, device)) {
        sessions[..=own].rotate_right(1);
    }
}

/// The newest that ran on this branch or in this worktree. In the repository's own folder, that is the newest which did not
/// run in a worktree beside it, on whichever device.
fn own_session(sessions: &[Listed], here: &Checkout, device: &str) -> Option<usize> {
    let is_on_branch = |session: &Listed| here.is_on_own_branch() && session.branch == here.branch;
    let is_in_worktree = |session: &Listed| match session.device == device {
        true => session.worktree == here.worktree,
        false => here.worktree.is_none(),
    };
    sessions.iter().position(is_on_branch).or_else(|| sessions.iter().position(is_in_worktree))
}
