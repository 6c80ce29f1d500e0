//! brain's own figures, from the real binary on loopback with throw-away homes. Prints a markdown table.
//!
//! ```sh
//! cargo bench --bench figures                            # 114, 1,140 and 11,400 notes
//! cargo bench --bench figures -- 114 --saves 500 --merges 10
//! cargo bench --bench figures -- --interfaces            # each hook, command, tool and screen, in place of the other rows
//! cargo bench --bench figures -- --git-mailbox           # what a save pushes, in place of the other rows
//! cargo bench --bench figures -- --model DIR             # recall by meaning, in place of the other rows; Linux only
//! cargo bench --bench figures -- --strain                # heavy use, in place of the other rows; Linux only
//! ```

#[allow(dead_code)]
#[path = "../tests/brain/rig.rs"]
mod rig;
#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../tests/brain/tiny_model.rs"]
mod tiny_model;

#[path = "figures/git_mailbox.rs"]
mod git_mailbox;
#[path = "figures/interfaces.rs"]
mod interfaces;
#[cfg(target_os = "linux")]
#[path = "figures/meaning.rs"]
mod meaning;
#[path = "figures/page.rs"]
mod page;
#[cfg(target_os = "linux")]
#[path = "figures/strain.rs"]
mod strain;
#[path = "figures/writer.rs"]
mod writer;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rig::{Device, Running, wait_until};
use writer::Writer;

const RUNS: usize = 21;
/// Lets what was just written grow old enough for a scan to trust its dates.
const SETTLE: Duration = Duration::from_secs(4);
const LONG_NOTE: &str = "Long history.md";
const LONG_NOTE_LINES: usize = 100;
const USAGE: &str = "usage: cargo bench --bench figures -- [NOTES...] [--saves N] [--merges N] [--model DIR] [--strain | --interfaces | --git-mailbox]";
const PROJECTS: usize = 5;

struct Options {
    sizes: Vec<usize>,
    saves: usize,
    merges: usize,
    model: Option<String>,
    /// Rows that take the place of the usual ones.
    other_rows: Option<fn(usize, Row)>,
}

/// Takes a label and its figure.
type Row<'r> = &'r mut dyn FnMut(&str, String);
type Column = Vec<(String, String)>;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !args.iter().any(|arg| arg == "--bench") {
        return ExitCode::SUCCESS;
    }
    let Some(options) = parse(args.iter().map(String::as_str).filter(|arg| *arg != "--bench")) else {
        eprintln!("{USAGE}");
        return ExitCode::FAILURE;
    };
    let columns = Vec::from_iter(options.sizes.iter().map(|&notes| measure(notes, &options)));
    println!("| |{}", options.sizes.iter().map(|size| format!(" {size} notes |")).collect::<String>());
    println!("|---|{}", "---:|".repeat(columns.len()));
    for (row, (label, _)) in columns[0].iter().enumerate() {
        println!("| {label} |{}", columns.iter().map(|column| format!(" {} |", column[row].1)).collect::<String>());
    }
    println!("\nA time with a second one in brackets is the median of {RUNS} runs, and the slowest.");
    ExitCode::SUCCESS
}

fn parse<'a>(mut args: impl Iterator<Item = &'a str>) -> Option<Options> {
    let mut options = Options { sizes: Vec::new(), saves: 5000, merges: 100, model: None, other_rows: None };
    while let Some(arg) = args.next() {
        match arg {
            "--interfaces" => options.other_rows = Some(interfaces::measure),
            "--git-mailbox" => options.other_rows = Some(git_mailbox::measure),
            #[cfg(target_os = "linux")]
            "--strain" => options.other_rows = Some(strain::measure),
            "--saves" => options.saves = args.next()?.parse().ok()?,
            "--merges" => options.merges = args.next()?.parse().ok()?,
            "--model" if cfg!(target_os = "linux") => {
                options.model = Some(fs::canonicalize(args.next()?).ok()?.to_str()?.into())
            }
            notes => options.sizes.push(notes.replace(',', "").parse().ok().filter(|notes| *notes > 0)?),
        }
    }
    if options.sizes.is_empty() {
        options.sizes = vec![114, 1140, 11_400];
    }
    Some(options)
}

