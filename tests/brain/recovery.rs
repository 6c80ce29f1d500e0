//! A vault comes back from its mailbox and its recovery key.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::{Value, json};

use crate::rig::{Device, SHOP, files_holding, meet, paired, read_tree, succeeded, utf8};

fn alone() -> Device {
    let desktop = Device::new("desktop");
    desktop.write("Shop.md", SHOP);
    desktop.init();
    desktop
}

fn folder_for(devices: &[&Device]) -> PathBuf {
    let place = devices[0].home.join("mailbox");
    fs::create_dir(&place).unwrap();
    devices.iter().for_each(|device| drop(device.run(&["mailbox", "add", utf8(&place)])));
    place
}

fn remote_for(device: &Device) -> String {
    let remote = device.home.join("remote.git");
    device.git(&["init", "--bare", utf8(&remote)]);
    let url = format!("file://{}", utf8(&remote).replace('\\', "/"));
    device.run(&["mailbox", "add", &url]);
    url
}

fn create_key(device: &Device) -> String {
    device.json(&["recovery", "create"])["key"].as_str().unwrap().to_owned()
}

fn mail(devices: &[&Device]) {
    devices.iter().for_each(|device| drop(device.record()));
}

fn try_recovering(new: &Device, place: &str, key: &str, more: &[&str]) -> Output {
    let args = ["recover", "--from", place, "--vault", utf8(&new.vault), "--name", &new.name, "--json"];
    new.try_with_input(&[&args, more].concat(), &format!("{key}\r\n"))
}

fn recovered(name: &str, place: &str, key: &str) -> Device {
    let new = Device::new(name);
    succeeded(try_recovering(&new, place, key, &[]));
    new
}

