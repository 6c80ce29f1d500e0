//! Takes a purged text to the peers, which may have it in notes of their own and never have held the purged one.
//!
//! It travels in the list of devices, sealed to each peer with a key that is then thrown away. So this device keeps nothing
//! from which the text could be read or guessed, and the peer empties the order as it takes it.

use anyhow::{Result, anyhow};
use crypto_box::aead::Aead;
use iroh::SecretKey;

use crate::mailbox::shared_box;
use crate::note::{DeviceId, Needle};
use crate::replica::Replica;
use crate::store::PurgeOrder;
use crate::sync::public_half;

/// Each key seals one message.
const NONCE: [u8; 24] = [0; 24];

pub fn leave_for_peers(replica: &mut Replica, needle: &Needle) -> Result<()> {
    let text = serde_json::to_vec(needle)?;
    let order_for = |device: DeviceId| {
        let key = SecretKey::generate();
        let sealed = shared_box(&key, device)?.encrypt(&NONCE.into(), &text[..]);
        Ok((public_half(&key), PurgeOrder { device, sealed: sealed.map_err(|_| anyhow!("cannot seal the text"))? }))
    };
    let orders = replica.peers().into_iter().map(order_for).collect::<Result<Vec<_>>>()?;
    replica.edit_roster(|roster| roster.purge_orders.extend(orders))
}

pub fn take_own(replica: &mut Replica, key: &SecretKey) -> Result<()> {
    replica.take_purge_orders(|id, sealed| {
        let text = shared_box(key, id).ok()?.decrypt(&NONCE.into(), sealed).ok()?;
        serde_json::from_slice(&text).ok()
    })
}
