//! What people wrote and deleted, kept apart from the code under test, and what must therefore hold.

use std::collections::{BTreeMap, BTreeSet};

use yaml_rust2::YamlLoader;

use super::device::Device;
use crate::note::NotePath;
use crate::report::{Conflict, ConflictKind};

pub type Words = BTreeSet<String>;

/// Every generated word starts with `q` or `щ`, and nothing else in a note does.
pub fn words(text: &str) -> Words {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with(['q', 'щ'])).map(str::to_owned).collect()
}

/// A list line's first word is never edited, so it names the line.
pub fn line_name(line: &str) -> Option<String> {
    line.strip_prefix("- ")?.split(' ').next().map(str::to_owned)
}

/// The property values that a conflict lists. Of two values for one key, the second is only there.
pub fn listed_values(conflict: &Conflict) -> Words {
    let lines = conflict.versions.iter().flat_map(|version| version.text.lines());
    lines
        .filter(|line| conflict.kind != ConflictKind::Deleted && (line.contains(": ") || line.starts_with("  - ")))
        .flat_map(words)
        .collect()
}

/// One thing that a person did.
#[derive(Default)]
pub struct Deed {
    pub device: usize,
    pub deleted: Words,
    pub deleted_file: bool,
    /// The words of the lines that it edited, and of the whole file.
    pub touched: Words,
    pub file: Words,
    /// How many deeds of each device its author had certainly seen.
    pub seen: Vec<usize>,
    pub serial: usize,
}

pub struct Oracle {
    written: Words,
    deeds: Vec<Deed>,
    known: Vec<Vec<usize>>,
    /// Lines that a person saved twice, having seen both.
    pub accepted_twice: Words,
    /// Words that someone saved over without seeing them, such as a property's second value in a conflict.
    pub overruled: Words,
    pub creations: Vec<(NotePath, Words)>,
    /// A purge flattens a note's conflicts and its concurrency, so only loss and invention can be judged after one.
    pub purged: bool,
    narrate: bool,
}

impl Oracle {
    pub fn new(devices: usize, narrate: bool) -> Self {
        let (written, accepted_twice, overruled, creations) = Default::default();
        Self {
            written,
            deeds: Vec::new(),
            known: vec![vec![0; devices]; devices],
            accepted_twice,
            overruled,
            creations,
            purged: false,
            narrate,
        }
    }

    pub fn tell(&self, line: impl FnOnce() -> String) {
        if self.narrate {
            eprintln!("{}", line());
        }
    }

    pub fn word(&mut self) -> String {
        let number = self.written.len();
        let letters =
            [number / 400, number / 20 % 20, number % 20].map(|digit| char::from(b"abcdefghijklmnoprstu"[digit]));
        let word: String = [if number.is_multiple_of(5) { 'щ' } else { 'q' }].into_iter().chain(letters).collect();
        self.written.insert(word.clone());
        word
    }

    pub fn record(&mut self, deed: Deed) {
        self.known[deed.device][deed.device] += 1;
        let seen = self.known[deed.device].clone();
        self.deeds.push(Deed { serial: seen[deed.device], seen, ..deed });
    }

    /// An editor with a stale buffer no longer shows its user what the device holds.
    pub fn forget(&mut self, device: usize) {
        self.known[device].iter_mut().enumerate().filter(|(other, _)| *other != device).for_each(|(_, seen)| *seen = 0);
    }

    pub fn met(&mut self, one: usize, other: usize) {
        self.known[one] = self.known[one].iter().zip(&self.known[other]).map(|(a, b)| *a.max(b)).collect();
        self.known[other] = self.known[one].clone();
    }

    /// No invented word, no broken frontmatter, and no line twice outside a listed conflict.
    pub fn check_shape(&self, device: &mut Device) {
        let (files, conflicts) = (device.files(), device.replica().conflicts().unwrap());
        let mut places: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (path, text) in &files {
            assert!(words(text).is_subset(&self.written), "{path} has an invented word: {text:?}");
            let plain = text.replace("\r\n", "\n");
            let (front, body) =
                plain.strip_prefix("---\n").and_then(|rest| rest.split_once("---\n")).unwrap_or(("", &plain));
            assert!(
                YamlLoader::load_from_str(front).is_ok() && !body.contains("---"),
                "{path} has broken frontmatter: {text:?}"
            );
            body.lines().filter_map(line_name).for_each(|name| places.entry(name).or_default().push(path.as_str()));
        }
        for (name, paths) in
            places.iter().filter(|(name, paths)| paths.len() > 1 && !self.accepted_twice.contains(*name))
        {
            let is_listed = conflicts.iter().any(|conflict| {
                let of_whole_note = conflict.kind != ConflictKind::Line && paths.contains(&conflict.path.as_str());
                of_whole_note || conflict.versions.iter().any(|version| words(&version.text).contains(name))
            });
            assert!(is_listed || self.purged, "the line {name} is doubled: {files:#?}");
        }
    }

    /// Whether another note was created at this one's path, so that the two may be one and an edit of either keeps both.
    fn has_twin(&self, file: &Words) -> bool {
        let mut own = self.creations.iter().filter(|(_, words)| !words.is_disjoint(file));
        own.any(|(path, _)| self.creations.iter().filter(|(same, _)| same == path).count() > 1)
    }

    pub fn judge(&self, devices: &mut [Device]) {
        let (files, conflicts) = (devices[0].files(), devices[0].replica().conflicts().unwrap());
        self.tell(|| format!("{files:#?}\n{conflicts:?}"));
        for device in devices.iter_mut() {
            assert_eq!(device.files(), files, "the devices differ");
            assert_eq!(device.replica().conflicts().unwrap(), conflicts, "the devices list different conflicts");
            assert!(device.disk.contents().staged.is_empty(), "a temporary file is left");
        }
        self.check_shape(&mut devices[0]);
        let present: Words = files.values().flat_map(|text| words(text)).collect();
        let listed: Words = conflicts.iter().flat_map(listed_values).collect();
        for word in &self.written {
            let deletions: Vec<&Deed> = self.deeds.iter().filter(|deed| deed.deleted.contains(word)).collect();
            let Some(last) = deletions.last() else {
                assert!(
                    [&present, &listed, &self.overruled].iter().any(|words| words.contains(word)),
                    "{word} is lost: {files:#?}"
                );
                continue;
            };
            // A version of a file that lost to another is set aside as a copy, which replacing the file leaves alone.
            let is_copy = files.iter().any(|(path, text)| path.name().contains(" (") && *text == format!("\0{word}"));
            let may_return = |deletion: &Deed| {
                let mut unseen = self
                    .deeds
                    .iter()
                    .filter(|deed| deed.serial > deletion.seen[deed.device] && deed.device != deletion.device);
                (deletion.deleted_file && self.has_twin(&deletion.deleted))
                    || unseen.any(|deed| {
                        deed.touched.contains(word)
                            || (deletion.deleted_file && !deed.file.is_disjoint(&deletion.deleted))
                    })
            };
            assert!(
                !present.contains(word) || self.purged || is_copy || may_return(last),
                "{word} was deleted and is back: {files:#?}"
            );
        }
    }
}
