//! What people do to a vault.

use fastrand::Rng;

use super::device::Device;
use super::oracle::{Deed, Oracle, Words, line_name, listed_values, words};
use crate::note::NotePath;
use crate::report::{Conflict, ConflictKind};

const DAILY: &str = "# Today";

fn random_path(rng: &mut Rng) -> NotePath {
    let folder = ["", "", "Work/", "Дом/", "Work/Old/"][rng.usize(..5)];
    NotePath::new(&format!("{folder}{}.md", ["Plan", "Shop", "计划", "Ideas", "Log", "Trip"][rng.usize(..6)])).unwrap()
}

fn new_line(oracle: &mut Oracle) -> String {
    format!("- {}", (0..5).map(|_| oracle.word()).collect::<Vec<_>>().join(" "))
}

/// A note as its editor holds it.
#[derive(Clone)]
struct Buffer {
    properties: Vec<String>,
    lines: Vec<String>,
    crlf: bool,
}

impl Buffer {
    fn read(text: &str) -> Self {
        let plain = text.replace("\r\n", "\n");
        let (front, body) =
            plain.strip_prefix("---\n").and_then(|rest| rest.split_once("---\n")).unwrap_or(("", &plain));
        let properties = front.replace("\n  ", "\0  ").lines().map(|property| property.replace('\0', "\n")).collect();
        Self { properties, lines: body.lines().map(str::to_owned).collect(), crlf: text.contains('\r') }
    }

    fn text(&self) -> String {
        let front = if self.properties.is_empty() {
            String::new()
        } else {
            format!("---\n{}\n---\n", self.properties.join("\n"))
        };
        let text = self.lines.iter().fold(front, |text, line| text + line + "\n");
        if self.crlf { text.replace('\n', "\r\n") } else { text }
    }

    /// Returns the words of the lines that were edited.
    fn edit(&mut self, oracle: &mut Oracle, rng: &mut Rng) -> Words {
        let items: Vec<usize> = (0..self.lines.len()).filter(|&at| line_name(&self.lines[at]).is_some()).collect();
        let (gap, item) =
            (if rng.bool() { self.lines.len() } else { rng.usize(1..=self.lines.len()) }, rng.choice(&items).copied());
        match (rng.u8(..16), item) {
            (0..=4, Some(at)) => {
                let mut parts: Vec<String> = self.lines[at].split(' ').map(str::to_owned).collect();
                let place = rng.usize(2..parts.len());
                match rng.u8(..4) {
                    0 => parts.insert(place + 1, oracle.word()),
                    1 if parts.len() > 5 => drop(parts.remove(place)),
                    _ => parts[place] = oracle.word(),
                }
                let old = std::mem::replace(&mut self.lines[at], parts.join(" "));
                return self.rows_of(&old);
            }
            (5 | 6, Some(at)) if items.len() > 2 => {
                let old = self.lines.remove(at);
                return self.rows_of(&old);
            }
            (7, Some(at)) => {
                let line = self.lines.remove(at);
                self.lines.insert(gap.min(self.lines.len()), line);
                // Which of two lines passed the other is not in the file.
                return words(&self.lines.join(" "));
            }
            (8..=10, _) => return self.edit_property(oracle, rng),
            (11, _) => self.crlf = !self.crlf,
            (12, _) => {
                drop(self.lines.splice(gap..gap, [String::new(), format!("## {}", oracle.word()), new_line(oracle)]))
            }
            _ => self.lines.insert(gap, new_line(oracle)),
        }
        // A new line between the two rows of a conflict parts them.
        words(&self.lines[gap - 1..self.lines.len().min(gap + 4)].join(" "))
            .intersection(&self.doubled())
            .cloned()
            .collect()
    }

    fn rows_of(&self, line: &str) -> Words {
        self.lines.iter().filter(|row| line_name(row) == line_name(line)).flat_map(|row| words(row)).collect()
    }

    fn doubled(&self) -> Words {
        let is_doubled = |line: &&String| {
            line_name(line).is_some() && self.lines.iter().filter(|row| line_name(row) == line_name(line)).count() > 1
        };
        self.lines.iter().filter(is_doubled).flat_map(|line| words(line)).collect()
    }

    fn edit_property(&mut self, oracle: &mut Oracle, rng: &mut Rng) -> Words {
        let key = ["tags", "tags", "status", "owner", "updated"][rng.usize(..5)];
        let at = self.properties.iter().position(|property| property.starts_with(key));
        let mut items = Vec::from_iter(at.map(|at| words(&self.properties.remove(at))).unwrap_or_default());
        match rng.u8(..6) {
            0 if at.is_some() => return Words::new(),
            1 if items.len() > 1 => drop(items.remove(rng.usize(..items.len()))),
            2 if !items.is_empty() => {}
            _ if key == "tags" => items.push(oracle.word()),
            _ if key != "updated" => items = vec![oracle.word()],
            _ => {}
        }
        let property = match key {
            "updated" => format!("updated: 2026-10-{:02}", rng.u8(1..29)),
            "tags" if rng.bool() => format!("tags: [{}]", items.join(", ")),
            "tags" => format!("tags:\n  - {}", items.join("\n  - ")),
            _ => format!("{key}: {}", items[0]),
        };
        self.properties.insert(at.filter(|_| rng.u8(..5) > 0).unwrap_or(rng.usize(..=self.properties.len())), property);
        words(&self.properties.join(" "))
    }
}

