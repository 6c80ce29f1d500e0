//! `brain continue` and `brain wip`: the evening's conversation and code on the morning's computer.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Device, files_holding, paired, read_tree, succeeded, utf8};

/// A device, and its clone of the shop.
struct Desk {
    device: Device,
    clone: PathBuf,
}

impl Desk {
    fn git(&self, args: &[&str]) -> String {
        self.device.git(&[&["-C", utf8(&self.clone)], args].concat())
    }

    fn put(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.clone.join(path).parent().unwrap()).unwrap();
        fs::write(self.clone.join(path), text).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.clone.join(path)).unwrap_or_default()
    }

    fn commit(&self, path: &str, text: &str) {
        self.put(path, text);
        self.git(&["add", "--force", path]);
        self.git(&["commit", "--message", path]);
    }

    #[track_caller]
    fn brain(&self, args: &[&str]) -> Value {
        serde_json::from_str(&succeeded(
            self.device.command(args).arg("--json").current_dir(&self.clone).output().unwrap(),
        ))
        .unwrap()
    }

    fn go_on(&self) -> Value {
        self.brain(&["continue", "--no-launch"])
    }

    fn refusal(&self, args: &[&str]) -> String {
        let before = self.state();
        let output = self.device.command(args).current_dir(&self.clone).output().unwrap();
        assert_eq!((output.status.code(), self.state()), (Some(1), before));
        String::from_utf8(output.stderr).unwrap()
    }

    fn hook(&self, agent: &str, session: &str, mut event: Value) -> String {
        (event["session_id"], event["cwd"]) = (json!(session), json!(self.clone));
        self.device.run_with_input(&["hook", "--agent", agent], &event.to_string())
    }

    /// One turn, after which the computer mails and is shut.
    fn talk(&self, session: &str, prompt: &str, answer: &str) {
        self.hook("claude", session, json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}));
        self.hook("claude", session, json!({"hook_event_name": "Stop", "last_assistant_message": answer}));
        self.brain(&["sync", "--once"]);
    }

    /// The branch, the commit, and what is staged, changed and new.
    fn state(&self) -> String {
        let asked = [
            &["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"][..],
            &["--no-optional-locks", "status", "--porcelain", "-uall"],
            &["diff"],
            &["diff", "--cached"],
        ];
        asked.map(|args| self.git(args)).concat()
    }

    fn transcripts(&self) -> String {
        String::from_utf8(read_tree(&self.device.home.join(".claude/projects")).into_values().flatten().collect())
            .unwrap()
    }
}

/// They share a mailbox and a remote, and are never on together.
fn desks() -> (Desk, Desk) {
    let (desktop, laptop) = paired();
    let (mailbox, remote) = (desktop.home.join("mail"), desktop.home.join("shop.git"));
    fs::create_dir(&mailbox).unwrap();
    desktop.git(&["init", "--bare", "--initial-branch=main", utf8(&remote)]);
    let [desktop, laptop] = [(desktop, "src/shop-main"), (laptop, "code/shop")].map(|(device, folder)| {
        device.run(&["mailbox", "add", utf8(&mailbox)]);
        let clone = device.home.join(folder);
        device.git(&["clone", utf8(&remote), utf8(&clone)]);
        Desk { device, clone }
    });
    laptop.git(&["switch", "--orphan", "main"]);
    [("till.py", "total = 0\nrate = 1\n"), ("old.py", "pass\n"), (".gitignore", "*.log\n")]
        .iter()
        .for_each(|(path, text)| laptop.commit(path, text));
    laptop.git(&["push", "--set-upstream", "origin", "main"]);
    desktop.git(&["pull", "origin", "main"]);
    (desktop, laptop)
}

fn evening() -> (Desk, Desk) {
    let (desktop, laptop) = desks();
    laptop.brain(&["wip", "on"]);
    laptop.git(&["switch", "--create", "gift-cards"]);
    laptop.commit("vouchers.sql", "create table voucher;\n");
    laptop.put("till.py", "total = tapir()\nrate = 1\n");
    laptop.git(&["add", "till.py"]);
    laptop.put("till.py", "total = tapir()\nrate = 2\n");
    laptop.put("новое/-a b.py", "pass\n");
    fs::remove_file(laptop.clone.join("old.py")).unwrap();
    laptop.talk("evening", "Begin on vouchers", "The table is in. Redeeming is still missing.");
    (desktop, laptop)
}

