//! What the replica tells whoever holds it. Each event is told only once its cause is in the store.

use crate::note::{Needle, NoteId, NotePath, Version};
use crate::report::Adopted;

/// A note that has changed here, and the version it had before.
pub type News = (NoteId, Option<Version>);

pub enum Event {
    NotesChanged(Vec<News>),
    RosterChanged,
    /// A scan has passed these `.gitignore` files.
    GitignoresSeen(Vec<NotePath>),
    /// A history has been erased, so caches that may quote it must go.
    HistoryErased,
    /// A text was removed from the notes on a peer's word. It may still be in files that are not the replica's.
    TextPurged(Needle),
    /// The files that the folder already had were matched with the notes.
    FolderAdopted(Adopted),
}
