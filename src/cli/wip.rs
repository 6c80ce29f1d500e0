use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::memory::travelling;
use crate::wip;
use crate::wording::{printable, unpushed_work};

/// Let this project's unpushed commits and uncommitted files travel, for `brain continue`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain wip on")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// In a clone: its project's work travels from now on, from and to every device
    #[command(after_help = "Example:\n  brain wip on")]
    On,
    /// In a clone: its project's work stays home, and its snapshots are erased on every device
    #[command(after_help = "Example:\n  brain wip off")]
    Off,
    /// List the snapshots of all projects
    #[command(after_help = "Example:\n  brain wip list --json")]
    List,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (home, cwd) = (&context.home, std::env::current_dir()?);
    let listing = |rows: &[wip::Listed]| rows.iter().map(|row| format!("\n{}", unpushed_work(row))).collect::<String>();
    match args.action {
        Action::On => {
            let project = wip::turn_on(home, &cwd)?;
            let rows = Vec::from_iter(wip::list(home)?.into_iter().filter(|row| row.project == project));
            context.report(&json!({"project": project, "on": true}), || {
                let project = printable(&project);
                format!("The unpushed work of {project} now travels, sealed, to your other computers. `brain continue` brings it.{}", listing(&rows))
            })
        }
        Action::Off => {
            let project = wip::turn_off(home, &cwd)?;
            context.report(&json!({"project": project, "on": false}), || {
                format!("The work of {} stays home. Its snapshots are erased here, and on each other device at its next sync.", printable(&project))
            })
        }
        Action::List => {
            let (rows, consents) = (wip::list(home)?, travelling::all(home)?);
            context.report(&rows, || match Vec::from_iter(consents.iter().map(|it| printable(it.project.label()))) {
                projects if projects.is_empty() => {
                    "No project's work travels. `brain wip on` in a clone turns that on.".into()
                }
                projects => format!("Work travels in {}.{}", projects.join(", "), listing(&rows)),
            })
        }
    }
}
