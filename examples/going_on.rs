//! An evening's work on the laptop, and `brain continue` on the desktop in the morning, with the laptop off. It needs git.

mod common;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use common::{Device, output_of};
use serde_json::json;

fn main() -> Result<ExitCode> {
    common::play("# Shop\n", evening_and_morning)
}

fn git(clone: &Path, args: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", clone.join("absent")).current_dir(clone);
    output_of(git.args(["-c", "user.name=me", "-c", "user.email=me@example.invalid"]).args(args))
}

/// What Claude Code tells its hooks of one turn.
fn talk(device: &Device, clone: &Path, prompt: &str, answer: &str) -> Result<()> {
    for (event, field, text) in [("UserPromptSubmit", "prompt", prompt), ("Stop", "last_assistant_message", answer)] {
        let event = json!({"hook_event_name": event, "session_id": "evening", "cwd": clone, field: text});
        let mut hook = device.brain(&["hook"])?.stdin(Stdio::piped()).spawn()?;
        hook.stdin.take().context("no input")?.write_all(event.to_string().as_bytes())?;
        hook.wait()?;
    }
    Ok(())
}

fn evening_and_morning(desktop: &Device, laptop: &Device) -> Result<()> {
    let (mailbox, here, there) = (desktop.0.with_file_name("mailbox"), desktop.0.join("shop"), laptop.0.join("shop"));
    [&mailbox, &here].into_iter().try_for_each(fs::create_dir)?;
    for device in [desktop, laptop] {
        device.run(&["mailbox", "add", &mailbox.to_string_lossy()])?;
    }
    fs::write(here.join("till.py"), "total = 0\n")?;
    for args in [
        &["init"][..],
        &["add", "till.py"],
        &["commit", "-m", "Add the till"],
        &["clone", ".", &there.to_string_lossy()],
    ] {
        git(&here, args)?;
    }

    println!(
        "In the evening, on the laptop:\n\n$ brain wip on\n{}",
        output_of(laptop.brain(&["wip", "on"])?.current_dir(&there))?
    );
    git(&there, &["switch", "--create", "gift-cards"])?;
    for (name, text) in
        [("till.py", "total = redeem()\n"), ("redeem.py", "def redeem(): pass\n"), (".env", "KEY=mine\n")]
    {
        fs::write(there.join(name), text)?;
    }
    talk(laptop, &there, "Begin on vouchers", "The till calls redeem(), which is still empty.")?;
    laptop.run(&["sync", "--once"])?;

    let said = output_of(desktop.brain(&["continue", "--no-launch"])?.current_dir(&here))?;
    println!("In the morning, on the desktop:\n\n$ brain continue --no-launch\n{said}");
    println!("$ git status --short --branch\n{}", git(&here, &["status", "--short", "--branch"])?);
    Ok(())
}
