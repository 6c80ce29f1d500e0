//! JSON from other programs, read so that a flaw in one string or field does not cost the rest.

use std::borrow::Cow;

use serde_json::Value;

/// The length of `\ud83d`.
const ESCAPE: usize = 6;

/// Puts U+FFFD for each half of a surrogate pair that stands alone. JavaScript writes one when it cuts a string inside
/// an emoji, and no Rust string can hold it.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (Cow::Borrowed(json), 0);
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit_at(at), unit_at(at + ESCAPE)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 2 * ESCAPE,
            (Some(0xd800..=0xdfff), _) => mended.to_mut().replace_range(at..at + ESCAPE, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

/// What a field says that should have been a string: a number's digits, or the text of a list of content blocks.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Array(items) => {
            Some(items.iter().filter_map(as_text).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
        }
        Value::Object(block) => as_text(block.get("text")?),
        Value::Null | Value::Bool(_) => None,
    }
}

/// What a field says that should have been a whole number: also `"5"` and `5.0`.
pub fn as_count(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0).then_some(number as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_halves_that_stand_alone_are_replaced() {
        let json = r#""\ud83d\ude00 \uD83D \\ud83d \ude00\ud83d\ud83d\ude00 \u044f\ud83d""#;
        let text: String = serde_json::from_str(&without_lone_surrogates(json)).unwrap();
        assert_eq!(text, "😀 \u{fffd} \\ud83d \u{fffd}\u{fffd}😀 я\u{fffd}");
    }
}
