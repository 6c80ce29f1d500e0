use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};

use super::Context;
use super::question::once_for_vault;
use crate::agents::{self, AGENTS, Agent, importing};
use crate::choices::Question;
use crate::memory::MemorySettings;
use crate::report::counted;

/// Capture the past sessions that a program still keeps, each once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain import claude --dry-run")]
pub struct Args {
    /// Whose sessions
    #[arg(value_parser = importable())]
    program: &'static Agent,
    /// Count what would come in, and write nothing
    #[arg(long)]
    dry_run: bool,
}

fn importable() -> impl TypedValueParser<Value = &'static Agent> {
    let importable = AGENTS.into_iter().filter(|agent| agent.kept_transcripts.is_some());
    let names = importable.map(|agent| PossibleValue::new(agent.name).help(agent.title));
    PossibleValuesParser::new(names).map(|name| agents::named(&name).unwrap_or(AGENTS[0]))
}

pub fn run(Args { program, dry_run }: Args, context: &Context) -> Result<()> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("Importing {bar:40} {percent}%")?);
    let imported = importing::import(&context.home, program, dry_run, |done, all| {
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

/// What there is to import, in words that follow "also".
pub fn on_offer(agent: &Agent) -> Result<Option<String>> {
    let kept = importing::transcripts(agent)?.len();
    Ok((kept > 0).then(|| format!("capture the {} that it still keeps", counted(kept, "past session"))))
}

/// For a set-up at a terminal. With no `answer` it asks.
pub fn offer(context: &Context, agent: &'static Agent, answer: Option<bool>) -> Result<()> {
    let kept = importing::transcripts(agent)?.len();
    if kept == 0 || !context.home.settings::<MemorySettings>()?.capture {
        return Ok(());
    }
    let question =
        format!("{} still keeps {}. Capture them in the vault too?", agent.title, counted(kept, "past session"));
    if answer.unwrap_or_else(|| once_for_vault(context, Question::Import, &question, true).unwrap_or(false)) {
        return run(Args { program: agent, dry_run: false }, context);
    }
    context.report(&(), || format!("`brain import {}` captures the past sessions later.", agent.name))
}
