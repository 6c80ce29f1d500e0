//! Feeds the merge a note and two edits of it. `docs/safety.md` has the command.
//!
//! An input is the note, and after each byte 1 an edit: four bytes for its side and kind, place, length and
//! destination, and then the text that it types.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of each module is used here")]

#[path = "../src/conflict/mod.rs"]
mod conflict;
#[path = "../src/merge/mod.rs"]
mod merge;
#[path = "../src/parallel.rs"]
mod parallel;
#[path = "../src/merge/promises.rs"]
mod promises;
#[path = "../src/text/mod.rs"]
mod text;

use merge::{Side, Sides, Three, merge_unguarded};

/// A file with a zero byte is no note, and never merges.
fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

fn apply(sides: &mut Sides<String>, edit: &[u8]) {
    let &[kind, place, length, destination, ref typed @ ..] = edit else { return };
    let text = &mut sides[Side::BOTH[usize::from(kind % 2)]];
    let at = |text: &str, share: u8| text.floor_char_boundary(text.len() * usize::from(share) / 255);
    let start = at(text, place);
    let cut: String = text.drain(start..text.floor_char_boundary(start + usize::from(length))).collect();
    text.insert_str(start, &as_text(typed));
    if kind & 2 != 0 {
        text.insert_str(at(text, destination), &cut);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.split(|&byte| byte == 1);
    let base = as_text(parts.next().unwrap_or_default());
    let mut sides = Sides::new(|_| base.clone());
    parts.for_each(|edit| apply(&mut sides, edit));
    promises::check(sides.with_base(base).as_strs());
});
