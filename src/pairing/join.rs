//! The joining side of pairing. Nothing on this device changes until the inviter has said yes.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use iroh::SecretKey;
use serde::Serialize;
use tokio::time::timeout;

use super::Code;
use super::invite::{ANOTHER_VAULT, connection_secret, git_history};
use crate::home::Home;
use crate::net::{self, NetworkMode, NetworkSettings, PAIR_ALPN};
use crate::node::identity::DeviceIdentity;
use crate::node::peers::round::meet;
use crate::node::{self, Membership};
use crate::note::DeviceId;
use crate::replica::Timer;
use crate::report::{Adopted, Status};
use crate::store::{Joining, Roster, check_device_name};
use crate::sync::Outcome;
use crate::sync::wire::{self, MAX_FRAME_BYTES, PROTOCOL, Pairing, pairing::Body};
use crate::vault::Folder;
use crate::{git, platform};

pub struct JoinOptions<'a> {
    pub code: Code,
    pub dir: &'a Path,
    pub name: &'a str,
    pub host: Option<&'a str>,
    pub network: NetworkSettings,
    /// Joins even if this device shares another vault, whose history is then set aside.
    pub leaves_vault: bool,
}

#[derive(Serialize)]
pub struct Joined {
    pub inviter: String,
    #[serde(flatten)]
    pub found: Adopted,
    #[serde(flatten)]
    pub status: Status,
}

