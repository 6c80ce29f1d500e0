//! The pieces of the notes that brain writes itself: subjects, file names and frontmatter.

use super::markdown::outline::Outline;
use super::quoting::frame;
use crate::newline::usual_line_end;

/// The first line that says something, without what would make markup of a heading.
pub fn subject_of(text: &str) -> String {
    let plain = text.lines().map(|line| {
        line.replace("[redacted]", "")
            .replace("[private]", "")
            .replace(char::is_control, " ")
            .replace(['[', ']', '#', '`', '*', '<', '>', '%', '$', '\\'], "")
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

pub fn frontmatter(kind: &str, date: jiff::civil::Date, properties: &[(&str, &str)]) -> String {
    let lines: String = properties.iter().map(|(key, value)| property(key, value) + "\n").collect();
    format!("---\ntype: {kind}\ndate: {date}\n{lines}---\n")
}

/// Values are written as JSON strings, which YAML reads as they are.
fn property(key: &str, value: &str) -> String {
    let bare = value.starts_with(char::is_alphabetic) && value.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    let is_keyword =
        ["true", "false", "null", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word));
    format!(
        "{key}: {}",
        if bare && !is_keyword { value.to_owned() } else { serde_json::Value::from(value).to_string() }
    )
}

/// Sets properties, or with None removes them. The others stay as they are written, and a note with none gets none.
pub fn with_properties(note: &str, changed: &[(&str, Option<String>)]) -> String {
    let (frontmatter, body) = note.split_at(Outline::of(note).body);
    let mut lines: Vec<String> = frontmatter.split_inclusive('\n').map(str::to_owned).collect();
    if lines.len() < 2 {
        return note.to_owned();
    }
    for (key, value) in changed {
        let start = lines.iter().position(|line| line.starts_with(&format!("{key}:")));
        // An editor may have folded a long value.
        let end =
            start.map(|start| start + 1 + lines[start + 1..].iter().take_while(|line| line.starts_with(' ')).count());
        let last = lines.len() - 1;
        let line = value.as_ref().map(|value| property(key, value) + usual_line_end(note));
        lines.splice(start.unwrap_or(last)..end.unwrap_or(last), line);
    }
    lines.concat() + body
}

/// In the note's own line ends.
pub fn appended(note: &str, text: &str) -> String {
    let text = if note.ends_with('\n') { text.to_owned() } else { format!("\n{text}") };
    format!("{note}{}", text.replace('\n', usual_line_end(note)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_change_in_place() {
        let note = "---\r\nsubject: long\r\n  and folded\r\ntags: [mine]\r\nbranch: old\r\n---\r\nbranch: text";
        let changed = [("subject", Some("new".into())), ("branch", None), ("commit", Some("007".into()))];
        let expected = "---\r\nsubject: new\r\ntags: [mine]\r\ncommit: \"007\"\r\n---\r\nbranch: text";
        assert_eq!(with_properties(note, &changed), expected);
        assert_eq!(with_properties("Text", &changed), "Text");
    }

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
