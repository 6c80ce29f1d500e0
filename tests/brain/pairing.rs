//! Pairing, with an empty folder and with older copies, and who is shut out.

use std::fs;

use serde_json::json;

use crate::rig::{Device, SHOP, meet, paired, read_tree, utf8, wait_until};

#[test]
fn a_vault_arrives_byte_for_byte_without_its_secrets() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    (0..400)
        .for_each(|number| desktop.write(&format!("Журнал/{}/{number}.md", number % 7), format!("# 第{number}天\n")));
    desktop.write("mixed.md", "\u{feff}one\r\ntwo\nthree\rfour");
    desktop.write("cp1251.md", b"\xcf\xf0\xe8\xe2\xe5\xf2\n");
    desktop.write("empty.md", "");
    desktop.write("empty.png", "");
    desktop.write("photo.jpg", (0..1_500_000).map(|at: u32| (at % 251) as u8).collect::<Vec<_>>());
    desktop.write(".obsidian/plugins/ai/data.json", "{}");
    let before = desktop.files();
    desktop.init();
    fs::remove_dir(&laptop.vault).unwrap();
    desktop.invite(&laptop);
    assert!(desktop.files() == before && laptop.files() == before);
    assert!(!laptop.vault.join(".obsidian").exists());
}

#[test]
fn two_copies_with_no_ancestor_become_their_union() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for (path, on_desktop, on_laptop) in [
        ("Same.md", "Same.\n", "Same.\r\n"),
        ("Behind.md", "One.\nTwo.\n", "One.\n"),
        ("Ahead.md", "One!\n", "One!\nTwo!\n"),
        ("Apart.md", "Top\nBudget: 150\nEnd\n", "Top\nBudget: 120\nEnd\n"),
    ] {
        desktop.write(path, on_desktop);
        laptop.write(path, on_laptop);
    }
    laptop.write("Train.md", "Only here.\n");
    desktop.init();
    let report = desktop.invite(&laptop);
    meet(&desktop, &laptop);
    assert_eq!((&report["only_here"], &report["outdated"]), (&json!(["Train.md"]), &json!(["Behind.md"])));
    let texts = ["Same.md", "Behind.md", "Ahead.md", "Apart.md", "Train.md"].map(|path| desktop.text(path));
    assert_eq!(
        texts,
        ["Same.\n", "One.\nTwo.\n", "One!\nTwo!\n", "Top\nBudget: 150\nBudget: 120\nEnd\n", "Only here.\n"]
    );
    assert_eq!(desktop.files(), laptop.files());
    let conflicts = desktop.json(&["conflicts"]);
    assert_eq!((conflicts.as_array().unwrap().len(), &conflicts[0]["kind"]), (1, &json!("join")));
    desktop.run(&["conflicts", "resolve", conflicts[0]["id"].as_str().unwrap(), "--keep", "2"]);
    assert_eq!(desktop.text("Apart.md"), "Top\nBudget: 120\nEnd\n");
}

#[test]
fn an_older_git_clone_brings_no_old_text_back() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for (path, text) in [
        ("Shop.md", SHOP),
        ("Draft.md", "First line.\n\nSecond line.\n"),
        ("Old.md", "Obsolete.\n"),
        ("Junk.md", "Junk.\n"),
    ] {
        desktop.write(path, text);
    }
    for args in [
        &["init"][..],
        &["add", "-A"],
        &["commit", "-m", "one"],
        &["clone", "-c", "core.autocrlf=true", ".", utf8(&laptop.vault)],
    ] {
        desktop.git(args);
    }
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    for args in [&["mv", "Draft.md", "Final.md"][..], &["rm", "Old.md"], &["commit", "-am", "two"]] {
        desktop.git(args);
    }
    laptop.write("Shop.md", laptop.text("Shop.md").replace("nine", "ten"));
    laptop.write("Draft.md", laptop.text("Draft.md").replace("Second", "Last"));
    fs::remove_file(laptop.vault.join("Junk.md")).unwrap();
    desktop.init();
    desktop.invite(&laptop);
    meet(&desktop, &laptop);
    let expected = [
        ("Final.md", "First line.\n\nLast line.\n".to_owned()),
        ("Shop.md", SHOP.replace("tea", "coffee").replace("nine", "ten")),
    ];
    assert_eq!(desktop.files(), expected.map(|(path, text)| (path.to_owned(), text.into_bytes())).into());
    assert_eq!((laptop.files(), laptop.json(&["conflicts"])), (desktop.files(), json!([])));
}

