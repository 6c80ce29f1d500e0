use anyhow::Result;

use super::Context;
use crate::memory::auditing::{self, judge, report};
use crate::report::counted;
use crate::wording::printable;

/// Find what rots a memory: broken links, relative dates, contradictions, secrets and more
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain audit --fix --report")]
pub struct Args {
    /// First turn notes' paths in backticks into wikilinks
    #[arg(long)]
    fix: bool,
    /// Also write the findings to a note in the vault
    #[arg(long)]
    report: bool,
    /// Have your own model rule on each contradiction
    #[arg(long)]
    judge: bool,
    /// The model for --judge, in place of the one that `brain distill --enable` saved
    #[arg(long, requires = "judge")]
    command: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let memory = context.memory_for_model()?;
    if args.fix {
        eprintln!("Made {}.", counted(auditing::fix_code_paths(&memory, None)?, "wikilink"));
    }
    let mut findings = if args.judge { auditing::audit_with_doubts(&memory)? } else { auditing::audit(&memory)? };
    if args.judge {
        judge::judge(&memory, &mut findings, args.command.as_deref(), |plan| eprintln!("{plan}"))?;
    }
    if args.report {
        eprintln!("Wrote {}.", report::write_report(&memory, &findings)?);
    }
    context.report(&findings, || {
        let lines: String = findings.iter().map(|finding| printable(&finding.to_string()) + "\n").collect();
        format!("{lines}The audit found {}.", auditing::tally(&findings))
    })
}
