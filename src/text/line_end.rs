//! The mark on a stored line that ends otherwise than the rest of its file.

/// Follows a line that ends otherwise than the rest of its file. Prose never holds a NUL, so this is unambiguous.
pub const ODD_END: char = '\0';

/// A stored line without its mark of an odd line end, and that mark.
pub fn split_end(line: &str) -> (&str, &str) {
    line.split_at(line.find(ODD_END).unwrap_or(line.len()))
}

/// Stored text as people and parsers should see it.
pub fn without_marks(stored: &str) -> String {
    stored.split('\n').map(|line| split_end(line).0).collect::<Vec<_>>().join("\n")
}
