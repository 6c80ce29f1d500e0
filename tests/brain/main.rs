//! Black-box tests of the `brain` program. One binary, since each would link iroh again.

mod accidents;
mod agents;
mod audit;
mod brake;
#[cfg(unix)]
mod browser;
mod capture;
mod continuity;
mod encoder;
mod export;
mod files;
mod fixtures;
mod git_beside;
mod git_mailbox;
mod git_servers;
mod going_on;
mod history;
mod hooks;
mod import;
mod layout;
mod leaks;
mod mail_trouble;
mod mailbox;
mod mcp;
mod meaning;
mod merging;
#[cfg(unix)]
mod modes;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod nat;
#[cfg(target_os = "linux")]
mod networks;
mod page;
mod pairing;
mod purge;
mod recall;
mod recovery;
mod removal;
mod rig;
mod service;
mod setup;
mod sharing;
mod strangers;
mod syncing;
#[cfg(target_os = "linux")]
mod systems;
mod tiny_model;
mod undo;
mod usage;
mod vaults;
mod whole_turns;
