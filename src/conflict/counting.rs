//! Counts a numbered list anew when a choice has taken items from it, or given it some.

use foldhash::{HashMap, HashSet};

use crate::text::days::day_at_start;
use crate::text::markdown::{code_lines, number};
use crate::text::{offset, plain_lines};

/// Numbered items that follow each other at one depth.
struct Steps {
    depth: usize,
    /// The row and the number of each.
    items: Vec<(usize, usize)>,
}

/// `decided` with the right numbers in each list that counted up in `shown` and had a disputed item there.
///
/// `origins` has, for each line of `decided`, its row in `shown`.
pub fn counted_anew(
    shown: &[&str],
    disputed: &HashSet<usize>,
    decided: String,
    origins: impl Iterator<Item = Option<usize>>,
) -> String {
    if disputed.iter().all(|&row| number(shown[row]).is_none()) {
        return decided;
    }
    let (lines, origins) = (Vec::from_iter(plain_lines(&decided)), Vec::from_iter(origins));
    let kept = HashSet::from_iter(origins.iter().flatten().copied());
    let counted = lists(shown, disputed).into_iter().filter(|list| list.is_counted_dispute(shown, disputed));
    let by_kept_rows = HashMap::from_iter(
        counted.map(|list| (Vec::from_iter(list.rows().filter(|row| kept.contains(row))), list.items.len())),
    );
    let mut numbers = Vec::new();
    for list in lists(&lines, &HashSet::default()) {
        // A choice may also part a list or join two, and then nothing says how they should count.
        let kept_rows = Vec::from_iter(list.rows().filter_map(|row| origins[row]));
        let Some(length_before) = by_kept_rows.get(&kept_rows).filter(|_| !kept_rows.is_empty()) else { continue };
        // The user may have written an item whose number says something, as a year does.
        if list.items.iter().all(|&(_, number)| number <= length_before + list.items.len()) {
            let first = usize::from(list.items.iter().all(|&(_, number)| number != 0));
            numbers.extend(list.rows().zip(first..));
        }
    }
    numbers.sort_unstable();
    with_numbers(&decided, numbers.into_iter().map(|(row, number)| (lines[row], number)))
}

/// A disputed line ends no list, since it may be another version of an item.
fn lists(lines: &[&str], disputed: &HashSet<usize>) -> Vec<Steps> {
    let (is_code, mut open, mut ended) = (code_lines(lines), Vec::<Steps>::new(), Vec::new());
    let content = |row: usize| lines[row].trim_start_matches([' ', '\t', '>']);
    for row in (0..lines.len()).filter(|&row| !content(row).is_empty()) {
        let (line, depth) = (lines[row], lines[row].len() - content(row).len());
        let own = number(line).filter(|_| !is_code[row]).and_then(|digits| line[digits].parse::<usize>().ok());
        // Two lists may follow each other with only a blank line between them.
        let starts_list = |own: usize| own <= 1 && row > 0 && content(row - 1).is_empty();
        let ends_its_depth = own.is_none_or(starts_list) && !disputed.contains(&row);
        while let Some(list) = open.pop_if(|list| list.depth > depth || (list.depth == depth && ends_its_depth)) {
            ended.push(list);
        }
        match (own, open.last_mut()) {
            (Some(own), Some(list)) if list.depth == depth => list.items.push((row, own)),
            (Some(own), _) => open.push(Steps { depth, items: vec![(row, own)] }),
            (None, _) => {}
        }
    }
    ended.into_iter().chain(open).collect()
}

impl Steps {
    fn rows(&self) -> impl Iterator<Item = usize> {
        self.items.iter().map(|&(row, _)| row)
    }

    fn is_counted_dispute(&self, lines: &[&str], disputed: &HashSet<usize>) -> bool {
        let is_date = |row: usize| day_at_start(&lines[row][self.depth..]).is_some();
        self.rows().any(|row| disputed.contains(&row)) && self.counts_up(disputed) && !self.rows().all(is_date)
    }