#[test]
fn a_third_device_carries_changes_and_a_removed_one_is_cut_off_at_once() {
    let ((desktop, laptop), server) = (paired(), Device::new("server"));
    laptop.invite(&server);
    laptop.write("Evening.md", "From the laptop.\n");
    meet(&server, &laptop);
    meet(&desktop, &laptop);
    laptop.write("Night.md", "Carried.\n");
    meet(&server, &laptop);
    meet(&server, &desktop);
    assert_eq!(desktop.text("Night.md"), "Carried.\n");

    let _daemons = [desktop.online(), laptop.online(), server.online()];
    let is_connected = |device: &Device| {
        device.json(&["status"])["peers"].as_array().unwrap().iter().filter(|peer| peer["connected"] == true).count()
    };
    wait_until("all are linked", || is_connected(&laptop) == 2 && is_connected(&server) == 2);
    desktop.run(&["devices", "remove", "LAPTOP"]);
    wait_until("the laptop is cut off", || is_connected(&laptop) == 0);
    desktop.write("Private.md", "After.\n");
    laptop.write("Intruder.md", "After.\n");
    let report = laptop.json(&["sync", "--once"]);
    assert!(report["state"] == "offline" && report["problems"].to_string().contains("removed"), "{report}");
    wait_until("the server has the new note", || !server.text("Private.md").is_empty());
    assert_eq!([laptop.text("Private.md"), server.text("Intruder.md"), desktop.text("Intruder.md")], ["", "", ""]);
    assert!(desktop.fail(&["devices", "remove", "desktop"]).contains("is this device"));
}

#[test]
fn a_bad_code_changes_nothing() {
    let (desktop, laptop, third) = (Device::new("desktop"), Device::new("laptop"), Device::new("third"));
    desktop.init();
    let (mut host, code) = desktop.invitation();
    let join = |device: &Device, code: &str| device.fail(&["pair", code, "--vault", utf8(&device.vault)]);
    assert!(join(&third, &code[1..]).contains("20 characters"));
    assert!(join(&third, &format!("U{}", &code[1..])).contains("mistyped"));
    laptop.run(&["pair", &code.to_lowercase().replace('-', " "), "--vault", utf8(&laptop.vault), "--name", "desktop"]);
    assert!(host.0.wait().unwrap().success());
    assert!(join(&third, &code).contains("used or expired"));
    assert!(desktop.fail(&["pair", "--expires", "100ms"]).contains("expired"));
    assert!(read_tree(&third.home).is_empty());
    assert_eq!(desktop.json(&["devices"])[1]["name"], "desktop-2");
}

#[test]
fn a_device_of_another_vault_is_refused_and_the_code_stays_good() {
    let ((_, member), host, newcomer) = (paired(), Device::new("host"), Device::new("newcomer"));
    host.init();
    let (_waiting, code) = host.invitation();
    assert!(member.fail(&["pair", &code, "--vault", utf8(&member.vault)]).contains("another vault"));
    assert_eq!(member.json(&["status"])["peers"][0]["name"], "desktop");
    newcomer.run(&["pair", &code, "--vault", utf8(&newcomer.vault)]);
}

#[test]
fn a_device_that_ran_init_first_can_still_join() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for device in [&desktop, &laptop] {
        device.write(&format!("{}.md", device.name), &device.name);
        device.init();
    }
    let _daemon = desktop.online();
    desktop.invite(&laptop);
    assert_eq!((laptop.files().len(), desktop.files()), (2, laptop.files()));
}

