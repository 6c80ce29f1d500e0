//! Two homes behind NAT routers, with a relay between them. The test's own namespace plays the internet.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use iroh_relay::server::{CertConfig, QuicConfig, RelayConfig, Server, ServerConfig, TlsConfig};
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::namespaces::{Host, Namespace, ip, is_isolated};
use crate::rig::{BRAIN, Device, Running, SHOP, succeeded, utf8, wait_until};

const SERVER: [u8; 4] = [198, 51, 100, 1];
/// Only the hosts file knows the name, and only `SSL_CERT_FILE` the certificate.
const RELAY: &str = "https://relay.test";
const PROXY: &str = "http://me:secret@198.51.100.1:3128";

/// A router with one computer behind it.
struct Site {
    device: Device,
    router: Namespace,
    inside: Namespace,
}

struct Internet {
    desktop: Site,
    laptop: Site,
    _relay: Server,
    _runtime: tokio::runtime::Runtime,
}

impl Site {
    fn new(name: &str, number: u8, certificate: &str) -> Self {
        let site = Self { device: Device::new(name), router: Namespace::new(), inside: Namespace::new() };
        fs::write(site.device.home.join("roots.pem"), certificate).unwrap();
        ip(&format!("link add name {name} type veth peer name wan netns {}", site.router.id()));
        ip(&format!("link set {name} master backbone up"));
        site.router.shell(&format!(
            "ip link add name lan type veth peer name eth0 netns {}
            ip addr add 192.168.{number}.1/24 dev lan; ip link set lan up; ip link set wan up
            echo 1 > /proc/sys/net/ipv4/ip_forward
            nft 'add table ip home
                add chain ip home out {{ type nat hook postrouting priority srcnat; }}
                add rule ip home out oifname wan masquerade
                add chain ip home own {{ type filter hook input priority filter; policy drop; }}
                add chain ip home through {{ type filter hook forward priority filter; }}
                add rule ip home through iifname wan ct state new drop'",
            site.inside.id()
        ));
        site.inside.shell("ip link set eth0 up");
        site.take_addresses(number, number * 10);
        site
    }

    fn take_addresses(&self, network: u8, last: u8) {
        self.router.shell(&format!("ip addr flush dev wan; ip addr add 198.51.100.{last}/24 dev wan"));
        self.inside.shell(&format!(
            "ip addr flush dev eth0; ip addr add 192.168.{network}.{last}/24 dev eth0
            ip route add default via 192.168.{network}.1"
        ));
    }

    fn block(&self, traffic: &str) {
        self.router.shell(&format!("nft insert rule ip home through iifname lan {traffic} drop"));
    }

    fn host(&self) -> Host<'_> {
        Host(&self.device, Some(self.inside.id()))
    }

    fn configure(&self, network: &str) {
        fs::create_dir_all(&self.device.state).unwrap();
        fs::write(self.device.state.join("config.toml"), format!("[network]\n{network}\n")).unwrap();
    }

    /// With both daemons running.
    fn sends_live(&self, other: &Self, line: &str) {
        self.device.write("Shop.md", self.device.text("Shop.md") + line + "\n");
        wait_until(line, || other.device.text("Shop.md").contains(line));
    }
}

impl Internet {
    fn new() -> Self {
        ip("link add name backbone type bridge");
        ip("addr add 198.51.100.1/24 dev backbone");
        ip("link set backbone up");
        let own = rcgen::generate_simple_self_signed(["relay.test".to_owned()]).unwrap();
        let [desktop, laptop] = [("desktop", 1), ("laptop", 2)].map(|(name, at)| Site::new(name, at, &own.cert.pem()));
        let hosts = desktop.device.home.join("hosts");
        fs::write(&hosts, "127.0.0.1 localhost\n198.51.100.1 relay.test\n").unwrap();
        succeeded(Command::new("mount").args(["--bind", utf8(&hosts), "/etc/hosts"]).output().unwrap());

        let tls = rustls::ServerConfig::builder_with_provider(iroh_relay::tls::default_provider());
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let server_config = tls.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
        let (mut relay, mut config) = (RelayConfig::new(SocketAddr::from((SERVER, 80))), ServerConfig::default());
        relay.tls = Some(TlsConfig::new(SocketAddr::from((SERVER, 443)), CertConfig::Manual { server_config }));
        (config.relay, config.quic) = (Some(relay), Some(QuicConfig::new(SocketAddr::from((SERVER, 7842)))));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        desktop.device.write("Shop.md", SHOP);
        Self { desktop, laptop, _relay: runtime.block_on(Server::spawn(config)).unwrap(), _runtime: runtime }
    }