fn refusal(new: &Device, place: &str, key: &str) -> String {
    let output = try_recovering(new, place, key, &[]);
    assert!(output.status.code() == Some(1) && new.files().is_empty() && !new.state.exists(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The subfolders that hold recovery copies, the largest first.
fn copies(place: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(place.join("brain-mailbox")).unwrap().map(|entry| entry.unwrap().path());
    let mut copies: Vec<_> = folders.filter(|folder| folder.file_name().unwrap().len() > 32).collect();
    copies.sort_by_key(|folder| std::cmp::Reverse(size(folder)));
    copies
}

fn size(folder: &Path) -> usize {
    read_tree(folder).values().map(Vec::len).sum()
}

fn noise(seed: u64, lines: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..lines).map(|_| (0..70).map(|_| rng.alphanumeric()).chain(['\n']).collect::<String>()).collect()
}

fn device_names(device: &Device) -> Value {
    device.json(&["devices"]).as_array().unwrap().iter().map(|device| device["name"].clone()).collect()
}

#[test]
fn all_returns_with_the_edit_that_only_the_laptop_made() {
    let (desktop, laptop) = paired();
    desktop.write("scan.png", [b"\0".as_slice(), noise(1, 70_000).as_bytes()].concat());
    desktop.write("empty.png", "");
    desktop.write("Gone.md", "Deleted, and still in the history.\n");
    let (place, key) = (folder_for(&[&desktop, &laptop]), create_key(&desktop));
    fs::remove_file(desktop.vault.join("Gone.md")).unwrap();
    mail(&[&desktop, &laptop]);
    laptop.write("Shop.md", SHOP.replace("tea", "marmalade"));
    assert_eq!(laptop.json(&["status"])["recovery"]["current"], false);
    assert_eq!(laptop.record()["recovery"]["current"], true);

    let [whole, rest] = &copies(&place)[..] else { panic!("{:?}", copies(&place)) };
    assert!(size(whole) > 4_900_000 && size(rest) < 10_000);
    for secret in ["marmalade", "Shop.md", "laptop", &noise(1, 1)] {
        assert_eq!(files_holding(&place, secret), [""; 0]);
    }
    assert_eq!(files_holding(&desktop.home, &key), [""; 0]);
    let new = recovered("new", utf8(&place), &key.to_lowercase());
    assert_eq!(new.files(), laptop.files());
    assert_eq!(new.json(&["log", "Shop.md"]), laptop.json(&["log", "Shop.md"]));
    new.run(&["restore", "Gone.md"]);
    assert_eq!(new.text("Gone.md"), "Deleted, and still in the history.\n");
}

#[test]
fn a_recovered_computer_is_accepted_by_mail_and_replaces_its_namesake() {
    let (desktop, laptop) = paired();
    let (url, key) = (remote_for(&desktop), create_key(&desktop));
    laptop.run(&["mailbox", "add", &url]);
    laptop.write("Evening.md", "written just before the theft\n");
    laptop.record();
    let new = recovered("laptop", &url, &key);
    laptop.write("Intruder.md", "after the theft\n");
    laptop.record();
    desktop.record();
    assert_eq!(desktop.files(), new.files());
    assert_eq!((device_names(&desktop), desktop.text("Intruder.md")), (json!(["desktop", "laptop"]), String::new()));
    new.write("Shop.md", SHOP.replace("nine", "ten"));
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    mail(&[&new, &desktop, &new, &desktop]);
    assert_eq!(desktop.text("Shop.md"), SHOP.replace("nine", "ten").replace("tea", "coffee"));
    assert_eq!(recovered("third", &url, &key).files(), desktop.files());
}

#[test]
fn a_recovered_computer_is_accepted_over_a_direct_link() {
    let (desktop, _laptop) = paired();
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let new = recovered("new", utf8(&place), &key);
    desktop.run(&["mailbox", "remove"]);
    meet(&desktop, &new);
    assert_eq!(device_names(&desktop), json!(["desktop", "laptop", "new"]));
    assert_eq!(new.json(&["status"])["problems"], json!([]));
}

#[test]
fn a_wrong_key_or_place_is_named_and_leaves_nothing() {
    let (desktop, other, new) = (alone(), alone(), Device::new("new"));
    assert!(desktop.fail(&["recovery", "create"]).contains("brain mailbox add"));
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let (_, foreign) = (folder_for(&[&other]), create_key(&other));
    let typo = format!("{}{}", &key[..key.len() - 1], if key.ends_with('2') { '3' } else { '2' });
    assert!(refusal(&new, utf8(&place), &typo).contains("mistyped"));
    assert!(refusal(&new, utf8(&place), "").contains("32 characters"));
    assert!(refusal(&new, utf8(&place), &foreign).contains("no copy for this key"));
    assert!(refusal(&new, utf8(&desktop.vault), &key).contains("holds no mail"));
    assert!(refusal(&new, utf8(&place.join("unplugged")), &key).contains("connected"));
    assert_eq!(recovered("new", utf8(&place.join("brain-mailbox")), &key).files(), desktop.files());
}

#[test]
fn a_new_key_replaces_the_old_and_its_copies() {
    let (desktop, laptop) = paired();
    let (place, url, old) = (folder_for(&[&desktop, &laptop]), remote_for(&desktop), create_key(&desktop));
    mail(&[&laptop, &laptop]);
    let key = create_key(&desktop);
    for place in [utf8(&place), &url] {
        assert!(refusal(&Device::new("new"), place, &old).contains("a newer one replaced it"));
    }
    laptop.write("Late.md", "under the new key\n");
    laptop.record();
    assert_eq!(recovered("new", &url, &key).files(), laptop.files());
}

#[test]
fn purged_text_and_a_removed_devices_later_mail_stay_away() {
    let (desktop, laptop) = paired();
    laptop.write("Safe.md", "The safe opens with walrus.\nIt is in the hall.\n");
    let (place, key) = (folder_for(&[&desktop, &laptop]), create_key(&laptop));
    mail(&[&desktop, &laptop]);
    // The whole copy is the laptop's, and it has not heard of the purge.

    desktop.run_with_input(&["purge", "--text"], "walrus");
    let new = recovered("new", utf8(&place), &key);
    assert_eq!((new.files(), files_holding(&new.home, "walrus")), (desktop.files(), Vec::new()));

    desktop.run(&["devices", "remove", "laptop"]);
    laptop.write("Intruder.md", "after the theft\n");
    assert!(laptop.run(&["sync", "--once", "--timeout", "100ms"]).contains("has removed this device"));
    let newer = recovered("newer", utf8(&place), &key);
    assert_eq!((newer.files(), files_holding(&newer.home, "walrus")), (desktop.files(), Vec::new()));
}

#[test]
fn of_two_devices_that_removed_each_other_the_user_picks_one() {
    let (desktop, laptop) = paired();
    let (place, key) = (folder_for(&[&desktop, &laptop]), create_key(&desktop));
    laptop.record();
    desktop.run(&["devices", "remove", "laptop", "--discard-mail"]);
    laptop.write("Intruder.md", "after the theft\n");
    laptop.run(&["devices", "remove", "desktop", "--discard-mail"]);
    let new = Device::new("new");
    let asked = refusal(&new, utf8(&place), &key);
    assert!(asked.contains("desktop wrote") && asked.contains("laptop wrote") && asked.contains("--trust"), "{asked}");
    succeeded(try_recovering(&new, utf8(&place), &key, &["--trust", "Desktop"]));
    assert_eq!((new.files(), device_names(&new)), (desktop.files(), json!(["new", "desktop"])));
}

#[test]
fn whichever_file_is_lost_it_is_named_and_all_else_returns() {
    let desktop = alone();
    (0..8).for_each(|number| desktop.write(&format!("{number}.md"), noise(number, 900)));
    desktop.write("scan.png", b"\0scan");
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let (copy, mut lost_files) = (copies(&place).remove(0), 0);
    for (number, (name, bytes)) in read_tree(&copy).into_iter().enumerate() {
        // Each try gets a mailbox of its own, since a recovered computer writes to it.
        let new = Device::new("desktop");
        let broken = new.home.join("place/brain-mailbox").join(copy.file_name().unwrap());
        fs::create_dir_all(&broken).unwrap();
        read_tree(&copy).into_iter().for_each(|(name, bytes)| fs::write(broken.join(name), bytes).unwrap());
        match number % 2 {
            0 => fs::remove_file(broken.join(&name)).unwrap(),
            _ => fs::write(broken.join(&name), &bytes[..bytes.len() - 1]).unwrap(),
        }

        let output = try_recovering(&new, utf8(&new.home.join("place")), &key, &[]);
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["damaged"][0]["path"].as_str().unwrap().ends_with(&name), "{report}");
        let mut expected = desktop.files();
        let missing = report["missing"].as_array().unwrap();
        missing.iter().for_each(|path| drop(expected.remove(path.as_str().unwrap()).unwrap()));
        assert_eq!(new.files(), expected);
        assert_eq!((output.status.success(), &report["replaced"]), (missing.is_empty(), &json!("desktop")));
        assert!(broken.exists(), "a part with a hole was deleted");
        lost_files += missing.len();
    }
    assert_eq!(lost_files, desktop.files().len() + 1, "each file is in one parcel, and the scan has a piece too");
}

#[test]
fn doctor_reads_the_copy_back_and_mends_it() {
    let desktop = alone();
    assert!(desktop.run(&["doctor"]).contains("no whole copy outside its computers"));
    desktop.write("Long.md", noise(1, 200));
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let copy = copies(&place).remove(0);
    let (name, mut bytes) = read_tree(&copy).into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    bytes[500] ^= 1;
    fs::write(copy.join(name), bytes).unwrap();
    let told = desktop.run(&["doctor"]);
    assert!(told.contains("was read back") && told.contains("had lost 1 file"), "{told}");
    assert!(!desktop.run(&["doctor"]).contains("had lost"));
    assert_eq!(recovered("new", utf8(&place), &key).files(), desktop.files());
}

#[test]
fn an_edit_posts_little_and_the_copy_stays_small() {
    let desktop = alone();
    (0..40).for_each(|number| desktop.write(&format!("{number}.md"), noise(number, 100)));
    desktop.write("photo.png", [b"\0".as_slice(), noise(99, 2000).as_bytes()].concat());
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let (fresh, mut before, mut posted) = (size(&place), read_tree(&place), 0);
    for round in 0..30 {
        let path = format!("{}.md", round % 7);
        desktop.write(&path, desktop.text(&path) + "One more line.\n");
        desktop.record();
        let now = read_tree(&place);
        posted +=
            now.iter().filter(|(name, bytes)| before.get(*name) != Some(bytes)).map(|it| it.1.len()).sum::<usize>();
        before = now;
    }
    assert!(posted < 30 * 8_000 && before.len() < 20, "{posted} bytes, {} files", before.len());
    desktop.record();
    assert_eq!(read_tree(&place), before, "a round with nothing to do wrote something");
    desktop.write("photo.png", [b"\0".as_slice(), noise(98, 2000).as_bytes()].concat());
    desktop.record();
    assert!(size(&place) < fresh * 11 / 10);
    assert_eq!(recovered("new", utf8(&place), &key).files(), desktop.files());
}

#[test]
fn a_store_that_lost_its_past_gets_it_from_the_copy_and_does_not_overwrite_it() {
    let desktop = alone();
    let (url, key) = (remote_for(&desktop), create_key(&desktop));
    let backup = [&desktop.state, &desktop.vault].map(|folder| (folder, read_tree(folder)));
    desktop.rename("Shop.md", "Store.md");
    desktop.write("Later.md", "written after the backup\n");
    desktop.record();
    let (files, log) = (desktop.files(), desktop.json(&["log"]));
    for (folder, files) in backup {
        fs::remove_dir_all(folder).unwrap();
        for (path, bytes) in files {
            fs::create_dir_all(folder.join(&path).parent().unwrap()).unwrap();
            fs::write(folder.join(path), bytes).unwrap();
        }
    }
    desktop.record();
    assert_eq!((desktop.files(), desktop.json(&["log"])), (files.clone(), log.clone()));
    desktop.run(&["doctor", "--rebuild"]);
    assert_eq!((desktop.files(), desktop.json(&["log"])), (files.clone(), log));
    assert_eq!(recovered("new", &url, &key).files(), files);
}

#[test]
fn an_older_copy_of_the_folder_is_brought_up_to_date_and_keeps_its_own_notes() {
    let (desktop, new) = (alone(), Device::new("new"));
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    desktop.record();
    new.write("Shop.md", SHOP);
    new.write("Own.md", "only here\n");
    let report: Value = serde_json::from_str(&succeeded(try_recovering(&new, utf8(&place), &key, &[]))).unwrap();
    assert_eq!((&report["outdated"], &report["only_here"]), (&json!(["Shop.md"]), &json!(["Own.md"])));
    desktop.record();
    assert_eq!((desktop.files(), new.text("Shop.md")), (new.files(), SHOP.replace("tea", "coffee")));
}

#[test]
fn the_daemon_keeps_the_copy_current_on_a_single_computer() {
    let desktop = alone();
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let daemon = desktop.online();
    desktop.write("Late.md", "just before the disk died\n");
    crate::rig::wait_until("the copy is current", || desktop.json(&["status"])["recovery"]["current"] == true);
    drop(daemon);
    assert_eq!(recovered("new", utf8(&place), &key).files(), desktop.files());
}

/// Moves the largest file of a part out of sight, and returns how to bring it back.
fn hold_back(part: &Path) -> impl FnOnce() + use<> {
    let (name, bytes) = read_tree(part).into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    let path = part.join(name);
    fs::remove_file(&path).unwrap();
    move || fs::write(path, bytes).unwrap()
}

#[test]
fn a_part_that_was_read_in_half_outlives_the_removal_of_its_device() {
    for flags in [&[][..], &["--discard-mail"]] {
        let desktop = alone();
        (0..8).for_each(|number| desktop.write(&format!("{number}.md"), noise(number, 900)));
        let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
        let (part, new) = (copies(&place).remove(0), Device::new("new"));
        let deliver = hold_back(&part);
        assert!(!try_recovering(&new, utf8(&place), &key, &[]).status.success());
        assert!(new.run(&[&["devices", "remove", "desktop"], flags].concat()).contains("stays until `brain recover`"));
        assert!(new.run(&["status"]).contains("may hold notes from desktop"));
        deliver();
        mail(&[&new]);
        succeeded(try_recovering(&new, utf8(&place), &key, &[]));
        assert_eq!(new.files(), desktop.files());
        assert!(!part.exists() && !new.run(&["status"]).contains("may hold notes"), "a part that was read has stayed");
    }
}

#[test]
fn what_arrives_after_a_recovery_is_announced_and_can_be_read() {
    let desktop = alone();
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    let part = copies(&place).remove(0);
    let put = |files: &[(String, Vec<u8>)]| {
        fs::create_dir_all(&part).unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(part.join(name), bytes).unwrap());
    };
    let early = Vec::from_iter(read_tree(&part));
    desktop.write("Evening.md", "The loan is approved.\n");
    desktop.record();
    let late = Vec::from_iter(read_tree(&part).into_iter().filter(|file| !early.contains(file)));
    fs::remove_dir_all(&part).unwrap();
    put(&early);

    let new = recovered("desktop", utf8(&place), &key);
    put(&late);
    new.record();
    assert!(new.run(&["status"]).contains("may hold notes from desktop"));
    succeeded(try_recovering(&new, utf8(&place), &key, &[]));
    assert_eq!(new.files(), desktop.files());
}

