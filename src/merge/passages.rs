//! Merges the passages that a side has rewrapped, split or joined. Afterwards each line is one line in all three texts.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashSet;

use super::body::Body;
use super::rewrite::Rewrite;
use super::three::{Side, Sides, Three};
use super::trace::{Group, Trace, Versions};
use super::words::{Excerpt, merge_words};
use crate::conflict::{Conflict, ConflictKind};

/// Where a passage of the ancestor is in a side.
enum Whereabouts {
    At(Range<usize>),
    Deleted,
    /// Its lines were reordered, or parted by others that moved there.
    Scattered,
}

pub fn merge_reflowed(versions: &Versions, rewrite: &mut Rewrite) {
    let Versions { bodies, traces } = versions;
    let is_old = Sides::new(|side| {
        let mut is_old = vec![false; bodies[side].lines.len()];
        let groups = traces[side].groups.iter().filter(|group| !is_only_moved(versions, side, group));
        groups.for_each(|group| is_old[group.new.clone()].fill(true));
        is_old
    });
    // A passage goes before the lines that were moved into it, whose own rewrap is then a part of it.
    let mut passages = reflowed_passages(traces);
    let is_moved = |passage: &Range<usize>| {
        Side::BOTH
            .iter()
            .any(|&side| traces[side].group_of(passage.start).is_some_and(|it| is_only_moved(versions, side, it)))
    };
    passages.sort_by_key(is_moved);
    for passage in passages {
        match Side::BOTH.map(|side| whereabouts(&traces[side], &is_old[side], passage.clone())) {
            [Whereabouts::At(earlier), Whereabouts::At(later)] => {
                let lines = Sides { earlier, later }.with_base(passage);
                let excerpts = bodies.as_ref().zip(lines.clone()).map(|(body, lines)| Excerpt::of_lines(body, lines));
                match merge_words(versions, &excerpts) {
                    Some(text) => rewrite.settle(bodies, &lines, &text),
                    None if is_cut_alike(&excerpts) && is_quoted_alike(bodies, &lines) => {
                        rewrite.show_both(bodies, &lines)
                    }
                    // One version has half of a sentence that was moved there, or belongs to a callout's first
                    // line. The check sets all of that apart.
                    None => {}
                }
            }
            [Whereabouts::At(lines), Whereabouts::Deleted] => {
                take_back_shape(versions, passage, Side::Earlier, lines, rewrite)
            }
            [Whereabouts::Deleted, Whereabouts::At(lines)] => {
                take_back_shape(versions, passage, Side::Later, lines, rewrite)
            }
            // The lines are merged one by one, and the check decides whether that will do.
            _ => {}
        }
    }
}

/// Whether both sides' versions start a sentence or both do not, and the same for where they end.
fn is_cut_alike(excerpts: &Three<Excerpt>) -> bool {
    let edges = |it: &Excerpt| [it.tokens.start, it.tokens.end].map(|token| it.body.starts_sentence(token));
    edges(&excerpts.earlier) == edges(&excerpts.later)
}

fn is_quoted_alike(bodies: &Three<Body>, lines: &Three<Range<usize>>) -> bool {
    let depth = |side: Side| bodies[side].lines[lines[side].start].marker.quotes();
    depth(Side::Earlier) == depth(Side::Later)
}

/// A line that one side moved, and perhaps rewrapped, and the other left as it was. In the midst of a passage it is as good
/// as newly typed there.
fn is_only_moved(Versions { bodies, traces }: &Versions, side: Side, group: &Group) -> bool {
    let (line, other) = (group.old.start, side.other());
    let is_untouched = |theirs: &Group| {
        let parent = bodies.base.lines[line].parent;
        let is_under_same_parent = parent
            .and_then(|it| traces[other].lines.heirs[it])
            .is_some_and(|it| Some(it) == bodies[other].lines[theirs.new.start].parent);
        (theirs.has_stayed || is_under_same_parent && parent.is_some_and(|it| !traces[other].has_stayed[it]))
            && !theirs.is_reflowed()
            && bodies[other].lines[theirs.new.start].key == bodies.base.lines[line].key
    };
    !group.has_stayed
        && group.old.len() == 1
        && traces[other].groups_in(line..line + 1).first().is_some_and(is_untouched)
}