    /// The joiner runs the command that the inviter shows.
    fn pair(&self) {
        self.desktop.host().run(&["init", utf8(&self.desktop.device.vault), "--name", "desktop", "--relay", RELAY]);
        let mut inviter = self.desktop.host().spawn(&["pair"]);
        let mut lines = BufReader::new(inviter.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let shown = lines.find_map(|line| Some(line.trim().strip_prefix("brain pair")?.to_owned())).unwrap();
        let command = format!("\"$0\" pair {} --name laptop", shown.replace("~/Vault", "\"$1\""));
        let mut joiner = self.laptop.host().program("sh");
        succeeded(joiner.args(["-c", &command, BRAIN, utf8(&self.laptop.device.vault)]).output().unwrap());
        assert_eq!(self.laptop.device.text("Shop.md"), SHOP);
    }

    fn daemons(&self) -> [Running; 2] {
        [&self.desktop, &self.laptop].map(|site| site.host().spawn(&["sync"]))
    }
}

/// Tunnels for a client that shows its login.
fn run_proxy() {
    let listener = TcpListener::bind(SocketAddr::from((SERVER, 3128))).unwrap();
    let tunnel = |mut client: TcpStream| -> io::Result<()> {
        let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n");
        if !head.starts_with("CONNECT relay.test:443 ") || !head.contains("Basic bWU6c2VjcmV0") {
            return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
        }
        let mut server = TcpStream::connect(SocketAddr::from((SERVER, 443)))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from_client, &mut to_server));
        io::copy(&mut server, &mut client).map(drop)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(thread::spawn(move || tunnel(client)))));
}

#[test]
fn two_nats_are_crossed_by_a_direct_path() {
    if !is_isolated("nat::two_nats_are_crossed_by_a_direct_path") {
        return;
    }
    let internet = Internet::new();
    internet.pair();
    let (_daemons, Internet { desktop, laptop, .. }) = (internet.daemons(), &internet);
    laptop.router.shell("nft insert rule ip home through ip saddr 198.51.100.10 ct state established counter");
    laptop.sends_live(desktop, "Through the relay at first.");
    wait_until("a hole is punched", || !laptop.router.shell("nft list chain ip home through").contains("packets 0 "));
    [desktop, laptop].iter().for_each(|site| site.block("ip daddr 198.51.100.1"));
    desktop.sends_live(laptop, "With the relay cut off.");
    laptop.sends_live(desktop, "And back.");
}

#[test]
fn with_udp_blocked_the_relay_carries_all() {
    if !is_isolated("nat::with_udp_blocked_the_relay_carries_all") {
        return;
    }
    let internet = Internet::new();
    [&internet.desktop, &internet.laptop].iter().for_each(|site| site.block("meta l4proto udp"));
    internet.pair();
    internet.laptop.host().sends_an_edit_to(&internet.desktop.host());
}

