//! One memory for Claude Code on all of a person's computers: an Obsidian vault that syncs directly between paired
//! devices and merges without conflict markers.
//!
//! The command line and its JSON are the interface. This library offers them to a program that embeds brain.

mod backup;
mod channels;
mod claude;
mod claude_files;
mod cli;
mod daemon;
mod deadline;
mod git;
mod home;
mod ipc;
mod json_file;
mod link;
mod mailbox;
mod memory;
mod net;
mod note;
mod parallel;
mod paths;
mod platform;
mod random;
mod replica;
mod report;
mod secrets;
mod service;
#[cfg(test)]
mod simulator;
mod store;
mod sync;
mod vault;

/// Runs the `brain` command with these arguments, of which the first is the program's name.
///
/// It prints as the command does, and must not be called from inside an async runtime.
pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    cli::run(args.into_iter().collect())
}
