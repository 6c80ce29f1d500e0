//! What recall by meaning costs, with the model that `BRAIN_EMBEDDER` names.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::rig::{Device, succeeded, utf8};
use crate::{RUNS, megabytes, milliseconds, prompt, quoted_note, tiny_model};

/// What a record has besides its vector; see docs/formats.md.
const RECORD_BYTES: usize = 32;

struct Cost {
    wall: Duration,
    cpu: Duration,
    peak_bytes: u64,
}

pub fn measure(device: &Device, notes: usize, model: &str, row: &mut impl FnMut(&str, String)) {
    // Embedding the largest vault takes over an hour, and a search takes as long whatever the vectors hold. So only the notes
    // that the prompts quote get the model's vectors, and all get those of a stand-in of the same width.
    let sample = Device::new("sample");
    (0..=RUNS).map(|run| quoted_note(run, notes)).for_each(|path| sample.write(&path, device.text(&path)));
    sample.init();
    let real = vector_file(&sample, model);
    let mut reindex = sample.command(&["reindex"]);
    reindex.env("BRAIN_EMBEDDER", model);
    let embedding = cost(reindex, "");
    let config: serde_json::Value = serde_json::from_slice(&fs::read(format!("{model}/config.json")).unwrap()).unwrap();
    let (width, real) = (config["hidden_size"].as_u64().unwrap() as usize, fs::read(real).unwrap());
    let rate = (real.len() / (RECORD_BYTES + width)) as f64 / embedding.cpu.as_secs_f64();
    row("Chunks embedded in a second of CPU time", format!("{rate:.1}"));

    let stand_in = device.home.join("stand-in");
    tiny_model::thesaurus(&stand_in, width, 8);
    succeeded(device.command(&["reindex"]).env("BRAIN_EMBEDDER", &stand_in).output().unwrap());
    let (made, vectors) = (vector_file(device, utf8(&stand_in)), vector_file(device, model));
    fs::rename(made, &vectors).unwrap();
    row("Vectors on disk", megabytes(fs::metadata(&vectors).unwrap().len()));
    fs::File::options().append(true).open(vectors).unwrap().write_all(&real).unwrap();

    // In turns, so that both meet the same load.
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        for (costs, model) in [(&mut without, ""), (&mut with, model)] {
            let mut hook = device.command(&["hook"]);
            hook.env("BRAIN_EMBEDDER", model);
            costs.push(cost(hook, &prompt(device, notes, run, &format!("{run}-{}", model.len()))));
        }
    }
    let both = |of: fn(&Cost) -> Duration| {
        let [with, without] = [&with, &without].map(|costs| {
            let mut times: Vec<_> = costs.iter().map(of).collect();
            times.sort();
            times[RUNS / 2]
        });
        format!("{} / {}: {:.1} times", milliseconds(with), milliseconds(without), with.div_duration_f64(without))
    };
    row("The hook with the model and without", both(|cost| cost.wall));
    row("The same in CPU time", both(|cost| cost.cpu));
    row("The hook's peak memory with the model", megabytes(with.iter().map(|cost| cost.peak_bytes).max().unwrap()));
}

/// Has the model checked, as it must be before a hook uses it.
fn vector_file(device: &Device, model: &str) -> PathBuf {
    let status =
        succeeded(device.command(&["embedder", "status", "--json"]).env("BRAIN_EMBEDDER", model).output().unwrap());
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    device.state.join(format!("cache/meaning/chunks-{}.vectors", status["id"].as_str().expect("the model works")))
}

/// Linux counts this process's own peak into its children's, which is why these rows have a run of their own.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn cost(mut command: Command, input: &str) -> Cost {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        assert!(libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) > 0 && status == 0);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Cost {
        wall: start.elapsed(),
        cpu: time(usage.ru_utime) + time(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as u64 * 1024,
    }
}
