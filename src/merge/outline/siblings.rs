//! Puts the lines under each parent in order.
//!
//! The lines that neither side moved are the frame. Each run of lines that a side wrote or moved hangs on that frame, or
//! on an old neighbour that the other side took away together with its paragraph or list.

use foldhash::{HashMap, HashSet};

use super::{MergedOutline, NodeId};
use crate::merge::body::{Kind, Line};
use crate::merge::pairing::{ChainLink, heaviest_chain};
use crate::merge::three::{Side, Sides};
use crate::text::diff;

/// In a longer list, crossed moves are left to the check.
const MAX_UNCROSSED: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Hook {
    Top,
    /// Where this line stood in the ancestor, just below it.
    BelowPlaceOf(NodeId),
    /// Beside this line, wherever it has gone.
    After(NodeId),
    Before(NodeId),
}

/// The children of one parent.
struct Siblings<'s, 'v, 'a> {
    outline: &'s MergedOutline<'v, 'a>,
    /// As each side has them.
    sequences: Sides<Vec<NodeId>>,
    /// For each line that a side wrote or moved, how many it moved along with it.
    placed: Sides<HashMap<NodeId, usize>>,
    /// For each line of the ancestor, its paragraph or list.
    blocks: &'s [usize],
    runs: HashMap<Hook, Sides<Vec<NodeId>>>,
}

impl MergedOutline<'_, '_> {
    /// For each node the nodes under it, and last those at the top. Deleted ones are among them.
    pub(super) fn children_in_order(&self) -> Vec<Vec<NodeId>> {
        let mut children = vec![Vec::new(); self.nodes.len() + 1];
        for (id, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.at.earlier.or(node.at.later).is_some())
        {
            children[node.parent.unwrap_or(self.nodes.len())].push(id);
        }
        let base = self.versions.bodies.base.lines.chunk_by(|_, line| line.is_tight);
        let blocks = Vec::from_iter(base.enumerate().flat_map(|(number, lines)| vec![number; lines.len()]));
        for siblings in children.iter_mut().filter(|siblings| siblings.len() > 1) {
            *siblings = Siblings::new(self, siblings, &blocks).in_order(siblings);
            // A line after a sub-heading would fall under that, and one after a closing mark outside it.
            siblings.sort_by_key(|&id| match self.any_line(id).kind {
                Kind::Delimiter => 0,
                Kind::Heading(_) => 2,
                Kind::Closer => 3,
                _ => 1,
            });
        }
        children
    }
}

impl<'s, 'v, 'a> Siblings<'s, 'v, 'a> {
    fn new(outline: &'s MergedOutline<'v, 'a>, members: &[NodeId], blocks: &'s [usize]) -> Self {
        let sequences = Sides::new(|side| {
            // Where a line stood under its old parent says nothing about its place under this one.
            let has_say = |id: &NodeId| {
                let node = &outline.nodes[*id];
                let Some(line) = node.at[side] else { return false };
                // The other side may have moved this parent above the line, while this side moved it away.
                let is_left_behind = node.parent != outline.parent_in(side, line)
                    && node.parent.is_some_and(|it| {
                        outline.is_old(it) && outline.nodes[it].at[side].is_some() && !outline.has_stayed[side][it]
                    });
                !outline.is_old(*id) || node.placed_by.map_or(!is_left_behind, |placer| placer == side)
            };
            let mut sequence = Vec::from_iter(members.iter().copied().filter(has_say));
            sequence.sort_by_key(|&id| outline.nodes[id].at[side]);
            sequence
        });
        let placed = Sides::new(|side| placed_lines(outline, side, &sequences[side]));
        Self { outline, sequences, placed, blocks, runs: HashMap::default() }
    }

    /// Of two sides that moved a line, the one that moved it by itself has the say: the other moved its whole list.
    fn placer(&self, id: NodeId) -> Option<Side> {
        let movers = Side::BOTH.into_iter().filter_map(|side| Some((self.placed[side].get(&id)?, side)));
        movers.min_by_key(|(company, _)| **company).map(|(_, side)| side)
    }

