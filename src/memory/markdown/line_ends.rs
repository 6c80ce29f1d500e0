//! A carriage return alone ends a line, as it does in CommonMark and in Obsidian.

use std::borrow::Cow;

use anyhow::Result;

/// The text with a line feed for each carriage return that stands alone. Every offset stays.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if !text.match_indices('\r').any(|(at, _)| !text[at..].starts_with("\r\n")) {
        return text.into();
    }
    text.split("\r\n").map(|piece| piece.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n").into()
}

/// Lets `change` work on line feeds in a note whose lines all end in carriage returns, and puts those back.
pub fn keeping_returns(note: Option<&str>, change: impl FnOnce(Option<&str>) -> Result<String>) -> Result<String> {
    match note.filter(|note| note.contains('\r') && !note.contains('\n')) {
        Some(note) => Ok(change(Some(&with_line_feeds(note)))?.replace('\n', "\r")),
        None => change(note),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_return_that_stands_alone_becomes_a_feed() {
        assert_eq!(with_line_feeds("一\rдва\r\nthree\r\r\n\n\r"), "一\nдва\r\nthree\n\r\n\n\n");
    }
}
