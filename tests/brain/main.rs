//! Black-box tests of the `brain` program. One binary, since each would link iroh again.

mod audit;
mod capture;
mod hooks;
mod mcp;
mod recall;
mod rig;
mod service;
mod setup;
