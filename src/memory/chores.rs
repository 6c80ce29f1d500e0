//! Work that runs by itself, in the background, and tells the user once.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Denial, Memory, MemorySettings, auditing, distilling, state};
use crate::home::Home;
use crate::state_file;

const AUDIT_EVERY: SignedDuration = SignedDuration::from_hours(30 * 24);
const MOST_NOTICES: usize = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Chores {
    last_audit: Option<Timestamp>,
    /// A session has ended since the last distilling.
    session_ended: bool,
    notices: Vec<String>,
    /// The trouble that the user was last told of, so that it is not told after every session.
    last_failure: Option<String>,
}

impl Chores {
    /// The first month starts when brain is first used.
    fn audit_due(&mut self, settings: &MemorySettings) -> bool {
        let last = *self.last_audit.get_or_insert_with(Timestamp::now);
        settings.monthly_audit && Timestamp::now().duration_since(last).abs() >= AUDIT_EVERY
    }

    fn tell(&mut self, notice: String) {
        self.notices.push(format!("brain: {notice}"));
        self.notices.drain(..self.notices.len().saturating_sub(MOST_NOTICES));
    }
}

fn with_chores<R>(home: &Home, change: impl FnOnce(&mut Chores) -> R) -> Result<R> {
    state_file::update(&state::dir(home).join("chores.json"), |chores| Ok(change(chores)))
}

/// Whether [`run_chores`] has work. Cheap enough for a hook.
pub fn chores_due(home: &Home, session_ended: bool) -> bool {
    let Ok(settings) = home.settings::<MemorySettings>() else { return false };
    let due = with_chores(home, |chores| {
        chores.session_ended = settings.distill && (chores.session_ended || session_ended);
        chores.audit_due(&settings) || chores.session_ended
    });
    due.unwrap_or(false)
}

pub fn run_chores(home: &Home, denials: &[Denial]) -> Result<()> {
    let memory = Memory::open(home)?.denying(denials);
    let turn = state::open_lock(home, "chores")?;
    turn.lock()?;
    // Each is claimed before it is done, so one that fails is not tried again at every hook.
    let (audit_due, distill_due) = with_chores(home, |chores| {
        let audit_due = chores.audit_due(&memory.settings);
        chores.last_audit = if audit_due { Some(Timestamp::now()) } else { chores.last_audit };
        (audit_due, std::mem::take(&mut chores.session_ended) && memory.settings.distill)
    })?;
    if distill_due {
        let outcome =
            distilling::distill(&memory, &distilling::Options { unattended: true, ..Default::default() }, |_| {});
        with_chores(home, |chores| {
            let failure = match outcome {
                Ok(done) => {
                    if done.sessions > 0 {
                        chores.tell(done.to_string());
                    }
                    done.failures.into_iter().next()
                }
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(failure) = failure.as_ref().filter(|_| failure != chores.last_failure) {
                chores.tell(format!("distilling failed: {failure}. Run `brain distill` to try again."));
            }
            chores.last_failure = failure;
        })?;
    }
    if audit_due {
        let findings = auditing::audit(&memory)?;
        let found =
            format!("the monthly audit found {}. `brain audit` and `brain ui` list that.", auditing::tally(&findings));
        let notice = format!(
            "{found} For contradictions in other words, ask the agent to \"audit my notes\": it has the tool `audit`."
        );
        with_chores(home, |chores| chores.tell(notice))?;
    }
    Ok(())
}

/// What the chores have to tell the user. It is given out once.
pub fn take_notice(home: &Home) -> Option<String> {
    let notices = with_chores(home, |chores| std::mem::take(&mut chores.notices)).ok()?;
    (!notices.is_empty()).then(|| notices.join("\n"))
}
