//! Decides which line of the ancestor each line of a side is, where the trace is not certain.

use foldhash::HashSet;

use crate::merge::body::{Body, Kind, Line};
use crate::merge::three::Side;
use crate::merge::trace::Versions;
use crate::text::likeness::Bag;

/// With more pairs of lines than this, none is sought that was both moved and edited.
const MAX_PAIRS: usize = 200_000;
/// A line with fewer words is found in others by chance.
const TELLING_WORDS: usize = 3;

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

/// The old lines that the other side has edited or filed, each with the line that this side seems to have made of it elsewhere.
///
/// That may be another line which is only like it, so the two edits are never merged. They are one conflict, where they
/// would otherwise be a deletion that nobody made and a second copy.
fn moved_and_edited(Versions { bodies, traces }: &Versions, side: Side) -> Vec<(usize, usize)> {
    let (base, own, other) = (&bodies.base, &bodies[side], side.other());
    let is_disputed = |old: &usize| {
        let (was, theirs) = (&base.lines[*old], traces[other].lines.heirs[*old].map(|it| &bodies[other].lines[it]));
        let is_filed = |is: &Line| {
            !traces[other].has_stayed[*old] && is.parent != was.parent.and_then(|it| traces[other].lines.heirs[it])
        };
        theirs.is_some_and(|is| is.key != was.key || is.marker.tick() != was.marker.tick() || is_filed(is))
            && traces[side].group_of(*old).is_none()
            && stands_alone(base, *old)
    };
    let disputed = Vec::from_iter((0..base.lines.len()).filter(is_disputed));
    if disputed.is_empty() || disputed.len() * (base.lines.len() + own.lines.len()) > MAX_PAIRS {
        return Vec::new();
    }
    let [old_words, new_words] =
        [base, own].map(|body| Vec::from_iter(body.lines.iter().map(|it| Bag::of(it.content()))));
    let is_form_of = |old: usize, new: usize| {
        let (old, new) = (&old_words[old], &new_words[new]);
        old.count() >= TELLING_WORDS && (old.nearly_equals(new) || (old.missing_from(new) == 0 && old.resembles(new)))
    };
    let is_new = |line: usize| {
        own.lines[line].tokens.clone().all(|it| traces[side].tokens.origins[it].is_none())
            && traces[side].lines.origins[line].is_none()
    };
    let with_its_form = |old: usize| {
        let line = only((0..own.lines.len()).filter(|&line| is_form_of(old, line)))?;
        only((0..base.lines.len()).filter(|&old| is_form_of(old, line)))?;
        (is_new(line) && stands_alone(own, line) && base.day_above(old) == own.day_above(line)).then_some((old, line))
    };
    disputed.into_iter().filter_map(with_its_form).collect()
}

fn only(mut lines: impl Iterator<Item = usize>) -> Option<usize> {
    lines.next().filter(|_| lines.next().is_none())
}

/// Whether a line is a whole item or paragraph.
fn stands_alone(body: &Body, line: usize) -> bool {
    let goes_on = |line: usize| line < body.lines.len() && body.is_wrapped(line);
    matches!(body.lines[line].kind, Kind::Item | Kind::Plain)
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
