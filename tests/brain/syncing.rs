//! The daemon and `sync --once`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::{Device, Running, SHOP, meet, paired, succeeded, wait_until};

#[test]
fn saves_renames_and_deletions_flow_between_daemons() {
    let (desktop, laptop) = paired();
    let _daemons = [desktop.online(), laptop.online()];
    let arrives = |what: &str| wait_until(what, || desktop.files() == laptop.files());
    desktop.type_in("项目/计划.md", "先写测试。\n");
    laptop.write("photo.png", vec![7; 700_000]);
    arrives("new files");
    fs::rename(laptop.vault.join("项目"), laptop.vault.join("归档")).unwrap();
    arrives("a renamed folder");
    assert!(!desktop.vault.join("项目").exists());
    fs::remove_file(desktop.vault.join("Shop.md")).unwrap();
    arrives("a deletion");
    assert_eq!(laptop.files().into_keys().collect::<Vec<_>>(), ["photo.png", "归档/计划.md"]);
    assert_eq!(desktop.json(&["log", "归档/计划.md"])[0]["action"], "renamed");
}

#[test]
fn the_line_says_synced_only_when_a_peer_confirmed() {
    let (desktop, laptop) = paired();
    laptop.write("Evening.md", "From the laptop.\n");
    let line = laptop.run(&["sync", "--once", "--timeout", "100ms"]);
    assert!(
        line.contains("laptop: offline, edits saved")
            && line.contains("desktop: last synced 20")
            && line.lines().count() == 1,
        "{line}"
    );
    assert!(laptop.run(&["status"]).contains("mailbox"));
    let daemon = desktop.online();
    assert!(laptop.run(&["sync", "--once"]).contains("synced with desktop"));
    assert_eq!(desktop.text("Evening.md"), "From the laptop.\n");

    // A daemon that still holds a link to a killed peer must not take the link for the peer.
    let _own = laptop.online();
    assert_eq!(laptop.json(&["sync", "--once"])["state"], "synced");
    drop(daemon);
    assert_eq!(laptop.json(&["sync", "--once", "--timeout", "500ms"])["state"], "offline");
    let _again = desktop.online();
    assert_eq!(laptop.json(&["sync", "--once", "--timeout", "20s"])["state"], "synced");
}

#[test]
fn a_round_counts_what_moved_and_an_idle_one_changes_nothing() {
    let (desktop, laptop) = paired();
    desktop.write("One.md", "1\n");
    desktop.write("Two.md", "2\n");
    laptop.write("Three.md", "3\n");
    let _daemon = desktop.online();
    let counts = |report: Value| (report["sent"].clone(), report["received"].clone());
    assert_eq!(counts(laptop.json(&["sync", "--once"])), (json!(1), json!(2)));
    let log = laptop.json(&["log"]);
    assert_eq!(counts(laptop.json(&["sync", "--once"])), (json!(0), json!(0)));
    assert_eq!((laptop.json(&["log"]), desktop.json(&["log"])), (log.clone(), log));
}

#[test]
fn many_processes_sync_at_once_with_a_stdin_that_never_closes() {
    let (desktop, laptop) = paired();
    let _daemon = desktop.online();
    let start = |number: usize| {
        laptop.write(&format!("{number}.md"), "Once.\n");
        let mut command = laptop.command(&["sync", "--once", "--json", "--timeout", "30s"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        (child.stdin.take(), child)
    };
    for (_stdin, child) in (0..6).map(start).collect::<Vec<_>>() {
        assert!(succeeded(child.wait_with_output().unwrap()).contains(r#""state":"synced""#));
    }
    assert_eq!((desktop.files().len(), desktop.json(&["log"]).as_array().unwrap().len()), (7, 7));
}

#[test]
fn there_is_never_a_second_daemon() {
    let (desktop, _laptop) = paired();
    let _daemon = desktop.online();
    assert!(desktop.fail(&["sync"]).contains("already runs"));
    assert_eq!(desktop.run(&["sync", "--background"]), "");
}

#[test]
fn a_stale_buffer_keeps_both_edits_and_is_listed() {
    let (desktop, laptop) = paired();
    laptop.write("Shop.md", SHOP.replace("tea", "tea and coffee"));
    meet(&desktop, &laptop);
    desktop.type_in("Shop.md", SHOP.replace("nine", "ten"));
    meet(&desktop, &laptop);
    let both = SHOP.replace("tea", "tea and coffee").replace("nine", "ten");
    assert_eq!([desktop.text("Shop.md"), laptop.text("Shop.md")], [both.clone(), both]);
    assert_eq!(laptop.json(&["conflicts"])[0]["kind"], "rescue");
}

#[test]
fn kills_at_random_moments_lose_and_double_nothing() {
    let ((desktop, laptop), mut rng, mut written) = (paired(), fastrand::Rng::with_seed(1), Vec::new());
    for round in 0..8 {
        for (device, note) in [&desktop, &laptop].into_iter().flat_map(|device| (0..6).map(move |note| (device, note)))
        {
            written.push(format!("- {}{round}x{note}", device.name));
            device.write(
                &format!("{note}.md"),
                format!("{}{}\n", device.text(&format!("{note}.md")), written.last().unwrap()),
            );
        }
        let (listener, caller) = if rng.bool() { (&desktop, &laptop) } else { (&laptop, &desktop) };
        let _both =
            (listener.online(), Running(caller.command(&["sync", "--once"]).stdout(Stdio::null()).spawn().unwrap()));
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(20..400)));
    }
    meet(&desktop, &laptop);
    let mut lines: Vec<String> = (0..6)
        .flat_map(|note| desktop.text(&format!("{note}.md")).lines().map(String::from).collect::<Vec<_>>())
        .collect();
    lines.sort();
    written.sort();
    assert_eq!((lines, desktop.files().len(), desktop.files()), (written, 7, laptop.files()));
}

#[test]
fn an_attachment_resumes_from_what_had_arrived() {
    let (desktop, laptop) = paired();
    let video: Vec<u8> = (0..3_000_000u32).map(|at| (at % 241) as u8).collect();
    desktop.write("video.mp4", &video);
    desktop.record();
    // The sender's first megabyte is spoilt, so only a transfer that resumes can give the right hash.
    let name = blake3::hash(&video).to_string();
    fs::write(desktop.state.join("blobs").join(&name), [&[0; 1_000_000], &video[1_000_000..]].concat()).unwrap();
    fs::create_dir_all(laptop.state.join("blobs")).unwrap();
    fs::write(laptop.state.join("blobs").join(format!("{name}.part")), &video[..1_000_000]).unwrap();
    meet(&desktop, &laptop);
    assert!(laptop.files()["video.mp4"] == video);
}

#[test]
#[cfg(target_os = "linux")]
fn a_device_with_no_peer_opens_no_network_socket() {
    let device = Device::new("desktop");
    device.init();
    let daemon = device.online();
    device.record();
    let descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.0.id())).unwrap();
    let targets: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect();
    let sockets = targets.iter().filter_map(|target| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']'));
    let tables = ["udp", "udp6", "tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
        .concat();
    assert!(
        sockets.clone().count() > 0
            && !sockets.into_iter().any(|inode| tables.split_whitespace().any(|field| field == inode))
    );
}

#[test]
fn every_command_has_an_example_and_usage_errors_exit_one() {
    let device = Device::new("desktop");
    let help = device.run(&["--help"]);
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
    {
        assert!(device.run(&[command, "--help"]).contains("Example"), "{command}");
        assert!(device.run(&["completions", "bash"]).contains(command));
    }
    assert!(device.fail(&["sync", "--once", "--timeout", "soon"]).contains("200ms"));
}
