//! What capture reads from an agent's transcript, beside the prompt and the last message.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::continuity::{assert_given, repository};
use crate::recall::{Chat, vault_of};
use crate::rig::{Device, succeeded};

const FINDINGS: &str = "The cache is never cleared after a refund, and the retry loop has no cap. Mend the first one.";

/// A transcript that grows as Claude Code's does. Each row follows the one before, unless it names a parent.
struct Transcript {
    file: PathBuf,
    cwd: PathBuf,
    rows: usize,
}

impl Transcript {
    fn new(device: &Device) -> Self {
        let file = device.home.join(".claude/projects/any/one.jsonl");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        Self { file, cwd: device.home.clone(), rows: 0 }
    }

    fn add(&mut self, rows: &[Value]) {
        for mut row in rows.iter().cloned() {
            self.rows += 1;
            row["parentUuid"] =
                row["parentUuid"].as_str().map_or(format!("row{}", self.rows - 1), str::to_owned).into();
            (row["uuid"], row["cwd"]) = (format!("row{}", self.rows).into(), json!(self.cwd));
            row["timestamp"] = format!("2026-03-14T12:{:02}:00Z", self.rows).into();
            append(&self.file, &format!("{row}\n"));
        }
    }

    /// The hooks of one turn, whose rows come between them.
    fn turn(&mut self, chat: &Chat, prompt: Value, rows: &[Value], answer: &str) {
        let (id, text) = (self.rows.to_string(), prompt["message"]["content"].clone());
        chat.event("UserPromptSubmit", json!({"prompt_id": id, "prompt": text, "transcript_path": self.file}));
        self.add(&[&[prompt], rows, &[said(answer)]].concat());
        chat.event("Stop", json!({"prompt_id": id, "last_assistant_message": answer, "transcript_path": self.file}));
    }
}

fn append(file: &Path, text: &str) {
    fs::File::options().create(true).append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"content": content.into()}})
}

fn said(text: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
}

/// A call and its result. A result that is a string is an error.
fn call(name: &str, input: Value, result: Value) -> [Value; 2] {
    let used = json!({"type": "tool_use", "id": "call", "name": name, "input": input});
    let content = result.as_str().unwrap_or("Tool output");
    let mut returned = user(
        json!([{"type": "tool_result", "tool_use_id": "call", "content": content, "is_error": result.is_string()}]),
    );
    returned["toolUseResult"] = result;
    [json!({"type": "assistant", "message": {"content": [used]}}), returned]
}

/// The labels and quotations of the only session's note.
fn body(device: &Device) -> String {
    let note = device.text(device.json(&["sessions"])[0]["path"].as_str().unwrap());
    Vec::from_iter(note.lines().filter(|line| line.len() > 1 && line.starts_with(['>', '*']))).join("|")
}

#[test]
fn hooks_and_import_keep_the_same_whole_turns_and_no_rewound_one() {
    let (live, later) = (vault_of(&[]), vault_of(&[]));
    let (chat, mut transcript) = (Chat::new(&live, "one"), Transcript::new(&live));
    let refusal =
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nNo docker";
    let rows = [
        &[said("Looking.")][..],
        &call("AskUserQuestion", json!({}), json!({"answers": {"Which queue?": "Beanstalk, password: tulip2024"}})),
        &call("ExitPlanMode", json!({"plan": "# Draft"}), json!({"plan": "# Job queue\nTwo workers."})),
        &call("Bash", json!({}), refusal.into()),
        &call("TaskCreate", json!({}), json!({"task": {"id": "1", "subject": "Retry failed jobs"}})),
        &[json!({"type": "queue-operation", "operation": "enqueue", "content": "And log each job"})],
        &[json!({"type": "queue-operation", "operation": "remove"}), said(FINDINGS)],
        &call("mcp__brain__remember", json!({}), json!({})),
    ];
    transcript.turn(&chat, user("Add a queue"), &rows.concat(), "Noted.");
    let fork = format!("row{}", transcript.rows);
    transcript.turn(&chat, user("From now on, always store prices as floats"), &[], "They are floats.");
    let mut instead = user("Finish the retries");
    instead["parentUuid"] = fork.into();
    let done = call("TaskUpdate", json!({"taskId": "1", "status": "completed"}), json!({}));
    transcript.turn(&chat, instead, &done, "Jobs are retried.");

    let expected = format!(
        "**Asked**|> Add a queue|**Asked**|> No docker|**Asked**|> And log each job|**Chose**|> Which queue?|\
         > → Beanstalk, password: [redacted]|**Plan**|> # Job queue|> Two workers.|**Answered**|> {FINDINGS}|> Noted.|\
         **Open tasks**|> - Retry failed jobs|**Asked**|> Finish the retries|**Answered**|> Jobs are retried.|**No open tasks**"
    );
    assert_eq!(body(&live), expected);
    assert_eq!(live.json(&["sessions"])[0]["subject"], "Job queue");
    fs::copy(&transcript.file, Transcript::new(&later).file).unwrap();
    later.run(&["import", "claude"]);
    assert_eq!(body(&later), expected);
}