#[test]
fn the_second_of_two_lost_computers_recovers_as_the_first_did() {
    let (desktop, laptop) = paired();
    let (place, key) = (folder_for(&[&desktop, &laptop]), create_key(&desktop));
    mail(&[&laptop, &desktop]);
    let (_first, second) = (recovered("laptop", utf8(&place), &key), recovered("desktop", utf8(&place), &key));
    assert_eq!((second.files(), device_names(&second)), (desktop.files(), json!(["desktop", "laptop"])));
}

#[test]
fn a_hole_in_the_keepers_part_is_told_by_a_sync_and_mended_by_doctor() {
    let (desktop, laptop) = paired();
    (0..8).for_each(|number| desktop.write(&format!("{number}.md"), noise(number, 900)));
    let (place, key) = (folder_for(&[&desktop, &laptop]), create_key(&desktop));
    let keepers = copies(&place).remove(0);
    mail(&[&laptop, &desktop, &laptop]);
    drop(hold_back(&keepers));
    laptop.record();
    let status = laptop.run(&["status"]);
    assert!(status.contains("the part that desktop keeps are lost") && !status.contains("holds all"), "{status}");
    assert!(laptop.run(&["doctor"]).contains("holds all that this device does"));
    assert_eq!(recovered("new", utf8(&place), &key).files(), laptop.files());
}

#[test]
fn mail_and_the_copy_are_found_in_a_folder_that_the_drive_has_renamed() {
    let (desktop, laptop) = paired();
    let (place, key) = (folder_for(&[&desktop]), create_key(&desktop));
    assert!(desktop.run(&["status"]).contains("No mail from laptop has ever reached"));
    fs::rename(place.join("brain-mailbox"), place.join("brain-mailbox (1)")).unwrap();
    laptop.run(&["mailbox", "add", utf8(&place)]);
    desktop.write("Morning.md", "from the desktop\n");
    laptop.write("Evening.md", "from the laptop\n");
    mail(&[&desktop, &laptop, &desktop]);
    assert!(desktop.files().contains_key("Evening.md") && !desktop.run(&["status"]).contains("No mail from"));
    assert_eq!((laptop.files(), recovered("new", utf8(&place), &key).files()), (desktop.files(), desktop.files()));
}
