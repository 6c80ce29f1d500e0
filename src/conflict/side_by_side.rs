//! Makes one text of several readings of a note, with a conflict wherever they differ.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Conflict, ConflictKind, Finder};
use crate::text::likeness::Bag;
use crate::text::markdown::{Fences, is_blank, is_delimiter, is_table_row, says_something, without_number};
use crate::text::{Text, diff, frontmatter, in_style_of, is_fence, joined, plain_lines, private_spans};

/// Two places that have this many of their differing words in common are the two ends of a move.
const MOVED_WORDS: usize = 3;

/// Where each reading has one stretch of the note.
type PlaceInReadings = Vec<Range<usize>>;

struct Readings<'a>(Vec<Vec<&'a str>>);

/// Each version is credited to the number of the first reading that has it. `older` are the conflicts that led to this.
pub fn side_by_side<By>(texts: &[&str], older: &[&Conflict<By>]) -> (String, Vec<Conflict<usize>>) {
    let in_order = with_properties_in_one_order(texts);
    let readings = Readings::of(&in_order);
    let (first, is_json) = (&readings.0[0], json_lines(&readings.0[0]));
    let (mut lines, mut found, mut done) = (Vec::<&str>::new(), Vec::new(), 0);
    let stretches = readings.stretches(&is_json);
    let differences = stretches.iter().filter(|place| readings.versions(place).len() > 1).cloned().collect();
    for place in readings.with_their_marks(readings.joined_where_moved(differences), &stretches) {
        lines.extend(&first[done..place[0].start]);
        done = place[0].end;
        let mut versions = readings.versions(&place);
        versions.sort_by_key(|(_, lines)| lines.is_empty());
        let words = Vec::from_iter(versions.iter().map(|(_, lines)| Bag::of(&lines.join("\n"))));
        // A column that one device deleted and another wrote in stays, and the table shows once.
        let is_fullest_table = || {
            let is_table = versions[0].1.iter().all(|line| is_table_row(line));
            is_table
                && older.iter().any(|it| it.kind == ConflictKind::Block)
                && words.iter().all(|it| it.missing_from(&words[0]) == 0)
        };
        let kind = match &versions[..] {
            [_, (_, [])] => ConflictKind::Deleted,
            _ if closing_fence(first).is_some_and(|fence| place[0].end <= fence) => ConflictKind::Property,
            _ if !place[0].is_empty() && !is_json[place[0].clone()].contains(&false) || is_fullest_table() => {
                ConflictKind::Block
            }
            _ => ConflictKind::Line,
        };
        // A reading that has no line here does not say on which hand of its blank lines the others stand.
        let model = versions[0].0;
        let rows = show(&mut lines, &readings.0[model][place[model].clone()], &versions, kind);
        let was =
            older.iter().max_by_key(|it| Bag::of(&it.shown.join("\n")).likeness(&words[0])).map(|it| it.was.clone());
        let conflict = Conflict::new(kind, "", versions.iter().map(|(by, lines)| (*by, lines.join("\n"))));
        found.extend((versions.len() > 1).then(|| (Conflict { was: was.unwrap_or_default(), ..conflict }, rows)));
    }
    lines.extend(&first[done..]);

    let text = in_style_of(texts[0], &lines);
    let finder = Finder::new(&text);
    let anchored = |(mut conflict, rows): (Conflict<usize>, Range<usize>)| {
        finder.anchor(&mut conflict, &Vec::from_iter(rows));
        conflict
    };
    let conflicts = found.into_iter().map(anchored).collect();
    (text, conflicts)
}

/// A property that two readings have in different places would otherwise be two conflicts, and show twice.
fn with_properties_in_one_order(texts: &[&str]) -> Vec<String> {
    let mut order = Vec::<String>::new();
    let in_order = |text: &&str| {
        let (mut text, mut next) = (Text::parse(text), 0);
        let mut counts = HashMap::<String, usize>::new();
        let mut name = |property: &str| {
            let count = counts.entry(frontmatter::key(property).to_owned()).or_default();
            *count += 1;
            format!("{count} {}", frontmatter::key(property))
        };
        let mut named = Vec::from_iter(text.properties.drain(..).map(|property| (name(&property), property)));
        for (name, _) in &named {
            let place = order.iter().position(|known| known == name).unwrap_or_else(|| {
                order.insert(next, name.clone());
                next
            });
            next = place + 1;
        }
        named.sort_by_cached_key(|(name, _)| order.iter().position(|known| known == name));
        Text { properties: named.into_iter().map(|(_, property)| property).collect(), ..text }.render()
    };
    texts.iter().map(in_order).collect()
}

