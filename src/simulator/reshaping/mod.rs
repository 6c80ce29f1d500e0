//! Seeded histories in which two to five devices reshape and edit one note. They drive documents, with no disk or link.
//!
//! `BRAIN_SIM_HISTORIES` and `BRAIN_SIM_SEED` work as they do for the whole simulator.

mod model;
mod oracle;
mod writer;

use std::collections::{BTreeSet, HashMap};

use self::model::{Deed, Note};
use self::oracle::{Shown, Side};
use self::writer::Writer;
use crate::conflict::Finder;
use crate::note::{Author, DeviceTag, Document, Edit, Meta, conflict_id};
use crate::replica::record_merge;

type Verdict = Result<(), String>;

struct History {
    writer: Writer,
    devices: Vec<Document>,
    /// What all devices held when they last met.
    note: Note,
    saves: u64,
    story: String,
    /// The merges that had one right result, and those of them that listed a conflict instead.
    judged: usize,
    listed: usize,
    /// Some way to decide its conflicts leaves a word twice.
    choices_may_double: bool,
}

impl History {
    fn save(&mut self, device: usize, text: &str) -> Verdict {
        self.saves += 1;
        self.story += &format!("---- {device} saves\n{text}");
        // Clocks disagree.
        let time = self.saves.cast_signed() + self.writer.rng.i64(0..4);
        let author = Author { device: DeviceTag([device as u8; 8]), time, actor: self.saves };
        self.devices[device].edit(author, Edit { text: Some(text), ..Edit::default() }).unwrap();
        (self.devices[device].text() == text).then_some(()).ok_or("the save does not read back".into())
    }

    fn pull(&mut self, device: usize, from: usize) {
        self.story += &format!("---- {device} pulls from {from}\n");
        let changes = self.devices[from].changes().to_vec();
        self.devices[device].add(changes).unwrap();
        record_merge(&mut self.devices[device]).unwrap();
    }

    fn shown(&self, device: usize) -> Shown {
        let (text, conflicts) = (self.devices[device].text(), self.devices[device].conflicts());
        let answers = || conflicts.iter().flat_map(|conflict| conflict.versions.iter().map(move |it| (conflict, it)));
        let choices = answers().map(|choice| Finder::new(&text).choosing([choice])).collect();
        Shown { versions: answers().map(|(_, answer)| answer.listed_text()).collect(), choices, text }
    }

    /// Two devices get all changes, in opposite orders, and must show the same.
    fn gather(&mut self) -> Result<Shown, String> {
        let last = self.devices.len() - 1;
        (1..=last).for_each(|from| self.pull(0, from));
        (0..last).rev().for_each(|from| self.pull(last, from));
        let shown = self.shown(0);
        (shown == self.shown(last)).then_some(shown).ok_or("two devices differ".into())
    }

    /// One device decides every conflict by saving `note`, and all go on from there.
    fn agree_on(&mut self, note: Note) -> Verdict {
        self.save(0, &note.text())?;
        while let Some(conflict) = self.devices[0].conflicts().pop() {
            self.saves += 1;
            let author = Author { device: DeviceTag::default(), time: self.saves.cast_signed(), actor: self.saves };
            let (text, open) = (note.text(), self.devices[0].conflicts().len());
            self.devices[0]
                .edit(
                    author,
                    Edit {
                        text: Some(&text),
                        meta: Meta::with(|meta| meta.merging.closes = vec![conflict_id(&conflict)]),
                        ..Edit::default()
                    },
                )
                .unwrap();
            if self.devices[0].text() != text || self.devices[0].conflicts().len() >= open {
                return Err("a conflict does not resolve".into());
            }
        }
        (1..self.devices.len()).for_each(|device| self.pull(device, 0));
        self.note = note;
        Ok(())
    }

