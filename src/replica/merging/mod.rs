//! What the replica does where two devices changed one thing: it finds the ancestor and the sides, has `merge` merge
//! them, and stores the result. Any device may take these steps, and equal histories give equal changes.

mod ancestor;
mod canvases;
pub mod conflicts;
mod embeds;
mod fold;
mod moved_text;
mod moved_twice;
mod namesakes;
mod older_conflicts;
#[cfg(test)]
mod tests;
mod upgrade;

pub use fold::record_merge;
pub use moved_twice::LateMerges;
