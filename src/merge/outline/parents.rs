//! Decides which line each line of the merged note stands under.

use super::{LineNode, MergedOutline, NodeId};
use crate::merge::body::Kind;
use crate::merge::three::{Side, Sides};

/// The nearest siblings of a line, above and below, that stood beside it in the ancestor and that the other side has not
/// deleted or taken to another parent.
#[derive(Clone, Copy, Default)]
struct OldNeighbours {
    above: Option<NodeId>,
    below: Option<NodeId>,
}

impl MergedOutline<'_, '_> {
    pub(super) fn place_new_lines(&mut self) {
        for side in Side::BOTH {
            for (line, neighbours) in self.old_neighbours(side).into_iter().enumerate() {
                let id = self.node_of[side][line];
                if !self.is_old(id) {
                    self.nodes[id].parent = self.parent_among_neighbours(side, line, neighbours);
                }
            }
        }
    }

    pub(super) fn place_old_lines(&mut self) {
        let neighbours = Sides::new(|side| self.old_neighbours(side));
        for id in 0..self.versions.bodies.base.lines.len() {
            let at = self.nodes[id].at;
            let changes =
                |side: &Side| at[*side].is_some_and(|line| self.parent_in(*side, line) != self.parent_in_base(id));
            let changers = Vec::from_iter(Side::BOTH.into_iter().filter(changes));
            let indenter = if changers.len() == 2 { self.indenter(id) } else { None };
            let changers = indenter.map_or(changers, |side| vec![side]);
            let movers = Vec::from_iter(changers.iter().copied().filter(|&side| !self.has_stayed[side][id]));
            let parent_in = |side: Side| at[side].and_then(|line| self.parent_in(side, line));
            let keeper = Side::BOTH.into_iter().find(|&side| at[side].is_some() && at[side.other()].is_none());
            // Each side may have put a new heading somewhere above the line. It stands under the nearer one.
            let nearest = changers.iter().copied().max_by_key(|&side| {
                let parent = at[side].and_then(|line| self.line(side, line).parent);
                (parent.map(|parent| self.depth_in_text[side][parent]), parent_in(side))
            });
            let Some((side, line)) = movers.first().copied().or(nearest).or(keeper).and_then(|it| Some((it, at[it]?)))
            else {
                continue;
            };
            let is_contested = movers.len() == 2 && parent_in(Side::Earlier) != parent_in(Side::Later);
            self.nodes[id].parent = self.parent_among_neighbours(side, line, neighbours[side][line]);
            (self.nodes[id].placed_by, self.nodes[id].is_contested) = (movers.first().copied(), is_contested);
        }
    }

    /// The side that has put an old item under one of its siblings, if the other still has the two as siblings. Wherever
    /// that one has taken their list, the item keeps its new parent.
    fn indenter(&self, id: NodeId) -> Option<Side> {
        let parent_in = |side: Side, id: NodeId| Some(self.parent_in(side, self.nodes[id].at[side]?));
        Side::BOTH.into_iter().find(|&side| {
            let Some(parent) = parent_in(side, id).flatten().filter(|&it| self.is_old(it)) else { return false };
            self.any_line(parent).kind == Kind::Item
                && self.parent_in_base(parent) == self.parent_in_base(id)
                && parent_in(side.other(), parent) == parent_in(side.other(), id)
        })
    }

    /// One side put a new heading above some old lines, and the other put one among them. The lines that the first side
    /// wrote further down stand under the second heading, as the old lines above them now do.
    pub(super) fn follow_nearer_headings(&mut self) {
        for side in Side::BOTH {
            for siblings in self.versions.bodies[side].children() {
                let Some(own) = siblings.first().and_then(|&line| self.parent_in(side, line)) else { continue };
                if self.is_old(own) || !self.any_line(own).kind.is_heading() {
                    continue;
                }
                let mut nearer = None;
                for line in siblings {
                    let id = self.node_of[side][line];
                    let LineNode { parent, placed_by, .. } = self.nodes[id];
                    if self.is_old(id) && self.has_stayed[side][id] && self.has_stayed[side.other()][id] {
                        let is_theirs = |it: &NodeId| self.nodes[*it].at[side].is_none() && !self.is_old(*it);
                        nearer = parent.filter(|it| is_theirs(it) && self.any_line(*it).kind.is_heading());
                    } else if placed_by == Some(side) && parent == Some(own) && !self.any_line(id).kind.is_heading() {
                        self.nodes[id].parent = nearer.or(parent);
                    }
                }
            }
        }
    }

