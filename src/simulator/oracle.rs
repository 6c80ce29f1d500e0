//! What people wrote and deleted, kept apart from the code under test, and what must therefore hold.
//!
//! Only what people did can excuse anything. Brain's list of conflicts is an output: an excused place must be in it.

use std::collections::{BTreeMap, BTreeSet};

use yaml_rust2::YamlLoader;

use super::buffer::Buffer;
use super::device::Device;
use crate::conflict::ConflictKind;
use crate::note::NotePath;
use crate::report::ListedConflict;

pub type Words = BTreeSet<String>;

/// Every generated word starts with `q` or `щ`, and nothing else in a note does.
pub fn words(text: &str) -> Words {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with(['q', 'щ'])).map(str::to_owned).collect()
}

/// A list line's first word is never edited, so it names the line.
pub fn line_name(line: &str) -> Option<String> {
    line.strip_prefix("- ")?.split(' ').next().map(str::to_owned)
}

/// The first word of each line of the body.
fn line_names(text: &str) -> Vec<String> {
    let first_word = |line: &String| line.split(' ').find(|word| word.starts_with(['q', 'щ'])).map(str::to_owned);
    Buffer::read(text).lines.iter().filter_map(first_word).collect()
}

fn listed_words(conflict: &ListedConflict) -> Words {
    conflict.versions.iter().flat_map(|version| words(&version.text)).collect()
}

/// How many deeds of each device someone has certainly seen.
pub type Seen = Vec<usize>;

/// One thing that a person did.
#[derive(Default)]
pub struct Deed {
    pub device: usize,
    pub path: Option<NotePath>,
    pub deleted: Words,
    pub deleted_file: bool,
    pub purged: bool,
    /// The words of the lines that it edited, and of the whole file.
    pub touched: Words,
    pub file: Words,
    /// The properties that it gave a new single value, with that value.
    pub values: BTreeMap<String, Words>,
    /// What its author had seen, if that is less than the device held.
    pub from_old_text: Option<Seen>,
}

struct Done {
    deed: Deed,
    /// Where its note was created. Two notes that were created at one path may become one.
    note: Option<NotePath>,
    seen: Seen,
    serial: usize,
}

impl Done {
    fn saw(&self, other: &Self) -> bool {
        self.seen[other.deed.device] >= other.serial
    }
}

#[derive(Default)]
pub struct Oracle {
    written: Words,
    done: Vec<Done>,
    known: Vec<Seen>,
    note_of: BTreeMap<String, NotePath>,
    creations: Vec<NotePath>,
    /// The words of lines that two people edited, neither having seen the other's edit.
    contested: Words,
    /// Words that another took the place of unseen, with the number of deeds until then. They may be only listed.
    displaced: BTreeMap<String, usize>,
    /// Notes that were purged, and those of them in which the purge erased a version that someone still built on.
    purged: BTreeSet<NotePath>,
    uprooted: BTreeSet<NotePath>,
    /// Lines that a person saved twice, having seen both.
    pub accepted_twice: Words,
    /// Lines that were edited in a text whose ancestor nothing shows. Their old form may stay beside the new.
    pub unplaced: Words,
    /// Words that a stale save dropped where nothing could show that it was stale.
    pub overwritten: Words,
    /// How often a word that stood in two rows of a conflict was deleted from one of them.
    thinned: BTreeMap<String, usize>,
    /// The names of the lines of each text that was saved, in order.
    orders: Vec<Vec<String>>,
    /// The lines that someone moved, or moved another past.
    moved: Words,
    /// Deleted words that a conflict showed again, to someone who then saved or purged the note.
    pub seen_in_conflict: Words,
    narrate: bool,
}

impl Oracle {
    pub fn new(devices: usize, narrate: bool) -> Self {
        Self { known: vec![vec![0; devices]; devices], narrate, ..Self::default() }
    }

    pub fn tell(&self, line: impl FnOnce() -> String) {
        if self.narrate {
            eprintln!("{}", line());
        }
    }

