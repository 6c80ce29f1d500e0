//! What a save costs by a git mailbox that also holds the recovery copy, while the other device is off.

use std::time::{Duration, Instant};
use std::{fs, thread};

use super::rig::{Device, utf8};
use super::{RUNS, Row, Writer, milliseconds, note_path, timed};

const TYPING: Duration = Duration::from_secs(60);
/// As often as Obsidian saves.
const BETWEEN_SAVES: Duration = Duration::from_secs(2);

pub fn measure(notes: usize, row: Row) {
    let (desktop, laptop, mut writer) = (Device::new("desktop"), Device::new("laptop"), Writer::new());
    (0..notes).for_each(|number| desktop.write(&note_path(number), writer.note(number, notes)));
    let remote = desktop.home.join("mailbox.git");
    desktop.git(&["init", "--bare", utf8(&remote)]);
    desktop.init();
    desktop.invite(&laptop);
    for device in [&desktop, &laptop] {
        device.run(&["mailbox", "add", utf8(&remote)]);
    }
    desktop.run(&["recovery", "create"]);
    for device in [&desktop, &laptop, &desktop, &laptop, &desktop] {
        device.record();
    }

    // The remote now keeps each push as a pack of its own.
    for (key, value) in [("receive.unpackLimit", "1"), ("receive.autogc", "false")] {
        desktop.git(&["-C", utf8(&remote), "config", key, value]);
    }
    let pushed = || {
        let files = fs::read_dir(remote.join("objects/pack")).unwrap().map(|file| file.unwrap().path());
        let packs = files.filter(|file| file.extension().is_some_and(|extension| extension == "pack"));
        packs.fold((0, 0), |(count, bytes), pack| (count + 1, bytes + fs::metadata(pack).unwrap().len()))
    };
    let with_line = |path: &str| format!("{}One more line.\n", desktop.text(path));

    let (pushes_before, bytes_before) = pushed();
    let time = timed(|| {
        for path in (0..RUNS).map(|run| note_path(run * 7 % notes)) {
            desktop.write(&path, with_line(&path));
            assert_eq!(desktop.record()["recovery"]["current"], true);
        }
    });
    let (pushes, bytes) = pushed();
    row("Pushed for a one-line save", format!("{:.1} kB", (bytes - bytes_before) as f64 / 1e3 / RUNS as f64));
    row("Its pushes", format!("{:.1}", (pushes - pushes_before) as f64 / RUNS as f64));
    row("Its `sync --once`", milliseconds(time / RUNS as u32));

    let (_daemon, start) = (desktop.online(), Instant::now());
    while start.elapsed() < TYPING {
        desktop.type_in(&note_path(0), with_line(&note_path(0)));
        thread::sleep(BETWEEN_SAVES);
    }
    row("Pushes in a minute of typing", (pushed().0 - pushes).to_string());
}
