//! Remotes that are shared, dead, refusing or old.

use std::fs;

use super::{backup, clone, commit_and_push, export, names, refused, shop};
use crate::git_servers::{Bare, silent};
use crate::rig::{SHOP, meet, paired, utf8, wait_until};

#[test]
fn a_device_that_is_behind_undoes_nothing() {
    let ((desktop, laptop), remote) = (paired(), Bare::new());
    remote.git(&["config", "receive.denyNonFastForwards", "true"]);
    laptop.write("Doomed.md", "short-lived\n");
    laptop.write("Draft.md", "to be renamed\n");
    meet(&desktop, &laptop);
    export(&desktop, remote.url());
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    laptop.write("New.md", "from the laptop\n");
    fs::remove_file(laptop.vault.join("Doomed.md")).unwrap();
    fs::rename(laptop.vault.join("Draft.md"), laptop.vault.join("Final.md")).unwrap();
    export(&laptop, remote.url());
    desktop.write("Own.md", "from the desktop\n");

    assert_eq!(export(&desktop, remote.url())["changed"], 1);
    assert_eq!(names(&remote), ["Final.md", "New.md", "Own.md", "Shop.md"]);
    assert!(remote.git(&["show", "HEAD:Shop.md"]).contains("ten"));
    assert_eq!(desktop.text("Shop.md"), SHOP);
    for device in [&laptop, &desktop] {
        assert_eq!(export(device, remote.url())["commits"], 0);
    }
    meet(&desktop, &laptop);
    for device in [&laptop, &desktop] {
        let report = export(device, remote.url());
        assert_eq!((&report["commits"], &report["skipped"]), (&0.into(), &serde_json::json!([])));
    }
}

#[test]
fn two_edits_of_one_note_do_not_take_turns_and_their_merge_is_exported() {
    let ((desktop, laptop), remote) = (paired(), Bare::new());
    desktop.write("Shop.md", SHOP.replace("tea", "jam"));
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    // Each starts a history of its own.
    for device in [&desktop, &laptop] {
        device.run(&["export", "backup"]);
    }
    for device in [&laptop, &desktop] {
        export(device, remote.url());
    }
    for device in [&laptop, &desktop, &laptop] {
        assert_eq!(export(device, remote.url())["commits"], 0);
    }
    meet(&desktop, &laptop);
    let both = SHOP.replace("tea", "jam").replace("nine", "ten");
    wait_until("the merge is written", || desktop.record()["pending"] == 0 && desktop.text("Shop.md") == both);
    export(&desktop, remote.url());
    assert_eq!(remote.git(&["show", "HEAD:Shop.md"]), both);
    assert_eq!(export(&laptop, remote.url())["commits"], 0);
}

#[test]
fn a_new_folder_continues_the_remotes_branch() {
    let (desktop, remote) = (shop(), Bare::new());
    remote.git(&["symbolic-ref", "HEAD", "refs/heads/master"]);
    let old = clone(&remote, "old");
    old.write("README.md", "about\n");
    commit_and_push(&old);

    let mut command = desktop.command(&["export", "backup"]);
    crate::rig::succeeded(command.env("SECOND_BRAIN_REPO", remote.url()).output().unwrap());
    assert_eq!(remote.git(&["branch", "--format=%(refname:short)"]), "master\n");
    assert_eq!(remote.git(&["log", "--format=%s"]), "Update Shop.md\nby hand\n");
    assert_eq!(names(&remote), ["README.md", "Shop.md"]);
}

#[test]
fn a_silent_remote_costs_only_the_push() {
    let (desktop, (_server, url)) = (shop(), silent());
    let error = desktop.fail(&["export", "backup", "--remote", &url, "--timeout", "300ms"]);
    assert!(error.contains("was not pushed") && error.contains("did not finish"), "{error}");
    assert_eq!(desktop.git(&["-C", utf8(&backup(&desktop)), "show", "main:Shop.md"]), SHOP);
}

#[test]
fn git_does_not_outlive_an_export_that_is_killed() {
    use std::io::{ErrorKind, Read};
    let (desktop, (server, url)) = (shop(), silent());
    let mut export = crate::rig::Running(desktop.command(&["export", "backup", "--remote", &url]).spawn().unwrap());
    let accepting = std::thread::spawn(move || server.accept().unwrap());
    wait_until("git calls", || {
        assert_eq!(export.0.try_wait().unwrap(), None, "the export ended first");
        accepting.is_finished()
    });
    let (mut connection, _) = accepting.join().unwrap();
    connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    connection.read_exact(&mut [0]).unwrap();
    drop(export);
    let end = connection.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
}

#[cfg(unix)]
mod over_git_daemon {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use super::*;

    fn script(path: &Path, body: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[test]
    fn a_refused_push_is_explained_and_made_up_for() {
        let (desktop, remote) = (shop(), Bare::new());
        let (url, hook) = (remote.daemon(), remote.path.join("hooks/pre-receive"));
        script(&hook, "echo over quota; exit 1");
        let error = refused(&desktop, &url);
        assert!(error.contains("was not pushed") && error.contains("over quota"), "{error}");

        fs::remove_file(hook).unwrap();
        let report = export(&desktop, &url);
        assert_eq!((&report["commits"], &report["pushed"]), (&0.into(), &true.into()));
        assert_eq!(clone(&remote, "restored").files(), desktop.files());
    }

    #[test]
    fn a_push_that_loses_a_race_joins_the_winner() {
        let (desktop, remote) = (shop(), Bare::new());
        let url = remote.daemon();
        export(&desktop, &url);
        let rival = clone(&remote, "rival");
        rival.write(".github/ci.yml", "on: push\n");
        rival.git(&["add", "--all"]);
        rival.git(&["commit", "--message", "rival"]);
        let race = format!("rm \"$0\"; unset GIT_DIR; git -C '{}' push --quiet", rival.vault.display());
        script(&backup(&desktop).join(".git/hooks/pre-push"), &race);
        desktop.write("Shop.md", "new\n");

        assert_eq!(export(&desktop, &url)["pushed"], true);
        assert_eq!(names(&remote), [".github/ci.yml", "Shop.md"]);
        assert_eq!(remote.git(&["show", "HEAD:Shop.md"]), "new\n");
        assert_eq!(remote.git(&["log", "--format=%s", "-1", "HEAD^2"]), "rival\n");
    }
}

#[test]
fn bad_places_are_refused_by_name() {
    let (desktop, remote) = (shop(), Bare::new());
    let inside = desktop.vault.join("backup");
    for (dir, cause) in [(utf8(&inside), "inside the vault"), (".", "contains the vault"), (remote.url(), "bare")] {
        assert!(desktop.fail(&["export", dir]).contains(cause), "{dir}");
    }
    for url in ["--remote=ext::anything", "--remote=--upload-pack=anything"] {
        assert!(desktop.fail(&["export", "backup", url]).contains("not a git remote"));
    }
    assert!(!inside.exists() && !backup(&desktop).exists());
    assert!(refused(&desktop, "absent.git").contains("cannot reach"));

    let without_git = desktop.command(&["export", "backup"]).env("PATH", &desktop.home).output().unwrap();
    assert!(String::from_utf8_lossy(&without_git.stderr).contains("git is not installed"));
    desktop.git(&["-C", utf8(&backup(&desktop)), "switch", "--detach"]);
    assert!(desktop.fail(&["export", "backup"]).contains("no branch is checked out"));
}
