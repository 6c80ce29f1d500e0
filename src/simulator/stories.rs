//! Single histories with a known right ending.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use proptest::prelude::*;
use prost::Message;

use super::device::{Device, devices};
use super::disk::Fault;
use super::network::meet;
use crate::conflict::ConflictKind;
use crate::note::{Author, Document, Edit, NoteId, NotePath, State, Version};
use crate::replica::{Arrival, Resume, Scope, Update};
use crate::store::Ledger;
use crate::sync::LinkSession;
use crate::sync::wire::{self, Frame, Hello, frame::Body};

pub const SHOP: &str = "# Shop\n\nSells tea.\n\nOpens at nine.\n";

pub fn path(path: &str) -> NotePath {
    NotePath::new(path).unwrap()
}

impl Device {
    pub fn save(&mut self, name: &str, text: &str) {
        self.clock.advance(20_000);
        self.disk.save(&path(name), text.into());
    }

    pub fn text(&self, name: &str) -> String {
        self.files().remove(name).unwrap_or_default()
    }

    pub fn meet(&mut self, other: &mut Self) {
        self.clock.advance(5000);
        assert!(meet([self, other]));
    }
}

pub fn with_shop<const N: usize>() -> [Device; N] {
    let mut all = devices(N, &mut Rng::with_seed(1));
    let (first, others) = all.split_first_mut().unwrap();
    first.save("Shop.md", SHOP);
    others.iter_mut().for_each(|other| first.meet(other));
    all.try_into().ok().unwrap()
}

#[test]
fn a_note_is_not_written_while_someone_types_in_it() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &SHOP.replace("tea", "coffee"));
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    assert!(meet([&mut laptop, &mut desktop]));
    assert_eq!((desktop.text("Shop.md"), desktop.replica().pending()), (SHOP.replace("nine", "ten"), 1));
    desktop.save("Shop.md", &SHOP.replace("nine", "ten sharp"));
    desktop.meet(&mut laptop);
    assert_eq!(desktop.text("Shop.md"), SHOP.replace("tea", "coffee").replace("nine", "ten sharp"));
}

#[test]
fn a_half_written_file_is_never_taken_in() {
    let [mut desktop, _] = with_shop();
    let sequence = desktop.replica().ledger().sequence;
    for partial in ["", "# Shop\n"] {
        desktop.save("Shop.md", partial);
        desktop.replica().refresh(Scope::Everything).unwrap();
        assert_eq!((desktop.replica().ledger().sequence, desktop.replica().pending()), (sequence, 1));
    }
    desktop.save("Shop.md", SHOP);
    assert!(desktop.refresh() && desktop.is_settled());
    assert_eq!(desktop.replica().ledger().sequence, sequence);
}

#[test]
fn a_save_that_the_watcher_missed_is_not_overwritten() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &SHOP.replace("tea", "coffee"));
    laptop.refresh();
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    let id = laptop.replica().notes().next().unwrap().0;
    desktop.replica().receive(&[laptop.replica().update_for(id, None).unwrap().unwrap()]).unwrap();
    assert_eq!(desktop.text("Shop.md"), SHOP.replace("nine", "ten"));
    desktop.clock.advance(5000);
    desktop.replica().refresh(Scope::Paths(&[])).unwrap();
    assert_eq!(desktop.text("Shop.md"), SHOP.replace("tea", "coffee").replace("nine", "ten"));
}

#[test]
fn a_note_that_is_renamed_and_unreadable_is_not_deleted() {
    let [mut desktop, mut laptop] = with_shop();
    let (bytes, stat) = desktop.disk.contents().files.remove("Shop.md").unwrap();
    desktop.disk.contents().files.insert(path("Store.md"), (vec![0; bytes.len()], stat));
    desktop.replica().refresh(Scope::Paths(&[path("Shop.md"), path("Store.md")])).unwrap();
    for _ in 0..3 {
        desktop.clock.advance(1000);
        desktop.replica().refresh(Scope::Paths(&[])).unwrap();
    }
    desktop.meet(&mut laptop);
    assert_eq!(laptop.text("Shop.md"), SHOP);
}

