//! Which project a folder belongs to, and which notes are that project's.

pub mod notes;