    /// From 0 or 1. Each version of a conflict counts on from the item above it, and the item below from any of them.
    fn counts_up(&self, disputed: &HashSet<usize>) -> bool {
        let first = self.items[0].1.min(1);
        let (mut lowest, mut highest) = (first, first);
        for &(row, number) in &self.items {
            if !(lowest..=highest).contains(&number) {
                return false;
            }
            (lowest, highest) =
                if disputed.contains(&row) { (lowest, highest.max(number + 1)) } else { (number + 1, number + 1) };
        }
        true
    }
}

/// The lines are parts of `text`, from its top.
fn with_numbers<'a>(text: &str, numbers: impl Iterator<Item = (&'a str, usize)>) -> String {
    let (mut counted, mut done) = (String::with_capacity(text.len()), 0);
    for (line, new) in numbers {
        // `01.` stays as it is written while it is right.
        let Some(digits) = number(line).filter(|digits| line[digits.clone()].parse() != Ok(new)) else { continue };
        let start = offset(text, line);
        counted.extend([&text[done..start + digits.start], &new.to_string()]);
        done = start + digits.end;
    }
    counted + &text[done..]
}

#[cfg(test)]
mod tests {
    use crate::conflict::{Conflict, ConflictKind, Finder};

    fn chosen(text: &str, shown: &str, version: &str) -> String {
        let conflict = Conflict::new(ConflictKind::Line, shown, [((), version.to_owned())]);
        Finder::new(text).choosing([(&conflict, &conflict.versions[0])])
    }

    #[test]
    fn the_items_below_a_deleted_one_move_up() {
        assert_eq!(chosen("1. tea\n2. jam\n\t1. red\n3. egg\n", "2. jam\n\t1. red", ""), "1. tea\n2. egg\n");
        assert_eq!(chosen("\u{feff}1. tea\r\n\r\n2. jam\r\n", "1. tea", ""), "\u{feff}1. jam\r\n");
        assert_eq!(
            chosen("> 0) tea\n> 1) jam\n> 2) egg\n\n1. run\n3. walk\n", "> 1) jam", ""),
            "> 0) tea\n> 1) egg\n\n1. run\n3. walk\n"
        );
    }

    #[test]
    fn the_items_below_a_conflict_count_on_from_whichever_version_is_chosen() {
        let [long, short] = ["2. jam\n3. ham", "2. honey"];
        for last in [3, 4] {
            let shown = format!("{long}\n{short}");
            let text = format!("1. tea\n{shown}\n{last}. egg\n");
            assert_eq!(chosen(&text, &shown, long), "1. tea\n2. jam\n3. ham\n4. egg\n");
            assert_eq!(chosen(&text, &shown, short), "1. tea\n2. honey\n3. egg\n");
        }
    }

    #[test]
    fn numbers_that_say_something_stay() {
        for [above, disputed, below] in [
            ["2019. Oslo\n", "2020. Riga", "2021. Bern\n"],
            ["1. May: barber\n", "2. May: tax", "3. May: flight\n"],
            ["1. tea\n", "1. jam", "1. egg\n"],
            ["1. tea\n", "2. jam", "5. egg\n"],
            ["```\n1. tea\n", "2. jam", "3. egg\n```\n"],
        ] {
            assert_eq!(chosen(&format!("{above}{disputed}\n{below}"), disputed, ""), [above, below].concat());
        }
        assert_eq!(chosen("1. tea\n2. jam\n", "2. jam", "2019. Oslo\n2020. Riga"), "1. tea\n2019. Oslo\n2020. Riga\n");
    }

    #[test]
    fn a_version_that_holds_two_lists_keeps_both_counts() {
        let (two, shown) = ("1. tea\n\nThen\n\n1. jam", "1. tea\n\nThen\n\n1. jam\n\n1. honey");
        assert_eq!(chosen(&format!("{shown}\n2. egg\n"), shown, two), format!("{two}\n2. egg\n"));
    }
}
