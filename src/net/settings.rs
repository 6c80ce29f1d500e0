//! What the user has chosen of the network.

use anyhow::{Context, Result, bail};
use iroh::RelayUrl;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::home::{Home, Settings};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum NetworkMode {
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
    pub mode: NetworkMode,
    /// A relay of the user's own, in place of the public relays and their DNS service.
    pub relay: Option<String>,
    /// Opens no UDP port and sends everything through the relay.
    pub relay_only: bool,
    /// The HTTP proxy through which relays are reached, in place of the one that the environment or the system names.
    pub proxy: Option<String>,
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
        self.own_proxy()?;
        Ok(self)
    }

    pub(super) fn own_relay(&self) -> Result<Option<RelayUrl>> {
        let parse = |url: &String| {
            let parsed = url.parse::<RelayUrl>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            parsed.with_context(|| format!("the relay {url:?} is not an http or https URL"))
        };
        self.relay.as_ref().map(parse).transpose()
    }

    /// An error does not quote it, since it may hold a password.
    pub fn own_proxy(&self) -> Result<Option<Url>> {
        let parse = |url: &String| {
            let parsed = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            parsed.context("`proxy` under [network] must be an http or https URL, such as http://127.0.0.1:7890")
        };
        self.proxy.as_ref().map(parse).transpose()
    }

    pub fn disclosure(&self) -> String {
        match (self.mode, &self.relay) {
            (NetworkMode::Loopback, _) => "Network: loopback. Nothing leaves this computer.".into(),
            (NetworkMode::Lan, _) => {
                "Network: lan. Paired devices are reached directly and found by mDNS; no server is contacted.".into()
            }
            (NetworkMode::Internet, Some(relay)) => format!("Network: direct links, mDNS, and your relay at {relay}."),
            (NetworkMode::Internet, None) => {
                "Network: internet. From pairing on, brain uses mDNS and contacts n0's public relays \
                (*.relay.n0.iroh.link) and dns.iroh.link. They see addresses, times and volumes, never a note. \
                `--network lan` or `--relay URL` avoids them."
                    .into()
            }
        }
    }

    /// The relays that this mode may use.
    pub(super) fn relays(&self) -> Vec<RelayUrl> {
        match (self.mode, self.own_relay().ok().flatten()) {
            (NetworkMode::Internet, Some(own)) => vec![own],
            (NetworkMode::Internet, None) => iroh::defaults::prod::default_relay_map().urls(),
            _ => Vec::new(),
        }
    }

    /// The flags that give a joining device the same network, each after a space.
    pub fn as_flags(&self) -> String {
        match (self.mode, self.own_relay().ok().flatten()) {
            (NetworkMode::Internet, None) => String::new(),
            // Both kinds of shell take a word in single quotes as it stands.
            (NetworkMode::Internet, Some(relay)) => {
                format!(" --network internet --relay '{}'", relay.as_str().replace('\'', "%27"))
            }
            (NetworkMode::Lan, _) => " --network lan".into(),
            (NetworkMode::Loopback, _) => " --network loopback".into(),
        }
    }
}
