//! Handles one event of an agent's session. Every wait has a deadline, and no failure reaches the prompt.

use std::io::{self, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::agent::Agent;
use super::event::{EventKind, HookEvent, Reply, input, output};
use super::scope::{self, SessionScope};
use super::{built_in, caller};
use crate::deadline::within;
use crate::home::Home;
use crate::memory::quoting::frame::units;
use crate::memory::{self, Denial, Memory, ModelAnswer, Prompt, ScannedFiles, Session, Start, Step};
use crate::node::{self, AgentEvent, Client, Patience, requests};
use crate::note::NotePath;
use crate::paths::real_path;
use crate::report::Status;
use crate::service;
use crate::store::{Catalog, reusing_connections};
use crate::vault::{Folder, SharedFolder};

mod arrivals;
mod background;
mod briefing;
mod freshness;
pub mod last_run;
mod rehearsal;
mod trouble;

pub use background::{Job, run_job};
use briefing::Since;
pub use briefing::count_changes_from_now;
pub use rehearsal::rehearse;

const INPUT_DEADLINE: Duration = Duration::from_secs(2);
const MAILBOX_PATIENCE: Duration = Duration::from_secs(8);
const SYNC_DEADLINE: Duration = Duration::from_secs(10);
const STEP_DEADLINE: Duration = Duration::from_secs(3);
/// More than git, the list of sessions and the search index together may take, each of which has its own deadline.
const RECALL_DEADLINE: Duration = Duration::from_secs(5);
/// A turn is on disk before any of this is spent, and what is cut short is done in the background.
const CAPTURE_DEADLINE: Duration = Duration::from_secs(5);
/// A session whose vault is not known in time is not captured, so this waits out a slow disk.
const SCOPE_DEADLINE: Duration = Duration::from_secs(6);
const GLANCE_DEADLINE: Duration = Duration::from_millis(200);
/// For a disk that does not answer at all.
const LAST_DEADLINE: Duration = Duration::from_secs(20);

/// What a prompt's recall leaves of the cap, so that the frame is never cut.
const PROMPT_MARGIN: usize = 1_000;

/// Cursor runs Claude Code's hooks without their arguments, so a bare `brain` is handed an event.
pub fn is_event_on_stdin() -> bool {
    let read = || input::read(BufReader::new(io::stdin()));
    !io::stdin().is_terminal() && within(GLANCE_DEADLINE, read).is_ok_and(|event| event["hook_event_name"].is_string())
}

/// Reads the event on stdin, and returns what to print.
pub fn respond(home: &Home, agent: &'static Agent) -> Option<String> {
    let event = logged(within(INPUT_DEADLINE, || (agent.parse)(input::read(BufReader::new(io::stdin()))?)))?;
    if std::env::var_os(memory::NESTED).is_some() || matches!(event.kind, EventKind::Other) {
        return None;
    }
    let mut call = Call {
        home: home.clone(),
        agent,
        event: Arc::new(event),
        start: PathBuf::new(),
        scope: SessionScope::default(),
        denials: Arc::default(),
    };
    match call.step(SCOPE_DEADLINE, Call::find_scope) {
        Ok(placed) => call = placed,
        Err(error) if matches!(call.event.kind, EventKind::SessionStart { .. }) => {
            let messages = vec![format!("brain: nothing is recalled or captured: {error:#}")];
            return (agent.render)(&call.event.kind, &Reply { messages, ..Reply::default() });
        }
        failed => drop(logged(failed)),
    }
    let reply = logged(call.step(LAST_DEADLINE, |call| reusing_connections(|| call.handle())))?;
    let reply = Reply { context: memory::shown::for_model(&reply.context), ..reply };
    if let kind @ (EventKind::SessionStart { .. } | EventKind::Prompt { .. }) = &call.event.kind {
        let (at_start, text) = (matches!(kind, EventKind::SessionStart { .. }), reply.context.clone());
        logged(call.step(GLANCE_DEADLINE, move |call| {
            memory::given::record(&call.home, &call.event.session, at_start, &text)
        }));
    }
    (agent.render)(&call.event.kind, &reply)
}

#[derive(Clone)]
struct Call {
    home: Home,
    agent: &'static Agent,
    event: Arc<HookEvent>,
    /// The folder that the session started in.
    start: PathBuf,
    scope: SessionScope,
    denials: Arc<[Denial]>,
}

impl Call {
    /// Also what the model may not read, for the events that give it anything.
    fn find_scope(&self) -> Result<Self> {
        let HookEvent { session, cwd, .. } = &*self.event;
        let named = self.agent.folder_variable.and_then(std::env::var_os).filter(|folder| !folder.is_empty());
        let folder = named.map_or(cwd.clone(), PathBuf::from);
        let start = logged(scope::start_of(&self.home, session, &folder)).unwrap_or(folder);
        let gives = matches!(self.event.kind, EventKind::SessionStart { .. } | EventKind::Prompt { .. });
        let denials = if gives { caller::denials(&[&start, cwd]) } else { Vec::new() };
        let scope = scope::scope(&self.home, &super::wired(self.agent), &start, cwd)?;
        Ok(Self { start, scope, denials: denials.into(), ..self.clone() })
    }

    fn handle(&self) -> Result<Reply> {
        if let (EventKind::SessionStart { .. }, Some(built_in)) = (&self.event.kind, &self.agent.built_in_memory) {
            logged((built_in.leave_pool)(&self.home));
        }
        Ok(match self.event.kind.clone() {
            // Another vault's session may still write to this one's files, and those writes are credited and pushed.
            EventKind::Prompt { .. } if !self.scope.served => Reply::default(),
            EventKind::SessionStart { .. } | EventKind::TurnEnded { .. } if !self.scope.served => {
                self.hand_over(false);
                Reply::default()
            }
            EventKind::SessionStart { compacted } => self.session_start(compacted),
            EventKind::Prompt { turn, prompt } => self.prompt(turn, prompt),
            EventKind::WillRead { place } => Reply { allows: self.lets_in(&place), ..Reply::default() },
            EventKind::Read { .. }
            | EventKind::WillWrite { .. }
            | EventKind::Wrote { .. }
            | EventKind::Several(_)
            | EventKind::WillRemember { .. } => Reply {
                context: self.step(STEP_DEADLINE, |call| call.tool_use(call.event.kind.clone()))?.unwrap_or_default(),
                allows: matches!(&self.event.kind, EventKind::WillWrite { file, .. } if self.lets_write(file)),
                ..Reply::default()
            },
            EventKind::WrotePlan => {
                self.step(STEP_DEADLINE, |call| memory::hear(&call.home, &call.session(), call.event.steps.clone()))?;
                Reply::default()
            }
            EventKind::TurnEnded { turn, answer } => self.stop(turn, answer),
            kind @ (EventKind::TurnFailed | EventKind::SessionEnd) => {
                logged(self.step(STEP_DEADLINE, |call| memory::on_stop(&call.home, &call.session(), None, None)));
                self.hand_over(matches!(kind, EventKind::SessionEnd));
                Reply::default()
            }
            EventKind::Other => Reply::default(),
        })
    }

    /// Whether the tool may go there unasked. With several vaults no rule says so, since it would hold for every session.
    fn lets_in(&self, place: &Path) -> bool {
        let is_in_vault = || Ok(real_path(place)?.starts_with(real_path(Folder::open(&self.home)?.root())?));
        self.scope.served && (self.agent.grants_by_hook)(&self.home) && logged::<bool>(is_in_vault()) == Some(true)
    }

    /// Only files that sync: the agent asks before it writes to `.git` or `.claude`, whatever a rule allows.
    fn lets_write(&self, file: &Path) -> bool {
        self.lets_in(file) && Folder::open(&self.home).is_ok_and(|folder| folder.locate(file).is_some())
    }

    fn session_start(&self, compacted: bool) -> Reply {
        logged(last_run::note(&self.home, self.agent));
        let folder = match Folder::open(&self.home) {
            Ok(folder) => folder,
            Err(error) => {
                let context = briefing::unavailable(&error);
                return Reply { context, messages: vec![format!("brain: {error:#}")], ..Reply::default() };
            }
        };
        let patience = Patience { mailbox: MAILBOX_PATIENCE, folder: MAILBOX_PATIENCE, ..Patience::default() };
        let round = self.step(SYNC_DEADLINE, move |call| Client::connect(&call.home)?.ask(requests::Sync(patience)));
        logged(trouble::record(&self.home, &round));
        match &round {
            // A peer may be slower to reach than a start can wait.
            Ok(round) if !background::may_reach_more(&self.home, round) => {
                logged(service::start_if_needed(&self.home, &round.status))
            }
            _ => logged(background::start_push(&self.home)),
        };

        let mut messages = self.exchange_built_in_memory(true);

        // Settings that cannot be read may hide any note.
        let memory = Memory::open(&self.home).map(|memory| memory.denying(&self.denials));
        let is_hidden = |path: &str| memory.as_ref().map_or(true, |memory| memory.hides(path));
        let since = if compacted { Since::StartBefore } else { Since::LatestStartUntilNow };
        let news = briefing::compose(&self.home, &folder, &round, since, &is_hidden);
        let scanned = round.ok().and_then(|round| scanned_files(&self.home, &folder, &round.status));
        let (mut context, start) = opening(&self.home, &folder, scanned, news, compacted, &is_hidden);
        let recall = move |call: &Self| memory::on_session_start(&call.home, &call.session(), &start);
        match self.step(RECALL_DEADLINE, recall) {
            Ok(remembered) if remembered.is_empty() => {}
            Ok(remembered) => context = format!("{context}\n{remembered}"),
            Err(error) => context += &format!("\nThe user's profile could not be loaded: {error:#}\n"),
        }
        self.start_chores(false);
        messages.extend(self.news());
        let has_new_skills =
            SharedFolder::all(&self.home).is_ok_and(|all| all.iter().any(|it| it.name == self.agent.name));
        Reply { context, messages, has_new_skills, allows: false }
    }

    fn prompt(&self, turn: Option<String>, prompt: Prompt) -> Reply {
        let to_keep = prompt.clone();
        let kept = self.step(STEP_DEADLINE, move |call| {
            memory::await_answer(&call.home, &call.session(), turn.as_deref(), &to_keep)
        });
        let mut messages = self.news();
        let is_scheduled = kept.unwrap_or_else(|error| {
            messages.push(format!("brain: this prompt could not be kept, so its turn may not be saved: {error:#}"));
            false
        });
        let typed = match prompt {
            Prompt::Typed(typed) if !is_scheduled => typed,
            Prompt::Plan { plan, remark } => format!("{}\n{remark}", plan.lines().next().unwrap_or_default()),
            _ => return Reply { messages, ..Reply::default() },
        };
        let recalled = self.step(RECALL_DEADLINE, move |call| {
            memory::on_prompt(&call.home, &call.session(), &typed, output::CAP - PROMPT_MARGIN)
        });
        Reply { context: logged(recalled).unwrap_or_default(), messages, ..Reply::default() }
    }

    /// Returns a note for the model if its write would have dropped text that it never saw.
    fn tool_use(&self, kind: EventKind) -> Result<Option<String>> {
        let (session, sub_agent) = (self.event.session.clone(), self.event.sub_agent.clone());
        let agent = self.agent.name.to_owned();
        match kind {
            EventKind::Several(kinds) => {
                let notes: Vec<String> = kinds.into_iter().filter_map(|kind| logged(self.tool_use(kind))?).collect();
                Ok(Some(notes.join("\n")))
            }
            EventKind::Read { file, text, whole } => {
                self.report(&file, |path| AgentEvent::Read { session, sub_agent, path, text, whole })
            }
            EventKind::WillWrite { file, write } => {
                self.report(&file, |path| AgentEvent::WillWrite { session, sub_agent, path, write })
            }
            EventKind::Wrote { file, write, original } => {
                logged(memory::hear(&self.home, &self.session(), vec![Step::Edited(file.clone())]));
                self.report(&file, |path| AgentEvent::Wrote { session, agent, sub_agent, path, write, original })
            }
            EventKind::WillRemember { fact } => {
                memory::on_remember_called(&self.home, &session, &agent, &fact).map(|()| None)
            }
            _ => Ok(None),
        }
    }

    /// Tells the replica, if the file is in the vault.
    fn report(&self, file: &Path, event: impl FnOnce(NotePath) -> AgentEvent) -> Result<Option<String>> {
        let Some(path) = Folder::open(&self.home)?.locate(file) else { return Ok(None) };
        Client::connect(&self.home)?.tell_agent_event(event(path))
    }

    /// Gives the model nothing: context from this event would prolong the turn.
    fn stop(&self, turn: Option<String>, answer: ModelAnswer) -> Reply {
        let receipt = self.step(CAPTURE_DEADLINE, move |call| {
            memory::on_stop(&call.home, &call.session(), turn.as_deref(), Some(&answer))
        });
        let mut messages = Vec::from_iter(logged(receipt).flatten());
        messages.extend(self.exchange_built_in_memory(false));
        // If this is too slow, the push finds the same trouble and the next prompt shows it.
        let glance = |call: &Self| {
            (!node::is_slow_to_ask(&call.home))
                .then(|| Client::connect(&call.home)?.ask(requests::GetStatus))
                .transpose()
        };
        if let Ok(Some(status)) = self.step(GLANCE_DEADLINE, glance) {
            logged(trouble::record_glance(&self.home, &status));
        }
        self.hand_over(false);
        messages.extend(self.news());
        Reply { messages, ..Reply::default() }
    }

    /// Returns what the user must be told.
    fn exchange_built_in_memory(&self, afresh: bool) -> Vec<String> {
        if !self.scope.kept || self.agent.built_in_memory.is_none() {
            return Vec::new();
        }
        let notices =
            self.step(STEP_DEADLINE, move |call| built_in::exchange(&call.home, call.agent, &call.start, afresh));
        let notices = notices.unwrap_or_else(|error| vec![format!("the built-in memory was not synced: {error:#}")]);
        notices.into_iter().map(|notice| format!("brain: {notice}.")).collect()
    }

    fn hand_over(&self, session_ended: bool) {
        if self.scope.served && memory::travelling::is_any_on(&self.home) {
            logged(background::start_snapshots(&self.home, &self.event.cwd));
        }
        if !self.step(GLANCE_DEADLINE, |call| Ok(node::nudge_daemon(&call.home))).unwrap_or(false) {
            logged(background::start_push(&self.home));
        }
        self.start_chores(session_ended);
    }

    fn start_chores(&self, session_ended: bool) {
        if self.step(STEP_DEADLINE, |call| Ok(memory::turns_are_waiting(&call.home))).unwrap_or(true) {
            logged(background::start_writing_turns(&self.home));
        }
        if memory::chores_due(&self.home, session_ended) {
            logged(background::start_chores(&self.home, self.agent));
        }
    }

    /// What the user has not been told yet.
    fn news(&self) -> Vec<String> {
        let mut news = logged(trouble::take_untold(&self.home)).unwrap_or_default();
        news.extend(logged(arrivals::take_untold(&self.home)).unwrap_or_default());
        news.extend(memory::take_notice(&self.home));
        news
    }

    fn session(&self) -> Session<'_> {
        Session {
            id: &self.event.session,
            agent: self.agent.name,
            cwd: &self.event.cwd,
            captured: self.scope.captured,
            denials: &self.denials,
            steps: &self.event.steps,
            transcript: self.event.transcript.as_deref().zip(self.agent.transcript_reader),
        }
    }

    fn step<T: Send + 'static>(
        &self,
        deadline: Duration,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        within(deadline, move || work(&call))
    }
}

