//! A canvas travels as a blob, and is read as text where it is merged.

use super::Core;
use crate::note::{BlobRef, NotePath, State};
use crate::store::Blobs;

/// Three versions are held in memory and parsed. A canvas of thousands of cards is far smaller.
const MAX_BYTES: u64 = 16 << 20;

pub fn is_canvas(path: &NotePath) -> bool {
    path.name().to_lowercase().ends_with(".canvas")
}

impl Core {
    /// `None` if its bytes are not here, or are no text of a fit size.
    pub fn canvas_text(&self, state: State) -> Option<String> {
        let State::Blob(BlobRef { hash, size: size @ ..=MAX_BYTES }) = state else { return None };
        String::from_utf8(self.blobs.read(hash, 0, size).ok()?).ok()
    }

    /// `None` if the disk is full.
    pub fn store_canvas(&self, text: &str) -> Option<State> {
        let blob = Blobs::measure(text.as_bytes()).ok()?;
        (self.blobs.has(blob.hash) || self.blobs.import(blob.hash, &mut text.as_bytes()).ok()?)
            .then_some(State::Blob(blob))
    }
}
