//! Callers that do not speak as a paired brain does, over real iroh on loopback.

use std::net::{Ipv4Addr, SocketAddr};

use iroh::dns::DnsResolver;
use iroh::endpoint::{PortmapperConfig, presets};
use iroh::{Endpoint, EndpointAddr, RelayMode, SecretKey};
use serde_json::Value;

use crate::rig::{Device, paired};

pub fn identity(device: &Device) -> (SecretKey, u16) {
    let saved: Value = serde_json::from_slice(&std::fs::read(device.state.join("device.json")).unwrap()).unwrap();
    let secret = data_encoding::HEXLOWER.decode(saved["secret"].as_str().unwrap().as_bytes()).unwrap();
    (SecretKey::from_bytes(&secret.try_into().unwrap()), saved["port"].as_u64().unwrap() as u16)
}

/// Sends bytes to a device's daemon, and returns its answer up to the end of its refusal.
fn call(device: &Device, key: SecretKey, bytes: &[u8], until: &str) -> String {
    let (theirs, port) = identity(device);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let builder =
            Endpoint::builder(presets::Minimal).secret_key(key).relay_mode(RelayMode::Disabled).clear_address_lookup();
        let builder = builder
            .portmapper_config(PortmapperConfig::Disabled)
            .dns_resolver(DnsResolver::builder().disable_fallback().build());
        let endpoint = builder.clear_ip_transports().bind_addr((Ipv4Addr::LOCALHOST, 0)).unwrap().bind().await.unwrap();
        let address = EndpointAddr::new(theirs.public()).with_ip_addr(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let connection = endpoint.connect(address, b"brain/sync").await.unwrap();
        let (mut send, mut receive) = connection.open_bi().await.unwrap();
        send.write_all(bytes).await.unwrap();
        let (mut answer, mut buffer) = (String::new(), [0; 1000]);
        while !answer.contains(until)
            && let Ok(Some(count)) = receive.read(&mut buffer).await
        {
            answer += &String::from_utf8_lossy(&buffer[..count]);
        }
        endpoint.close().await;
        answer
    })
}

#[test]
fn bad_callers_are_told_why_and_change_nothing() {
    let (desktop, laptop) = paired();
    let (_daemon, log) = (desktop.online(), desktop.json(&["log"]));
    // A frame that holds a hello with these two protocol versions and no vault.
    let hello = |newest: u8, oldest: u8| vec![0, 0, 0, 6, 0x0a, 4, 0x08, newest, 0x10, oldest];
    for (key, bytes, cause) in [
        (SecretKey::generate(), hello(1, 1), "not paired"),
        (identity(&laptop).0, hello(9, 9), "upgrade brain on desktop"),
        (identity(&laptop).0, hello(3, 3), "different vaults"),
        (identity(&laptop).0, vec![0xff; 4], "the limit is"),
        (identity(&laptop).0, vec![0, 0, 0, 3, 0xff, 0xff, 0xff], "malformed frame"),
    ] {
        let answer = call(&desktop, key, &bytes, cause);
        assert!(answer.contains(cause) && !answer.contains("Shop"), "{cause}: {answer:?}");
    }
    assert_eq!((desktop.json(&["log"]), desktop.json(&["devices"]).as_array().unwrap().len()), (log, 2));
    assert_eq!(laptop.json(&["sync", "--once", "--timeout", "30s"])["state"], "synced");
    assert_eq!(desktop.json(&["status"])["problems"], serde_json::json!([]));
}