    pub fn word(&mut self) -> String {
        let number = self.written.len();
        let letters = [8000, 400, 20, 1].map(|unit| char::from(b"abcdefghijklmnoprstu"[number / unit % 20]));
        let word: String = [if number.is_multiple_of(5) { 'щ' } else { 'q' }].into_iter().chain(letters).collect();
        self.written.insert(word.clone());
        word
    }

    pub fn seen_by(&self, device: usize) -> Seen {
        self.known[device].clone()
    }

    pub fn record(&mut self, mut deed: Deed) {
        let mut note = self.note_with(deed.file.iter().chain(&deed.deleted)).cloned();
        if note.is_none() {
            note.clone_from(&deed.path);
            self.creations.extend(note.clone());
        }
        for (word, note) in deed.touched.iter().zip(note.iter().cycle()) {
            self.note_of.entry(word.clone()).or_insert_with(|| note.clone());
        }
        self.known[deed.device][deed.device] += 1;
        let seen = deed.from_old_text.take().unwrap_or_else(|| self.seen_by(deed.device));
        let new = Done { serial: self.known[deed.device][deed.device], deed, note, seen };
        // A purge also takes the deleted notes that were last at its path.
        let mut notes = BTreeSet::from_iter(new.note.clone());
        if new.deed.purged {
            let there = self.done.iter().filter(|old| old.deed.path == new.deed.path);
            notes.extend(there.filter_map(|old| old.note.clone()));
            self.purged.extend(notes.clone());
        }
        for old in self.done.iter().filter(|old| !new.saw(old)) {
            self.contested.extend(old.deed.touched.intersection(&new.deed.touched).cloned());
            let is_same_note = old.note.as_ref().is_some_and(|note| notes.contains(note));
            if new.deed.purged && is_same_note {
                self.uprooted.extend(old.note.clone());
            }
            if old.deed.purged && (is_same_note || old.deed.path == new.deed.path) {
                self.uprooted.extend(new.note.clone());
            }
            let may_be_one =
                || old.note.as_ref().zip(new.note.as_ref()).is_some_and(|(old, new)| self.have_met(old, new));
            for (key, value) in Vec::from_iter(new.deed.values.iter().filter(|_| is_same_note || may_be_one())) {
                let rivals = old.deed.values.get(key).into_iter().flat_map(|other| other.union(value));
                rivals.for_each(|word| _ = self.displaced.entry(word.clone()).or_insert(self.done.len() + 1));
            }
        }
        self.done.push(new);
    }

    /// The last deed put other words in the place of these, and may have been a correction of them.
    pub fn displace(&mut self, words: Words) {
        self.displaced.extend(words.into_iter().map(|word| (word, self.done.len())));
    }

    /// An old text is back in the folder, and a purge may have erased the version that it is.
    pub fn restored(&mut self, text: &str) {
        let note = self.note_with(&words(text)).filter(|note| self.purged.contains(*note)).cloned();
        self.uprooted.extend(note);
    }

    /// The deleted words that a conflict has brought back into this text.
    pub fn back_in_conflict(&self, device: &mut Device, text: &str) -> Words {
        let is_back = |word: &String| self.done.iter().any(|done| done.deed.deleted.contains(word));
        let back = Words::from_iter(words(text).into_iter().filter(is_back));
        if back.is_empty() {
            return back;
        }
        &back & &device.replica().conflicts().unwrap().iter().flat_map(listed_words).collect()
    }

    pub fn saved(&mut self, device: &mut Device, before: &str, after: &str) {
        self.seen_in_conflict.extend(self.back_in_conflict(device, after));
        // Saving the very bytes that a merge wrote chooses no order for two lines that were added in one place.
        if before == after {
            return;
        }
        let [before, after] = [before, after].map(line_names);
        let [was, is] = [(&before, &after), (&after, &before)]
            .map(|(own, other)| Vec::from_iter(own.iter().filter(|it| other.contains(it))));
        self.moved.extend(was.iter().zip(&is).filter(|(was, is)| was != is).map(|(name, _)| (*name).clone()));
        self.orders.push(after);
    }