    fn in_order(mut self, members: &[NodeId]) -> Vec<NodeId> {
        let unmoved_blocks: HashSet<usize> =
            members.iter().filter(|&&id| self.placer(id).is_none()).map(|&id| self.blocks[id]).collect();
        self.hang(&Sides::new(|side| self.hooks(side, members, &unmoved_blocks)));
        let (mut order, mut written) = (Vec::new(), HashSet::default());
        self.write_hook(Hook::Top, &mut order, &mut written);
        for &id in members.iter().filter(|&&id| self.outline.is_old(id)) {
            if self.placer(id).is_none() {
                self.write_line(id, &mut order, &mut written);
            }
            self.write_hook(Hook::BelowPlaceOf(id), &mut order, &mut written);
        }
        // Two runs may hang on each other.
        members.iter().for_each(|&id| self.write_line(id, &mut order, &mut written));
        let has_moved_any = |side: &Side| self.placed[*side].values().any(|company| *company > 0);
        if Side::BOTH.iter().all(has_moved_any) && order.len() <= MAX_UNCROSSED {
            self.uncross(&mut order);
        }
        order
    }

    /// Two moves that cross, or two readings of one move, can swap lines that both sides have in one order. Each such
    /// line waits for those that both put before it.
    fn uncross(&self, order: &mut [NodeId]) {
        let comes_before = |one: NodeId, other: NodeId| {
            let [one, other] = [one, other].map(|id| self.outline.nodes[id].at);
            Side::BOTH.iter().all(|&side| one[side].zip(other[side]).is_some_and(|(one, other)| one < other))
        };
        for next in 0..order.len() {
            let waiting = &mut order[next..];
            let first = waiting.iter().position(|&id| !waiting.iter().any(|&other| comes_before(other, id)));
            waiting[..=first.unwrap_or(0)].rotate_right(1);
        }
    }

    /// Where a side would hang each line that it wrote or moved.
    fn hooks(&self, side: Side, members: &[NodeId], unmoved_blocks: &HashSet<usize>) -> Vec<(NodeId, Hook)> {
        let (outline, other) = (self.outline, side.other());
        let is_tight = |id: NodeId| outline.lines_of(id)[side].is_some_and(|line| line.is_tight);
        let is_placed = |id: &NodeId| self.placed[side].contains_key(id);
        let frame_in_other =
            self.sequences[other].iter().filter(|id| outline.nodes[**id].at[side].is_some() && !is_placed(id));
        let next_in_other: HashMap<&NodeId, &NodeId> = frame_in_other.clone().zip(frame_in_other.skip(1)).collect();
        let was_taken = |id: &NodeId| self.placer(*id) == Some(other);
        let left_with_block = |id: &NodeId| was_taken(id) && !unmoved_blocks.contains(&self.blocks[*id]);
        // A new line in the place of a deleted one may be that one, rewritten. It keeps its place among the other side's.
        let deleted_after = |above: Option<NodeId>| {
            let next = *members.get(members.partition_point(|&id| Some(id) <= above))?;
            (outline.is_old(next) && outline.nodes[next].at[side].is_none() && self.placer(next).is_none())
                .then_some(next)
        };

        let new_parents = self.new_parents_of_old_lines(side, members);
        let (sequence, mut start, mut hung) = (&self.sequences[side], 0usize, Vec::new());
        for run in sequence.chunk_by(|one, next| is_placed(one) && is_placed(next)) {
            let (above, below) =
                (start.checked_sub(1).map(|at: usize| sequence[at]), sequence.get(start + run.len()).copied());
            start += run.len();
            let went_together = above.zip(below).is_some_and(|(above, below)| {
                was_taken(&above) && was_taken(&below) && next_in_other.get(&above) == Some(&&below)
            });
            let paragraphs = Vec::from_iter(run.chunk_by(|_, next| is_tight(*next)).filter(|_| is_placed(&run[0])));
            for (at, paragraph) in paragraphs.iter().enumerate() {
                let clings_above = at == 0 && is_tight(paragraph[0]);
                let clings_below = at + 1 == paragraphs.len() && below.is_some_and(is_tight);
                let hook = match (above, below) {
                    (Some(above), _) if went_together || (clings_above && left_with_block(&above)) => {
                        Hook::After(above)
                    }
                    (_, Some(below))
                        if clings_below && !(clings_above && above.is_some()) && left_with_block(&below) =>
                    {
                        Hook::Before(below)
                    }
                    (above, _)
                        if !outline.is_old(run[0])
                            && let Some(deleted) = deleted_after(above) =>
                    {
                        Hook::Before(deleted)
                    }
                    (above, _) => above.map_or(Hook::Top, Hook::BelowPlaceOf),
                };
                let gap = [above, below].map(|id| outline.nodes[id?].at[side]);
                let beside_new_parent = |id: NodeId| hook_beside(&new_parents, gap, outline.nodes[id].at[side]?);
                hung.extend(paragraph.iter().map(|&id| (id, beside_new_parent(id).unwrap_or(hook))));
            }
        }
        hung
    }

