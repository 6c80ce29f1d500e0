//! What memory does at each event of an agent's session.

mod capture;
pub mod given;
mod import;
mod place;
mod prompt;
mod standing;
mod start;
mod state;
mod stop;
mod turns;
mod unwritten;

use std::path::Path;

pub use import::{Imported, Importer, PastSession};
pub use prompt::{Considered, Verdict, on_prompt};
pub use start::{Start, on_session_start};
pub use stop::{on_file_touched, on_stop};
pub use turns::{Answer, Prompt, Turns};
pub use unwritten::{turns_are_waiting, write_waiting_turns};

pub struct Session<'a> {
    pub id: &'a str,
    pub agent: &'a str,
    pub cwd: &'a Path,
    /// Whether its turns are written to this vault.
    pub captured: bool,
}