/// The ancestor's lines that are listed as deleted by a side which has only reflowed them. That comes of a scattered passage.
pub fn falsely_deleted(
    Versions { bodies, traces }: &Versions,
    conflicts: &[Conflict<Side>],
) -> Option<Three<Vec<usize>>> {
    let mut base = Vec::new();
    for side in Side::BOTH {
        let deletions = conflicts.iter().filter(|it| it.kind == ConflictKind::Deleted && it.versions[1].by == side);
        let deleted: HashSet<&str> =
            deletions.flat_map(|it| it.was.lines().filter(|line| !it.versions[1].text.contains(line))).collect();
        let reflowed = traces[side].groups.iter().filter(|group| group.is_reflowed() && !group.is_rewritten);
        let has_heirs = |line: &usize| {
            bodies.base.lines[*line].tokens.clone().any(|token| traces[side].tokens.heirs[token].is_some())
        };
        let lines =
            reflowed.flat_map(|group| group.old.clone()).filter(|&line| deleted.contains(bodies.base.lines[line].text));
        base.extend(lines.filter(has_heirs));
    }
    base.sort_unstable();
    (!base.is_empty()).then(|| Three { base, ..Three::default() })
}

/// The ancestor's lines that one side deleted, and that stand unlisted as the other reflowed and edited them. To the
/// outline those are new lines, and counting shows nothing if each of their words stands twice in the note.
pub fn brought_back(versions: &Versions, merged: &Body, conflicts: &[Conflict<Side>]) -> Option<Three<Vec<usize>>> {
    let Versions { bodies, traces } = versions;
    let unlisted = LazyCell::new(|| {
        let listed = HashSet::from_iter(merged.lines_in(conflicts).concat());
        HashSet::from_iter((0..merged.lines.len()).filter(|at| !listed.contains(at)).map(|at| merged.lines[at].key))
    });
    let mut base = Vec::new();
    for (side, deleter) in Side::BOTH.map(|side| (side, side.other())) {
        let in_deleter = LazyCell::new(|| bodies[deleter].line_counts());
        let moved = HashSet::from_iter(traces[deleter].moved_words.iter().flat_map(|words| words.old.clone()));
        let is_deleted = |group: &&Group| {
            traces[deleter].groups_in(group.old.clone()).is_empty()
                && !bodies.base.tokens_of(group.old.clone()).any(|token| moved.contains(&token))
        };
        let stands = |group: &&Group| {
            let mut keys = bodies[side].lines[group.new.clone()].iter().map(|line| line.key);
            keys.all(|key| unlisted.contains(&key) && !in_deleter.contains_key(&key))
        };
        let reflowed = traces[side].groups.iter().filter(|group| group.is_reflowed() && !group.is_rewritten);
        base.extend(reflowed.filter(is_deleted).filter(stands).flat_map(|group| group.old.clone()));
    }
    base.sort_unstable();
    (!base.is_empty()).then(|| Three { base, ..Three::default() })
}

/// The ancestor's lines that either side reflowed, joined where they overlap.
fn reflowed_passages(traces: &Sides<Trace>) -> Vec<Range<usize>> {
    let groups = traces.earlier.groups.iter().chain(&traces.later.groups);
    let mut reflowed = Vec::from_iter(groups.filter(|group| group.is_reflowed()).map(|group| group.old.clone()));
    reflowed.sort_unstable_by_key(|lines| lines.start);
    reflowed.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    reflowed
}

fn whereabouts(trace: &Trace, is_old: &[bool], passage: Range<usize>) -> Whereabouts {
    let groups = trace.groups_in(passage);
    let Some((first, last)) = groups.first().zip(groups.last()) else { return Whereabouts::Deleted };
    let follow_each_other = groups
        .windows(2)
        .all(|pair| is_old.get(pair[0].new.end..pair[1].new.start).is_some_and(|between| !between.contains(&true)));
    if follow_each_other { Whereabouts::At(first.new.start..last.new.end) } else { Whereabouts::Scattered }
}

