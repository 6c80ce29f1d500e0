use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::question::once_for_vault;
use super::{Context, arguments};
use crate::backup::{self, Exported, Job};
use crate::choices::Question;
use crate::git;
use crate::report::counted;
use crate::vault::Folder;
use crate::wording::printable;

const LISTED_SKIPS: usize = 10;

/// Back up the vault to a git repository, as plain files
#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  brain export ~/notes-backup --remote git@github.com:me/notes.git --every 1h")]
pub struct Args {
    /// The repository, made if absent; it may be the vault itself [default: the one saved by --every]
    #[arg(value_parser = arguments::folder)]
    dir: Option<PathBuf>,
    /// Push to this URL, bare repository or named remote [default: $SECOND_BRAIN_REPO]
    #[arg(long, value_name = "URL", requires = "dir", value_parser = arguments::folder_or_url)]
    remote: Option<String>,
    /// From now on, also export after syncs, at most this often (30m, 6h, 1d)
    #[arg(long, value_name = "INTERVAL")]
    every: Option<String>,
    /// Stop exporting after syncs
    #[arg(long, conflicts_with_all = ["dir", "every", "if_due"])]
    stop: bool,
    /// Include captured conversations
    #[arg(long)]
    with_captures: bool,
    /// Push even what looks like a credential
    #[arg(long)]
    allow_secrets: bool,
    /// Push even to a repository that anyone can read
    #[arg(long)]
    allow_public: bool,
    /// Give up on a fetch or a push after this long [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = backup::interval)]
    timeout: Option<Duration>,
    /// Run the saved export only if its interval has passed
    #[arg(long, conflicts_with_all = ["dir", "every", "with_captures", "allow_secrets", "allow_public"])]
    if_due: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (home, timeout) = (&context.home, args.timeout.unwrap_or(backup::DEFAULT_TIMEOUT));
    if args.stop {
        let stopped = backup::stop_schedule(home)?;
        let text = if stopped { "The export no longer runs by itself." } else { "No export was set to run by itself." };
        return context.report(&json!({ "stopped": stopped }), || text.to_owned());
    }
    if args.if_due {
        let exported = backup::export_if_due(home, timeout)?;
        return context.report(&exported, || exported.as_ref().map_or("No export is due.".into(), describe));
    }
    args.every.as_deref().map(backup::interval).transpose()?;
    let mut job = match args.dir {
        Some(dir) => Job { dir, remote: args.remote.or_else(git::inherited_remote), ..Job::default() },
        None => backup::saved_job(home)?.context("name the folder to export to: `brain export DIR`")?,
    };
    job.with_captures |= args.with_captures;
    job.allow_secrets |= args.allow_secrets;
    job.allow_public |= args.allow_public;

    let exported = backup::export(home, &job, timeout)?;
    let mut text = describe(&exported);
    if let Some(every) = &args.every {
        backup::start_schedule(home, &job, every)?;
        text += &format!("\nIt now also runs after syncs, at most once in {every}. `brain export --stop` ends that.");
    }
    context.report(&exported, || text)
}

/// For a set-up that has turned git's sync off, after which the readable copy on the git host would grow old.
pub fn offer(context: &Context, may_ask: bool) -> Result<()> {
    let vault = Folder::unfiltered(&context.home)?.root().to_owned();
    let Some(url) = git::usual_remote(&vault).filter(|_| backup::schedule(&context.home).is_none()) else {
        return Ok(());
    };
    let shown = git::without_credentials(&url);
    let remote = if git::inherited_remote().as_ref() == Some(&url) { url } else { "origin".into() };
    eprintln!("\nGit no longer updates the readable copy of your notes at {shown}.");
    if may_ask && once_for_vault(context, Question::Export, "Have this computer export to it every hour?", true)? {
        let every = Some("1h".into());
        return run(Args { dir: Some(vault), remote: Some(remote), every, ..Args::default() }, context);
    }
    let remote = git::without_credentials(&remote);
    eprintln!("On one computer, `brain export \"{}\" --remote {remote} --every 1h` keeps it current.", vault.display());
    Ok(())
}

fn describe(exported: &Exported) -> String {
    let dir = exported.dir.display();
    let mut lines = vec![match exported.commits {
        0 => format!("Nothing new to commit in {dir}."),
        commits => {
            format!("Exported {} to {dir} in {}.", counted(exported.changed, "file"), counted(commits, "commit"))
        }
    }];
    lines.extend(exported.remote.iter().map(|remote| {
        if exported.pushed {
            format!("Pushed {} to {remote}.", exported.branch)
        } else {
            format!("{remote} has {}.", if exported.too_large.is_empty() { "it all" } else { "all that it takes" })
        }
    }));
    if exported.left_out > 0 {
        lines.push(format!(
            "Left out {}: in .gitignore, or captured conversations.",
            counted(exported.left_out, "file")
        ));
    }
    let skips = exported.skipped.iter().take(LISTED_SKIPS);
    lines.extend(skips.map(|skipped| format!("Left as it was: {}: {}", printable(&skipped.path), skipped.reason)));
    if exported.skipped.len() > LISTED_SKIPS {
        lines.push(format!("--json lists {} more.", exported.skipped.len() - LISTED_SKIPS));
    }
    lines.extend(exported.warnings.iter().cloned());
    lines.join("\n")
}
