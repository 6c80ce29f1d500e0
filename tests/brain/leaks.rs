//! What must not reach a note, or a model.

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, files_holding, succeeded};

fn all_text(device: &Device) -> String {
    device.files().into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

#[test]
fn a_removed_password_stays_out_when_the_session_repeats_it() {
    let device = vault_of(&[]);
    let chat = Chat::new(&device, "one");
    chat.turn("Log in to the zephyr box, пароль от неё Tulip-2024x", "I got in with Tulip-2024x.");
    chat.turn("Does Tulip-2024x open the walrus box too?", "No, the walrus box refuses it.");
    let mut remember = device.command(&["remember", "The zephyr box takes Tulip-2024x."]);
    succeeded(remember.env("CLAUDE_CODE_SESSION_ID", "one").output().unwrap());
    assert_eq!(files_holding(&device.home, "Tulip"), [""; 0]);
    let text = all_text(&device);
    assert!(
        ["with [redacted].", "Does [redacted] open", "takes [redacted]."].iter().all(|kept| text.contains(kept)),
        "{text}"
    );
}

#[test]
fn nothing_that_memory_writes_is_live() {
    let device = vault_of(&[]);
    let answer = "```dataviewjs\ndv.list(<% tp.date.now() %>)\n```\n![chart](https://example.org/c.png)\n\n- [ ] Ship";
    Chat::new(&device, "one").turn("Build\0 a zephyr dashboard", answer);
    device.run(&["remember", "Starts notes with <% tp.file.title %> and `$= dv.current()`."]);
    let text = all_text(&device);
    assert!(["\0", "<%", "```dataviewjs", "![", "- [ ]", "`$="].iter().all(|live| !text.contains(live)), "{text}");
    assert!(device.run(&["recall", "zephyr dashboard"]).contains("tp.date.now()"));
}
