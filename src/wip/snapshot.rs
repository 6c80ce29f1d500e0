//! One clone's work as it is stored and sent: a line of JSON, and then a git pack.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::guard::Left;
use super::work::Work;
use crate::home::Home;
use crate::memory::travelling::{self, Consent};
use crate::note::{BlobRef, Hash, NotePath, State, WORK_ROOT};
use crate::report::timestamp;
use crate::store::{Blobs, Catalog};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The top of the clone, as its device spells that.
    pub folder: String,
    pub work: Work,
    /// How many commits the pack holds, and those that it builds on.
    pub commits: usize,
    pub bases: Vec<String>,
    pub left: Vec<Left>,
    /// The unpushed commits hold one of those files, so their changes travel as staged ones.
    pub is_flattened: bool,
    /// Why the work could not be taken, if it could not.
    pub obstacle: Option<String>,
    /// The fingerprints of the other clones' work that this has gone on from.
    pub lineage: Vec<Hash>,
}

impl Header {
    /// It then only tells the clones in its lineage that their work is done.
    pub fn is_all_pushed(&self) -> bool {
        self.commits == 0
            && !self.is_flattened
            && self.work.changes.is_empty()
            && self.left.is_empty()
            && self.obstacle.is_none()
    }

    /// Stores it with its pack. It syncs once the replica is told.
    pub fn store(&self, home: &Home, pack: &[u8]) -> Result<BlobRef> {
        let bytes = [&serde_json::to_vec(self)?, b"\n".as_slice(), pack].concat();
        let blob = Blobs::measure(bytes.as_slice())?;
        ensure!(
            Blobs::of(home).import(blob.hash, &mut bytes.as_slice())?,
            "the snapshot was damaged as it was written"
        );
        Ok(blob)
    }
}

pub struct Snapshot {
    pub path: NotePath,
    pub project: String,
    pub device: String,
    pub is_own: bool,
    pub time: Timestamp,
    blob: BlobRef,
    /// `None` until its bytes have arrived.
    pub header: Option<Header>,
}

impl Snapshot {
    pub fn pack(&self, home: &Home) -> Result<Vec<u8>> {
        let (mut content, mut pack) = (BufReader::new(Blobs::of(home).open(self.blob.hash)?), Vec::new());
        content.skip_until(b'\n')?;
        content.read_to_end(&mut pack)?;
        Ok(pack)
    }

    /// What goes to git as an argument must be a name that git could have given.
    pub fn checked_header(&self) -> Result<&Header> {
        let device = &self.device;
        let header =
            self.header.as_ref().with_context(|| format!("the work from {device} is still on its way; try again"))?;
        if let Some(obstacle) = &header.obstacle {
            anyhow::bail!("{device} could not pack its work, since {obstacle}");
        }
        let mut objects =
            header.bases.iter().map(String::as_str).chain([header.work.head.as_str()]).chain(header.work.objects());
        ensure!(
            objects.all(|object| object.len() >= 40 && object.bytes().all(|digit| digit.is_ascii_hexdigit())),
            "the snapshot from {device} is damaged"
        );
        Ok(header)
    }
}

/// The newest first.
pub fn of(home: &Home, consents: &[Consent]) -> Result<Vec<Snapshot>> {
    let (catalog, mut all) = (Catalog::open(home)?, Vec::new());
    for consent in consents {
        for (note, _) in catalog.changed_below(&format!("{WORK_ROOT}/{}", consent.key()), 0)? {
            let State::Blob(blob) = note.state else { continue };
            let line = Blobs::of(home)
                .open(blob.hash)
                .ok()
                .and_then(|content| BufReader::new(content).split(b'\n').next()?.ok());
            all.push(Snapshot {
                project: consent.project.name.clone(),
                device: catalog.name_of(note.device),
                is_own: note.device == catalog.own_tag(),
                time: timestamp(note.time),
                header: line.and_then(|line| serde_json::from_slice(&line).ok()),
                path: note.path,
                blob,
            });
        }
    }
    all.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.time));
    Ok(all)
}

/// A row of `brain wip list`.
#[derive(Serialize)]
pub struct Listed {
    pub project: String,
    pub device: String,
    pub folder: String,
    pub branch: Option<String>,
    pub time: Timestamp,
    pub commits: usize,
    pub files: usize,
    pub bytes: u64,
    pub left: Vec<Left>,
    /// Why it cannot be brought, if it cannot.
    pub problem: Option<String>,
}

pub fn list(home: &Home) -> Result<Vec<Listed>> {
    let consents = travelling::all(home)?;
    let snapshots = if consents.is_empty() { Vec::new() } else { of(home, &consents)? };
    let with_work = snapshots.into_iter().filter(|it| !it.header.as_ref().is_some_and(Header::is_all_pushed));
    let rows = with_work.map(|Snapshot { project, device, time, blob, header, .. }| {
        let absent = || Header { obstacle: Some("it is still on its way".into()), ..Header::default() };
        let Header { folder, work, commits, left, obstacle, .. } = header.unwrap_or_else(absent);
        Listed {
            project,
            device,
            folder,
            branch: work.branch,
            time,
            commits,
            files: work.changes.len(),
            bytes: blob.size,
            left,
            problem: obstacle,
        }
    });
    Ok(rows.collect())
}