/// After a sync that left nothing out, the store knows every file, so the vault need not be listed again.
fn scanned_files(home: &Home, folder: &Folder, status: &Status) -> Option<ScannedFiles> {
    let is_whole =
        status.pending == 0 && status.held.is_none() && status.skipped.is_empty() && status.problems.is_empty();
    let files = logged(is_whole.then(|| Catalog::open(home)?.files_on_disk())?)?;
    // The store keeps the record of a file that `.brainignore` has named since.
    Some(files.into_iter().filter(|(path, _)| folder.admits(path)).collect())
}

/// The news with the routing note, and the room that those leave to memory.
fn opening(
    home: &Home,
    folder: &Folder,
    scanned: Option<ScannedFiles>,
    news: String,
    compacted: bool,
    is_hidden: &dyn Fn(&str) -> bool,
) -> (String, Start) {
    let (briefing, context) = (units(&news), news + &briefing::routing(home, folder, scanned.as_ref(), is_hidden));
    let room = output::CAP.saturating_sub(units(&context) + 1);
    (context, Start { compacted, briefing, room, is_rehearsal: false, scanned })
}

/// The client keeps a hook's stderr in its debug log.
fn logged<T>(result: Result<T>) -> Option<T> {
    use std::io::Write;
    result.inspect_err(|error| drop(writeln!(io::stderr(), "brain hook: {error:#}"))).ok()
}
