//! A copy of what the store cannot be rebuilt without: the vault's id and its devices.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::note::{DeviceId, VaultId};
use crate::state_file;
use crate::store::{Batch, Joining, Ledger, Roster, Store};

const FILE: &str = "membership.json";

#[derive(Serialize, Deserialize)]
pub struct Membership {
    pub vault: VaultId,
    pub roster: Roster,
}

impl Membership {
    pub fn read(home: &Home) -> Result<Self> {
        let path = home.file(FILE);
        let membership = state_file::read(&path).and_then(|found| found.context("it is missing"));
        membership.with_context(|| format!("cannot read {}; pair this device again", path.display()))
    }

    pub(super) fn save(&self, home: &Home) -> Result<()> {
        state_file::write(&home.file(FILE), self).context("cannot write the list of devices")
    }
}

/// A store that is new, lost or set aside starts from the membership, and waits for a peer's notes.
pub fn refill_if_empty(home: &Home, store: &Store, device: DeviceId) -> Result<()> {
    if store.ledger()?.vault != VaultId::default() {
        return Ok(());
    }
    let Membership { vault, roster } = Membership::read(home)?;
    let ledger = Ledger { vault, device, joining: Some(Joining::Rewound), ..Ledger::default() };
    store.commit(&Batch { ledger: Some(ledger), roster: Some(roster), ..Batch::default() }, true)
}