#[test]
fn the_work_goes_to_the_desktop_and_back_in_place() {
    let (desktop, laptop) = evening();
    let (evening, git_files) = (laptop.state(), read_tree(&laptop.clone.join(".git")));
    laptop.put("till.log", "ignored");
    laptop.talk("evening", "Is the table indexed?", "Not yet.");
    assert_eq!(read_tree(&laptop.clone.join(".git")), git_files);

    let morning = desktop.go_on();
    assert_eq!((&morning["work"], desktop.state()), (&json!("applied"), evening.clone()));
    assert_eq!((&desktop.go_on()["session"], desktop.state()), (&morning["session"], evening.clone()));
    assert!(
        files_holding(&desktop.device.vault, "tapir").is_empty()
            && files_holding(&desktop.device.home.join("mail"), "tapir").is_empty()
    );

    desktop.commit("redeem.py", "def redeem(): pass\n");
    desktop.put("till.py", "total = tapir()\nrate = 3\n");
    desktop.talk(morning["session"].as_str().unwrap(), "Add redeeming", "Redeeming works at both tills.");
    assert_eq!((&laptop.go_on()["work"], laptop.state()), (&json!("applied"), desktop.state()));
    let retold = laptop.transcripts();
    assert_eq!(
        ["Begin on vouchers", "Not yet", "both tills", "read again"].map(|it| retold.matches(it).count()),
        [1; 4]
    );
    assert_eq!(laptop.text("till.log"), "ignored");
    laptop.brain(&["continue", "--back"]);
    assert_eq!(laptop.state(), evening);
}

#[test]
fn a_clone_with_work_of_its_own_is_left_alone() {
    let own_works: [fn(&Desk); 4] = [
        |desk| desk.put("till.py", "mine\n"),
        |desk| desk.commit("mine.py", "mine\n"),
        |desk| desk.put(".env", "KEY=mine\n"),
        |desk| {
            desk.git(&["switch", "--create", "gift-cards"]);
            desk.commit("mine.py", "mine\n");
            desk.git(&["switch", "main"]);
        },
    ];
    let (mut desk, laptop) = evening();
    for (number, own_work) in own_works.iter().enumerate() {
        desk.clone = desk.device.home.join(format!("clone{number}"));
        desk.device.git(&["clone", utf8(&desk.device.home.join("shop.git")), utf8(&desk.clone)]);
        own_work(&desk);
        let (before, first) = (desk.state(), desk.go_on());
        assert_eq!(
            (&first["work"], desk.state(), &desk.go_on()["folder"]),
            (&json!("worktree"), before, &first["folder"])
        );
        assert_eq!(
            fs::read_to_string(Path::new(first["folder"].as_str().unwrap()).join("till.py")).unwrap(),
            laptop.text("till.py")
        );
        assert_eq!(desk.git(&["worktree", "list"]).lines().count(), 2);
    }
}

