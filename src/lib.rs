//! One memory for Claude Code on all of a person's computers: an Obsidian vault that syncs directly between paired
//! devices and merges without conflict markers.
//!
//! The command line and its JSON are the interface. This library offers them to a program that embeds brain.

mod agents;
mod backup;
mod base32;
mod choices;
mod cli;
mod config_file;
mod conflict;
mod daemon;
mod deadline;
mod embedder;
mod git;
mod home;
mod loose_json;
mod mailbox;
mod memory;
mod merge;
mod net;
mod newline;
mod node;
mod note;
mod other_sync;
mod pairing;
mod parallel;
mod paths;
mod platform;
mod pulse;
mod random;
mod replica;
mod report;
mod secrets;
mod service;
#[cfg(test)]
mod simulator;
mod state_file;
mod store;
mod sync;
mod text;
mod ui;
mod vault;
mod wip;
mod wording;

/// Runs the `brain` command with these arguments, of which the first is the program's name.
///
/// It prints as the command does, and must not be called from inside an async runtime.
pub fn run(args: impl IntoIterator<Item = std::ffi::OsString>) -> std::process::ExitCode {
    cli::run(args.into_iter().collect())
}

/// Property tests try the same cases on every run, unless `PROPTEST_RNG_SEED` names others.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config::with_cases(cases);
    Config { rng_seed: if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed }, ..config }
}
