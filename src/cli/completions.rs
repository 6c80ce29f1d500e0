use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;

/// Print the script that completes brain's commands in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  brain completions zsh > ~/.zfunc/_brain\n  brain completions powershell >> $PROFILE"
)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "brain", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
