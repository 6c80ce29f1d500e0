//! Turns what happens in an agent's session into that session's note.
//!
//! Hooks (`following`, `stop`) and `import` feed one state machine, `turns`. Its entries wait in the session's `state`
//! until `unwritten` has had `writing` add them to the note.

pub mod following;
mod import;
pub mod state;
mod stop;
pub mod turns;
pub mod unwritten;
pub mod workplace;
pub mod writing;

use crate::memory::Denial;
use std::path::Path;

pub use import::{Imported, Importer, PastSession};
pub use stop::{on_file_touched, on_stop};
pub use turns::{ModelAnswer, Prompt, Turns};
pub use unwritten::{turns_are_waiting, write_waiting_turns};

pub struct Session<'a> {
    pub id: &'a str,
    pub agent: &'a str,
    pub cwd: &'a Path,
    /// Whether its turns are written to this vault.
    pub captured: bool,
    /// What its model may not read.
    pub denials: &'a [Denial],
}
