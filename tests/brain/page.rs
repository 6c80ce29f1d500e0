//! `brain ui` over plain HTTP, and `brain blame`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, Running, SHOP, meet, paired, wait_until};

pub const MARKUP: &str = "<img src=x onerror=planted()><script>planted()</script>";

pub struct Ui {
    pub url: String,
    _server: Running,
}

pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// `url` starts with `http://`.
pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let (host, path) = url["http://".len()..].split_once('/').unwrap();
    let mut all = std::collections::BTreeMap::from([("Host", host), ("Connection", "close")]);
    all.extend(headers.iter().copied());
    let all: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = BufReader::new(TcpStream::connect(host).unwrap());
    let request = format!("{method} /{path} HTTP/1.1\r\n{all}Content-Length: {}\r\n\r\n{body}", body.len());
    stream.get_mut().write_all(request.as_bytes()).unwrap();
    let lines = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = String::new();
    stream.take(length.unwrap_or(u64::MAX)).read_to_string(&mut body).unwrap();
    Reply { status: head[9..12].parse().unwrap(), head, body }
}

impl Ui {
    pub fn start(device: &Device, options: &[&str]) -> Self {
        let mut command = device.command(&[&["ui", "--no-open", "--json"], options].concat());
        let (mut server, mut line) = (Running(command.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { url: serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().into(), _server: server }
    }

    #[track_caller]
    fn get(&self, screen: &str) -> String {
        let reply = http("GET", &format!("{}{screen}", self.url), &[], "");
        assert_eq!(reply.status, 200, "{screen}: {}", reply.body);
        reply.body
    }

    fn post(&self, screen: &str, fields: &[(&str, &str)]) -> Reply {
        let encoded = |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
        let form: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", encoded(value))).collect();
        http(
            "POST",
            &format!("{}{screen}", self.url),
            &[("Content-Type", "application/x-www-form-urlencoded")],
            &form.join("&"),
        )
    }
}

fn field<'p>(page: &'p str, name: &str) -> &'p str {
    page.split_once(&format!(r#"name="{name}" value=""#)).unwrap().1.split('"').next().unwrap()
}

pub fn in_conflict(one: &str, other: &str) -> (Device, Device) {
    let (desktop, laptop) = paired();
    desktop.write("Shop.md", SHOP.replace("nine", one).replace('\n', "\r\n"));
    laptop.write("Shop.md", SHOP.replace("nine", other).replace('\n', "\r\n"));
    meet(&desktop, &laptop);
    (desktop, laptop)
}

pub fn agent_writes(device: &Device, chat: &Chat, path: &str, content: &str) {
    let call = json!({"tool_name": "Write", "tool_input": {"file_path": device.vault.join(path), "content": content}});
    chat.event("PreToolUse", call.clone());
    device.write(path, content);
    chat.event("PostToolUse", call);
}

#[test]
fn every_link_leads_somewhere_changes_nothing_and_keeps_text_as_text() {
    let (desktop, _laptop) = in_conflict(&format!("eleven {MARKUP}"), "twelve");
    let chat = Chat::new(&desktop, "one");
    chat.start("startup");
    agent_writes(&desktop, &chat, "План & 计划 #1.md", &format!("See [[{MARKUP}]].\n"));
    chat.turn(&format!("From now on never deploy on Fridays. {MARKUP}"), MARKUP);
    desktop.run(&["remember", MARKUP]);
    let (ui, before) = (Ui::start(&desktop, &[]), desktop.files());
    let (mut screens, mut all) = (vec![String::new(), "memory?prompt=%3Cimg+onerror+planted".into()], String::new());
    for at in 0.. {
        let Some(page) = screens.get(at).map(|screen| ui.get(screen)) else { break };
        for link in page.split(r#"href="./"#).skip(1).map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&"))
        {
            screens.extend(Some(link).filter(|link| !screens.contains(link)));
        }
        all += &page;
    }
    assert!(screens.len() > 20 && all.contains("&lt;script&gt;planted") && all.contains("obsidian://open?path="));
    assert!(!all.contains("<img src=x") && !all.contains("<script>planted") && !all.contains("=\"http"));
    assert!(all.contains("Given at the start") && all.contains("never deploy on Fridays"));
    assert_eq!((desktop.files(), desktop.json(&["status"])["conflicts"].clone()), (before, json!(1)));
}

#[test]
fn strangers_read_and_change_nothing() {
    let (desktop, _laptop) = in_conflict("eleven", "twelve");
    let ui = Ui::start(&desktop, &[]);
    let (root, id) = (ui.url[..ui.url.len() - 33].to_owned(), desktop.json(&["conflicts"])[0]["id"].clone());
    for (url, header) in [
        (&root, ("X", "")),
        (&format!("{root}{}/", "0".repeat(32)), ("X", "")),
        (&ui.url, ("Host", "localhost")),
        (&ui.url, ("Origin", "null")),
    ] {
        assert_eq!(http("GET", url, &[header], "").status, 403);
    }
    let (form, kind) =
        (format!("keep=1&id={}", id.as_str().unwrap()), ("Content-Type", "application/x-www-form-urlencoded"));
    assert_eq!(
        http("POST", &format!("{}conflicts", ui.url), &[kind, ("Origin", "http://example.invalid")], &form).status,
        403
    );
    ui.get(&format!("conflicts?{form}"));
    assert_eq!(desktop.json(&["conflicts"])[0]["id"], id);
    assert!(http("GET", &ui.url, &[], "").head.contains("content-security-policy: default-src 'none'"));
    assert_ne!(Ui::start(&desktop, &[]).url, ui.url);
    let kept = Ui::start(&desktop, &["--keep-address"]).url.clone();
    assert_eq!(Ui::start(&desktop, &["--keep-address"]).url, kept);
}

#[test]
fn a_line_of_the_users_own_replaces_both_versions_once() {
    let (desktop, _laptop) = in_conflict("eleven", "twelve");
    let ui = Ui::start(&desktop, &[]);
    let page = ui.get("conflicts");
    assert!(page.contains("Sells tea.") && (page.contains("<ins>twelve</ins>") || page.contains("<del>twelve</del>")));
    let fields = [("id", field(&page, "id")), ("keep", "own"), ("text", "Opens at noon.\r\nЗакрыто по средам.")];
    assert_eq!(ui.post("conflicts", &fields).status, 303);
    assert_eq!(desktop.text("Shop.md"), "# Shop\r\n\r\nSells tea.\r\n\r\nOpens at noon.\r\nЗакрыто по средам.\r\n");
    let again = ui.post("conflicts", &fields);
    assert!(again.status == 409 && again.body.contains("No conflicts"));
}

#[test]
fn an_action_on_what_has_changed_meanwhile_is_refused_and_shows_the_new_state() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    let first = device.json(&["log"])[0]["id"].as_str().unwrap().to_owned();
    agent_writes(&device, &Chat::new(&device, "one"), "Shop.md", &SHOP.replace("tea", "coffee"));
    let (ui, version) = (Ui::start(&device, &[]), format!("note?path=Shop.md&with=now&at={first}"));
    let undo = "session?id=one&undo=preview";
    let (seen_note, seen_undo) = (ui.get(&version), ui.get(undo));
    device.write("Shop.md", SHOP.replace("tea", "cocoa"));
    let refused = ui.post(&version, &[("seen", field(&seen_note, "seen")), ("at", &first)]);
    assert!(
        refused.status == 409
            && refused.body.contains("has changed since")
            && refused.body.contains("<del>cocoa</del>")
    );
    assert_eq!(ui.post(undo, &[("seen", field(&seen_undo, "seen"))]).status, 409);
    assert_eq!(device.text("Shop.md"), SHOP.replace("tea", "cocoa"));

    std::fs::remove_file(device.vault.join("Shop.md")).unwrap();
    assert!(ui.get("notes?only=deleted").contains("Shop.md"));
    assert_eq!(ui.post("note?path=Shop.md", &[("seen", field(&ui.get("note?path=Shop.md"), "seen"))]).status, 303);
    assert_eq!(device.text("Shop.md"), SHOP.replace("tea", "cocoa"));
}

#[test]
fn the_brake_is_answered_and_a_daemon_can_start_beside_the_page() {
    let (desktop, laptop) = paired();
    (0..9).for_each(|number| desktop.write(&format!("Old/{number}.md"), format!("Note {number}.\n")));
    let ui = Ui::start(&desktop, &[]);
    let daemon = laptop.online();
    assert_eq!(ui.post("", &[("do", "sync")]).status, 303);
    assert_eq!(laptop.files().len(), 10);
    drop(daemon);
    std::fs::remove_dir_all(desktop.vault.join("Old")).unwrap();
    let (_daemon, page) = (desktop.online(), ui.get(""));
    assert!(page.contains("The brake is on") && page.contains("Writes 9 files again"), "{page}");
    assert_eq!(ui.post("", &[("do", "restore"), ("seen", field(&page, "seen"))]).status, 303);
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn memory_gives_reasons_and_forgets_and_the_audit_mends() {
    let device = vault_of(&[
        ("Trips/Ferry.md", "The Zanzibar ferry leaves from the Malindi pier at noon.\n"),
        ("Pier.md", "Paint for the pier. See `Trips/Ferry.md`.\n"),
    ]);
    ["Use tabs.", "Use tabs in Go."].iter().for_each(|fact| drop(device.run(&["remember", fact])));
    let (ui, question) = (Ui::start(&device, &[]), "From which pier does the Zanzibar ferry leave?");
    let page = ui.get(&format!("memory?prompt={}", question.replace(' ', "+")));
    let (given, left_out) = page.split_once(">Pier.md</a>").unwrap();
    assert!(given.contains(">Given<") && left_out.contains(">Left out<"), "{page}");
    let by_hook = Chat::new(&device, "one").ask(question);
    assert!(page.contains(&by_hook.replace('<', "&lt;").replace('>', "&gt;")), "{by_hook}");

    assert_eq!(ui.post("memory", &[("text", "Use tabs."), ("path", "Profile.md")]).status, 303);
    assert!(!ui.get("memory").contains("Use tabs.") && ui.get("memory").contains("Use tabs in Go."));
    wait_until("the audit has run", || ui.get("audit").contains("Make links"));
    assert_eq!([(); 2].map(|()| ui.post("audit", &[("path", "Pier.md")]).status), [303, 409]);
    assert!(device.text("Pier.md").contains("[[Trips/Ferry]]"));
}

#[test]
fn blame_names_each_lines_device_agent_and_session() {
    let (desktop, laptop) = paired();
    let written = format!("---\ntags:\n  - a\n---\n{SHOP}- Call Ann\n");
    agent_writes(&laptop, &Chat::new(&laptop, "evening"), "Shop.md", &written);
    meet(&desktop, &laptop);
    desktop.write("Shop.md", written.replace("  - a\n", "  - a\n  - b\n").replace("Opens", "Closes"));
    laptop.write("Shop.md", written.replace("nine", "ten"));
    meet(&desktop, &laptop);
    let writers = |line: &Value| {
        let name = |it: &Value| format!("{} {}", it["device"].as_str().unwrap(), it["session"].as_str().unwrap_or("-"));
        let mut names: Vec<_> = line["writers"].as_array().unwrap().iter().map(name).collect();
        names.sort();
        format!("{}: {}", line["text"].as_str().unwrap(), names.join(", "))
    };
    let lines: Vec<String> = desktop.json(&["blame", "Shop.md"]).as_array().unwrap().iter().map(writers).collect();
    for expected in [
        "  - a: laptop evening",
        "  - b: desktop -",
        "Sells tea.: desktop -",
        "Closes at ten.: desktop -, laptop -",
        "- Call Ann: laptop evening",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{expected} is not in {lines:#?}");
    }
    assert!(desktop.run(&["blame", "Shop.md"]).lines().last().unwrap().contains("laptop, claude evening"));
}