    fn old_neighbours(&self, side: Side) -> Vec<OldNeighbours> {
        let body = &self.versions.bodies[side];
        let as_neighbour = |line: usize| {
            let id = self.node_of[side][line];
            let is_shared = self.is_old(id) && self.nodes[id].at[side.other()].is_some();
            let is_content = !matches!(body.lines[line].kind, Kind::Closer | Kind::Delimiter);
            let has_left = || {
                let (other, theirs) = (side.other(), self.nodes[id].at[side.other()]);
                !self.has_stayed[other][id]
                    && theirs.is_some_and(|it| self.parent_in(other, it) != self.parent_in_base(id))
            };
            (is_shared && is_content && self.parent_in(side, line) == self.parent_in_base(id) && !has_left())
                .then_some(id)
        };
        let mut neighbours = vec![OldNeighbours::default(); body.lines.len()];
        for siblings in body.children() {
            let (mut above, mut below) = (None, None);
            for &line in &siblings {
                neighbours[line].above = above;
                above = as_neighbour(line).or(above);
            }
            for &line in siblings.iter().rev() {
                neighbours[line].below = below;
                below = as_neighbour(line).or(below);
            }
        }
        neighbours
    }

    /// The last new heading that a side has put among the lines under a bullet or a lead-in, above this `depth` in the text.
    /// What the other side wrote at that depth is under it.
    fn heading_put_among_children(&self, side: Side, id: NodeId, depth: usize) -> Option<NodeId> {
        let (base, body) = (&self.versions.bodies.base, &self.versions.bodies[side]);
        let stayed = |line: NodeId| self.nodes[line].at[side].filter(|_| self.has_stayed[side][line]);
        let own = stayed(id).filter(|_| !base.lines[id].kind.is_heading())?;
        let last = base.family(id).rev().find_map(stayed)?;
        let heading =
            body.ancestors(last).find(|&line| body.lines[line].kind.is_heading()).filter(|&line| line > own)?;
        Some(self.node_of[side][heading]).filter(|&id| !self.is_old(id) && self.depth_in_text[side][heading] < depth)
    }

