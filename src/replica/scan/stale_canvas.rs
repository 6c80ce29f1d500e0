//! Reads a save of a canvas that may come from an old buffer, card by card as `stale` reads a note line by line.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::merge::canvas;

/// The value of each field of each card and edge, by the id and the field's name.
type Fields = BTreeMap<(String, String), Value>;

fn fields(text: &str) -> Option<Fields> {
    let mut fields = Fields::new();
    for item in canvas::items(text)? {
        let id = item["id"].as_str()?;
        fields.extend(item.as_object()?.iter().map(|(name, value)| ((id.to_owned(), name.clone()), value.clone())));
    }
    Some(fields)
}

pub struct OldCanvas {
    /// The place among the earlier versions of the one that the editor may have held.
    pub version: usize,
    /// The save is one of the earlier versions, with no edit.
    pub is_unedited: bool,
}

/// `None` unless the save shows none of what last arrived, and undoes some of it. `earlier` are oldest first.
pub fn origin(earlier: &[String], on_disk: &str, saved: &str) -> Option<OldCanvas> {
    let (on_disk, saved) = (fields(on_disk)?, fields(saved)?);
    let mut found = None;
    for (version, older) in earlier.iter().enumerate().rev() {
        let Some(older) = fields(older) else { break };
        let keys = BTreeSet::from_iter(older.keys().chain(on_disk.keys()));
        let arrived = Vec::from_iter(keys.into_iter().filter(|key| older.get(key) != on_disk.get(key)));
        if arrived.iter().any(|key| saved.get(key) == on_disk.get(key)) {
            break;
        }
        if arrived.iter().any(|key| saved.get(key) == older.get(key)) {
            found = Some(OldCanvas { version, is_unedited: saved == older });
        }
        if saved == older {
            break;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each card is its id and its text.
    fn board(cards: &str) -> String {
        let card = |card: &str| serde_json::json!({"id": card[..1], "text": card[1..]});
        serde_json::json!({"nodes": Vec::from_iter(cards.split(' ').map(card))}).to_string()
    }

    fn read(earlier: &[&str], on_disk: &str, saved: &str) -> Option<(usize, bool)> {
        let earlier = Vec::from_iter(earlier.iter().map(|cards| board(cards)));
        origin(&earlier, &board(on_disk), &board(saved)).map(|old| (old.version, old.is_unedited))
    }

    #[test]
    fn a_save_that_lacks_all_that_arrived_is_of_the_version_before() {
        assert_eq!(read(&["1tea"], "1tea 2loan", "1tea 3jam"), Some((0, false)));
        assert_eq!(read(&["1tea"], "1coffee", "1tea 3jam"), Some((0, false)));
        assert_eq!(read(&["1tea", "1tea 2loan"], "1tea 2loan 4rain", "1milk"), Some((0, false)));
        assert_eq!(read(&["1tea", "1tea 2loan"], "1tea 2loan 4rain", "1tea 2loan"), Some((1, true)));
    }

    #[test]
    fn a_save_that_has_or_edits_what_arrived_is_an_ordinary_one() {
        assert_eq!(read(&["1tea"], "1tea 2loan", "2loans 3jam"), None);
        assert_eq!(read(&["1tea"], "1coffee", "1cocoa"), None);
        assert_eq!(read(&["1tea"], "1tea 2loan 4rain", "1milk 4rain"), None);
    }
}
