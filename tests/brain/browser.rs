//! The page in headless Chromium, through `chromedriver` from PATH. `.ci/run` runs these.
//!
//! With `BRAIN_SCREENSHOTS` set to a folder, the last test leaves a picture of every screen there.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::page::{MARKUP, Ui, agent_writes, http, in_conflict};
use crate::recall::Chat;
use crate::rig::{Device, Running, SHOP, meet, paired, utf8, wait_until};

const ENTER: &str = "\u{e007}";

struct Browser {
    session: String,
    _driver: Running,
    _profile: Device,
}

impl Drop for Browser {
    fn drop(&mut self) {
        http("DELETE", &self.session, &[], "");
    }
}

impl Browser {
    fn open(url: &str) -> Self {
        let profile = Device::new("browser");
        let mut driver = profile.program("chromedriver");
        let mut driver =
            Running(driver.arg("--port=0").stdout(Stdio::piped()).spawn().expect("chromedriver is on PATH"));
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage";
        let mut flags: Vec<&str> = flags.split(' ').collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // SAFETY: the call has no precondition. Chromium refuses to start its sandbox as root.
        flags.extend((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
        let wishes = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let sessions = format!("http://127.0.0.1:{}/session", port.unwrap());
        let started: Value = serde_json::from_str(&http("POST", &sessions, &[], &wishes.to_string()).body).unwrap();
        let id = started["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{started}"));
        let browser = Self { session: format!("{sessions}/{id}"), _driver: driver, _profile: profile };
        browser.go(url);
        browser
    }

    fn call(&self, command: &str, arguments: Value) -> Option<Value> {
        let reply = http("POST", &format!("{}/{command}", self.session), &[], &arguments.to_string());
        (reply.status == 200).then(|| serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take())
    }

    fn go(&self, url: &str) {
        self.call("url", json!({"url": url})).unwrap();
    }

    fn value_of(&self, script: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {script}"), "args": []})).unwrap_or_default()
    }

    /// Tries again while the page is on its way, or has just been replaced.
    #[track_caller]
    fn act_on(&self, xpath: &str, command: &str, arguments: &Value) {
        wait_until(xpath, || {
            let found = self.call("element", json!({"using": "xpath", "value": xpath}));
            let element = found.and_then(|found| Some(found.as_object()?.values().next()?.as_str()?.to_owned()));
            element.and_then(|element| self.call(&format!("element/{element}/{command}"), arguments.clone())).is_some()
        });
    }

    #[track_caller]
    fn click(&self, label: &str) {
        self.act_on(
            &format!("//*[self::a or self::button or self::summary][contains(., '{label}')]"),
            "click",
            &json!({}),
        );
    }

    #[track_caller]
    fn type_in(&self, xpath: &str, text: &str) {
        self.act_on(xpath, "value", &json!({"text": text}));
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        wait_until(text, || {
            self.value_of("document.body.innerText").as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    fn emulate(&self, width: u32, scheme: &str) {
        let send =
            |cmd: &str, params: Value| self.call("goog/cdp/execute", json!({"cmd": cmd, "params": params})).unwrap();
        send(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": 820, "deviceScaleFactor": 1, "mobile": false}),
        );
        send("Emulation.setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
    }

    fn photograph(&self, file: &Path) {
        let reply: Value =
            serde_json::from_str(&http("GET", &format!("{}/screenshot", self.session), &[], "").body).unwrap();
        std::fs::write(file, data_encoding::BASE64.decode(reply["value"].as_str().unwrap().as_bytes()).unwrap())
            .unwrap();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_conflict_is_resolved_by_keyboard_and_its_markup_never_runs() {
    let (desktop, laptop) = in_conflict(&format!("eleven {MARKUP}"), "twelve");
    let (ui, _daemon) = (Ui::start(&desktop, &[]), laptop.online());
    let browser = Browser::open(&ui.url);
    browser.type_in("//nav/a[contains(., 'Conflicts')]", ENTER);
    browser.wait_for(MARKUP);
    assert_eq!(browser.value_of("document.querySelectorAll('main img, main script').length"), 0);
    browser.type_in("//button[contains(., 'Keep laptop')]", ENTER);
    browser.wait_for("No conflicts");
    browser.click("Home");
    browser.click("Sync now");
    browser.wait_for("Synced with laptop");
    assert_eq!(laptop.text("Shop.md").replace('\r', ""), SHOP.replace("nine", "twelve"));
    assert_eq!(laptop.json(&["conflicts"]), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn an_edit_shows_as_it_arrives_and_the_version_before_is_restored() {
    let (desktop, laptop) = paired();
    let (ui, _daemons) = (Ui::start(&desktop, &[]), [desktop.online(), laptop.online()]);
    let browser = Browser::open(&ui.url);
    browser.click("Shop.md");
    browser.wait_for("Who wrote what");
    laptop.write("Shop.md", SHOP.replace("tea", "чай и 咖啡"));
    browser.wait_for("чай и 咖啡");
    browser.act_on("//ol/li[last()]/a", "click", &json!({}));
    browser.click("Restore this version");
    browser.wait_for("Restored Shop.md");
    wait_until("the laptop has the old text", || laptop.text("Shop.md") == SHOP);
}

#[test]
#[ignore = "needs Chromium"]
fn a_session_is_undone_after_its_preview() {
    let (desktop, laptop) = paired();
    let chat = Chat::new(&desktop, "one");
    agent_writes(&desktop, &chat, "Shop.md", &SHOP.replace("tea", "bikes"));
    chat.turn("Turn the shop into a bicycle shop", "The shop now sells bikes.");
    desktop.write("Shop.md", desktop.text("Shop.md") + "My own line.\n");
    let (ui, _daemons) = (Ui::start(&desktop, &[]), [desktop.online(), laptop.online()]);
    wait_until("the laptop has the session", || laptop.files() == desktop.files());
    let browser = Browser::open(&ui.url);
    for label in ["Sessions", "bicycle shop", "Preview an undo"] {
        browser.click(label);
    }
    browser.wait_for("Sells tea.");
    browser.click("Undo the session");
    browser.wait_for("Reverted 2 notes");
    let expected = [("Shop.md".into(), format!("{SHOP}My own line.\n").into_bytes())].into();
    wait_until("the laptop has lost only the session's words", || laptop.files() == expected);
}

#[test]
#[ignore = "needs Chromium"]
fn a_draft_stays_with_its_conflict_until_it_is_used() {
    let (desktop, laptop) = paired();
    let names = ["A.md", "B.md", "C.md"];
    names.iter().for_each(|name| desktop.write(name, format!("{name} opens at nine.\n")));
    meet(&desktop, &laptop);
    for (device, hour) in [(&desktop, "ten"), (&laptop, "noon")] {
        names.iter().for_each(|name| device.write(name, format!("{name} opens at {hour}.\n")));
    }
    meet(&desktop, &laptop);
    let ui = Ui::start(&desktop, &[]);
    let (browser, card) = (Browser::open(&format!("{}conflicts", ui.url)), |number| {
        format!("(//section[contains(@class, 'conflict')])[{number}]")
    });
    let drafts =
        || browser.value_of("[...document.querySelectorAll('textarea')].map(it => it.value.includes('or so'))");
    browser.act_on(&format!("{}//summary", card(2)), "click", &json!({}));
    browser.type_in(&format!("{}//textarea", card(2)), " or so");
    let path = browser.value_of("document.activeElement.dataset.path").as_str().unwrap().to_owned();

    browser.act_on(&format!("{}//button[@value='all']", card(1)), "click", &json!({}));
    browser.wait_for("Resolved in");
    wait_until("the draft is in its own box", || drafts() == json!([true, false]));
    wait_until("the next card has the focus", || {
        browser.value_of("document.activeElement === document.querySelector('.conflict')") == true
    });
    browser.call("back", json!({}));
    wait_until("it is there after Back", || drafts() == json!([true, false]));

    desktop.write(&path, "It never opens.\n");
    browser.wait_for("This is what you had written");
    assert_eq!(drafts(), json!([true, false]));
    browser.click("Discard it");
    browser.go(&format!("{}conflicts", ui.url));
    assert_eq!(drafts(), json!([false]));
}

const PLAN: &str = "# Tea shop\n\n## Decisions\n\n- 2026-03-02: Payments go through the bank's own gateway.\n\n\
    ## Launch\n\nThe shop opens on 14 April, with a budget of 1,200 euros.\nПоставщик улуна: «Чайный путь», доставка по вторникам.\n\
    包装用可回收的纸袋。\n\nSee `Suppliers.md` and [[Opening party]].\n";

fn lived_in_vault() -> (Device, Device) {
    let (mut desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    desktop.vault = desktop.home.join("Notes");
    for (path, text, days) in [
        ("Projects/Tea shop.md", PLAN, 9),
        ("Suppliers.md", "Oolong comes on Tuesdays.\n", 4),
        ("Дневник/Весна.md", "Заказать вывеску.\n", 2),
        ("读书笔记.md", "茶经，第一章。\n", 15),
    ] {
        desktop.write(path, text);
        let file = std::fs::File::options().write(true).open(desktop.vault.join(path)).unwrap();
        file.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(days * 86_400)).unwrap();
    }
    desktop.init();
    desktop.invite(&laptop);
    desktop.run(&["remember", "Write dates as YYYY-MM-DD."]);
    let (chat, path) = (Chat::new(&desktop, "06d1ead6"), "Projects/Tea shop.md");
    chat.start("startup");
    chat.ask("Add gift cards to the launch plan of the tea shop. From now on, never deploy on Fridays.");
    let planned =
        PLAN.replace("\n\nSee", "\n\n- [ ] Print 200 gift cards\n- [ ] Add a gift card field to the checkout\n\nSee");
    agent_writes(&desktop, &chat, path, &planned);
    chat.answer("I added two tasks for gift cards to the launch plan.");
    meet(&desktop, &laptop);
    desktop.write(path, planned.replace("1,200", "1,500"));
    laptop.write(path, planned.replace("1,200", "1,350").replace("вторникам", "средам"));
    meet(&desktop, &laptop);
    std::fs::create_dir(desktop.home.join("Mailbox")).unwrap();
    desktop.run(&["mailbox", "add", utf8(&desktop.home.join("Mailbox"))]);
    desktop.run(&["recovery", "create"]);
    (desktop, laptop)
}

#[test]
#[ignore = "needs Chromium"]
fn every_screen_fits_a_side_pane_in_light_and_dark() {
    let (desktop, _laptop) = lived_in_vault();
    let ui = Ui::start(&desktop, &[]);
    let (browser, version) = (Browser::open(&ui.url), desktop.json(&["log", "Projects/Tea shop.md"])[2]["id"].clone());
    let note = "note?path=Projects/Tea%20shop.md";
    let compared = format!("{note}&at={}", version.as_str().unwrap());
    let screens = [
        "",
        "conflicts",
        "notes",
        note,
        &compared,
        "sessions",
        "session?id=06d1ead6",
        "session?id=06d1ead6&undo=preview",
        "memory",
        "memory?prompt=When+does+the+tea+shop+open",
        "audit",
    ];
    for (width, scheme, is_dark) in [(1100, "light", false), (400, "dark", true)] {
        browser.emulate(width, scheme);
        for (number, screen) in screens.iter().enumerate() {
            browser.go(&format!("{}{screen}", ui.url));
            let fits = "document.documentElement.scrollWidth <= innerWidth && !document.querySelector('.notice.bad')";
            assert_eq!(browser.value_of(fits), true, "{screen} at {width}");
            assert_eq!(
                browser.value_of("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128"),
                is_dark
            );
            if let Some(folder) = std::env::var_os("BRAIN_SCREENSHOTS") {
                browser.photograph(&Path::new(&folder).join(format!("{scheme}-{number:02}.png")));
            }
        }
    }
}
