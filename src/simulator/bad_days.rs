//! Histories in which computers are lost, recovered and removed while a cloud drive is still delivering their files.
//!
//! Whatever a finished visit has put in the copy must come back once the drive has caught up.

use fastrand::Rng;

use super::device::{Device, KEYS, devices};
use super::drive::{Cloud, LocalFolder};
use super::network::visit;
use super::run_many;
use crate::mailbox::copy::{Care, Copies, Key, Reading, shut_out, take_over};
use crate::mailbox::{Direct, SealedFolder};
use crate::note::NotePath;
use crate::store::{Member, RecoveryKey};
use crate::sync::public_half;
use crate::sync::wire::Introduction;

const PLACE: &str = "drive";

struct Computer {
    device: Device,
    folder: LocalFolder,
    introduction: Option<Introduction>,
    is_lost: bool,
    /// The words that were written on it, and are not known to be in the copy yet.
    uncopied: Vec<String>,
}

struct History {
    rng: Rng,
    key: Key,
    cloud: Cloud,
    computers: Vec<Computer>,
    words: usize,
    promised: Vec<String>,
    narrate: bool,
}

impl History {
    fn tell(&self, what: impl FnOnce() -> String) {
        if self.narrate {
            eprintln!("{}", what());
        }
    }

    /// A line in a note of its own or in another's, or an attachment.
    fn write(&mut self, at: usize) {
        self.words += 1;
        let (word, computer) = (format!("w{}x", self.words), &mut self.computers[at]);
        let notes = computer.device.files().into_iter().filter(|(path, _)| path.name().ends_with(".md"));
        let (path, text) = match (self.rng.u8(..4), self.rng.choice(notes.collect::<Vec<_>>())) {
            (0, _) => (NotePath::join("", &format!("{word}.png")).unwrap(), String::from("\0")),
            (1, Some(note)) => note,
            _ => (NotePath::join("", &format!("{word}.md")).unwrap(), String::new()),
        };
        computer.device.disk.save(&path, format!("{text}- {word}\n").into());
        computer.device.clock.advance(5000);
        computer.uncopied.push(word.clone());
        self.tell(|| format!("{at} writes {word} in {path}"));
    }

    fn visit(&mut self, at: usize, calls: usize) {
        let Computer { device, folder, introduction, uncopied, .. } = &mut self.computers[at];
        let (vault, key) = (device.replica().ledger().vault, KEYS[device.number].clone());
        let place = SealedFolder { dirs: vec![folder.path().into()], vault, key, introduction: introduction.clone() };
        let is_copied = visit(device, &place, Care::Usual, calls);
        self.cloud.upload(folder);
        if is_copied {
            self.promised.append(uncopied);
        }
        self.tell(|| format!("{at} visits for {calls} calls; copied: {is_copied}"));
    }

    fn deliver(&mut self, at: usize) {
        let chance = [30, 70, 90, 100][self.rng.usize(..4)];
        self.cloud.deliver(&mut self.computers[at].folder, chance, &mut self.rng);
        self.tell(|| format!("{at} gets {chance}% of what is due"));
    }

    /// As `brain recover` does. `None` if too little has arrived, or the user would be asked whom to trust.
    fn recover(&mut self, chance: u8, replaced: Option<usize>) -> Option<(Computer, Reading)> {
        let (mut folder, number) = (LocalFolder::new(), self.computers.len());
        self.cloud.deliver(&mut folder, chance, &mut self.rng);
        let (id, clock) = (public_half(&KEYS[number]), self.computers[0].device.clock.clone());
        let mut reader = devices(1, &mut self.rng).remove(0);
        let io = Direct::new(reader.replica());
        let mut copies =
            Direct::finish(Copies::find(&io, &[folder.path().into()], &Default::default(), &self.key)).ok()?;
        let [side] = &copies.sides().unwrap()[..] else { return None };
        let mut roster = side.roster.clone();
        Direct::finish(copies.trust(&roster, None)).ok()?;
        roster.members.insert(id, Member { stamp: 1, name: format!("device{number}"), ..Member::default() });
        let mut device = Device::recovering(number, &roster, clock, &mut self.rng);
        let reading = Direct::finish(copies.read_into(&Direct::new(device.replica()), true)).unwrap();
        device.replica().caught_up().unwrap();
        let gone = replaced.map(|lost| self.computers[lost].device.id).filter(|lost| roster.admits(*lost));
        let gone = Vec::from_iter(gone.map(|lost| (lost, copies.written_by(lost))));
        take_over(device.replica(), PLACE, &reading, &gone, None).unwrap();
        self.tell(|| format!("{number} recovers from {chance}%, replacing {replaced:?}: {:?}", reading.records));
        let introduction = Some(Introduction::of(id, &self.key.secret()));
        Some((Computer { device, folder, introduction, is_lost: false, uncopied: Vec::new() }, reading))
    }

