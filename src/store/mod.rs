//! What a device keeps: SQLite for documents and bookkeeping, plain files for blobs.

mod blobs;
mod catalog;
mod database;
mod delta;
mod erasing;
mod ledger;
mod reuse;
mod roster;
mod rows;
mod withheld;

pub use blobs::{Blobs, SHRUNK_SIZES};
pub use catalog::Catalog;
pub use database::{Batch, DATABASE_FILE, NewerStore, SavedNote, Store};
pub use ledger::{BrakeLog, Contact, CopyRecord, Joining, Ledger, Loss, PartRead, PartRecord};
pub use reuse::reusing_connections;
pub use roster::{Departure, IgnoreRules, Member, PurgeOrder, RecoveryKey, Roster, SharedMailbox, check_device_name};
pub use rows::{AgentView, Announced, AtRest, Caveats, Intent, Record, Replaced, StoredConflict, Summary};
pub use withheld::{Withheld, WithheldContent};
