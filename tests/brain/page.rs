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
        Self::of(&mut device.command(&[&["ui", "--no-open", "--json"], options].concat()))
    }

    fn of(command: &mut std::process::Command) -> Self {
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
    assert!(screens.len() > 20 && all.contains("&lt;script&gt;planted") && all.contains("Open in Obsidian"));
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
    assert_eq!(ui.post("conflicts", &fields).status, 303, "the second click of two is no failure");
    let other = ui.post("conflicts", &[fields[0], fields[1], ("text", "Opens at dawn.")]);
    assert!(other.status == 409 && other.body.contains("No conflicts") && other.body.contains("Opens at dawn."));
}

#[test]
fn an_empty_box_and_invalid_yaml_are_questioned_first() {
    let (desktop, laptop) = paired();
    for (device, owner) in [(&desktop, "Ann"), (&laptop, "Bob")] {
        device.write("Shop.md", format!("---\nowner: {owner}\n---\n{SHOP}"));
    }
    meet(&desktop, &laptop);
    let (ui, before) = (Ui::start(&desktop, &[]), desktop.text("Shop.md"));
    let page = ui.get("conflicts");
    let write = |text, questioned| {
        ui.post("conflicts", &[("id", field(&page, "id")), ("keep", "own"), ("text", text), ("questioned", questioned)])
    };
    assert!(write(" ", "").body.contains("The box is empty"));
    let asked = write("owner: [Ann", "").body;
    assert!(asked.contains("not valid YAML") && asked.contains("owner: [Ann") && desktop.text("Shop.md") == before);
    assert_eq!(write("owner: [Ann", field(&asked, "questioned")).status, 303);
}

#[test]
fn a_conflict_is_shown_in_its_own_place_whole_and_with_honest_buttons() {
    let (desktop, laptop) = paired();
    let (days, long) =
        ("## Monday\n- run 7 km\n- a\n- b\n\n## Tuesday\n- c\n- d\n- run 5 km\n", "A line.\n".repeat(40));
    [("Days.md", days), ("Long.md", &long), ("logo.png", "\0one")]
        .iter()
        .for_each(|(path, text)| desktop.write(path, text));
    meet(&desktop, &laptop);
    for (device, distance) in [(&desktop, "7"), (&laptop, "9")] {
        device.write("Days.md", days.replace('5', distance));
        device.write("logo.png", format!("\0logo {distance}"));
    }
    desktop.write("Long.md", long + "The last word.\n");
    std::fs::remove_file(laptop.vault.join("Long.md")).unwrap();
    meet(&desktop, &laptop);
    let ui = Ui::start(&desktop, &[]);
    let page = ui.get("conflicts");
    assert!(page.contains("## Tuesday") && !page.contains("Monday") && page.contains("The last word."), "{page}");
    assert!(page.contains("Delete the file, as laptop did"));
    let pictures =
        page.split(r#"src="./"#).skip(1).map(|rest| ui.get(&rest.split('"').next().unwrap().replace("&amp;", "&")));
    assert_eq!(std::collections::BTreeSet::from_iter(pictures), ["\0logo 7".to_owned(), "\0logo 9".to_owned()].into());
}

#[test]
fn forget_takes_exactly_its_row_and_can_be_undone() {
    let profile = "- The tool is written in C++\n- The tool is written in C#\n- The db is postgres://shop:walrus9911@db/shop\n\
        - Answers are short,\n  and in French\n";
    let device = vault_of(&[("Profile.md", profile), ("Projects/Help.md", "# Help\n\n- Click the gear icon.\n")]);
    Chat::new(&device, "one").turn("Fix the till. From now on, never deploy on Fridays.", "The till is fixed now.");
    let (ui, before) = (Ui::start(&device, &[]), device.files());
    assert!(!ui.get("memory").contains("gear icon"));
    let forget = |text: &str, more: &[(&str, &str)]| {
        ui.post("memory", &[&[("text", text), ("path", "Profile.md")], more].concat()).status
    };
    assert_eq!(forget("The tool is written in C", &[]), 409);
    for text in [
        "The tool is written in C++",
        "The db is postgres://shop:[redacted]@db/shop",
        "Answers are short, and in French",
    ] {
        assert_eq!(forget(text, &[]), 303, "{text}");
    }
    assert_eq!(forget("From now on, never deploy on Fridays.", &[("holds_in", "")]), 303);
    let start = Chat::new(&device, "two").start("startup");
    assert!(
        start.contains("C#") && ["C++", "postgres", "French", "Fridays"].iter().all(|it| !start.contains(it)),
        "{start}"
    );

    (0..4).for_each(|_| {
        assert_eq!(ui.post("memory", &[("bring_back", field(&ui.get("memory"), "bring_back"))]).status, 303)
    });
    assert_eq!(device.text("Profile.md").into_bytes(), before["Profile.md"]);
    assert!(Chat::new(&device, "three").start("startup").contains("never deploy on Fridays"));
}

#[test]
fn a_session_that_was_forgotten_and_undone_leaves_no_row_and_says_so() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    let chat = Chat::new(&device, "one");
    chat.turn("Which kettle should the shop buy?", "The **copper** one, see [[Kettles]].");
    chat.turn("Where do samovars come from?", "From Tula, mostly.");
    let ui = Ui::start(&device, &[]);
    assert!(ui.get("session?id=one").contains("<strong>copper</strong> one, see [[Kettles]]"));
    assert_eq!(
        ["Tula+kettles", "Tula+teapot"].map(|words| ui.get(&format!("sessions?words={words}")).contains("id=one")),
        [true, false]
    );
    device.run(&["forget", "Which kettle"]);
    device.run(&["undo", "--session", "one"]);
    let page = ui.get("session?id=one");
    assert!(page.contains("was undone") && !page.contains("Preview an undo"), "{page}");
    assert_eq!((device.json(&["sessions"]), device.files().len()), (json!([]), 1));
}

