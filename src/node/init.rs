//! Makes a home hold a vault, and makes its store anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::identity::DeviceIdentity;
use super::lock::Lock;
use super::{Client, Membership, Owner, stop_daemon};
use crate::home::Home;
use crate::net::NetworkSettings;
use crate::node::requests;
use crate::note::VaultId;
use crate::paths::real_path;
use crate::random;
use crate::report::Status;
use crate::store::{DATABASE_FILE, Joining, Member, Roster, Store, check_device_name};
use crate::vault::{SharedFolder, VaultSettings};

/// Where stores go that were replaced.
pub const SET_ASIDE: &str = "old";

/// The absolute path of a folder that can be a vault. It need not exist yet.
pub fn vault_folder(home: &Home, dir: &Path) -> Result<PathBuf> {
    let (dir, state) = (real_path(dir)?, real_path(home.dir())?);
    ensure!(dir.is_dir() || !dir.exists(), "{} is a file; name a folder", dir.display());
    ensure!(dir.to_str().is_some(), "{} is not a Unicode path; rename the folder", dir.display());
    let (inside, outside) = (state.display(), dir.display());
    ensure!(
        !state.starts_with(&dir),
        "brain's keys are in {inside}, which is inside {outside}; choose another folder or set BRAIN_HOME"
    );
    Ok(dir)
}

/// Gives the home a new identity and an empty store. Whatever store it had is set aside.
pub fn establish(
    home: &Home,
    dir: PathBuf,
    network: &NetworkSettings,
    mut identity: DeviceIdentity,
    member_of: Membership,
    joining: Option<Joining>,
) -> Result<Owner> {
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    home.create()?;
    let lock = clear_store(home)?;
    home.save_settings(&VaultSettings { path: Some(dir), ..home.settings()? })?;
    home.save_settings(network)?;
    if Membership::read(home).is_ok_and(|former| former.vault != member_of.vault) {
        // The user has shared them with the devices of the vault that is left.
        SharedFolder::save_all(home, &[])?;
    }
    member_of.save(home)?;
    identity.save(home)?;
    let owner = Owner::open(home, lock)?;
    owner.node.change(|replica| {
        replica.claim_folder()?;
        replica.edit_ledger(|ledger| ledger.joining = joining)
    })?;
    Ok(owner)
}

fn clear_store(home: &Home) -> Result<Lock> {
    stop_daemon(home)?;
    let lock = Lock::wait_for(home, Duration::from_secs(30))?;
    let aside = home.file(SET_ASIDE).join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f").to_string());
    for name in ["-wal", "-shm", ""].map(|suffix| format!("{DATABASE_FILE}{suffix}")) {
        if home.file(&name).exists() {
            fs::create_dir_all(&aside)?;
            fs::rename(home.file(&name), aside.join(&name)).with_context(|| format!("cannot set {name} aside"))?;
        }
    }
    Ok(lock)
}

/// Run again on the same folder, it changes only the settings that were named.
pub fn init(
    home: &Home,
    dir: &Path,
    name: Option<&str>,
    default_name: &str,
    network: &NetworkSettings,
) -> Result<Status> {
    check_device_name(name.unwrap_or(default_name))?;
    let dir = vault_folder(home, dir)?;
    network.clone().overridden()?;
    if DeviceIdentity::exists(home) {
        let mut settings: VaultSettings = home.settings()?;
        if let Some(known) = settings.path.as_ref().filter(|known| **known != dir) {
            let marker = crate::vault::Disk::marker(&crate::vault::Folder::at(dir.clone(), None))?;
            if known.exists() || marker.map(|marker| marker.vault) != Some(Membership::read(home)?.vault) {
                bail!(
                    "this home already holds the vault {}; for a second vault set BRAIN_HOME to another folder",
                    known.display()
                );
            }
            // The vault's folder was moved.
            stop_daemon(home)?;
        }
        settings.path = Some(dir);
        home.save_settings(&settings)?;
        home.save_settings(network)?;
        let mut client = Client::connect(home)?;
        if let Some(name) = name {
            client.ask(requests::RenameDevice(name.to_owned()))?;
        }
        return client.ask(requests::GetStatus);
    }
    let identity = DeviceIdentity::generate();
    let member = Member { name: name.unwrap_or(default_name).to_owned(), ..Member::default() };
    let roster = Roster { members: [(identity.id(), member)].into(), ..Roster::default() };
    let vault = VaultId(random::bytes());
    let owner = establish(home, dir, network, identity, Membership { vault, roster }, None)?;
    owner.run(owner.node.catch_up())?;
    owner.node.status()
}

/// Starts the store over. The files stay, and the notes' histories come back from the next peer that is reached.
/// Tells whether a daemon had to be stopped for it.
pub fn rebuild(home: &Home) -> Result<bool> {
    DeviceIdentity::read(home)?;
    Membership::read(home)?;
    if let Err(error) = Store::open_existing(&home.file(DATABASE_FILE))
        && error.is::<crate::store::NewerStore>()
    {
        return Err(error);
    }
    let stopped = stop_daemon(home)?;
    // No peer has these. A store that is too damaged to tell keeps them where it is set aside.
    let withheld = Store::open_existing(&home.file(DATABASE_FILE)).and_then(|old| old.withheld()).unwrap_or_default();
    let owner = Owner::open(home, clear_store(home)?)?;
    owner.node.change(|replica| replica.withhold_again(&withheld)).map(|()| stopped)
}