#[test]
fn an_ignored_file_is_never_overwritten_and_no_hook_runs() {
    let (desktop, laptop) = evening();
    laptop.commit("notes.log", "the laptop's\n");
    laptop.talk("evening", "Keep the log too", "It is committed.");
    desktop.put("notes.log", "the desktop's\n");
    #[cfg(unix)]
    for name in ["post-checkout", "reference-transaction", "post-index-change"] {
        use std::os::unix::fs::PermissionsExt;
        desktop.put(&format!(".git/hooks/{name}"), format!("#!/bin/sh\ntouch '{}/ran'\n", utf8(&desktop.device.home)));
        fs::set_permissions(desktop.clone.join(".git/hooks").join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    assert_eq!((&desktop.go_on()["work"], desktop.text("notes.log")), (&json!("worktree"), "the desktop's\n".into()));
    assert!(!desktop.device.home.join("ran").exists());
}

#[test]
fn credentials_and_large_files_stay_behind_and_are_named_even_in_a_commit() {
    let (desktop, laptop) = evening();
    laptop.put(".env", "KEY=okapi\n");
    laptop.put("db.py", "url = 'postgres://shop:okapi9911@db/shop'\n");
    laptop.put("dump.bin", vec![7; 6_000_000]);
    laptop.commit("deploy/id_rsa", "okapi\n");
    laptop.put("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    laptop.git(&["init", "vendor"]);
    laptop.talk("evening", "Connect the database", "It is connected.");
    let left = desktop.go_on()["left"].clone();
    let mut left = Vec::from_iter(left.as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()));
    left.sort_unstable();
    assert_eq!(left, [".env", "db.py", "deploy/id_rsa", "dump.bin", "model.bin", "vendor/"]);
    assert_eq!(
        ["till.py", "vouchers.sql"].map(|it| desktop.text(it)),
        ["till.py", "vouchers.sql"].map(|it| laptop.text(it))
    );
    let objects = desktop.git(&["cat-file", "--batch-all-objects", "--batch-check"]);
    assert!(
        laptop.git(&["hash-object", ".env", "db.py", "deploy/id_rsa"]).lines().all(|object| !objects.contains(object))
    );
}

#[test]
fn a_missing_base_is_fetched_and_else_refused_as_is_a_rebase() {
    let (desktop, laptop) = evening();
    laptop.git(&["push", "origin", "gift-cards"]);
    laptop.talk("evening", "What is left?", "Redeeming.");
    let (remote, moved) = (desktop.device.home.join("shop.git"), desktop.device.home.join("moved.git"));
    fs::rename(&remote, &moved).unwrap();
    assert!(desktop.refusal(&["continue", "--no-launch"]).contains("which this clone lacks"));
    fs::rename(&moved, &remote).unwrap();

    laptop.put(".git/rebase-merge/head-name", "refs/heads/gift-cards\n");
    laptop.brain(&["sync", "--once"]);
    assert!(desktop.refusal(&["continue", "--no-launch"]).contains("a rebase is under way"));
    assert_eq!(desktop.brain(&["continue", "--no-code", "--no-launch"])["work"], "none");
    fs::remove_dir_all(laptop.clone.join(".git/rebase-merge")).unwrap();
    laptop.brain(&["sync", "--once"]);
    assert_eq!((&desktop.go_on()["work"], desktop.state()), (&json!("applied"), laptop.state()));
}

#[test]
fn each_clone_keeps_its_own_line_ends() {
    let (desktop, laptop) = evening();
    desktop.git(&["config", "core.autocrlf", "true"]);
    let session = desktop.go_on()["session"].clone();
    assert_eq!(desktop.text("till.py"), "total = tapir()\r\nrate = 2\r\n");
    desktop.put("till.py", "total = tapir()\r\nrate = 3\r\n");
    desktop.talk(session.as_str().unwrap(), "Raise the rate", "It is 3.");
    assert_eq!(
        (&laptop.go_on()["work"], laptop.text("till.py")),
        (&json!("applied"), "total = tapir()\nrate = 3\n".into())
    );
}

#[test]
fn snapshots_do_not_pile_up_and_go_when_pushed_or_turned_off() {
    let (desktop, laptop) = evening();
    let blobs = |desk: &Desk| read_tree(&desk.device.state.join("blobs")).len();
    for number in 0..5 {
        laptop.put("till.py", format!("total = {number}\n"));
        [&laptop, &desktop].iter().for_each(|desk| drop(desk.brain(&["sync", "--once"])));
    }
    assert_eq!(
        (blobs(&laptop), blobs(&desktop), desktop.brain(&["status"])["wip"][0]["files"].clone()),
        (1, 1, json!(3))
    );

    desktop.go_on();
    desktop.git(&["add", "--all"]);
    desktop.git(&["commit", "--message", "Vouchers"]);
    desktop.git(&["push", "origin", "gift-cards"]);
    [&desktop, &laptop].iter().for_each(|desk| drop(desk.brain(&["sync", "--once"])));
    assert_eq!(laptop.brain(&["wip", "list"]), json!([]));

    laptop.put("more.py", "pass\n");
    [&laptop, &desktop].iter().for_each(|desk| drop(desk.brain(&["sync", "--once"])));
    desktop.brain(&["wip", "off"]);
    [&desktop, &laptop, &desktop].iter().for_each(|desk| drop(desk.brain(&["sync", "--once"])));
    assert_eq!((blobs(&laptop), blobs(&desktop)), (0, 0));
}

#[test]
fn without_consent_only_the_conversation_goes_on_and_is_captured_once() {
    let (desktop, laptop) = desks();
    laptop.put("till.py", "total = tapir()\n");
    laptop.talk("evening", "Begin on vouchers", "They round down to the quokka cent.");
    let start = |session| desktop.hook("claude", session, json!({"hook_event_name": "SessionStart"}));
    let (first, second) = (start("one"), start("two"));
    assert!(
        first.contains("brain wip on")
            && second.contains("Uncommitted on laptop: till.py")
            && !second.contains("wip on"),
        "{first}"
    );

    let morning = desktop.go_on();
    let session = morning["session"].as_str().unwrap();
    assert_eq!((&morning["work"], &morning["command"]), (&json!("none"), &json!(["claude", "--resume", session])));
    assert_eq!(desktop.brain(&["continue", "--agent", "codex", "--no-launch"])["command"][1], "resume");
    desktop.talk(session, "Now add redeeming", "It works.");
    ["claude", "codex"].iter().for_each(|agent| assert_eq!(desktop.brain(&["import", agent])["turns"], 0));
    assert_eq!(files_holding(&desktop.device.vault, "quokka").len(), 1);
    assert_eq!(files_holding(&desktop.device.vault, "continued_session: evening").len(), 1);

    laptop.talk("evening", "Add a receipt line", "It is added.");
    assert!(desktop.go_on()["remarks"].to_string().contains("Also open"));
    assert!(desktop.refusal(&["continue", "nonesuch", "--no-launch"]).contains("no session's id"));
}

#[test]
fn an_agent_without_transcripts_is_briefed_with_the_conversation() {
    let (desktop, laptop) = desks();
    for (prompt, answer) in
        [("Which rounding?", "The quokka cent."), ("Add the table", "It is in."), ("Add the index", "That too.")]
    {
        laptop.talk("evening", prompt, answer);
    }
    assert!(desktop.refusal(&["continue", "--agent", "gemini", "--no-launch"]).contains("brain setup gemini"));
    desktop.device.run(&["setup", "gemini"]);
    assert_eq!(desktop.brain(&["continue", "--agent", "gemini", "--no-launch"])["command"], json!(["gemini"]));
    let start = |session| desktop.hook("gemini", session, json!({"hook_event_name": "SessionStart"}));
    let briefing = start("one");
    assert!(
        ["quokka", "It is in", "That too", "read again"].iter().all(|it| briefing.matches(it).count() == 1),
        "{briefing}"
    );
    assert!(!start("two").contains("read again"));
}

#[cfg(unix)]
#[test]
fn the_agent_starts_in_the_clone_unless_its_settings_have_just_arrived() {
    use std::os::unix::fs::PermissionsExt;
    let (desktop, laptop) = evening();
    let programs = desktop.device.home.join("bin");
    fs::create_dir(&programs).unwrap();
    fs::write(programs.join("claude"), "#!/bin/sh\necho \"started $1 in $PWD\"\n").unwrap();
    fs::set_permissions(programs.join("claude"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", utf8(&programs), std::env::var("PATH").unwrap());
    let go_on = || {
        succeeded(
            desktop.device.command(&["continue"]).env("PATH", &path).current_dir(&desktop.clone).output().unwrap(),
        )
    };
    assert!(go_on().ends_with(&format!("started --resume in {}\n", utf8(&desktop.clone))));
    laptop.put(".mcp.json", "{}");
    laptop.talk("evening", "Add the server", "It is added.");
    assert!(go_on().contains("Look at it first") && desktop.text(".mcp.json") == "{}");
}
