//! `brain continue`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;

use super::{Context, arguments, question};
use crate::agents::caller::Caller;
use crate::agents::{self, AGENTS, Agent};
use crate::memory::continuing::{self, Earlier};
use crate::memory::{self, Memory};
use crate::node::{Patience, requests};
use crate::platform;
use crate::report::local_time;
use crate::wip::{self, Brought, Left, Place, Snapshot};
use crate::wording::{self, printable};

/// Go on where a session stopped, on whichever computer: bring its code, and start the agent in its conversation
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain continue\n  brain continue 06d1ead6 --agent codex")]
pub struct Args {
    /// A session's id, or its start [default: the handoff's]
    session: Option<String>,
    /// Go on in this agent [default: the one that began]
    #[arg(long, value_name = "NAME", value_parser = arguments::agent())]
    agent: Option<&'static Agent>,
    /// Prepare all, and print the command in place of running it
    #[arg(long)]
    no_launch: bool,
    /// Bring only the conversation
    #[arg(long)]
    no_code: bool,
    /// Put this clone back as it was before the last work was brought
    #[arg(long, conflicts_with_all = ["session", "agent", "no_code"])]
    back: bool,
}

#[derive(Serialize)]
struct Report {
    /// `None` if there is only code to go on with.
    session: Option<String>,
    command: Vec<String>,
    folder: PathBuf,
    work: Place,
    /// The files that stayed on the other computer.
    left: Vec<Left>,
    remarks: Vec<String>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (home, cwd) = (&context.home, std::env::current_dir()?);
    if args.back {
        wip::go_back(home, &cwd)?;
        return context.report(&serde_json::json!({"back": true}), || "This clone is as it was before.".into());
    }
    let round = context.client()?.ask(requests::Sync(Patience::default()))?;
    let (memory, mut remarks) = (context.memory_for_model()?, vec![wording::sync_line(&round)]);
    let earlier = choose(&args, context, &memory, &cwd, &mut remarks)?;
    let began = earlier.as_ref().and_then(|earlier| agents::named(&earlier.listed.agent));
    let agent = args.agent.or(began).unwrap_or(AGENTS[0]);
    agents::continuing::ensure_possible(home, agent)?;

    let offered = if args.no_code { None } else { wip::on_offer(home, &cwd)? };
    let is_from_elsewhere = earlier.as_ref().is_none_or(|earlier| earlier.listed.device != round.status.device);
    let snapshot =
        offered.as_deref().filter(|_| is_from_elsewhere).and_then(|all| wip::of_session(all, earlier.as_ref()));
    ensure!(
        earlier.is_some() || snapshot.is_some(),
        "no session of this project has been captured; `brain sessions` lists all"
    );
    let brought = snapshot.map(|snapshot| wip::bring(home, &cwd, snapshot)).transpose();
    let brought =
        brought.map_err(|error| anyhow::anyhow!("{error:#}. `--no-code` goes on with the conversation alone"))?;
    match (snapshot.zip(brought.as_ref()), &earlier) {
        (Some((snapshot, brought)), _) => remarks.extend(describe(snapshot, brought)),
        (None, Some(earlier)) if is_from_elsewhere => {
            let clone = earlier.clone_compared(&cwd);
            let hint = if offered.is_none() && !args.no_code {
                " `brain wip on` lets this project's code travel."
            } else {
                ""
            };
            remarks.extend(clone.map(|clone| format!("No code was brought. {clone}{hint}")));
        }
        _ => {}
    }