    /// The bullets and marks that the other side has put around old lines where they stood. Each comes with the first of
    /// those lines in this side, and in that order.
    fn new_parents_of_old_lines(&self, side: Side, members: &[NodeId]) -> Vec<(usize, NodeId)> {
        let (outline, other) = (self.outline, side.other());
        let has_stayed =
            |id: &NodeId| outline.is_old(*id) && Side::BOTH.iter().all(|&side| outline.has_stayed[side][*id]);
        let with_first_old_line = |&id: &NodeId| {
            let at = outline.nodes[id].at;
            let is_theirs = !outline.is_old(id) && at[side].is_none() && !outline.any_line(id).kind.is_heading();
            let family = outline.versions.bodies[other].family(at[other].filter(|_| is_theirs)?);
            let first = family.map(|line| outline.node_of[other][line]).find(has_stayed)?;
            Some((outline.nodes[first].at[side]?, id))
        };
        let mut parents = Vec::from_iter(members.iter().filter_map(with_first_old_line));
        parents.sort_unstable();
        parents
    }

    /// A line that the sides put in different places stands where its placer did, or the earlier side if it is new.
    /// One that they put in one place is in both runs, and so keeps what each has before and after it.
    fn hang(&mut self, hooks: &Sides<Vec<(NodeId, Hook)>>) {
        let mut chosen = HashMap::default();
        for side in Side::BOTH {
            let has_say = |(id, _): &&(NodeId, Hook)| !self.outline.is_old(*id) || self.placer(*id) == Some(side);
            hooks[side].iter().filter(has_say).for_each(|(id, hook)| _ = chosen.entry(*id).or_insert(*hook));
        }
        for side in Side::BOTH {
            for (id, hook) in hooks[side].iter().filter(|(id, hook)| chosen.get(id) == Some(hook)) {
                self.runs.entry(*hook).or_default()[side].push(*id);
            }
        }
    }

    fn write_line(&self, id: NodeId, order: &mut Vec<NodeId>, written: &mut HashSet<NodeId>) {
        if written.insert(id) {
            self.write_hook(Hook::Before(id), order, written);
            order.push(id);
            self.write_hook(Hook::After(id), order, written);
        }
    }

    fn write_hook(&self, hook: Hook, order: &mut Vec<NodeId>, written: &mut HashSet<NodeId>) {
        let Some(runs) = self.runs.get(&hook) else { return };
        let (mut lines, mut done) = (Vec::new(), 0);
        for hunk in diff::hunks(&runs.earlier, &runs.later) {
            lines.extend(&runs.earlier[done..hunk.old.start]);
            done = hunk.old.end;
            lines.extend(self.interleaved(Sides { earlier: &runs.earlier[hunk.old], later: &runs.later[hunk.new] }));
        }
        lines.iter().chain(&runs.earlier[done..]).for_each(|&id| self.write_line(id, order, written));
    }

    /// Two runs in one gap. Each stays whole, unless its headings were put at different depths among the old lines.
    fn interleaved(&self, runs: Sides<&[NodeId]>) -> Vec<NodeId> {
        let mut parts = Vec::new();
        for side in Side::BOTH {
            let depth = |id: &NodeId| {
                let line = self.outline.nodes[*id].at[side].filter(|_| self.outline.any_line(*id).kind.is_heading());
                line.map(|line| self.outline.depth_in_text[side][line])
            };
            let own = runs[side].chunk_by(|one, next| depth(one) == depth(next));
            parts.extend(
                own.map(|part| ((depth(&part[0]), self.heads_old_lines(side, part), self.rank(side, part)), part)),
            );
        }
        parts.sort_by_key(|(order, _)| *order);
        parts.into_iter().flat_map(|(_, part)| part).copied().collect()
    }

    /// Of two new headings in one place, the one that has got the old lines below them must be the lower.
    fn heads_old_lines(&self, side: Side, run: &[NodeId]) -> bool {
        let (outline, id) = (self.outline, run[run.len() - 1]);
        let heading =
            outline.nodes[id].at[side].filter(|_| !outline.is_old(id) && outline.any_line(id).kind.is_heading());
        let mut lines = heading.into_iter().flat_map(|line| outline.versions.bodies[side].family(line));
        lines.any(|line| {
            let child = outline.node_of[side][line];
            outline.is_old(child) && outline.nodes[child].parent == Some(id) && outline.nodes[child].placed_by.is_none()
        })
    }

