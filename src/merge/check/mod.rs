//! The last step of every merge. It knows the three texts and the result, and nothing of how that was made.
//!
//! It counts tokens (`counts`), and sees that words keep their neighbours (`sentences`). It compares their order within
//! each section (`sequence`) and around what neither side moved (`frame`), and looks at what each thing that a side wrote
//! now stands under (`owners`) or in (`paragraphs`), and that two numbered lists have not become one (`steps`). A conflict
//! excuses only its own lines, and never a line that has left the marks which hid it.

mod counts;
mod frame;
mod owners;
mod paragraphs;
mod reading;
mod sentences;
mod sequence;
mod steps;
mod tally;

use foldhash::{HashMap, HashSet};

use self::reading::Readings;
use super::body::{Body, Kind, Line};
use super::data::json_blocks;
use super::three::{Side, Three, spread};
use crate::conflict::Conflict;
use crate::text::{property, stamps};

/// The lines of the three texts that have to do with one thing that is wrong.
type Fault = Three<Vec<usize>>;

/// The lines at fault, in order. `None` if the merge holds.
pub fn faults(bodies: &Three<Body>, merged: &Body, conflicts: &[Conflict<Side>]) -> Option<Fault> {
    /// A word stands in one line of each text, or in two of one.
    const FEW_LINES: usize = 4;
    let readings = Readings::new(bodies, merged, conflicts);
    let checks = [
        counts::faults,
        sentences::faults,
        sequence::faults,
        frame::faults,
        owners::faults,
        paragraphs::faults,
        steps::faults,
    ];
    let mut faults = spread(checks, merged.text.len(), |check| check(&readings)).concat();
    faults.extend(broken_data(bodies, merged));
    faults.extend(torn_callouts(bodies, merged));
    faults.extend(nested_conflicts(bodies, merged, conflicts));
    // A common word is in many lines that merged well. A rare one shows where the fault is.
    let size = |fault: &Fault| fault.as_ref().into_array().iter().map(|lines| lines.len()).sum::<usize>();
    let limit = faults.iter().map(size).min()?.max(FEW_LINES);
    let mut all = Fault::default();
    for fault in faults.into_iter().filter(|fault| size(fault) <= limit) {
        all.as_mut().zip(fault).into_array().into_iter().for_each(|(all, lines)| all.extend(lines));
    }
    all.as_mut().into_array().into_iter().for_each(|lines| lines.sort_unstable());
    Some(all)
}

/// No block of JSON is invalid that was valid on both sides, whether or not a conflict is listed in it.
fn broken_data(bodies: &Three<Body>, merged: &Body) -> Option<Fault> {
    let invalid = |body: &Body| json_blocks(body).iter().filter(|(_, is_valid)| !is_valid).count();
    let all_lines = |body: &Body| json_blocks(body).into_iter().flat_map(|(lines, _)| lines).collect();
    let count = invalid(merged);
    (count > 0 && count > invalid(&bodies.earlier) + invalid(&bodies.later)).then(|| bodies.as_ref().map(all_lines))
}

/// No callout's first line has unquoted text right below it, unless a side left it so. That comes of one side making a
/// callout of a paragraph that the other rewrites in more lines.
fn torn_callouts(bodies: &Three<Body>, merged: &Body) -> Option<Fault> {
    let is_torn = |pair: &&[Line]| pair[0].kind == Kind::Callout && pair[1].is_tight && pair[1].marker.quotes() == 0;
    let torn = |body: &Body| body.lines.windows(2).filter(is_torn).count();
    let first_lines = |body: &Body| (0..body.lines.len()).filter(|&at| body.lines[at].kind == Kind::Callout).collect();
    (torn(merged) > torn(&bodies.earlier) + torn(&bodies.later)).then(|| bodies.as_ref().map(first_lines))
}

/// No line is in two conflicts, since a choice in one would close the other with both its versions standing.
fn nested_conflicts(bodies: &Three<Body>, merged: &Body, conflicts: &[Conflict<Side>]) -> Option<Fault> {
    let mut disputed = HashSet::default();
    let mut with_lines = conflicts.iter().zip(merged.lines_in(conflicts));
    let (conflict, _) = with_lines.find(|(_, lines)| !lines.iter().all(|line| disputed.insert(*line)))?;
    let quoted =
        HashSet::from_iter(conflict.versions.iter().flat_map(|it| it.text.lines()).chain(conflict.was.lines()));
    Some(bodies.as_ref().map(|body| (0..body.lines.len()).filter(|&at| quoted.contains(body.lines[at].text)).collect()))
}

