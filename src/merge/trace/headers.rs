//! Tells tables with like headers apart by their rows.
//!
//! Where one of two such tables is deleted, a diff keeps the first header with the second table's rows. A column that the
//! other side added to the first table would then stand over the second.

use std::collections::BTreeMap;

use super::lines::pair_words_of;
use crate::merge::body::{Body, Kind};
use crate::merge::pairing::Pairing;
use crate::text::diff::Hunk;

/// Where a table has come or gone, a header that has kept none of its rows' words passes to the table that has most of them.
pub fn follow_rows(old: &Body, new: &Body, equal_lines: &mut Pairing, tokens: &mut Pairing) {
    let mut shared = BTreeMap::<(usize, usize), usize>::new();
    for (token, heir) in tokens.heirs.iter().enumerate() {
        let headers = heir.and_then(|heir| header_above(old, token).zip(header_above(new, heir)));
        headers.into_iter().for_each(|headers| *shared.entry(headers).or_default() += 1);
    }
    let mut pairs = Vec::from_iter(shared.keys().copied());
    pairs.sort_by_key(|headers| std::cmp::Reverse(shared[headers]));
    for (was, is) in pairs {
        let heir = old.lines[was].tokens.clone().find_map(|token| Some(new.tokens[tokens.heirs[token]?].line));
        let origin = new.lines[is].tokens.clone().find_map(|token| Some(old.tokens[tokens.origins[token]?].line));
        let is_mistaken = match (heir, origin) {
            (Some(heir), None) => has_rows(new, heir) && !shared.contains_key(&(was, heir)),
            (None, Some(origin)) => has_rows(old, origin) && !shared.contains_key(&(origin, is)),
            // Both tables still stand, as when this week's rows become last week's.
            _ => false,
        };
        if is_mistaken {
            // The header, and the delimiter row below it.
            for (was, is) in [(was, is), (was + 1, is + 1)] {
                pair_anew([old, new], [was, is], equal_lines, tokens);
            }
        }
    }
}

fn has_rows(body: &Body, header: usize) -> bool {
    body.lines[header].kind == Kind::TableHead && body.family(header).any(|line| body.lines[line].kind == Kind::Row)
}

/// `None` unless the token is in a row of a table's body.
fn header_above(body: &Body, token: usize) -> Option<usize> {
    let line = &body.lines[body.tokens[token].line];
    line.parent.filter(|&parent| line.kind == Kind::Row && body.lines[parent].kind == Kind::TableHead)
}

fn pair_anew([old, new]: [&Body; 2], [was, is]: [usize; 2], equal_lines: &mut Pairing, tokens: &mut Pairing) {
    let within = Hunk { old: old.lines[was].tokens.clone(), new: new.lines[is].tokens.clone() };
    equal_lines.set_free(&Hunk { old: was..was + 1, new: is..is + 1 });
    tokens.set_free(&within);
    pair_words_of([old, new], [was, is], tokens);
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    const NARROW: &str = "| Host | Role |\n|---|---|\n";
    const WIDE: &str = "| Host | Town | Role |\n|---|---|---|\n";
    const OAK: &str = "| oak | sends all our mail |\n";
    const ASH: &str = "| ash | keeps the old news |\n";

    #[test]
    fn a_new_column_of_a_deleted_table_does_not_pass_to_the_next() {
        let (second, widened) = (format!("{NARROW}{ASH}"), format!("{WIDE}| oak | Lund | sends all our mail |\n"));
        let [base, both] = [format!("{NARROW}{OAK}\n{second}"), format!("{widened}\n{second}")];
        lists([&base, &second, &both], &both, &[&both, &second]);
    }

    #[test]
    fn a_new_column_does_not_pass_to_a_table_that_was_put_above_its_own() {
        let (new, widened) = (format!("{NARROW}{OAK}\n"), format!("{WIDE}| ash | Lund | keeps the old news |\n"));
        let old = format!("{NARROW}{ASH}");
        merges([&old, &format!("{new}{old}"), &widened], &format!("{new}{widened}"));
    }

    #[test]
    fn a_new_row_does_not_follow_those_that_were_filed_in_another_table() {
        let lanes = |todo: &str, done: &str| format!("## Todo\n{NARROW}{todo}\n## Done\n{NARROW}{done}");
        merges([&lanes(OAK, ""), &lanes("", OAK), &lanes(&[OAK, ASH].concat(), "")], &lanes(ASH, OAK));
    }
}