#[test]
fn notes_are_found_by_their_words_in_any_order_and_form() {
    let device = vault_of(&[("Поездки/Зелёная ёлка.md", "a\n"), ("Café plans.md", "b\n")]);
    let ui = Ui::start(&device, &[]);
    std::fs::remove_file(device.vault.join("Café plans.md")).unwrap();
    assert!(ui.get("notes?name=%D0%B5%D0%BB%D0%BA%D0%B8+%D0%BF%D0%BE%D0%B5%D0%B7%D0%B4").contains("Зелёная ёлка"));
    assert!(ui.get("notes?name=plan+cafe").contains("Café plans.md</a> <span class=\"badge\">Deleted"));
}

#[test]
fn trouble_is_not_green_and_a_brake_shows_everywhere() {
    let (desktop, laptop) = paired();
    (0..9).for_each(|number| desktop.write(&format!("Old/{number}.md"), format!("Note {number}.\n")));
    meet(&desktop, &laptop);
    let (here, there) = (Ui::start(&desktop, &[]), Ui::start(&laptop, &[]));
    here.post("", &[("do", "sync")]);
    assert!(here.get("?done=0").contains(r#"class="notice trouble""#));
    let _daemons = [desktop.online(), laptop.online()];
    wait_until("they are linked", || here.get("").contains("Connected"));
    std::fs::remove_dir_all(laptop.vault.join("Old")).unwrap();
    wait_until("the desktop hears of it", || here.get("").contains("Its brake is on"));
    assert!(!here.get("").contains("Connected") && there.get("notes").contains("The brake is on"));
}

#[cfg(unix)]
#[test]
fn the_server_hands_obsidians_address_to_the_system() {
    use std::os::unix::fs::PermissionsExt;
    let device = vault_of(&[("A & B.md", SHOP)]);
    for name in ["xdg-open", "open"] {
        std::fs::write(device.home.join(name), "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n").unwrap();
        std::fs::set_permissions(device.home.join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let ui = Ui::of(device.command(&["ui", "--no-open", "--json"]).env("PATH", &device.home));
    assert_eq!(
        [ui.post("notes", &[("obsidian", "../x.md")]).status, ui.post("notes", &[("obsidian", "A & B.md")]).status],
        [409, 204]
    );
    let opened = || std::fs::read_to_string(device.home.join("opened")).unwrap_or_default();
    wait_until("it is opened", || {
        opened().starts_with("obsidian://open?path=") && opened().ends_with("A%20%26%20B%2Emd\n")
    });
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
        ("Pier.md", "Paint for the pier. See `Trips/Ferry.md`.\nOr `Trips/Ferry.md`.\n"),
    ]);
    ["Use tabs.", "Use tabs in Go."].iter().for_each(|fact| drop(device.run(&["remember", fact])));
    let (ui, question) = (Ui::start(&device, &[]), "From which pier does the Zanzibar ferry leave?");
    let page = ui.get(&format!("memory?prompt={}", question.replace(' ', "+")));
    let (given, left_out) = page.split_once(">Pier.md</a>").unwrap();
    assert!(given.contains(">Given<") && left_out.contains(">Left out<"), "{page}");
    let by_hook = Chat::new(&device, "one").ask(question);
    assert!(page.contains(&by_hook.replace('<', "&lt;").replace('>', "&gt;")), "{by_hook}");

    assert_eq!(ui.post("memory", &[("text", "Use tabs."), ("path", "Profile.md")]).status, 303);
    assert!(!ui.get("memory").contains("Forget: Use tabs.") && ui.get("memory").contains("Forget: Use tabs in Go."));
    assert!(page.contains("<code>Zanzibar</code>") && page.contains("Given at the start"));

    wait_until("the audit has run", || ui.get("audit?kind=code-path-link").contains("Make a link"));
    let page = ui.get("audit?kind=code-path-link");
    assert!(
        ui.get("note?path=Pier.md&line=2").contains(r#"id="line"><span class="number">2"#)
            && page.contains("line=2#line")
    );
    let link = |line| {
        ui.post("audit", &[("do", "link"), ("path", "Pier.md"), ("line", line), ("id", field(&page, "id"))]).status
    };
    assert_eq!((link("2"), link("1")), (409, 303));
    assert_eq!(device.text("Pier.md"), "Paint for the pier. See [[Trips/Ferry]].\nOr `Trips/Ferry.md`.\n");
    device.run(&["audit", "--fix"]);
    wait_until("the tab is empty", || ui.get("audit?kind=code-path-link").contains("Nothing is left under that tab"));

    device.run(&["setup", "claude", "--no-recall"]);
    let page = ui.get("memory?prompt=Zanzibar+ferry");
    assert!(page.contains("Recall is off") && !page.contains(">Given<"));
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