    /// No two devices decide the same matter, so every merge has one right result, and saves are made on top of them.
    fn round_with_one_result(&mut self) -> Verdict {
        let (count, mut owners) = (self.devices.len(), HashMap::new());
        let (mut deeds, mut known) = (Vec::<Deed>::new(), vec![BTreeSet::<usize>::new(); count]);
        let base = self.note.clone();
        let after = |deeds: &[Deed], known: &BTreeSet<usize>| {
            let mut note = base.clone();
            known.iter().for_each(|&deed| note.apply(&deeds[deed]));
            note
        };
        for _ in 0..self.writer.rng.usize(2..10) {
            let (device, from) = (self.writer.rng.usize(..count), self.writer.rng.usize(..count * 3));
            if from < count && from != device {
                self.pull(device, from);
                known[device] = &known[device] | &known[from];
                if !self.is_right(self.shown(device), &after(&deeds, &known[device]))? {
                    return self.gather().and_then(|_| self.agree_on(base.clone()));
                }
            }
            let Some(act) = self.writer.act(&after(&deeds, &known[device])) else { continue };
            if act.decides.iter().all(|matter| *owners.entry(*matter).or_insert(device) == device) {
                known[device].insert(deeds.len());
                deeds.push(act.deed);
                self.save(device, &after(&deeds, &known[device]).text())?;
            }
        }
        let (shown, right) = (self.gather()?, after(&deeds, &(0..deeds.len()).collect()));
        self.is_right(shown, &right)?;
        self.agree_on(right)
    }

    /// A merge may decline and list the place, which is counted. It must never be wrong and say nothing.
    fn is_right(&mut self, shown: Shown, right: &Note) -> Result<bool, String> {
        let declines = !shown.versions.is_empty();
        (self.judged, self.listed) = (self.judged + 1, self.listed + usize::from(declines));
        oracle::judge_against(right, &shown)
            .map_err(|fault| format!("{}and should show\n{}", told(&fault, &shown), right.text()))?;
        if declines {
            self.story += &told("---- it declines", &shown);
        }
        Ok(!declines)
    }

    /// Each device does as it likes, and some save on top of a part of the merge.
    fn round_with_conflicts(&mut self) -> Verdict {
        let count = self.devices.len();
        let mut notes = vec![self.note.clone(); count];
        let (mut blocks, mut moved) = (vec![BTreeSet::new(); count], vec![BTreeSet::new(); count]);
        for _ in 0..self.writer.rng.usize(2..7) {
            let device = self.writer.rng.usize(..count);
            let Some(act) = self.writer.act(&notes[device]) else { continue };
            notes[device].apply(&act.deed);
            blocks[device].extend(act.blocks);
            if let Deed::Put { sentence, .. } = &act.deed {
                moved[device].insert(sentence.id);
            }
            self.save(device, &notes[device].text())?;
        }
        for _ in 0..self.writer.rng.usize(..3) {
            let [device, from] = [(); 2].map(|()| self.writer.rng.usize(..count));
            self.pull(device, from);
            let before = self.shown(device);
            // Nobody else touches the title, so no conflict may be about it.
            self.save(device, &before.text.replacen("# Title", "# Title.", 1))?;
            if self.shown(device).versions != before.versions {
                let after = self.shown(device).versions;
                return Err(told(&format!("a save elsewhere changed the conflicts\nto {after:#?}"), &before));
            }
        }
        let shown = self.gather()?;
        let sides = notes.iter().zip(blocks).zip(moved).map(|((note, blocks), moved)| Side { note, blocks, moved });
        oracle::judge(&self.note, &Vec::from_iter(sides), &shown).map_err(|fault| told(&fault, &shown))?;
        self.each_version_can_be_chosen()?;
        self.no_line_is_in_two_conflicts()?;
        self.any_choices_leave_a_sound_note(&notes)?;
        let chosen = notes.swap_remove(self.writer.rng.usize(..count));
        self.agree_on(chosen)
    }

