//! Gets erased text out of the database's files.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::database::{BUSY_TIMEOUT, Store};
use super::rows::{self, AtRest};
use crate::note::{Document, Needle};
use crate::pulse;

/// brain's own readers are gone within this time. An outside one may stay for hours.
const READERS_LEAVE: Duration = Duration::from_millis(100);

impl Store {
    /// Drops what may quote any note: what agents read and wrote, and the remains of damaged documents.
    pub(super) fn drop_quotations(&self) -> Result<()> {
        Ok(self.0.execute_batch(
            "DELETE FROM agent_views; DELETE FROM meta WHERE key = 'claims'; \
             DELETE FROM documents WHERE note NOT IN (SELECT id FROM notes);",
        )?)
    }

    /// Moves the write-ahead log into the file and empties it. False while a reader still needs the old pages.
    pub fn empty_log(&self) -> Result<bool> {
        self.0.busy_timeout(READERS_LEAVE)?;
        // SQLite reports a checkpoint that was blocked in the row, and not as an error.
        let blocked = self.0.query_row("PRAGMA wal_checkpoint(truncate)", [], |row| row.get::<_, bool>(0));
        self.0.busy_timeout(BUSY_TIMEOUT)?;
        Ok(!blocked?)
    }

    /// Takes the notes that hold the needle, or cannot be read, out of a store that is no longer in use.
    pub fn erase_from_set_aside(path: &Path, needle: &Needle) -> Result<()> {
        let store = Self::open(path)?;
        store.save_meta("at_rest", &None::<AtRest>)?;
        let notes = BTreeSet::from_iter(store.query("SELECT note FROM documents", [], rows::note_id)?);
        for id in notes {
            pulse::beat();
            if Document::load(&store.document(id)?).is_ok_and(|document| !needle.is_in_history(&document)) {
                continue;
            }
            store.0.execute("DELETE FROM notes WHERE id = ?", [id.0])?;
            for table in ["files", "intents", "conflicts", "mentions"] {
                store.0.execute(&format!("DELETE FROM {table} WHERE note = ?"), [id.0])?;
            }
            store.0.execute("DELETE FROM documents WHERE note = ?", [id.0])?;
        }
        store.drop_quotations()?;
        let mut withheld = store.withheld()?;
        withheld.retain(|it| serde_json::to_string(it).is_ok_and(|json| !needle.is_in(json)));
        store.save_withheld(&withheld)?;
        store.0.execute("UPDATE meta SET json = json_remove(json, '$.texts_to_purge') WHERE key = 'ledger'", [])?;
        ensure!(store.empty_log()?, "another program has it open");
        Ok(())
    }
}
