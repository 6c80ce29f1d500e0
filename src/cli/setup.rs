use std::path::PathBuf;

use anyhow::Result;

use super::question::{self, ask};
use super::{Context, arguments, embedder, export, import, recovery};
use crate::agents::setup::{self, Ask, Choices, GitSync, Language, Report};
use crate::agents::{Agent, hook};
use crate::choices::Question;
use crate::memory::MemorySettings;

/// Give a coding agent the vault as its memory: hooks, access, rules and the MCP server
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain setup claude --replace --starter ru --no-capture\n  brain setup codex --share"
)]
pub struct Args {
    #[arg(value_parser = arguments::agent())]
    agent: &'static Agent,
    /// Put the agent's files back as they were; notes stay
    #[arg(long)]
    uninstall: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Turn off git hooks and the Obsidian Git plugin that sync this vault
    #[arg(long)]
    replace: bool,
    /// Go on, and leave such hooks and the plugin on
    #[arg(long, conflicts_with = "replace")]
    keep_git: bool,
    /// With several vaults, give this one the sessions that start under DIR. May be repeated
    #[arg(long = "for", value_name = "DIR", value_parser = arguments::folder, conflicts_with = "uninstall")]
    folders: Vec<PathBuf>,
    /// Add nothing to the agent's rules
    #[arg(long)]
    no_rules: bool,
    /// Undo an earlier --no-rules
    #[arg(long, conflicts_with = "no_rules")]
    rules: bool,
    /// Put no notes before the model at each prompt
    #[arg(long)]
    no_recall: bool,
    /// Undo an earlier --no-recall
    #[arg(long, conflicts_with = "no_recall")]
    recall: bool,
    /// Keep no prompts and answers in the vault
    #[arg(long)]
    no_capture: bool,
    /// Undo an earlier --no-capture
    #[arg(long, conflicts_with = "no_capture")]
    capture: bool,
    /// Write a routing note, a profile, projects, a journal and device notes, where they are missing
    #[arg(long, value_name = "LANGUAGE", ignore_case = true)]
    starter: Option<Language>,
    /// Use this note of the vault as the routing note
    #[arg(long, value_name = "PATH")]
    routing_note: Option<String>,
    /// Use this note of the vault as the profile, into which preferences are written
    #[arg(long, value_name = "PATH")]
    profile: Option<String>,
    /// Carry the agent's rules, skills, commands and sub-agents between the computers that ask for it
    #[arg(long, conflicts_with = "uninstall")]
    share: bool,
    /// Undo an earlier --share; the files stay
    #[arg(long, conflicts_with = "share")]
    no_share: bool,
    /// Keep each project's built-in memory below this folder of the vault, and give it to that project on every computer
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = MemorySettings::AUTO_MEMORY)]
    auto_memory: Option<String>,
    /// Undo an earlier --auto-memory; the notes stay
    #[arg(long, conflicts_with = "auto_memory")]
    no_auto_memory: bool,
    /// Add a mailbox; by default the vault's git remote, or SECOND_BRAIN_REPO
    #[arg(long, value_name = "PLACE", value_parser = arguments::folder_or_url)]
    mailbox: Option<Option<String>>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let agent = args.agent;
    let (uninstall, dry_run) = (args.uninstall, args.dry_run);
    let may_ask = question::may_ask() && !context.json && !dry_run;
    let offers_model = may_ask && !uninstall && !args.no_recall;
    let report = if uninstall {
        setup::uninstall(&context.home, agent, dry_run)?
    } else {
        let model = embedder::on_offer(context).filter(|_| offers_model).map(|what| (Question::Model, what));
        let sessions = if may_ask { import::on_offer(agent)? } else { None };
        let offers = sessions.map(|what| (Question::Import, what)).into_iter().chain(model).collect();
        setup::install(
            &context.home,
            agent,
            Choices { offers, ..args.choices() },
            may_ask.then_some(&mut ask as Ask),
            dry_run,
        )?
    };
    context.report(&report, || describe(&report, agent, uninstall))?;
    // A set-up that has inherited the vault's answers has asked its one question already.
    let answer = |question| report.accepted.as_ref().map(|accepted| accepted.contains(&question));
    let may_ask_more = may_ask && report.accepted.is_none();
    if !uninstall && !dry_run && !report.changes.is_empty() {
        hook::count_changes_from_now(&context.home)?;
        if may_ask {
            import::offer(context, agent, answer(Question::Import))?;
            recovery::offer(context, may_ask_more);
        }
        if report.has_replaced_git && !context.json {
            export::offer(context, may_ask_more).unwrap_or_else(|error| eprintln!("warning: {error:#}"));
        }
    }
    if offers_model {
        embedder::offer(context, answer(Question::Model));
    }
    Ok(())
}

impl Args {
    fn choices(self) -> Choices {
        let switch = |on: bool, off: bool| (on || off).then_some(on);
        Choices {
            git_sync: match (self.replace, self.keep_git) {
                (true, _) => GitSync::Replace,
                (_, true) => GitSync::Keep,
                _ => GitSync::Stop,
            },
            folders: self.folders,
            rules: switch(self.rules, self.no_rules),
            recall: switch(self.recall, self.no_recall),
            capture: switch(self.capture, self.no_capture),
            starter: self.starter,
            routing_note: self.routing_note,
            profile: self.profile,
            share: switch(self.share, self.no_share),
            auto_memory: (self.auto_memory.is_some() || self.no_auto_memory).then_some(self.auto_memory),
            mailbox: self.mailbox,
            ..Choices::default()
        }
    }
}

fn describe(report: &Report, Agent { title, .. }: &Agent, uninstall: bool) -> String {
    let mut lines = Vec::new();
    for changes in report.changes.chunk_by(|one, next| one.path == next.path) {
        lines.push(changes[0].path.clone());
        lines.extend(changes.iter().map(|change| format!("  {}", change.what)));
    }
    let outcome = match (report.changes.is_empty(), uninstall) {
        (true, true) => format!("{title} is not wired to this vault; nothing to remove."),
        (true, false) => format!("{title} is already wired to this vault; nothing to change."),
        _ if report.dry_run => "This was a dry run; nothing was changed.".into(),
        (false, true) => format!("{title} is no longer wired to this vault. The notes are untouched."),
        (false, false) => format!("{title} is wired to the vault, from its next session on."),
    };
    lines.push(outcome);
    lines.extend(report.remarks.iter().map(|remark| format!("\n{remark}")));
    lines.join("\n")
}
