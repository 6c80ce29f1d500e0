//! Black-box tests of the `brain` program. One binary, since each would link iroh again.

mod audit;
mod capture;
mod export;
mod git_mailbox;
mod git_servers;
mod hooks;
mod mcp;
mod recall;
mod rig;
mod service;
mod setup;
