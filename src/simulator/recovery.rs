//! Histories in which every computer may be lost at any moment: during a visit to the mailbox, and after files there were
//! damaged and mended. What a finished visit has promised must come back.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::device::{Device, KEYS, devices};
use super::disk::Clock;
use super::network::Network;
use super::oracle::Oracle;
use super::{complete_meeting, pair, person, run_many, settle};
use crate::mailbox::Direct;
use crate::mailbox::copy::{Care, Copies, CopyName, Key};
use crate::note::{NoteId, Version};
use crate::store::RecoveryKey;

type Promised = Vec<BTreeMap<NoteId, Version>>;

fn recover(mailbox: &Path, key: &Key, rng: &mut Rng) -> Device {
    let mut reader = devices(1, rng).remove(0);
    let io = Direct::new(reader.replica());
    let mut copies = Direct::finish(Copies::find(&io, &[mailbox.to_owned()], &Default::default(), key)).unwrap();
    let [side] = &copies.sides().unwrap()[..] else { panic!("the devices disagree") };
    Direct::finish(copies.trust(&side.roster, None)).unwrap();
    let mut new = Device::recovering(KEYS.len() - 1, &side.roster, Clock::default(), rng);
    let shortfall = Direct::finish(copies.read_into(&Direct::new(new.replica()), true)).unwrap().shortfall;
    assert!(shortfall.damaged.iter().all(|file| file.reason == "missing"), "{:?}", shortfall.damaged);
    assert!(shortfall.cost_nothing(), "not all came back: {:?} {:?}", shortfall.missing, shortfall.damaged);
    new.replica().caught_up().unwrap();
    new
}

fn check(network: &mut Network, key: &Key, promised: &Promised, rng: &mut Rng) {
    let mut new = recover(&network.mailbox(), key, rng);
    for (id, version) in promised.iter().flatten() {
        assert!(new.replica().holds(*id, version).unwrap(), "a version of {id} that was copied did not come back");
    }
}

fn damage_one_file(folder: &Path, rng: &mut Rng) {
    let files = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.map(|path| (fs::read(&path).unwrap(), path)).collect();
    // Names are random, and sizes follow from the seed.
    files.sort_by_key(|(bytes, _)| bytes.len());
    let Some((mut bytes, path)) = rng.choice(files) else { return };
    match rng.u8(..3) {
        0 => return fs::remove_file(path).unwrap(),
        1 => bytes.truncate(bytes.len() / 2),
        _ => bytes[30] ^= 1,
    }
    fs::write(path, bytes).unwrap();
}

fn run(seed: u64, narrate: bool) {
    let (mut rng, key) = (Rng::with_seed(seed), Key::generate());
    let mut devices = devices(rng.usize(1..4), &mut rng);
    let (mut oracle, mut network) = (Oracle::new(devices.len(), narrate), Network::default());
    let mut promised: Promised = vec![BTreeMap::new(); devices.len()];
    let made = RecoveryKey { stamp: 0, made_on: devices[0].id };
    for device in &mut devices {
        device.replica().edit_roster(|roster| _ = roster.recovery_keys.insert(key.public(), made)).unwrap();
    }
    person::create(&mut devices[0], &mut oracle, &mut rng);
    assert!(network.visit(&mut devices[0], Care::Usual, usize::MAX), "the first copy failed");
    for _ in 0..rng.usize(10..50) {
        let (one, other) = (rng.usize(..devices.len()), rng.usize(..devices.len()));
        let (care, calls) = match rng.u8(..20) {
            0..=8 => {
                let other = if one == other { (one + 1) % devices.len() } else { other };
                person::act(&mut devices, one, other, &mut oracle, &mut rng);
                if rng.bool() {
                    continue;
                }
                (Care::Usual, usize::MAX)
            }
            9 | 10 if one != other => {
                complete_meeting(pair(&mut devices, one, other), &mut oracle);
                continue;
            }
            11 => {
                person::purge(&mut devices[one], &mut oracle, &mut rng);
                (Care::Usual, usize::MAX)
            }
            12 => {
                oracle.tell(|| format!("a file in the copy of {one} is damaged"));
                let name = CopyName { key: key.public(), writer: devices[one].id };
                damage_one_file(&network.mailbox().join(name.folder()), &mut rng);
                (Care::ReadBack, usize::MAX)
            }
            13..=16 => (Care::Usual, rng.usize(..45)),
            _ => (Care::Usual, usize::MAX),
        };
        oracle.tell(|| format!("{one} visits the mailbox, for {calls} calls"));
        if network.visit(&mut devices[one], care, calls) {
            promised[one] = devices[one].replica().notes().map(|(id, note)| (id, note.version.clone())).collect();
        }
        if calls < usize::MAX || rng.u8(..6) == 0 {
            check(&mut network, &key, &promised, &mut rng);
        }
    }
    settle(&mut devices, Some(&mut network));
    let mut new = recover(&network.mailbox(), &key, &mut rng);
    assert_eq!((new.files(), new.replica().digest()), (devices[0].files(), devices[0].replica().digest()));
    assert_eq!(new.replica().conflicts().unwrap(), devices[0].replica().conflicts().unwrap());
}

#[test]
fn what_was_copied_comes_back_whenever_all_is_lost() {
    run_many(30, run);
}
