//! One link to one peer. Either end may start a round; a round ends when both hold the same versions.
//!
//! Only equal digests count as confirmation, so a push that is lost, late or repeated can never be taken for one.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use anyhow::{Context, Result, bail, ensure};

use super::fetch::{self, Fetcher};
use super::wire::{self, Check, Frame, Hello, NoteVersion, OLDEST_GREETED, PROTOCOL, Verdict, frame::Body};
use crate::note::{DeviceId, Millis, NoteId, Version};
use crate::replica::{Arrival, BUCKETS, News, Replica};

/// Notes are sent in frames of about this size, and the receiver stores each frame in one transaction.
const BATCH_BYTES: usize = 1 << 20;
/// Past this many changed notes it is cheaper to compare than to push what the peer may have.
const MAX_PUSHED: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The peer has stored all that we had, and we all that it had.
    Level,
    /// The same, but one of the two folders holds edits that its store does not.
    Incomplete,
    /// A note would not go across.
    Stuck,
}

/// The peer ended the link, and said why.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

enum Out {
    Ready(Body),
    Note(NoteId, Option<Version>),
    Piece(wire::BlobRange),
}

#[derive(Default, PartialEq)]
enum Round {
    #[default]
    Idle,
    Due,
    Checking {
        /// Whether `digest` covered all that the folder holds.
        complete: bool,
        digest: u128,
        sequence: u64,
        ticket: u64,
    },
    Comparing,
    Fetching,
}

#[derive(Default)]
pub struct LinkSession {
    pub peer: DeviceId,
    /// The notes that went each way since these were last taken.
    pub sent: Vec<NoteId>,
    pub received: Vec<NoteId>,
    /// Set when a blob has arrived, which other peers may be waiting for.
    pub got_blob: bool,
    /// Whether the peer's brake was on when it last said, and this device's when that was last looked at.
    pub peer_is_held: bool,
    is_held: bool,
    greeted: bool,
    outbox: VecDeque<Out>,
    fetcher: Fetcher,
    round: Round,
    fresh: bool,
    tickets: u64,
    finished: Option<(u64, Outcome)>,
    /// Both digests at the last verdict. The same pair twice means that comparing does not help.
    stalled: Option<(u128, u128)>,
    unanswered: Option<Check>,
    /// The versions that the peer has just sent, which need not be sent back.
    arrived: HashMap<NoteId, Version>,
    asked_again: HashSet<NoteId>,
    /// The parts of a long history that have come so far.
    leading: Vec<u8>,
    was_level: bool,
    /// The stamps of the `.gitignore` rules that were last sent ahead of notes.
    rules_told: Vec<Millis>,
    /// The roster that a round was last repeated for. A peer of another release may never hold the very same.
    roster_resent: Option<u64>,
}

impl LinkSession {
    pub fn new(replica: &Replica, peer: DeviceId, introduction: Option<wire::Introduction>) -> Self {
        let hello = Hello {
            protocol: PROTOCOL,
            oldest_protocol: OLDEST_GREETED,
            vault: replica.ledger().vault.into(),
            introduction,
        };
        Self { peer, outbox: [Out::Ready(Body::Hello(hello))].into(), ..Self::default() }
    }

    /// Returns a ticket for [`Self::outcome`]. A `fresh` round has the peer take in its own edits first.
    pub fn start_round(&mut self, fresh: bool) -> u64 {
        self.fresh |= fresh;
        self.fetcher.try_again();
        if matches!(self.round, Round::Idle | Round::Fetching) {
            self.round = Round::Due;
        }
        self.tickets += 1;
        self.tickets
    }

    /// Whether this end has nothing under way.
    pub fn is_idle(&self) -> bool {
        self.round == Round::Idle && self.outbox.is_empty() && self.unanswered.is_none()
    }

    pub fn outcome(&self, ticket: u64) -> Option<Outcome> {
        self.finished.clone().filter(|(covered, _)| *covered >= ticket).map(|(_, outcome)| outcome)
    }

    /// Pushes what has changed here, and asks for confirmation.
    pub fn announce(&mut self, replica: &Replica, news: &[News]) {
        let mut untold = false;
        for (id, previous) in news {
            let arrived = self.arrived.remove(id);
            if arrived.as_ref() == replica.note(*id).map(|note| &note.version) {
                continue;
            }
            untold = true;
            if arrived.is_some() || (self.was_level && news.len() <= MAX_PUSHED) {
                self.outbox.push_back(Out::Note(*id, arrived.or(previous.clone())));
            }
        }
        if untold {
            self.start_round(false);
        }
    }

