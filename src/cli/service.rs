use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Context;
use crate::home::Home;
use crate::service::{self, ServiceStatus};

/// Run the daemon in the background, and from login
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain service install")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The folder of configuration and state, in place of BRAIN_HOME
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start it now and at each login
    Install,
    /// Stop it, and start it at login no more
    Uninstall,
    /// Start it now
    Start,
    /// Stop it now
    Stop,
    /// Say whether it runs, and what starts it
    Status,
    /// Allow or forbid the agents' hooks to start it
    Autostart {
        #[arg(
            value_name = "SWITCH",
            action = clap::ArgAction::Set,
            value_parser = PossibleValuesParser::new(["on", "off"]).map(|switch| switch == "on"),
        )]
        on: bool,
    },
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let home = &args.home.map(std::path::absolute).transpose()?.map_or(context.home.clone(), Home::at);
    match args.action {
        Action::Install => service::install(home)?,
        Action::Uninstall => service::uninstall(home)?,
        Action::Start => service::start(home)?,
        Action::Stop => service::stop(home)?,
        Action::Autostart { on } => service::set_autostart(home, on)?,
        Action::Status => {}
    }
    let status = service::status(home)?;
    context.report(&status, || describe(&status))
}

fn describe(status: &ServiceStatus) -> String {
    let now = if status.running { "The daemon runs." } else { "The daemon does not run." };
    let login = match &status.login_entry {
        Some(place) => format!("It starts at login, by {place}."),
        None => "It does not start at login.".into(),
    };
    let hooks = match status.autostart {
        true => "Hooks start it when a peer needs it; `brain service autostart off` forbids that.",
        false => "Hooks do not start it.",
    };
    format!("{now}\n{login}\n{hooks}")
}