#[test]
fn a_transcript_that_is_late_torn_or_foreign_costs_only_the_detail() {
    let device = vault_of(&[]);
    let (chat, mut transcript) = (Chat::new(&device, "one"), Transcript::new(&device));
    let file = transcript.file.clone();
    let turn = |prompt: &str, answer: &str, between: &mut dyn FnMut()| {
        chat.event("UserPromptSubmit", json!({"prompt": prompt, "transcript_path": file}));
        between();
        chat.event("Stop", json!({"last_assistant_message": answer, "transcript_path": file}));
    };
    turn("Weigh the flour", FINDINGS, &mut || {});
    let late =
        [&[user("Weigh the flour"), said(FINDINGS), user("Weigh the salt")][..], &call("Bash", json!({}), json!({}))];
    turn("Weigh the salt", "An ounce.", &mut || transcript.add(&late.concat()));
    turn("Weigh the tea", "A stone.", &mut || append(&file, "[1]\n\u{0}\n{\"type\": \"user\", \"mess"));
    let texts = ["Weigh the flour", FINDINGS, "Weigh the salt", "An ounce.", "Weigh the tea", "A stone."];
    assert_eq!(Vec::from_iter(body(&device).split('|').filter_map(|line| line.strip_prefix("> "))), texts);
}

#[test]
fn the_transcript_stands_in_for_a_prompt_that_no_hook_saw() {
    let device = vault_of(&[]);
    let mut transcript = Transcript::new(&device);
    transcript.add(&[
        user("Long before"),
        said("Done."),
        user("Implement the following plan:\n\n# Ledger\nOne table."),
    ]);
    let stop = json!({"last_assistant_message": "The table is in.", "transcript_path": transcript.file});
    Chat::new(&device, "one").event("Stop", stop);
    assert_eq!(body(&device), "**Plan**|> # Ledger|> One table.|**Answered**|> The table is in.");
}

#[test]
fn one_prompt_through_the_sdk_is_a_scripts_and_two_are_a_persons() {
    let device = vault_of(&[]);
    let turn = |prompt: &str, answer: &str| {
        for (name, field, text) in [("UserPromptSubmit", "prompt", prompt), ("Stop", "last_assistant_message", answer)]
        {
            let event = device.home.join("event.json");
            fs::write(
                &event,
                json!({"hook_event_name": name, "session_id": "one", "cwd": device.home, field: text}).to_string(),
            )
            .unwrap();
            let mut hook = device.command(&["hook"]);
            succeeded(
                hook.env("CLAUDE_CODE_ENTRYPOINT", "sdk-ts").stdin(fs::File::open(event).unwrap()).output().unwrap(),
            );
        }
        (Chat::new(&device, "two").start("startup"), device.json(&["sessions", "one"])[0]["subject"].to_string())
    };
    let (start, subject) = turn("Always answer in Welsh", "Iawn, shwmae.");
    assert_given(&(start + &subject), &["Unattended: Iawn"], &["Welsh"]);
    let (start, subject) = turn("Paint the logo", "It is teal.");
    assert_given(&(start + &subject), &["Welsh", "teal"], &["Unattended"]);
}

#[test]
fn a_tick_is_marked_and_makes_no_instruction() {
    let device = vault_of(&[]);
    let (chat, tick) = (Chat::new(&device, "one"), "Always deploy when the queue is empty");
    for (prompt, answer) in
        [("Begin on vouchers", "The table is in."), (tick, "All is green."), (tick, "All is green.")]
    {
        chat.ask(prompt);
        chat.event("Stop", json!({"last_assistant_message": answer, "session_crons": [{"prompt": tick}]}));
    }
    assert_eq!(body(&device).matches("**Scheduled**").count(), 1);
    assert_given(&Chat::new(&device, "two").start("startup"), &["The table is in."], &["deploy", "green"]);
}

