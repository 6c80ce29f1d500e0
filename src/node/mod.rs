//! The running replica, together with its links. One process owns it, and the others reach it through a [`Client`].
//!
//! All of it lives on one thread; iroh's own tasks run on another.

mod changing;
mod choosing;
mod client;
mod git_rules;
pub mod identity;
mod init;
mod ipc;
mod lock;
mod membership;
mod owner;
mod patience;
pub mod peers;
mod post;
mod purge_orders;
mod purging;
mod recovering;
mod removal;
mod reports;
pub mod requests;
mod status;
mod watching;

use std::cell::{Cell, Ref, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use iroh::Endpoint;
use tokio::sync::{Mutex, Notify};

pub use self::client::{Client, daemon_runs, is_slow_to_ask, nudge_daemon, stop_daemon};
use self::git_rules::GitRules;
use self::identity::{DeviceIdentity, random_port};
pub use self::init::{SET_ASIDE, establish, init, rebuild, vault_folder};
pub use self::lock::{DAEMON_LOCK, try_lock};
pub use self::membership::Membership;
pub use self::owner::Owner;
pub use self::patience::Patience;
use self::peers::links::Links;
pub use self::post::Post;
use self::post::host::Mailing;
pub use self::recovering::{RecoverOptions, Recovered, Rival, Watcher, recover};
pub use self::removal::{LastMail, Removal};
pub use self::reports::{is_waiting_for as is_report_waiting_for, leave as leave_report};
use self::watching::Watching;
use crate::home::Home;
use crate::net::{self, Mdns, NetworkSettings, SYNC_ALPN};
use crate::note::Millis;
use crate::random;
pub use crate::replica::{AgentEvent, AgentWrite, PatchHunk};
use crate::replica::{Replica, World};
use crate::report::Adopted;
use crate::store::{Blobs, DATABASE_FILE, Member, Store};
use crate::vault::{self, Folder, Roots};

struct RealWorld(blake3::OutputReader);

impl World for RealWorld {
    fn now(&self) -> Millis {
        jiff::Timestamp::now().as_millisecond()
    }

    fn random(&mut self) -> [u8; 16] {
        let mut bytes = [0; 16];
        self.0.fill(&mut bytes);
        bytes
    }
}

pub struct Node {
    pub home: Home,
    pub vault: PathBuf,
    pub is_daemon: Cell<bool>,
    /// Wakes everyone who waits for a link, a round or the replica to move on.
    pub progress: Notify,
    pub stop: Notify,
    /// Asks the daemon for a round now.
    pub nudged: Notify,
    /// Cuts short the pauses between dials.
    pub network_changed: Notify,
    pub network: NetworkSettings,
    pub mdns: Mdns,
    pub links: Links,
    identity: RefCell<DeviceIdentity>,
    watching: Watching,
    git_rules: GitRules,
    mailing: Mailing,
    replica: RefCell<Replica>,
    endpoint: Mutex<Option<Endpoint>>,
    adopted: RefCell<Adopted>,
}

impl Node {
    fn open(home: &Home) -> Result<Rc<Self>> {
        let (identity, network, folder) =
            (DeviceIdentity::load(home)?, NetworkSettings::load(home)?, Folder::unfiltered(home)?);
        let (vault, store) = (folder.root().to_owned(), Store::open(&home.file(DATABASE_FILE))?);
        membership::refill_if_empty(home, &store, identity.id())?;
        let world = RealWorld(blake3::Hasher::new_keyed(&random::bytes()).finalize_xof());
        let git_rules = GitRules::new(folder.clone());
        let roots = Roots::new(Box::new(folder), vault::mounts_of(home));
        let replica = Replica::open(Box::new(roots), Box::new(world), store, Blobs::of(home))?;
        let node = Rc::new(Self {
            home: home.clone(),
            vault,
            is_daemon: Cell::new(false),
            progress: Notify::new(),
            stop: Notify::new(),
            nudged: Notify::new(),
            network_changed: Notify::new(),
            identity: RefCell::new(identity),
            network,
            mdns: Mdns::default(),
            links: Links::default(),
            watching: Watching::default(),
            git_rules,
            mailing: Mailing::default(),
            adopted: RefCell::default(),
            replica: RefCell::new(replica),
            endpoint: Mutex::new(None),
        });
        node.take_new_key()?;
        // An order may have been stored just before a kill.
        let key = node.identity.borrow().key();
        node.change(|replica| purge_orders::take_own(replica, &key))?;
        Ok(node)
    }

    /// The state folder was copied or moved, and the copy becomes a device of its own.
    fn take_new_key(&self) -> Result<()> {
        let (own, former) = (self.identity.borrow().id(), self.replica().ledger().device);
        if own == former {
            return Ok(());
        }
        self.change(|replica| {
            let (name, stamp) = (replica.roster().free_name(&replica.roster().name(former.tag()), own), replica.now());
            tracing::warn!("this state folder was copied or moved, so it is now a device of its own: {name}");
            replica.edit_roster(|roster| {
                roster.members.entry(own).or_insert(Member { stamp, name, ..Member::default() });
            })?;
            replica.edit_ledger(|ledger| (ledger.device, ledger.contacts) = (own, Default::default()))
        })
    }

    pub fn replica(&self) -> Ref<'_, Replica> {
        self.replica.borrow()
    }

    /// Opens the network at the first need. With no peer and no pairing there never is one.
    pub async fn endpoint(self: &Rc<Self>) -> Result<Endpoint> {
        let mut slot = self.endpoint.lock().await;
        if let Some(endpoint) = &*slot {
            return Ok(endpoint.clone());
        }
        let mut identity = self.identity.borrow().clone();
        let mut bound = self.network.bind(identity.key(), SYNC_ALPN, identity.port, &self.mdns).await;
        for attempt in 0..8 {
            if bound.is_err() {
                // A process that was just killed may hold the port a moment longer; any other holder means a new port.
                tokio::time::sleep(std::time::Duration::from_millis(25)).await;
                identity.port = if attempt < 4 { identity.port } else { random_port() };
                bound = self.network.bind(identity.key(), SYNC_ALPN, identity.port, &self.mdns).await;
            }
        }
        let endpoint = slot.insert(bound?).clone();
        if identity.port != self.identity.borrow().port {
            identity.save(&self.home)?;
            self.identity.replace(identity);
        }
        self.publish_addresses(&endpoint)?;
        peers::connection::accept_on(self, endpoint.clone());
        Ok(endpoint)
    }

    pub fn publish_addresses(&self, endpoint: &Endpoint) -> Result<()> {
        let (addresses, relay) = self.network.published(endpoint);
        self.change(|replica| {
            let (own, now) = (replica.ledger().device, replica.now());
            replica.edit_roster(|roster| {
                let Some(member) = roster.members.get_mut(&own) else { return };
                let addresses = if addresses.is_empty() { member.addresses.clone() } else { addresses };
                let relay = relay.or(member.relay.clone());
                if (&addresses, &relay) != (&member.addresses, &member.relay) {
                    (member.addresses, member.relay, member.stamp) = (addresses, relay, now.max(member.stamp + 1));
                }
            })
        })
    }

    pub async fn close_network(&self) {
        if let Some(endpoint) = self.endpoint.lock().await.take() {
            net::close(&endpoint).await;
        }
    }

    fn was_recovered(&self) -> bool {
        self.identity.borrow().voucher().is_some_and(|key| self.replica().roster().recovery_keys.contains_key(&key))
    }
}
