//! Where a note lives and what it holds: the `path` and `state` registers.

use std::fmt;
use std::sync::Arc;

use super::{ValueIx, Weave};
use crate::note::history::change::{Change, Register};
use crate::note::{BlobRef, Damaged, Millis, NoteId, NotePath};
use crate::text::words::one_sided;

/// Every edit puts one of these afresh, so an edit beats a concurrent deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Text,
    Blob(BlobRef),
    Gone,
    /// Created at the same path as another note, and now a part of that one.
    Merged(NoteId),
}

impl State {
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Text | Self::Blob(_))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        Some(match std::array::from_fn(|_| words.next()) {
            [Some("text"), None, _, _] => Self::Text,
            [Some("gone"), None, _, _] => Self::Gone,
            [Some("merged"), Some(id), None, _] => Self::Merged(id.to_owned().try_into().ok()?),
            [Some("blob"), Some(hash), Some(size), None] => {
                Self::Blob(BlobRef { hash: hash.to_owned().try_into().ok()?, size: size.parse().ok()? })
            }
            _ => return None,
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text => f.write_str("text"),
            Self::Gone => f.write_str("gone"),
            Self::Merged(id) => write!(f, "merged {id}"),
            Self::Blob(BlobRef { hash, size }) => write!(f, "blob {hash} {size}"),
        }
    }
}

pub struct Identity {
    pub path: NotePath,
    /// When the note took that path. Of two notes that want one path, the earlier keeps it.
    pub claimed: Millis,
    /// The path it was created at.
    pub born: NotePath,
    pub renamed: bool,
    pub state: State,
    /// The change that set `state`.
    pub holder: Arc<Change>,
    /// Concurrent states that lost: other bytes for the same file, a deletion, the marks of a merge.
    pub rivals: Vec<(Arc<Change>, State)>,
}

impl Weave {
    pub fn identity(&self) -> Result<Identity, Damaged> {
        let path_of =
            |value: ValueIx| NotePath::new(&self.values[value].text).map_err(|_| Damaged("its path leaves the vault"));
        let mut paths = self.register(Register::Path);
        // A person's rename outranks one that brain made for them.
        paths.sort_by_key(|&value| !self.change_of(value).meta.brain);
        let &newest = paths.last().ok_or(Damaged("it has no path"))?;
        let mut path = path_of(newest)?;
        if let [.., earlier, _] = paths[..]
            && let Some(base) = self.last_shared(earlier, newest)
        {
            // One side moved the folder and the other renamed the file.
            let (base, earlier) = (path_of(base)?, path_of(earlier)?);
            let folder = one_sided(base.folder(), earlier.folder(), path.folder());
            if let (Some(folder), Some(name)) = (folder, one_sided(base.name(), earlier.name(), path.name())) {
                path = NotePath::join(folder, name).unwrap_or(path.clone());
            }
        }
        let history = &self.lines[Register::Path as usize].history;
        let renamed = history.iter().any(|&value| !self.values[value].parents.is_empty());

        let mut states = Vec::new();
        for value in self.register(Register::State) {
            let state =
                State::parse(&self.values[value].text).ok_or(Damaged("its state is unknown to this release"))?;
            states.push((value, state));
        }
        // A rename repeats the bytes that it found, which is no claim against new ones.
        let repeats = |value: ValueIx| {
            let value = &self.values[value];
            value.parents.iter().any(|&parent| self.values[parent].text == value.text)
        };
        let rank = |&(value, state): &(ValueIx, State)| (state.is_alive(), !repeats(value), state != State::Gone);
        let &(winner, state) = states.iter().max_by_key(|entry| rank(entry)).ok_or(Damaged("it has no state"))?;
        let is_superseded = |value: ValueIx, other: State| {
            matches!(other, State::Blob(_))
                && repeats(value)
                && self
                    .last_shared(value, winner)
                    .is_some_and(|shared| self.values[shared].text == self.values[value].text)
        };
        states.retain(|&(value, other)| other != state && !is_superseded(value, other));
        // Text cannot be set aside as a copy, so where it competes it is the one that shows.
        let (winner, state) = match states.iter().position(|(_, other)| *other == State::Text) {
            Some(at) => std::mem::replace(&mut states[at], (winner, state)),
            None => (winner, state),
        };
        Ok(Identity {
            path,
            claimed: self.change_of(newest).time,
            born: path_of(history[0])?,
            renamed,
            state,
            holder: self.change_of(winner).clone(),
            rivals: states.into_iter().map(|(value, state)| (self.change_of(value).clone(), state)).collect(),
        })
    }

    fn last_shared(&self, one: ValueIx, other: ValueIx) -> Option<ValueIx> {
        self.ancestry(&[one]).intersection(&self.ancestry(&[other])).last().copied()
    }
}