    /// The next frame to send, if there is one.
    pub fn transmit(&mut self, replica: &mut Replica) -> Result<Option<Frame>> {
        self.admit(replica)?;
        let body = if let Some(out) = self.outbox.pop_front() {
            match out {
                Out::Ready(body) => body,
                Out::Piece(range) => Body::Piece(fetch::serve(replica, range)),
                note @ Out::Note(..) => {
                    self.outbox.push_front(note);
                    self.new_rules(replica).map_or_else(|| self.batch(replica), Ok)?
                }
            }
        } else if let Some(request) = self.fetcher.next_request(replica) {
            Body::Fetch(request)
        } else if let Some(verdict) = self.verdict(replica)? {
            Body::Verdict(verdict)
        } else if self.round == Round::Due || (self.round == Round::Fetching && !self.fetcher.is_busy(replica)) {
            Body::Check(self.check(replica))
        } else {
            return Ok(None);
        };
        Ok(Some(Frame { body: Some(body) }))
    }

    fn admit(&self, replica: &Replica) -> Result<()> {
        ensure!(!replica.roster().removed.contains(&self.peer), "this device was removed from the vault");
        ensure!(
            replica.roster().admits(self.peer),
            "this device is not paired with it, or it has not heard of the pairing from another device yet"
        );
        Ok(())
    }

    /// No note may arrive ahead of a rule that keeps it out of the peer's export.
    fn new_rules(&mut self, replica: &Replica) -> Option<Body> {
        let stamps = replica.roster().ignore_rules.values().map(|rules| rules.stamp).collect();
        let told = std::mem::replace(&mut self.rules_told, stamps);
        (told != self.rules_told).then(|| Body::Roster(replica.roster().into()))
    }

    fn batch(&mut self, replica: &mut Replica) -> Result<Body> {
        let (mut updates, mut bytes) = (Vec::new(), 0);
        while let Some(Out::Note(id, known)) = self.outbox.front() {
            let update = replica.update_for(*id, known.as_ref())?.filter(|update| !update.changes.is_empty());
            let size = update.as_ref().map_or(0, |update| update.changes.len());
            if bytes > 0 && bytes + size > BATCH_BYTES {
                break;
            }
            self.outbox.pop_front();
            bytes += size;
            self.sent.extend(update.as_ref().map(|update| update.id));
            updates.extend(update.map(wire::Update::from));
        }
        // A history that needs parts is larger than a batch, and so comes first in its own.
        let leading = updates.first_mut().map(wire::Update::take_leading).unwrap_or_default();
        let mut frame = Body::Notes(wire::Notes { updates });
        for part in leading.into_iter().rev() {
            self.outbox.push_front(Out::Ready(std::mem::replace(&mut frame, Body::Leading(part))));
        }
        Ok(frame)
    }

    fn check(&mut self, replica: &Replica) -> Check {
        let digest = replica.digest();
        self.round = Round::Checking {
            complete: replica.is_complete(),
            digest,
            sequence: replica.ledger().sequence,
            ticket: self.tickets,
        };
        self.asked_again.clear();
        Check {
            digest: digest.to_le_bytes().into(),
            roster_digest: replica.roster().digest(),
            fresh: std::mem::take(&mut self.fresh),
            complete: replica.is_complete() && !self.fetcher.is_busy(replica),
            clock: replica.now(),
            held: replica.held().is_some(),
        }
    }

    /// Tells whether the brake has gone on or off since the last call. A round tells the peer.
    pub fn follow_brake(&mut self, replica: &Replica) -> bool {
        std::mem::replace(&mut self.is_held, replica.held().is_some()) != self.is_held
    }

