//! What memory knows of English, Russian and Chinese words.

pub mod keywords;
pub mod period;
pub mod phrases;
pub mod script;
pub mod terms;
pub mod typed;
pub mod words;
