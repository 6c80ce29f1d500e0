//! Keeps what one device has put between `<private>` tags from the model while a note shows another version beside it.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashSet;
use unicode_segmentation::UnicodeSegmentation;

use super::{Conflict, Finder};
use crate::text::markdown::split_marker;
use crate::text::{covers, offset, private_spans};

/// A word by itself, or with its neighbour on one hand. A figure or a Han character may be no secret elsewhere in the note.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Usage<'a> {
    Alone(&'a str),
    After(&'a str, &'a str),
    Before(&'a str, &'a str),
}

struct Word<'a> {
    bytes: Range<usize>,
    usages: [Usage<'a>; 3],
}

/// The usages that a text has inside its private spans, and those that it has outside.
#[derive(Default)]
struct Usages<'a> {
    hidden: HashSet<Usage<'a>>,
    open: HashSet<Usage<'a>>,
}

/// `text` with tags around the words that one side has hidden, and that the lines of a conflict would give away.
///
/// Only what the note shows gets the tags. Choosing a version writes it as its author did.
pub fn with_hidden_words_tagged<By>(text: String, conflicts: &mut [Conflict<By>], inputs: [&str; 3]) -> String {
    let secrets = if conflicts.is_empty() { HashSet::default() } else { secrets(inputs) };
    if secrets.is_empty() {
        return text;
    }
    let (finder, spans) = (Finder::new(&text), private_spans(&text));
    let places = Vec::from_iter(conflicts.iter().map(|conflict| finder.find(conflict)));
    // A property or a block of data has no room for a tag.
    let in_prose = conflicts.iter().zip(&places).filter(|(conflict, _)| !conflict.kind.withholds());
    let rows = BTreeSet::from_iter(in_prose.flat_map(|(_, rows)| rows.iter().flatten().copied()));
    let is_exposed =
        |word: &Word| !covers(&spans, word.bytes.start) && word.usages.iter().any(|it| secrets.contains(it));
    let (mut tagged, mut done) = (String::new(), 0);
    for row in rows {
        let exposed = Vec::from_iter(words(&text, finder.line(row)).into_iter().filter(is_exposed));
        let Some((first, last)) = exposed.first().zip(exposed.last()) else { continue };
        let (start, end) = (first.bytes.start, last.bytes.end);
        tagged.extend([&text[done..start], "<private>", &text[start..end], "</private>"]);
        done = end;
    }
    tagged += &text[done..];
    let finder = Finder::new(&tagged);
    for (conflict, rows) in conflicts.iter_mut().zip(places) {
        rows.into_iter().for_each(|rows| finder.anchor(conflict, &rows));
    }
    tagged
}

/// What a side has only in private spans, unless the other has taken away the tags that the ancestor had around it.
fn secrets([base, earlier, later]: [&str; 3]) -> HashSet<Usage<'_>> {
    if [earlier, later].iter().all(|text| private_spans(text).is_empty()) {
        return HashSet::default();
    }
    let [base, earlier, later] = [base, earlier, later].map(Usages::of);
    let mut secrets = HashSet::default();
    for (own, other) in [(&earlier, &later), (&later, &earlier)] {
        let is_revealed = |usage: &Usage| base.hidden.contains(usage) && other.open.contains(usage);
        secrets.extend(own.hidden.difference(&own.open).filter(|usage| !is_revealed(usage)));
    }
    secrets
}

impl<'a> Usages<'a> {
    fn of(text: &'a str) -> Self {
        let (spans, mut usages) = (private_spans(text), Self::default());
        for word in text.lines().flat_map(|line| words(text, line)) {
            if covers(&spans, word.bytes.start) { &mut usages.hidden } else { &mut usages.open }.extend(word.usages);
        }
        usages
    }
}

/// Those of one line of `text`, without its list marks and its tags.
fn words<'a>(text: &str, line: &'a str) -> Vec<Word<'a>> {
    let content = split_marker(line).1;
    let start = offset(text, content);
    let is_tag = |at: usize, word: &str| word.eq_ignore_ascii_case("private") && content[..at].ends_with(['<', '/']);
    let all = Vec::from_iter(content.unicode_word_indices().filter(|&(at, word)| !is_tag(at, word)));
    let neighbour = |place: usize| all.get(place).map_or("", |(_, word)| *word);
    let word = |(place, &(at, word)): (usize, &(usize, &'a str))| {
        let (left, right) = (neighbour(place.wrapping_sub(1)), neighbour(place + 1));
        let usages = [Usage::Alone(word), Usage::After(left, word), Usage::Before(word, right)];
        Word { bytes: start + at..start + at + word.len(), usages }
    };
    all.iter().enumerate().map(word).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::lists;

    #[test]
    fn words_that_one_side_hid_do_not_show_in_the_other_sides_version() {
        for [base, hidden, edited, shown] in [
            [
                "- Ida earns 100 a month\n",
                "- Ida earns <private>100</private> a month\n",
                "- Ida earns 100 per month\n",
                "- Ida earns <private>100</private> per month\n",
            ],
            [
                "Ida earns 100.\n",
                "<private>Ida earns 100.</private>\n",
                "Tom earns 100.\n",
                "Tom <private>earns 100</private>.\n",
            ],
            ["月薪八千元\n", "月薪<private>八千</private>元\n", "月薪八千多元\n", "月薪<private>八千</private>多元\n"],
        ] {
            lists([base, hidden, edited], &[hidden, shown].concat(), &[hidden, edited]);
            lists([base, edited, hidden], &[shown, hidden].concat(), &[edited, hidden]);
        }
    }

    #[test]
    fn nor_does_a_figure_that_is_no_secret_in_another_line() {
        let note = |lines: &[&str]| format!("Room 100\n\n{}\n", lines.join("\n"));
        let [hidden, edited] = ["Ida earns <private>100</private>", "Ida earns 100 net"];
        let [base, earlier, later] = ["Ida earns 100", hidden, edited].map(|line| note(&[line]));
        lists([&base, &earlier, &later], &note(&[hidden, "Ida earns <private>100</private> net"]), &[&earlier, &later]);
    }

    #[test]
    fn a_row_that_shows_twice_keeps_its_hidden_cell_in_both() {
        let table = |rows: &[&str]| {
            String::from_iter(["Who | Pay", "---|---"].iter().chain(rows).map(|row| format!("| {row} |\n")))
        };
        let [base, hidden, edited] = ["Ida | 100", "Ida | <private>100</private>", "Ida | 100 net"];
        let shown = table(&[hidden, "Ida | <private>100</private> net"]);
        let [base, hidden, edited] = [base, hidden, edited].map(|row| table(&[row]));
        lists([&base, &hidden, &edited], &shown, &[&hidden, &edited]);
    }

    #[test]
    fn nor_do_words_that_the_other_side_moved_and_rewrote() {
        let base = "- Ida earns 100 a month\n- Tom cooks\n- Eva sings\n";
        let (hidden, moved) = (base.replace("100", "<private>100</private>"), "- Tom cooks\n- Eva sings\n- Pay: 100\n");
        let shown = format!("{hidden}{}", moved.replace("100", "<private>100</private>"));
        lists([base, &hidden, moved], &shown, &[&hidden, moved]);
    }

    #[test]
    fn words_that_one_side_brought_into_the_open_stay_there() {
        let [base, open, edited] =
            ["Ida earns <private>100</private>\n", "Ida earns 100\n", "Ida earns <private>100 net</private>\n"];
        lists([base, open, edited], &[open, edited].concat(), &[open, edited]);
    }
}
