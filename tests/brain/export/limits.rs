//! Remotes that refuse large files, or hash otherwise than git would here.

use serde_json::json;

use super::{backup, clone, export, names, refused, shop};
use crate::git_servers::Bare;
use crate::mail_trouble::random_lines;
use crate::rig::{SHOP, succeeded, utf8};

/// It takes a push of up to 1.5 MB, after compression.
fn limited() -> Bare {
    let remote = Bare::new();
    remote.git(&["config", "receive.maxInputSize", "1500k"]);
    remote
}

fn video(seed: u64, bytes: usize) -> String {
    format!("\0{}", random_lines(seed, bytes))
}

#[test]
fn only_what_the_remote_refuses_is_left_out_and_it_follows_once_the_limit_is_raised() {
    let (desktop, remote) = (shop(), limited());
    desktop.write("Лекция.mp4", video(1, 2_500_000));
    desktop.write("scan.png", video(2, 600_000));
    for (changed, pushed) in [(2, true), (0, false)] {
        let report = export(&desktop, remote.url());
        assert_eq!([&report["changed"], &report["pushed"]], [&json!(changed), &json!(pushed)], "{report}");
        assert_eq!(
            (&report["too_large"], &report["skipped"][0]["path"]),
            (&json!(["Лекция.mp4"]), &json!("Лекция.mp4"))
        );
        assert_eq!(names(&remote), ["Shop.md", "scan.png"]);
    }
    assert_eq!(remote.git(&["rev-list", "--count", "HEAD"]), "1\n");
    remote.git(&["config", "--unset", "receive.maxInputSize"]);
    assert_eq!(export(&desktop, remote.url())["skipped"], json!([]));
    assert_eq!(clone(&remote, "restored").files(), desktop.files());
}

#[test]
fn an_earlier_unpushed_commit_goes_without_the_file_and_is_kept_with_it() {
    let (desktop, remote) = (shop(), limited());
    desktop.write("talk.mp4", "\0a first cut");
    export(&desktop, remote.url());
    desktop.write("talk.mp4", video(1, 2_500_000));
    desktop.write("Shop.md", "Monday.\n");
    desktop.run(&["export", "backup"]);
    desktop.write("Shop.md", "Tuesday.\n");

    assert!(desktop.run(&["export", "backup", "--remote", remote.url()]).contains("talk.mp4"));
    let show = |file: &str| remote.git(&["show", file]);
    assert_eq!(
        ["HEAD:Shop.md", "HEAD^:Shop.md", "HEAD:talk.mp4"].map(show),
        ["Tuesday.\n", "Monday.\n", "\0a first cut"]
    );
    let local = |args: &[&str]| desktop.git(&[&["-C", utf8(&backup(&desktop))], args].concat());
    let kept = local(&["for-each-ref", "--format=%(refname)", "refs/brain/unpushed"]);
    assert!(local(&["show", &format!("{}:talk.mp4", kept.trim())]) == desktop.text("talk.mp4"));
}

#[test]
fn an_export_that_runs_by_itself_does_not_try_again_and_status_names_the_file() {
    let (desktop, remote) = (shop(), limited());
    desktop.write("talk.mp4", video(1, 2_500_000));
    desktop.run(&["export", "backup", "--remote", remote.url(), "--every", "1ms"]);
    remote.git(&["config", "--unset", "receive.maxInputSize"]);
    desktop.write("New.md", "new\n");
    desktop.run(&["export", "--if-due"]);
    assert_eq!(names(&remote), ["New.md", "Shop.md"]);
    assert!(desktop.run(&["status"]).contains("talk.mp4"));
}

#[test]
fn a_refusal_for_another_cause_leaves_the_local_backup_whole() {
    let (desktop, remote) = (shop(), Bare::new());
    remote.git(&["config", "receive.hideRefs", "refs/heads"]);
    desktop.write("scan.png", video(1, 600_000));
    assert!(refused(&desktop, remote.url()).contains("hidden ref"));
    assert!(backup(&desktop).join("scan.png").exists());
}

#[test]
fn the_remotes_hash_counts_also_for_a_backup_that_began_without_it() {
    for (theirs, own) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let (desktop, remote) = (shop(), Bare::hashing_with(theirs));
        let run = |args: &[&str]| succeeded(desktop.command(args).env("GIT_DEFAULT_HASH", own).output().unwrap());
        desktop.git(&["init", "--initial-branch=main", "--object-format", own, utf8(&backup(&desktop))]);
        desktop.git(&["-C", utf8(&backup(&desktop)), "remote", "add", "origin", remote.url()]);
        run(&["export", "backup"]);
        for (folder, text) in [("backup", "one\n"), ("second", "two\n")] {
            desktop.write("Shop.md", text);
            assert!(!run(&["export", folder, "--remote", remote.url()]).contains("not updated"));
        }
        let show = |file: &str| remote.git(&["show", file]);
        assert_eq!(["HEAD:Shop.md", "HEAD^:Shop.md", "HEAD^^:Shop.md"].map(show), ["two\n", "one\n", SHOP]);
        run(&["export", "backup", "--remote", "origin"]);
    }
}

#[test]
fn a_history_that_the_user_made_is_never_given_another_hash() {
    let (desktop, remote) = (shop(), Bare::hashing_with("sha256"));
    desktop.git(&["init"]);
    desktop.git(&["commit", "--allow-empty", "--message", "by hand"]);
    assert!(
        desktop.fail(&["export", utf8(&desktop.vault), "--remote", remote.url()]).contains("export to a new folder")
    );
    assert_eq!(desktop.git(&["rev-parse", "--show-object-format"]), "sha1\n");
}