    pub fn thin(&mut self, before: &str, after: &str) {
        let is_thinned = |word: &String| (1..before.matches(word).count()).contains(&after.matches(word).count());
        words(before).into_iter().filter(is_thinned).for_each(|word| *self.thinned.entry(word).or_default() += 1);
    }

    /// The device's file is an old text again, so its person has seen no more than this.
    pub fn went_back(&mut self, device: usize, seen: &Seen) {
        let own = self.known[device][device];
        self.known[device].clone_from(seen);
        self.known[device][device] = own;
    }

    pub fn met(&mut self, one: usize, other: usize) {
        self.known[one] = self.known[one].iter().zip(&self.known[other]).map(|(a, b)| *a.max(b)).collect();
        self.known[other] = self.known[one].clone();
    }

    fn note_with<'a>(&self, words: impl IntoIterator<Item = &'a String>) -> Option<&NotePath> {
        words.into_iter().find_map(|word| self.note_of.get(word))
    }

    pub fn is_contested(&self, words: &Words) -> bool {
        !self.contested.is_disjoint(words)
    }

    pub fn was_purged(&self, words: &Words) -> bool {
        self.note_with(words).is_some_and(|note| self.purged.contains(note))
    }

    /// Two notes that were taken in at one path may be one.
    fn have_met(&self, one: &NotePath, other: &NotePath) -> bool {
        let [one, other] = [one, other].map(|note| {
            let deeds = self.done.iter().filter(|it| it.note.as_ref() == Some(note));
            BTreeSet::from_iter(deeds.filter_map(|it| it.deed.path.as_ref()))
        });
        !one.is_disjoint(&other)
    }

    fn is_value(&self, word: &String) -> bool {
        self.done.iter().any(|done| done.deed.values.values().any(|value| value.contains(word)))
    }

    fn is_uprooted(&self, word: &String) -> bool {
        self.note_of.get(word).is_some_and(|note| self.uprooted.contains(note))
    }

    /// Whether someone saved a text of this word's note whose ancestor nothing shows.
    fn has_lost_its_ancestor(&self, word: &String) -> bool {
        self.is_uprooted(word) || self.unplaced.iter().any(|it| self.note_of.get(it) == self.note_of.get(word))
    }

    /// No invented word, no broken frontmatter, and no line twice unless a conflict shows it.
    pub fn check_shape(&self, device: &mut Device) {
        let files = device.files();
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
        for (name, _) in places.iter().filter(|(_, paths)| paths.len() > 1) {
            if self.accepted_twice.contains(name) || self.unplaced.contains(name) || self.is_uprooted(name) {
                continue;
            }
            let lists_it = |it: &ListedConflict| listed_words(it).contains(name);
            // A purge turns a note's conflicts into plain text.
            let is_listed = device.replica().conflicts().unwrap().iter().any(lists_it);
            assert!(is_listed || self.was_purged(&words(name)), "the line {name} is doubled unlisted: {files:#?}");
        }
    }

    /// A file holds the words of one note, and two lines that nobody moved stand as their writers had them.
    fn check_places(&self, path: &NotePath, text: &str, listed: &Words) {
        let words = words(text);
        let notes = BTreeSet::from_iter(
            words.iter().filter(|word| !listed.contains(*word)).filter_map(|word| self.note_of.get(word)),
        );
        let is_traceable = !words.iter().any(|word| self.is_uprooted(word) || self.unplaced.contains(word));
        let has_met_another = |note: &&NotePath| notes.iter().any(|other| other != note && self.have_met(note, other));
        assert!(
            notes.len() < 2 || notes.iter().all(has_met_another) || !is_traceable,
            "{path} has words of {notes:?}: {text:?}"
        );

        // A line that stands twice has no one place. Whether it may is for `check_shape` to say.
        let doubled = Buffer::read(text).doubled();
        let is_excused = |name: &String| {
            [&doubled, &self.moved, &self.contested, &self.unplaced, &self.accepted_twice, listed]
                .iter()
                .any(|it| it.contains(name))
        };
        let names = Vec::from_iter(line_names(text).into_iter().filter(|name| is_traceable && !is_excused(name)));
        for pair in names.windows(2) {
            let places = self.orders.iter().filter_map(|order| {
                order.iter().position(|it| *it == pair[0]).zip(order.iter().position(|it| *it == pair[1]))
            });
            let orders = BTreeSet::from_iter(places.map(|(first, second)| first < second));
            assert!(orders != [false].into(), "{pair:?} have changed places in {path}: {text:?}");
        }
    }

    /// Whether someone may have decided against a displaced word, by changing its note afterwards.
    fn may_be_overruled(&self, word: &String, since: usize) -> bool {
        self.done[since..].iter().any(|later| later.note.as_ref() == self.note_of.get(word))
    }

    fn may_return(&self, word: &String, deletion: &Done) -> bool {
        let whole_file = deletion.deed.deleted_file;
        // Two notes that were created at one path may be one, and an edit of either keeps both.
        let has_twin = self.creations.iter().filter(|path| Some(*path) == deletion.note.as_ref()).count() > 1;
        let mut unseen = (self.done.iter())
            .filter(|other| !deletion.saw(other) && !std::ptr::eq(*other, deletion))
            .filter(|other| other.deed.device != deletion.deed.device || !other.saw(deletion));
        let keeps_it = |other: &Done| {
            other.deed.touched.contains(word) || (whole_file && !other.deed.file.is_disjoint(&deletion.deed.deleted))
        };
        (whole_file && has_twin) || unseen.any(keeps_it) || self.unplaced.contains(word) || self.is_uprooted(word)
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
        let listed: Words = conflicts.iter().flat_map(listed_words).collect();
        let dropped: Words =
            conflicts.iter().filter(|it| it.kind == ConflictKind::Dropped).flat_map(listed_words).collect();
        files.iter().for_each(|(path, text)| self.check_places(path, text, &listed));
        let deletions: BTreeMap<&String, &Done> =
            self.done.iter().flat_map(|done| done.deed.deleted.iter().map(move |word| (word, done))).collect();
        for word in &self.written {
            match (present.contains(word), deletions.get(word)) {
                (false, None) => {
                    let is_displaced = (self.displaced.get(word))
                        .is_some_and(|since| listed.contains(word) || self.may_be_overruled(word, *since));
                    // With no ancestor left, nothing shows which of two values is the newer.
                    let is_displaced = is_displaced
                        || (self.has_lost_its_ancestor(word) && listed.contains(word) && self.is_value(word));
                    let left_both_rows = self.thinned.get(word).is_some_and(|times| *times > 1);
                    assert!(
                        is_displaced || left_both_rows || self.overwritten.contains(word),
                        "{word} is lost: {files:#?}"
                    );
                }
                (true, Some(deletion)) => {
                    // A version of a file that lost to another is set aside as a copy, which replacing it leaves alone.
                    let is_copy =
                        files.iter().any(|(path, text)| path.name().contains(" (") && *text == format!("\0{word}"));
                    // A late save from an old buffer stands, and the newer form of its line is what is listed.
                    let lines = files.values().flat_map(|text| text.lines()).filter(|line| line.contains(word));
                    let is_line_listed = lines.filter_map(line_name).any(|name| dropped.contains(&name));
                    let is_shown = listed.contains(word) || is_line_listed || self.seen_in_conflict.contains(word);
                    assert!(
                        is_copy || is_shown || self.may_return(word, deletion),
                        "{word} was deleted and is back: {files:#?}"
                    );
                }
                _ => {}
            }
        }
    }
}