/// Writes the versions in place of one reading's `own` lines, between the blank ones that it has. Returns their rows.
fn show<'a>(
    lines: &mut Vec<&'a str>,
    own: &[&'a str],
    versions: &[(usize, &[&'a str])],
    kind: ConflictKind,
) -> Range<usize> {
    let filled = filled(own);
    let is_apart = |line: Option<&&str>| line.is_none_or(|line| is_blank(line));
    lines.extend(&own[..filled.start]);
    let (start, stands_alone) = (lines.len(), is_apart(lines.last()));
    let shown = &versions[..if kind.withholds() { 1 } else { versions.len() }];
    let are_blocks = stands_alone && shown.iter().any(|(_, lines)| lines.len() > 1);
    for (at, (_, version)) in shown.iter().filter(|(_, lines)| !lines.is_empty()).enumerate() {
        lines.extend((are_blocks && at > 0).then_some("").into_iter().chain(version.iter().copied()));
    }
    let rows = start..lines.len();
    lines.extend(&own[filled.end..]);
    rows
}

/// The row of the dashes that end the properties.
fn closing_fence(lines: &[&str]) -> Option<usize> {
    lines.first().filter(|line| is_fence(line))?;
    (1..lines.len()).find(|&row| is_fence(lines[row]))
}

/// Which lines are inside a fence that holds JSON.
fn json_lines(lines: &[&str]) -> Vec<bool> {
    let (mut fences, mut holds_json) = (Fences::default(), false);
    let is_json = |(at, line)| {
        let was_open = fences.is_open();
        fences.advance(line);
        if !was_open {
            holds_json = lines.get(at + 1).is_some_and(|next: &&str| next.trim_start().starts_with(['{', '[']));
        }
        was_open && fences.is_open() && holds_json
    };
    lines.iter().copied().enumerate().map(is_json).collect()
}

/// For the place before each line and after the last, whether it is inside a fence or a private span.
fn enclosed_gaps(lines: &[&str]) -> Vec<bool> {
    let (private, mut fences, mut at) = (private_spans(&joined(lines)), Fences::default(), 0);
    let after_lines = lines.iter().map(|line| {
        fences.advance(line);
        at += line.len() + 1;
        let next_span = private.get(private.partition_point(|span| span.end <= at));
        fences.is_open() || next_span.is_some_and(|span| span.start < at)
    });
    [false].into_iter().chain(after_lines).collect()
}

/// A line without its number in a list, or the padding of its cells. Readings that differ only in those are no conflict.
fn without_layout(line: &str) -> String {
    if !is_table_row(line) {
        return without_number(line);
    }
    let is_delimiter = is_delimiter(line);
    let cells = line.split('|').map(|cell| if is_delimiter { cell.replace('-', "") } else { cell.to_owned() });
    Vec::from_iter(cells.map(|cell| cell.trim().to_owned())).join("|")
}

/// From the first line that is not blank to the last.
fn filled(lines: &[&str]) -> Range<usize> {
    let start = lines.iter().position(|line| !is_blank(line)).unwrap_or(lines.len());
    start..lines.iter().rposition(|line| !is_blank(line)).map_or(start, |last| last + 1)
}

impl<'a> Readings<'a> {
    /// If one has properties, each gets the dashes around them. They would otherwise be a version, and show in the text.
    fn of(texts: &'a [String]) -> Self {
        let mut readings = Vec::from_iter(texts.iter().map(|text| Vec::from_iter(plain_lines(text))));
        let dashes = readings.iter().find_map(|lines| Some([*lines.first()?, lines[closing_fence(lines)?]]));
        for lines in readings.iter_mut().filter(|lines| closing_fence(lines).is_none()) {
            lines.splice(..0, dashes.into_iter().flatten());
        }
        Self(readings)
    }

    /// The stretches between the lines that all readings share. A blank line is too common to part two of them,
    /// and a block of JSON is valid only whole.
    fn stretches(&self, is_json: &[bool]) -> Vec<PlaceInReadings> {
        let keys =
            Vec::from_iter(self.0.iter().map(|lines| Vec::from_iter(lines.iter().map(|line| without_layout(line)))));
        let kept = |other: &Vec<String>| {
            foldhash::HashMap::from_iter(diff::kept(&diff::hunks(&keys[0], other), keys[0].len()))
        };
        let heirs = Vec::from_iter(keys.iter().map(kept));
        let filled = (0..keys[0].len()).filter(|&row| !is_blank(self.0[0][row]) && !is_json[row]);
        let shared =
            filled.filter_map(|row| heirs.iter().map(|heirs| heirs.get(&row).copied()).collect::<Option<Vec<_>>>());
        let (mut places, mut starts) = (Vec::new(), vec![0; keys.len()]);
        for ends in shared.chain([keys.iter().map(Vec::len).collect()]) {
            places.push(starts.iter().zip(&ends).map(|(&start, &end)| start..end).collect());
            starts = ends.iter().map(|end| end + 1).collect();
        }
        places
    }

    /// Choosing at one end of a move alone would lose the words, or double them.
    fn joined_where_moved(&self, places: Vec<PlaceInReadings>) -> Vec<PlaceInReadings> {
        let mut joined: Vec<PlaceInReadings> = Vec::new();
        for mut place in places {
            if let Some(start) = joined.iter().position(|earlier| self.is_move(earlier, &place)) {
                place.iter_mut().zip(&joined[start]).for_each(|(own, earlier)| own.start = earlier.start);
                joined.truncate(start);
            }
            joined.push(place);
        }
        joined
    }

    /// Widens each place that holds only one end of a fence or a private span, since its second version would stand on
    /// the wrong side of that, and each that holds only the top of a table.
    fn with_their_marks(&self, places: Vec<PlaceInReadings>, stretches: &[PlaceInReadings]) -> Vec<PlaceInReadings> {
        let enclosed = Vec::from_iter(self.0.iter().map(|lines| enclosed_gaps(lines)));
        let is_torn_at = |place: &PlaceInReadings, edge: fn(&Range<usize>) -> usize| {
            let mut readings = place.iter().zip(&enclosed);
            readings.any(|(rows, enclosed)| enclosed[edge(rows)] && enclosed[rows.start..=rows.end].contains(&false))
        };
        let mut widened: Vec<PlaceInReadings> = Vec::new();
        for mut place in places {
            let mut above = stretches[..stretches.partition_point(|it| it[0].start < place[0].start)].iter().rev();
            let mut below = stretches[stretches.partition_point(|it| it[0].end <= place[0].end)..].iter();
            loop {
                let neighbour = (widened.pop_if(|last| last[0].end >= place[0].start))
                    .or_else(|| is_torn_at(&place, |rows| rows.start).then(|| above.next().cloned())?)
                    .or_else(|| is_torn_at(&place, |rows| rows.end).then(|| below.next().cloned())?)
                    .or_else(|| self.parts_a_header_from_its_rows(&place).then(|| below.next().cloned())?);
                let Some(neighbour) = neighbour else { break };
                for (own, other) in place.iter_mut().zip(neighbour) {
                    *own = own.start.min(other.start)..own.end.max(other.end);
                }
            }
            widened.push(place);
        }
        widened
    }

    /// A header that is chosen apart from its rows may put each cell under another column.
    fn parts_a_header_from_its_rows(&self, place: &PlaceInReadings) -> bool {
        self.0.iter().zip(place).any(|(lines, rows)| {
            let upwards = (rows.start + 1..=rows.end).rev().map_while(|row| lines.get(row));
            upwards.take_while(|line| is_table_row(line)).any(|line| is_delimiter(line))
        })
    }

    /// Whether two readings have some words in different ones of these places: several, or all of a line.
    fn is_move(&self, one: &PlaceInReadings, other: &PlaceInReadings) -> bool {
        let lines = |place: &PlaceInReadings, reading: usize| &self.0[reading][place[reading].clone()];
        let text = |place: &PlaceInReadings, reading: usize| lines(place, reading).join("\n");
        let lost = |before: &str, after: &str| Bag::of(before).missing_from(&Bag::of(after));
        let moves_words = |from: usize, to: usize| {
            let [one, other] = [one, other].map(|place| [text(place, from), text(place, to)]);
            let together = [0, 1].map(|at| format!("{}\n{}", one[at], other[at]));
            lost(&one[0], &one[1]) + lost(&other[0], &other[1]) >= lost(&together[0], &together[1]) + MOVED_WORDS
        };
        let moves_a_line = |from: usize, to: usize| {
            let only_in = |place: &PlaceInReadings, own: usize, rival: usize| {
                let rivals = HashSet::<&&str>::from_iter(lines(place, rival));
                HashSet::<&&str>::from_iter(
                    lines(place, own).iter().filter(|it| says_something(it) && !rivals.contains(it)),
                )
            };
            !only_in(one, from, to).is_disjoint(&only_in(other, to, from))
        };
        let moves = |from, to| moves_words(from, to) || moves_a_line(from, to) || moves_a_line(to, from);
        (0..self.0.len()).any(|from| (0..from).any(|to| moves(from, to)))
    }

    /// The ways in which a place reads, without the blank lines around it.
    fn versions(&self, place: &PlaceInReadings) -> Vec<(usize, &[&'a str])> {
        let mut versions: Vec<(usize, &[&str])> = Vec::new();
        for (reading, (lines, rows)) in self.0.iter().zip(place).enumerate() {
            let lines = &lines[rows.clone()][filled(&lines[rows.clone()])];
            let is_same = |other: &[&str]| {
                other.iter().map(|it| without_layout(it)).eq(lines.iter().map(|it| without_layout(it)))
            };
            if !versions.iter().any(|(_, other)| is_same(other)) {
                versions.push((reading, lines));
            }
        }
        versions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_the_first_reading_lacks_stays_in_its_table() {
        let [short, long] = ["", "| jam |\n"].map(|row| format!("| Buy |\n|---|\n| tea |\n{row}\n## End\n"));
        assert_eq!(side_by_side::<()>(&[&short, &long], &[]).0, long);
    }

    #[test]
    fn both_places_of_a_short_line_are_one_conflict() {
        let [one, other] = [["Ida", "Tom"], ["Tom", "Ida"]]
            .map(|[first, last]| format!("## {first}\n- run\n- read\n## {last}\n- swim\n"));
        assert_eq!(side_by_side::<()>(&[&one, &other], &[]).1.len(), 1);
    }

    fn shown(texts: &[&str]) -> (String, Vec<Vec<String>>) {
        let (text, conflicts) = side_by_side::<()>(texts, &[]);
        (text, conflicts.into_iter().map(|it| it.versions.into_iter().map(|answer| answer.text).collect()).collect())
    }

    #[test]
    fn each_place_shows_each_way_that_it_reads() {
        let (text, conflicts) = shown(&["six\r\nand\r\ntea\r\n", "ten\r\nand\r\ntea\r\n", "six\r\nand\r\n"]);
        assert_eq!(text, "six\r\nten\r\nand\r\ntea\r\n");
        assert_eq!(conflicts, [["six", "ten"], ["tea", ""]]);
    }

    #[test]
    fn a_reading_without_properties_puts_no_dashes_into_the_text() {
        let (text, conflicts) = shown(&["Shop\n", "---\n---\nShop\n", "---\nstatus: open\n---\nShop\n"]);
        assert_eq!(
            (&*text, conflicts),
            ("---\nstatus: open\n---\nShop\n", vec![vec!["status: open".to_owned(), String::new()]])
        );
    }

    #[test]
    fn a_property_that_two_readings_have_in_two_places_shows_once() {
        let (text, conflicts) = shown(&["---\ntags: [a, b]\nday: 1\n---\n", "---\nday: 1\ntags: [b]\n---\n"]);
        assert_eq!(text, "---\ntags: [a, b]\nday: 1\n---\n");
        assert_eq!(conflicts, [["tags: [a, b]", "tags: [b]"]]);
    }

    #[test]
    fn the_padding_of_a_table_is_no_difference() {
        let (text, conflicts) =
            shown(&["| a | b |\n| - | - |\n| tea | 1 |\n| jam | 2 |\n", "| a   | b |\n| --- | - |\n| jam | 2 |\n"]);
        assert_eq!((text.lines().count(), conflicts), (4, vec![vec!["| tea | 1 |".to_owned(), String::new()]]));
    }

    #[test]
    fn each_version_stands_inside_its_own_marks() {
        for (open, close) in [("<private>", "</private>"), ("```", "```")] {
            let [hidden, moved] = [
                format!("{open}\nPIN\nbuy green tea\nCode\n{close}"),
                format!("{open}\nPIN\nCode\n{close}\nbuy green tea"),
            ];
            let (text, conflicts) = shown(&[&format!("Top\n\n{hidden}\n"), &format!("Top\n\n{moved}\n")]);
            assert_eq!((text, conflicts), (format!("Top\n\n{hidden}\n\n{moved}\n"), vec![vec![hidden, moved]]));
        }
    }

    #[test]
    fn both_ends_of_a_move_are_one_conflict() {
        let (_, conflicts) = shown(&["buy green tea\nA\nB\n", "A\nB\nbuy green tea\n"]);
        assert_eq!(conflicts, [["buy green tea\nA\nB", "A\nB\nbuy green tea"]]);
    }
}
