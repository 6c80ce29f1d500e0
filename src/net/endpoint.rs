//! The one place where an endpoint is built, so that what each mode contacts can be read off.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use iroh::dns::DnsResolver;
use iroh::endpoint::{BindOpts, PortmapperConfig, QuicTransportConfig, presets};
use iroh::{Endpoint, EndpointAddr, PublicKey, RelayConfig, RelayMode, RelayUrl, SecretKey};
use iroh_mdns_address_lookup::MdnsAddressLookup;
use serde::{Deserialize, Serialize};

use crate::home::{Home, Settings};

pub const SYNC_ALPN: &[u8] = b"brain/sync";
pub const PAIR_ALPN: &[u8] = b"brain/pair";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Direct, mDNS and relays
    #[default]
    Internet,
    /// Direct and mDNS
    Lan,
    /// 127.0.0.1 only
    Loopback,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    pub mode: Mode,
    /// A relay of the user's own, in place of the public relays and their DNS service.
    pub relay: Option<String>,
    /// Opens no UDP port and sends everything through the relay.
    pub relay_only: bool,
}

impl Settings for NetworkSettings {
    const SECTION: &'static str = "network";
}

impl NetworkSettings {
    pub fn load(home: &Home) -> Result<Self> {
        home.settings::<Self>()?.overridden()
    }

    /// These settings as `BRAIN_NETWORK` changes them. A value that is not understood must not fall back to the internet.
    pub fn overridden(mut self) -> Result<Self> {
        if let Some(mode) = std::env::var_os("BRAIN_NETWORK").filter(|mode| !mode.is_empty()) {
            let Ok(parsed) = clap::ValueEnum::from_str(&mode.to_string_lossy(), true) else {
                bail!("BRAIN_NETWORK is {mode:?}; use internet, lan or loopback");
            };
            self.mode = parsed;
        }
        self.own_relay()?;
        Ok(self)
    }

    fn own_relay(&self) -> Result<Option<RelayUrl>> {
        let parse = |url: &String| {
            let parsed = url.parse::<RelayUrl>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            parsed.with_context(|| format!("the relay {url:?} is not an http or https URL"))
        };
        self.relay.as_ref().map(parse).transpose()
    }

    pub fn disclosure(&self) -> String {
        match (self.mode, &self.relay) {
            (Mode::Loopback, _) => "Network: loopback. Nothing leaves this computer.".into(),
            (Mode::Lan, _) => {
                "Network: lan. Paired devices are reached directly and found by mDNS; no server is contacted.".into()
            }
            (Mode::Internet, Some(relay)) => format!("Network: direct links, mDNS, and your relay at {relay}."),
            (Mode::Internet, None) => {
                "Network: internet. From pairing on, brain uses mDNS and contacts n0's public relays \
                (*.relay.n0.iroh.link) and dns.iroh.link. They see addresses, times and volumes, never a note. \
                `--network lan` or `--relay URL` avoids them."
                    .into()
            }
        }
    }

    pub async fn bind(&self, key: SecretKey, alpn: &[u8], port: u16) -> Result<Endpoint> {
        let id = key.public();
        let mut builder = match (self.mode, self.own_relay()?) {
            (Mode::Internet, None) => Endpoint::builder(presets::N0),
            // A plain-HTTP relay answers no QUIC probe, and waiting for one delays every close by a second.
            (Mode::Internet, Some(url)) if url.scheme() == "http" => {
                Endpoint::builder(presets::Minimal).relay_mode(RelayMode::Custom(RelayConfig::new(url, None).into()))
            }
            (Mode::Internet, Some(url)) => Endpoint::builder(presets::Minimal).relay_mode(RelayMode::custom([url])),
            _ => Endpoint::builder(presets::Minimal).relay_mode(RelayMode::Disabled).clear_address_lookup(),
        };
        let dns = DnsResolver::builder();
        let dns = if self.mode == Mode::Internet { dns.with_system_defaults() } else { dns };
        let transport = QuicTransportConfig::builder()
            .max_concurrent_bidi_streams(1u8.into())
            .max_concurrent_uni_streams(0u8.into())
            .stream_receive_window((4u32 << 20).into())
            .receive_window((4u32 << 20).into())
            .send_window(4 << 20)
            .initial_rtt(Duration::from_millis(100));
        builder = builder
            .secret_key(key)
            .alpns(vec![alpn.to_vec()])
            .portmapper_config(PortmapperConfig::Disabled)
            .dns_resolver(dns.disable_fallback().build())
            .transport_config(transport.build())
            .clear_ip_transports();
        if self.mode == Mode::Loopback {
            builder = builder.bind_addr((Ipv4Addr::LOCALHOST, port))?;
        } else if self.mode == Mode::Lan || !self.relay_only {
            builder = builder
                .bind_addr((Ipv4Addr::UNSPECIFIED, port))?
                .bind_addr_with_opts((Ipv6Addr::UNSPECIFIED, port), BindOpts::default().set_is_required(false))?;
            // A laptop with no network cannot join the multicast group, and must still take in its edits.
            match MdnsAddressLookup::builder()
                .service_name("brain")
                .discovery_cadence(Duration::from_millis(400))
                .build(id)
            {
                Ok(mdns) => builder = builder.address_lookup(mdns),
                Err(error) => tracing::debug!("no mDNS: {error}"),
            }
        }
        builder.bind().await.with_context(|| format!("cannot listen on UDP port {port}"))
    }

    /// Where to dial a device, less whatever this mode may not contact.
    pub fn address_of<'a>(
        &self,
        id: PublicKey,
        addresses: impl IntoIterator<Item = &'a String>,
        relay: Option<&str>,
    ) -> EndpointAddr {
        let addresses = addresses.into_iter().filter_map(|address| address.parse::<SocketAddr>().ok());
        let allowed = addresses.filter(|address| self.mode != Mode::Loopback || address.ip().is_loopback());
        let direct = allowed.fold(EndpointAddr::new(id), EndpointAddr::with_ip_addr);
        let relays: Vec<RelayUrl> =
            match (self.mode, self.own_relay().ok().flatten(), relay.and_then(|url| url.parse().ok())) {
                (Mode::Internet, Some(own), _) => vec![own],
                (Mode::Internet, None, Some(theirs)) => vec![theirs],
                (Mode::Internet, None, None) => iroh::defaults::prod::default_relay_map().urls(),
                _ => Vec::new(),
            };
        relays.into_iter().fold(direct, EndpointAddr::with_relay_url)
    }

    /// The addresses and relay under which others can reach an endpoint.
    pub fn published(&self, endpoint: &Endpoint) -> (Vec<String>, Option<String>) {
        let address = endpoint.addr();
        let direct =
            if self.mode == Mode::Loopback { endpoint.bound_sockets() } else { address.ip_addrs().copied().collect() };
        (direct.iter().map(ToString::to_string).collect(), address.relay_urls().next().map(ToString::to_string))
    }
}

/// After an abandoned dial a full close takes seconds. This is long enough for the peer to see it.
pub async fn close(endpoint: &Endpoint) {
    tokio::time::timeout(Duration::from_millis(50), endpoint.close()).await.ok();
}
