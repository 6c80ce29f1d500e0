//! The links that are open, and what has crossed them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::mem::take;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use iroh::endpoint::Connection;
use tokio::sync::Notify;

use crate::note::{DeviceId, NoteId};
use crate::replica::{News, Replica};
use crate::sync::LinkSession;

/// How long a link may acknowledge nothing before it is taken for a dead peer's.
const DOUBT_AFTER: Duration = Duration::from_millis(250);

pub struct Link {
    pub peer: DeviceId,
    pub session: RefCell<LinkSession>,
    pub wake: Notify,
    pub opened: Instant,
    /// When bytes last came in.
    pub heard: Cell<Option<Instant>>,
    pub closed: Cell<bool>,
    connection: Connection,
}

impl Link {
    pub fn new(session: LinkSession, connection: Connection) -> Self {
        Self {
            peer: session.peer,
            session: RefCell::new(session),
            wake: Notify::new(),
            opened: Instant::now(),
            heard: Cell::new(None),
            closed: Cell::new(false),
            connection,
        }
    }

    pub fn is_greeted(&self) -> bool {
        self.heard.get().is_some()
    }

    pub fn start_round(&self, fresh: bool) -> u64 {
        self.wake.notify_one();
        self.session.borrow_mut().start_round(fresh)
    }

    /// Call it just after sending. A peer that is merely busy still acknowledges packets.
    pub async fn until_found_dead(&self) {
        let round_trip = self.connection.paths().iter().filter_map(|path| self.connection.rtt(path.id())).max();
        let received = || self.connection.stats().udp_rx.datagrams;
        let before = received();
        tokio::time::sleep(DOUBT_AFTER.max(round_trip.unwrap_or_default() * 3)).await;
        if received() > before {
            std::future::pending().await
        }
    }

    pub async fn until_closed(&self) {
        self.connection.closed().await;
    }

    pub fn close(&self) {
        self.connection.close(0u8.into(), b"");
    }
}

/// The notes that moved during a round. A peer may dial too, so one note may cross on either link, or on both.
#[derive(Default)]
pub struct Tally {
    pub sent: HashSet<NoteId>,
    pub received: HashSet<NoteId>,
}

#[derive(Default)]
pub struct Links {
    open: RefCell<Vec<Rc<Link>>>,
    /// One for each round that is under way.
    tallies: RefCell<Vec<Weak<RefCell<Tally>>>>,
}

impl Links {
    pub fn add(&self, link: Rc<Link>) {
        self.open.borrow_mut().push(link);
    }

    pub fn remove(&self, link: &Rc<Link>) {
        self.open.borrow_mut().retain(|other| !Rc::ptr_eq(other, link));
    }

    pub fn newest_to(&self, peer: DeviceId) -> Option<Rc<Link>> {
        self.open.borrow().iter().rfind(|link| link.peer == peer).cloned()
    }

    pub fn is_connected(&self, peer: DeviceId) -> bool {
        self.open.borrow().iter().any(|link| link.peer == peer && link.is_greeted())
    }

    pub fn held_peers(&self) -> Vec<DeviceId> {
        self.open.borrow().iter().filter(|link| link.session.borrow().peer_is_held).map(|link| link.peer).collect()
    }

    pub fn close_if(&self, is_unwanted: impl Fn(&Link) -> bool) {
        self.open.borrow().iter().filter(|link| is_unwanted(link)).for_each(|link| link.close());
    }

    /// It counts for as long as it is held.
    pub fn start_tally(&self) -> Rc<RefCell<Tally>> {
        let (tally, mut tallies) = (Rc::default(), self.tallies.borrow_mut());
        tallies.retain(|tally| tally.strong_count() > 0);
        tallies.push(Rc::downgrade(&tally));
        tally
    }

    /// Tells every peer what has changed here.
    pub fn announce(&self, replica: &Replica, news: &[News], roster_changed: bool) {
        let links = self.open.borrow();
        // A blob that came from one peer may be what another is waiting for.
        let mut got_blob = false;
        for link in links.iter() {
            got_blob |= take(&mut link.session.borrow_mut().got_blob);
        }
        for link in links.iter() {
            let mut session = link.session.borrow_mut();
            self.count(&mut session);
            session.announce(replica, news);
            let brake_moved = session.follow_brake(replica);
            if roster_changed || brake_moved || (got_blob && links.len() > 1) {
                session.start_round(false);
            }
            if roster_changed || brake_moved || got_blob || !news.is_empty() {
                link.wake.notify_one();
            }
        }
    }

    fn count(&self, session: &mut LinkSession) {
        let (sent, received) = (take(&mut session.sent), take(&mut session.received));
        for tally in self.tallies.borrow().iter().filter_map(Weak::upgrade) {
            tally.borrow_mut().sent.extend(&sent);
            tally.borrow_mut().received.extend(&received);
        }
    }
}
