//! Devices that are never on together, and a git remote between them.

use std::fs;

use crate::git_servers::{Bare, silent};
use crate::rig::{Device, SHOP, paired, read_tree, wait_until};

pub fn sharing(url: &str) -> (Device, Device) {
    let (desktop, laptop) = paired();
    for device in [&desktop, &laptop] {
        device.run(&["mailbox", "add", url]);
    }
    (desktop, laptop)
}

#[track_caller]
fn take_turns_until(what: &str, devices: [&Device; 2], holds: impl Fn() -> bool) {
    wait_until(what, || {
        devices.iter().for_each(|device| assert_eq!(device.record()["state"], "mailed"));
        holds()
    });
}

fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.u8(..)).collect()
}

fn refs(remote: &Bare) -> Vec<String> {
    remote.git(&["for-each-ref", "--format=%(refname)"]).lines().map(str::to_owned).collect()
}

/// All that the remote has been sent, unpacked, whether or not a ref still leads to it.
fn everything(device: &Device, remote: &Bare) -> Vec<u8> {
    let args = ["--git-dir", remote.url(), "cat-file", "--batch-all-objects", "--batch"];
    [device.program("git").args(args).output().unwrap().stdout, refs(remote).concat().into_bytes()].concat()
}

pub fn reachable_bytes(remote: &Bare) -> usize {
    remote.git(&["rev-list", "--all", "--objects", "--disk-usage"]).trim().parse().unwrap()
}

fn edits_merge_unread(remote: &Bare, url: &str) {
    let (desktop, laptop) = sharing(url);
    let scan = noise(300_000);
    desktop.git(&["config", "--global", "user.name", "Owner Of The Desktop"]);
    desktop.git(&["config", "--global", "core.autocrlf", "true"]);
    desktop.write("Shop.md", SHOP.replace("tea", "marmalade"));
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    laptop.write("scan.png", &scan);

    let both = SHOP.replace("tea", "marmalade").replace("nine", "ten");
    take_turns_until("the edits merge", [&laptop, &desktop], || {
        desktop.text("Shop.md") == both && desktop.files() == laptop.files()
    });
    assert_eq!(desktop.files()["scan.png"], scan);
    let seen = everything(&desktop, remote);
    assert!(seen.len() > scan.len());
    for telltale in [b"marmalade", &b"Shop.md"[..], b"laptop", b"desktop", b"Owner Of", &scan[150_000..150_032]] {
        assert!(!seen.windows(telltale.len()).any(|window| window == telltale), "{telltale:?}");
    }
    assert_eq!(refs(remote).len(), 2, "one ref for each device");
    assert!(desktop.json(&["status"])["peers"][0]["last_mail"].is_string());
}

#[test]
fn edits_merge_through_a_bare_repository_that_can_read_nothing() {
    let remote = Bare::new();
    edits_merge_unread(&remote, remote.url());
}

#[cfg(unix)]
#[test]
fn edits_merge_through_git_daemon() {
    let remote = Bare::new();
    edits_merge_unread(&remote, &remote.daemon());
}

#[test]
fn one_sync_in_the_evening_and_one_in_the_morning_are_enough() {
    let remote = Bare::new();
    let url = remote.http(crate::git_servers::Strangers::Get("401 Unauthorized")).replace("//", "//me:sesame@");
    let (desktop, laptop) = sharing(&url);
    laptop.write("Evening.md", "Dropped the pipeline.\n");
    assert_eq!(laptop.record()["state"], "mailed");
    assert_eq!(desktop.record()["state"], "mailed");
    assert_eq!(desktop.text("Evening.md"), "Dropped the pipeline.\n");
    for command in [&["status", "--json"][..], &["mailbox", "list"]] {
        assert!(!desktop.run(command).contains("sesame"));
    }
}

#[test]
fn a_device_that_pairs_later_inherits_the_mailbox() {
    let (desktop, laptop, remote) = (Device::new("desktop"), Device::new("laptop"), Bare::new());
    let url = remote.http(crate::git_servers::Strangers::MayRead);
    desktop.init();
    desktop.run(&["mailbox", "add", &url]);
    desktop.invite(&laptop);
    laptop.write("Evening.md", "new\n");
    take_turns_until("the note arrives", [&laptop, &desktop], || desktop.text("Evening.md") == "new\n");
}

#[test]
fn confirmed_mail_is_pruned_and_idle_devices_stop_pushing() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    laptop.write("scan.png", noise(3_000_000));
    laptop.record();
    assert!(reachable_bytes(&remote) > 3_000_000);
    take_turns_until("the mail is pruned", [&desktop, &laptop], || reachable_bytes(&remote) < 50_000);
    assert_eq!(desktop.files(), laptop.files());
    let kept: usize = read_tree(&laptop.state).values().map(Vec::len).sum();
    assert!(kept < 5_900_000, "{kept} bytes hold more than one copy of the attachment");

    wait_until("a round pushes nothing", || {
        let before = remote.git(&["for-each-ref"]);
        for device in [&desktop, &laptop] {
            device.record();
        }
        remote.git(&["for-each-ref"]) == before
    });
}

