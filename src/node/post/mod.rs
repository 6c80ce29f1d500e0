//! Mail for the devices that are not on: an exchange with each mailbox, and the record of how it went.

mod copies;
pub mod host;
pub mod mailboxes;

use anyhow::{Result, anyhow};
use tokio::task::spawn_blocking;

pub use self::copies::Proof;
use self::host::STALLED;
use self::mailboxes::Reached;
pub use self::mailboxes::absolute_place;
use crate::git;
use crate::mailbox::copy::Care;
use crate::mailbox::{Exchanged, Visit};
use crate::node::Node;
use crate::node::Patience;
use crate::replica::Replica;

#[derive(Default)]
pub struct Mailed {
    pub exchanged: bool,
    pub sent: usize,
    pub received: usize,
    pub proofs: Vec<Proof>,
}

/// A node's mailboxes. What it knows of them is in the settings, the roster and the ledger.
pub struct Post<'n> {
    node: &'n Node,
}

impl<'n> Post<'n> {
    pub fn of(node: &'n Node) -> Self {
        Self { node }
    }

    /// Fetches while the `direct` links do their work, and then posts only what they left unconfirmed.
    pub async fn exchange_mail(
        &self,
        patience: Patience,
        care: Care,
        direct: impl Future<Output = ()>,
    ) -> Result<Mailed> {
        let places = self.mailboxes_due()?;
        let fetching = async {
            let turn = self.node.mailing.turn_within(patience.mailbox, patience.folder).await;
            let mut reached = Vec::new();
            for place in places.iter().filter(|_| turn.is_some()) {
                reached.push(self.reach(place, patience).await);
            }
            (turn, reached)
        };
        let mut mailed = Mailed::default();
        if places.is_empty() {
            direct.await;
            // A rebuilt store waits for its recovery copy, and here there is no mailbox to hold one.
            if self.node.replica().ledger().joining.is_some() && self.node.replica().peers().is_empty() {
                self.node.change(Replica::caught_up)?;
            }
            return Ok(mailed);
        }
        self.node.replica().read_index()?;
        let ((turn, reached), ()) = tokio::join!(fetching, direct);
        for place in self.node.mailing.stalled(patience.folder).into_iter().filter(|_| turn.is_none()) {
            self.note_exchange(place, failed(anyhow!(STALLED)))?;
        }
        for (place, reached) in places.into_iter().zip(reached) {
            let exchanged = async { self.exchange(reached?, patience, care, &mut mailed.proofs).await }
                .await
                .unwrap_or_else(failed);
            mailed.exchanged |= exchanged.errors.is_empty() && self.has_recipients();
            mailed.sent += exchanged.sent;
            mailed.received += exchanged.received.len();
            self.note_exchange(place, exchanged)?;
        }
        Ok(mailed)
    }

    async fn exchange(
        &self,
        reached: Reached<'_>,
        patience: Patience,
        care: Care,
        proofs: &mut Vec<Proof>,
    ) -> Result<Exchanged> {
        let mut visit = Visit::collect(&reached.host, &reached.folder).await?;
        let mut kept = self.keep_copy(&mut visit, &reached, patience, care).await;
        let mut exchanged = visit.post(kept.iter().flatten().next().map(|kept| &kept.copied)).await;
        if reached.host.has_stalled() {
            // Each call since has failed for that one cause.
            exchanged.errors = vec![anyhow!(STALLED)];
        }
        if let Some((mirror, _)) = reached.mirror {
            let unsent = kept.iter().flatten().find_map(|kept| kept.unsent.clone());
            let publish = move || match unsent {
                Some(copy) => mirror.publish_with(&copy, patience.mailbox),
                None => (mirror.publish(patience.mailbox), Ok(())),
            };
            let (mail_sent, copy_sent) = spawn_blocking(publish).await?;
            kept = copy_sent.and(kept);
            if let Err(error) = mail_sent {
                (exchanged.sent, exchanged.removals_heeded) = (0, None);
                exchanged.errors.push(error);
            }
        }
        let copied = self.note_copy(&reached.place, kept.map(|kept| kept.map(|kept| kept.copied)))?;
        proofs.extend(copied.filter(|_| care == Care::ReadBack).map(|copied| Proof {
            place: git::without_credentials(&reached.place),
            bytes: copied.bytes,
            mended: copied.mended,
            keeper: copied.keeper.map(|keeper| self.node.replica().roster().name(keeper.tag())),
        }));
        Ok(exchanged)
    }

    fn has_recipients(&self) -> bool {
        !self.node.replica().peers().is_empty() || self.node.replica().roster().recovery_key().is_some()
    }

    /// With nobody to write to, a mailbox is visited only until the mail for removed devices has been taken back.
    fn mailboxes_due(&self) -> Result<Vec<String>> {
        match (self.node.replica().held(), self.has_recipients()) {
            (None, true) => self.mailboxes(),
            (None, false) if !self.node.replica().roster().removed.is_empty() => self.mailboxes_not_cleared(),
            _ => Ok(Vec::new()),
        }
    }

    /// The mailboxes that may still hold mail of ours for a removed device.
    pub fn mailboxes_not_cleared(&self) -> Result<Vec<String>> {
        let (mut places, replica) = (self.mailboxes()?, self.node.replica());
        let cleared = |place: &String| replica.ledger().mailboxes.get(place).map_or(0, |record| record.removals_heeded);
        places.retain(|place| cleared(place) != replica.roster().removed.len());
        Ok(places)
    }

    fn note_exchange(&self, place: String, exchanged: Exchanged) -> Result<()> {
        let sentence = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join("; "));
        self.node.change(|replica| {
            let now = replica.now();
            replica.edit_ledger(|ledger| {
                let record = ledger.mailboxes.entry(place).or_default();
                record.error = sentence(exchanged.errors.iter().map(|error| format!("{error:#}")).collect());
                if record.error.is_none() {
                    record.absent = exchanged.absent;
                }
                record.incomplete = sentence(exchanged.shortfalls);
                record.exchanged = record.error.is_none().then_some(now).or(record.exchanged);
                record.removals_heeded = exchanged.removals_heeded.unwrap_or(record.removals_heeded);
            })
        })
    }
}

fn failed(error: anyhow::Error) -> Exchanged {
    Exchanged { errors: vec![error], ..Exchanged::default() }
}