/// The check of one merged property, whose punctuation is only its style. Of two stamps one may go.
pub fn property_holds(texts: Three<&str>, merged: &str) -> bool {
    let words = |text: &'_ str| {
        let mut counts = HashMap::<String, usize>::default();
        let lines =
            text.lines().filter(|line| !stamps::is_stamp(&property::plain_key(line.trim_start_matches([' ', '-']))));
        let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
        let words = words.flat_map(|word| word.split_inclusive(crate::text::script::is_han));
        words.for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        counts
    };
    let (counts, merged) = (texts.map(words), words(merged));
    let times = |word: &String| counts.as_ref().map(|counts| counts.get(word).copied().unwrap_or(0));
    let is_owed = |word: &&String| times(word).earlier + times(word).later > times(word).base;
    let is_written = |(word, count): (&String, &usize)| *count <= times(word).earlier + times(word).later;
    counts.earlier.keys().chain(counts.later.keys()).filter(is_owed).all(|word| merged.contains_key(word))
        && merged.iter().all(is_written)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the check lets a merge pass that lists nothing.
    pub fn passes([base, earlier, later]: [&str; 3], merged: &str) -> bool {
        faults(&Three::new(base, earlier, later).map(Body::parse), &Body::parse(merged), &[]).is_none()
    }

    #[test]
    fn a_token_that_is_invented_lost_doubled_or_back_fails() {
        let texts = ["20260101. Paid rent\n\nOld line\n", "20260101. Paid bill\n\nOld line\n", "20260101. Paid rent\n"];
        assert!(passes(texts, "20260101. Paid bill\n"));
        for wrong in [
            "9020260101. Paid bill\n",
            "20260101. Paid\n",
            "20260101. Paid bill\n\nPaid\n",
            "20260101. Paid bill\n\nOld line\n",
            "20260101. Paid rent\n",
        ] {
            assert!(!passes(texts, wrong), "{wrong}");
        }
    }

    #[test]
    fn a_copy_of_a_line_that_both_sides_kept_is_not_lost() {
        let days = |monday: &str, tuesday: &str| format!("## Mon\n{monday}- swim\n## Tue\n{tuesday}- read\n");
        let [base, first, second, none] = [("- run\n", "- run\n"), ("- run\n", ""), ("", "- run\n"), ("", "")]
            .map(|(monday, tuesday)| days(monday, tuesday));
        assert!(passes([&base, &first, &second], &none));
        assert!(!passes([&base, &first, &first.replace("Tue", "Wed")], &none.replace("Tue", "Wed")));
    }

    #[test]
    fn code_ticks_and_ids_are_tokens_too() {
        let code = |lines: &str| format!("```\n{lines}\n```\n");
        assert!(!passes([&code("a()"), &code("a()\nb()"), &code("c()\na()")], &code("c()\na()\nb(")));
        assert!(!passes(["- [ ] a\n- [ ] b\n", "- [x] a\n- [ ] b\n", "- [ ] a\n- [ ] b c\n"], "- [ ] a\n- [ ] b c\n"));
        assert!(!passes(["Do it\n", "Do it ^k3\n", "Do it, now\n"], "Do it ^k3, now\n"));
    }

    #[test]
    fn a_sentence_that_is_torn_or_that_nobody_wrote_fails() {
        let texts = ["aa bb cc dd\n", "aa xx cc dd\n", "aa bb yy dd\n"];
        assert!(!passes(texts, "aa xx yy dd\n"));
        assert!(!passes(
            ["aa bb cc dd\n\nEnd\n", "aa bb cc dd\n\nEnd now\n", "Top\n\naa bb cc dd\n\nEnd\n"],
            "Top\n\ncc dd\naa bb\n\nEnd now\n"
        ));
    }

    #[test]
    fn an_item_in_the_midst_of_a_sentence_fails_also_where_a_word_was_deleted() {
        let texts = ["aa bb xx cc dd\n", "aa bb\nxx cc dd\n", "aa bb cc dd\n\n- ee\n"];
        assert!(passes(texts, "aa bb\ncc dd\n\n- ee\n") && !passes(texts, "aa bb\n- ee\n\ncc dd\n"));
    }

    #[test]
    fn an_order_that_neither_side_has_fails() {
        let texts = ["- aa\n- bb\n- cc\n", "- bb\n- aa\n- cc\n", "- aa\n- cc\n- bb\n"];
        assert!(passes(texts, "- bb\n- aa\n- cc\n") && !passes(texts, "- cc\n- bb\n- aa\n"));
        assert!(!passes(["Aa bb. Cc dd.\n", "Cc dd. Aa bb.\n", "Aa bb.\nCc dd.\n"], "Aa bb.\nCc dd.\n"));
    }

    #[test]
    fn a_ledger_entry_that_lost_a_line_to_its_neighbour_fails() {
        let texts = ["", "Bread\n  Food 3\n  Cash\n", "Bus\n  Travel 2\n  Cash\n"];
        assert!(passes(texts, "Bread\n  Food 3\n  Cash\nBus\n  Travel 2\n  Cash\n"));
        assert!(!passes(texts, "Bread\n  Food 3\nBus\n  Travel 2\n  Cash\n"));
    }

    #[test]
    fn what_a_side_wrote_keeps_its_column_row_day_parent_and_marks() {
        let table = |header: &str, row: &str| format!("| Who | {header} |\n|---|---|\n| {row} |\n");
        assert!(!passes(
            [&table("Jan", "Ida | "), &table("Mar", "Ida | "), &table("Jan", "Ida | 400")],
            &table("Mar", "Ida | 400")
        ));
        assert!(!passes(
            [&table("Due", "Ida | "), &table("Due", "Tom | "), &table("Due", "Ida | 400")],
            &table("Due", "Tom | 400")
        ));
        assert!(!passes(["## Mon\n- [ ] Run\n", "## Wed\n- [ ] Run\n", "## Mon\n- [x] Run\n"], "## Wed\n- [x] Run\n"));
        assert!(!passes(["## Ida\nPhone:\n", "## Tom\nPhone:\n", "## Ida\nPhone: 555\n"], "## Tom\nPhone: 555\n"));
        assert!(!passes(["- Dust\n", "- Dust\n- Call\n", "- Dust\n\t- upstairs\n"], "- Dust\n- Call\n\t- upstairs\n"));
        for (open, close) in [("<private>", "</private>"), ("%%", "%%"), ("<!--", "-->")] {
            let hidden = |lines: &str| format!("{open}\n{lines}\n{close}\n");
            assert!(!passes([&hidden("Old"), "Old\n", &hidden("Old\nNew")], "Old\nNew\n"), "{open}");
        }
    }

    #[test]
    fn a_tick_does_not_pass_to_the_next_week_or_year() {
        for [old, new] in [["Week 1", "Week 2"], ["1 неделя", "2 неделя"], ["第一周", "第二周"], ["2026", "2027"]]
        {
            for form in ["## {}\n- [ ] run far\n", "- {}\n\t- [ ] run far\n"] {
                let [old, new] = [old, new].map(|title| form.replace("{}", title));
                assert!(!passes([&old, &new, &old.replace("[ ]", "[x]")], &new.replace("[ ]", "[x]")), "{old}");
            }
        }
    }

    #[test]
    fn a_line_that_both_sides_have_under_one_heading_stays_there() {
        let lanes = |done: &str, todo: &str| format!("## Done\n{done}## Todo\n{todo}");
        let [ann, bob] = ["- call Ann now\n", "- pay Bob back\n"];
        let texts = [lanes("", &[ann, bob].concat()), lanes("", &[bob, ann].concat()), lanes(bob, ann)];
        let texts = texts.each_ref().map(String::as_str);
        assert!(passes(texts, &lanes(bob, ann)) && !passes(texts, &lanes(&[bob, ann].concat(), "")));
    }

    #[test]
    fn a_sentence_that_one_side_moved_to_a_section_does_not_land_in_a_third() {
        let note =
            |[one, two, six]: [&str; 3]| format!("## One\nAa bb.{one}\n## Two\nCc dd.{two}\n## Six\nEe ff.{six}\n");
        let dogs = " Dogs travel free.";
        let [base, moved, strayed] = [[dogs, "", ""], ["", dogs, ""], ["", "", dogs]].map(note);
        let texts = [&*base, &moved, &format!("{base}End.\n")];
        assert!(passes(texts, &format!("{moved}End.\n")) && !passes(texts, &format!("{strayed}End.\n")));
    }

    #[test]
    fn a_line_that_one_side_brought_into_a_section_keeps_its_place_there() {
        let texts = ["- aa bb\n- cc dd\n", "- aa bb\n- new one\n- cc dd\n", "- aa bb\n- cc dd\n- ee ff\n"];
        assert!(passes(texts, "- aa bb\n- new one\n- cc dd\n- ee ff\n"));
        assert!(!passes(texts, "- aa bb\n- cc dd\n- new one\n- ee ff\n"));
    }

    #[test]
    fn one_small_word_does_not_make_two_long_parents_one() {
        let [old, new] = ["- ask Ann and Tom for keys\n", "- paint fence and mow our lawn\n"];
        assert!(!passes([old, new, &format!("{old}\t- by noon\n")], &format!("{new}\t- by noon\n")));
    }

    #[test]
    fn a_disputed_passage_under_a_deleted_line_is_one_conflict() {
        let [ferry, dogs] = ["The ferry leaves at nine.\n", "Dogs travel for free on it.\n"];
        let wrapped = [ferry, &dogs.replace(" on it", "\nwith us")].concat().replace("nine", "ten");
        let texts = [&format!("1. {ferry}2. {dogs}"), &format!("1. {}", dogs.replace("on it", "today")), &wrapped];
        let merged = crate::merge::examples::merged(texts.map(String::as_str));
        assert!(!crate::conflict::Finder::new(&merged.text).overlap(&merged.conflicts), "{:?}", merged.conflicts);
    }

    #[test]
    fn a_row_that_no_side_changed_keeps_its_columns() {
        let [narrow, wide] = ["| Host | Role |\n|---|---|\n", "| Host | Town | Role |\n|---|---|---|\n"];
        let [oak, ash] = ["| oak | our mail |\n", "| ash | old news |\n"];
        let texts = [
            format!("{narrow}{oak}\n{narrow}{ash}"),
            format!("{narrow}{ash}"),
            format!("{wide}| oak | | our mail |\n\n{narrow}{ash}"),
        ];
        assert!(!passes(texts.each_ref().map(String::as_str), &format!("{wide}{ash}")));
    }

    #[test]
    fn a_key_that_both_sections_have_does_not_make_them_one() {
        let flat = |host: &str| format!("```json\n{{\"host\":\"{host}\",\"role\":\"{host}s\"}}\n```\n");
        let laid_out = |host: &str, more: &str| {
            format!("```json\n{{\n  \"host\": \"{host}\",\n  \"role\": \"{host}s\"{more}\n}}\n```\n")
        };
        let (port, note) =
            (",\n  \"port\": \"high\"", |mail: String, news: String| format!("## Mail\n{mail}## News\n{news}"));
        let texts = [
            note(flat("oak"), laid_out("ash", "")),
            note(laid_out("oak", ""), flat("ash")),
            note(flat("oak"), laid_out("ash", port)),
        ];
        assert!(!passes(texts.each_ref().map(String::as_str), &note(laid_out("oak", port), flat("ash"))));
    }

    #[test]
    fn a_renamed_heading_or_a_moved_task_is_the_same_owner() {
        assert!(passes(
            ["## Todo\n- tea\n", "## Tasks\n- tea\n", "## Todo\n- tea\n- cake\n"],
            "## Tasks\n- tea\n- cake\n"
        ));
        let lanes = |todo: &str, done: &str| format!("## Todo\n{todo}## Done\n{done}");
        assert!(passes(
            [&lanes("- call Ann\n", ""), &lanes("", "- call Ann\n"), &lanes("- call Ann now\n", "")],
            &lanes("", "- call Ann now\n")
        ));
    }

    #[test]
    fn a_property_must_keep_what_either_side_added() {
        let texts = Three::new("tags: [a]", "tags: [a, b]", "tags: [a, c]");
        assert!(property_holds(texts, "tags:\n  - a\n  - b\n  - c"));
        assert!(!property_holds(texts, "tags: [a, c]") && !property_holds(texts, "tags: [a, b, c, d]"));
    }
}
