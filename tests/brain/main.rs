//! Black-box tests of the `brain` program. One binary, since each would link iroh again.

mod rig;
