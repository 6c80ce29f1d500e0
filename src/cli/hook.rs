use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use crate::agents::hook::{self, Job};
use crate::agents::{self, AGENTS};
use crate::home::Home;

/// Handle the agent's event that arrives as JSON on stdin. Always exits 0
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '{\"hook_event_name\": \"SessionStart\"}' | brain hook")]
pub struct Args {
    /// The folder of configuration and state, in place of BRAIN_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Whose event it is [default: claude]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[arg(long, hide = true)]
    job: Option<Job>,
    #[arg(long, hide = true, requires = "job")]
    folder: Option<PathBuf>,
    /// Words that a hand-written hook adds must not fail it.
    #[arg(hide = true, allow_hyphen_values = true, trailing_var_arg = true)]
    ignored: Vec<std::ffi::OsString>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let home = args.home.and_then(|dir| std::path::absolute(dir).ok()).map_or(context.home.clone(), Home::at);
    if let Some(job) = args.job {
        return hook::run_job(&home, job, args.folder.as_deref());
    }
    let Some(agent) = args.agent.map_or(Some(AGENTS[0]), |name| agents::named(&name)) else {
        eprintln!("brain hook: --agent must be one of {}", AGENTS.map(|agent| agent.name).join(", "));
        return Ok(());
    };
    crate::platform::expect_a_short_run();
    if let Some(output) = hook::respond(&home, agent) {
        // The client may have stopped listening.
        let _ = writeln!(io::stdout(), "{output}");
    }
    Ok(())
}
