//! The modes that use more than loopback, each inside network namespaces of the test's own with no route out.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use iroh_relay::server::{RelayConfig, Server, ServerConfig};
use serde_json::Value;

use crate::rig::{BRAIN, Device, Running, SHOP, succeeded, utf8, wait_until};

const INSIDE: &str = "BRAIN_TEST_NAMESPACE";

/// True inside a fresh namespace. Outside, runs the test again in one, and is false.
fn is_isolated(test: &str) -> bool {
    if std::env::var_os(INSIDE).is_some() {
        let interfaces = succeeded(Command::new("ip").args(["-o", "link", "show", "up"]).output().unwrap());
        assert_eq!(interfaces, "", "the namespace is not fresh");
        ip("link set lo up");
        return true;
    }
    let probe = Command::new("unshare")
        .args(["-rn", "ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth1"])
        .output();
    if probe.is_ok_and(|output| output.status.success()) {
        let mut again = Command::new("unshare");
        again.arg("-rn").arg(std::env::current_exe().unwrap()).args(["--exact", test]).env(INSIDE, "1");
        let output = again.output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("1 passed"), "{said}{}", String::from_utf8_lossy(&output.stderr));
    } else {
        assert!(std::env::var_os("CI").is_none(), "{test} needs network namespaces, and CI must not skip it");
        // Past the test runner's capture, so that it shows.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: no network namespaces here\n").as_bytes(),
        )
        .unwrap();
    }
    false
}

fn ip(args: &str) {
    succeeded(Command::new("ip").args(args.split(' ')).output().unwrap());
}

/// A device that uses the mode in its configuration, in this namespace or in that of another process.
struct Host<'a>(&'a Device, Option<u32>);

impl Host<'_> {
    fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.0.program("nsenter");
        command
            .arg(format!("--net=/proc/{}/ns/net", self.1.unwrap_or(std::process::id())))
            .arg(program)
            .env_remove("BRAIN_NETWORK");
        command
    }

    fn run(&self, args: &[&str]) -> String {
        succeeded(self.program(BRAIN).args(args).output().unwrap())
    }

    fn spawn(&self, args: &[&str]) -> Running {
        Running(self.program(BRAIN).args(args).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn invite(&self, joiner: &Host, options: &[&str]) {
        let (mut host, mut line) = (self.spawn(&["pair", "--json"]), String::new());
        BufReader::new(host.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let shown: Value = serde_json::from_str(&line).unwrap();
        joiner.run(&[&["pair", shown["code"].as_str().unwrap(), "--vault", utf8(&joiner.0.vault)], options].concat());
        assert_eq!(joiner.0.text("Shop.md"), SHOP);
    }

    fn sends_an_edit_to(&self, listener: &Host) {
        let _daemon = listener.spawn(&["sync"]);
        self.0.write("Shop.md", self.0.text("Shop.md") + "More.\n");
        wait_until("they are synced", || self.run(&["sync", "--once", "--timeout", "5s"]).contains("synced with"));
        assert_eq!(listener.0.files(), self.0.files());
    }
}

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
    let other = Running(Command::new("unshare").args(["-n", "sleep", "600"]).spawn().unwrap());
    let namespace = |process: u32| std::fs::read_link(format!("/proc/{process}/ns/net")).unwrap();
    wait_until("the second namespace exists", || namespace(other.0.id()) != namespace(std::process::id()));
    ip(&format!("link add eth0 type veth peer name eth0 netns {}", other.0.id()));
    let devices = ["desktop", "laptop", "server"].map(Device::new);
    let (desktop, laptop) = (Host(&devices[0], None), Host(&devices[1], Some(other.0.id())));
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
    desktop.invite(&Host(&devices[2], Some(other.0.id())), &["--network", "lan", "--at", "192.0.2.1"]);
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
    assert!(Host(&laptop, None).run(&["sync", "--once"]).contains("offline, edits saved"));
}
