use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::node::requests;
use crate::replica::{Held, Resume};
use crate::wording::brake;

/// Show what the brake holds back and what each answer would do, or answer it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain resume\n  brain resume --restore")]
pub struct Args {
    /// It was an accident: bring the files back as they were
    #[arg(long, conflicts_with = "delete")]
    restore: bool,
    /// It was meant: make the other devices follow this folder
    #[arg(long)]
    delete: bool,
    /// Only show what would happen, as with no answer
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let mut client = context.client()?;
    let answer = args.restore.then_some(Resume::Restore).or(args.delete.then_some(Resume::Delete));
    let Some(answer) = answer.filter(|_| !args.dry_run) else {
        let held = client.ask(requests::HeldLosses)?;
        return context.report(&held, || describe_choices(&held));
    };
    let resumed = client.ask(requests::AnswerBrake(answer))?;
    let value = json!({"answer": answer, "files": resumed.files, "declined": resumed.declined, "held": resumed.held});
    context.report(&value, || brake::outcome(answer, &resumed))
}

fn describe_choices(held: &Held) -> String {
    let brake::Choices { harmed, restore, delete } = brake::choices(held);
    let block =
        |heading: String, lines: Vec<String>| lines.iter().fold(heading, |text, line| format!("{text}\n  {line}"));
    [
        block(format!("The brake is on: {}.", held.reason), harmed),
        block("brain resume --restore (it was an accident)".into(), restore),
        block("brain resume --delete (it was meant)".into(), delete),
        format!("{} Nothing was changed.", brake::EITHER_WAY),
    ]
    .join("\n\n")
}
