//! Links that are cut, frames that come late or twice, and a mailbox that mangles its files.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use tempfile::TempDir;

use super::device::{Device, KEYS};
use crate::mailbox::copy::{Care, CopyPlace};
use crate::mailbox::{self, Direct, SealedFolder, Visit};
use crate::replica::{Event, News, Replica};
use crate::sync::wire::{self, Frame, frame::Body};
use crate::sync::{LinkSession, Outcome};

#[derive(Default)]
pub struct Network {
    overheard: Vec<wire::Notes>,
    mailbox: Option<TempDir>,
    /// Files of the mailbox as they once were.
    old_mail: Vec<(PathBuf, Vec<u8>)>,
}

/// Runs a round to its end, and tells whether the two came level.
pub fn meet(devices: [&mut Device; 2]) -> bool {
    converse(devices, usize::MAX, &mut Rng::with_seed(0), &mut Vec::new()).unwrap_or(false)
}

fn converse(
    mut devices: [&mut Device; 2],
    mut frames: usize,
    rng: &mut Rng,
    overheard: &mut Vec<wire::Notes>,
) -> Option<bool> {
    let ids = [devices[1].id, devices[0].id];
    let mut sessions = Vec::new();
    for (device, peer) in devices.iter_mut().zip(ids) {
        device.refresh().then_some(())?;
        news_of(device.replica());
        sessions.push(LinkSession::new(device.replica(), peer, None));
    }
    let ticket = sessions[0].start_round(true);
    let mut in_flight: [VecDeque<Vec<u8>>; 2] = Default::default();
    for _ in 0..10_000 {
        for side in 0..2 {
            while let Some(frame) = devices[side].run(|replica| {
                let news = news_of(replica);
                sessions[side].announce(replica, &news);
                sessions[side].transmit(replica)
            })? {
                overheard.extend(if let Some(Body::Notes(notes)) = &frame.body { Some(notes.clone()) } else { None });
                in_flight[1 - side].push_back(wire::framed(&frame));
            }
        }
        let first = rng.usize(..2);
        let Some((side, bytes)) =
            [first, 1 - first].into_iter().find_map(|side| Some((side, in_flight[side].pop_front()?)))
        else {
            return Some(sessions[0].outcome(ticket) == Some(Outcome::Level));
        };
        frames = frames.checked_sub(1)?;
        devices[side].run(|replica| sessions[side].receive(replica, wire::decode::<Frame>(&bytes[4..])?))?;
    }
    panic!("a link never goes quiet");
}

impl Network {
    pub fn cut_meeting(&mut self, devices: [&mut Device; 2], rng: &mut Rng) {
        converse(devices, rng.usize(3..14), rng, &mut self.overheard);
    }

    /// Some of the notes of any frame ever sent, to any device.
    pub fn deliver_late(&self, device: &mut Device, rng: &mut Rng) {
        let Some(notes) = rng.choice(&self.overheard) else { return };
        let mut updates = notes.clone().read().unwrap();
        updates.retain(|_| rng.u8(..4) > 0);
        device.run(|replica| replica.receive(&updates));
    }

    pub fn mailbox(&mut self) -> PathBuf {
        self.mailbox.get_or_insert_with(|| TempDir::new().unwrap()).path().to_owned()
    }

    pub fn exchange_sound_mail(&mut self, device: &mut Device) {
        self.visit(device, Care::Usual, usize::MAX);
    }

    pub fn visit(&mut self, device: &mut Device, care: Care, calls: usize) -> bool {
        let (vault, key) = (device.replica().ledger().vault, KEYS[device.number].clone());
        visit(device, &SealedFolder { dirs: vec![self.mailbox()], vault, key, introduction: None }, care, calls)
    }

    pub fn exchange_mail(&mut self, device: &mut Device, rng: &mut Rng) {
        self.exchange_sound_mail(device);
        let own =
            self.mailbox.as_ref().unwrap().path().join(mailbox::subfolder(device.replica().ledger().vault, device.id));
        let mut files: Vec<_> = fs::read_dir(own)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .map(|path| (fs::read(&path).unwrap(), path))
            .collect();
        // Names are random, and sizes follow from the seed.
        files.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.len()));
        for (mut bytes, path) in files {
            match rng.u8(..24) {
                0 => fs::remove_file(&path).unwrap(),
                1 => fs::write(&path, &bytes[..bytes.len() / 2]).unwrap(),
                2 => {
                    bytes.last_mut().into_iter().for_each(|byte| *byte ^= 1);
                    fs::write(&path, &bytes).unwrap();
                }
                3..=6 => self.old_mail.push((path, bytes)),
                _ => {}
            }
        }
        for (path, bytes) in self.old_mail.iter().filter(|_| rng.u8(..8) == 0) {
            fs::write(path, bytes).unwrap();
        }
    }
}

/// Is cut off after this many calls to the mailbox. Tells whether the recovery copy now holds all that the device does.
pub fn visit(device: &mut Device, mail: &SealedFolder, care: Care, calls: usize) -> bool {
    let exchange = |replica: &mut Replica| {
        let key = replica.roster().recovery_key();
        let read_parts = Vec::from_iter(replica.ledger().mailboxes.values().flat_map(|it| it.parts.clone()));
        let host = Direct::new(replica);
        let place = CopyPlace { dirs: &mail.dirs, ref_digests: &Default::default(), mail, read_parts: &read_parts };
        host.calls_left.set(calls);
        Direct::finish(async {
            let (mut visit, mut copied) = (Visit::collect(&host, mail).await?, None);
            if let Some(key) = key {
                copied = visit.keep_copy(&place, key, care).await?;
            }
            for part in copied.iter().flat_map(|copied| &copied.leftovers.spare) {
                part.remove(&host).await?;
            }
            visit.post(copied.as_ref()).await;
            Ok(copied.is_some_and(|copied| copied.is_complete()))
        })
    };
    device.refresh() && device.run(exchange) == Some(true)
}

fn news_of(replica: &mut Replica) -> Vec<News> {
    let events = std::iter::from_fn(|| replica.poll());
    events.flat_map(|event| if let Event::NotesChanged(news) = event { news } else { Vec::new() }).collect()
}