    let work = brought.as_ref().map_or(Place::None, |brought| brought.place);
    let folder = brought.as_ref().filter(|_| work == Place::Worktree).map_or(cwd, |brought| brought.folder.clone());
    let prepared =
        earlier.map(|earlier| agents::continuing::prepare(home, &memory, agent, earlier, &folder)).transpose()?;
    let (session, command) = prepared.map_or((None, vec![agent.program.into()]), |it| (Some(it.session), it.command));
    let settings = brought.as_ref().and_then(|brought| settings_among(agent, brought.paths.as_deref()?));
    remarks.extend(
        settings.map(|path| format!("{path} came too, and {} would run what it names. Look at it first.", agent.title)),
    );
    // Inside a session there is no terminal to hand over.
    let launches = !args.no_launch && settings.is_none() && Caller::find().is_none();
    let left = snapshot.and_then(|it| it.header.as_ref()).map(|header| header.left.clone()).unwrap_or_default();
    let report = Report { session, command, folder, work, left, remarks };
    context.report(&report, || {
        let next = format!(
            "{} in {}: {}",
            if launches { "Starting" } else { "Run" },
            report.folder.display(),
            report.command.join(" ")
        );
        Vec::from_iter(report.remarks.iter().chain([&next]).map(|line| printable(line))).join("\n")
    })?;
    if !launches {
        return Ok(());
    }
    platform::become_program(agent.program, &report.command[1..], &report.folder)
        .with_context(|| format!("cannot start `{}`; `--agent NAME` goes on in another agent", agent.program))
}

fn choose(
    args: &Args,
    context: &Context,
    memory: &Memory,
    cwd: &Path,
    remarks: &mut Vec<String>,
) -> Result<Option<Earlier>> {
    let line = |Earlier { listed, .. }: &Earlier| {
        let branch = listed.branch.as_ref().map_or(String::new(), |branch| format!(", {branch}"));
        printable(&format!("\"{}\" ({}{branch}, {})", listed.subject, listed.device, local_time(listed.ended)))
    };
    let mut open = match &args.session {
        Some(id) => vec![continuing::named(memory, id)?],
        None => continuing::open_sessions(memory, cwd)?,
    };
    let Some(first) = open.first() else { return Ok(None) };
    if let Some((theirs, _)) = first.project().zip(args.session.as_ref()) {
        let is_here = memory::project_at(memory, cwd)?.is_some_and(|here| here.is_same(theirs));
        ensure!(is_here, "that session is of {}; run this in a clone of it", printable(theirs.label()));
    }
    if open.len() > 1 && question::may_ask() && !context.json {
        let numbers = &["1", "2", "3", "4", "5", "6", "7", "8", "9"][..open.len()];
        let listed: String =
            numbers.iter().zip(&open).map(|(number, it)| format!("\n  {number}  {}", line(it))).collect();
        let answer = question::ask(&format!("Several sessions are open. Which goes on?{listed}\n"), numbers)?;
        return Ok(numbers.iter().position(|number| *number == answer).map(|at| open.swap_remove(at)));
    }
    remarks.push(format!("Going on with {}.", line(first)));
    remarks.extend(
        open[1..].iter().map(|other| format!("Also open: `brain continue {:.8}`, {}.", other.listed.id, line(other))),
    );
    Ok(Some(open.swap_remove(0)))
}

fn describe(snapshot: &Snapshot, brought: &Brought) -> Vec<String> {
    let (device, folder) = (&snapshot.device, brought.folder.display());
    let work = format!("The work that {device} had at {}", local_time(snapshot.time));
    let branch = brought.branch.as_ref().map_or(String::new(), |branch| format!(", on `{branch}`"));
    let mut lines = vec![match (&brought.paths, &brought.cause) {
        (None, _) => format!("{work} is in {folder} already{branch}."),
        (Some(_), Some(cause)) => format!("{work} is in the worktree {folder}{branch}, since {cause}."),
        (Some(_), None) => format!("{work} is here{branch}. `brain continue --back` puts this clone back as it was."),
    }];
    let Some(header) = &snapshot.header else { return lines };
    lines.extend(header.left.iter().map(|file| format!("{} stayed on {device}: {}.", file.path, file.reason)));
    lines.extend(header.is_flattened.then(|| {
        format!("The unpushed commits stayed on {device} too, since they hold a file that may not travel. Their other changes are here.")
    }));
    lines
}

/// A file that has just arrived, and from which the agent would take commands to run.
fn settings_among<'a>(agent: &Agent, paths: &'a [String]) -> Option<&'a String> {
    paths
        .iter()
        .find(|path| agent.project_settings.iter().any(|place| Path::new(&path.to_lowercase()).starts_with(place)))
}
