//! A note as an automerge document, and how concurrent edits of it read. Pure: no disk, clock or network.

mod blame;
pub mod canvas;
pub mod carry;
mod change;
pub mod diff;
mod document;
mod doubt;
mod frontmatter;
mod gist;
mod ids;
mod line_end;
mod meeting;
mod merge;
mod mode;
mod needle;
mod patch;
mod path;
mod purge;
mod reading;
mod save;
mod text;
mod three_way;
mod timeline;

#[cfg(test)]
mod tests;

pub use change::{Author, Change, Credit, Damaged, Declined, Meta, Notice, Rules, Share, Spot, agent_of_release_0_1};
pub use document::Document;
pub use doubt::DisputeKind;
pub use frontmatter::split as split_properties;
pub use gist::{Boilerplate, Gist};
pub use ids::{BlobRef, ChangeId, DeviceId, DeviceTag, Hash, Heads, Millis, NoteId, VaultId, Version};
pub use merge::identity::{Identity, State};
pub use merge::view::Dispute;
pub use merge::words;
pub use mode::Mode;
pub use needle::{MAX_NEEDLE_BYTES, Needle};
pub use patch::Patch;
pub use path::NotePath;
pub use save::edit::Edit;
pub use save::stale;
pub use text::{is_prose, may_be_prose, plain_lines, same_lines};
pub use three_way::{merge_into, merge_texts, reworded_choice};
