//! Pairs two devices in temporary folders on loopback, edits one note on both, and shows the merge.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use common::Device;

const NOTE: &str =
    "---\ntags: [shop]\n---\nThe server is in Moscow, the release is on Friday.\nBudget: 100 USD\n\n- [ ] order tea\n";

impl Device {
    fn note(&self) -> PathBuf {
        self.0.join("Vault/Shop.md")
    }
}

fn main() -> Result<ExitCode> {
    common::play(NOTE, show_a_merge)
}

fn show_a_merge(desktop: &Device, laptop: &Device) -> Result<()> {
    println!("Paired. Both devices hold:\n\n{}", fs::read_to_string(laptop.note())?);

    let on_desktop =
        NOTE.replace("shop", "shop, work").replace("Moscow", "Kazan").replace("100", "150").replace("[ ]", "[x]");
    let on_laptop =
        NOTE.replace("shop", "shop, tea").replace("Friday", "Monday").replace("100", "120") + "- [ ] call the bank\n";
    for (device, name, text) in [(desktop, "desktop", on_desktop), (laptop, "laptop", on_laptop)] {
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