    fn pick(&mut self, is_lost: bool) -> Option<usize> {
        let numbers = (0..self.computers.len()).filter(|&at| self.computers[at].is_lost == is_lost);
        self.rng.choice(numbers.collect::<Vec<_>>())
    }

    fn step(&mut self) {
        self.computers[0].device.clock.advance(60_000);
        let (alive, lost) = (self.pick(false), self.pick(true));
        match (self.rng.u8(..20), alive, lost) {
            (0..=6, Some(at), _) => {
                self.write(at);
                self.visit(at, usize::MAX);
            }
            (7..=9, Some(at), _) => self.deliver(at),
            (10..=12, Some(at), _) => {
                self.deliver(at);
                let calls = if self.rng.u8(..4) == 0 { self.rng.usize(..60) } else { usize::MAX };
                self.visit(at, calls);
            }
            (13 | 14, Some(at), _) => {
                self.computers[at].is_lost = true;
                self.tell(|| format!("{at} is lost"));
            }
            (15 | 16, Some(at), Some(lost)) => {
                let (lost_id, replica) = (self.computers[lost].device.id, self.computers[at].device.replica());
                if replica.roster().admits(lost_id) {
                    shut_out(replica, lost_id, false).unwrap();
                    self.tell(|| format!("{at} removes {lost}"));
                    self.visit(at, usize::MAX);
                }
            }
            _ if self.computers.len() + 1 < KEYS.len() => {
                let (chance, replaced) = ([60, 90, 100][self.rng.usize(..3)], lost.filter(|_| self.rng.bool()));
                if let Some((computer, _)) = self.recover(chance, replaced) {
                    self.computers.push(computer);
                    self.visit(self.computers.len() - 1, usize::MAX);
                }
            }
            _ => {}
        }
    }
}

fn run(seed: u64, narrate: bool) {
    let (mut rng, key) = (Rng::with_seed(seed), Key::generate());
    let computer = |mut device: Device| {
        let made = RecoveryKey { stamp: 0, made_on: public_half(&KEYS[0]) };
        device.replica().edit_roster(|roster| _ = roster.recovery_keys.insert(key.public(), made)).unwrap();
        Computer { device, folder: LocalFolder::new(), introduction: None, is_lost: false, uncopied: Vec::new() }
    };
    let computers = devices(rng.usize(1..4), &mut rng).into_iter().map(computer).collect();
    let mut history = History { rng, key, cloud: Cloud::default(), computers, words: 0, promised: Vec::new(), narrate };
    history.write(0);
    history.visit(0, usize::MAX);
    for _ in 0..history.rng.usize(5..30) {
        history.step();
    }

    let (last, reading) = history.recover(100, None).expect("the whole copy is refused, or a theft is suspected");
    let text = String::from_iter(last.device.files().into_values());
    let lost = Vec::from_iter(history.promised.iter().filter(|word| !text.contains(*word)));
    assert!(lost.is_empty(), "{lost:?} had been copied, and did not come back");
    assert!(reading.shortfall.passed_over.is_empty(), "a part was passed over, though no computer was stolen");
}

#[test]
fn late_histories_lose_nothing_that_was_copied() {
    run_many(40, run);
}
