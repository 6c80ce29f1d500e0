//! The pieces of the notes that brain writes itself: subjects, file names and frontmatter.

use super::frame;
use crate::newline::usual_line_end;

/// The first line that says something, without what would make markup of a heading.
pub fn subject_of(text: &str) -> String {
    let plain = text.lines().map(|line| {
        line.replace("[redacted]", "")
            .replace("[private]", "")
            .replace(char::is_control, " ")
            .replace(['[', ']', '#', '`', '*', '<', '>', '%', '$'], "")
    });
    frame::abridged(
        &plain.into_iter().find(|line| line.contains(char::is_alphanumeric)).unwrap_or_else(|| "Session".into()),
        70,
    )
}

/// Words that any disk takes in a name, and any link in its target.
pub fn file_safe(text: &str, most: usize) -> String {
    frame::abridged(&text.replace(|c: char| !c.is_alphanumeric() && c != '-', " "), most).replace('…', "")
}

/// Values are written as JSON strings, which YAML reads as they are.
pub fn frontmatter(kind: &str, date: jiff::civil::Date, properties: &[(&str, &str)]) -> String {
    let lines = properties.iter().map(|(key, value)| {
        let bare =
            value.starts_with(char::is_alphabetic) && value.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let is_keyword =
            ["true", "false", "null", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word));
        format!(
            "{key}: {}\n",
            if bare && !is_keyword { (*value).to_owned() } else { serde_json::Value::from(*value).to_string() }
        )
    });
    format!("---\ntype: {kind}\ndate: {date}\n{}---\n", lines.collect::<String>())
}

/// In the note's own line ends.
pub fn appended(note: &str, text: &str) -> String {
    let text = if note.ends_with('\n') { text.to_owned() } else { format!("\n{text}") };
    format!("{note}{}", text.replace('\n', usual_line_end(note)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::markdown::outline::Outline;

    #[test]
    fn any_value_survives_frontmatter() {
        for value in ["shop", "null", "a: \"b\"\n---\n#c", "007", "Мой ноутбук"] {
            let text = frontmatter("note", jiff::civil::date(2026, 3, 14), &[("project", value)]);
            assert_eq!(Outline::of(&text).body, text.len());
            assert!(value == "null" || Outline::of(&text).value("project") == Some(value));
        }
        assert_eq!(file_safe("../a: b?\\[c]#|^.", 40), "a b c");
    }
}
