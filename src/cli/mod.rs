//! The command line. A command parses, calls and prints.

mod arguments;
mod audit;
mod blame;
mod completions;
mod conflicts;
mod devices;
mod diff;
mod distill;
mod doctor;
mod embedder;
mod export;
mod forget;
mod go_on;
mod help;
mod hook;
mod import;
mod init;
mod log;
mod mailbox;
mod mcp;
mod pair;
mod purge;
mod question;
mod recall;
mod recover;
mod recovery;
mod reindex;
mod remember;
mod restore;
mod resume;
mod service;
mod sessions;
mod setup;
mod show;
mod status;
mod sync;
mod ui;
mod undo;
mod wip;
mod word_diff;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde::Serialize;

use crate::agents::caller::{self, Caller};
use crate::home::Home;
use crate::memory::Memory;
use crate::node::Client;
use crate::note::NotePath;

/// One memory for Claude Code on all your computers
#[derive(Parser)]
#[command(name = "brain", bin_name = "brain", version, max_term_width = 100)]
#[command(after_help = "Example:\n  brain init ~/Vault\n  brain pair\n  brain setup claude")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Pair(pair::Args),
    Setup(setup::Args),
    Sync(sync::Args),
    Service(service::Args),
    Status(status::Args),
    Ui(ui::Args),
    Devices(devices::Args),
    Conflicts(conflicts::Args),
    Mailbox(mailbox::Args),
    Recovery(recovery::Args),
    Recover(recover::Args),
    Doctor(doctor::Args),
    Resume(resume::Args),
    Log(log::Args),
    Show(show::Args),
    Diff(diff::Args),
    Blame(blame::Args),
    Restore(restore::Args),
    Purge(purge::Args),
    Undo(undo::Args),
    Export(export::Args),
    Recall(recall::Args),
    Remember(remember::Args),
    Forget(forget::Args),
    Sessions(sessions::Args),
    Continue(go_on::Args),
    Wip(wip::Args),
    Import(import::Args),
    Audit(audit::Args),
    Distill(distill::Args),
    Reindex(reindex::Args),
    Embedder(embedder::Args),
    Mcp(mcp::Args),
    Hook(hook::Args),
    Completions(completions::Args),
}

pub struct Context {
    pub home: Home,
    pub json: bool,
}

impl Context {
    /// Prints `value` as one line of JSON, or `text` for people.
    pub fn report(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { text() };
        let mut out = io::stdout().lock();
        writeln!(out, "{}", text.trim_end_matches('\n'))?;
        Ok(out.flush()?)
    }

    fn client(&self) -> Result<Client> {
        Client::connect(&self.home)
    }

    /// In a session it leaves out what that may not read.
    fn memory(&self) -> Result<Memory> {
        let denials = Caller::find().map(|caller| caller.denials(&self.home));
        Ok(Memory::open(&self.home)?.denying(&denials.unwrap_or_default()))
    }

    /// For a command whose output goes to a model whoever runs it.
    fn memory_for_model(&self) -> Result<Memory> {
        Ok(self.memory()?.denying(&caller::denials(&[])))
    }

    /// `None` unless a session has run this command. The user may see every note.
    fn memory_of_session(&self) -> Result<Option<Memory>> {
        Caller::find().map(|_| self.memory()).transpose()
    }

    fn ensure_shown(&self, path: &NotePath) -> Result<()> {
        self.memory_of_session()?.map_or(Ok(()), |memory| memory.ensure_history_shown(path))
    }
}

/// Never exits 2, which Claude Code reads as "block the prompt".
pub fn run(args: Vec<OsString>) -> ExitCode {
    if args.len() == 1 && crate::agents::hook::is_event_on_stdin() {
        return ExitCode::SUCCESS;
    }
    let matches = help::grouped(Cli::command()).try_get_matches_from(args);
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
    };
    match std::panic::catch_unwind(|| dispatch(cli)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            writeln!(io::stderr(), "brain: {error:#}").ok();
            ExitCode::FAILURE
        }
        Err(_) => ExitCode::FAILURE,
    }
}

/// With several vaults, a session's commands go to its own. So do the user's commands of memory, in a folder that a vault has.
fn home_for(command: &Command) -> Result<Home> {
    use Command::{Completions, Forget, Hook, Init, Mcp, Pair, Recall, Recover, Remember, Service, Sessions, Setup};
    let (located, caller) = (Home::locate()?, Caller::find());
    match command {
        // These make a vault or are started for one, and say which by their own means.
        Init(_) | Pair(_) | Recover(_) | Setup(_) | Service(_) | Hook(_) | Mcp(_) | Completions(_) => Ok(located),
        Recall(_) | Remember(_) | Forget(_) | Sessions(_) | Command::Continue(_) | Command::Wip(_) => {
            caller::home_for(located, caller.as_ref())
        }
        _ if caller.is_some() => caller::home_for(located, caller.as_ref()),
        _ => Ok(located),
    }
}

fn dispatch(Cli { command, json }: Cli) -> Result<()> {
    let context = &Context { home: home_for(&command)?, json };
    match command {
        Command::Init(args) => init::run(args, context),
        Command::Pair(args) => pair::run(args, context),
        Command::Setup(args) => setup::run(args, context),
        Command::Sync(args) => sync::run(args, context),
        Command::Service(args) => service::run(args, context),
        Command::Status(args) => status::run(args, context),
        Command::Devices(args) => devices::run(args, context),
        Command::Conflicts(args) => conflicts::run(args, context),
        Command::Mailbox(args) => mailbox::run(args, context),
        Command::Recovery(args) => recovery::run(args, context),
        Command::Recover(args) => recover::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
        Command::Resume(args) => resume::run(args, context),
        Command::Log(args) => log::run(args, context),
        Command::Show(args) => show::run(args, context),
        Command::Blame(args) => blame::run(args, context),
        Command::Ui(args) => ui::run(args, context),
        Command::Diff(args) => diff::run(args, context),
        Command::Restore(args) => restore::run(args, context),
        Command::Purge(args) => purge::run(args, context),
        Command::Undo(args) => undo::run(args, context),
        Command::Recall(args) => recall::run(args, context),
        Command::Remember(args) => remember::run(args, context),
        Command::Forget(args) => forget::run(args, context),
        Command::Sessions(args) => sessions::run(args, context),
        Command::Continue(args) => go_on::run(args, context),
        Command::Wip(args) => wip::run(args, context),
        Command::Import(args) => import::run(args, context),
        Command::Audit(args) => audit::run(args, context),
        Command::Distill(args) => distill::run(args, context),
        Command::Reindex(args) => reindex::run(args, context),
        Command::Embedder(args) => embedder::run(args, context),
        Command::Mcp(args) => mcp::run(args, context),
        Command::Hook(args) => hook::run(args, context),
        Command::Export(args) => export::run(args, context),
        Command::Completions(args) => completions::run(args),
    }
}
