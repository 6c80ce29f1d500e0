//! What memory does at each event of an agent's session.

mod capture;
mod prompt;
mod standing;
mod start;
mod state;

use std::path::Path;

pub use capture::{on_file_touched, on_stop};
pub use prompt::on_prompt;
pub use start::on_session_start;

pub struct Session<'a> {
    pub id: &'a str,
    pub cwd: &'a Path,
}
