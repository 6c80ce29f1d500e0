//! The proxy through which relays are reached.

use anyhow::{Context, Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;

use super::settings::NetworkSettings;

impl NetworkSettings {
    /// That of the settings, else of `HTTPS_PROXY` and its kin, else of the system. An error says why that cannot serve.
    pub(super) fn proxy(&self) -> Result<Option<Url>> {
        let Some(relay) = self.relays().pop() else { return Ok(None) };
        if self.proxy.is_some() { self.own_proxy() } else { proxy_for(&Matcher::from_system(), &relay) }
    }
}

/// iroh's own reading of the variables ignores `NO_PROXY`.
fn proxy_for(matcher: &Matcher, relay: &Url) -> Result<Option<Url>> {
    let Some(found) = matcher.intercept(&relay.as_str().parse()?) else { return Ok(None) };
    let mut proxy = Url::parse(&found.uri().to_string())?;
    ensure!(
        ["http", "https"].contains(&proxy.scheme()),
        "the {} proxy cannot be used; name its HTTP port as `proxy` under [network]",
        proxy.scheme()
    );
    if let Some(encoded) = found.basic_auth().and_then(|header| header.as_bytes().strip_prefix(b"Basic ")) {
        let login = String::from_utf8(data_encoding::BASE64.decode(encoded)?)?.replace('%', "%25");
        let (user, password) = login.split_once(':').unwrap_or((&login, ""));
        let login = proxy.set_username(user).and(proxy.set_password(Some(password)));
        login.ok().context("the proxy's address has no host")?;
    }
    Ok(Some(proxy))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(proxy: &str, exceptions: &str) -> Result<Option<String>> {
        let (matcher, relay) = (Matcher::builder().https(proxy).no(exceptions).build(), "https://relay.example.com");
        Ok(proxy_for(&matcher, &relay.parse()?)?.map(String::from))
    }

    #[test]
    fn the_proxy_keeps_its_login_and_heeds_exceptions() {
        assert_eq!(chosen("127.0.0.1:7890", "localhost").unwrap().unwrap(), "http://127.0.0.1:7890/");
        assert_eq!(chosen("http://me:p%40%25s@proxy:3128", "").unwrap().unwrap(), "http://me:p%40%25s@proxy:3128/");
        assert_eq!(chosen("127.0.0.1:7890", "localhost,.example.com").unwrap(), None);
        assert!(chosen("socks5://127.0.0.1:1080", "").unwrap_err().to_string().contains("its HTTP port"));
    }
}
