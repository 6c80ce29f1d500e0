//! What a session is given without asking: at its start, and with each prompt.

mod choice;
pub mod given;
pub mod prompt;
pub mod standing;
pub mod start;

pub use choice::{Considered, Verdict};
pub use prompt::on_prompt;
pub use start::{Start, on_session_start};