/// A side that only changed the shape of what the other deleted has made no edit of it.
fn take_back_shape(versions: &Versions, passage: Range<usize>, side: Side, lines: Range<usize>, rewrite: &mut Rewrite) {
    let bodies = &versions.bodies;
    let (was, is) = (Excerpt::of_lines(&bodies.base, passage.clone()), Excerpt::of_lines(&bodies[side], lines.clone()));
    let ticks = [(&bodies.base, passage), (&bodies[side], lines)]
        .map(|(body, lines)| Vec::from_iter(body.lines[lines].iter().filter_map(|line| line.marker.tick())));
    if was.says_the_same(&is) && ticks[0] == ticks[1] {
        rewrite.put(Sides::default().with_base(Some((was.bytes, is.text().to_owned()))));
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges, shows_both};

    const FERRY: &str = "The ferry leaves the pier at nine. Tickets are sold on board. Dogs travel free.\n";

    #[test]
    fn an_edit_follows_its_words_into_any_shape() {
        for shaped in [
            "The ferry leaves the\npier at nine. Tickets are sold\non board. Dogs travel free.\n",
            "The ferry leaves the pier at nine.\n\nTickets are sold on board. Dogs travel free.\n",
            "- The ferry leaves the pier at nine.\n- Tickets are sold on board.\n- Dogs travel free.\n",
            "> [!note]\n> The ferry leaves the pier at nine. Tickets are sold on board. Dogs travel free.\n",
        ] {
            for (old, new) in
                [("Tickets", "Seats"), ("Dogs", "Small dogs"), ("travel free", "travel"), ("nine", "nine sharp")]
            {
                merges([FERRY, shaped, &FERRY.replace(old, new)], &shaped.replace(old, new));
                merges([shaped, FERRY, &shaped.replace(old, new)], &FERRY.replace(old, new));
            }
        }
    }

    #[test]
    fn a_deleted_sentence_takes_its_new_bullet_along() {
        let bullets = "- The ferry leaves the pier at nine.\n- Tickets are sold on board.\n- Dogs travel free.\n";
        for sentence in ["The ferry leaves the pier at nine.", "Tickets are sold on board.", "Dogs travel free."] {
            let shortened = FERRY.replace(&format!("{sentence} "), "").replace(&format!(" {sentence}"), "");
            merges([FERRY, bullets, &shortened], &bullets.replace(&format!("- {sentence}\n"), ""));
        }
    }

    #[test]
    fn where_both_wrap_anew_only_one_side_breaks_the_lines() {
        let texts = ["aa bb cc dd\nee ff gg hh\n", "xx aa bb cc\ndd ee ff gg hh\n", "aa bb cc dd ee\nff gg hh yy\n"];
        let merged = crate::merge::examples::merged(texts);
        assert_eq!(merged.text, "xx aa bb cc\ndd ee ff gg hh yy\n");
    }

    #[test]
    fn a_full_stop_does_not_start_a_line_when_the_word_before_it_is_deleted() {
        let texts = ["aa bb cc\ndd. Ee ff\ngg hh.\n", "aa bb cc\ndd. Ee xx\nff gg hh.\n", "aa bb cc.\nEe ff gg\nhh.\n"];
        assert_eq!(crate::merge::examples::merged(texts).text, "aa bb cc. Ee xx\nff gg hh.\n");
    }

    #[test]
    fn a_line_that_was_moved_into_a_paragraph_keeps_its_place_in_a_rewrap() {
        let base = "The ferry leaves at nine.\nDogs travel free.\n\n## Notes\n\nBring cash along.\nTickets are sold on board.\n";
        let moved = "The ferry leaves at nine.\nTickets are sold on board.\nDogs travel free.\n\n## Notes\n\nBring cash along.\n";
        let wrapped = base.replace(" at nine.\nDogs", "\nat nine. Dogs");
        let merged = crate::merge::examples::merged([base, moved, &wrapped]);
        assert!(
            merged.text.split_whitespace().eq(moved.split_whitespace()) && merged.conflicts.is_empty(),
            "{}",
            merged.text
        );
    }

    #[test]
    fn a_new_first_word_of_a_sentence_does_not_leave_with_the_line_that_it_ends() {
        let [ferry, dogs] = ["- The ferry leaves at nine.\n", "- dogs travel for free.\n"];
        let wrapped = "The ferry leaves\nat nine. Small\ndogs travel for\nfree.\n";
        let merged = crate::merge::examples::merged([&[ferry, dogs].concat(), wrapped, &[dogs, ferry].concat()]);
        assert!(merged.text.contains("Small\ndogs"), "{}", merged.text);
    }

    #[test]
    fn a_rewrap_does_not_break_a_sentence_that_the_other_side_made_an_item() {
        let texts = [
            "Aa bb cc dd\nee. Ff gg\nhh ii.\n",
            "Aa bb cc dd\nee.\n\n- Ff gg hh ii.\n",
            "Aa bb cc dd\nee. Ff gg hh\nii.\n",
        ];
        merges(texts, texts[1]);
    }

    #[test]
    fn a_sentence_that_was_moved_into_a_disputed_passage_is_in_its_conflict_whole() {
        let note = |first: &str, last: &str| format!("## One\n\n{first}\n\n## Two\n\nBring some cash along.\n{last}");
        let base =
            note("The ferry leaves the pier\nat nine in the morning.", "\nDogs and cats travel for free on it.\n");
        let quoted = base.replace("The ferry leaves the pier\nat", "> [!note]\n> The ferry leaves the pier at");
        let joined =
            note("Dogs and cats travel for\nfree on it. The ferry\nleaves the pier at nine\nin the morning.", "");
        let merged = crate::merge::examples::merged([&base, &quoted, &joined]);
        let versions = Vec::from_iter(merged.conflicts.iter().flat_map(|conflict| &conflict.versions));
        assert!(
            !versions.is_empty() && versions.iter().all(|it| it.text.contains("Dogs") == it.text.contains("free")),
            "{versions:?}"
        );
    }

    #[test]
    fn a_sentence_that_was_moved_into_a_paragraph_does_not_land_inside_a_rewrapped_one() {
        let note = |text: &str, items: &str| {
            format!("The ferry leaves the pier\n{text}\nsold on board.\n\n## Notes\n\n- Bring cash.\n{items}")
        };
        let dogs = "- Dogs and cats travel for free on it.\n";
        let base = note("at nine.\nTickets for it are", dogs);
        let wrapped = note("at nine. Tickets\nfor it are", &dogs.replace("cats", "birds"));
        let moved = note("at nine.\nDogs and cats travel\nfor free on it.\nTickets for it are", "");
        let merged = crate::merge::examples::merged([&base, &wrapped, &moved]);
        assert_eq!(merged.text.matches("are\n").count(), merged.text.matches("are\nsold").count(), "{}", merged.text);
    }

    #[test]
    fn a_callouts_first_line_stays_with_the_version_that_it_was_written_for() {
        let callout = format!("> [!note]\n> {}", FERRY.replace("nine", "ten"));
        let list = format!("- {}", FERRY.replace(". ", ".\n- ").replace("nine", "six"));
        let merged = crate::merge::examples::merged([FERRY, &list, &callout]);
        let versions = Vec::from_iter(merged.conflicts[0].versions.iter().map(|it| it.text.clone() + "\n"));
        assert_eq!(versions, [list, callout]);
    }

    #[test]
    fn a_new_callout_is_not_left_above_a_rewrite_that_lacks_its_marks() {
        for (was, rewritten) in
            [("渡轮九点开船。", "大渡轮每天九点\n开船。"), ("It leaves at nine.", "Ask the\nharbour office.")]
        {
            let [base, callout, rewritten] =
                [was, &format!("> [!note]\n> {was}"), rewritten].map(|text| format!("## Ferry\n\n{text}\n\n## End\n"));
            let merged = crate::merge::examples::merged([&base, &callout, &rewritten]);
            assert!(!merged.conflicts.is_empty() && merged.text.contains("> [!note]\n> "), "{}", merged.text);
        }
    }

    #[test]
    fn what_was_only_rewrapped_is_deleted() {
        merges([&format!("Top\n\n{FERRY}"), &format!("Top\n\n{}", FERRY.replace(". ", ".\n")), "Top\n"], "Top\n");
    }

    #[test]
    fn what_was_rewrapped_and_edited_is_listed_against_its_deletion_though_it_has_each_word_twice() {
        let note = |text: &str| format!("Top\n\n{text}## End\n\nType it so to get a link.\n");
        let base = note("Type my best page so to get my best page.\n\n");
        let edited = note("Type my best page so to get\nmy best new page.\n\n");
        lists([&base, &edited, &note("")], &edited, &[&edited, &note("")]);
    }

    #[test]
    fn a_passage_whose_edits_touch_shows_whole_in_both_versions() {
        let texts = [FERRY, &FERRY.replace("nine. ", "ten.\n"), &FERRY.replace("nine", "eight")];
        shows_both(texts);
    }

    #[test]
    fn two_rewrites_of_one_paragraph_are_a_conflict() {
        shows_both(["Old words\nin two lines\n", "Something new\n", "Quite\nanother\nthing\n"]);
    }
}
