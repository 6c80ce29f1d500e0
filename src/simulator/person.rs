//! What people do to a vault.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::buffer::{Buffer, new_line};
use super::device::Device;
use super::disk::Replacement;
use super::oracle::{Deed, Oracle, Seen, Words, words};
use crate::note::NotePath;

const DAILY: &str = "# Today";

fn random_path(rng: &mut Rng) -> NotePath {
    let folder = ["", "", "Work/", "Дом/", "Work/Old/"][rng.usize(..5)];
    NotePath::new(&format!("{folder}{}.md", ["Plan", "Shop", "计划", "Ideas", "Log", "Trip"][rng.usize(..6)])).unwrap()
}

/// A note as someone opened it.
pub struct Opened {
    pub path: NotePath,
    pub text: String,
    /// What they had seen then, if the device has learnt more since.
    pub seen: Option<Seen>,
}

impl Opened {
    pub fn now(device: &Device, path: &NotePath) -> Self {
        let text = device.disk.contents().files.get(path).map(|(bytes, _)| String::from_utf8_lossy(bytes).into());
        Self { path: path.clone(), text: text.unwrap_or_default(), seen: None }
    }

    /// `touched` are the words of the lines that were edited.
    pub fn save(&self, device: &mut Device, text: String, touched: Words, oracle: &mut Oracle) {
        oracle.tell(|| format!("{} saves {}: {text:?}", device.number, self.path));
        let (old, new) = (Buffer::read(&self.text), Buffer::read(&text));
        let (had, file) = (words(&self.text), words(&text));
        oracle.accepted_twice.extend(new.doubled());
        oracle.thin(&self.text, &text);
        oracle.saved(device, &self.text, &text);
        let mut touched = &touched | &(&file - &had);
        // The rows of a conflict are one line, whatever their names: editing or parting them saves them all anew.
        let places = [old.around_changes(&new), new.around_changes(&old)].into_iter().flatten();
        touched.extend(places.filter(|place| oracle.is_contested(place)).flatten());
        oracle.record(Deed {
            device: device.number,
            path: Some(self.path.clone()),
            deleted: &had - &file,
            touched,
            file,
            values: new.new_values(&old),
            from_old_text: self.seen.clone(),
            ..Deed::default()
        });
        device.disk.save(&self.path, text.into_bytes());
    }
}

fn save(device: &mut Device, path: &NotePath, text: String, touched: Words, oracle: &mut Oracle) {
    Opened::now(device, path).save(device, text, touched, oracle);
}

pub fn create(device: &mut Device, oracle: &mut Oracle, rng: &mut Rng) {
    let is_daily = rng.u8(..3) == 0;
    let path = if is_daily { NotePath::new("Daily.md").unwrap() } else { random_path(rng) };
    if device.disk.is_free(&path) {
        let title = if is_daily { DAILY.to_owned() } else { format!("# {}", oracle.word()) };
        let lines = [title, oracle.word()].into_iter().chain((0..rng.usize(3..6)).map(|_| new_line(oracle))).collect();
        save(
            device,
            &path,
            Buffer { properties: Vec::new(), lines, crlf: rng.u8(..5) == 0 }.text(),
            Words::new(),
            oracle,
        );
    }
}

fn rename(device: &mut Device, from: &NotePath, to: &NotePath, oracle: &mut Oracle) {
    if device.disk.is_free(to) && from.name().ends_with(".md") == to.name().ends_with(".md") {
        oracle.tell(|| format!("{} moves {from} to {to}", device.number));
        oracle.record(Deed {
            device: device.number,
            path: Some(to.clone()),
            file: words(&device.files()[from]),
            ..Deed::default()
        });
        let file = device.disk.contents().files.remove(from).unwrap();
        device.disk.contents().files.insert(to.clone(), file);
    }
}