#[test]
fn a_proxy_serves_as_the_only_way_out_and_a_blocked_relay_is_named() {
    if !is_isolated("nat::a_proxy_serves_as_the_only_way_out_and_a_blocked_relay_is_named") {
        return;
    }
    let internet = Internet::new();
    let Internet { desktop, laptop, .. } = &internet;
    run_proxy();
    laptop.block("meta l4proto udp");
    laptop.block("tcp dport != 3128");
    laptop.configure(&format!("proxy = '{PROXY}'"));
    internet.pair();
    laptop.host().sends_an_edit_to(&desktop.host());

    let config = laptop.device.state.join("config.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap().replace("proxy =", "# proxy =")).unwrap();
    let _daemon = desktop.host().spawn(&["sync"]);
    let told = |args: &[&str], variables: &[(&str, &str)]| {
        let output = laptop.host().program(BRAIN).args(args).envs(variables.iter().copied()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let patient = ["sync", "--once", "--timeout", "20s"];
    assert!(told(&patient, &[("HTTPS_PROXY", PROXY)]).contains("synced with desktop"));
    let excepted = told(&["sync", "--once"], &[("HTTPS_PROXY", PROXY), ("NO_PROXY", ".test")]);
    assert!(excepted.contains("The relay https://relay.test is not reached, so"), "{excepted}");
    let refused = told(&["doctor"], &[("HTTPS_PROXY", &PROXY.replace("secret", "wrong"))]);
    assert!(refused.contains("through the proxy http://198.51.100.1:3128 (") && refused.contains("407"), "{refused}");
    assert!(!refused.contains("It is off") && !refused.contains("wrong"), "{refused}");
}

#[test]
fn pairing_names_a_relay_that_is_not_trusted() {
    if !is_isolated("nat::pairing_names_a_relay_that_is_not_trusted") {
        return;
    }
    let Internet { desktop, _relay, _runtime, .. } = Internet::new();
    fs::remove_file(desktop.device.home.join("roots.pem")).unwrap();
    desktop.host().run(&["init", utf8(&desktop.device.vault), "--relay", RELAY]);
    let mut pair = desktop.host().program(BRAIN);
    let mut inviter = Running(pair.arg("pair").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let warning = BufReader::new(inviter.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.contains("relay.test is not reached") && warning.contains("certificate"), "{warning}");
}

#[test]
fn a_link_outlives_a_change_of_address() {
    if !is_isolated("nat::a_link_outlives_a_change_of_address") {
        return;
    }
    let internet = Internet::new();
    internet.pair();
    let (_daemons, Internet { desktop, laptop, .. }) = (internet.daemons(), &internet);
    laptop.sends_live(desktop, "At home.");
    laptop.take_addresses(2, 77);
    desktop.sends_live(laptop, "To the new address.");
    laptop.sends_live(desktop, "From the new address.");
}

/// Routes the laptop's packets through this process, which delays them each way and drops some. Few kernels lack TUN.
fn slow_down(site: &Site, delay: Duration, loss: f32) {
    let ends = [("near", &site.inside), ("far", &site.router)].map(|(name, namespace)| {
        let device = fs::File::options().read(true).write(true).open("/dev/net/tun").unwrap();
        let mut request = [0u8; size_of::<libc::ifreq>()];
        request[..name.len()].copy_from_slice(name.as_bytes());
        request[libc::IFNAMSIZ..][..2].copy_from_slice(&((libc::IFF_TUN | libc::IFF_NO_PI) as i16).to_ne_bytes());
        // SAFETY: the descriptor is open, and the request has the size and layout of an `ifreq`.
        assert_eq!(unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(&device), libc::TUNSETIFF, &mut request) }, 0);
        ip(&format!("link set {name} netns {}", namespace.id()));
        device
    });
    site.inside.shell(
        "ip link del eth0; ip addr add 192.168.2.20/24 dev near; ip link set near up; ip route add default dev near",
    );
    site.router.shell("ip addr add 192.168.2.1/24 dev far; ip link set far up");
    for side in 0..2 {
        let [mut from, mut to] = [side, 1 - side].map(|end| ends[end].try_clone().unwrap());
        let ((send, sent), mut chance) = (std::sync::mpsc::channel(), fastrand::Rng::with_seed(side as u64));
        thread::spawn(move || {
            let mut packet = [0; 2000];
            while let Ok(length) = from.read(&mut packet) {
                if chance.f32() >= loss {
                    send.send((Instant::now() + delay, packet[..length].to_vec())).ok();
                }
            }
        });
        thread::spawn(move || {
            for (due, packet) in sent {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                to.write_all(&packet).ok();
            }
        });
    }
}

/// The figures of docs/performance.md.
#[test]
#[ignore = "a benchmark"]
fn benchmark_the_start_hook_on_a_slow_line() {
    if !is_isolated("nat::benchmark_the_start_hook_on_a_slow_line") {
        return;
    }
    let internet = Internet::new();
    internet.pair();
    let Internet { desktop, laptop, .. } = &internet;

    slow_down(laptop, Duration::from_millis(150), 0.02);
    let _daemon = desktop.host().spawn(&["sync"]);
    let idle = |lock| fs::File::open(laptop.device.state.join(lock)).ok().is_none_or(|file| file.try_lock().is_ok());
    for session in 0..20 {
        thread::sleep(Duration::from_secs(1));
        wait_until("no push runs", || idle("push.lock") && idle("lock"));
        let event = format!(r#"{{"hook_event_name": "SessionStart", "session_id": "s{session}", "cwd": "/"}}"#);
        let (mut hook, started) = (laptop.host().program("sh"), Instant::now());
        let told = succeeded(hook.args(["-c", "echo \"$1\" | \"$0\" hook", BRAIN, &event]).output().unwrap());
        let line = format!("{:.2} s, synced: {}\n", started.elapsed().as_secs_f32(), told.contains("up to date"));
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
}
