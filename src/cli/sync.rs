use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use super::Context;
use crate::daemon::{self, BoundedLog, Ended};
use crate::node::{Patience, requests};
use crate::wording;
use crate::{backup, platform, wip};

/// Keep the vault in step with the other devices, or do one round
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain sync\n  brain sync --once --timeout 500ms")]
pub struct Args {
    /// Do one round, print one line and exit
    #[arg(long)]
    once: bool,
    /// How long to wait for a peer to answer [default: 1800ms]
    #[arg(long, value_name = "TIME", requires = "once", value_parser = duration)]
    timeout: Option<Duration>,
    /// Log to daemon.log, and give way to an upgraded program
    #[arg(long, conflicts_with = "once")]
    background: bool,
}

pub fn duration(typed: &str) -> Result<Duration, String> {
    let parsed = typed.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    parsed
        .filter(|time| time.as_secs() <= 86_400)
        .ok_or_else(|| "give a time of up to a day with its unit, such as 200ms or 5s".into())
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if args.once {
        let snapshots = wip::take_due(&context.home, std::env::current_dir().ok().as_deref());
        let mut report =
            context.client()?.ask(requests::Sync(args.timeout.map(Patience::up_to).unwrap_or_default()))?;
        report.status.problems.extend(backup::export_problem(&context.home));
        report.status.problems.extend(snapshots.err().map(|error| format!("{error:#}")));
        context.report(&report, || wording::sync_line(&report))?;
        daemon::start_export_if_due(&context.home);
        return Ok(());
    }
    // With no vault, this fails before the log is set up.
    let _client = context.client()?;
    let (program, log) = (platform::own_program()?, BoundedLog(context.home.file("daemon.log")));
    let writer =
        if args.background { BoxMakeWriter::new(Mutex::new(log)) } else { BoxMakeWriter::new(std::io::stderr) };
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).with_ansi(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("brain", Level::INFO)).try_init().ok();
    let ended = daemon::run(&context.home, args.background);
    if let (Err(error), true) = (&ended, args.background) {
        tracing::error!("{error:#}");
        crate::service::note_failure(&context.home, error);
    }
    match ended? {
        Ended::AlreadyRunning if !args.background => bail!("the daemon already runs; `brain service stop` ends it"),
        Ended::Upgraded => Ok(platform::spawn_detached(&program, &["sync", "--background"])?),
        Ended::Asked | Ended::AlreadyRunning => Ok(()),
    }
}