#[test]
fn init_names_what_is_wrong_and_what_it_will_contact() {
    let device = Device::new("desktop");
    assert!(device.fail(&["status"]).contains("brain init"));
    assert!(device.fail(&["init", utf8(&device.home)]).contains("keys"));
    assert!(device.fail(&["init", utf8(&device.vault), "--name", "a/b"]).contains("cannot name a device"));
    assert!(device.fail(&["init", utf8(&device.vault), "--relay", "ftp://x"]).contains("relay"));
    let misspelt = device.command(&["init", utf8(&device.vault)]).env("BRAIN_NETWORK", "lopback").output().unwrap();
    assert!(String::from_utf8_lossy(&misspelt.stderr).contains("BRAIN_NETWORK"));
    assert!(!device.state.exists());
    assert!(device.run(&["init", utf8(&device.vault)]).contains("Network: loopback"));
    assert!(device.fail(&["init", utf8(&device.home.join("other"))]).contains("BRAIN_HOME"));

    fs::rename(&device.vault, device.home.join("moved")).unwrap();
    let moved = device.json(&["init", utf8(&device.home.join("moved")), "--name", "tower"]);
    assert_eq!((&moved["held"], &moved["device"]), (&json!(null), &json!("tower")));
}

#[test]
#[cfg(unix)]
fn keys_and_the_socket_are_the_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let (desktop, _laptop) = paired();
    let _daemon = desktop.online();
    for name in ["", "device.json", "socket"] {
        assert_eq!(fs::metadata(desktop.state.join(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn the_side_that_shows_the_code_heeds_its_name_and_network() {
    let desktop = Device::new("desktop");
    desktop.init();
    let _daemon = desktop.online();
    let said = desktop.fail(&["pair", "--name", "Башня", "--network", "lan", "--expires", "1ms"]);
    assert!(said.contains("expired") && said.contains("the daemon keeps its old network"), "{said}");
    assert_eq!(desktop.json(&["status"])["device"], "Башня");
    assert!(fs::read_to_string(desktop.state.join("config.toml")).unwrap().contains("mode = \"lan\""));
}

/// The laptop survives, and has gone on since the desktop's last backup, from which a third computer is restored.
fn survivor_and_restored() -> (Device, Device) {
    let ((desktop, laptop), restored) = (paired(), Device::new("restored"));
    desktop.run(&["export", "backup"]);
    restored.git(&["clone", "--config", "core.autocrlf=false", utf8(&desktop.home.join("backup")), "."]);
    restored.write("After.md", "Written after the restore.\n");
    restored.init();
    laptop.write("Shop.md", "# Shop\n\nSells tea.\n");
    (laptop, restored)
}

#[test]
fn a_survivor_is_told_to_invite_the_restored_backup_and_its_newer_text_wins() {
    let (laptop, restored) = survivor_and_restored();
    let (waiting, code) = restored.invitation();
    assert!(laptop.fail(&["pair", &code]).contains("run `brain pair` here"));
    drop(waiting);
    let (_waiting, code) = laptop.invitation();
    restored.run(&["pair", &code, "--name", "restored"]);
    assert_eq!(restored.text("Shop.md"), "# Shop\n\nSells tea.\n");
    assert_eq!((laptop.files().len(), laptop.files()), (2, restored.files()));
}

#[test]
fn a_survivor_can_leave_its_vault_for_the_restored_one() {
    let (laptop, restored) = survivor_and_restored();
    laptop.write("Since.md", "Not in the backup.\n");
    let (_waiting, code) = restored.invitation();
    assert!(laptop.fail(&["pair", &code]).contains(&format!("brain pair {code} --leave-vault")));
    assert_eq!(laptop.json(&["pair", &code, "--leave-vault"])["peers"][0]["name"], "restored");
    assert_eq!((laptop.files().len(), laptop.files()), (3, restored.files()));
}

#[test]
fn a_repository_that_git_refuses_stops_either_side_before_pairing() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for device in [&desktop, &laptop] {
        device.write("Shop.md", "Sells tea.\n");
        device.git(&["init"]);
    }
    desktop.init();
    let refused = |device: &Device, args: &[&str]| {
        let output = device.command(args).env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1").output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains("safe.directory"), "{error}");
    };
    refused(&desktop, &["pair"]);
    let (_waiting, code) = desktop.invitation();
    let join = ["pair", &code, "--vault", utf8(&laptop.vault)];
    refused(&laptop, &join);
    assert!(!laptop.state.exists());
    laptop.run(&join);
}
