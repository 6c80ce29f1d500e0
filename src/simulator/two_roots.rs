//! Histories with an agent's shared folder beside the vault. Two devices share it, and a third only carries it.

use fastrand::Rng;

use super::device::{Device, devices};
use super::disk::{Fault, MemoryDisk};
use super::network::{Network, meet};
use super::{pair, run_many, settle};
use crate::note::NotePath;

/// Both roots use the same names, so that a file that strayed would meet its namesake.
const NAMES: [&str; 4] = ["CLAUDE.md", "skills/release/SKILL.md", "skills/review/SKILL.md", "commands/ship.md"];
const SHARING: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Root {
    Vault,
    Shared,
}

struct Line {
    text: String,
    root: Root,
    /// It was in a file that somebody has deleted.
    may_be_gone: bool,
}

fn disk(device: &Device, root: Root) -> Option<MemoryDisk> {
    if root == Root::Vault { Some(device.disk.clone()) } else { device.shared.clone() }
}

fn text_in(disk: &MemoryDisk, path: &NotePath) -> String {
    disk.contents().files.get(path).map_or(String::new(), |(bytes, _)| String::from_utf8_lossy(bytes).into_owned())
}

fn all_text(disk: &MemoryDisk) -> String {
    disk.contents().files.values().map(|(bytes, _)| String::from_utf8_lossy(bytes).into_owned()).collect()
}

fn run(seed: u64, narrate: bool) {
    let mut rng = Rng::with_seed(seed);
    let (mut devices, mut network, mut lines) =
        (devices(SHARING + 1, &mut rng), Network::default(), Vec::<Line>::new());
    devices[..SHARING].iter_mut().for_each(Device::share);
    let by_mail = rng.u8(..5) == 0;
    for step in 0..rng.usize(8..30) {
        let (one, root) = (rng.usize(..devices.len()), [Root::Vault, Root::Shared][rng.usize(..2)]);
        let (other, path) =
            ((one + rng.usize(1..devices.len())) % devices.len(), NotePath::new(NAMES[rng.usize(..4)]).unwrap());
        let (Some(disk), action) = (disk(&devices[one], root), rng.u8(..12)) else { continue };
        if narrate {
            eprintln!("device {one}, {root:?}, {path}: action {action}, with {other}");
        }
        match action {
            0..=4 => {
                let text =
                    format!("- {}\n", Vec::from_iter((0..4).map(|_| format!("w{step}{:x}", rng.u32(..)))).join(" "));
                disk.save(&path, (text_in(&disk, &path) + &text).into());
                lines.push(Line { text, root, may_be_gone: false });
                devices[one].refresh();
            }
            5 => {
                let deleted = text_in(&disk, &path);
                lines.iter_mut().filter(|line| deleted.contains(&line.text)).for_each(|line| line.may_be_gone = true);
                disk.contents().files.remove(&path);
                devices[one].refresh();
            }
            6 => disk.arm([Fault::Kill, Fault::Error][rng.usize(..2)], rng.usize(..12)),
            7 if by_mail => network.exchange_mail(&mut devices[one], &mut rng),
            7 => network.cut_meeting(pair(&mut devices, one, other), &mut rng),
            _ => _ = meet(pair(&mut devices, one, other)),
        }
        devices[one].clock.advance(rng.i64(20_000..90_000));
    }
    devices
        .iter()
        .flat_map(|device| [Root::Vault, Root::Shared].map(|root| disk(device, root)))
        .flatten()
        .for_each(|it| it.disarm());
    settle(&mut devices, by_mail.then_some(&mut network));

    for root in [Root::Vault, Root::Shared] {
        let texts = Vec::from_iter(devices.iter().filter_map(|device| disk(device, root)).map(|disk| all_text(&disk)));
        assert!(texts.iter().all(|text| *text == texts[0]), "the devices differ in {root:?}: {texts:#?}");
        for line in &lines {
            let allowed = if line.root != root { 0..=0 } else { usize::from(!line.may_be_gone)..=1 };
            let found = texts[0].matches(&line.text).count();
            assert!(allowed.contains(&found), "{:?} of {:?} stands {found} times in {root:?}", line.text, line.root);
        }
    }
}

#[test]
fn shared_files_lose_and_double_nothing_and_never_cross_into_the_vault() {
    run_many(60, run);
}

#[test]
fn a_note_that_is_moved_into_the_agents_folder_leaves_its_later_edits_behind() {
    let mut devices = devices(2, &mut Rng::with_seed(1));
    devices.iter_mut().for_each(Device::share);
    let (path, text) = (
        NotePath::new(NAMES[1]).unwrap(),
        "Tag the release, then publish the notes and tell the whole team about it.\n",
    );
    devices[0].disk.save(&path, text.into());
    settle(&mut devices, None);

    let moved = devices[0].disk.contents().files.remove(&path).unwrap();
    devices[0].shared.as_ref().unwrap().contents().files.insert(path.clone(), moved);
    devices[1].disk.save(&path, text.replace("publish", "delete").into());
    settle(&mut devices, None);
    assert!(devices.iter().all(|device| all_text(device.shared.as_ref().unwrap()) == text));
}
