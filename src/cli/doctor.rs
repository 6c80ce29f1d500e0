use anyhow::{Result, ensure};
use serde::Serialize;

use super::Context;
use crate::memory::searching::embedding;
use crate::memory::{EmbedderStatus, Memory};
use crate::net::NetworkMode;
use crate::node::requests::{self, Checkup};
use crate::node::{self};
use crate::report::counted;
use crate::wording::{embedder_state, last_heard, printable, recovery_state, remarks, waiting_for_absent};
use crate::{agents, backup, platform};

/// Check the store, the folder, the peers and the hooks, and say how to mend what is wrong
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain doctor\n  brain doctor --rebuild")]
pub struct Args {
    /// Set the store aside and make it anew from the files and a peer. No note is deleted
    #[arg(long)]
    rebuild: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    message: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    if args.rebuild && node::rebuild(&context.home)? {
        eprintln!("The daemon was stopped for the rebuild; `brain service start` starts it again.");
    }
    let mut checkup = context.client()?.ask(requests::RunCheckup)?;
    checkup.round.status.problems.extend(backup::export_problem(&context.home));
    let findings = findings(&checkup, context);
    context.report(&findings, || {
        let label = |level| ["ok     ", "warning", "error  "][level as usize];
        findings.iter().map(|finding| format!("{}  {}\n", label(finding.level), printable(&finding.message))).collect()
    })?;
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    ensure!(errors == 0, "{} to mend", counted(errors, "error"));
    Ok(())
}

fn findings(
    Checkup { mended, broken, unportable, round, proofs, port, mode }: &Checkup,
    context: &Context,
) -> Vec<Finding> {
    let (status, mut findings) = (&round.status, Vec::new());
    let mut add = |level, message| findings.push(Finding { level, message });
    if mended.is_empty() && broken.is_empty() {
        add(Level::Ok, format!("The store is sound and describes {}.", counted(status.files, "file")));
    }
    broken
        .iter()
        .for_each(|fault| add(Level::Error, format!("SQLite reports \"{fault}\". Run `brain doctor --rebuild`.")));
    mended.iter().for_each(|fault| {
        add(Level::Warning, format!("Set aside, to come again from a peer or from the file: {fault}."))
    });
    for (at, remark) in remarks(status).into_iter().enumerate() {
        add(if at == 0 && status.held.is_some() { Level::Error } else { Level::Warning }, remark);
    }
    for peer in &status.peers {
        if round.reached.contains(&peer.name) {
            add(Level::Ok, format!("{} answers, and holds the same notes.", peer.name));
        } else if status.held.is_none() {
            let firewall = if *mode == NetworkMode::Loopback {
                String::new()
            } else {
                format!(" {}", platform::firewall_advice(*port))
            };
            let guess = format!("It is off, or `brain sync` does not run there.{firewall}");
            let cause = round.relay.as_ref().unwrap_or(&guess);
            add(Level::Warning, format!("{} is not reached ({}). {cause}", peer.name, last_heard(peer)));
        }
    }
    waiting_for_absent(status).into_iter().for_each(|remark| add(Level::Warning, remark));
    for proof in proofs {
        let rest = proof.keeper.as_ref().map(|keeper| format!(" The rest is in the part that {keeper} keeps. Its files are all there, and `brain doctor` on {keeper} reads them back."));
        let (place, kilobytes, rest) = (&proof.place, proof.bytes.div_ceil(1000), rest.unwrap_or_default());
        add(Level::Ok, format!("This device's recovery copy in {place} was read back: {kilobytes} kB.{rest}"));
        if proof.mended > 0 {
            add(Level::Warning, format!("It had lost {}, now written again.", counted(proof.mended, "file")));
        }
    }
    match &status.recovery {
        // No device can open another's part, so doctor does not vouch for what is in it.
        Some(recovery) if recovery.current && !proofs.is_empty() && proofs.iter().all(|it| it.keeper.is_some()) => {}
        Some(recovery) => add(if recovery.current { Level::Ok } else { Level::Warning }, recovery_state(status)),
        None => add(
            Level::Warning,
            format!("This vault has no whole copy outside its computers. {}", recovery_state(status)),
        ),
    }
    status.skipped.iter().for_each(|file| add(Level::Warning, format!("{} is skipped: {}.", file.path, file.reason)));
    unportable.iter().for_each(|file| add(Level::Warning, format!("{}: {}.", file.path, file.reason)));
    agents::find_other_sync(&status.vault).iter().for_each(|channel| add(Level::Warning, channel.to_string()));
    match Memory::open(&context.home).and_then(|memory| embedding::embedder_status(&memory)) {
        Ok(status @ EmbedderStatus::Damaged { .. }) => add(Level::Warning, embedder_state(&status)),
        Ok(status) => add(Level::Ok, embedder_state(&status)),
        Err(error) => add(Level::Warning, format!("Recall does not work: {error:#}.")),
    }
    let daemon = crate::service::diagnose(&context.home).unwrap_or_else(|error| vec![(false, format!("{error:#}"))]);
    for (is_fine, message) in agents::setup::diagnose(&context.home).into_iter().chain(daemon) {
        add(if is_fine { Level::Ok } else { Level::Warning }, message);
    }
    findings
}
