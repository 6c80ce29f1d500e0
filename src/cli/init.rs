use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Context;
use super::arguments::{DeviceArgs, default_device_name};
use super::wording::printable;
use crate::report::Status;
use crate::report::counted;
use crate::vault::{Disk, Folder};
use crate::{channels, link};

/// Make a folder a vault and take in what it holds. No note is changed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain init ~/Vault --name desktop")]
pub struct Args {
    /// The vault's folder, made if absent
    #[arg(env = "SECOND_BRAIN_DIR")]
    dir: PathBuf,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let network = args.device.network(context)?;
    let marker = || Folder::at(args.dir.clone(), None).marker().ok().flatten().map(|marker| marker.vault);
    let former = marker();
    let status = link::init(&context.home, &args.dir, args.device.name.as_deref(), &default_device_name(), &network)?;
    if former.is_some() && former != marker() {
        eprintln!(
            "warning: this folder was another brain's vault, and is now a new one. To join the old one, use `brain pair CODE`."
        );
    }
    warn(&status.vault, &status);
    let disclosure = network.overridden()?.disclosure();
    context.report(&status, || {
        let (vault, files, device) = (status.vault.display(), counted(status.files, "file"), &status.device);
        format!("{vault} is a vault with {files}, and this device is {device}.\n{disclosure}\nNext: `brain pair` adds another computer.")
    })
}

pub fn warn(vault: &Path, status: &Status) {
    channels::find(vault).iter().for_each(|channel| eprintln!("warning: {channel}"));
    for skipped in status.skipped.iter().take(20) {
        eprintln!("warning: {} is skipped: {}", printable(&skipped.path), skipped.reason);
    }
}
