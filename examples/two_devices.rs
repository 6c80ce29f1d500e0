//! Pairs two devices in temporary folders on loopback, edits one note on both, and shows the merge.
//!
//! Each device is this same program, started again to act as the `brain` command.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const NOTE: &str =
    "---\ntags: [shop]\n---\nThe server is in Moscow, the release is on Friday.\nBudget: 100 USD\n\n- [ ] order tea\n";

struct Device(PathBuf);

impl Device {
    fn brain(&self, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(args).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("BRAIN_HOME", self.0.join("state")).env("BRAIN_NETWORK", "loopback").env("BRAIN_AUTOSTART", "0");
        command.env("HOME", &self.0).env("CLAUDE_CONFIG_DIR", self.0.join(".claude"));
        Ok(command)
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        let output = self.brain(args)?.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn note(&self) -> PathBuf {
        self.0.join("Vault/Shop.md")
    }
}

fn main() -> Result<ExitCode> {
    if env::args_os().len() > 1 {
        return Ok(brain::run(env::args_os()));
    }
    let folder = tempfile::tempdir()?;
    show_a_merge(folder.path()).map(|()| ExitCode::SUCCESS)
}

fn show_a_merge(folder: &Path) -> Result<()> {
    let [desktop, laptop] = ["desktop", "laptop"].map(|name| Device(folder.join(name)));
    [&desktop, &laptop].iter().try_for_each(|device| fs::create_dir_all(device.0.join("Vault")))?;
    fs::write(desktop.note(), NOTE)?;
    desktop.run(&["init", "Vault", "--name", "desktop"])?;

    let (mut inviter, mut line) = (desktop.brain(&["pair", "--json"])?.spawn()?, String::new());
    BufReader::new(inviter.stdout.as_mut().context("no output")?).read_line(&mut line)?;
    let shown: serde_json::Value = serde_json::from_str(&line)?;
    laptop.run(&["pair", shown["code"].as_str().context("no code")?, "--vault", "Vault", "--name", "laptop"])?;
    inviter.wait()?;
    println!("Paired. Both devices hold:\n\n{}", fs::read_to_string(laptop.note())?);

    let on_desktop =
        NOTE.replace("shop", "shop, work").replace("Moscow", "Kazan").replace("100", "150").replace("[ ]", "[x]");
    let on_laptop =
        NOTE.replace("shop", "shop, tea").replace("Friday", "Monday").replace("100", "120") + "- [ ] call the bank\n";
    for (device, name, text) in [(&desktop, "desktop", on_desktop), (&laptop, "laptop", on_laptop)] {
        println!("While they are apart, the {name} saves:\n\n{text}");
        fs::write(device.note(), text)?;
    }

    // A note that was just saved is left alone for a few seconds, in case someone is typing.
    let mut daemon = desktop.brain(&["sync"])?.spawn()?;
    let merged = (0..100).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(300));
        laptop.run(&["sync", "--once"]).is_ok() && fs::read(desktop.note()).ok() == fs::read(laptop.note()).ok()
    });
    daemon.kill()?;
    daemon.wait()?;
    ensure!(merged, "the devices did not come to hold the same note");
    println!(
        "After a sync both hold:\n\n{}\n$ brain conflicts\n{}",
        fs::read_to_string(laptop.note())?,
        laptop.run(&["conflicts"])?
    );
    Ok(())
}
