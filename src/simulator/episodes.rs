//! Runs of deeds that belong together: an editor that misses many arrivals, and a device that loses its past.

use fastrand::Rng;

use super::buffer::{Buffer, new_line, similar_line};
use super::complete_meeting;
use super::device::Device;
use super::disk::Backup;
use super::oracle::{Oracle, Words, line_name, words};
use super::person::Opened;
use crate::note::NotePath;

/// Long enough after brain's last write that an edit is meant as it stands.
const A_WHILE: i64 = 11_000;

/// Brings two devices level with no fault in sight, and picks one of their notes.
fn shared_note([one, other]: [&mut Device; 2], oracle: &mut Oracle, rng: &mut Rng) -> Option<NotePath> {
    [&one, &other].iter().for_each(|device| device.disk.disarm());
    one.clock.advance(A_WHILE);
    complete_meeting([one, other], oracle).then_some(())?;
    one.clock.advance(A_WHILE);
    let files = Some(one.files()).filter(|files| *files == other.files())?;
    rng.choice(files.into_keys().filter(|path| path.name().ends_with(".md")).collect::<Vec<_>>())
}

/// Saves one edit of the file as it is now, and lets brain see it.
fn edit(
    device: &mut Device,
    path: &NotePath,
    oracle: &mut Oracle,
    how: impl FnOnce(&mut Buffer, &mut Oracle) -> Words,
) {
    let opened = Opened::now(device, path);
    let mut buffer = Buffer::read(&opened.text);
    let touched = how(&mut buffer, oracle);
    opened.save(device, buffer.text(), touched, oracle);
    device.refresh();
}

fn add_task(buffer: &mut Buffer, oracle: &mut Oracle, rng: &mut Rng) -> Words {
    buffer.lines.insert(buffer.gap(rng), similar_line(oracle));
    Words::new()
}

/// One device saves in quick succession, and an editor on the other saves a text that it loaded along the way.
pub fn old_buffer([idle, busy]: [&mut Device; 2], oracle: &mut Oracle, rng: &mut Rng) {
    let Some(path) = shared_note([idle, busy], oracle, rng) else { return };
    let load =
        |idle: &Device, oracle: &Oracle| Opened { seen: Some(oracle.seen_by(idle.number)), ..Opened::now(idle, &path) };
    let mut opened = load(idle, oracle);
    let first = Buffer::read(&opened.text);
    for round in 0..rng.usize(1..4) {
        let arrivals = if rng.u8(..200) == 0 { 70 } else { rng.usize(1..8) };
        let (loaded_after, mut since_arrival) = (rng.usize(..arrivals * 2), 0);
        for arrival in 0..arrivals {
            let any_edit = round == 0 && arrivals < 8 && rng.bool();
            edit(
                busy,
                &path,
                oracle,
                |buffer, oracle| if any_edit { buffer.edit(oracle, rng) } else { add_task(buffer, oracle, rng) },
            );
            let (pause, before) =
                (if rng.u8(..8) == 0 { A_WHILE << rng.u8(..10) } else { rng.i64(50..2000) }, idle.files());
            busy.clock.advance(pause);
            assert!(complete_meeting([idle, busy], oracle), "an arrival was not written");
            // An edit may leave the text as it was, and then nothing arrives.
            since_arrival = if idle.files() == before { since_arrival + pause } else { 0 };
            if round == 0 && arrival == loaded_after {
                opened = load(idle, oracle);
            }
        }
        if rng.u8(..6) == 0 {
            return delete_an_arrival([idle, busy], &path, oracle, rng);
        }
        let is_late = rng.u8(..3) == 0 || since_arrival > A_WHILE / 2;
        if is_late {
            idle.clock.advance(A_WHILE << rng.u8(..16));
        }
        opened = save_old_buffer(idle, opened, &first, is_late, oracle, rng);
        idle.clock.advance(4500);
        assert!(complete_meeting([idle, busy], oracle), "a stale save was not merged");
        if is_late {
            return;
        }
    }
}

