//! Tells the copies of a template apart by whose they are.
//!
//! `Phone:` under Ida reads like `Phone:` under Tom, so a diff may pair the two. What the other side filled in for Ida
//! would then stand under Tom.

use foldhash::{HashMap, HashSet};

use super::lines::{is_frame, pair_words_of};
use crate::merge::body::{Body, Kind};
use crate::merge::pairing::Pairing;
use crate::text::days::names_a_day;

/// An old line and the new one that it is paired with, each with the heading or bullet whose it is.
#[derive(Clone, Copy)]
struct PairedLines {
    old: usize,
    new: usize,
    owners: (usize, usize),
}

/// What the copies of a template's line have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stem<'a> {
    Label(&'a str),
    Line(u64),
}

struct Forms<'f, 'a> {
    old: &'f Body<'a>,
    new: &'f Body<'a>,
    /// How often the ancestor has each line.
    copies: HashMap<u64, usize>,
}

/// Pairs each line of a template with the copy that has its owner. No old line stays paired with one of a new form
/// that stands in the place of its own or beside it. Those old lines are returned.
pub fn follow_owners<'a>(
    old: &Body<'a>,
    new: &Body<'a>,
    equal_lines: &mut Pairing,
    tokens: &mut Pairing,
) -> HashSet<usize> {
    let forms = Forms::new(old, new);
    let doubtful = forms.doubtful_pairs(tokens);
    let mut replaced = HashSet::default();
    if doubtful.is_empty() {
        return replaced;
    }
    let mut set_free = |line: usize, tokens: &mut Pairing| {
        equal_lines.unpair(line);
        old.lines[line].tokens.clone().for_each(|token| tokens.unpair(token));
    };
    doubtful.iter().for_each(|pair| set_free(pair.old, tokens));
    forms.pair_within_owners(&doubtful, tokens);
    let keys_in_new = HashSet::from_iter(new.lines.iter().map(|line| line.key));
    for PairedLines { old: line, new: heir, owners: (was, is) } in doubtful {
        let (old_owner, new_owner) = (&old.lines[was], &new.lines[is]);
        let (is_gone, is_new) = (!keys_in_new.contains(&old_owner.key), !forms.copies.contains_key(&new_owner.key));
        if is_new && is_gone {
            // Two dates have most of their figures in common.
            set_free(was, tokens);
            replaced.extend([line, was]);
        } else if is_new && old_owner.marker == new_owner.marker {
            replaced.insert(line);
        } else if forms.are_free(line, heir, tokens) {
            // A lower heading may only have been put above the line, or one taken from there.
            pair_words_of([old, new], [line, heir], tokens);
        }
    }
    replaced
}

impl<'f, 'a> Forms<'f, 'a> {
    fn new(old: &'f Body<'a>, new: &'f Body<'a>) -> Self {
        Self { old, new, copies: old.line_counts() }
    }

    fn is_repeated(&self, key: u64) -> bool {
        self.copies.get(&key).is_some_and(|copies| *copies > 1)
    }

    /// The nearest line above it in the outline that is no part of the template.
    fn owner(&self, body: &Body, line: usize) -> Option<usize> {
        body.ancestors(line).find(|&it| !self.is_repeated(body.lines[it].key) && !is_frame(body, it))
    }

    fn heir(&self, line: usize, tokens: &Pairing) -> Option<usize> {
        self.old.lines[line].tokens.clone().find_map(|token| Some(self.new.tokens[tokens.heirs[token]?].line))
    }

    /// The lines of a template that have got another owner, with nothing to show that it is the same one renamed.
    fn doubtful_pairs(&self, tokens: &Pairing) -> Vec<PairedLines> {
        let (old, new) = (self.old, self.new);
        let pair = |line: usize| {
            let (was, heir) = (self.owner(old, line)?, self.heir(line, tokens)?);
            let is = self.owner(new, heir).filter(|&is| new.lines[is].key != old.lines[was].key)?;
            Some(PairedLines { old: line, new: heir, owners: (was, is) })
        };
        let pairs = Vec::from_iter((0..old.lines.len()).filter_map(pair));
        if pairs.is_empty() {
            return pairs;
        }
        let mut labels = HashMap::<&str, usize>::default();
        old.lines.iter().filter_map(|line| line.field()).for_each(|(label, _)| *labels.entry(label).or_default() += 1);
        let is_of_template = |pair: &PairedLines| {
            let line = &old.lines[pair.old];
            let has_only_its_label = line.field().is_some_and(|(label, value)| {
                let is_in_value =
                    |&token: &usize| old.tokens[token].bytes.start >= line.start + line.marker.len() + label.len();
                value.is_empty()
                    || (labels[label] > 1
                        && line.tokens.clone().filter(is_in_value).all(|it| tokens.heirs[it].is_none()))
            });
            has_only_its_label || self.is_repeated(line.key)
        };
        let (of_template, witnesses): (Vec<_>, Vec<_>) = pairs.into_iter().partition(is_of_template);
        let witnessed = HashSet::from_iter(witnesses.iter().map(|pair| pair.owners));
        let is_renamed = |(was, is): (usize, usize)| {
            let [old_day, new_day] = [&old.lines[was], &new.lines[is]].map(|owner| names_a_day(owner.content()));
            witnessed.contains(&(was, is)) || (self.heir(was, tokens) == Some(is) && old_day == new_day)
        };
        let is_prose = |pair: &PairedLines| {
            let line = &old.lines[pair.old];
            !line.is_code && matches!(line.kind, Kind::Item | Kind::Plain | Kind::Heading(_))
        };
        of_template.into_iter().filter(|pair| is_prose(pair) && !is_renamed(pair.owners)).collect()
    }

