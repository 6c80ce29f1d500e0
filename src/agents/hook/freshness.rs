//! How fresh this copy is, in sentences for the model. Times are absolute, since the text outlives the moment.

use jiff::{SignedDuration, Timestamp};

use crate::report::{MailboxStatus, PeerStatus, Status, SyncReport, SyncState, local_time};

/// A peer that is off is no trouble, but after this long its pairing or its daemon may be at fault.
const LONG_SILENCE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn is_silent(peer: &PeerStatus, now: Timestamp) -> bool {
    let heard = peer.last_synced.max(peer.last_mail);
    !peer.connected && heard.is_some_and(|heard| now.duration_since(heard) > LONG_SILENCE)
}

pub fn held(status: &Status) -> Option<String> {
    let reason = status.held.as_ref()?.trim_end_matches('.');
    let moved = status.advice_if_moved();
    Some(format!("Syncing is on hold: {reason}. {moved}`brain resume` shows what `--restore` and `--delete` would do."))
}

pub fn describe(round: &SyncReport) -> Vec<String> {
    let status = &round.status;
    let missed: Vec<&PeerStatus> = status.peers.iter().filter(|peer| !round.reached.contains(&peer.name)).collect();
    let mut lines = vec![if let Some(held) = held(status) {
        format!("This copy may be stale. {held}")
    } else if status.peers.is_empty() {
        "No other device is paired, so this is the only copy.".into()
    } else if !missed.is_empty() && is_current_by_mail(round, &missed) {
        format!("This copy holds all that {} has sent by mail.", names(&missed))
    } else if !missed.is_empty() {
        format!("This copy may be stale: no direct sync with {} was confirmed.", names(&missed))
    } else if status.pending > 0 || !status.skipped.is_empty() {
        "This copy may be stale, although every paired device answered.".into()
    } else {
        "This copy is up to date with every paired device.".into()
    }];
    if status.pending > 0 {
        lines.push(format!("Files that still wait to be taken in or written: {}.", status.pending));
    }
    if !status.skipped.is_empty() {
        lines.push(format!("Files that cannot sync, which `brain status` names: {}.", status.skipped.len()));
    }
    for peer in &status.peers {
        let mail = peer.last_mail.map(|time| format!("; its newest mail was written {}", local_time(time)));
        let synced =
            peer.last_synced.map_or("never synced directly".into(), |time| format!("last synced {}", local_time(time)));
        lines.push(format!("- {}: {synced}{}.", peer.name, mail.unwrap_or_default()));
    }
    if !missed.is_empty() {
        lines.extend(round.relay.clone());
        lines.extend(by_mail(round, &missed));
    }
    lines.extend(status.problems.iter().cloned());
    lines
}

/// Devices that are never on together have only the mail. There is no reason for doubt if all of it has just been read,
/// and each of them has written lately.
fn is_current_by_mail(round: &SyncReport, missed: &[&PeerStatus]) -> bool {
    let Status { mailboxes, pending, skipped, .. } = &round.status;
    let is_read = |it: &MailboxStatus| it.error.is_none() && it.incomplete.is_none() && it.no_mail_from.is_empty();
    let has_written = |peer: &&PeerStatus| peer.last_mail.is_some() && !is_silent(peer, Timestamp::now());
    let is_whole = *pending == 0 && skipped.is_empty();
    round.state == SyncState::Mailed && is_whole && mailboxes.iter().all(is_read) && missed.iter().all(has_written)
}

fn by_mail(round: &SyncReport, missed: &[&PeerStatus]) -> Vec<String> {
    if round.status.mailboxes.is_empty() {
        let waiting: Vec<&PeerStatus> = missed.iter().copied().filter(|peer| peer.waiting).collect();
        let wait = match waiting.is_empty() {
            true => format!("Changes pass to and from {} only while both devices are on.", names(missed)),
            false => format!("Changes made here wait for {} until both devices are on.", names(&waiting)),
        };
        return vec![format!(
            "{wait} A mailbox (`brain mailbox add`) or an always-on third device would end that wait."
        )];
    }
    let when = |time: Option<Timestamp>| time.map_or("never".into(), local_time);
    let mailboxes = round.status.mailboxes.iter().map(|mailbox| match (&mailbox.error, &mailbox.incomplete) {
        (Some(error), _) => {
            format!(
                "A mailbox could not be reached or used in full ({error}). Last read: {}.",
                when(mailbox.last_exchanged)
            )
        }
        (_, Some(shortfall)) => format!("A mailbox was last read {}, but {shortfall}.", when(mailbox.last_exchanged)),
        _ if !mailbox.no_mail_from.is_empty() => format!(
            "A mailbox was read {}, but no mail from {} has ever reached it.",
            when(mailbox.last_exchanged),
            mailbox.no_mail_from.join(" or ")
        ),
        _ if round.state == SyncState::Mailed => format!(
            "A mailbox was read {}: all mail that had reached it by then is in this copy.",
            when(mailbox.last_exchanged)
        ),
        _ => format!("A mailbox was last read: {}.", when(mailbox.last_exchanged)),
    });
    mailboxes.collect()
}

fn names(peers: &[&PeerStatus]) -> String {
    peers.iter().map(|peer| peer.name.as_str()).collect::<Vec<_>>().join(" and ")
}