/// Returns the editor as it is after the save. One that `is_late` stands, so what it drops may be only listed.
fn save_old_buffer(
    device: &mut Device,
    opened: Opened,
    first: &Buffer,
    is_late: bool,
    oracle: &mut Oracle,
    rng: &mut Rng,
) -> Opened {
    let (mut buffer, on_disk) = (Buffer::read(&opened.text), Buffer::read(&Opened::now(device, &opened.path).text));
    let items = buffer.items();
    let mut rivals = Words::new();
    let touched = match (rng.u8(..6), rng.choice(&items).copied()) {
        (0, Some(at)) => {
            let line = buffer.lines[at].clone();
            let rows = on_disk.lines.iter().filter(|row| line_name(row) == line_name(&line));
            rivals = &rows.flat_map(|row| words(row)).collect::<Words>() - &words(&line);
            let touched = buffer.reword(at, oracle, rng);
            // Nothing shows that the editor had loaded a line that arrived or moved, if that very line is then changed.
            if !first.lines.windows(2).any(|pair| pair[1] == line && pair[0] == buffer.lines[at - 1]) {
                oracle.unplaced.extend(touched.clone());
            }
            touched
        }
        (1, _) => {
            buffer.lines.insert(buffer.gap(rng), new_line(oracle));
            Words::new()
        }
        _ => add_task(&mut buffer, oracle, rng),
    };
    // By making the very edit that arrived, it may have saved what one deliberate deletion would leave.
    oracle.overwritten.extend(buffer.lacks_one_passage_of(&on_disk));
    oracle.tell(|| "from an old buffer:".into());
    opened.save(device, buffer.text(), touched, oracle);
    if is_late {
        // By then another word in the place of one that arrived is a correction.
        oracle.overwritten.extend(rivals);
        oracle.displace(&words(&on_disk.text()) - &words(&buffer.text()));
    } else {
        oracle.displace(rivals);
    }
    device.refresh();
    let own = oracle.seen_by(device.number)[device.number];
    let mut seen = opened.seen;
    seen.iter_mut().for_each(|seen| seen[device.number] = own);
    Opened { path: opened.path, text: buffer.text(), seen }
}

/// Someone who has seen a line arrive deletes it as soon as they have read it, and means it.
fn delete_an_arrival([idle, busy]: [&mut Device; 2], path: &NotePath, oracle: &mut Oracle, rng: &mut Rng) {
    let before = Opened::now(idle, path).text;
    edit(busy, path, oracle, |buffer, oracle| add_task(buffer, oracle, rng));
    assert!(complete_meeting([idle, busy], oracle), "an arrival was not written");
    idle.clock.advance(2500);
    Opened::now(idle, path).save(idle, before, Words::new(), oracle);
    idle.refresh();
}

/// A note is saved many times over, and then a device that holds an old text loses its store or has its folder restored.
pub fn accident([victim, peer]: [&mut Device; 2], oracle: &mut Oracle, rng: &mut Rng) {
    let Some(path) = shared_note([victim, peer], oracle, rng) else { return };
    let (backup, seen) = (victim.disk.back_up(), oracle.seen_by(victim.number));
    // Long runs are rare, since each costs as much as twenty histories.
    for _ in 0..if rng.u8(..50) == 0 { rng.usize(310..380) } else { rng.usize(1..10) } {
        peer.clock.advance(2000);
        edit(peer, &path, oracle, |buffer, oracle| match buffer.lines.last_mut() {
            _ if rng.u8(..8) == 0 => buffer.edit(oracle, rng),
            Some(line) if line_name(line).is_some() && line.len() < 100 => {
                let touched = words(line);
                *line = format!("{line} {}", oracle.word());
                touched
            }
            _ => {
                buffer.lines.push(similar_line(oracle));
                Words::new()
            }
        });
    }
    peer.clock.advance(A_WHILE);
    if rng.bool() {
        oracle.tell(|| format!("{} rebuilds its store", victim.number));
        victim.rebuild();
    } else {
        assert!(complete_meeting([victim, peer], oracle), "a run of saves was not written");
        put_back(victim, backup, oracle);
    }
    victim.files().values().for_each(|text| oracle.restored(text));
    victim.clock.advance(A_WHILE);
    if rng.bool() {
        let opened = Opened { seen: Some(seen), ..Opened::now(victim, &path) };
        let mut buffer = Buffer::read(&opened.text);
        let touched = match rng.choice(buffer.items()) {
            Some(at) if rng.bool() => buffer.reword(at, oracle, rng),
            _ => add_task(&mut buffer, oracle, rng),
        };
        oracle.unplaced.extend(touched.clone());
        opened.save(victim, buffer.text(), touched, oracle);
        victim.clock.advance(A_WHILE);
    }
    complete_meeting([victim, peer], oracle);
}

/// Copies the folder, if brain has seen all that is in it.
pub fn back_up(device: &mut Device, oracle: &Oracle) -> Option<Backup> {
    oracle.tell(|| format!("{} backs up its folder", device.number));
    (device.refresh() && device.is_settled()).then(|| device.disk.back_up())
}

/// Puts a backup in place of the folder, if that costs no save that brain has not seen.
pub fn restore(device: &mut Device, backup: Backup, oracle: &mut Oracle) {
    device.disk.disarm();
    if device.refresh() && device.is_settled() {
        put_back(device, backup, oracle);
        device.files().values().for_each(|text| oracle.restored(text));
        device.refresh();
        device.disk.contents().replaced = None;
    }
}

fn put_back(device: &mut Device, backup: Backup, oracle: &Oracle) {
    oracle.tell(|| format!("{} has its folder restored", device.number));
    device.disk.restore(backup);
}
