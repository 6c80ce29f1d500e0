//! What an export refuses to give away or to lose.

use std::fs;

use super::{clone, commit_and_push, export, names, refused, shop};
use crate::git_servers::{Bare, PASSWORD_HEADER, Strangers};
use crate::rig::SHOP;

/// In two halves, so that this file holds no token.
fn token(tail: &str) -> String {
    ["ghp", "_k3Jq9ZxT0bW7mVc2Lr8YdN5sHf1GpA6e", tail].concat()
}

#[test]
fn a_credential_is_named_and_leaves_no_trace_in_history() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.write("Серверы/Keys.md", format!("# Keys\r\n\r\n{}\r\n", token("Ab12")));
    let error = refused(&desktop, remote.url());
    assert!(error.contains("Серверы/Keys.md:3") && !error.contains(&token("")), "{error}");
    assert_eq!(remote.git(&["for-each-ref"]), "");

    desktop.write("Серверы/Keys.md", "# Keys\r\n\r\nIn the safe.\r\n");
    export(&desktop, remote.url());
    assert!(!remote.git(&["log", "--patch"]).contains(&token("")));
}

#[test]
fn a_credential_in_an_unpushed_commit_is_found() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.write("Keys.md", token("Ab12"));
    desktop.run(&["export", "backup"]);
    desktop.write("Keys.md", "In the safe, behind the picture in the hall.\n");

    assert!(refused(&desktop, remote.url()).contains("in an earlier commit"));
    desktop.run(&["export", "new-folder", "--remote", remote.url()]);
    assert!(!remote.git(&["log", "--patch"]).contains(&token("")));
}

#[test]
fn a_line_that_was_allowed_once_stays_allowed() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.write("Keys.md", format!("{}\n", token("Ab12")));
    desktop.run(&["export", "backup", "--remote", remote.url(), "--allow-secrets"]);
    desktop.write("Keys.md", format!("An example:\n{}\n", token("Ab12")));
    export(&desktop, remote.url());

    desktop.write("Keys.md", format!("An example:\n{}\n{}\n", token("Ab12"), token("Cd34")));
    let error = refused(&desktop, remote.url());
    assert!(error.contains("Keys.md:3") && !error.contains("Keys.md:2"), "{error}");
}

#[test]
fn an_http_remote_that_strangers_can_read_is_refused() {
    let (desktop, remote) = (shop(), Bare::new());
    let url = remote.http(Strangers::MayRead).replace("//", "//me:sesame@");
    let error = refused(&desktop, &url);
    assert!(error.contains("anyone can read") && !error.contains("sesame"), "{error}");
    assert_eq!(remote.git(&["for-each-ref"]), "");

    desktop.run(&["export", "backup", "--remote", &url, "--allow-public"]);
    assert_eq!(names(&remote), ["Shop.md"]);
}

#[test]
fn a_private_http_remote_works_wherever_the_password_is_kept() {
    for way in ["url", "helper", "header", "alias", "netrc"] {
        let (desktop, remote) = (shop(), Bare::new());
        let mut url = remote.http(Strangers::Get("401 Unauthorized"));
        let with_password = url.replace("//", "//me:sesame@");
        let set = |key: &str, value: &str| drop(desktop.git(&["config", "--global", key, value]));
        match way {
            "url" => url = with_password,
            "helper" => {
                set("credential.helper", "store");
                fs::write(desktop.home.join(".git-credentials"), with_password.replace("/notes.git", "\n")).unwrap();
            }
            "header" => set(&format!("http.{url}.extraHeader"), PASSWORD_HEADER),
            "alias" => set(&format!("url.{with_password}.insteadOf"), &url),
            _ if cfg!(unix) => {
                fs::write(desktop.home.join(".netrc"), "machine 127.0.0.1 login me password sesame\n").unwrap();
            }
            _ => continue,
        }
        let report = export(&desktop, &url);
        assert!(report["pushed"] == true && !report.to_string().contains("sesame"), "{way}: {report}");
    }
}

#[test]
fn a_server_that_hides_the_repository_is_private_and_one_that_fails_is_unknown() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.git(&["config", "--global", "http.extraHeader", PASSWORD_HEADER]);
    assert!(refused(&desktop, &remote.http(Strangers::Get("503 Busy"))).contains("cannot tell"));
    assert_eq!(export(&desktop, &remote.http(Strangers::Get("404 Not Found")))["pushed"], true);
}

#[test]
fn a_missing_password_is_an_error_and_not_a_prompt() {
    let (desktop, remote) = (shop(), Bare::new());
    let error = refused(&desktop, &remote.http(Strangers::Get("401 Unauthorized")));
    assert!(error.contains("prompts disabled"), "{error}");
}

#[test]
fn a_repository_that_encrypts_gets_no_plain_text() {
    let (desktop, remote) = (shop(), Bare::new());
    let old = clone(&remote, "old");
    old.write(".gitattributes", "*.md filter=git-crypt diff=git-crypt\r\n");
    commit_and_push(&old);
    assert!(refused(&desktop, remote.url()).contains("plain text"));
    assert!(names(&remote).is_empty());
}

#[test]
fn a_device_without_the_gitignore_goes_by_the_repositorys() {
    let (desktop, remote) = (shop(), Bare::new());
    let old = clone(&remote, "old");
    old.write(".gitignore", "Diary.md\n");
    commit_and_push(&old);
    desktop.write("Diary.md", "private\n");
    assert_eq!(export(&desktop, remote.url())["left_out"], 1);
    assert_eq!(names(&remote), [".gitignore", "Shop.md"]);

    desktop.write(".gitignore", b"\xff\xfeD\0i\0");
    assert!(refused(&desktop, remote.url()).contains("UTF-8"));
}

#[test]
fn nothing_is_exported_while_the_brake_is_on() {
    let (desktop, remote) = (shop(), Bare::new());
    for number in 0..60 {
        desktop.write(&format!("Notes/{number}.md"), format!("{SHOP}{number}\n"));
    }
    export(&desktop, remote.url());
    fs::remove_dir_all(desktop.vault.join("Notes")).unwrap();

    let error = refused(&desktop, remote.url());
    assert!(error.contains("brake") && error.contains("brain resume"), "{error}");
    assert_eq!(names(&remote).len(), 61);
    desktop.run(&["resume", "--delete"]);
    export(&desktop, remote.url());
    assert_eq!(names(&remote), ["Shop.md"]);
}