/// The copy is larger than a front ref, so each device sees only a little of the other's part.
fn sharing_with_a_recovery_key(remote: &Bare) -> (Device, Device, String) {
    let (desktop, laptop) = sharing(remote.url());
    let mut random = fastrand::Rng::with_seed(2);
    for number in 0..60 {
        desktop.write(&format!("Note {number}.md"), String::from_iter((0..4000).map(|_| random.alphanumeric())) + "\n");
        desktop.write(&format!("{number}.png"), Vec::from_iter((0..900).map(|_| random.u8(..))));
    }
    let key = desktop.json(&["recovery", "create"])["key"].as_str().unwrap().to_owned();
    take_turns_until("the notes arrive", [&desktop, &laptop], || desktop.files() == laptop.files());
    for device in [&desktop, &laptop, &desktop, &laptop] {
        device.record();
    }
    (desktop, laptop, key)
}

#[test]
fn a_peers_part_of_the_copy_is_doubted_only_if_a_ref_of_it_is_gone() {
    let remote = Bare::new();
    let (desktop, laptop, _) = sharing_with_a_recovery_key(&remote);
    let copy_error = |device: &Device| device.record()["mailboxes"][0]["copy_error"].clone();
    assert!(copy_error(&desktop).is_null() && copy_error(&laptop).is_null(), "{}", laptop.record());

    let batch = refs(&remote).into_iter().find(|name| name.contains("/copy/") && name.contains('.')).unwrap();
    remote.git(&["update-ref", "-d", &batch]);
    assert!(copy_error(&laptop).as_str().unwrap().contains("the part that desktop keeps"));
    assert!(copy_error(&desktop).is_null() && copy_error(&laptop).is_null());
}

#[test]
fn a_saved_line_is_one_small_push_and_is_recovered_also_from_a_host_without_atomic_pushes() {
    let remote = Bare::new();
    let (desktop, _laptop, key) = sharing_with_a_recovery_key(&remote);
    // The remote now keeps each push as a pack of its own.
    remote.git(&["config", "receive.unpackLimit", "1"]);
    let packs = || {
        let mut files = read_tree(&remote.path.join("objects/pack"));
        files.retain(|name, _| name.ends_with(".pack"));
        (files.len(), files.values().map(Vec::len).sum::<usize>())
    };
    for line in 1..=3 {
        desktop.write("Shop.md", format!("{}line {line}\n", desktop.text("Shop.md")));
        assert_eq!(desktop.record()["recovery"]["current"], true);
        let (pushes, bytes) = packs();
        assert!(pushes == line && bytes < line * 20_000, "{pushes} pushes of {bytes} bytes for {line} lines");
    }

    remote.git(&["config", "receive.advertiseAtomic", "false"]);
    desktop.write("Shop.md", format!("{}the last line\n", desktop.text("Shop.md")));
    assert_eq!(desktop.record()["recovery"]["current"], true);
    let new = Device::new("new");
    new.run_with_input(
        &[
            "recover",
            "--from",
            &format!("file://{}", remote.url().replace('\\', "/")),
            "--vault",
            crate::rig::utf8(&new.vault),
            "--name",
            "new",
        ],
        &key,
    );
    assert_eq!(new.files(), desktop.files());
}

#[test]
fn mail_that_the_remote_loses_or_garbles_is_sent_again() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    laptop.write("Lost.md", "one\n");
    laptop.record();
    for name in refs(&remote) {
        remote.git(&["update-ref", "-d", &name]);
    }
    take_turns_until("the lost note arrives", [&desktop, &laptop], || desktop.text("Lost.md") == "one\n");

    laptop.write("Garbled.md", "two\n");
    laptop.record();
    let meddler = Device::new("meddler");
    meddler.git(&["init"]);
    for name in refs(&remote) {
        meddler.git(&["fetch", remote.url(), &name]);
        meddler.git(&["checkout", "--force", "FETCH_HEAD"]);
        for (path, mut bytes) in meddler.files() {
            bytes.reverse();
            meddler.type_in(&path, bytes);
        }
        meddler.git(&["add", "--renormalize", "."]);
        meddler.git(&["commit", "--allow-empty", "--message", "garbled"]);
        meddler.git(&["push", remote.url(), &format!("HEAD:{name}")]);
    }
    take_turns_until("the garbled note arrives", [&desktop, &laptop], || desktop.text("Garbled.md") == "two\n");
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn a_missing_remote_or_git_is_reported_and_delivery_recovers() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    let unplugged = remote.path.with_extension("away");
    fs::rename(&remote.path, &unplugged).unwrap();
    laptop.write("Evening.md", "new\n");
    let report = laptop.record();
    assert_eq!(report["state"], "offline");
    assert!(report["mailboxes"][0]["error"].as_str().unwrap().contains("notes.git"), "{report}");

    fs::rename(&unplugged, &remote.path).unwrap();
    let mut without_git = laptop.command(&["sync", "--once", "--timeout", "100ms", "--json"]);
    let report = crate::rig::succeeded(without_git.env("PATH", &laptop.home).output().unwrap());
    assert!(report.contains("git is not installed"), "{report}");
    take_turns_until("the note arrives", [&laptop, &desktop], || desktop.text("Evening.md") == "new\n");
}

