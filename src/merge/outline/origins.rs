//! Decides which line of the ancestor each line of a side is, where the trace is not certain.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::merge::body::{Body, Kind};
use crate::merge::moves;
use crate::merge::three::Side;
use crate::merge::trace::Versions;

/// For each line of a side, the line of the ancestor that it is.
///
/// A line that only stands where an old one stood counts as that one only where this helps: against an edit of the old
/// line it makes a conflict, and a renamed heading keeps what is under it. Elsewhere it is a new line.
pub fn of_lines(versions: &Versions, side: Side) -> Vec<Option<usize>> {
    let Versions { bodies, traces } = versions;
    let (mut origins, other) = (traces[side].lines.origins.clone(), side.other());
    let added = traces[other].lines.free_new(0..bodies[other].lines.len());
    let added_by_other: HashSet<u64> = added.map(|line| bodies[other].lines[line].key).collect();
    for group in traces[side].groups.iter().filter(|group| group.is_rewritten && !group.is_reflowed()) {
        let (old, line) = (group.old.start, &bodies[side].lines[group.new.start]);
        let is_gone = traces[other].lines.heirs[old].is_none();
        let has_moved = line.kind == Kind::Item && !traces[other].has_stayed[old];
        if is_gone || (has_moved && bodies.base.family(old).len() == 1) || added_by_other.contains(&line.key) {
            origins[group.new.start] = None;
        }
    }
    for (old, line) in moved_and_edited(versions, side) {
        origins[line] = Some(old).filter(|_| !added_by_other.contains(&bodies[side].lines[line].key));
    }
    origins
}

/// The old lines that the other side has edited, deleted, filed or written under, each with the line that this side seems to have
/// made of it elsewhere.
///
/// That may be another line which is only like it, so the two are never merged. They are one conflict, where they would
/// otherwise be a deletion that nobody made and a second copy, or a deleted line that is back.
fn moved_and_edited(versions: &Versions, side: Side) -> Vec<(usize, usize)> {
    let (Versions { bodies, traces }, other) = (versions, side.other());
    let (base, own, theirs) = (&bodies.base, &bodies[side], &bodies[other]);
    let is_disputed = |&old: &usize| {
        let Some(heir) = traces[other].lines.heirs[old] else { return traces[other].group_of(old).is_none() };
        let (was, is) = (&base.lines[old], &theirs.lines[heir]);
        let is_edited = is.key != was.key || is.marker.tick() != was.marker.tick();
        let is_filed =
            !traces[other].has_stayed[old] && is.parent != was.parent.and_then(|it| traces[other].lines.heirs[it]);
        is_edited || is_filed || traces[other].lines.free_new(theirs.family(heir)).next().is_some()
    };
    let lost = (0..base.lines.len()).filter(|&old| traces[side].group_of(old).is_none() && stands_alone(base, old));
    let disputed = HashSet::from_iter(lost.filter(is_disputed));
    if disputed.is_empty() {
        return Vec::new();
    }
    // Only where all that is known of the old line went to one line, and that has nothing of any other.
    let moves = BTreeSet::from_iter(moves::likely(versions, side).into_iter().map(|it| (it.from, it.to)));
    let (mut ends, mut starts) = (HashMap::<usize, usize>::default(), HashMap::<usize, usize>::default());
    for (from, to) in &moves {
        *ends.entry(*from).or_default() += 1;
        *starts.entry(*to).or_default() += 1;
    }
    let is_new = |line: usize| {
        traces[side].lines.origins[line].is_none()
            && own.lines[line].tokens.clone().all(|token| traces[side].tokens.origins[token].is_none())
    };
    let is_one_line = |&(from, to): &(usize, usize)| {
        disputed.contains(&from) && (ends[&from], starts[&to]) == (1, 1) && is_new(to) && stands_alone(own, to)
    };
    moves.into_iter().filter(is_one_line).collect()
}