    /// The note then has that version's lines, and has lost none outside the conflict.
    fn each_version_can_be_chosen(&self) -> Verdict {
        let (shown, unnumbered) = (self.shown(0), |line: &'_ str| line.replace(char::is_numeric, ""));
        for conflict in self.devices[0].conflicts() {
            let disputed = Vec::from_iter(conflict.versions.iter().flat_map(|it| it.text.lines()).map(unnumbered));
            for answer in &conflict.versions {
                let chosen = Finder::new(&shown.text).choosing([(&conflict, answer)]);
                let lines = BTreeSet::from_iter(chosen.lines().map(unnumbered));
                let others = shown.text.lines().map(unnumbered).filter(|line| !disputed.contains(line));
                if let Some(line) = answer.text.lines().map(unnumbered).chain(others).find(|it| !lines.contains(it)) {
                    return Err(told(&format!("a choice drops a line\n{line:?} for {:?}", answer.text), &shown));
                }
            }
        }
        Ok(())
    }

    /// Each conflict is decided by itself, so versions of different devices come together. A sentence that was both moved
    /// and edited within a paragraph may then stand in both its forms, which is counted.
    fn any_choices_leave_a_sound_note(&mut self, sides: &[Note]) -> Verdict {
        let (shown, conflicts) = (self.shown(0), self.devices[0].conflicts());
        let mut rng = fastrand::Rng::with_seed(self.saves);
        for _ in 0..conflicts.len() * 3 {
            let choices = Vec::from_iter(conflicts.iter().map(|it| (it, &it.versions[rng.usize(..it.versions.len())])));
            let decided = Finder::new(&shown.text).choosing(choices);
            oracle::judge_decided(sides, &decided)
                .map_err(|fault| told(&format!("{fault}\nin\n{decided}chosen"), &shown))?;
            self.choices_may_double |= oracle::has_a_word_twice(&decided);
        }
        Ok(())
    }

    fn no_line_is_in_two_conflicts(&self) -> Verdict {
        let (shown, mut disputed) = (self.shown(0), BTreeSet::new());
        let finder = Finder::new(&shown.text);
        let rows = self.devices[0].conflicts().into_iter().flat_map(|it| finder.find(&it).unwrap_or_default());
        let are_apart = rows.filter(|&row| !finder.line(row).is_empty()).all(|row| disputed.insert(row));
        are_apart.then_some(()).ok_or_else(|| told("a line is in two conflicts", &shown))
    }

    fn run(seed: u64) -> (Self, Verdict) {
        let mut writer = Writer::new(seed);
        let (devices, note) = (vec![Document::new(); writer.rng.usize(2..=5)], writer.note());
        let mut history = Self {
            writer,
            devices,
            note: note.clone(),
            saves: 0,
            story: String::new(),
            judged: 0,
            listed: 0,
            choices_may_double: false,
        };
        let verdict = history.agree_on(note).and_then(|()| history.round_with_one_result());
        let verdict = verdict.and_then(|()| history.round_with_conflicts());
        (history, verdict)
    }
}

fn told(fault: &str, shown: &Shown) -> String {
    format!("{fault}, in\n{}which lists {:#?}\n", shown.text, shown.versions)
}

#[test]
fn reshaped_histories_merge_rightly_or_list_the_place() {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (number("BRAIN_SIM_SEED", 0), number("BRAIN_SIM_HISTORIES", 100));
    let (mut failed, mut judged, mut listed, mut doubling) = (Vec::new(), 0, 0, 0);
    for seed in first..first + count {
        let (history, verdict) = History::run(seed);
        (judged, listed) = (judged + history.judged, listed + history.listed);
        doubling += u64::from(history.choices_may_double);
        if count == 1 {
            eprint!("{}", history.story);
        }
        if let Err(fault) = verdict {
            let told = if count == 1 { &fault } else { fault.lines().next().unwrap_or_default() };
            eprintln!("seed {seed}, after {} saves: {told}", history.saves);
            failed.push(seed);
        }
    }
    eprintln!("{listed} of {judged} merges with one right result list a conflict instead");
    eprintln!("{doubling} of {count} histories end in conflicts that some choices leave a word twice in");
    assert!(failed.is_empty(), "{} seeds failed; run one with BRAIN_SIM_SEED=N BRAIN_SIM_HISTORIES=1", failed.len());
    assert!(count < 100 || listed * 10 <= judged, "too many merges decline");
    assert!(count < 100 || doubling * 100 <= count, "too many choices double a word");
}
