//! Black-box tests of the `brain` program. One binary, since each would link iroh again.

mod hooks;
mod rig;
mod service;
mod setup;