#[test]
fn a_download_is_stored_once_it_has_finished() {
    let [mut desktop, _] = with_shop();
    for megabytes in 1..5 {
        desktop.disk.save(&path("film.mp4"), vec![1; megabytes << 20]);
        desktop.clock.advance(300);
        desktop.replica().refresh(Scope::Everything).unwrap();
    }
    assert!(desktop.refresh());
    assert_eq!(desktop.replica().history().log(Some(&path("film.mp4")), 10).unwrap().len(), 1);
}

#[test]
fn a_file_that_is_renamed_after_a_kill_kept_it_from_being_removed_is_still_its_note() {
    for step in 0..20 {
        let [mut desktop, mut laptop, mut server] = with_shop();
        laptop.disk.contents().files.clear();
        server.save("Shop.md", &SHOP.replace("tea", "coffee"));
        desktop.disk.arm(Fault::Kill, step);
        laptop.clock.advance(20_000);
        meet([&mut laptop, &mut desktop]);
        desktop.disk.disarm();
        let Some(file) = desktop.disk.contents().files.remove(&path("Shop.md")) else { continue };
        desktop.disk.contents().files.insert(path("Store.md"), file);
        (0..2).for_each(|_| desktop.meet(&mut server));
        assert_eq!(Vec::from_iter(server.files().into_values()), [SHOP.replace("tea", "coffee")], "step {step}");
    }
}

#[test]
fn a_backup_from_just_after_a_failed_commit_is_known_as_old() {
    for step in 0..6 {
        let [mut desktop, mut laptop] = with_shop();
        desktop.save("Shop.md", &SHOP.replace("tea", "coffee"));
        desktop.disk.arm(Fault::Full, step);
        desktop.refresh();
        desktop.disk.disarm();
        desktop.save("Shop.md", SHOP);
        let backup = desktop.disk.back_up();
        desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
        desktop.refresh();
        desktop.disk.restore(backup);
        desktop.meet(&mut laptop);
        assert_eq!(laptop.text("Shop.md"), SHOP.replace("nine", "ten"), "step {step}");
    }
}

#[test]
fn every_fault_at_every_step_of_a_sync_heals() {
    for (fault, step) in
        [Fault::Kill, Fault::Error, Fault::Full].into_iter().flat_map(|fault| (0..45).map(move |step| (fault, step)))
    {
        let [mut desktop, mut laptop] = with_shop();
        laptop.save("Old.md", "To be renamed.\n");
        laptop.save("Gone.md", "To be deleted.\n");
        laptop.meet(&mut desktop);
        laptop.save("Shop.md", &SHOP.replace("tea", "coffee"));
        laptop.disk.contents().files.retain(|path, _| path.as_str() == "Shop.md");
        laptop.save("New.md", "To be renamed.\n");
        desktop.disk.arm(fault, step);
        meet([&mut laptop, &mut desktop]);
        desktop.disk.disarm();
        let typed = desktop.text("Shop.md").replace("nine", "ten");
        desktop.save("Shop.md", &typed);
        desktop.meet(&mut laptop);
        let expected = [
            ("New.md", "To be renamed.\n".to_owned()),
            ("Shop.md", SHOP.replace("tea", "coffee").replace("nine", "ten")),
        ];
        let expected = expected.map(|(name, text)| (path(name), text)).into();
        assert_eq!(
            [desktop.files(), laptop.files()],
            [&expected, &expected].map(Clone::clone),
            "{fault:?} at step {step}"
        );
    }
}

