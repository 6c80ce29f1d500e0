//! Finds the version of a note that a user has named.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::note::{Author, Change, Declined, Document, Edit, Millis, State, as_of, dates};
use crate::replica::merging::record_merge;
use crate::report::Action;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// The start of a change's id.
    Change(String),
    Time(Millis),
    /// Just before the change whose id starts so. Before a merge, that is what its sides had in common.
    Before(String),
    /// Just before the latest edit.
    Previous,
    Now,
}

/// `None` for a change that is no version, such as a credit.
pub fn action(change: &Change) -> Option<Action> {
    match (change.path(), change.state()) {
        _ if change.meta.merging.record.is_some() => Some(Action::Merged),
        _ if change.meta.outside_text.declined.is_some() => Some(Action::Declined),
        (_, Some(State::Merged(_))) | (None, None) => None,
        (_, Some(State::Gone)) => Some(Action::Deleted),
        (Some((_, had_path)), _) => Some(if had_path { Action::Renamed } else { Action::Created }),
        (None, Some(_)) => Some(Action::Edited),
    }
}

/// The newest version in which the note existed.
fn last_alive(document: &Document) -> Option<Cow<'_, Document>> {
    let mut version = Cow::Borrowed(document);
    while !version.identity().ok()?.state.is_alive() {
        version = Cow::Owned(document.at(&version.identity().ok()?.holder.parents).into_owned());
    }
    Some(version)
}

pub fn find_change<'a>(document: &'a Document, prefix: &str) -> Option<&'a Change> {
    document
        .changes()
        .iter()
        .map(AsRef::as_ref)
        .find(|change| change.id.to_string().starts_with(&prefix.to_lowercase()))
}

/// The note just after a change, or as it would be with the content that the change declined.
fn version_of<'a>(document: &'a Document, change: &Change) -> Option<Cow<'a, Document>> {
    let mut version = document.at(&[change.id]);
    let edit = match &change.meta.outside_text.declined {
        None => return Some(version),
        Some(Declined::Text(text)) => Edit::of_text(text),
        Some(Declined::Blob(blob)) => Edit { state: Some(State::Blob(*blob)), ..Edit::default() },
    };
    version.to_mut().edit(Author { device: change.meta.device, time: change.time, actor: !change.actor }, edit).ok()?;
    Some(version)
}

/// Saves that never met on any device have no record, and are merged for this look alone.
fn merged(mut version: Cow<Document>) -> Cow<Document> {
    if version.unmerged_saves().is_some() {
        record_merge(version.to_mut()).unwrap_or_else(|error| tracing::warn!("{error}"));
    }
    version
}

pub fn version_at<'a>(document: &'a Document, moment: &Moment, now: Millis) -> Option<Cow<'a, Document>> {
    let version = match moment {
        Moment::Change(prefix) => version_of(document, find_change(document, prefix)?)?,
        Moment::Before(prefix) => match find_change(document, prefix)? {
            Change { meta, parents, .. } if meta.merging.record.is_some() => {
                let shared =
                    parents.iter().fold(parents.clone(), |shared, save| document.last_shared(&shared, &[*save]));
                merged(document.at(&shared))
            }
            change => merged(document.at(&change.parents)),
        },
        Moment::Time(time) => return Some(merged(Cow::Owned(as_of(document, *time, now)))),
        Moment::Previous => {
            let edits = document
                .changes()
                .iter()
                .filter(|change| matches!(action(change), Some(Action::Created | Action::Edited)));
            let dates = dates(document, now);
            document.at(&edits.max_by_key(|change| dates[&change.id])?.parents)
        }
        Moment::Now => Cow::Borrowed(document),
    };
    // The version that a deletion names is the one that it deleted.
    last_alive(&version).map(|alive| Cow::Owned(alive.into_owned()))
}