    /// Lines that go on with the block above come first, and those that start a section or lead into the block below come last.
    fn rank(&self, side: Side, run: &[NodeId]) -> impl Ord + Copy + use<> {
        let body = &self.outline.versions.bodies[side];
        let [first, last] = [run[0], run[run.len() - 1]].map(|id| self.outline.nodes[id].at[side].unwrap_or_default());
        let leads_in =
            body.lines.get(body.family(last).end).is_some_and(|next| next.is_tight && !next.kind.is_heading());
        let mut own_lines = run.iter().filter_map(|&id| self.outline.nodes[id].at[side]);
        let starts_section = own_lines.any(|line| body.starts_section(line));
        let is_item = |line: &Line| line.kind == Kind::Item;
        let (above, first, is_old) = (body.lines[..first].last(), &body.lines[first], self.outline.is_old(run[0]));
        let goes_on = first.is_tight || (!is_old && is_item(first) && above.is_some_and(is_item));
        (first.kind != Kind::Tag, starts_section, !first.is_tight, !goes_on, leads_in && !goes_on, is_old)
    }
}

/// A line that stood beside old ones stands on the same hand of their new parent. `gap` is the frame above and below it.
fn hook_beside(new_parents: &[(usize, NodeId)], [above, below]: [Option<usize>; 2], line: usize) -> Option<Hook> {
    let (higher, lower) = new_parents.split_at(new_parents.partition_point(|(first, _)| *first < line));
    let after = higher.last().filter(|(first, _)| above.is_none_or(|above| above < *first));
    let before = lower.first().filter(|(first, _)| below.is_none_or(|below| *first < below));
    after.map(|(_, parent)| Hook::After(*parent)).or(before.map(|(_, parent)| Hook::Before(*parent)))
}