#[test]
fn a_slow_mass_deletion_trips_the_brake_and_all_of_it_comes_back() {
    let [mut desktop, mut laptop] = with_shop();
    (0..40).for_each(|number| desktop.save(&format!("{number}.md"), &format!("Note {number}\n")));
    desktop.meet(&mut laptop);
    let before = desktop.files();
    for number in 0..30 {
        desktop.disk.contents().files.remove(&path(&format!("{number}.md")));
        for _ in 0..2 {
            desktop.replica().refresh(Scope::Everything).unwrap();
            desktop.clock.advance(500);
        }
    }
    desktop.clock.advance(3_600_000);
    desktop.stop();
    desktop.replica().refresh(Scope::Everything).unwrap();
    assert!(desktop.replica().held().is_some_and(|reason| reason.starts_with("30 of 41 files")));
    assert_eq!(desktop.replica().resume(Resume::Restore).unwrap().files, 30);
    desktop.meet(&mut laptop);
    assert_eq!([desktop.files(), laptop.files()], [before.clone(), before]);
}

#[test]
fn a_step_that_panics_leaves_nothing_for_the_next_commit() {
    let [mut desktop, _] = with_shop();
    let before = desktop.replica().ledger().clone();
    let half_a_step = |ledger: &mut Ledger| {
        ledger.sequence += 100;
        panic!("halfway");
    };
    assert!(catch_unwind(AssertUnwindSafe(|| desktop.replica().edit_ledger(half_a_step))).is_err());
    assert_eq!(*desktop.replica().ledger(), before);
    desktop.refresh();
    assert_eq!(desktop.store.ledger().unwrap().sequence, before.sequence);
}

#[test]
fn what_a_cut_transfer_brought_is_written_when_its_timer_runs_out() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    desktop.refresh();
    let id = desktop.replica().notes().next().unwrap().0;
    laptop.replica().receive_part(&[desktop.replica().update_for(id, None).unwrap().unwrap()]).unwrap();
    let wait = laptop.replica().timers().next().unwrap() - laptop.replica().now();
    laptop.clock.advance(wait);
    laptop.replica().refresh(Scope::Paths(&[])).unwrap();
    assert_eq!((laptop.files(), laptop.replica().timers().next()), (desktop.files(), None));
}

#[test]
fn each_part_of_a_long_transfer_is_written_by_the_time_the_next_is_stored() {
    let [mut desktop, mut laptop] = with_shop();
    let updates = ["One.md", "Two.md"].map(|name| {
        desktop.save(name, "New.\n");
        desktop.refresh();
        let id = desktop.replica().notes().find(|(_, note)| note.path == path(name)).unwrap().0;
        desktop.replica().update_for(id, None).unwrap().unwrap()
    });
    updates.chunks(1).for_each(|part| drop(laptop.replica().receive_part(part).unwrap()));
    assert_eq!((laptop.text("One.md"), laptop.replica().pending()), ("New.\n".into(), 1));
    laptop.replica().caught_up().unwrap();
    assert_eq!(laptop.files(), desktop.files());
}

#[test]
fn a_damaged_document_comes_back_from_a_peer_and_stops_nothing() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.store.0.execute("UPDATE documents SET bytes = x'00'", []).unwrap();
    desktop.stop();
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    desktop.save("Other.md", "Goes through.\n");
    laptop.save("Shop.md", &SHOP.replace("tea", "coffee"));
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    assert_eq!(laptop.text("Other.md"), "Goes through.\n");
    assert_eq!(laptop.text("Shop.md"), SHOP.replace("tea", "coffee").replace("nine", "ten"));
}

#[test]
fn two_people_who_resolve_one_conflict_differently_lose_neither_line() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    laptop.save("Shop.md", &SHOP.replace("nine", "eight"));
    desktop.meet(&mut laptop);
    let id = desktop.replica().conflicts().unwrap()[0].id.clone();
    desktop.replica().resolve(&id, &crate::replica::Decision::Keep(1)).unwrap();
    laptop.replica().resolve(&id, &crate::replica::Decision::Keep(2)).unwrap();
    desktop.meet(&mut laptop);
    assert!(desktop.text("Shop.md").contains("ten") && desktop.text("Shop.md").contains("eight"));
    assert_eq!(laptop.replica().conflicts().unwrap()[0].kind, ConflictKind::Line);
}

