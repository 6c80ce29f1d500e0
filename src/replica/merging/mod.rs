//! Merges the concurrent saves of one document, and lists its conflicts. It finds the ancestor and the sides, has `merge`
//! merge them, and records the result. Equal histories give equal changes, on any device.

mod ancestor;
#[cfg(test)]
mod benchmark;
mod each_version;
mod fold;
pub mod line_keys;
pub mod listing;
pub mod notices;
mod older_conflicts;
mod reading;
mod sequel;
#[cfg(test)]
mod tests;
mod twin_edits;

pub use fold::{record_as, record_merge};
