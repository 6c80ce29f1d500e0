//! The files from before a purge that wait on this device for the user's word.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::database::Store;
use super::roster::Roster;
use super::rows::StoredConflict;
use crate::conflict::ConflictKind;
use crate::note::{DeviceTag, Hash, Millis, NoteId, NotePath};
use crate::report::ListedConflict;
use crate::text::diff;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Withheld {
    /// What `brain conflicts` calls it.
    pub id: String,
    /// The purged note that it is an older form of, if that is known.
    pub note: Option<NoteId>,
    pub path: NotePath,
    /// The device and time of the note's version, and of the file.
    pub authors: [(DeviceTag, Millis); 2],
    pub content: WithheldContent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WithheldContent {
    /// `shared` are the lines that the note had too.
    Text {
        shared: String,
        text: String,
    },
    Blob {
        hash: Hash,
        size: u64,
    },
}

impl Withheld {
    /// The first version is the vault as it is, and the second what would be sent.
    pub fn listed(&self, roster: &Roster) -> ListedConflict {
        let lines = match &self.content {
            WithheldContent::Text { shared, text } => diff::differing_lines(text, shared)[0].join("\n"),
            WithheldContent::Blob { hash, size } => format!("{size} bytes, {hash:.6}"),
        };
        let versions = self.authors.into_iter().zip([String::new(), lines]);
        let conflict = StoredConflict {
            id: self.id.clone(),
            kind: ConflictKind::Withheld,
            versions: versions.map(|((device, time), text)| (device, time, text)).collect(),
            copies: BTreeSet::new(),
            destinations: Vec::new(),
        };
        conflict.report(self.path.as_str(), roster)
    }
}

impl Store {
    pub fn withheld(&self) -> Result<Vec<Withheld>> {
        self.meta("withheld")
    }

    /// Durably, since the file itself is replaced next.
    pub fn save_withheld(&self, all: &[Withheld]) -> Result<()> {
        self.set_durable(true)?;
        self.save_meta("withheld", &all)
    }
}
