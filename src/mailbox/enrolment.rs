//! How a recovered computer makes itself known by mail. The others cannot open its letters before they have its key.
//!
//! It leaves that key in its subfolder, with the recovery key's signature, masked so that only the vault can read them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};

use super::host::Host;
use super::sealed::{SealedFolder, opaque, subfolder, subfolders};
use crate::note::{DeviceId, VaultId};
use crate::platform;
use crate::sync::wire::Introduction;

const KEY_BYTES: usize = 32;
const ENROLMENT_BYTES: usize = KEY_BYTES + 64;

pub fn file_name(vault: VaultId, subfolder: &str) -> String {
    format!("{:.32}", opaque(vault, &[b"enrolment", subfolder.as_bytes()]))
}

/// Masks and unmasks.
fn mask(vault: VaultId, subfolder: &str, bytes: &[u8]) -> Vec<u8> {
    let mut mask = [0; ENROLMENT_BYTES];
    let key = opaque(vault, &[b"enrolment mask", subfolder.as_bytes()]);
    blake3::Hasher::new_keyed(&key.0).finalize_xof().fill(&mut mask);
    bytes.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect()
}

/// Returns the file's name.
pub async fn leave(host: &impl Host, folder: &SealedFolder, introduction: &Introduction) -> io::Result<String> {
    let (own, dir) = (subfolder(folder.vault, folder.own()), folder.own_dir());
    let bytes = mask(folder.vault, &own, &[&folder.own().0[..], &introduction.signature].concat());
    let name = file_name(folder.vault, &own);
    let path = dir.join(&name);
    let write = move || match fs::read(&path) {
        Ok(there) if there == bytes => Ok(()),
        _ => fs::create_dir_all(dir).and_then(|()| platform::replace_file(&path, &bytes)),
    };
    host.io(0, write).await.map(|()| name)
}

/// Adds to the list of devices each one that the recovery key in force has signed.
pub async fn accept_all(host: &impl Host, folder: &SealedFolder) -> Result<()> {
    let Some(key) = host.replica(|replica| replica.roster().recovery_key()) else { return Ok(()) };
    let (dirs, vault) = (folder.dirs.clone(), folder.vault);
    let known: Vec<String> =
        host.replica(|replica| replica.roster().members.keys().map(|device| subfolder(vault, *device)).collect());
    let find = move || {
        let signed = |dir: &Path, name: String| {
            let mut masked = [0; ENROLMENT_BYTES];
            File::open(dir.join(&name).join(file_name(vault, &name))).ok()?.read_exact(&mut masked).ok()?;
            let mut bytes = mask(vault, &name, &masked);
            let introduction = Introduction { voucher: key.into(), signature: bytes.split_off(KEY_BYTES) };
            DeviceId::try_from(&bytes[..]).ok().filter(|device| introduction.voucher_of(*device).is_ok())
        };
        let mut newcomers = Vec::new();
        for dir in &dirs {
            let unknown = subfolders(dir)?.into_iter().filter(|name| !known.contains(name));
            newcomers.extend(unknown.filter_map(|name| signed(dir, name)));
        }
        Ok(newcomers)
    };
    let newcomers = host.io(0, find).await.context("cannot list the mailbox")?;
    host.replica(|replica| replica.edit_roster(|roster| newcomers.into_iter().for_each(|device| roster.enrol(device))))
}
