use anyhow::{Result, ensure};
use serde_json::json;

use super::Context;
use crate::memory::distilling::{self, Options};
use crate::report::counted;

/// Have your own model turn captured sessions into summaries, profile facts and skill drafts
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain distill --command \"claude -p\" --dry-run\n  brain distill --command \"claude -p\" --enable"
)]
pub struct Args {
    /// A program, with its arguments, that reads a request on stdin and prints the reply. No shell runs it
    #[arg(long)]
    command: Option<String>,
    /// The most characters to send in one run
    #[arg(long, value_name = "CHARACTERS")]
    cap: Option<usize>,
    /// Say how much would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Also take the sessions of your other devices
    #[arg(long)]
    all_devices: bool,
    /// Save the command and the cap, and from now on distill after each session
    #[arg(long, conflicts_with_all = ["dry_run", "all_devices"])]
    enable: bool,
    /// Stop distilling after each session
    #[arg(long, conflicts_with_all = ["enable", "dry_run", "all_devices", "command", "cap"])]
    disable: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let mut memory = context.memory_for_model()?;
    let Args { cap, dry_run, all_devices, .. } = args;
    let options = Options { command: args.command.as_deref(), cap, dry_run, all_devices, unattended: false };
    if args.enable || args.disable {
        let saved = distilling::set_distilling(&mut memory, args.enable, &options)?;
        let report = json!({"enabled": saved.distill, "command": saved.model, "cap": saved.model_cap});
        return context.report(&report, || match saved.model.as_ref().filter(|_| saved.distill) {
            Some(model) => format!("After each session, up to {} characters will go to `{model}`.", saved.model_cap),
            None => "Distilling is off.".into(),
        });
    }
    let done = distilling::distill(&memory, &options, |plan| eprintln!("{plan}"))?;
    context.report(&done, || match (counted(done.sessions, "session"), dry_run) {
        _ if done.characters == 0 => "No captured session has turns that wait to be distilled.".into(),
        (sessions, true) => format!(
            "Would send {sessions} to `{}`: at most {} characters. The cap would leave {}.",
            done.command, done.characters, done.waiting
        ),
        _ => done.to_string(),
    })?;
    ensure!(
        done.failures.is_empty(),
        "{}\nRun `brain distill` again, or name another model with --command.",
        done.failures.join("\n")
    );
    Ok(())
}
