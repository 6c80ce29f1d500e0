//! An exchange with each mailbox, and the record of how it went.

use anyhow::{Result, anyhow};
use tokio::task::spawn_blocking;

use super::mail_host::STALLED;
use super::mailboxes::Reached;
use super::patience::Patience;
use crate::mailbox::{self, Exchanged};
use crate::node::Node;

#[derive(Default)]
pub struct Mailed {
    pub exchanged: bool,
    pub sent: usize,
    pub received: usize,
}

impl Node {
    /// Fetches while the `direct` links do their work, and then posts only what they left unconfirmed.
    pub async fn exchange_mail(&self, patience: Patience, direct: impl Future<Output = ()>) -> Result<Mailed> {
        let places = self.mailboxes_due()?;
        let fetching = async {
            let turn = self.mailing.turn_within(patience.mailbox, patience.folder).await;
            let mut reached = Vec::new();
            for place in places.iter().filter(|_| turn.is_some()) {
                reached.push(self.reach(place, patience).await);
            }
            (turn, reached)
        };
        let mut mailed = Mailed::default();
        if places.is_empty() {
            direct.await;
            return Ok(mailed);
        }
        let ((turn, reached), ()) = tokio::join!(fetching, direct);
        for place in self.mailing.stalled(patience.folder).into_iter().filter(|_| turn.is_none()) {
            self.note_exchange(place, failed(anyhow!(STALLED)))?;
        }
        for (place, reached) in places.into_iter().zip(reached) {
            let exchanged = async { exchange(reached?, patience).await }.await.unwrap_or_else(failed);
            mailed.exchanged |= exchanged.errors.is_empty() && !self.replica().peers().is_empty();
            mailed.sent += exchanged.sent;
            mailed.received += exchanged.received.len();
            self.note_exchange(place, exchanged)?;
        }
        Ok(mailed)
    }

    /// With no peer left, a mailbox is visited only until the mail for the removed ones has been taken back.
    fn mailboxes_due(&self) -> Result<Vec<String>> {
        let replica = self.replica();
        let has_peers = !replica.peers().is_empty();
        if replica.held().is_some() || (!has_peers && replica.roster().removed.is_empty()) {
            return Ok(Vec::new());
        }
        Ok(if has_peers { self.mailboxes()? } else { self.mailboxes_not_cleared()? })
    }

    /// The mailboxes that may still hold mail of ours for a removed device.
    pub(super) fn mailboxes_not_cleared(&self) -> Result<Vec<String>> {
        let (mut places, replica) = (self.mailboxes()?, self.replica());
        let cleared = |place: &String| replica.ledger().mailboxes.get(place).map_or(0, |record| record.removals_heeded);
        places.retain(|place| cleared(place) != replica.roster().removed.len());
        Ok(places)
    }

    fn note_exchange(&self, place: String, exchanged: Exchanged) -> Result<()> {
        let sentence = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join("; "));
        self.change(|replica| {
            let now = replica.now();
            replica.edit_ledger(|ledger| {
                let record = ledger.mailboxes.entry(place).or_default();
                record.error = sentence(exchanged.errors.iter().map(|error| format!("{error:#}")).collect());
                record.incomplete = sentence(exchanged.shortfalls);
                record.exchanged = record.error.is_none().then_some(now).or(record.exchanged);
                record.removals_heeded = exchanged.removals_heeded.unwrap_or(record.removals_heeded);
            })
        })
    }
}

async fn exchange(reached: Reached<'_>, patience: Patience) -> Result<Exchanged> {
    let mut exchanged = mailbox::visit(&reached.host, &reached.folder).await?;
    if reached.host.has_stalled() {
        // Each call since has failed for that one cause.
        exchanged.errors = vec![anyhow!(STALLED)];
    }
    if let Some(mirror) = reached.mirror
        && let Err(error) = spawn_blocking(move || mirror.publish(patience.mailbox)).await?
    {
        (exchanged.sent, exchanged.removals_heeded) = (0, None);
        exchanged.errors.push(error);
    }
    Ok(exchanged)
}

fn failed(error: anyhow::Error) -> Exchanged {
    Exchanged { errors: vec![error], ..Exchanged::default() }
}
