//! Carries one session over one iroh connection.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use iroh::endpoint::{Connection, RecvStream, SendStream};
use iroh::{Endpoint, PublicKey};
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::links::Link;
use crate::net::{self, SYNC_ALPN};
use crate::node::Node;
use crate::note::DeviceId;
use crate::replica::Replica;
use crate::store::Member;
use crate::sync::wire::{self, Frame, MAX_FRAME_BYTES, frame::Body};
use crate::sync::{LinkSession, Refused};

/// What a caller may send before it is known to be paired.
const MAX_HELLO_BYTES: usize = 4096;
const HELLO_TAKES: Duration = Duration::from_secs(10);
/// Two links made this close together are both ends dialling at once, and not a restart.
const SAME_MOMENT: Duration = Duration::from_secs(3);
const TIME_TO_END_A_FRAME: Duration = Duration::from_secs(2);
const BYTES_IN_A_WRITE: usize = 64 << 10;

pub fn accept_on(node: &Rc<Node>, endpoint: Endpoint) {
    let (accepted, mut arrivals) = mpsc::unbounded_channel();
    // Handshakes finish on the worker, so a busy replica does not make this device look absent.
    tokio::spawn(async move {
        while let Some(incoming) = endpoint.accept().await {
            let accepted = accepted.clone();
            tokio::spawn(timeout(HELLO_TAKES, async move {
                let connection = incoming.await.ok()?;
                let (send, mut receive) = connection.accept_bi().await.ok()?;
                let hello = net::receive::<Frame>(&mut receive, MAX_HELLO_BYTES, || ()).await.transpose()?;
                accepted.send((connection, send, receive, hello)).ok()
            }));
        }
    });
    let node = node.clone();
    spawn_local(async move {
        while let Some((connection, send, receive, hello)) = arrivals.recv().await {
            start_link(&node, connection, (send, receive), Some(hello));
        }
    });
}

/// Gives up after about 30 s by itself; callers usually wait less.
pub async fn dial(node: &Rc<Node>, peer: DeviceId) -> Result<Rc<Link>> {
    let endpoint = node.endpoint().await?;
    let address = {
        let replica = node.replica();
        let member = replica.roster().members.get(&peer).context("it is not paired")?;
        let named = replica.ledger().contacts.get(&peer).and_then(|contact| contact.address.as_ref());
        node.network.address_of(
            PublicKey::from_bytes(&peer.0)?,
            member.addresses.iter().chain(named),
            member.relay.as_deref(),
        )
    };
    let connection = endpoint.connect(address, SYNC_ALPN).await?;
    let streams = connection.open_bi().await?;
    Ok(start_link(node, connection, streams, None))
}

pub async fn keep_dialling(node: &Rc<Node>, peer: DeviceId) -> Rc<Link> {
    loop {
        match dial(node, peer).await {
            Ok(link) => return link,
            Err(_) => tokio::time::sleep(Duration::from_millis(300)).await,
        }
    }
}

fn start_link(
    node: &Rc<Node>,
    connection: Connection,
    streams: (SendStream, RecvStream),
    hello: Option<Result<Frame>>,
) -> Rc<Link> {
    let peer = DeviceId(*connection.remote_id().as_bytes());
    let session = LinkSession::new(&node.replica(), peer, node.identity.borrow().introduction());
    let link = Rc::new(Link::new(session, connection));
    if let Some(older) = node.links.newest_to(peer).filter(|_| node.replica().ledger().device < peer) {
        spawn_local(retire(older, link.clone()));
    }
    node.links.add(link.clone());
    let (node, running) = (node.clone(), link.clone());
    spawn_local(async move {
        let (mut send, receive) = streams;
        let ended = run_link(&node, &running, &mut send, receive, hello).await;
        node.links.remove(&running);
        node.change(Replica::write_arrivals);
        if let Err(error) = &ended {
            note_problem(&node, peer, error);
        }
        running.closed.set(true);
        node.progress.notify_waiters();
        if let Some(error) = ended.err().filter(|error| !error.is::<Refused>()) {
            let refusal = Frame { body: Some(Body::Refusal(wire::Refusal { reason: format!("{error:#}") })) };
            let tell = async {
                net::send(&mut send, &refusal).await.ok();
                running.until_closed().await
            };
            timeout(Duration::from_secs(2), tell).await.ok();
        }
        running.close();
    });
    link
}

