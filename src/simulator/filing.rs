//! Seeded histories in which one device files lines in other notes, and makes notes from a template, while another edits.
//!
//! Every note starts with the template's lines, so equal text stands all over the vault.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::device::{Device, devices};
use super::oracle::Oracle;
use super::run_many;
use crate::replica::Decision;

const TEMPLATE: [&str; 3] = [
    "- Phone number:",
    "- [ ] Send a card",
    "Ask how the family is doing and whether the old house by the river has been sold yet.",
];
/// A line with this many words of its own cannot be in another note by chance.
const LONG: usize = 14;

/// Each note's lines, with the number that tells a line from those that read the same.
type Vault = BTreeMap<String, Vec<(usize, String)>>;

struct Filing {
    rng: Rng,
    words: Oracle,
    lines: usize,
}

impl Filing {
    fn line(&mut self, text: String) -> (usize, String) {
        self.lines += 1;
        (self.lines, text)
    }

    fn sentence(&mut self, length: usize) -> (usize, String) {
        let text = Vec::from_iter((0..length).map(|_| self.words.word())).join(" ") + ".";
        self.line(text)
    }

    fn note(&mut self) -> Vec<(usize, String)> {
        let mut lines = Vec::from_iter(TEMPLATE.map(|text| self.line(text.to_owned())));
        lines.extend([LONG, 4, LONG, 3].map(|length| self.sentence(length)));
        lines
    }

    /// Takes a line out of an old note, and perhaps puts it in another. Returns its number if it did.
    fn file(&mut self, vault: &mut Vault, old_notes: &[String]) -> Option<usize> {
        let from = self.rng.choice(old_notes)?;
        let at = self.rng.usize(..vault[from].len());
        let line = vault.get_mut(from)?.remove(at);
        if self.rng.u8(..3) == 0 {
            let note = self.note();
            vault.insert(format!("New {}.md", line.0), note);
        }
        let to = self.rng.choice(Vec::from_iter(vault.keys().filter(|to| *to != from).cloned()))?;
        let is_filed = self.rng.u8(..4) > 0 && !TEMPLATE.contains(&&*line.1);
        vault.get_mut(&to)?.extend(is_filed.then(|| line.clone()));
        is_filed.then_some(line.0)
    }
}

fn save_all(device: &mut Device, vault: &Vault) {
    for (name, lines) in vault {
        let text = format!("# {name}\n") + &lines.iter().map(|(_, line)| format!("\n{line}\n")).collect::<String>();
        if device.text(name) != text {
            device.save(name, &text);
        }
    }
    assert!(device.refresh());
}

fn home(vault: &Vault, line: usize) -> Option<&str> {
    vault.iter().find(|(_, lines)| lines.iter().any(|(number, _)| *number == line)).map(|(name, _)| &**name)
}

fn holders(device: &Device, word: &str) -> Vec<String> {
    device.files().iter().flat_map(|(path, text)| text.matches(word).map(|_| path.to_string())).collect()
}

fn run(seed: u64, _narrate: bool) {
    let mut filing = Filing { rng: Rng::with_seed(seed), words: Oracle::default(), lines: 0 };
    let [mut filer, mut editor]: [Device; 2] = devices(2, &mut filing.rng).try_into().ok().unwrap();
    let names = ["Ida.md", "Том.md", "李.md"].map(str::to_owned);
    let base = Vault::from_iter(names.clone().map(|name| (name, filing.note())));
    save_all(&mut filer, &base);
    filer.meet(&mut editor);
    filer.clock.advance(3_600_000);

    let (mut filed, mut edited, mut edits) = (base.clone(), base.clone(), BTreeMap::new());
    let moves = Vec::from_iter((0..filing.rng.usize(1..4)).filter_map(|_| filing.file(&mut filed, &names)));
    for (number, line) in edited.values_mut().flatten().filter(|_| filing.rng.u8(..3) == 0) {
        let word = filing.words.word();
        *line = line.strip_suffix('.').map_or_else(|| format!("{line} {word}"), |line| format!("{line} {word}."));
        edits.insert(word, *number);
    }
    let mut turns = [(&mut filer, &filed), (&mut editor, &edited)];
    filing.rng.shuffle(&mut turns);
    turns.into_iter().for_each(|(device, vault)| save_all(device, vault));
    (0..2).for_each(|_| filer.meet(&mut editor));
    assert_eq!(filer.files(), editor.files());

    let conflicts = filer.replica().conflicts().unwrap();
    for (word, &line) in &edits {
        let (was, is, holders) = (home(&base, line).unwrap(), home(&filed, line), holders(&filer, word));
        let is_listed =
            conflicts.iter().any(|it| it.path == was && it.versions.iter().any(|it| it.text.contains(word)));
        let is_long = base[was].iter().any(|(number, text)| *number == line && text.split(' ').count() == LONG);
        let went_once = moves.iter().filter(|moved| **moved == line).count() == 1 && is != Some(was);
        let has_gone_along = is.is_some_and(|is| holders == [is]);
        assert!(has_gone_along || (holders == [was] && is_listed), "{word} is in {holders:?}: {:#?}", filer.files());
        assert!(
            has_gone_along
                || conflicts.iter().any(|it| Some(&*it.path) == is)
                || !(is_long && went_once && is.is_some()),
            "{word} stayed behind: {:#?}",
            filer.files()
        );
    }
    // Carrying an edit, where that is offered, takes it to a note that has its line.
    let offers =
        conflicts.iter().filter_map(|it| Some((it, it.versions.iter().position(|it| it.carries_to.is_some())?)));
    if let Some((conflict, at)) = filing.rng.choice(Vec::from_iter(offers)) {
        filer.replica().resolve(&conflict.id, &Decision::Keep(at + 1)).unwrap();
        let chosen = &conflict.versions[at];
        for word in edits.keys().filter(|word| chosen.text.contains(*word)) {
            assert_eq!(holders(&filer, word), chosen.carries_to.as_slice());
        }
    }
}

#[test]
fn filed_histories_take_no_word_to_another_note_than_its_line_is_in() {
    run_many(50, run);
}
