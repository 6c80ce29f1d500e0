//! A note as an automerge document. Pure: no disk, clock or network.

mod blame;
mod gist;
mod history;
mod ids;
mod mode;
mod needle;
mod path;
mod prose;
mod save;
mod timeline;

#[cfg(test)]
mod tests;

pub use blame::blame;
pub use gist::{Boilerplate, Gist};
pub use history::change::{Author, Change, Damaged};
pub use history::document::Document;
pub use history::meta::{Credit, Declined, Format, Meta, Notice, Share, Spot, agent_of_release_0_1};
pub use history::open_conflicts::conflict_id;
pub use history::patch::Patch;
pub use history::weave::identity::{Identity, State};
pub use ids::{BlobRef, ChangeId, DeviceId, DeviceTag, Hash, Heads, Millis, NoteId, VaultId, Version};
pub use mode::Mode;
pub use needle::{MAX_NEEDLE_BYTES, Needle};
pub use path::{NotePath, SHARED_ROOT, WORK_ROOT};
pub use prose::{is_prose, may_be_prose};
pub use save::ancestor::{ancestor_of, may_have_erased, once_held};
pub use save::edit::Edit;
pub use save::evidence::telling_lines;
pub use timeline::{as_of, dates};
