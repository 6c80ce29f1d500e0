//! Devices in temporary folders, on loopback. Each is the example's own program, started again to act as `brain`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// A computer's home folder. Its vault is `Vault`.
pub struct Device(pub PathBuf);

impl Device {
    pub fn brain(&self, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args(args).current_dir(&self.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().envs(["PATH", "SystemRoot"].iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.env("BRAIN_HOME", self.0.join("state")).env("BRAIN_NETWORK", "loopback").env("BRAIN_AUTOSTART", "0");
        command.env("HOME", &self.0).env("CLAUDE_CONFIG_DIR", self.0.join(".claude"));
        Ok(command)
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        output_of(&mut self.brain(args)?)
    }
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Plays a story with a desktop and a laptop that are paired, and hold `note` as `Shop.md`.
pub fn play(note: &str, story: fn(&Device, &Device) -> Result<()>) -> Result<ExitCode> {
    if env::args_os().len() > 1 {
        return Ok(brain::run(env::args_os()));
    }
    let folder = tempfile::tempdir()?;
    let [desktop, laptop] = pair(folder.path(), note)?;
    story(&desktop, &laptop).map(|()| ExitCode::SUCCESS)
}

fn pair(folder: &Path, note: &str) -> Result<[Device; 2]> {
    let [desktop, laptop] = ["desktop", "laptop"].map(|name| Device(folder.join(name)));
    [&desktop, &laptop].iter().try_for_each(|device| fs::create_dir_all(device.0.join("Vault")))?;
    fs::write(desktop.0.join("Vault/Shop.md"), note)?;
    desktop.run(&["init", "Vault", "--name", "desktop"])?;

    let (mut inviter, mut line) = (desktop.brain(&["pair", "--json"])?.spawn()?, String::new());
    BufReader::new(inviter.stdout.as_mut().context("no output")?).read_line(&mut line)?;
    let shown: serde_json::Value = serde_json::from_str(&line)?;
    laptop.run(&["pair", shown["code"].as_str().context("no code")?, "--vault", "Vault", "--name", "laptop"])?;
    inviter.wait()?;
    Ok([desktop, laptop])
}
