//! Times merges of large notes.

use std::time::Instant;

use super::record_merge;
use super::tests::save;
use crate::note::Document;

#[test]
#[ignore = "a benchmark; docs/performance.md has the command"]
fn benchmark_large_merges() {
    let prose = |salt: usize| -> String {
        let word =
            |line: usize, at: usize| format!("w{} ", (line * 31 + at * 7919 + salt * 104_729) % 5003 * (salt + 1));
        (0..16_000).map(|line| (0..10).map(|at| word(line, at)).collect::<String>() + "\n").collect()
    };
    let same = |count: usize| "- the same line\n".repeat(count);
    let table = |column: &str, cell: &str| {
        let rows = (0..5000).map(|row| format!("| row {row} | {cell} |{column}\n"));
        format!("| Name | Cell |{column}\n|-|-|{}\n", column.replace('c', "-")) + &rows.collect::<String>()
    };
    let footnotes = |first_label: usize| {
        let claims = (0..5000).map(|at| format!("Claim {at} is in the ledger.[^{}]\n\n", first_label + at));
        let sources = (0..5000).map(|at| format!("[^{}]: The ledger, page {at}.\n", first_label + at));
        String::from_iter(claims.chain(sources))
    };
    let every_line = |from: &str, to: &str| prose(0).replace(from, to);
    for (name, texts) in [
        ("1 MB rewritten on both sides", [prose(0), prose(1), prose(2)]),
        (
            "1 MB with every line edited on both sides",
            [
                prose(0).replace('\n', "and end\n"),
                every_line("\n", "and stop\n"),
                every_line("\n", "and end\n").replace("\nw", "\nnew w"),
            ],
        ),
        (
            "20,000 identical lines, edited on both sides",
            [same(20_000), same(9000) + "left\n" + &same(10_000), same(15_000) + "right\n" + &same(6000)],
        ),
        (
            "1 MB rewrapped on one side, and 300 of its lines edited on the other",
            [
                every_line("\n", "and end.\n\n"),
                every_line("\n", "\nand end.\n\n"),
                every_line("\n", "and end.\n\n").replacen("end.", "stop.", 300),
            ],
        ),
        (
            "A table of 5,000 rows: a new column, and a cell of each row edited",
            [table("", "a"), table(" c |", "a"), table("", "b")],
        ),
        (
            "5,000 footnotes renumbered on one side, and a word edited on the other",
            [footnotes(1), footnotes(2), footnotes(1).replacen("Claim", "Point", 1)],
        ),
        ("20,000 identical lines added on both sides", [String::new(), same(20_000), same(20_001)]),
        (
            "one line of 1 MB, edited on both sides",
            [
                prose(0).replace('\n', "x y "),
                format!("a {}", prose(0).replace('\n', "x y ")),
                prose(0).replace('\n', "x y ") + "z",
            ],
        ),
    ] {
        time_merge(name, &texts[0], [&texts[1..2], &texts[2..]]);
    }
    for (name, step) in [("every line", 1), ("every other line", 2)] {
        let linted = |word: &str| -> String {
            let line = |(at, line): (usize, &str)| format!("{line}{}\n", if at % step == 0 { word } else { "" });
            prose(0).lines().enumerate().map(line).collect()
        };
        let with_own_edit = format!("new {}", linted("and end"));
        let saves = [[linted("and end"), linted("and stop")], [with_own_edit.clone(), with_own_edit + "End.\n"]];
        time_merge(
            &format!("1 MB with {name} edited alike, and then again on one side"),
            &prose(0),
            [&saves[0], &saves[1]],
        );
    }
}

/// Each side is the texts that one device saved in turn.
fn time_merge(name: &str, base: &str, [earlier, later]: [&[String]; 2]) {
    let mut document = Document::new();
    let root = save(&mut document, &[], base);
    earlier.iter().fold(root, |head, text| save(&mut document, &[head], text));
    let started = Instant::now();
    later.iter().fold(root, |head, text| save(&mut document, &[head], text));
    let taken_in = started.elapsed();
    record_merge(&mut document).unwrap();
    let (merged, conflicts) = (document.text(), document.conflicts().len());
    assert!(merged.len() >= earlier[0].len().min(later[0].len()));
    let [take_in_ms, merge_ms] = [taken_in, started.elapsed() - taken_in].map(|time| time.as_millis());
    println!("| {name} | {take_in_ms} ms | {merge_ms} ms | {conflicts} |");
}
