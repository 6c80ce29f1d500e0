//! What a session is given without asking: at its start, and with each prompt.

pub mod given;
pub mod prompt;
pub mod standing;
pub mod start;

pub use prompt::{Considered, Verdict, on_prompt};
pub use start::{Start, on_session_start};
