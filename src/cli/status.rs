use anyhow::Result;

use super::Context;
use crate::node::requests;
use crate::report::counted;
use crate::report::{MailboxStatus, PeerStatus, Status, local_time};
use crate::wording::{last_heard, printable, remarks, unpushed_work, waiting_for_absent};
use crate::{backup, wip};

/// Show how fresh this copy is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain status --json")]
pub struct Args {}

#[derive(serde::Serialize)]
struct WithWork<'a> {
    #[serde(flatten)]
    status: &'a Status,
    wip: &'a [wip::Listed],
}

pub fn run(_: Args, context: &Context) -> Result<()> {
    let mut status = context.client()?.ask(requests::GetStatus)?;
    status.problems.extend(backup::export_problem(&context.home));
    if let Some(memory) = context.memory_of_session()? {
        for skipped in status.skipped.iter_mut().filter(|skipped| memory.hides(&skipped.path)) {
            skipped.path = "a file that is kept from models".into();
        }
    }
    let work = wip::list(&context.home)?;
    context.report(&WithWork { status: &status, wip: &work }, || {
        let daemon = if status.daemon { "running" } else { "not running" };
        let files = counted(status.files, "file");
        let mut lines = vec![format!(
            "{}: {files} in {}, {} pending; daemon {daemon}",
            status.device,
            status.vault.display(),
            status.pending
        )];
        lines.extend(status.peers.iter().map(describe_peer));
        lines.extend(status.peers.is_empty().then(|| "No other device is paired; `brain pair` adds one.".into()));
        lines.extend(status.mailboxes.iter().map(describe_mailbox));
        lines.push(crate::wording::recovery_state(&status));
        lines.extend(work.iter().map(unpushed_work));
        lines.extend(
            status.skipped.iter().map(|skipped| format!("Skipped {}: {}", printable(&skipped.path), skipped.reason)),
        );
        lines.extend(remarks(&status).into_iter().chain(waiting_for_absent(&status)));
        lines.join("\n")
    })
}

pub fn describe_peer(peer: &PeerStatus) -> String {
    let (link, waiting) = (
        if peer.connected { "connected" } else { "not connected" },
        if peer.waiting { "; has not confirmed our latest changes" } else { "" },
    );
    format!("{}: {link}, {}{waiting}", peer.name, last_heard(peer))
}

pub fn describe_mailbox(mailbox: &MailboxStatus) -> String {
    let last = mailbox
        .last_exchanged
        .map_or("not exchanged yet".into(), |time| format!("last exchanged {}", local_time(time)));
    format!("Mailbox {}: {last}", mailbox.place)
}
