//! Shuts a device out: after its last mail is in, and before more is left for it.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Node;
use super::patience::Patience;
use super::peers::round::sync_round;
use super::post::Post;
use crate::note::{DeviceId, NoteId, State};
use crate::store::Member;
use crate::{git, mailbox};

/// What to do with the mail that a device left before its removal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum LastMail {
    Collect,
    Discard,
}

/// Its JSON form is promised.
#[derive(Default, Serialize, Deserialize)]
pub struct Removal {
    /// The device's name as the list spelled it.
    pub removed: String,
    /// The files that its last mail changed or made, and those that it deleted.
    pub collected: Vec<String>,
    pub deleted: Vec<String>,
    /// The mailboxes from which the mail for it could not be taken back yet.
    pub not_taken_back: Vec<String>,
    /// The mailboxes in which its part of the recovery copy may hold what is not here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread_in: Vec<String>,
}

pub async fn remove_device(node: &Rc<Node>, name: &str, last_mail: LastMail) -> Result<Removal> {
    let (device, removed) = device_named(node, name)?;
    let mut removal = Removal { removed, ..Removal::default() };
    // The turn is kept until the device is out, so that nothing is posted to it in between.
    let turn = match last_mail {
        LastMail::Collect => Some(node.mailing.turn().await),
        LastMail::Discard => None,
    };
    if turn.is_some() {
        collect_last_mail(node, device, &mut removal).await?;
    }
    node.change(|replica| mailbox::copy::shut_out(replica, device, matches!(last_mail, LastMail::Discard)))?;
    drop(turn);
    // The others go on accepting it until they hear, so they are told now, by link or by mail.
    let mailboxes = sync_round(node, Patience::default()).await?.status.mailboxes.into_iter();
    removal.unread_in = mailboxes.filter(|it| it.unread_parts.contains(&removal.removed)).map(|it| it.place).collect();
    let places = Post::of(node).mailboxes_not_cleared()?;
    removal.not_taken_back = places.iter().map(|place| git::without_credentials(place)).collect();
    Ok(removal)
}

/// `name` may also be the start of a key, for two devices that were given one name while apart.
fn device_named(node: &Node, name: &str) -> Result<(DeviceId, String)> {
    let replica = node.replica();
    let is_named = |(id, member): &(DeviceId, &Member)| {
        member.name.to_lowercase() == name.to_lowercase() || (name.len() >= 8 && id.to_string().starts_with(name))
    };
    let named: Vec<_> = replica.roster().active().filter(is_named).collect();
    let keys: Vec<String> = named.iter().map(|(id, _)| format!("{id:.8}")).collect();
    ensure!(named.len() < 2, "several devices are named {name}; remove one by its key: {}", keys.join(" or "));
    let (id, member) =
        named.first().with_context(|| format!("no device is named {name:?}; `brain devices` lists them"))?;
    ensure!(*id != replica.ledger().device, "{} is this device; remove it from another one", member.name);
    Ok((*id, member.name.clone()))
}

/// Fails if any of it may still wait, since no mail is read from a device that is out.
async fn collect_last_mail(node: &Node, device: DeviceId, removal: &mut Removal) -> Result<()> {
    let (mut received, mut obstacles) = (Vec::new(), Vec::new());
    for place in Post::of(node).mailboxes()? {
        let collecting = async {
            ensure!(node.replica().held().is_none(), "no mail is read while the brake is on; see `brain status`");
            let reached = Post::of(node).reach(&place, Patience::default()).await?;
            let last = mailbox::collect_last(&reached.host, &reached.folder, device).await?;
            received.extend(last.received);
            last.errors.into_iter().next().map_or(Ok(()), Err)?;
            last.shortfalls.into_iter().next().map_or(Ok(()), |shortfall| bail!(shortfall))
        };
        if let Err(error) = collecting.await {
            obstacles.push(format!("\n  {}: {error:#}", git::without_credentials(&place)));
        }
    }
    name_notes(node, received, removal);
    if obstacles.is_empty() {
        return Ok(());
    }
    let came = [&removal.collected[..], &removal.deleted].concat();
    let came = if came.is_empty() { String::new() } else { format!("\nWhat could be read is in: {came:?}.") };
    bail!(
        "{} was not removed, because mail from it may still wait:{}{came}\n\
         Run this again once that is mended, or add --discard-mail to shut the device out now and lose that mail.",
        removal.removed,
        obstacles.concat()
    )
}

fn name_notes(node: &Node, notes: Vec<NoteId>, removal: &mut Removal) {
    let replica = node.replica();
    for note in notes.into_iter().filter_map(|id| replica.note(id)) {
        match note.state {
            State::Gone => removal.deleted.push(note.path.to_string()),
            _ => removal.collected.push(note.path.to_string()),
        }
    }
    for paths in [&mut removal.collected, &mut removal.deleted] {
        paths.sort();
        paths.dedup();
    }
}
