//! The rows for heavy use. CPU and peak memory come from `/proc`.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use super::rig::{Device, Running, wait_until};
use super::{PROJECTS, Row, SETTLE, Writer, bytes_below, megabytes, milliseconds, note_path, repeated, timed};

const IDLE: Duration = Duration::from_secs(10);

pub fn measure(notes: usize, row: Row) {
    linter_and_brake(notes, row);
    stop_hook(notes, row);
    undo(row);
    canvas(row);
}

fn cpu(process: &Running) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

fn cost(process: &Running) -> String {
    let status = fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let peak: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    format!("{}, {}", milliseconds(cpu(process)), megabytes(peak * 1024))
}

/// Unlike [`Device::online`] it asks nothing, since a command that got the lock first would do the daemon's work.
fn daemon(device: &Device) -> Running {
    let daemon = Running(device.command(&["sync"]).stderr(std::process::Stdio::null()).spawn().unwrap());
    thread::sleep(Duration::from_millis(500));
    daemon
}

fn hook(device: &Device, event: &str, session: &str, words: &str) -> Duration {
    let input = json!({
        "hook_event_name": event,
        "session_id": session,
        "cwd": device.home,
        "prompt": words,
        "last_assistant_message": words,
    });
    timed(|| drop(device.run_with_input(&["hook"], &input.to_string())))
}

fn write_notes(device: &Device, notes: usize, change: impl Fn(String) -> String) {
    let mut writer = Writer::new();
    (0..notes).for_each(|number| device.write(&note_path(number), change(writer.note(number, notes))));
}

fn linter_and_brake(notes: usize, row: Row) {
    let device = Device::new("desktop");
    device.init();
    let stamped = |day: u8| move |note: String| note.replacen("---\n", &format!("---\nupdated: 2026-01-0{day}\n"), 1);
    for (day, label) in [(1, "Taking in every note as new"), (2, "Taking in a linter's line in every note")] {
        write_notes(&device, notes, stamped(day));
        let daemon = daemon(&device);
        wait_until("all is taken in", || device.json(&["status"])["pending"] == 0);
        row(&format!("{label}: CPU, peak memory"), cost(&daemon));
    }
    device.run(&["setup", "claude"]);
    device.run(&["reindex"]);
    write_notes(&device, notes, stamped(3));
    let daemon = daemon(&device);
    row("`SessionStart` during a linter's pass", milliseconds(hook(&device, "SessionStart", "linting", "")));
    device.run(&["reindex"]);

    let share = |label: &str, row: Row| {
        thread::sleep(SETTLE);
        let before = cpu(&daemon);
        thread::sleep(IDLE);
        row(label, format!("{:.1}%", (cpu(&daemon) - before).div_duration_f64(IDLE) * 100.0));
    };
    share("The daemon's share of a core, idle", row);
    write_notes(&device, notes, |_| String::new());
    wait_until("the brake is on", || device.json(&["status"])["held"].is_string());
    share("The same while the brake is on", row);
}

/// With one captured session for every six notes or so: 2,000 at 11,400.
fn stop_hook(notes: usize, row: Row) {
    let (device, mut writer) = (Device::new("desktop"), Writer::new());
    write_notes(&device, notes, |note| note);
    (0..(notes * 2000 / 11_400).max(PROJECTS)).for_each(|number| drop(writer.session(&device, number)));
    device.init();
    device.run(&["setup", "claude"]);
    thread::sleep(SETTLE);
    device.run(&["reindex"]);
    let figure = repeated(|run| {
        let session = format!("window-{}", run / 3);
        hook(&device, "UserPromptSubmit", &session, &writer.words(0, 12));
        // The push that followed the last turn is left to finish.
        thread::sleep(Duration::from_millis(700));
        hook(&device, "Stop", &session, &writer.words(0, 100))
    });
    row("`Stop` hook, no daemon", figure);
}

fn undo(row: Row) {
    let times = [75, 150, 300].map(|turns| {
        let (device, mut writer) = (Device::new("desktop"), Writer::new());
        device.init();
        let _daemon = device.online();
        for _ in 0..turns {
            hook(&device, "UserPromptSubmit", "long", &writer.words(0, 12));
            hook(&device, "Stop", "long", &writer.words(0, 100));
        }
        milliseconds(timed(|| drop(device.run(&["undo", "--session", "long"]))))
    });
    row("`undo` of 75, 150 and 300 turns", times.join(", "));
}

fn canvas(row: Row) {
    let (device, mut writer) = (Device::new("desktop"), Writer::new());
    device.init();
    let card = |number| json!({"id": format!("{number:016x}"), "type": "text", "text": writer.words(0, 26), "x": 0, "y": number});
    let mut cards: Vec<_> = (0..2100).map(card).collect();
    let mut size = 0;
    for save in 0..100 {
        cards[save * 19]["x"] = save.into();
        let text = json!({"nodes": cards, "edges": []}).to_string();
        size = text.len() / 1000;
        device.write("Board.canvas", text);
        device.run(&["status"]);
    }
    assert_eq!(device.json(&["log", "--limit", "200"]).as_array().unwrap().len(), 100);
    row(&format!("State after 100 saves of a canvas of {size} kB"), megabytes(bytes_below(&device.state)));
}