pub fn act(devices: &mut [Device], one: usize, other: usize, oracle: &mut Oracle, rng: &mut Rng) {
    if rng.u8(..12) == 0 {
        return save_stale_buffer(&mut devices[one], oracle, rng);
    }
    // Long enough after brain's last write that an edit is meant as it stands.
    devices[one].clock.advance(11_000);
    let files = devices[one].files();
    let notes: Vec<_> = files.iter().filter(|(path, _)| path.name().ends_with(".md")).collect();
    let device = &mut devices[one];
    match (rng.u8(..24), rng.choice(notes)) {
        (0..=2, _) | (_, None) => create(device, oracle, rng),
        (3, _) => {
            let (path, word) =
                (NotePath::new(["scan.png", "Work"][usize::from(rng.u8(..8) == 0)]).unwrap(), oracle.word());
            if files.contains_key(&path) || device.disk.is_free(&path) {
                save(device, &path, format!("\0{word}"), Words::new(), oracle);
            } else {
                oracle.record(Deed { device: one, deleted: words(&word), ..Deed::default() });
            }
        }
        (4 | 5, Some((path, _))) => {
            rename(device, path, &random_path(rng), oracle);
            // Archive it and start a new one, or swap two, before brain looks.
            if let Some(second) = rng.choice(files.keys()).filter(|second| *second != path && rng.u8(..3) == 0) {
                rename(device, second, path, oracle);
            }
        }
        (6, _) => {
            let (from, to) = if rng.bool() { ("Work/", "Job/") } else { ("Дом/", "Work/Дом/") };
            for (path, rest) in files.keys().filter_map(|path| Some((path, path.as_str().strip_prefix(from)?))) {
                rename(device, path, &NotePath::new(&format!("{to}{rest}")).unwrap(), oracle);
            }
        }
        (7, Some((path, text))) => {
            // An edit that is deleted with its file before brain looks was never made.
            if !device.refresh() || !device.is_settled() || device.files().get(path) != Some(text) {
                return;
            }
            oracle.tell(|| format!("{one} deletes {path}"));
            oracle.record(Deed {
                device: one,
                path: Some(path.clone()),
                deleted: words(text),
                deleted_file: true,
                ..Deed::default()
            });
            device.disk.contents().files.remove(path);
        }
        (kind, Some((path, text))) => {
            let mut buffer = Buffer::read(text);
            let touched = buffer.edit(oracle, rng);
            save(device, path, buffer.text(), touched.clone(), oracle);
            // The same edit on another device: a linter, or `git pull` on both.
            if kind < 12 && devices[other].files().get(path) == Some(text) {
                let added: Words = words(&buffer.text()).difference(&words(text)).cloned().collect();
                save(&mut devices[other], path, buffer.text(), touched, oracle);
                // If either edits a new line again before brain has seen it, the two were never the same line.
                if !(devices[one].refresh() & devices[other].refresh()
                    && devices[one].is_settled()
                    && devices[other].is_settled())
                {
                    oracle.accepted_twice.extend(added);
                }
            }
        }
    }
    match rng.u8(..8) {
        0 => {}
        1 => devices[one].stop(),
        _ => drop(devices[one].refresh()),
    }
}

/// An editor that has not noticed brain's last write saves its older text with one more line.
fn save_stale_buffer(device: &mut Device, oracle: &mut Oracle, rng: &mut Rng) {
    let replaced = device.disk.contents().replaced.take();
    let Some(Replacement { path, old, new }) = replaced.filter(|it| it.path.name().ends_with(".md")) else { return };
    let written = new.modified_millis();
    let is_untouched = device.disk.contents().files.get(&path).is_some_and(|(_, stat)| *stat == new);
    let text = String::from_utf8(old).unwrap();
    // A purge erases the older version by which a stale save is known.
    if is_untouched && !oracle.was_purged(&words(&text)) && device.clock.now() - written < 5000 && device.is_settled() {
        let mut buffer = Buffer::read(&text);
        buffer.lines.insert(rng.usize(1..=buffer.lines.len()), new_line(oracle));
        oracle.tell(|| "from a stale buffer:".into());
        let mut seen = oracle.seen_by(device.number);
        seen.iter_mut().enumerate().filter(|(other, _)| *other != device.number).for_each(|(_, count)| *count = 0);
        let (had, now) = (words(&text), words(&device.files()[&path]));
        Opened { path, text, seen: Some(seen.clone()) }.save(device, buffer.text(), Words::new(), oracle);
        oracle.went_back(device.number, &seen);
        // If a fault keeps brain from looking until a later save, nothing shows that this one was stale.
        let faults = device.disk.contents().faults;
        device.refresh();
        if device.disk.contents().faults > faults {
            oracle.overwritten.extend(&now - &had);
            oracle.unplaced.extend(&had | &now);
        }
    }
}

pub fn purge(device: &mut Device, oracle: &mut Oracle, rng: &mut Rng) {
    let Some((path, text)) = rng.choice(device.files()).filter(|_| device.refresh()) else { return };
    oracle.tell(|| format!("{} purges {path}", device.number));
    // The refresh may have put another note there.
    let texts = BTreeSet::from_iter([Some(text), device.files().remove(&path)].into_iter().flatten());
    let listed = Words::from_iter(texts.iter().flat_map(|text| oracle.back_in_conflict(device, text)));
    let outcome = device.run(|replica| Ok(replica.purge(&path)));
    // A purge that is refused excuses nothing.
    if matches!(outcome, Some(Err(error)) if error.to_string().contains("has an open conflict")) {
        return oracle.tell(|| "and is refused".into());
    }
    // A purge turns a conflict whose versions all show into plain text.
    oracle.seen_in_conflict.extend(listed);
    for text in texts {
        let (path, file) = (Some(path.clone()), words(&text));
        oracle.record(Deed { device: device.number, path, file, purged: true, ..Deed::default() });
    }
}
