//! How the tests of each rule state its three texts: the ancestor, the earlier side and the later.

use super::{Merged, Three, merge};
use crate::conflict::Finder;

pub fn merged([base, earlier, later]: [&str; 3]) -> Merged {
    merge(Three::new(base, earlier, later))
}

/// They merge to this text, and nothing is listed. So they do with CRLF and a BOM.
#[track_caller]
pub fn merges(texts: [&str; 3], expected: &str) {
    let on_windows =
        |text: &str| if text.is_empty() { String::new() } else { format!("\u{feff}{}", text.replace('\n', "\r\n")) };
    let (plain, saved_on_windows) = (merged(texts), merged(texts.map(on_windows).each_ref().map(String::as_str)));
    assert_eq!((plain.text.as_str(), plain.conflicts), (expected, Vec::new()), "{texts:?}");
    assert_eq!((saved_on_windows.text, saved_on_windows.conflicts), (on_windows(expected), Vec::new()), "{texts:?}");
}

/// They merge to this text with one conflict, whose versions leave these texts.
#[track_caller]
pub fn lists(texts: [&str; 3], expected: &str, choices: &[&str]) {
    let Merged { text, conflicts } = merged(texts);
    assert_eq!(text, expected, "{texts:?}");
    let [conflict] = &conflicts[..] else { panic!("{texts:?} lists {conflicts:?}") };
    let chosen =
        Vec::from_iter(conflict.versions.iter().map(|answer| Finder::new(&text).choosing([(conflict, answer)])));
    assert_eq!(chosen, choices, "{texts:?}");
}

/// The note shows the earlier text and then the later, and either can be chosen.
#[track_caller]
pub fn shows_both(texts: [&str; 3]) {
    let has_many_lines = texts[1..].iter().any(|text| text.lines().count() > 1);
    lists(texts, &[texts[1], if has_many_lines { "\n" } else { "" }, texts[2]].concat(), &texts[1..]);
}

/// The same for single lines below some that stay.
#[track_caller]
pub fn shows_both_under(top: &str, lines: [&str; 3]) {
    let [base, earlier, later] = lines.map(|line| [top, line].concat());
    lists([&base, &earlier, &later], &[top, lines[1], lines[2]].concat(), &[&earlier, &later]);
}
