//! A note as an automerge document, and how concurrent edits of it read. Pure: no disk, clock or network.

mod align;
mod change;
pub mod diff;
mod document;
mod edit;
mod frontmatter;
mod identity;
mod ids;
mod markdown;
mod pairing;
mod path;
mod place;
mod property;
mod purge;
mod remains;
mod text;
mod three_way;
mod view;
mod weave;
pub mod words;

#[cfg(test)]
mod tests;

pub use change::{Author, Change, Credit, Meta, Notice};
pub use document::{Damaged, Document};
pub use edit::Edit;
pub use identity::{Identity, State};
pub use ids::{BlobRef, ChangeId, DeviceId, DeviceTag, Hash, Heads, Millis, NoteId, VaultId, Version};
pub use path::NotePath;
pub use text::{is_prose, may_be_prose, plain_lines, same_lines};
pub use three_way::{is_stale_save, merge_texts};
pub use view::{Dispute, DisputeKind};
