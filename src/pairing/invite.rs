//! The inviting side of pairing. It listens under a key made from the code, so a running daemon is undisturbed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use iroh::Endpoint;
use iroh::endpoint::{Connection, RecvStream, SendStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Code;
use crate::git;
use crate::home::Home;
use crate::net::{self, NetworkSettings, PAIR_ALPN};
use crate::node::identity::DeviceIdentity;
use crate::node::{Client, Membership, requests};
use crate::note::{DeviceId, VaultId};
use crate::store::check_device_name;
use crate::sync::wire::{self, PROTOCOL, Pairing, Proof, pairing::Body};

const MAX_PROOF_BYTES: usize = 4096;
/// The refusal that the joiner knows the ways out of.
pub const ANOTHER_VAULT: &str = "this device already shares another vault";

/// Bytes that only the two ends of this connection know. Each side signs them with its role.
pub fn connection_secret(connection: &Connection, role: &str) -> Result<[u8; 32]> {
    let mut secret = [0; 32];
    connection
        .export_keying_material(&mut secret, b"brain pairing", role.as_bytes())
        .map_err(|_| anyhow!("the connection has no secret"))?;
    Ok(secret)
}

/// Read by each side before anything is changed.
pub fn git_history(vault: &Path) -> Result<Vec<String>> {
    git::history(vault).context(
        "nothing was paired, since only git can tell which notes this copy has deleted; \
         mend what git names, or move the .git folder away, and pair again",
    )
}

struct Joiner {
    connection: Connection,
    send: SendStream,
    receive: RecvStream,
    proof: Proof,
}

/// Shows a code, admits the one device that knows it, and returns that device's name once it has its first copy.
pub fn invite(
    home: &Home,
    vault: &Path,
    valid_for: Duration,
    show: impl FnOnce(Code) -> Result<()>,
    warn: impl FnOnce(String),
) -> Result<String> {
    let (network, membership) = (NetworkSettings::load(home)?, Membership::read(home)?);
    let commits = git_history(vault)?;
    let runtime = net::runtime()?;
    let (code, endpoint) = runtime.block_on(listen(&network))?;
    show(code)?;
    let paired = (|| {
        let warning = async {
            network.try_relay(&endpoint).await.map(warn);
            std::future::pending().await
        };
        let joining = wait_for_joiner(&endpoint, code, membership.vault);
        let waiting = async {
            tokio::select! { joiner = timeout(valid_for, joining) => joiner, never = warning => never }
        };
        let mut joiner =
            runtime.block_on(waiting).ok().flatten().context("the code has expired; run `brain pair` for a new one")?;
        let device = DeviceId::try_from(&joiner.proof.key[..])?;
        let (mut client, replaces) = (Client::connect(home)?, joiner.proof.former_key[..].try_into().ok());
        let admitted = client.ask(requests::Admit { device, name: joiner.proof.name.clone(), replaces })?;
        let own = DeviceIdentity::read(home)?;
        let welcome = wire::Welcome {
            vault: admitted.vault.into(),
            roster: Some((&admitted.roster).into()),
            key: own.id().into(),
            signature: own.key().sign(&connection_secret(&joiner.connection, "inviter")?).to_bytes().into(),
            commits,
            files: admitted.files as u64,
        };
        let finished = runtime.spawn(async move {
            net::send(&mut joiner.send, &Pairing { body: Some(Body::Welcome(welcome)) }).await?;
            net::receive::<Pairing>(&mut joiner.receive, MAX_PROOF_BYTES, || ()).await
        });
        let name = admitted.roster.name(device.tag());
        match client.serve_until(finished)?? {
            Ok(Some(Pairing { body: Some(Body::Done(_)) })) => Ok(name),
            _ => bail!(
                "{name} is paired, but left before it had its first copy; run `brain sync` on both devices to finish"
            ),
        }
    })();
    runtime.block_on(net::close(&endpoint));
    paired
}

/// The code picks the port, so a port that is taken means another code.
async fn listen(network: &NetworkSettings) -> Result<(Code, Endpoint)> {
    let mut attempts = 0;
    loop {
        let code = Code::generate();
        match network.bind(code.rendezvous_key(), PAIR_ALPN, code.port(), &net::Mdns::default()).await {
            Err(_) if attempts < 10 => attempts += 1,
            bound => return Ok((code, bound?)),
        }
    }
}

/// A caller that fails the checks is told why, and does not use up the code.
async fn wait_for_joiner(endpoint: &Endpoint, code: Code, vault: VaultId) -> Option<Joiner> {
    let (proven, mut joiners) = mpsc::channel(1);
    loop {
        let incoming = tokio::select! {
            incoming = endpoint.accept() => incoming?,
            joiner = joiners.recv() => return joiner,
        };
        let proven = proven.clone();
        tokio::spawn(timeout(Duration::from_secs(15), async move {
            let connection = incoming.await.ok()?;
            let (mut send, mut receive) = connection.accept_bi().await.ok()?;
            let Some(Body::Proof(proof)) =
                net::receive::<Pairing>(&mut receive, MAX_PROOF_BYTES, || ()).await.ok()??.body
            else {
                return None;
            };
            let Err(error) = check(&connection, &proof, code, vault) else {
                return proven.send(Joiner { connection, send, receive, proof }).await.ok();
            };
            net::send(
                &mut send,
                &Pairing { body: Some(Body::Refusal(wire::Refusal { reason: format!("{error:#}") })) },
            )
            .await
            .ok()?;
            connection.closed().await;
            None
        }));
    }
}

fn check(connection: &Connection, proof: &Proof, code: Code, vault: VaultId) -> Result<()> {
    let secret = connection_secret(connection, "joiner")?;
    ensure!(code.proof(&secret) == proof.code_proof[..], "the code is wrong");
    ensure!(proof.protocol >= PROTOCOL, "this brain is too old for the other; upgrade it");
    crate::sync::verify(proof.key[..].try_into()?, &secret, &proof.signature)?;
    ensure!(proof.vault.is_empty() || proof.vault == vault.0, ANOTHER_VAULT);
    check_device_name(&proof.name)
}