    /// Answers a check. Agreement waits until the blobs are here too.
    fn verdict(&mut self, replica: &mut Replica) -> Result<Option<Verdict>> {
        let Some(check) = self.unanswered.take() else { return Ok(None) };
        let theirs = wire::digest(&check.digest)?;
        if theirs == replica.digest() {
            if self.fetcher.is_busy(replica) {
                self.unanswered = Some(check);
                return Ok(None);
            }
            replica.caught_up()?;
        }
        let (digest, complete) = (replica.digest(), replica.is_complete());
        if digest == theirs && complete && check.complete {
            self.confirm(replica, replica.ledger().sequence, check.clock)?;
        }
        let buckets = if digest == theirs {
            Vec::new()
        } else {
            replica.read_index()?;
            replica.bucket_digests().iter().map(|&all| all as u64).collect()
        };
        Ok(Some(Verdict {
            digest: digest.to_le_bytes().into(),
            buckets,
            complete,
            clock: replica.now(),
            held: replica.held().is_some(),
        }))
    }

    fn confirm(&mut self, replica: &mut Replica, sequence: u64, peer_clock: Millis) -> Result<()> {
        self.was_level = true;
        let now = replica.now();
        replica.edit_contact(self.peer, |contact| {
            (contact.last_synced, contact.confirmed, contact.confirmed_at, contact.problem) =
                (Some(now), sequence, peer_clock, None);
        })
    }

    /// An error ends the link. Its text is for the peer's user.
    pub fn receive(&mut self, replica: &mut Replica, frame: Frame) -> Result<()> {
        // A kind of frame from a later release, which has promised to do without an answer.
        let Some(body) = frame.body else { return Ok(()) };
        if let Body::Refusal(refusal) = body {
            bail!(Refused(refusal.reason.chars().filter(|c| !c.is_control()).take(300).collect()));
        }
        self.admit(replica)?;
        ensure!(self.greeted || matches!(body, Body::Hello(_)), "it spoke before its hello");
        match body {
            Body::Hello(hello) => self.greet(replica, &hello)?,
            Body::Roster(roster) => {
                let theirs = roster.read()?;
                replica.edit_roster(|own| own.merge(theirs.clone()))?;
                if *replica.roster() != theirs {
                    self.outbox.push_back(Out::Ready(Body::Roster(replica.roster().into())));
                    // A round that is under way must also confirm this.
                    if let Round::Checking { ticket, .. } = &mut self.round
                        && self.roster_resent.replace(replica.roster().digest()) != Some(replica.roster().digest())
                    {
                        *ticket = 0;
                    }
                }
            }
            Body::Check(check) => {
                if check.roster_digest != replica.roster().digest() {
                    self.outbox.push_back(Out::Ready(Body::Roster(replica.roster().into())));
                }
                self.fetcher.try_again();
                self.asked_again.clear();
                self.peer_is_held = check.held;
                self.unanswered = Some(check);
            }
            Body::Verdict(verdict) => {
                self.peer_is_held = verdict.held;
                self.judge(replica, &verdict)?;
            }
            Body::Versions(versions) => self.compare(replica, &versions)?,
            Body::Compared(_) if self.round == Round::Comparing => self.round = Round::Due,
            Body::Want(want) => match want.known.context("it wants no note")?.read()? {
                (id, _) if want.damaged => replica.verify_note(id)?,
                (id, known) => self.outbox.push_back(Out::Note(id, Some(known))),
            },
            Body::Leading(part) => self.leading.extend(part),
            Body::Notes(notes) => self.store(replica, notes)?,
            Body::Fetch(range) => self.outbox.push_back(Out::Piece(range)),
            Body::Piece(piece) => self.got_blob |= self.fetcher.receive(replica, piece)?,
            Body::Compared(_) | Body::Refusal(_) => {}
        }
        Ok(())
    }

    fn greet(&mut self, replica: &mut Replica, hello: &Hello) -> Result<()> {
        replica.edit_contact(self.peer, |contact| contact.heard_speak(hello.protocol))?;
        // Both devices show this, so it names the older one.
        let older = if hello.protocol < PROTOCOL { self.peer } else { replica.ledger().device };
        ensure!(
            (hello.oldest_protocol..=hello.protocol).contains(&PROTOCOL),
            "the two run releases that merge notes differently; upgrade brain on {}",
            replica.roster().name(older.tag())
        );
        ensure!(hello.vault == replica.ledger().vault.0, "the two devices hold different vaults");
        self.greeted = true;
        Ok(())
    }