/// `progress` is told how many files are here, and how many there will be.
pub fn join(home: &Home, options: &JoinOptions, progress: impl Fn(u64, u64)) -> Result<Joined> {
    check_device_name(options.name)?;
    let (dir, network) = (node::vault_folder(home, options.dir)?, options.network.clone().overridden()?);
    let (identity, code) = (DeviceIdentity::generate(), options.code);
    let former = Membership::read(home).ok().zip(DeviceIdentity::read(home).ok());
    let former = former.filter(|(membership, _)| membership.roster.members.len() > 1);
    let kept_vault = former.as_ref().map(|(membership, _)| membership.vault).filter(|_| !options.leaves_vault);
    let has_files = || Folder::at(dir.clone(), None).files().is_ok_and(|listing| !listing.files.is_empty());
    let commits = if has_files() { git_history(&dir)? } else { Vec::new() };
    let hosts = resolve(options.host, network.mode, code.port())?;
    let (runtime, mdns) = (net::runtime()?, net::Mdns::default());
    let endpoint = runtime.block_on(network.bind(SecretKey::generate(), PAIR_ALPN, 0, &mdns))?;
    let joined = (|| {
        let (connection, mut send, welcome) = runtime.block_on(async {
            let address = network.address_of(
                code.rendezvous_key().public(),
                &hosts.iter().map(ToString::to_string).collect::<Vec<_>>(),
                None,
            );
            let patience = Duration::from_secs(if network.mode == NetworkMode::Loopback { 3 } else { 20 });
            let connection = timeout(patience, endpoint.connect(address, PAIR_ALPN)).await.ok().and_then(Result::ok);
            let Some(connection) = connection else {
                return Err(match network.try_relay(&endpoint).await {
                    Some(trouble) => anyhow!("no device was reached with this code. {trouble}"),
                    None => nobody_there(network.mode, code),
                });
            };
            let (mut send, mut receive) = connection.open_bi().await?;
            let secret = connection_secret(&connection, "joiner")?;
            let proof = wire::Proof {
                protocol: PROTOCOL,
                code_proof: code.proof(&secret).as_bytes().into(),
                signature: identity.key().sign(&secret).to_bytes().into(),
                key: identity.id().into(),
                name: options.name.to_owned(),
                vault: kept_vault.map(Into::into).unwrap_or_default(),
                former_key: former.as_ref().map(|(_, identity)| identity.id().into()).unwrap_or_default(),
            };
            net::send(&mut send, &Pairing { body: Some(Body::Proof(proof)) }).await?;
            let answer =
                timeout(Duration::from_secs(120), net::receive::<Pairing>(&mut receive, MAX_FRAME_BYTES, || ())).await;
            match answer.ok().transpose()?.flatten().and_then(|answer| answer.body) {
                Some(Body::Welcome(welcome)) => Ok((connection, send, welcome)),
                Some(Body::Refusal(refusal)) if refusal.reason == ANOTHER_VAULT => Err(another_vault(code)),
                Some(Body::Refusal(refusal)) => bail!("the other device refused: {}", refusal.reason.escape_debug()),
                _ => {
                    bail!("the other device hung up; the code may have just been used, so run `brain pair` there again")
                }
            }
        })?;
        let inviter = DeviceId::try_from(&welcome.key[..])?;
        crate::sync::verify(inviter, &connection_secret(&connection, "inviter")?, &welcome.signature)?;
        let mut membership =
            Membership { vault: welcome.vault[..].try_into()?, roster: welcome.roster.unwrap_or_default().read()? };
        if let Some((left, former_key)) = &former {
            // The files come along, so what kept them off git must too. This device's own rules are read anew.
            let mut ignore_rules = left.roster.ignore_rules.clone();
            ignore_rules.remove(&former_key.id());
            membership.roster.merge(Roster { ignore_rules, ..Roster::default() });
        }
        let inviter_port = membership
            .roster
            .members
            .get(&inviter)
            .and_then(|member| member.addresses.first()?.parse::<SocketAddr>().ok());
        let named = options
            .host
            .and(hosts.first())
            .zip(inviter_port)
            .map(|(host, own)| SocketAddr::new(host.ip(), own.port()).to_string());
        let joining = has_files().then(|| Joining::Copy { commit: git::last_shared_commit(commits, &welcome.commits) });

        let owner = node::establish(home, dir.clone(), &options.network, identity, membership, joining)?;
        let (node, name) = (&owner.node, owner.node.replica().roster().name(inviter.tag()));
        node.change(|replica| replica.edit_contact(inviter, |contact| contact.address = named))?;
        let meeting = owner.run(async {
            node.catch_up().await?;
            let reporting = async {
                loop {
                    let here = node.replica().live_count().saturating_sub(node.replica().wanted_blobs().count());
                    progress(here as u64, welcome.files);
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            };
            let mut meeting = tokio::select! { meeting = meet(node, inviter, Duration::from_secs(20)) => meeting, never = reporting => never };
            // What only this copy had may have been waiting to settle.
            if node.replica().timers().is_running(Timer::Settle) {
                node.catch_up().await?;
                meeting = meet(node, inviter, Duration::from_secs(20)).await;
            }
            anyhow::Ok(meeting)
        })?;
        let refusal = node.replica().ledger().contacts.get(&inviter).and_then(|contact| contact.problem.clone());
        let advice = refusal.map_or_else(
            || platform::firewall_advice(inviter_port.map_or(0, |address| address.port())),
            |reason| format!("The link was refused: {reason}."),
        );
        ensure!(
            matches!(meeting, Some(Outcome::Level | Outcome::Incomplete)),
            "paired with {name}, but the first copy did not finish; run `brain sync` on both devices to go on. {advice}"
        );
        runtime.block_on(async {
            net::send(&mut send, &Pairing { body: Some(Body::Done(wire::Compared {})) }).await?;
            timeout(Duration::from_secs(2), connection.closed()).await.ok();
            anyhow::Ok(())
        })?;
        Ok(Joined { inviter: name, found: node.adopted(), status: node.status()? })
    })();
    runtime.block_on(net::close(&endpoint));
    joined
}

fn resolve(host: Option<&str>, mode: NetworkMode, port: u16) -> Result<Vec<SocketAddr>> {
    let host = host.map(|host| host.trim_matches(['[', ']']));
    if mode == NetworkMode::Loopback {
        let is_local = |host: &str| host == "localhost" || host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback());
        ensure!(host.is_none_or(is_local), "in loopback mode --at can only name this computer");
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]);
    }
    let found = host.map(|host| {
        (host, port)
            .to_socket_addrs()
            .with_context(|| format!("cannot find the host {host:?}; give its IP address, with no port"))
    });
    Ok(found.transpose()?.into_iter().flatten().collect())
}

fn another_vault(code: Code) -> anyhow::Error {
    anyhow!(
        "{ANOTHER_VAULT}, so nothing was paired.\n\
         If the other computer was restored from a backup of these notes, pair the other way round, which keeps their \
         history: run `brain pair` here, and `brain pair CODE` there with the code that it shows.\n\
         To bring this folder's files into the other vault instead, run `brain pair {code} --leave-vault`. \
         This device then loses its history and its present peers.\n\
         To have both vaults, set BRAIN_HOME to another folder."
    )
}

fn nobody_there(mode: NetworkMode, code: Code) -> anyhow::Error {
    let advice = match mode {
        NetworkMode::Loopback => String::new(),
        _ => format!(
            " If it is waiting, copy the whole command that it shows, or add `--at` and its IP address. {}",
            platform::firewall_advice(code.port())
        ),
    };
    anyhow!("no device answers to this code: it is used or expired, or `brain pair` no longer runs there.{advice}")
}
