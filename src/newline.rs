//! Which line end a text uses, so that what is added to it matches.

pub fn usual_line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