/// `seen` is the text that the person started from.
fn save(device: &mut Device, path: &NotePath, seen: &str, text: String, touched: Words, oracle: &mut Oracle) {
    oracle.tell(|| format!("{} saves {path}: {text:?}", device.number));
    let (file, mut deleted) = (words(&text), words(seen));
    // Editing anywhere in a rescued or joined passage settles all of it.
    let is_rescue = |conflict: &Conflict| matches!(conflict.kind, ConflictKind::Rescue | ConflictKind::Join);
    if Buffer::read(seen).properties != Buffer::read(&text).properties
        || device.replica().conflicts().unwrap().iter().any(is_rescue)
    {
        oracle.overruled.extend(hidden_values(device, seen));
    }
    deleted.retain(|word| !file.contains(word));
    oracle.accepted_twice.extend(Buffer::read(&text).doubled());
    if seen.is_empty() {
        oracle.creations.push((path.clone(), file.clone()));
    }
    let mut touched = &touched | &(&file - &words(seen));
    // The rows of a conflict are one line, whatever their names: editing one saves them all anew.
    for conflict in device.replica().conflicts().unwrap().iter().filter(|it| it.kind == ConflictKind::Line) {
        let rows: Words = conflict.versions.iter().flat_map(|version| words(&version.text)).collect();
        if !rows.is_disjoint(&touched) || !rows.is_disjoint(&deleted) {
            touched.extend(rows);
        }
    }
    oracle.record(Deed { device: device.number, deleted, touched, file, ..Deed::default() });
    device.disk.save(path, text.into_bytes());
}

fn hidden_values(device: &mut Device, seen: &str) -> Words {
    let conflicts = device.replica().conflicts().unwrap();
    conflicts.iter().map(listed_values).filter(|values| !values.is_disjoint(&words(seen))).flatten().collect()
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
            "",
            Buffer { properties: Vec::new(), lines, crlf: rng.u8(..5) == 0 }.text(),
            Words::new(),
            oracle,
        );
    }
}

fn rename(device: &mut Device, from: &NotePath, to: &NotePath, oracle: &mut Oracle) {
    if device.disk.is_free(to) && from.name().ends_with(".md") == to.name().ends_with(".md") {
        oracle.tell(|| format!("{} moves {from} to {to}", device.number));
        oracle.record(Deed { device: device.number, file: words(&device.files()[from]), ..Deed::default() });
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
                let seen = files.get(&path).cloned().unwrap_or_default();
                save(device, &path, &seen, format!("\0{word}"), Words::new(), oracle);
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
            oracle.overruled.extend(hidden_values(device, text));
            oracle.record(Deed { device: one, deleted: words(text), deleted_file: true, ..Deed::default() });
            device.disk.contents().files.remove(path);
        }
        (kind, Some((path, text))) => {
            let mut buffer = Buffer::read(text);
            let touched = buffer.edit(oracle, rng);
            save(device, path, text, buffer.text(), touched.clone(), oracle);
            // The same edit on another device: a linter, or `git pull` on both.
            if kind < 12 && devices[other].files().get(path) == Some(text) {
                let added: Words = words(&buffer.text()).difference(&words(text)).cloned().collect();
                save(&mut devices[other], path, text, buffer.text(), touched, oracle);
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
    let written = device.disk.contents().writes.1;
    let Some((path, old)) = replaced.filter(|(path, _)| path.name().ends_with(".md")) else { return };
    let is_untouched =
        device.disk.contents().files.get(&path).is_some_and(|(_, stat)| stat.modified_millis() == written);
    // A purge erases the older version by which a stale save is known.
    if is_untouched && !oracle.purged && device.clock.now() - written < 5000 && device.is_settled() {
        let seen = String::from_utf8(old).unwrap();
        let mut buffer = Buffer::read(&seen);
        buffer.lines.insert(rng.usize(1..=buffer.lines.len()), new_line(oracle));
        oracle.tell(|| "from a stale buffer:".into());
        oracle.forget(device.number);
        let arrived = &words(&device.files()[&path]) - &words(&seen);
        save(device, &path, &seen, buffer.text(), words(&seen), oracle);
        // If a fault keeps brain from looking until a later save, nothing shows that this one was stale.
        if !device.refresh() || !device.replica().status("".into(), |_| false).unwrap().skipped.is_empty() {
            oracle.overruled.extend(arrived);
        }
    }
}

pub fn purge(device: &mut Device, oracle: &mut Oracle, rng: &mut Rng) {
    let Some((path, text)) = rng.choice(device.files()).filter(|_| device.refresh()) else { return };
    oracle.tell(|| format!("{} purges {path}", device.number));
    oracle.overruled.extend(hidden_values(device, &text));
    oracle.purged = true;
    device.run(|replica| replica.purge(&path));
}