fn note_problem(node: &Node, peer: DeviceId, error: &anyhow::Error) {
    tracing::info!("the link with {} ended: {error:#}", node.replica().roster().name(peer.tag()));
    if node.replica().roster().admits(peer) {
        node.change(|replica| replica.edit_contact(peer, |contact| contact.problem = Some(format!("{error:#}")))).ok();
    }
}

async fn run_link(
    node: &Node,
    link: &Link,
    send: &mut SendStream,
    mut receive: RecvStream,
    hello: Option<Result<Frame>>,
) -> Result<()> {
    if let Some(hello) = hello.transpose()? {
        admit_introduced(node, link.peer, &hello)?;
        handle(node, link, hello).await?;
        // It would not have dialled if it still had the older links.
        node.links.close_if(|old| old.peer == link.peer && old.opened + SAME_MOMENT < link.opened);
    }
    // The writer is never cut off within a frame, since the reason for a refusal must follow it on the same stream.
    // So a reader that fails leaves its error here, and gives the writer a moment to see that and stop.
    let failure = RefCell::new(None);
    let reading = async {
        if let Err(error) = read_frames(node, link, &mut receive).await {
            failure.replace(Some(error));
            link.wake.notify_one();
            tokio::time::sleep(TIME_TO_END_A_FRAME).await;
        }
    };
    let writing = write_frames(node, link, send, || failure.borrow().is_some());
    let written = tokio::select! { biased; () = reading => Ok(()), written = writing => written };
    failure.take().map_or(written, Err)
}

/// Until the peer closes the stream.
async fn read_frames(node: &Node, link: &Link, receive: &mut RecvStream) -> Result<()> {
    let heard = || link.heard.set(Some(Instant::now()));
    while let Some(frame) = net::receive(receive, MAX_FRAME_BYTES, heard).await? {
        handle(node, link, frame).await?;
    }
    Ok(())
}

async fn write_frames(node: &Node, link: &Link, send: &mut SendStream, must_stop: impl Fn() -> bool) -> Result<()> {
    while !must_stop() {
        let mut bytes = Vec::new();
        while bytes.len() < BYTES_IN_A_WRITE
            && let Some(frame) = node.change(|replica| link.session.borrow_mut().transmit(replica))?
        {
            bytes.extend(wire::framed(&frame));
        }
        // A write that fails does not end the link, since the reader may still find the peer's reason.
        if bytes.is_empty() || send.write_all(&bytes).await.is_err() {
            link.wake.notified().await;
        }
    }
    Ok(())
}

async fn handle(node: &Node, link: &Link, frame: Frame) -> Result<()> {
    if matches!(&frame.body, Some(Body::Check(check)) if check.fresh) && link.is_greeted() {
        node.catch_up().await?;
    }
    node.change(|replica| link.session.borrow_mut().receive(replica, frame))?;
    link.heard.set(Some(Instant::now()));
    link.wake.notify_one();
    Ok(())
}

/// A new device shows a signature: of the recovery key, or of the paired device whose state it is a copy of.
fn admit_introduced(node: &Node, peer: DeviceId, frame: &Frame) -> Result<()> {
    let Some(Body::Hello(wire::Hello { introduction: Some(introduction), .. })) = &frame.body else {
        return Ok(());
    };
    let voucher = introduction.voucher_of(peer)?;
    node.change(|replica| {
        replica.edit_roster(|roster| {
            if roster.recovery_key() == Some(voucher) {
                roster.enrol(peer);
            } else if roster.admits(voucher) && !roster.members.contains_key(&peer) {
                let name = roster.free_name(&roster.name(voucher.tag()), peer);
                roster.members.insert(peer, Member { name, ..Member::default() });
            }
        })
    })
}

/// When both ends dial at once, every edit would cross twice. One end closes the older link once nothing moves on it.
async fn retire(older: Rc<Link>, newer: Rc<Link>) {
    while !older.closed.get() && !newer.closed.get() {
        let is_quiet = older.heard.get().unwrap_or(older.opened).elapsed() > SAME_MOMENT;
        if is_quiet && newer.is_greeted() && older.session.borrow().is_idle() {
            return older.close();
        }
        tokio::time::sleep(SAME_MOMENT / 3).await;
    }
}