fn measure(notes: usize, options: &Options) -> Column {
    let mut column = Column::new();
    let mut row = |label: &str, figure: String| {
        eprintln!("{notes} notes: {label}: {figure}");
        column.push((label.to_owned(), figure));
    };
    if let Some(measure) = options.other_rows {
        measure(notes, &mut row);
        return column;
    }
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    let mut writer = Writer::new();
    for number in 0..notes {
        desktop.write(&note_path(number), writer.note(number, notes));
    }
    row("Size of the vault", megabytes(bytes_below(&desktop.vault)));
    row("`init`", milliseconds(timed(|| desktop.init())));
    if let Some(_model) = &options.model {
        #[cfg(target_os = "linux")]
        meaning::measure(&desktop, notes, _model, &mut row);
        return column;
    }
    row("First copy, pairing included", milliseconds(timed(|| drop(desktop.invite(&laptop)))));
    assert!(desktop.files() == laptop.files(), "the first copy differs");
    row("State on disk, before any search", megabytes(bytes_below(&desktop.state)));

    let idle_sync = |_| timed(|| assert_eq!(laptop.json(&["sync", "--once"])["state"], "synced"));
    {
        let daemon = desktop.online();
        thread::sleep(SETTLE);
        row("Idle `sync --once`, no local daemon", repeated(idle_sync));
        let _laptop_daemon = laptop.online();
        wait_until_connected(&laptop);
        row("Idle `sync --once`, daemon running", repeated(idle_sync));
        row(
            "An edit, from save to readable on the other device",
            repeated(|run| edit(&desktop, &laptop, &note_path(run * 7 % notes), run)),
        );
        thread::sleep(SETTLE);
        row("The daemon's resident memory, idle", resident(&daemon).map_or("not measured".into(), megabytes));
        row("`UserPromptSubmit` hook, whole process", prompt_hook(&desktop, notes));
    }

    build_history(&desktop, &laptop, options);
    let daemons = (desktop.online(), laptop.online());
    wait_until_connected(&laptop);
    thread::sleep(SETTLE);
    let label = format!("An edit to a note with {} saves and {} merges behind it", options.saves, options.merges);
    let first = edit(&desktop, &laptop, LONG_NOTE, RUNS + 1);
    row(&label, repeated(|run| edit(&desktop, &laptop, LONG_NOTE, run)));
    row("The first such edit after the daemons start", milliseconds(first));
    drop(daemons);
    row("`recover` from a folder", milliseconds(recover(&desktop)));
    column
}

fn recover(lost: &Device) -> Duration {
    let (mailbox, new) = (tempfile::tempdir().unwrap(), Device::new("new"));
    lost.run(&["mailbox", "add", rig::utf8(mailbox.path())]);
    let key = lost.json(&["recovery", "create"]);
    let command = ["recover", "--from", rig::utf8(mailbox.path()), "--vault", rig::utf8(&new.vault)];
    let time = timed(|| drop(new.run_with_input(&command, key["key"].as_str().unwrap())));
    assert!(new.files() == lost.files(), "the recovered vault differs");
    time
}

/// Adds a line on one device, and waits until the other has the whole text.
fn edit(from: &Device, to: &Device, path: &str, run: usize) -> Duration {
    thread::sleep(Duration::from_millis(200));
    let text = format!("{}Edit number {run}.\n", from.text(path));
    let start = Instant::now();
    from.type_in(path, &text);
    while to.text(path) != text {
        assert!(start.elapsed() < Duration::from_secs(60), "an edit to {path} did not arrive");
        thread::sleep(Duration::from_micros(250));
    }
    start.elapsed()
}

/// Each prompt quotes a note and opens a session of its own, so that each has something to inject.
fn prompt_hook(device: &Device, notes: usize) -> String {
    device.run(&["setup", "claude"]);
    device.run(&["reindex"]);
    let mut injected = 0;
    let figure = repeated(|run| {
        let input = prompt(device, notes, run, &format!("session-{run}"));
        timed(|| injected += usize::from(!device.run_with_input(&["hook"], &input).trim().is_empty()))
    });
    assert!(injected > RUNS / 2, "only {injected} of {RUNS} prompts recalled anything");
    figure
}