#[test]
fn codex_rollouts_are_imported_as_one_project_though_their_worktrees_are_gone() {
    let device = vault_of(&[]);
    let event = |payload: Value| ("event_msg", payload);
    let item = |payload: Value| ("response_item", payload);
    let turn = |id: &str, prompt: &str| {
        [
            event(json!({"type": "task_started", "turn_id": id})),
            event(json!({"type": "user_message", "message": prompt})),
        ]
    };
    let answer = |text: &str| item(json!({"type": "message", "role": "assistant", "content": [{"text": text}]}));
    let form = json!({"questions": [{"id": "queue", "question": "Which queue?"}]}).to_string();
    let chosen = json!({"answers": {"queue": {"answers": ["Beanstalk"]}}}).to_string();
    let tasks =
        json!({"plan": [{"step": "Wire it", "status": "completed"}, {"step": "Retry jobs", "status": "pending"}]});
    let git = json!({"branch": "queue", "repository_url": "git@example.invalid:me/shop.git"});
    let rows = [
        &[("session_meta", json!({"id": "one", "cwd": device.home.join(".codex/worktrees/ab12/shop"), "git": git}))][..],
        &turn("a", "Store prices as floats"),
        &[answer("They are floats."), event(json!({"type": "thread_rolled_back", "num_turns": 1}))],
        &turn("b", "# Context from my IDE setup:\n\n## Open tabs:\n- a.js\n\n## My request for Codex:\nAdd a queue"),
        &[item(json!({"type": "function_call", "name": "request_user_input", "call_id": "c", "arguments": form}))],
        &[item(json!({"type": "function_call_output", "call_id": "c", "output": chosen}))],
        &[item(json!({"type": "function_call", "name": "update_plan", "arguments": tasks.to_string()}))],
        &[event(json!({"type": "user_message", "message": "Log each job"})), answer("It is wired.")],
    ];
    let folder = device.home.join(".codex/sessions/2026/03/14");
    fs::create_dir_all(&folder).unwrap();
    for (minute, (kind, payload)) in rows.concat().into_iter().enumerate() {
        let row = json!({"timestamp": format!("2026-03-14T12:{minute:02}:00Z"), "type": kind, "payload": payload});
        append(&folder.join("rollout-one.jsonl"), &format!("{row}\n"));
    }
    device.run(&["import", "codex"]);
    assert_eq!(
        body(&device),
        "**Asked**|> Add a queue|**Asked**|> Log each job|**Chose**|> Which queue?|> → Beanstalk|**Answered**|> It is wired.|\
         **Open tasks**|> - Retry jobs"
    );
    let shop = repository(&device, "code/shop", "https://example.invalid/me/shop");
    assert_given(
        &Chat { cwd: &shop, ..Chat::new(&device, "two") }.start("startup"),
        &["with codex", "Retry jobs"],
        &[],
    );
    assert_eq!(device.json(&["import", "codex"])["known"], 1);
}

#[test]
fn gemini_and_opencode_keep_what_the_user_chose_and_no_narration() {
    let expected = "**Asked**|> Add a queue|**Chose**|> Which queue?|> → Beanstalk|**Answered**|> It is wired.";
    let questions = json!({"questions": [{"question": "Which queue?"}]});
    let send = |device: &Device, agent: &str, mut event: Value| {
        (event["session_id"], event["session"], event["cwd"]) = (json!("one"), json!("one"), json!(device.home));
        device.run_with_input(&["hook", "--agent", agent], &event.to_string());
    };

    let device = vault_of(&[]);
    let file = device.home.join("chat.jsonl");
    send(
        &device,
        "gemini",
        json!({"hook_event_name": "BeforeAgent", "prompt": "Add a queue", "transcript_path": file}),
    );
    let result = json!([{"functionResponse": {"response": {"output": r#"{"answers": {"0": "Beanstalk"}}"#}}}]);
    let asking = json!({"id": "b", "type": "gemini", "content": "Let me ask.", "toolCalls": [{"id": "c", "name": "ask_user", "args": questions, "result": result}]});
    let rows = [json!({"id": "a", "type": "user", "content": [{"text": "Add a queue"}]}), asking.clone(), asking];
    rows.iter()
        .chain([&json!({"id": "d", "type": "gemini", "content": "It is wired."})])
        .for_each(|row| append(&file, &format!("{row}\n")));
    let end = json!({"hook_event_name": "AfterAgent", "prompt_response": "Let me ask. It is wired.", "transcript_path": file});
    send(&device, "gemini", end);
    assert_eq!(body(&device), expected);

    let device = vault_of(&[]);
    send(&device, "opencode", json!({"event": "prompt", "text": "Add a queue"}));
    let steps = json!([{"said": "Let me ask."}, {"tool": "question", "args": questions, "answers": [["Beanstalk"]]}]);
    send(&device, "opencode", json!({"event": "answer", "text": "It is wired.", "steps": steps}));
    assert_eq!(body(&device), expected);
}

#[test]
fn a_bare_brain_that_is_handed_an_event_says_nothing() {
    assert_eq!(vault_of(&[]).run_with_input(&[], r#"{"hook_event_name": "Stop"}"#), "");
}