    /// The free lines with the stem of one of these, if each is the only one under its owner.
    fn pair_within_owners(&self, doubtful: &[PairedLines], tokens: &mut Pairing) {
        let stems = HashSet::from_iter(doubtful.iter().map(|pair| stem(self.old, pair.old)));
        let key = |body: &Body<'a>, partners: &[Option<usize>], line: usize| {
            let (stem, owner) = (stem(body, line), self.owner(body, line)?);
            (stems.contains(&stem) && is_free(body, line, partners)).then_some((body.lines[owner].key, stem))
        };
        let mut lines = Pairing::new(self.old.lines.len(), self.new.lines.len());
        lines.by_unique_key(|line| key(self.old, &tokens.heirs, line), |line| key(self.new, &tokens.origins, line));
        for (line, heir) in lines.heirs.into_iter().enumerate().filter_map(|(line, heir)| Some((line, heir?))) {
            pair_words_of([self.old, self.new], [line, heir], tokens);
        }
    }

    fn are_free(&self, line: usize, heir: usize, tokens: &Pairing) -> bool {
        is_free(self.old, line, &tokens.heirs) && is_free(self.new, heir, &tokens.origins)
    }
}

fn is_free(body: &Body, line: usize, partners: &[Option<usize>]) -> bool {
    partners[body.lines[line].tokens.clone()].iter().all(Option::is_none)
}

fn stem<'a>(body: &Body<'a>, line: usize) -> Stem<'a> {
    let line = &body.lines[line];
    line.field().map_or(Stem::Line(line.key), |(label, _)| Stem::Label(label))
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merged, merges};

    /// Each way to title a form, and to write a line of it.
    const STYLES: [[&str; 2]; 3] = [["## {}\n", "- "], ["\n**{}**\n", "- "], ["- {}\n", "\t- "]];
    const TITLES: [[&str; 2]; 2] = [["Ida", "Tom"], ["2027-01-04", "2027-01-05"]];

    fn form([title, bullet]: [&str; 2], name: &str, lines: &[&str]) -> String {
        title.replace("{}", name) + &String::from_iter(lines.iter().map(|line| format!("{bullet}{line}\n")))
    }

    #[test]
    fn a_value_stays_with_its_owner_when_another_form_takes_that_ones_place() {
        for (style, [old, new]) in STYLES.into_iter().flat_map(|style| TITLES.map(|titles| (style, titles))) {
            let [base, replaced] = [old, new].map(|name| form(style, name, &["Phone:", "Town:"]));
            let merged = merged([&base, &replaced, &form(style, old, &["Phone: 555", "Town:"])]);
            let kept = [form(style, old, &["Phone: 555"]), replaced];
            assert!(
                kept.iter().all(|form| merged.text.contains(form)) && merged.conflicts.len() == 1,
                "{}",
                merged.text
            );
        }
    }

    #[test]
    fn a_new_form_keeps_its_lines_when_both_sides_delete_the_one_in_whose_place_it_stands() {
        for style in STYLES {
            let [ida, tom, eva] = ["Ida", "Tom", "Eva"].map(|name| form(style, name, &["[ ] Run", "[ ] Read"]));
            let replaced = format!("{ida}{eva}");
            assert_eq!(merged([&format!("{ida}{tom}"), &replaced, &ida]).text, replaced);
        }
    }

    #[test]
    fn a_tick_does_not_pass_to_a_new_form_below_the_one_that_lost_its_line() {
        for style in STYLES {
            let note = |tom: &[&str]| form(style, "Ida", &["[ ] Run", "[ ] Read"]) + &form(style, "Tom", tom);
            let eva = form(style, "Eva", &["[ ] Run", "[ ] Read"]);
            let [base, ticked, added] =
                [note(&["[ ] Run", "[ ] Read"]), note(&["[ ] Run", "[x] Read"]), note(&["[ ] Run"]) + &eva];
            let both = format!("{ticked}{eva}");
            lists([&base, &added, &ticked], &both, &[&both, &added]);
        }
    }

    #[test]
    fn a_field_that_was_filled_in_is_not_taken_for_that_of_a_deleted_form() {
        let day = |name: &str, lines: &[&str]| form(STYLES[2], name, lines);
        let [monday, tuesday] = ["Monday", "Tuesday"].map(|name| day(name, &["Phone:", "Town:"]));
        let (in_riga, in_oslo) = (day("Monday", &["Town: Riga"]), day("Tuesday", &["Phone:", "Town: Oslo"]));
        let both = [in_riga.clone(), day("Tuesday", &["Town: Oslo"])].concat();
        lists([&[&*monday, &tuesday].concat(), &in_riga, &[monday, in_oslo].concat()], &both, &[&both, &in_riga]);
    }

    #[test]
    fn a_form_with_a_line_of_its_own_is_followed_to_its_new_name() {
        let card = |name: &str, phone: &str| form(STYLES[0], name, &[phone, "Met at the book fair"]);
        merges(
            [&card("Ida", "Phone:"), &card("Eva", "Phone:"), &card("Ida", "Phone: 555")],
            &card("Eva", "Phone: 555"),
        );
    }
}
