//! How a set of changes reads. All of it is part of the stored format: two devices that hold the same changes must
//! show the same file.

mod align;
mod deleted_blocks;
pub mod identity;
mod insertion;
pub mod json;
mod list_items;
pub mod markdown;
mod order;
mod property;
mod stamps;
pub mod structure;
pub mod successors;
pub mod view;
pub mod weave;
pub mod words;