    /// The parent that `side` gave a line, unless the other side has given the lines around it another without moving them.
    /// It does that by putting a heading above them, for one, or by taking a fence from around them.
    fn parent_among_neighbours(&self, side: Side, line: usize, neighbours: OldNeighbours) -> Option<NodeId> {
        let (own, other) = (self.parent_in(side, line), side.other());
        let regrouped = |id: Option<NodeId>| {
            let id = id.filter(|&id| self.has_stayed[other][id])?;
            Some(self.parent_in(other, self.nodes[id].at[other]?)).filter(|parent| *parent != own)
        };
        let depth = self.depth_in_text[side][line];
        let begun_above = neighbours.above.and_then(|above| self.heading_put_among_children(other, above, depth));
        let (above, below) =
            (begun_above.map(Some).or_else(|| regrouped(neighbours.above)), regrouped(neighbours.below));
        let is_orphaned = own.is_some_and(|own| self.is_old(own) && self.nodes[own].at[other].is_none());
        if is_orphaned {
            return above.or(below).unwrap_or(own);
        }
        let kind_of = |parent: Option<NodeId>| parent.map(|parent| self.any_line(parent).kind);
        let is_led_in = |parent| kind_of(parent) == Some(Kind::Plain) && self.line(side, line).kind == Kind::Item;
        let is_section = |parent| kind_of(parent).is_none_or(Kind::is_heading);
        let cannot_hold = |parent| match (kind_of(parent), self.line(side, line).kind) {
            (Some(Kind::Heading(level)), Kind::Heading(own)) => own <= level,
            _ => false,
        };
        match (above, below) {
            // A section follows one of its own level, and its depth in the text says where.
            (Some(parent), _) if cannot_hold(parent) => own,
            (Some(parent), _) if Some(parent) == below || is_led_in(parent) => parent,
            // The bullet above may only have been indented or outdented.
            (Some(parent), _) if is_section(parent) && (is_section(own) || is_led_in(own)) => parent,
            (None, Some(parent)) if neighbours.above.is_none() && (is_led_in(own) || is_led_in(parent)) => parent,
            _ => own,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn a_new_line_goes_where_its_parent_went() {
        let texts = ["- Mia\n- Leo\n- Ada\n", "- Ada\n- Mia\n- Leo\n", "- Mia\n- Leo\n- Ada\n\t- owes 400\n"];
        merges(texts, "- Ada\n\t- owes 400\n- Mia\n- Leo\n");
        let texts = ["## A\n- one\n## B\n- two\n", "## B\n- two\n## A\n- one\n", "## A\n- one\n- more\n## B\n- two\n"];
        merges(texts, "## B\n- two\n## A\n- one\n- more\n");
    }

    #[test]
    fn an_item_that_was_indented_stays_above_a_new_child_when_its_list_is_moved() {
        let rest = "## One\nIt is long.\n## Two\nIt is short.\n## Six\n";
        let [flat, nested] =
            ["- dust the hall\n- mop the stairs\n", "- dust the hall\n\t- mop the stairs\n\t- ask for a broom\n"];
        merges(
            [&format!("{rest}{flat}"), &format!("{rest}{nested}"), &format!("{flat}{rest}")],
            &format!("{nested}{rest}"),
        );
    }

    #[test]
    fn a_section_that_both_added_stands_once_below_a_heading_that_one_added() {
        for intro in ["", "Jobs\n"] {
            let note = |heading: &str, end: &str| format!("# Home\n{intro}- dust\n{heading}- mop\n{end}");
            let both = note("## Floors\n", "## Yard\n- rake the leaves\n");
            merges([&note("", ""), &note("", "## Yard\n- rake the leaves\n"), &both], &both);
        }
    }

    #[test]
    fn a_new_last_item_stays_last_when_the_one_above_it_is_moved_over_a_new_heading() {
        let [base, moved] = ["To do\n- dust\n- mop\n- rake\n", "To do\n\n- rake\n## House\n- dust\n- mop\n"];
        merges([base, moved, &format!("{base}- sweep\n")], &format!("{moved}- sweep\n"));
    }

    #[test]
    fn two_headings_in_one_list_keep_their_order_when_its_last_item_is_deleted() {
        let note =
            |first: &str, second: &str, last: &str| format!("# Day\nTo do\n{first}- dust\n{second}- mop\n{last}");
        let texts = [note("", "", "- rake\n"), note("## Soon\n", "", ""), note("", "## Late\n", "- rake\n")];
        merges(texts.each_ref().map(String::as_str), &note("## Soon\n", "## Late\n", ""));
    }

    #[test]
    fn a_new_last_section_stays_last_where_both_sides_put_a_heading_in_one_place() {
        let note = |headings: &str, end: &str| format!("# Day\nTo do\n- dust\n{headings}- mop\n{end}");
        let [soon, late, done] = ["## Soon\n- shop\n", "## Late\n- cook\n", "## Done\n- rake\n"];
        merges([&note("", ""), &note(soon, ""), &note(late, done)], &note(&[soon, late].concat(), done));
    }

    #[test]
    fn a_new_line_does_not_follow_a_sibling_to_another_heading() {
        let texts = ["## Todo\n- one\n## Done\n", "## Todo\n## Done\n- one\n", "## Todo\n- one\n- two\n## Done\n"];
        merges(texts, "## Todo\n- two\n## Done\n- one\n");
    }

    #[test]
    fn a_new_line_stays_among_its_neighbours_when_a_heading_comes_or_goes() {
        merges(
            ["- one\n- two\n", "- one\n## New\n- two\n", "- one\n- two\n- three\n"],
            "- one\n## New\n- two\n- three\n",
        );
        merges(["Top\n\n## Old\n- one\n", "Top\n\n- one\n", "Top\n\n## Old\n- one\n- two\n"], "Top\n\n- one\n- two\n");
    }

    #[test]
    fn headings_that_each_side_put_among_old_lines_keep_their_places() {
        let texts = ["- one\n- two\n- six\n", "- one\n- two\n## Late\n- six\n", "- one\n## Soon\n- two\n- six\n"];
        merges(texts, "- one\n## Soon\n- two\n## Late\n- six\n");
    }

    #[test]
    fn what_follows_a_list_stays_below_a_heading_that_was_put_into_it() {
        let base = "# Day\nTo do\n- buy tea\n- get jam\n";
        let parted = "# Day\n\n## Soon\nTo do\n- buy tea\n\n## Late\n- get jam\n";
        for added in ["\n## Done\n- cook oats\n", "\nIt rained all day.\n"] {
            merges([base, parted, &format!("{base}{added}")], &format!("{parted}{added}"));
        }
    }

    #[test]
    fn a_line_below_two_new_headings_stands_under_the_nearer() {
        let texts = [
            "- buy tea\n- get jam\n",
            "## Soon\n- buy tea\n- get jam\n- cook oats\n",
            "- buy tea\n## Late\n- get jam\n",
        ];
        merges(texts, "## Soon\n- buy tea\n## Late\n- get jam\n- cook oats\n");
    }

    #[test]
    fn a_card_that_was_dragged_to_two_lanes_is_listed_and_can_go_to_either() {
        let lanes = |[todo, doing, done]: [&str; 3]| format!("## Todo\n{todo}## Doing\n{doing}## Done\n{done}");
        let [base, doing, done] = [["- tiles\n", "", ""], ["", "- tiles\n", ""], ["", "", "- tiles\n"]].map(lanes);
        lists([&base, &doing, &done], &doing, &[&doing, &done]);
    }
}
