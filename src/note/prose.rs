//! Which files merge as text.

use super::NotePath;
use crate::text::line_end::ODD_END;
use crate::text::{is_fence, plain_lines};

/// How a file starts that is ciphertext as a whole. Two encryptions of one note have no line in common.
const ARMOURS: [&str; 3] = ["-----BEGIN PGP MESSAGE-----", "-----BEGIN AGE ENCRYPTED FILE-----", "$ANSIBLE_VAULT;"];

/// Whether a file's name allows it to merge line by line.
pub fn may_be_prose(path: &NotePath) -> bool {
    let path = path.as_str().as_bytes();
    let ends_with =
        |ending: &str| path[path.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
    [".md", ".markdown", ".txt"].into_iter().any(ends_with) && !ends_with(".excalidraw.md")
}

/// Whether a file merges line by line. Anything else travels whole.
pub fn is_prose(path: &NotePath, text: &str) -> bool {
    may_be_prose(path) && !is_drawing(text) && !is_ciphertext(text) && !text.contains(ODD_END)
}

fn is_drawing(text: &str) -> bool {
    let mut lines = plain_lines(text);
    lines.next().is_some_and(is_fence)
        && lines.take_while(|line| !is_fence(line)).any(|line| line.starts_with("excalidraw-plugin:"))
}

/// A note that only begins with an encrypted message, and goes on in plain words, is prose.
fn is_ciphertext(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_armoured = ARMOURS.iter().any(|start| text.starts_with(start));
    is_armoured && text.split_once("\n-----END ").is_none_or(|(_, rest)| !rest.contains('\n'))
}
