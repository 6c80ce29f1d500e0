//! Seeded histories in which two to five devices reshape and edit one note. They drive documents, with no disk or link.
//!
//! `BRAIN_SIM_HISTORIES` and `BRAIN_SIM_SEED` work as they do for the whole simulator.

mod model;
mod oracle;
mod writer;

use std::collections::{BTreeSet, HashMap};

use self::model::{Deed, Note};
use self::oracle::Side;
use self::writer::Writer;
use crate::note::{Author, DeviceTag, Document, Edit, Meta};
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

    fn shown(&self, device: usize) -> (String, String) {
        let versions = self.devices[device].conflicts().into_iter().flat_map(|dispute| dispute.versions);
        (self.devices[device].text(), versions.map(|answer| answer.text + "\n").collect())
    }

    /// Two devices get all changes, in opposite orders, and must show the same.
    fn gather(&mut self) -> Result<(String, String), String> {
        let last = self.devices.len() - 1;
        (1..=last).for_each(|from| self.pull(0, from));
        (0..last).rev().for_each(|from| self.pull(last, from));
        let shown = self.shown(0);
        (shown == self.shown(last)).then_some(shown).ok_or("two devices differ".into())
    }

    /// One device decides every conflict by saving `note`, and all go on from there.
    fn agree_on(&mut self, note: Note) -> Verdict {
        self.save(0, &note.text())?;
        while let Some(dispute) = self.devices[0].conflicts().pop() {
            self.saves += 1;
            let author = Author { device: DeviceTag::default(), time: self.saves.cast_signed(), actor: self.saves };
            let (text, open) = (note.text(), self.devices[0].conflicts().len());
            self.devices[0]
                .edit(
                    author,
                    Edit {
                        text: Some(&text),
                        meta: Meta { closes: vec![dispute.id()], ..Meta::default() },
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
    fn is_right(&mut self, (text, listed): (String, String), right: &Note) -> Result<bool, String> {
        let is_exact = oracle::is_exact(&text, right);
        (self.judged, self.listed) = (self.judged + 1, self.listed + usize::from(!listed.is_empty()));
        if !is_exact && listed.is_empty() {
            return Err(format!("it shows\n{text}and should show\n{}", right.text()));
        }
        if !listed.is_empty() {
            self.story += &format!("---- it declines, with\n{text}which lists\n{listed}");
        }
        Ok(listed.is_empty())
    }

    /// Each device does as it likes, and some save on top of a part of the merge.
    fn round_with_conflicts(&mut self) -> Verdict {
        let count = self.devices.len();
        let (mut notes, mut blocks) = (vec![self.note.clone(); count], vec![BTreeSet::new(); count]);
        for _ in 0..self.writer.rng.usize(2..7) {
            let device = self.writer.rng.usize(..count);
            let Some(act) = self.writer.act(&notes[device]) else { continue };
            notes[device].apply(&act.deed);
            blocks[device].extend(act.blocks);
            self.save(device, &notes[device].text())?;
        }
        for _ in 0..self.writer.rng.usize(..3) {
            let [device, from] = [(); 2].map(|()| self.writer.rng.usize(..count));
            self.pull(device, from);
            let (text, listed) = self.shown(device);
            // An edit of a listed line would decide its conflict.
            if listed.contains("End") {
                continue;
            }
            self.save(device, &text.replacen("# End", "# End.", 1))?;
            if self.shown(device).1.is_empty() && !listed.is_empty() {
                return Err(format!("a save elsewhere ended the conflict over\n{listed}"));
            }
        }
        let (text, listed) = self.gather()?;
        let sides = Vec::from_iter(notes.iter().zip(blocks).map(|(note, blocks)| Side { note, blocks }));
        oracle::judge(&self.note, &sides, &text, &listed)
            .map_err(|fault| format!("{fault} in\n{text}which lists\n{listed}"))?;
        let chosen = notes.swap_remove(self.writer.rng.usize(..count));
        self.agree_on(chosen)
    }

    fn run(seed: u64) -> (Self, Verdict) {
        let mut writer = Writer::new(seed);
        let (devices, note) = (vec![Document::new(); writer.rng.usize(2..=5)], writer.note());
        let mut history =
            Self { writer, devices, note: note.clone(), saves: 0, story: String::new(), judged: 0, listed: 0 };
        let verdict = history.agree_on(note).and_then(|()| history.round_with_one_result());
        let verdict = verdict.and_then(|()| history.round_with_conflicts());
        (history, verdict)
    }
}

#[test]
fn reshaped_histories_merge_rightly_or_list_the_place() {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (number("BRAIN_SIM_SEED", 0), number("BRAIN_SIM_HISTORIES", 100));
    let (mut failed, mut judged, mut listed) = (Vec::new(), 0, 0);
    for seed in first..first + count {
        let (history, verdict) = History::run(seed);
        (judged, listed) = (judged + history.judged, listed + history.listed);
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
    assert!(failed.is_empty(), "{} seeds failed; run one with BRAIN_SIM_SEED=N BRAIN_SIM_HISTORIES=1", failed.len());
    assert!(count < 100 || listed * 10 <= judged, "too many merges decline");
}

/// Each needs a step of the merge or of its audit that a hundred histories seldom reach.
#[test]
fn rare_reshapings_merge_rightly() {
    for seed in [
        473, 920, 963, 1045, 1169, 1184, 1536, 1703, 1962, 2123, 2716, 3297, 3487, 6065, 6122, 6806, 7306, 7359, 9022,
        11938, 13137, 18551, 19795, 24326, 24986, 27548, 31148, 33646, 44364, 56571, 90556, 95683, 97970,
    ] {
        assert_eq!(History::run(seed).1, Ok(()), "seed {seed}");
    }
}