#[test]
fn a_note_that_names_a_hidden_folder_is_never_written() {
    let [mut desktop, _] = with_shop();
    let mut document = Document::new();
    let edit = Edit {
        text: Some("x"),
        path: Some(&path(".git/hooks/post-merge")),
        state: Some(State::Text),
        ..Edit::default()
    };
    document.edit(Author { device: desktop.id.tag(), time: 0, actor: 1 }, edit).unwrap();
    let update = Update {
        id: NoteId([1; 16]),
        version: Version { epoch: 0, heads: document.heads().clone() },
        changes: document.save(),
    };
    assert!(matches!(desktop.replica().receive(&[update]).unwrap()[..], [Arrival::Stored]));
    assert_eq!(desktop.files().len(), 1);
}

#[test]
fn another_vault_or_protocol_is_refused_by_name() {
    let [mut desktop, laptop] = with_shop();
    let sound =
        Hello { protocol: 3, oldest_protocol: 1, vault: desktop.replica().ledger().vault.into(), introduction: None };
    let upgrade =
        [desktop.id, laptop.id].map(|id| format!("upgrade brain on {}", desktop.replica().roster().name(id.tag())));
    let mut greet = |hello: Hello| {
        let mut session = LinkSession::new(desktop.replica(), laptop.id, None);
        session.receive(desktop.replica(), Frame { body: Some(Body::Hello(hello)) }).map_err(|error| error.to_string())
    };
    assert!(greet(Hello { vault: vec![9; 16], ..sound.clone() }).unwrap_err().contains("different vaults"));
    assert!(greet(Hello { protocol: 4, oldest_protocol: 4, ..sound.clone() }).unwrap_err().ends_with(&upgrade[0]));
    assert!(greet(Hello { protocol: 2, ..sound.clone() }).unwrap_err().ends_with(&upgrade[1]));
    assert!(greet(Hello { protocol: 4, ..sound }).is_ok(), "a later release that still speaks ours");
}

proptest! {
    #![proptest_config(crate::seeded_cases(256))]

    #[test]
    fn mangled_frames_never_panic_or_change_a_file(pick in 0..100usize, flips in prop::collection::vec((0..2000usize, any::<u8>()), 1..4)) {
        let [mut desktop, laptop] = with_shop();
        let id = desktop.replica().notes().next().unwrap().0;
        let version = wire::NoteVersion::new(id, &Version::default());
        let range = wire::BlobRange { hash: vec![1; 32], offset: u64::MAX, length: u64::MAX };
        let bodies = [
            Body::Notes(wire::Notes { updates: vec![desktop.replica().update_for(id, None).unwrap().unwrap().into()] }),
            Body::Roster(desktop.replica().roster().into()),
            Body::Check(wire::Check { digest: vec![0; 16], ..Default::default() }),
            Body::Verdict(wire::Verdict { digest: vec![0; 16], buckets: vec![1; 256], ..Default::default() }),
            Body::Versions(wire::Versions { buckets: vec![id.0[0]], versions: vec![version.clone()] }),
            Body::Want(wire::Want { known: Some(version), damaged: false }),
            Body::Piece(wire::Piece { range: Some(range.clone()), bytes: vec![1], absent: false }),
            Body::Fetch(range),
        ];
        let mut bytes = Frame { body: Some(bodies[pick % bodies.len()].clone()) }.encode_to_vec();
        for (at, byte) in flips {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        let (replica, mut session) = (desktop.replica(), LinkSession::default());
        session.peer = laptop.id;
        let hello = LinkSession::new(replica, laptop.id, None).transmit(replica).unwrap().unwrap();
        session.receive(replica, hello).unwrap();
        session.start_round(false);
        session.transmit(replica).unwrap();
        if wire::decode(&bytes).and_then(|frame| session.receive(replica, frame)).is_ok() {
            while let Ok(Some(_)) = session.transmit(replica) {}
        }
        prop_assert_eq!(desktop.text("Shop.md"), SHOP);
    }
}
