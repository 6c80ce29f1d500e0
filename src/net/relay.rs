//! Says why no relay is reached. Without that a blocked relay looks like a peer that is off.

use std::time::Duration;

use anyhow::{Result, anyhow};
use iroh::{Endpoint, RelayUrl, SecretKey, Watcher};
use iroh_relay::client::ClientBuilder;

use super::settings::NetworkSettings;

const TRIAL_TAKES: Duration = Duration::from_secs(6);

impl NetworkSettings {
    /// `None` if a relay is connected, or this mode uses none. iroh lists no relay at all when each probe has failed.
    pub fn relay_trouble(&self, endpoint: &Endpoint) -> Option<String> {
        let known = endpoint.home_relay_status().get();
        if self.relays().is_empty() || known.iter().any(|relay| relay.is_connected()) {
            return None;
        }
        let cause = known.iter().find_map(|relay| Some(format!("{:#}", relay.last_error()?)));
        Some(self.describe(cause))
    }

    /// The same, but it waits for the relay and finds the cause itself.
    pub async fn try_relay(&self, endpoint: &Endpoint) -> Option<String> {
        self.relay_trouble(endpoint)?;
        let relay = self.relays().pop()?;
        let trial = tokio::time::timeout(TRIAL_TAKES, self.connect(endpoint, relay));
        let outcome = tokio::select! { () = endpoint.online() => return None, outcome = trial => outcome };
        let error = outcome.unwrap_or_else(|_| Err(anyhow!("it does not answer"))).err()?;
        Some(self.describe(Some(format!("{error:#}"))))
    }

    /// Under a throw-away key, since a second connection with the device's own would take its traffic.
    async fn connect(&self, endpoint: &Endpoint, relay: RelayUrl) -> Result<()> {
        let mut client = ClientBuilder::new(relay, SecretKey::generate(), endpoint.dns_resolver()?.clone());
        if let Ok(Some(proxy)) = self.proxy() {
            client = client.proxy_url(proxy);
        }
        client.tls_client_config(endpoint.tls_config().clone()).connect().await?;
        Ok(())
    }

    fn describe(&self, cause: Option<String>) -> String {
        let relay = match self.own_relay().ok().flatten() {
            Some(own) => format!("The relay {} is not reached", own.origin().ascii_serialization()),
            None => "No public relay is reached".into(),
        };
        let (way, advice) = match self.proxy() {
            Ok(Some(proxy)) => (format!(" through the proxy {}", proxy.origin().ascii_serialization()), String::new()),
            Ok(None) => {
                (String::new(), " If this network needs a proxy, set HTTPS_PROXY, or `proxy` under [network].".into())
            }
            Err(error) => (String::new(), format!(" Note that {error}.")),
        };
        let cause = cause.map_or(String::new(), |cause| format!(" ({cause})"));
        format!("{relay}{way}{cause}, so only devices on this network can be.{advice}")
    }
}