fn quoted_note(run: usize, notes: usize) -> String {
    note_path(run * 5 % notes)
}

/// The hook's input.
fn prompt(device: &Device, notes: usize, run: usize, session: &str) -> String {
    let note = device.text(&quoted_note(run, notes));
    let quoted: Vec<_> = note.lines().nth(6).unwrap_or_default().split(' ').take(12).collect();
    let input = serde_json::json!({
        "hook_event_name": "UserPromptSubmit",
        "session_id": session,
        "cwd": device.home,
        "prompt": format!("What did we decide about {}?", quoted.join(" ")),
    });
    input.to_string()
}

/// Each save is taken in by itself. For each merge, the laptop edits the note while it cannot reach the desktop.
fn build_history(desktop: &Device, laptop: &Device, options: &Options) {
    let mut lines: Vec<_> =
        (0..LONG_NOTE_LINES).map(|line| format!("Line {line} is as it was first written.\n")).collect();
    desktop.write(LONG_NOTE, lines.concat());
    rig::meet(desktop, laptop);
    let rounds = options.merges.max(1);
    for round in 0..rounds {
        let merges = round < options.merges;
        // Saves are backdated so that nothing waits for a typist. New text under an older date would pass for a restore.
        for device in [desktop, laptop] {
            device.write(LONG_NOTE, lines.concat());
            device.run(&["status"]);
        }
        if merges {
            let theirs = format!("The laptop wrote this in round {round}.\n");
            laptop.write(LONG_NOTE, [&theirs, &lines[1..].concat()[..]].concat());
            laptop.run(&["status"]);
        }
        let _daemon = desktop.online();
        for save in options.saves * round / rounds..options.saves * (round + 1) / rounds {
            let line = 2 + save % (LONG_NOTE_LINES - 2);
            lines[line] = format!("Line {line} is as it was written in save {save}.\n");
            desktop.write(LONG_NOTE, lines.concat());
            desktop.run(&["status"]);
        }
        if merges {
            lines[0] = format!("The laptop wrote this in round {round}.\n");
        }
        wait_until("both devices have the merge", || {
            laptop.run(&["sync", "--once"]);
            [desktop, laptop].iter().all(|device| device.text(LONG_NOTE) == lines.concat())
        });
        if (round + 1) % 10 == 0 {
            eprintln!("history: round {} of {rounds}", round + 1);
        }
    }
    let wanted = options.saves + options.merges;
    let log = desktop.json(&["log", LONG_NOTE, "--limit", &(wanted + 1).to_string()]);
    assert!(log.as_array().unwrap().len() >= wanted, "some saves were not recorded by themselves");
}

fn wait_until_connected(device: &Device) {
    wait_until("the daemons are connected", || device.json(&["status"])["peers"][0]["connected"] == true);
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// After one run to warm up.
fn repeated(run: impl FnMut(usize) -> Duration) -> String {
    let mut times: Vec<_> = (0..=RUNS).map(run).collect::<Vec<_>>().split_off(1);
    times.sort();
    format!("{} ({})", milliseconds(times[RUNS / 2]), milliseconds(times[RUNS - 1]))
}

fn milliseconds(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    format!("{milliseconds:.*} ms", usize::from(milliseconds < 100.0))
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

fn bytes_below(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

/// From `/proc` on Linux, and from `ps` on other systems that have it.
fn resident(process: &Running) -> Option<u64> {
    let id = process.0.id().to_string();
    let report = match fs::read_to_string(format!("/proc/{id}/status")) {
        Ok(status) => status.split_once("VmRSS:")?.1.to_owned(),
        Err(_) => String::from_utf8(Command::new("ps").args(["-o", "rss=", "-p", &id]).output().ok()?.stdout).ok()?,
    };
    Some(report.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

fn note_path(number: usize) -> String {
    format!("{}/{}/Note {number}.md", ["Projects", "Журнал", "项目"][number % 3], number / 300)
}
