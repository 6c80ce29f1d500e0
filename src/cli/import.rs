use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::Context;
use super::question::ask;
use crate::agents::{Agent, claude};
use crate::memory::MemorySettings;
use crate::report::counted;

/// Capture the past sessions that a program still keeps, each once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain import claude --dry-run")]
pub struct Args {
    /// Whose sessions
    program: Program,
    /// Count what would come in, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, clap::ValueEnum)]
enum Program {
    /// Claude Code
    Claude,
}

pub fn run(Args { program: Program::Claude, dry_run }: Args, context: &Context) -> Result<()> {
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("Reading {bar:40} {pos}/{len} sessions")?);
    let imported = claude::import(&context.home, dry_run, |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let imported = imported?;
    context.report(&imported, || imported.to_string())?;
    ensure!(
        imported.failures.is_empty(),
        "{}\nMend that and import again; nothing comes in twice",
        imported.failures.join("\n")
    );
    Ok(())
}

/// For a set-up at a terminal.
pub fn offer(context: &Context, agent: &Agent) -> Result<()> {
    let kept = if agent.name == claude::AGENT.name { claude::transcripts()?.len() } else { 0 };
    if kept == 0 || !context.home.settings::<MemorySettings>()?.capture {
        return Ok(());
    }
    let question = format!("Claude Code still keeps {}. Capture them in the vault too?", counted(kept, "past session"));
    match ask(&question, &["yes", "no"]) {
        Ok("yes") => run(Args { program: Program::Claude, dry_run: false }, context),
        _ => context.report(&(), || "`brain import claude` does it later.".into()),
    }
}