/// Whether a line is a whole item, paragraph or heading.
fn stands_alone(body: &Body, line: usize) -> bool {
    let goes_on = |line: usize| line < body.lines.len() && body.is_wrapped(line);
    matches!(body.lines[line].kind, Kind::Item | Kind::Plain | Kind::Heading(_))
        && !body.lines[line].is_code
        && !goes_on(line)
        && !goes_on(line + 1)
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merged};

    const TASK: &str = "- [ ] Ask the bank about our loan\n";

    #[test]
    fn a_line_that_one_side_moved_and_both_edited_is_one_conflict() {
        let lanes = |todo: &str, done: &str| format!("## Todo\n{todo}- [ ] Mop\n## Done\n- [x] Dust\n{done}");
        let (done, edited) = (TASK.replace("[ ]", "[x]").replace('\n', " ✅ 2026-03-04\n"), TASK.replace("our", "a"));
        let [both, one, other] = [&[&*done, &edited].concat(), &done, &edited].map(|done| lanes("", done));
        lists([&lanes(TASK, ""), &one, &lanes(&edited, "")], &both, &[&one, &other]);
    }

    #[test]
    fn so_is_a_short_one_that_has_only_one_pair_of_its_words_left() {
        let [task, moved, edited] =
            ["Ask Tom for two new keys", "Ask Tom about two old keys", "Ask Tom for two new locks"]
                .map(|task| format!("- {task}\n"));
        let list = |first: &str, last: &str| format!("{first}- mop all our stairs\n- dust each shelf\n{last}");
        let [both, one, other] = [&[&*moved, &edited].concat(), &moved, &edited].map(|last| list("", last));
        lists([&list(&task, ""), &one, &list(&edited, "")], &both, &[&one, &other]);
    }

    #[test]
    fn a_line_that_both_sides_filed_and_one_edited_is_one_conflict() {
        let lanes = |todo: &str, done: &str| format!("## Todo\n{todo}- [ ] Mop\n## Done\n- [x] Dust\n{done}");
        let edited = TASK.replace("our", "a");
        let [both, one, other] = [&[&*edited, TASK].concat(), &edited, TASK].map(|done| lanes("", done));
        lists([&lanes(TASK, ""), &one, &other], &both, &[&one, &other]);
    }

    #[test]
    fn a_new_line_in_the_place_of_one_that_was_moved_and_edited_is_no_form_of_it() {
        let (moved, edited) = (TASK.replace("loan", "loan today"), TASK.replace("Ask", "Call"));
        let list = |first: &str, last: &str| format!("{first}- [ ] Mop\n- [ ] Dust\n{last}");
        let [both, one, other] =
            [&[&*moved, &edited].concat(), &moved, &edited].map(|first| list(first, "- [ ] Rake\n"));
        lists([&list("", TASK), &one, &list("", &edited)], &both, &[&one, &other]);
    }

    #[test]
    fn a_new_child_goes_along_with_either_form_of_its_parent() {
        let (edited, child) = (TASK.replace("our", "a"), "\t- by noon\n");
        let list = |first: &str, last: &str| format!("{first}- [ ] Mop\n- [ ] Dust\n{last}");
        let [both, one, other] =
            [&[&*edited, TASK].concat(), &edited, TASK].map(|last| list("", &[last, child].concat()));
        lists([&list(TASK, ""), &list("", &edited), &list(&[TASK, child].concat(), "")], &both, &[&one, &other]);
    }

    #[test]
    fn a_line_that_one_side_moved_and_edited_is_listed_against_its_deletion() {
        for line in [TASK, "## Ask the bank about our loan\n"] {
            let list = |first: &str, last: &str| format!("{first}- [ ] Mop\n- [ ] Dust\n{last}");
            let (moved, deleted) = (list("", &line.replace("our", "a")), list("", ""));
            lists([&list(line, ""), &moved, &deleted], &moved, &[&moved, &deleted]);
        }
    }

    #[test]
    fn so_is_a_line_that_has_words_in_common_with_one_that_stayed() {
        let note =
            |first: &str, last: &str| format!("Notes from Craft stay whole.\n\n{first}Open the app.\n\n{last}Wait.\n");
        let (moved, deleted) = (note("", "## Export your files from Craft\n\n"), note("", ""));
        let both = note("", "## Export your files from Craft\n\nOpen the app.\n\n");
        lists([&note("## Export your data from Craft\n\n", ""), &moved, &deleted], &both, &[&moved, &deleted]);
    }

    #[test]
    fn a_tick_does_not_pass_to_a_like_line_elsewhere() {
        for [first, second] in [["Todo", "Later"], ["Monday", "Tuesday"]] {
            let note = |above: &str, below: &str| format!("## {first}\n{above}- Mop\n## {second}\n- Dust\n{below}");
            let (ticked, like) = (TASK.replace("[ ]", "[x]"), TASK.replace("our", "my"));
            let merged = merged([&note(TASK, ""), &note("", &like), &note(&ticked, "")]);
            let kept = if first == "Todo" { note("", &[&*like, &ticked].concat()) } else { note(&ticked, &like) };
            assert_eq!((merged.text, merged.conflicts.is_empty()), (kept, false));
        }
    }
}
