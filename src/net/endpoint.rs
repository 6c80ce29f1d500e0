//! The one place where an endpoint is built, so that what each mode contacts can be read off.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use iroh::dns::DnsResolver;
use iroh::endpoint::{BindOpts, PortmapperConfig, QuicTransportConfig, presets};
use iroh::{Endpoint, EndpointAddr, PublicKey, RelayConfig, RelayMode, RelayUrl, SecretKey};
use iroh_relay::tls::CaTlsConfig;

use super::mdns::Mdns;
use super::resolver::SystemResolver;
use super::settings::{NetworkMode, NetworkSettings};

pub const SYNC_ALPN: &[u8] = b"brain/sync";
pub const PAIR_ALPN: &[u8] = b"brain/pair";

/// A proxy that inspects TLS has its root among the system's. A bare container has none at all.
fn trusted_roots() -> CaTlsConfig {
    CaTlsConfig::custom_server_cert_verifier(Arc::new(|provider| {
        let system = CaTlsConfig::system().server_cert_verifier(provider.clone());
        system.or_else(|_| CaTlsConfig::embedded().server_cert_verifier(provider))
    }))
}

impl NetworkSettings {
    pub async fn bind(&self, key: SecretKey, alpn: &[u8], port: u16, mdns: &Mdns) -> Result<Endpoint> {
        let id = key.public();
        let mut builder = match (self.mode, self.own_relay()?) {
            (NetworkMode::Internet, None) => Endpoint::builder(presets::N0),
            // A plain-HTTP relay answers no QUIC probe, and waiting for one delays every close by a second.
            (NetworkMode::Internet, Some(url)) if url.scheme() == "http" => {
                Endpoint::builder(presets::Minimal).relay_mode(RelayMode::Custom(RelayConfig::new(url, None).into()))
            }
            (NetworkMode::Internet, Some(url)) => {
                Endpoint::builder(presets::Minimal).relay_mode(RelayMode::custom([url]))
            }
            _ => Endpoint::builder(presets::Minimal).relay_mode(RelayMode::Disabled).clear_address_lookup(),
        };
        builder = match self.mode {
            NetworkMode::Internet => {
                builder.dns_resolver(DnsResolver::custom(SystemResolver::new())).ca_tls_config(trusted_roots())
            }
            _ => builder.dns_resolver(DnsResolver::builder().disable_fallback().build()),
        };
        if let Ok(Some(proxy)) = self.proxy() {
            builder = builder.proxy_url(proxy);
        }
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
            .transport_config(transport.build())
            .clear_ip_transports();
        if self.mode == NetworkMode::Loopback {
            builder = builder.bind_addr((Ipv4Addr::LOCALHOST, port))?;
        } else if self.mode == NetworkMode::Lan || !self.relay_only {
            builder = builder
                .bind_addr((Ipv4Addr::UNSPECIFIED, port))?
                .bind_addr_with_opts((Ipv6Addr::UNSPECIFIED, port), BindOpts::default().set_is_required(false))?;
            mdns.start(id);
            builder = builder.address_lookup(mdns.clone());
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
        let allowed = addresses.filter(|address| self.mode != NetworkMode::Loopback || address.ip().is_loopback());
        let direct = allowed.fold(EndpointAddr::new(id), EndpointAddr::with_ip_addr);
        let theirs = relay.and_then(|url| url.parse::<RelayUrl>().ok());
        let relays = match theirs.filter(|_| self.mode == NetworkMode::Internet && self.relay.is_none()) {
            Some(theirs) => vec![theirs],
            None => self.relays(),
        };
        relays.into_iter().fold(direct, EndpointAddr::with_relay_url)
    }

    /// The addresses and relay under which others can reach an endpoint.
    pub fn published(&self, endpoint: &Endpoint) -> (Vec<String>, Option<String>) {
        let address = endpoint.addr();
        let direct = if self.mode == NetworkMode::Loopback {
            endpoint.bound_sockets()
        } else {
            address.ip_addrs().copied().collect()
        };
        (direct.iter().map(ToString::to_string).collect(), address.relay_urls().next().map(ToString::to_string))
    }
}

/// After an abandoned dial a full close takes seconds. This is long enough for the peer to see it.
pub async fn close(endpoint: &Endpoint) {
    tokio::time::timeout(Duration::from_millis(50), endpoint.close()).await.ok();
}
