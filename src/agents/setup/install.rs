//! Wires an agent to the vault, and unwires it. Everything is read and checked before anything is written.

use std::mem::take;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::questions::Interview;
use super::receipt::Receipt;
use super::sessions::Sessions;
use super::sharing::Sharing;
use super::vault_side::VaultSide;
use super::wiring::{Wiring, other_vaults};
use super::{Ask, Choices, GitSync, Report, replace};
use crate::agents::agent::Agent;
use crate::agents::{built_in, find_other_sync, wired};
use crate::choices::Chosen;
use crate::home::Home;
use crate::memory::MemorySettings;
use crate::other_sync::OtherSync;
use crate::platform::plain_path;
use crate::vault::Folder;

pub fn install(home: &Home, agent: &Agent, mut choices: Choices, ask: Option<Ask>, dry_run: bool) -> Result<Report> {
    let (folder, own_folder) = (Folder::open(home)?, (agent.folder)()?);
    let receipt_path = Receipt::path(home, agent.name, &own_folder);
    let has_left_pool =
        agent.built_in_memory.as_ref().filter(|_| !dry_run).map_or(Ok(false), |it| (it.leave_pool)(home))?;
    let receipt = Receipt::load(&receipt_path)?;
    let (by_git, others): (Vec<_>, Vec<_>) = find_other_sync(folder.root()).into_iter().partition(OtherSync::is_git);
    if !by_git.is_empty() && choices.git_sync == GitSync::Stop {
        bail!(
            "git already syncs this vault, and two channels put conflict markers in notes:\n{}\
             Nothing was changed. `brain setup {} --replace` turns these off, and `--uninstall` back on. \
             If they do not sync this vault, pass `--keep-git`.",
            by_git.iter().map(|channel| format!("  {}\n", channel.name())).collect::<String>(),
            agent.name
        );
    }
    ensure!(
        agent.built_in_memory.is_some() || choices.auto_memory.is_none(),
        "{} has no built-in memory that --auto-memory could keep",
        agent.title
    );
    // A second set-up keeps the first one's answers.
    if receipt.is_none() {
        Interview { home, folder: &folder, agent, chosen: &Chosen::read(home)? }.hold(&mut choices, ask)?;
    }
    let sharing = match choices.share {
        Some(true) => Sharing::start(home, agent, folder.root())?,
        Some(false) => Sharing::end(home, agent)?,
        None => Sharing::unchanged(home)?,
    };
    let vault_side = VaultSide::plan(home, &folder, &choices)?;
    let sessions = Sessions::plan(home, &(agent.wired_homes)(), &choices.folders)?;

    // Its files are read only now: a running agent may have saved them while the user was answering.
    let mut wiring = Wiring::new(home, agent.name, (agent.wired_homes)(), own_folder, receipt.unwrap_or_default())?;
    wiring.vault = plain_path(folder.root())?;
    wiring.receipt.without_rules = choices.rules.map_or(wiring.receipt.without_rules, |rules| !rules);
    wiring.receipt.program = Some(wiring.own.program.clone());
    (agent.wire)(&mut wiring)?;
    let Wiring { mut documents, mut receipt, mut remarks, obstacles, .. } = wiring;
    match choices.git_sync {
        GitSync::Replace => remarks.extend(replace::disable(&by_git, &mut documents, &mut receipt)?),
        _ => remarks.extend(by_git.iter().map(OtherSync::to_string)),
    }
    remarks.extend(others.iter().map(OtherSync::to_string));
    remarks.extend(vault_side.remarks.iter().chain(&sessions.remarks).cloned().chain(obstacles));

    let writes = documents.finish(&[])?;
    let changes = writes
        .changes()
        .chain(vault_side.changes(home, &folder))
        .chain(sessions.change(home))
        .chain(sharing.changes())
        .collect();
    if !dry_run {
        // The one step that needs a network goes first, so that its failure leaves all else as it was.
        vault_side.apply(home, &folder)?;
        sessions.apply(home)?;
        // Before the files, so that a set-up that is cut short can still be undone.
        receipt.created.extend(writes.new_files());
        receipt.save(&receipt_path)?;
        sharing.let_go(home)?;
        writes.apply()?;
        remarks.extend(sharing.take_up(home)?);
        if has_left_pool || choices.auto_memory.is_some() {
            remarks.extend(built_in::exchange_all(home, agent, &wired(agent))?.into_iter().map(|it| it + "."));
        }
    }
    let has_replaced_git = choices.git_sync == GitSync::Replace && !by_git.is_empty();
    Ok(Report { dry_run, changes, remarks, accepted: choices.accepted, has_replaced_git })
}

/// Works without a vault or a receipt too. Notes stay.
pub fn uninstall(home: &Home, agent: &Agent, dry_run: bool) -> Result<Report> {
    let own_folder = (agent.folder)()?;
    let receipt_path = Receipt::path(home, agent.name, &own_folder);
    let mut wiring = Wiring::new(
        home,
        agent.name,
        (agent.wired_homes)(),
        own_folder,
        Receipt::load(&receipt_path)?.unwrap_or_default(),
    )?;
    wiring.remarks = replace::restore(&wiring.receipt, &mut wiring.documents)?;
    (agent.unwire)(&mut wiring)?;
    let last_receipt = match &other_vaults(home, (agent.wired_homes)())[..] {
        [last] => wire_as_only_vault(last, agent, &mut wiring)?,
        _ => None,
    };
    let writes = wiring.documents.finish(&Vec::from_iter(wiring.receipt.created))?;
    let sharing = Sharing::end(home, agent)?;
    let changes = writes.changes().chain(sharing.changes()).collect();
    if !dry_run {
        sharing.let_go(home)?;
        sharing.take_up(home)?;
        let settings = home.settings::<MemorySettings>().ok().filter(|_| agent.built_in_memory.is_some());
        if let Some(settings) = settings.filter(|settings| settings.auto_memory.is_some()) {
            home.save_settings(&MemorySettings { auto_memory: None, ..settings })?;
        }
        last_receipt.map_or(Ok(()), |(path, receipt)| receipt.save(&path))?;
        writes.apply()?;
        Receipt::remove(&receipt_path)?;
    }
    Ok(Report { dry_run, changes, remarks: wiring.remarks, accepted: None, has_replaced_git: false })
}

/// The last vault gets back the access that it lost while it had a neighbour. Returns its receipt, and where that goes.
fn wire_as_only_vault(home: &Home, agent: &Agent, leaving: &mut Wiring) -> Result<Option<(PathBuf, Receipt)>> {
    let receipt_path = Receipt::path(home, agent.name, &leaving.folder);
    let (Ok(Some(receipt)), Ok(folder)) = (Receipt::load(&receipt_path), Folder::open(home)) else { return Ok(None) };
    let mut wiring = Wiring::new(home, agent.name, Vec::new(), leaving.folder.clone(), receipt)?;
    if !wiring.is_for_all_sessions {
        return Ok(None);
    }
    wiring.own.program = wiring.receipt.program.clone().unwrap_or(wiring.own.program);
    (wiring.vault, wiring.documents) = (plain_path(folder.root())?, take(&mut leaving.documents));
    (agent.wire)(&mut wiring)?;
    leaving.documents = wiring.documents;
    Ok(Some((receipt_path, wiring.receipt)))
}
