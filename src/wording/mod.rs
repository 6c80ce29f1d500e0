//! Sentences that several commands print, and that the page shows too.

pub mod brake;
pub mod diff;

use crate::conflict::ConflictKind;
use crate::memory::EmbedderStatus;
use crate::replica::WholeFile;
use crate::report::{
    Adopted, ConflictVersion, ListedConflict, MailboxStatus, PeerStatus, Status, SyncReport, SyncState, WrittenBy,
    counted, local_time,
};
use crate::wip;

const RESUME: &str =
    "`brain resume` shows the choices: `--restore` brings the files back, and `--delete` says that it was meant.";
const REMEDIES: &str =
    "To deliver while a device is off, add a mailbox (`brain mailbox add`) or pair an always-on third device.";

/// A name may hold any character, and a terminal obeys some of them.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

/// A title and the first few paths below it. Nothing if there are none.
pub fn listed(title: &str, paths: &[impl ToString]) -> Vec<String> {
    const SHOWN: usize = 20;
    let mut lines = Vec::from_iter((!paths.is_empty()).then(|| format!("{title} ({}):", paths.len())));
    lines.extend(paths.iter().take(SHOWN).map(|path| format!("  {}", printable(&path.to_string()))));
    lines.extend((paths.len() > SHOWN).then(|| "  ... (--json lists all)".into()));
    lines
}

pub fn adopted(found: &Adopted) -> Vec<String> {
    let mut lines = listed("Only this copy had", &found.only_here);
    lines.extend(listed("Changed in this copy, and merged", &found.merged));
    lines.extend(listed("Older in this copy, and brought up to date", &found.outdated));
    lines
}

pub fn recovery_state(status: &Status) -> String {
    let Some(recovery) = &status.recovery else {
        let first = if status.mailboxes.is_empty() { "`brain mailbox add PLACE`, then " } else { "" };
        return format!("No recovery key; {first}`brain recovery create` keeps a whole copy outside your computers.");
    };
    let copy = match recovery.copied.map(local_time) {
        Some(time) if recovery.current => format!("holds all that this device does, as of {time}"),
        Some(time) if status.mailboxes.iter().any(|it| it.copy_error.is_some()) => format!("was last whole {time}"),
        Some(time) => format!("lacks what has changed here since {time}"),
        None if status.mailboxes.is_empty() => "gets nothing from this device, which has no mailbox".into(),
        None => "has nothing from this device yet".into(),
    };
    format!("The recovery copy {copy}. Its key was made on {}, {}.", recovery.created_on, local_time(recovery.created))
}

pub fn unpushed_work(work: &wip::Listed) -> String {
    let wip::Listed { project, device, folder, .. } = work;
    let branch = work.branch.as_ref().map_or(String::new(), |branch| format!(" on `{branch}`"));
    let state = match &work.problem {
        Some(problem) => format!("it cannot be brought, since {problem}"),
        None => format!("{} and {}{branch}", counted(work.commits, "commit"), counted(work.files, "changed file")),
    };
    let left: String = work.left.iter().map(|file| format!(" {} stays there: {}.", file.path, file.reason)).collect();
    printable(&format!("Work in {project} on {device}, {folder}, as of {}: {state}.{left}", local_time(work.time)))
}

pub fn last_heard(peer: &PeerStatus) -> String {
    match (peer.last_synced, peer.last_mail) {
        (synced, Some(mail)) if Some(mail) > synced => format!("last mail from {}", local_time(mail)),
        (Some(synced), _) => format!("last synced {}", local_time(synced)),
        (None, _) => "never synced".into(),
    }
}

/// What the user should know or do, a sentence each.
pub fn remarks(status: &Status) -> Vec<String> {
    let brake =
        status.held.as_ref().map(|reason| format!("The brake is on: {reason}. {}{RESUME}", status.advice_if_moved()));
    let mut remarks = Vec::from_iter(brake);
    let held = status.peers.iter().filter(|peer| peer.held);
    remarks.extend(
        held.map(|peer| format!("The brake is on on {}, so its edits do not come. Answer it there.", peer.name)),
    );
    remarks.extend(status.problems.iter().cloned());
    for mailbox in &status.mailboxes {
        let faults = mailbox.error.iter().chain(&mailbox.incomplete);
        remarks.extend(faults.map(|fault| format!("Mailbox {}: {}.", mailbox.place, fault.trim_end_matches('.'))));
        remarks.extend(mailbox.copy_problem().into_iter().chain(mailbox.unread_problem()));
    }
    if status.conflicts > 0 {
        remarks.push(format!("{}: see `brain conflicts`.", counted(status.conflicts, "open conflict")));
    }
    remarks
}

