//! Finding devices on the local network, in a form that can be started anew.
//!
//! The library joins the multicast group only once, and ends for good on any error in receiving.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::stream::BoxStream;
use iroh::PublicKey;
use iroh::address_lookup::{AddressLookup, EndpointData, Error, Item};
use iroh_mdns_address_lookup::MdnsAddressLookup;

/// Someone waits for a command. The daemon asks all day, and still answers at once.
const COMMAND_ASKS_EVERY: Duration = Duration::from_millis(400);
const DAEMON_ASKS_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Mdns(Arc<Mutex<Responder>>);

#[derive(Debug, Default)]
struct Responder {
    is_daemons: bool,
    own: Option<PublicKey>,
    published: Option<EndpointData>,
    running: Option<MdnsAddressLookup>,
}

impl Mdns {
    fn state(&self) -> MutexGuard<'_, Responder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From the next start on.
    pub fn slow_down(&self) {
        self.state().is_daemons = true;
    }

    pub(super) fn start(&self, own: PublicKey) {
        self.state().own = Some(own);
        self.restart();
    }

    /// Does nothing in a mode without mDNS.
    pub fn restart(&self) {
        let mut state = self.state();
        let Some(own) = state.own else { return };
        let cadence = if state.is_daemons { DAEMON_ASKS_EVERY } else { COMMAND_ASKS_EVERY };
        let started = MdnsAddressLookup::builder().service_name("brain").discovery_cadence(cadence).build(own);
        // A laptop with no network cannot join the group, and must still take in its edits.
        state.running = started.inspect_err(|error| tracing::debug!("no mDNS: {error}")).ok();
        if let (Some(running), Some(published)) = (&state.running, &state.published) {
            running.publish(published);
        }
    }
}

impl AddressLookup for Mdns {
    fn publish(&self, data: &EndpointData) {
        let mut state = self.state();
        state.running.iter().for_each(|running| running.publish(data));
        state.published = Some(data.clone());
    }

    fn resolve(&self, device: PublicKey) -> Option<BoxStream<'static, Result<Item, Error>>> {
        self.state().running.as_ref()?.resolve(device)
    }
}
