//! Each hook, command, MCP tool and screen, beside a daemon, in a vault with a captured session for every six notes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Device, Running, utf8};
use super::{PROJECTS, RUNS, Row, SETTLE, Writer, note_path, page, repeated, timed};

const NOTES_FOR_A_SESSION: usize = 6;
/// The daemon is left to finish what the last hook gave it.
const BETWEEN_HOOKS: Duration = Duration::from_millis(100);

struct Bench {
    device: Device,
    /// The first prompt of each captured session.
    asked: Vec<String>,
}

pub fn measure(notes: usize, row: Row) {
    let (device, mut writer) = (Device::new("desktop"), Writer::new());
    (0..notes).for_each(|number| device.write(&note_path(number), writer.note(number, notes)));
    let sessions = 0..(notes / NOTES_FOR_A_SESSION).max(PROJECTS);
    let bench = Bench { asked: sessions.map(|number| writer.session(&device, number)).collect(), device };
    let device = &bench.device;
    for folder in (0..PROJECTS).map(|number| bench.project(number)) {
        device.git(&["init", utf8(&folder)]);
        device.git(&["-C", utf8(&folder), "commit", "--allow-empty", "-m", utf8(&folder)]);
    }
    device.init();
    device.run(&["setup", "claude"]);
    thread::sleep(SETTLE);
    device.run(&["reindex"]);
    let _daemon = device.online();
    thread::sleep(SETTLE);

    bench.hooks(&mut writer, row);
    bench.commands(row);
    bench.tools(row);
    page::measure(device, row);
}

impl Bench {
    fn project(&self, session: usize) -> PathBuf {
        self.device.home.join(format!("project{}", session % PROJECTS))
    }

    fn past_session(&self, run: usize) -> usize {
        run * 7 % self.asked.len()
    }

    fn question(&self, run: usize) -> String {
        format!("What did we decide about {}?", self.asked[self.past_session(run)])
    }

    /// Each run is a new window in one of the projects: a start, a prompt that recalls a past turn, a write, and the answer.
    fn hooks(&self, writer: &mut Writer, row: Row) {
        const EVENTS: [&str; 5] = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
        let mut recalled = 0;
        let window = |run: usize| {
            let (note, answer) = (format!("Written {run}.md"), writer.words(0, 100));
            EVENTS.map(|event| {
                if event == "PostToolUse" {
                    self.device.type_in(&note, &answer);
                }
                let input = json!({
                    "hook_event_name": event,
                    "session_id": format!("window-{run}"),
                    "cwd": self.project(self.past_session(run)),
                    "prompt": self.question(run),
                    "tool_name": "Write",
                    "tool_input": {"file_path": self.device.vault.join(&note), "content": answer},
                    "last_assistant_message": answer,
                });
                let hook = || self.device.run_with_input(&["hook"], &input.to_string());
                let time = timed(|| recalled += usize::from(hook().contains("Sessions/")));
                thread::sleep(BETWEEN_HOOKS);
                time
            })
        };
        let times = Vec::from_iter((0..=RUNS).map(window));
        assert!(recalled > RUNS * 5 / 2, "only {recalled} hooks named a session");
        for (at, event) in EVENTS.into_iter().enumerate() {
            row(&format!("Hook `{event}`"), repeated(|run| times[run][at]));
        }
    }

    fn commands(&self, row: Row) {
        let mut time = |label: &str, arguments: &dyn Fn(usize) -> Vec<String>| {
            let command = |run| self.device.run(&Vec::from_iter(arguments(run).iter().map(String::as_str)));
            row(&format!("`brain {label}`"), repeated(|run| timed(|| drop(command(run)))));
        };
        time("recall", &|run| vec!["recall".into(), self.question(run)]);
        time("remember", &|run| vec!["remember".into(), format!("Shelf {run} holds oolong.")]);
        time("forget", &|run| vec!["forget".into(), format!("Shelf {run} holds oolong")]);
        for command in ["log", "blame", "diff"] {
            time(&format!("{command} NOTE"), &|run| vec![command.into(), note_path(run)]);
        }
        time("undo", &|run| vec!["undo".into(), "--session".into(), format!("window-{run}")]);
        for command in ["status", "sync --once", "conflicts", "sessions", "log", "wip list", "audit", "doctor"] {
            time(command, &|_| command.split(' ').map(String::from).collect());
        }
    }

    fn tools(&self, row: Row) {
        let mut command = self.device.command(&["mcp"]);
        let mut server = Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let (mut requests, replies) = (server.0.stdin.take().unwrap(), server.0.stdout.take().unwrap());
        let mut replies = BufReader::new(replies).lines();
        let mut ask = |method: &str, params: Value| {
            writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
            let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
            assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        };
        let client = json!({"name": "figures", "version": "1"});
        ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}));
        let mut time = |tool: &str, arguments: &dyn Fn(usize) -> Value| {
            let call = |run| timed(|| ask("tools/call", json!({"name": tool, "arguments": arguments(run)})));
            row(&format!("Tool `{tool}`"), repeated(call));
        };
        time("recall", &|run| json!({"query": self.question(run)}));
        time("remember", &|run| json!({"text": format!("Drawer {run} holds mate.")}));
        time("forget", &|run| json!({"text": format!("Drawer {run} holds mate")}));
        for tool in ["read", "backlinks", "history"] {
            time(tool, &|run| json!({"path": note_path(run)}));
        }
        for tool in ["sessions", "conflicts", "audit"] {
            time(tool, &|_| json!({}));
        }
    }
}
