//! The modes that use more than loopback, each inside network namespaces of the test's own with no route out.

use iroh_relay::server::{RelayConfig, Server, ServerConfig};

use crate::namespaces::{Host, Namespace, ip, is_isolated};
use crate::rig::{Device, SHOP, succeeded, utf8};

#[test]
fn devices_pair_and_sync_through_a_relay_alone() {
    if !is_isolated("networks::devices_pair_and_sync_through_a_relay_alone") {
        return;
    }
    let (runtime, mut config) = (tokio::runtime::Runtime::new().unwrap(), ServerConfig::default());
    config.relay = Some(RelayConfig::new(std::net::SocketAddr::from(([127, 0, 0, 1], 3340))));
    let _relay = runtime.block_on(Server::spawn(config)).unwrap();
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for device in [&desktop, &laptop] {
        std::fs::create_dir(&device.state).unwrap();
        std::fs::write(
            device.state.join("config.toml"),
            "[network]\nrelay = 'http://127.0.0.1:3340'\nrelay_only = true\n",
        )
        .unwrap();
    }
    desktop.write("Shop.md", SHOP);
    let (desktop, laptop) = (Host(&desktop, None), Host(&laptop, None));
    assert!(desktop.run(&["init", utf8(&desktop.0.vault)]).contains("your relay at http://127.0.0.1:3340"));
    desktop.invite(&laptop, &[]);
    laptop.sends_an_edit_to(&desktop);
}

#[test]
fn devices_find_each_other_by_mdns_also_after_an_address_changes() {
    if !is_isolated("networks::devices_find_each_other_by_mdns_also_after_an_address_changes") {
        return;
    }
    let other = Namespace::new();
    ip(&format!("link add eth0 type veth peer name eth0 netns {}", other.id()));
    let devices = ["desktop", "laptop", "server"].map(Device::new);
    let (desktop, laptop) = (Host(&devices[0], None), Host(&devices[1], Some(other.id())));
    let configure = |host: &Host, address: &str| {
        let steps = [
            "link set lo up",
            "addr flush dev eth0",
            &format!("addr add {address}/24 dev eth0"),
            "link set eth0 up",
            "route replace 224.0.0.0/4 dev eth0",
        ];
        steps.iter().for_each(|step| drop(succeeded(host.program("ip").args(step.split(' ')).output().unwrap())));
    };
    configure(&desktop, "192.0.2.1");
    configure(&laptop, "192.0.2.2");
    desktop.0.write("Shop.md", SHOP);
    desktop.run(&["init", utf8(&desktop.0.vault), "--network", "lan"]);
    desktop.invite(&laptop, &["--network", "lan"]);
    desktop.invite(&Host(&devices[2], Some(other.id())), &["--network", "lan", "--at", "192.0.2.1"]);
    configure(&desktop, "192.0.2.11");
    configure(&laptop, "192.0.2.12");
    laptop.sends_an_edit_to(&desktop);
}

#[test]
fn the_default_mode_says_what_it_contacts_and_works_with_no_network() {
    if !is_isolated("networks::the_default_mode_says_what_it_contacts_and_works_with_no_network") {
        return;
    }
    let (desktop, laptop) = crate::rig::paired();
    assert!(Host(&desktop, None).run(&["init", utf8(&desktop.vault)]).contains("dns.iroh.link"));
    let told = Host(&laptop, None).run(&["sync", "--once"]);
    assert!(told.contains("offline, edits saved") && told.contains("No public relay is reached"), "{told}");
}
