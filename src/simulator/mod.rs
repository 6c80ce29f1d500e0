//! Seeded histories that drive the real `replica`, `sync` and `mailbox` code on a disk and clock of their own.
//!
//! `BRAIN_SIM_HISTORIES=100000` runs more, and `BRAIN_SIM_SEED=N` starts at that seed. With one history it is narrated.

mod bad_days;
mod buffer;
mod device;
mod disk;
mod drive;
mod episodes;
mod filing;
mod network;
mod old_texts;
mod oracle;
mod person;
mod purges;
mod rare_histories;
mod recovery;
mod reshaping;
mod resting;
mod stories;
mod two_notes;
mod two_roots;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use self::device::{Device, devices};
use self::disk::Fault;
use self::network::{Network, meet};
use self::oracle::Oracle;

/// A thread gives up after this many failed histories.
const MAX_FAILURES: usize = 20;

fn run(seed: u64, narrate: bool) {
    let mut rng = Rng::with_seed(seed);
    let mut devices = devices([2, 2, 3, 3, 3, 4, 5][rng.usize(..7)], &mut rng);
    let (mut oracle, mut network) = (Oracle::new(devices.len(), narrate), Network::default());
    let [faults, mail, purges] = [3, 20, 10].map(|one_in| rng.u8(..one_in) == 0);
    for _ in 0..rng.usize(1..4) {
        person::create(&mut devices[0], &mut oracle, &mut rng);
    }
    for other in 1..devices.len() {
        complete_meeting(pair(&mut devices, 0, other), &mut oracle);
    }
    let (steps, mut backup) = (rng.usize(5..26), None);
    // Each of these comes at most once, in about one history of five.
    let [old_buffer_at, accident_at, backup_at] = [(); 3].map(|()| rng.usize(..steps * 5));
    for step in 0..steps {
        let one = rng.usize(..devices.len());
        let other = (one + rng.usize(1..devices.len())) % devices.len();
        if step == old_buffer_at {
            episodes::old_buffer(pair(&mut devices, one, other), &mut oracle, &mut rng);
        }
        if step == accident_at {
            episodes::accident(pair(&mut devices, one, other), &mut oracle, &mut rng);
        }
        if step == backup_at {
            backup = episodes::back_up(&mut devices[one], &oracle).map(|backup| (one, backup));
        } else if let Some((owner, backup)) = backup.take_if(|_| rng.u8(..6) == 0) {
            episodes::restore(&mut devices[owner], backup, &mut oracle);
        }
        if faults && rng.u8(..4) == 0 {
            let fault = [Fault::Kill, Fault::Error, Fault::Full][rng.usize(..3)];
            oracle.tell(|| format!("{one} will meet {fault:?}"));
            devices[one].disk.arm(fault, rng.usize(..25));
        }
        match rng.u8(..20) {
            0..=10 => person::act(&mut devices, one, other, &mut oracle, &mut rng),
            11..=13 if mail => {
                oracle.tell(|| format!("{one} exchanges mail"));
                network.exchange_mail(&mut devices[one], &mut rng);
            }
            11..=14 => _ = complete_meeting(pair(&mut devices, one, other), &mut oracle),
            15..=17 => {
                oracle.tell(|| format!("{one} meets {other} until the link is cut"));
                network.cut_meeting(pair(&mut devices, one, other), &mut rng);
            }
            18 if purges => person::purge(&mut devices[one], &mut oracle, &mut rng),
            _ => {
                oracle.tell(|| format!("{one} gets an old frame"));
                network.deliver_late(&mut devices[one], &mut rng);
            }
        }
        devices[one].clock.advance(rng.i64(0..3000));
    }
    devices.iter_mut().for_each(|device| device.disk.disarm());
    settle(&mut devices, mail.then_some(&mut network));
    oracle.judge(&mut devices);
}

fn pair(devices: &mut [Device], one: usize, other: usize) -> [&mut Device; 2] {
    devices.get_disjoint_mut([one, other]).unwrap()
}

fn meet_two_of(devices: &mut [Device], one: usize, other: usize) {
    let [one, other] = pair(devices, one, other);
    one.meet(other);
}

/// Tells whether the two came level, with nothing left to write.
fn complete_meeting([one, other]: [&mut Device; 2], oracle: &mut Oracle) -> bool {
    oracle.tell(|| format!("{} meets {}", one.number, other.number));
    let is_complete = meet([one, other]) && one.is_settled() && other.is_settled();
    if is_complete {
        oracle.met(one.number, other.number);
        oracle.check_shape(one);
    }
    is_complete
}

/// With no more edits or faults every device must come to hold the same, and then do nothing.
fn settle(devices: &mut [Device], mut mail: Option<&mut Network>) {
    for _ in 0..12 {
        let before: Vec<_> = devices.iter_mut().map(Device::activity).collect();
        devices[0].clock.advance(70_000);
        for at in 0..devices.len() {
            devices[at].refresh();
            match &mut mail {
                Some(network) => network.exchange_sound_mail(&mut devices[at]),
                None => assert!(meet(pair(devices, at, (at + 1) % devices.len())), "a sound link did not come level"),
            }
        }
        let digests: Vec<_> = devices.iter_mut().map(|device| device.replica().digest()).collect();
        let is_level = digests.iter().all(|digest| *digest == digests[0]) && devices.iter_mut().all(Device::is_settled);
        if is_level && before == devices.iter_mut().map(Device::activity).collect::<Vec<_>>() {
            return;
        }
    }
    panic!("the devices never go quiet: {:#?}", devices.iter_mut().map(Device::describe).collect::<Vec<_>>());
}

#[test]
fn random_histories_lose_double_and_invent_nothing() {
    run_many(100, run);
}

fn run_many(usual_count: u64, run: fn(u64, bool)) {
    let number = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, count) = (number("BRAIN_SIM_SEED", 0), number("BRAIN_SIM_HISTORIES", usual_count));
    let next = AtomicU64::new(first);
    let work = || {
        let seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < first + count);
        let fails = |seed: &u64| {
            catch_unwind(AssertUnwindSafe(|| run(*seed, count == 1)))
                .inspect_err(|_| eprintln!("seed {seed} failed"))
                .is_err()
        };
        seeds.filter(fails).take(MAX_FAILURES).collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let failed: Vec<u64> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}; run one with BRAIN_SIM_SEED=N BRAIN_SIM_HISTORIES=1");
}