#[test]
fn a_silent_remote_does_not_hold_up_a_direct_link() {
    let (remote, (_server, silent_url)) = (Bare::new(), silent());
    let (desktop, laptop) = sharing(remote.url());
    for device in [&desktop, &laptop] {
        device.git(&["config", "--global", &format!("url.{silent_url}.insteadOf"), remote.url()]);
    }
    let _daemons = (desktop.online(), laptop.online());
    laptop.write("Evening.md", "new\n");
    wait_until("the note arrives", || desktop.text("Evening.md") == "new\n");
}

#[test]
fn a_removed_device_gets_no_mail_and_sends_none() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    let tablet = Device::new("tablet");
    desktop.invite(&tablet);
    laptop.write("Before.md", "while it was trusted\n");
    let all_have = |path: &str| [&desktop, &tablet].iter().all(|device| !device.text(path).is_empty());
    wait_until("mail from the laptop reaches both", || {
        [&desktop, &laptop, &tablet].iter().for_each(|device| assert_eq!(device.record()["state"], "mailed"));
        all_have("Before.md")
    });

    desktop.run(&["devices", "remove", "laptop"]);
    desktop.write("After.md", "not for the laptop\n");
    take_turns_until("mail still flows between the others", [&desktop, &tablet], || all_have("After.md"));
    laptop.write("Stray.md", "not for the others\n");
    for device in [&laptop, &desktop, &tablet, &laptop, &desktop] {
        assert_eq!(device.record()["state"], "mailed");
    }
    assert_eq!([laptop.text("After.md"), desktop.text("Stray.md"), tablet.text("Stray.md")], ["", "", ""]);
}

#[test]
fn one_repository_serves_as_mailbox_and_backup() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    laptop.write("Evening.md", "new\n");
    take_turns_until("the note arrives", [&laptop, &desktop], || desktop.text("Evening.md") == "new\n");
    assert_eq!(remote.git(&["branch"]), "");
    desktop.run(&["export", "backup", "--remote", remote.url()]);

    let restored = Device::new("restored");
    restored.git(&["clone", remote.url(), "."]);
    assert_eq!(restored.files(), laptop.files());
    assert_eq!(laptop.record()["state"], "mailed");
}

#[test]
fn a_remote_that_cannot_be_written_is_refused() {
    let ((desktop, _laptop), remote) = (paired(), Bare::new());
    remote.git(&["config", "http.receivepack", "false"]);
    let error = desktop.fail(&["mailbox", "add", &remote.http(crate::git_servers::Strangers::MayRead)]);
    assert!(error.contains("can be read, but not written"), "{error}");
    assert_eq!(desktop.json(&["mailbox", "list"]), serde_json::json!([]));
    desktop.run(&["mailbox", "add", remote.url()]);
    assert_eq!(refs(&remote), [""; 0]);
}

#[test]
fn the_remotes_hash_counts_and_not_the_users_default() {
    for (theirs, own) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let ((desktop, laptop), remote) = (paired(), Bare::hashing_with(theirs));
        let run = |device: &Device, args: &[&str]| {
            crate::rig::succeeded(device.command(args).env("GIT_DEFAULT_HASH", own).output().unwrap())
        };
        laptop.write("Evening.md", "new\n");
        for device in [&laptop, &desktop] {
            run(device, &["mailbox", "add", remote.url()]);
            assert!(run(device, &["sync", "--once", "--timeout", "100ms"]).contains("mailbox exchanged"));
        }
        assert_eq!(desktop.text("Evening.md"), "new\n");
    }
}

#[cfg(unix)]
#[test]
fn ssh_is_told_not_to_ask_unless_the_user_has_chosen_how_it_runs() {
    use std::os::unix::fs::PermissionsExt;
    let device = Device::new("desktop");
    device.init();
    let ssh = device.home.join("ssh");
    std::fs::write(&ssh, "#!/bin/sh\necho \"got $*. Host key verification failed.\" >&2\nexit 255\n").unwrap();
    std::fs::set_permissions(&ssh, std::fs::Permissions::from_mode(0o755)).unwrap();
    let refusal = || {
        let path = format!("{}:{}", device.home.display(), std::env::var("PATH").unwrap());
        let output = device.command(&["mailbox", "add", "git@localhost:notes.git"]).env("PATH", path).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let told = refusal();
    assert!(told.contains("BatchMode=yes") && told.contains("passphrase") && told.contains("new host"), "{told}");
    device.git(&["config", "--global", "core.sshCommand", "ssh -i own-key"]);
    let told = refusal();
    assert!(told.contains("own-key") && !told.contains("BatchMode"), "{told}");
}