/// The lines of a sequence that are new or out of their old order, each with the length of its run.
fn placed_lines(outline: &MergedOutline, side: Side, sequence: &[NodeId]) -> HashMap<NodeId, usize> {
    let was_here = |id: &NodeId| outline.is_old(*id) && outline.nodes[*id].placed_by.is_none();
    let old = Vec::from_iter(sequence.iter().copied().filter(was_here));
    let links = Vec::from_iter(
        old.iter().map(|&id| ChainLink { position: id, weight: 2 + usize::from(outline.has_stayed[side][id]) }),
    );
    let moved = Vec::from_iter(old.iter().zip(heaviest_chain(&links)).filter(|(_, stayed)| !stayed).map(|(id, _)| *id));
    let body = &outline.versions.bodies;
    let went_together = |one: &NodeId, next: &NodeId| body.base.family(*one).end == *next;
    let moved = moved.chunk_by(went_together).flat_map(|run| run.iter().map(|&id| (id, run.len())));
    moved.chain(sequence.iter().filter(|id| !was_here(id)).map(|&id| (id, 0))).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::merges;

    #[test]
    fn a_new_item_stays_above_one_that_was_rewritten_below_a_deleted_one() {
        let [dust, mop, rewritten] = ["- dust the top shelf\n", "- mop both front rooms\n", "- mop our new hall\n"];
        let texts = [format!("{dust}{mop}"), rewritten.into(), format!("{dust}- cook\n{mop}")];
        merges(texts.each_ref().map(String::as_str), &format!("- cook\n{rewritten}"));
    }

    #[test]
    fn of_two_headings_in_one_place_the_lower_has_the_old_lines() {
        let note = |top: &str, end: &str| format!("# Day\nTo do\n{top}- dust\n- mop\n{end}");
        let [soon, late] = ["\n## Soon\n- shop\n", "## Late\n- cook\n"];
        let merged = crate::merge::examples::merged([&note("", ""), &note(soon, "- rake\n"), &note(late, "")]);
        assert!(merged.text.ends_with("- dust\n- mop\n- rake\n") && merged.conflicts.is_empty(), "{}", merged.text);
    }

    #[test]
    fn a_new_item_stays_below_one_that_both_sides_moved_alike() {
        let moved = "- dust\n- rake\n- shop\n- mop\n";
        let added = format!("{moved}- cook\n");
        merges(["- dust\n- mop\n- rake\n- shop\n", moved, &added], &added);
        merges(["- dust\n- mop\n- rake\n- shop\n", &added, moved], &added);
    }

    #[test]
    fn runs_in_one_gap_stay_whole_and_the_earlier_comes_first() {
        merges(["- a\n", "- a\n- one\n- two\n", "- a\n- six\n- ten\n"], "- a\n- one\n- two\n- six\n- ten\n");
    }

    #[test]
    fn a_line_that_goes_on_with_a_paragraph_comes_before_a_new_paragraph() {
        merges(["Old\n", "Old\n\nNew one\n", "Old\ngoes on\n"], "Old\ngoes on\n\nNew one\n");
    }

    #[test]
    fn an_item_that_goes_on_with_a_loose_list_comes_before_a_new_paragraph() {
        let [list, next, item] = ["- tea\n\n- oats\n", "\nNever get these.\n\n- jam\n", "\n- rye\n"];
        merges([list, &[list, next].concat(), &[list, item].concat()], &[list, item, next].concat());
    }

    #[test]
    fn a_new_item_goes_along_with_its_whole_list_but_not_with_one_item() {
        let texts = [
            "- a\n- b\n\nOne\n\nTwo\n\nSix\n",
            "One\n\nTwo\n\nSix\n\n- a\n- b\n",
            "- a\n- b\n- c\n\nOne\n\nTwo\n\nSix\n",
        ];
        merges(texts, "One\n\nTwo\n\nSix\n\n- a\n- b\n- c\n");
        merges(["- a\n- b\n- c\n", "- b\n- c\n- a\n", "- a\n- new\n- b\n- c\n"], "- new\n- b\n- c\n- a\n");
    }

    #[test]
    fn a_paragraph_that_gained_a_moved_item_goes_with_its_section_whole() {
        let note = |sections: [&str; 3]| sections.map(|it| format!("## {it}\n\n")).concat() + "## End\n";
        let (trips, fares) = (
            "Trips\n\nOne is long.\n\nTwo is short.\n\nSix is dull.",
            "Fares\n\nAll tickets are sold\non board for cash.",
        );
        let list = "List\n\n1. The ferry leaves at nine from the old pier.\n2. Dogs travel free.";
        let joined = "Fares\n\nThe ferry leaves at nine\nfrom the old pier.\nAll tickets are sold\non board for cash.";
        let rest = "List\n\n1. Dogs travel free.";
        merges(
            [&note([trips, list, fares]), &note([trips, rest, joined]), &note([fares, trips, list])],
            &note([joined, trips, rest]),
        );
    }

    #[test]
    fn a_line_in_the_place_of_a_deleted_one_stays_below_what_was_put_above_that() {
        merges(
            ["- a\n- old\n", "- a\n- [ ] call Ann\n- buy tea\n", "- a\n- new\n- old\n"],
            "- a\n- new\n- [ ] call Ann\n- buy tea\n",
        );
    }

    #[test]
    fn a_new_line_stays_below_an_edited_one_that_has_got_a_look_alike_above_it() {
        let (base, edited) =
            ("- Ann buys milk for the shop\n", "- Bob buys milk for the shop\n- Ann sells milk for the shop\n");
        merges([base, edited, &format!("{base}- call Tom\n")], &format!("{edited}- call Tom\n"));
    }

    #[test]
    fn new_lines_stay_on_their_hand_of_old_ones_that_got_a_parent() {
        let old = "- buy milk\n- get bread\n";
        let marks = ["%%", "```"].map(|mark| format!("{mark}\n{old}{mark}\n"));
        for wrapped in marks.into_iter().chain(["- Shop\n\t- buy milk\n\t- get bread\n".to_owned()]) {
            for (above, below) in [("- call Ida\n", ""), ("", "- pay Tom\n"), ("- call Ida\n", "- pay Tom\n")] {
                let note = |middle: &str| format!("- wake up\n{middle}- sleep well\n");
                let [added, merged] = [old, &wrapped].map(|middle| note(&[above, middle, below].concat()));
                merges([&note(old), &note(&wrapped), &added], &merged);
                merges([&note(old), &added, &note(&wrapped)], &merged);
            }
        }
    }

    #[test]
    fn a_schedule_stays_with_its_card() {
        let texts = ["Peru::Lima\n", "Peru::Lima\nLaos::Vientiane\n", "Peru::Lima\n<!--SR:!2026-03-04,1,230-->\n"];
        merges(texts, "Peru::Lima\n<!--SR:!2026-03-04,1,230-->\nLaos::Vientiane\n");
    }

    #[test]
    fn two_moves_never_swap_lines_that_both_sides_have_in_one_order() {
        let list = |items: &str| items.chars().map(|item| format!("- item {item}\n")).collect::<String>();
        merges([&list("ABCDE"), &list("BCADE"), &list("ADBCE")], &list("BCADE"));
        merges([&list("ABC"), &list("BAC"), &list("ACB")], &list("ACB"));
    }
}