/// Why changes do not pass while a peer is off.
pub fn waiting_for_absent(status: &Status) -> Vec<String> {
    let absent: Vec<&str> =
        status.peers.iter().filter(|peer| peer.waiting && !peer.connected).map(|peer| &*peer.name).collect();
    let without_mailbox = (!absent.is_empty() && status.mailboxes.is_empty())
        .then(|| format!("Changes wait for {} until both devices are on. {REMEDIES}", absent.join(" and ")));
    without_mailbox.into_iter().chain(status.mailboxes.iter().filter_map(MailboxStatus::absence)).collect()
}

/// One line, fit to be a hook's output.
pub fn sync_line(report: &SyncReport) -> String {
    let (status, now) = (&report.status, local_time(jiff::Timestamp::now()));
    let moved = format!("sent {}, received {}", report.sent, report.received);
    let mut parts = vec![match report.state {
        SyncState::Synced => {
            format!("[brain] {}: synced with {} at {now}; {moved}.", status.device, report.reached.join(", "))
        }
        SyncState::Mailed => {
            format!("[brain] {}: no peer reached, mailbox exchanged at {now}; {moved}.", status.device)
        }
        SyncState::Offline if report.sent + report.received > 0 => {
            format!("[brain] {}: sync incomplete, edits saved at {now}; {moved}.", status.device)
        }
        SyncState::Offline => format!("[brain] {}: offline, edits saved at {now}.", status.device),
        SyncState::Held => format!("[brain] {}: held at {now}, nothing was sent.", status.device),
    }];
    let absent = status.peers.iter().filter(|peer| !report.reached.contains(&peer.name));
    parts.extend(absent.map(|peer| format!("{}: {}, so this copy may be stale.", peer.name, last_heard(peer))));
    parts.extend(report.relay.clone());
    parts.extend(status.peers.is_empty().then(|| "No other device is paired.".into()));
    parts.extend(
        (status.pending > 0).then(|| format!("{} not written or taken in yet.", counted(status.pending, "file"))),
    );
    parts.extend(
        (!status.skipped.is_empty())
            .then(|| format!("{} skipped: see `brain status`.", counted(status.skipped.len(), "file"))),
    );
    parts.extend(remarks(status));
    printable(&parts.join(" ").replace('\n', " "))
}

pub fn embedder_state(status: &EmbedderStatus) -> String {
    match status {
        EmbedderStatus::Absent => "Recall is by keyword. `brain embedder install` adds recall by meaning.".into(),
        EmbedderStatus::Damaged { problem } => format!("Recall is by keyword only: {problem}."),
        EmbedderStatus::Ready { folder, coverage, .. } => {
            let is_behind = coverage.embedded < coverage.notes;
            let rest =
                if is_behind { " The rest follow in the background, or at once with `brain reindex`." } else { "" };
            let (folder, notes) = (folder.display(), counted(coverage.notes, "note"));
            format!("The model in {folder} works, and has read {} of {notes}.{rest}", coverage.embedded)
        }
    }
}

pub fn conflict_cause(kind: ConflictKind) -> &'static str {
    match kind {
        ConflictKind::Line => "one line was changed two ways; the note shows both",
        ConflictKind::Property => "one property was set two ways; the note shows the first",
        ConflictKind::Deleted => "edited on one device and deleted on another; the edit stays",
        ConflictKind::File => "replaced on two devices; the other version is beside it",
        ConflictKind::Name => "its name is wanted twice, so one file has a suffix",
        ConflictKind::Rescue => "a save would have dropped text that it never saw; both are kept",
        ConflictKind::Block => "a table or a block of data was changed two ways; the note shows the first",
        ConflictKind::Meaning => "two edits merged, but each changes what the other means",
        ConflictKind::Dropped => "a save took away what had arrived, perhaps unseen; the first version brings it back",
        ConflictKind::Withheld => {
            "a copy from before a purge holds this, so it may be what was purged; it stays on this device unless you keep the second version"
        }
        ConflictKind::Other => "two versions were merged",
        ConflictKind::Join => "two copies differed; the lines of both are kept",
    }
}

/// What choosing one version does. `file` is that version, if it is of the whole file.
pub fn conflict_answer(conflict: &ListedConflict, at: usize, file: Option<&WholeFile>) -> String {
    let ConflictVersion { device, text, carries_to, .. } = &conflict.versions[at];
    printable(&match (conflict.kind, file, carries_to) {
        (.., Some(target)) => format!("Carry it to {target}"),
        (ConflictKind::Withheld, ..) if at == 0 => "Drop what is withheld, for good".into(),
        (ConflictKind::Withheld, ..) => "Bring it back, and send it".into(),
        (_, Some(WholeFile::Deleted), _) => format!("Delete the file, as {device} did"),
        (ConflictKind::File, ..) => format!("Keep {device}’s, and delete the other"),
        (ConflictKind::Name, ..) => format!("Give the name to {device}’s"),
        (_, None, _) if text.is_empty() => format!("Delete these lines, as {device} did"),
        _ => format!("Keep {device}’s"),
    })
}

pub fn writer(by: WrittenBy, agent: Option<&str>) -> &str {
    agent.unwrap_or(if by == WrittenBy::Brain { "brain" } else { "editor" })
}
