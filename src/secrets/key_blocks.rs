//! Private keys in their text form, of which a paste may have lost either end.

use super::Span;
use super::values::looks_random;
use crate::text::offset;

const KIND: &str = "private key";

/// The label of a first or last line that starts here, if it is that of a private key, and what follows that line's dashes.
fn label_at(rest: &str) -> Option<(&str, &str)> {
    let (label, _) = rest[..rest.floor_char_boundary(80)].split_once("-----")?;
    (label.contains("PRIVATE KEY") && !label.contains('\n')).then(|| (label, &rest[label.len() + "-----".len()..]))
}

fn is_base64(line: &str) -> bool {
    let line = line.trim_matches([' ', '\t', '\r', '\n', '>']);
    !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=.".contains(&byte))
}

fn is_key_line(line: &str) -> bool {
    is_base64(line) && line.trim().len() >= 16
}

pub fn from_first_line(text: &str) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for (start, begin) in text.match_indices("-----BEGIN ") {
        let is_new = spans.last().is_none_or(|last| last.at.end <= start);
        let Some((label, body)) = label_at(&text[start + begin.len()..]).filter(|_| is_new) else { continue };
        let footer = format!("-----END {label}-----");
        let before_next = &body[..body.find(begin).unwrap_or(body.len())];
        let length = before_next.find(&footer).map_or_else(|| length_if_cut_short(before_next), |at| at + footer.len());
        let is_material = |word: &str| word.len() >= 16 && !word.contains("-----") || looks_random(word);
        let sure = body[..length].split_whitespace().any(is_material);
        spans.push(Span { at: start..offset(text, body) + length, kind: KIND, sure });
    }
    spans
}

/// It ends with its paragraph, unless the next is more of the key: PGP and encrypted keys have a blank line in them.
fn length_if_cut_short(body: &str) -> usize {
    let (mut length, mut follows_blank) = (0, false);
    for (number, line) in body.lines().enumerate() {
        if line.trim_matches([' ', '\t', '>']).is_empty() {
            follows_blank = number > 0;
        } else if follows_blank && !is_key_line(line) {
            break;
        } else {
            (length, follows_blank) = (offset(body, line) + line.len(), false);
        }
    }
    length
}

pub fn up_to_last_line(text: &str) -> Vec<Span> {
    let above = |(end, mark): (usize, &str)| {
        label_at(&text[end + mark.len()..])?;
        let lines = text[..end].trim_end_matches([' ', '\t', '>']).lines().rev().take_while(|line| is_base64(line));
        let first = lines.filter(|line| is_key_line(line)).last()?;
        Some(Span { at: offset(text, first)..end, kind: KIND, sure: true })
    };
    text.match_indices("-----END ").filter_map(above).collect()
}
