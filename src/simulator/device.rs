//! One simulated computer: a real replica on a real store, which can be killed and started again.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

use anyhow::Result;
use fastrand::Rng;
use iroh::SecretKey;
use tempfile::TempDir;

use super::disk::{Clock, Killed, MemoryDisk};
use crate::conflict::ConflictKind;
use crate::note::{DeviceId, Millis, NotePath, SHARED_ROOT, VaultId};
use crate::replica::{Decision, Replica, Resume, Scope, Timer, World};
use crate::store::{Batch, Blobs, Joining, Ledger, Member, Roster, Store};
use crate::sync::public_half;
use crate::vault::{Mount, Roots};

pub static KEYS: LazyLock<Vec<SecretKey>> =
    LazyLock::new(|| (1..=9).map(|byte| SecretKey::from_bytes(&[byte; 32])).collect());

struct SeededWorld {
    clock: Clock,
    rng: Rng,
    /// No two computers agree on the time.
    skew: Millis,
}

impl World for SeededWorld {
    fn now(&self) -> Millis {
        self.clock.now() + self.skew
    }

    fn random(&mut self) -> [u8; 16] {
        self.rng.u128(..).to_le_bytes()
    }
}

pub struct Device {
    pub number: usize,
    pub id: DeviceId,
    pub disk: MemoryDisk,
    /// An agent's folder, if the device shares one.
    pub shared: Option<MemoryDisk>,
    pub clock: Clock,
    pub store: Store,
    replica: Option<Replica>,
    rng: Rng,
    blobs: TempDir,
}

/// Devices that are paired with each other, and share one clock.
pub fn devices(count: usize, rng: &mut Rng) -> Vec<Device> {
    let member = |number| (public_half(&KEYS[number]), Member { name: format!("device{number}"), ..Member::default() });
    let (clock, roster) = (Clock::default(), Roster { members: (0..count).map(member).collect(), ..Roster::default() });
    (0..count).map(|number| Device::new(number, &roster, None, clock.clone(), rng)).collect()
}

impl Device {
    fn new(number: usize, roster: &Roster, joining: Option<Joining>, clock: Clock, rng: &mut Rng) -> Self {
        let (id, store) = (public_half(&KEYS[number]), Store::in_memory());
        let ledger = Ledger { vault: VaultId([7; 16]), device: id, joining, ..Ledger::default() };
        store.commit(&Batch { ledger: Some(ledger), roster: Some(roster.clone()), ..Batch::default() }, false).unwrap();
        let (disk, blobs) = (MemoryDisk::new(clock.clone(), store.clone()), TempDir::new().unwrap());
        let mut device = Self { number, id, disk, shared: None, clock, store, replica: None, rng: rng.fork(), blobs };
        device.replica().claim_folder().unwrap();
        device
    }

    /// Starts the process if it is not running.
    pub fn replica(&mut self) -> &mut Replica {
        self.replica.get_or_insert_with(|| {
            self.disk.set_full(false);
            let world = SeededWorld { clock: self.clock.clone(), rng: self.rng.fork(), skew: 37 * self.number as i64 };
            let mount =
                |disk: MemoryDisk| vec![Mount { root: format!("{SHARED_ROOT}/claude"), disk: Ok(Box::new(disk)) }];
            let mut mounts = self.shared.clone().map(mount);
            Replica::open(
                Box::new(Roots::new(Box::new(self.disk.clone()), Box::new(move || Ok(mounts.take())))),
                Box::new(world),
                self.store.clone(),
                Blobs(self.blobs.path().into()),
            )
            .unwrap()
        })
    }

    pub fn share(&mut self) {
        self.shared = Some(MemoryDisk::new(self.clock.clone(), self.store.clone()));
        self.stop();
    }

    pub fn stop(&mut self) {
        self.replica = None;
    }

    /// Starts over with an empty store, as `brain doctor --rebuild` does.
    pub fn rebuild(&mut self) {
        let (vault, roster) = (self.replica().ledger().vault, self.replica().roster().clone());
        let ledger = Ledger { vault, device: self.id, joining: Some(Joining::Rewound), ..Ledger::default() };
        self.stop();
        self.store = Store::in_memory();
        self.store.commit(&Batch { ledger: Some(ledger), roster: Some(roster), ..Batch::default() }, false).unwrap();
        self.disk = self.disk.with_store(self.store.clone());
    }

    /// A new computer with this list of devices, which waits for their notes.
    pub fn recovering(number: usize, roster: &Roster, clock: Clock, rng: &mut Rng) -> Self {
        Self::new(number, roster, Some(Joining::Copy { commit: None }), clock, rng)
    }

    /// `None` if the step failed or the process was killed in it.
    pub fn run<T>(&mut self, step: impl FnOnce(&mut Replica) -> Result<T>) -> Option<T> {
        let replica = self.replica();
        match catch_unwind(AssertUnwindSafe(|| step(replica))) {
            Ok(outcome) => return outcome.ok(),
            Err(panic) if panic.is::<Killed>() => self.stop(),
            Err(panic) => resume_unwind(panic),
        }
        None
    }

    /// Takes in what was saved, as a command does: it waits for files that are settling.
    pub fn refresh(&mut self) -> bool {
        for _ in 0..5 {
            match self.run(|replica| {
                replica
                    .refresh(Scope::Everything)
                    .map(|()| (replica.timers().get(Timer::Settle), replica.held().is_some()))
            }) {
                Some((_, true)) => drop(self.run(|replica| replica.resume(Resume::Delete))),
                Some((Some(_), _)) => self.clock.advance(700),
                done => return done.is_some() && self.run(send_what_is_withheld).is_some(),
            }
        }
        false
    }

    pub fn is_settled(&mut self) -> bool {
        let status = self.run(|replica| Ok(replica.is_complete().then(|| replica.status("".into(), |_| false))));
        status
            .flatten()
            .is_some_and(|status| status.is_ok_and(|status| status.pending == 0 && status.skipped.is_empty()))
    }

    pub fn activity(&mut self) -> (u64, usize) {
        (self.replica().ledger().sequence, self.disk.contents().writes)
    }

    pub fn files(&self) -> BTreeMap<NotePath, String> {
        self.disk
            .contents()
            .files
            .iter()
            .map(|(path, (bytes, _))| (path.clone(), String::from_utf8_lossy(bytes).into_owned()))
            .collect()
    }

    pub fn describe(&mut self) -> String {
        let status = self.replica().status("".into(), |_| false).unwrap();
        let (digest, activity) = (self.replica().digest(), self.activity());
        format!("{digest:x} {activity:?} pending {} {:?} {:?}", status.pending, status.skipped, self.files().keys())
    }
}

/// These people purge histories and no secrets, so they want every line back that a restored folder holds.
fn send_what_is_withheld(replica: &mut Replica) -> Result<()> {
    let withheld = replica.conflicts()?.into_iter().filter(|conflict| conflict.kind == ConflictKind::Withheld);
    withheld.into_iter().try_for_each(|conflict| replica.resolve(&conflict.id, &Decision::Keep(2)).map(drop))
}
