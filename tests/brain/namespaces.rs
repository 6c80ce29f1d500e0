//! Network namespaces of a test's own, with no route out.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::rig::{BRAIN, Device, Running, SHOP, succeeded, utf8, wait_until};

const INSIDE: &str = "BRAIN_TEST_NAMESPACE";

/// True inside a fresh namespace. Outside, runs the test again in one, and is false.
pub fn is_isolated(test: &str) -> bool {
    if std::env::var_os(INSIDE).is_some() {
        let interfaces = succeeded(Command::new("ip").args(["-o", "link", "show", "up"]).output().unwrap());
        assert_eq!(interfaces, "", "the namespace is not fresh");
        ip("link set lo up");
        return true;
    }
    let probe = Command::new("unshare")
        .args(["-rnm", "ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth1"])
        .output();
    if probe.is_ok_and(|output| output.status.success()) {
        let mut again = Command::new("unshare");
        again
            .arg("-rnm")
            .arg(std::env::current_exe().unwrap())
            .args(["--include-ignored", "--exact", test])
            .env(INSIDE, "1");
        let output = again.output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("1 passed"), "{said}");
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

pub fn ip(args: &str) {
    succeeded(Command::new("ip").args(args.split(' ')).output().unwrap());
}

/// A device that uses the mode in its configuration, in this namespace or in that of another process.
pub struct Host<'a>(pub &'a Device, pub Option<u32>);

impl Host<'_> {
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.0.program("nsenter");
        command
            .arg(format!("--net=/proc/{}/ns/net", self.1.unwrap_or(std::process::id())))
            .arg(program)
            .env("SSL_CERT_FILE", self.0.home.join("roots.pem"))
            .env_remove("BRAIN_NETWORK");
        command
    }

    pub fn run(&self, args: &[&str]) -> String {
        succeeded(self.program(BRAIN).args(args).output().unwrap())
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running(self.program(BRAIN).args(args).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn invite(&self, joiner: &Host, options: &[&str]) {
        let (mut host, mut line) = (self.spawn(&["pair", "--json"]), String::new());
        BufReader::new(host.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let shown: Value = serde_json::from_str(&line).unwrap();
        joiner.run(&[&["pair", shown["code"].as_str().unwrap(), "--vault", utf8(&joiner.0.vault)], options].concat());
        assert_eq!(joiner.0.text("Shop.md"), SHOP);
    }

    pub fn sends_an_edit_to(&self, listener: &Host) {
        let _daemon = listener.spawn(&["sync"]);
        self.0.write("Shop.md", self.0.text("Shop.md") + "More.\n");
        wait_until("they are synced", || self.run(&["sync", "--once", "--timeout", "5s"]).contains("synced with"));
        assert_eq!(listener.0.files(), self.0.files());
    }
}

/// A further namespace, which lasts as long as the process that holds it.
pub struct Namespace(Running);

impl Namespace {
    pub fn new() -> Self {
        let holder = Self(Running(Command::new("unshare").args(["-n", "sleep", "600"]).spawn().unwrap()));
        let of = |process: u32| std::fs::read_link(format!("/proc/{process}/ns/net")).unwrap();
        wait_until("the namespace exists", || of(holder.id()) != of(std::process::id()));
        holder.shell("ip link set lo up");
        holder
    }

    pub fn id(&self) -> u32 {
        self.0.0.id()
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let inside = format!("--net=/proc/{}/ns/net", self.id());
        succeeded(Command::new("nsenter").args([&inside, "sh", "-ec", script]).output().unwrap())
    }
}
