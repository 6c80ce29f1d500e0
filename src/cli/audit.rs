use anyhow::{Result, ensure};

use super::Context;
use crate::memory::auditing::{self, dismissing, judge, report};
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
    /// First have your own model read the notes, grouped by subject, for what rules cannot find
    #[arg(long)]
    judge: bool,
    /// The model for --judge, in place of the one that `brain distill --enable` saved
    #[arg(long, requires = "judge")]
    command: Option<String>,
    /// Never list this finding again, on any device
    #[arg(long, value_name = "ID", conflicts_with = "undismiss")]
    dismiss: Option<String>,
    /// List it again
    #[arg(long, value_name = "ID")]
    undismiss: Option<String>,
    /// List the findings that were dismissed
    #[arg(long, conflicts_with = "report")]
    dismissed: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let memory = context.memory_for_model()?;
    if args.fix {
        eprintln!("Made {}.", counted(auditing::fix_code_paths(&memory, None)?, "wikilink"));
    }
    if args.judge {
        judge::judge(&memory, args.command.as_deref(), |news| eprintln!("{news}"))?;
    }
    let mut findings = auditing::audit_with_dismissed(&memory)?;
    if let Some(id) = args.dismiss.as_ref().or(args.undismiss.as_ref()) {
        ensure!(
            findings.iter().any(|finding| finding.id == *id),
            "no finding has the id {id:?}; `brain audit` lists them"
        );
        dismissing::dismiss(&context.home, id, args.dismiss.is_some())?;
    }
    let is_dismissed = dismissing::is_dismissed(&context.home)?;
    findings.retain(|finding| is_dismissed(finding) == args.dismissed);
    if args.report {
        eprintln!("Wrote {}.", report::write_report(&memory, &findings)?);
    }
    context.report(&findings, || {
        let lines: String =
            findings.iter().map(|finding| printable(&format!("{finding} [{}]", finding.id)) + "\n").collect();
        format!("{lines}The audit found {}.", auditing::tally(&findings))
    })
}
