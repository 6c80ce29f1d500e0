//! Turns what happens in an agent's session into that session's note.
//!
//! Hooks (`following`, `stop`) and `import` (`replay`) feed `steps` to one state machine, `turns`. Both read them from the
//! agent's `transcript`. Its entries wait in the session's `state` until `unwritten` has had `writing` add them to the note.

mod branches;
mod detail;
pub mod following;
mod import;
mod replay;
pub mod state;
pub mod steps;
mod stop;
mod transcript;
pub mod turns;
pub mod unwritten;
pub mod workplace;
pub mod writing;

use std::path::Path;

pub use following::{await_answer, hear};
pub use import::{Imported, Importer, PastSession};
pub use replay::Replay;
pub use steps::{ModelAnswer, Prompt, Step, TurnStart};
pub use stop::on_stop;
pub use transcript::{NewReader, Row, RowReader, parse_row};
pub use unwritten::{turns_are_waiting, write_waiting_turns};

use crate::memory::Denial;

pub struct Session<'a> {
    pub id: &'a str,
    pub agent: &'a str,
    pub cwd: &'a Path,
    /// Whether its turns are written to this vault.
    pub captured: bool,
    /// What its model may not read.
    pub denials: &'a [Denial],
    /// What the hook's event tells of the turn, besides its prompt and answer.
    pub steps: &'a [Step],
    pub transcript: Option<(&'a Path, NewReader)>,
}
