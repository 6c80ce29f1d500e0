//! A device that was left at rest starts without its index, and still misses nothing.

use super::device::Device;
use super::stories::{SHOP, path, with_shop};

/// Both have looked at their files once those were old enough to trust, and have stopped.
fn at_rest() -> [Device; 2] {
    with_shop().map(|mut device: Device| {
        device.clock.advance(20_000);
        assert!(device.refresh());
        device.stop();
        assert!(device.store.at_rest().unwrap().is_some());
        device
    })
}

#[test]
fn a_round_with_nothing_to_do_reads_no_note_or_record() {
    let [mut desktop, mut laptop] = at_rest();
    desktop.store.0.execute("UPDATE notes SET state = 'unreadable'", []).unwrap();
    desktop.meet(&mut laptop);
    let status = desktop.replica().status("".into(), |_| false).unwrap();
    assert_eq!((status.files, status.pending, status.peers[0].waiting), (1, 0, false));
    let error = desktop.replica().read_index().unwrap_err();
    assert!(error.to_string().contains("brain doctor --rebuild"), "{error:#}");
}

#[test]
fn whatever_was_done_to_the_folder_at_rest_reaches_the_peer() {
    let deeds: [fn(&mut Device); 4] = [
        |device| device.save("Shop.md", &SHOP.replace("tea", "jam")),
        |device| device.save("Stock.md", "Ten boxes.\n"),
        |device| drop(device.disk.contents().files.remove(&path("Shop.md"))),
        |device| {
            let files = &mut device.disk.contents().files;
            let file = files.remove(&path("Shop.md")).unwrap();
            files.insert(path("Store.md"), file);
        },
    ];
    for deed in deeds {
        let [mut desktop, mut laptop] = at_rest();
        deed(&mut desktop);
        let expected = desktop.files();
        assert_ne!(expected, laptop.files());
        laptop.meet(&mut desktop);
        assert_eq!((desktop.files(), laptop.files()), (expected.clone(), expected));
    }
}

#[test]
fn a_store_is_not_at_rest_while_a_file_could_change_unseen() {
    let [mut desktop, _] = at_rest();
    desktop.save("Shop.md", &SHOP.replace("tea", "jam"));
    assert!(desktop.refresh());
    assert_eq!(desktop.store.at_rest().unwrap(), None);
}
