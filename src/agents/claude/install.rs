//! Wires Claude Code to the vault, and unwires it. Everything is read and checked before anything is written.

use anyhow::{Context, Result, bail};

use super::files::ClaudeFiles;
use super::receipt::Receipt;
use super::wiring::{self, Wiring};
use super::{remarks, replace};
use crate::agents::find_other_sync;
use crate::agents::setup::documents::Documents;
use crate::agents::setup::sessions::Sessions;
use crate::agents::setup::vault_side::VaultSide;
use crate::agents::setup::{Ask, Choices, GitSync, Report, rules};
use crate::home::Home;
use crate::other_sync::OtherSync;
use crate::vault::Folder;

pub fn install(home: &Home, mut choices: Choices, ask: Option<Ask>, dry_run: bool) -> Result<Report> {
    let folder = Folder::open(home)?;
    let files = ClaudeFiles::locate()?;
    let mut receipt = Receipt::load(home, &files)?;
    let (by_git, others): (Vec<_>, Vec<_>) = find_other_sync(folder.root()).into_iter().partition(OtherSync::is_git);
    if !by_git.is_empty() && choices.git_sync == GitSync::Stop {
        bail!(
            "git already syncs this vault, and two channels put conflict markers in notes:\n{}\
             Nothing was changed. `brain setup claude --replace` turns these off, and `--uninstall` back on. \
             If they do not sync this vault, pass `--keep-git`.",
            by_git.iter().map(|channel| format!("  {}\n", channel.name())).collect::<String>()
        );
    }
    // A second set-up keeps the first one's answers.
    if let Some(ask) = ask.filter(|_| receipt.is_none()) {
        VaultSide::interview(home, &folder, &mut choices, ask)?;
    }
    let vault_side = VaultSide::plan(home, &folder, &choices)?;
    let sessions = Sessions::plan(home, &wiring::wired_homes(), &choices.folders)?;

    // Read only now: a running Claude Code may have saved its files while the user was answering.
    let mut documents = Documents::default();
    let receipt = receipt.get_or_insert_default();
    let wiring = Wiring::new(home)?;
    let server = wiring.add_server(documents.json(&files.servers)?, receipt)?;
    let settings = documents.json(&files.settings())?;
    wiring.add_to_settings(settings, receipt, folder.root(), &server)?;
    if let Some(memory) = &vault_side.auto_memory {
        wiring::point_auto_memory(settings, receipt, memory)?;
    }
    let mut remarks = remarks::on_settings(&settings.file.value);
    let is_shared = wiring.serves_another_vault(&settings.file.value);
    receipt.without_rules = choices.rules.map_or(receipt.without_rules, |rules| !rules);
    if !receipt.without_rules {
        let context = "cannot add the rules; mend that file, or pass --no-rules";
        documents.edit_text(&files.rules(), "add the rules for using the vault", rules::add).context(context)?;
    } else if !is_shared {
        remove_rules(&mut documents, &files, &mut remarks);
    }
    match choices.git_sync {
        GitSync::Replace => remarks.extend(replace::disable(&by_git, &mut documents, receipt)?),
        _ => remarks.extend(by_git.iter().map(OtherSync::to_string)),
    }
    remarks.extend(others.iter().map(OtherSync::to_string));
    remarks.extend(vault_side.remarks.iter().chain(&sessions.remarks).cloned());

    let writes = documents.finish(&[])?;
    let changes = writes.changes().chain(vault_side.changes(home, &folder)).chain(sessions.change(home)).collect();
    if !dry_run {
        // The one step that needs a network goes first, so that its failure leaves all else as it was.
        vault_side.apply(home, &folder)?;
        sessions.apply(home)?;
        // Before the files, so that a set-up that is cut short can still be undone.
        receipt.created.extend(writes.new_files());
        receipt.save(home, &files)?;
        writes.apply()?;
    }
    Ok(Report { dry_run, changes, remarks })
}

/// Works without a vault or a receipt too. Notes stay.
pub fn uninstall(home: &Home, dry_run: bool) -> Result<Report> {
    let files = ClaudeFiles::locate()?;
    let receipt = Receipt::load(home, &files)?.unwrap_or_default();
    let wiring = Wiring::new(home)?;
    let mut documents = Documents::default();
    let mut remarks = replace::restore(&receipt, &mut documents)?;
    let server = wiring.remove_server(documents.json(&files.servers)?, &receipt);
    let settings = documents.json(&files.settings())?;
    wiring.remove_from_settings(settings, &receipt, server.as_deref());
    if !wiring.serves_another_vault(&settings.file.value) {
        remove_rules(&mut documents, &files, &mut remarks);
    }
    let writes = documents.finish(&Vec::from_iter(receipt.created))?;
    let changes = writes.changes().collect();
    if !dry_run {
        writes.apply()?;
        Receipt::remove(home, &files)?;
    }
    Ok(Report { dry_run, changes, remarks })
}

fn remove_rules(documents: &mut Documents, files: &ClaudeFiles, remarks: &mut Vec<String>) {
    if let Err(error) = documents.edit_text(&files.rules(), "remove brain's rules", rules::remove) {
        remarks.push(format!("CLAUDE.md was left as it is: {error:#}"));
    }
}