    fn judge(&mut self, replica: &mut Replica, verdict: &Verdict) -> Result<()> {
        let Round::Checking { complete, digest, sequence, ticket } = self.round else { return Ok(()) };
        let theirs = wire::digest(&verdict.digest)?;
        let outcome = if theirs != digest {
            if self.stalled.replace((digest, theirs)) != Some((digest, theirs)) {
                ensure!(verdict.buckets.len() == BUCKETS, "it sent a malformed verdict");
                replica.read_index()?;
                let differs = |bucket: &u8| {
                    replica.bucket_digests()[usize::from(*bucket)] as u64 != verdict.buckets[usize::from(*bucket)]
                };
                let buckets: Vec<u8> = (0..=u8::MAX).filter(differs).collect();
                let notes = buckets.iter().flat_map(|&bucket| replica.bucket(bucket));
                let versions = notes.map(|(id, note)| NoteVersion::new(id, &note.version)).collect();
                self.outbox.push_back(Out::Ready(Body::Versions(wire::Versions { buckets, versions })));
                self.round = Round::Comparing;
                return Ok(());
            }
            let problem = "a note will not go across; run `brain doctor` on both devices";
            replica.edit_contact(self.peer, |contact| contact.problem = Some(problem.into()))?;
            Outcome::Stuck
        } else if self.fetcher.is_busy(replica) {
            self.round = Round::Fetching;
            return Ok(());
        } else {
            // Answering the peer's own check may have taken in the folder since ours was sent.
            let before = (replica.digest(), complete);
            replica.caught_up()?;
            if before != (replica.digest(), replica.is_complete()) {
                self.round = Round::Due;
                return Ok(());
            }
            if verdict.complete && replica.is_complete() { Outcome::Level } else { Outcome::Incomplete }
        };
        if outcome == Outcome::Level {
            self.confirm(replica, sequence, verdict.clock)?;
        }
        (self.finished, self.stalled) = (Some((ticket, outcome)), None);
        self.round = if ticket < self.tickets { Round::Due } else { Round::Idle };
        Ok(())
    }

    fn compare(&mut self, replica: &mut Replica, listed: &wire::Versions) -> Result<()> {
        let theirs: BTreeMap<NoteId, Version> = listed.versions.iter().map(NoteVersion::read).collect::<Result<_>>()?;
        let buckets: std::collections::BTreeSet<u8> = listed.buckets.iter().copied().collect();
        let own = buckets.into_iter().flat_map(|bucket| replica.bucket(bucket)).map(|(id, _)| id);
        let mut notes: Vec<Out> = own.filter(|id| !theirs.contains_key(id)).map(|id| Out::Note(id, None)).collect();
        for (id, version) in theirs {
            if !replica.holds(id, &version)? {
                self.want(id, &replica.landmarks(id)?, false);
            } else if replica.note(id).is_some_and(|note| note.version != version) {
                notes.push(Out::Note(id, Some(version)));
            }
        }
        // Known notes first: a rename then arrives before the new note that took its old name.
        self.outbox.extend(notes.into_iter().rev().chain([Out::Ready(Body::Compared(wire::Compared {}))]));
        Ok(())
    }

    fn want(&mut self, id: NoteId, known: &Version, damaged: bool) {
        self.outbox.push_back(Out::Ready(Body::Want(wire::Want { known: Some(NoteVersion::new(id, known)), damaged })));
    }

    fn store(&mut self, replica: &mut Replica, notes: wire::Notes) -> Result<()> {
        let updates = notes.after(std::mem::take(&mut self.leading)).read()?;
        let is_full = updates.iter().map(|update| update.changes.len()).sum::<usize>() > BATCH_BYTES / 2;
        let arrivals = if is_full { replica.receive_part(&updates) } else { replica.receive(&updates) }?;
        for (update, arrival) in updates.into_iter().zip(arrivals) {
            match arrival {
                Arrival::Stored => {
                    self.received.push(update.id);
                    self.arrived.insert(update.id, update.version);
                }
                Arrival::Lacking if self.asked_again.insert(update.id) => {
                    self.want(update.id, &replica.landmarks(update.id)?, false)
                }
                Arrival::Refused(cause) => {
                    tracing::warn!(
                        "refused note {} from {}: {cause}",
                        update.id,
                        replica.roster().name(self.peer.tag())
                    );
                    self.want(update.id, &Version::default(), true);
                }
                Arrival::Known | Arrival::Lacking => {}
            }
        }
        Ok(())
    }
}
