use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Context;
use super::arguments::{self, DeviceArgs, default_device_name};
use crate::report::Status;
use crate::report::counted;
use crate::vault::{Disk, Folder};
use crate::wording::printable;
use crate::{agents, node};

/// Make a folder a vault and take in what it holds. No note is changed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain init ~/Vault --name desktop")]
pub struct Args {
    /// The vault's folder, made if absent
    #[arg(env = "SECOND_BRAIN_DIR", value_parser = arguments::folder)]
    dir: PathBuf,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let marker = || Folder::at(args.dir.clone(), None).marker().ok().flatten().map(|marker| marker.vault);
    let former = marker();
    let (status, disclosure) = apply(&args.device, &args.dir, context)?;
    if former.is_some() && former != marker() {
        eprintln!(
            "warning: this folder was another brain's vault, and is now a new one. To join the old one, use `brain pair CODE`."
        );
    }
    warn(&status.vault, &status);
    context.report(&status, || {
        let (vault, files, device) = (status.vault.display(), counted(status.files, "file"), &status.device);
        format!("{vault} is a vault with {files}, and this device is {device}.\n{disclosure}\nNext: `brain pair` adds another computer.")
    })
}

/// Sets the vault up as the flags say. Also returns what its network mode contacts.
pub fn apply(device: &DeviceArgs, dir: &Path, context: &Context) -> Result<(Status, String)> {
    let network = device.network(context)?;
    let status = node::init(&context.home, dir, device.name.as_deref(), &default_device_name(), &network)?;
    if status.daemon && device.names_network() {
        eprintln!("warning: the daemon keeps its old network until `brain service stop` and `brain service start`.");
    }
    Ok((status, network.overridden()?.disclosure()))
}

pub fn warn(vault: &Path, status: &Status) {
    agents::find_other_sync(vault).iter().for_each(|channel| eprintln!("warning: {channel}"));
    for skipped in status.skipped.iter().take(20) {
        eprintln!("warning: {} is skipped: {}", printable(&skipped.path), skipped.reason);
    }
}
