//! Decides which lines stay where one side deleted them.

use foldhash::HashSet;

use super::{MergedOutline, NodeId};
use crate::merge::body::Kind;
use crate::merge::three::Side;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Gone,
    Kept,
    /// This side deleted it, and it stays for the sake of what the other did in or under it.
    KeptAgainst(Side),
}

impl MergedOutline<'_, '_> {
    pub(super) fn fates(&self) -> Vec<Fate> {
        let mut fates = Vec::from_iter((0..self.nodes.len()).map(|id| self.own_fate(id)));
        // A new line keeps the heading, bullet or marks that it was written under. Elsewhere it may mean something else.
        for id in 0..self.nodes.len() {
            let mut holder = self.nodes[id].parent.filter(|_| fates[id] != Fate::Gone && !self.is_bare(id));
            while let Some(parent) = holder.filter(|&parent| fates[parent] == Fate::Gone) {
                let Some(deleter) = self.deleter(parent) else { break };
                fates[parent] = Fate::KeptAgainst(deleter);
                holder = self.nodes[parent].parent;
            }
        }
        // So far a closing mark is kept only for a new id below it, and that names all lines of the block.
        let is_kept_closer =
            |id: &NodeId| matches!(fates[*id], Fate::KeptAgainst(_)) && self.any_line(*id).kind == Kind::Closer;
        let named_blocks: HashSet<NodeId> =
            (0..self.nodes.len()).filter(is_kept_closer).filter_map(|closer| self.nodes[closer].parent).collect();
        for id in (0..self.nodes.len()).filter(|&id| self.deleter(id).is_some()) {
            let Some(parent) = self.nodes[id].parent else { continue };
            // An item that was indented under a kept one is part of that edit, which may be carried to another note.
            let is_indented = self.any_line(parent).kind == Kind::Item && self.parent_in_base(id) != Some(parent);
            let is_named = self.versions.bodies.base.ancestors(id).any(|it| named_blocks.contains(&it));
            if (is_indented || is_named || matches!(self.any_line(id).kind, Kind::Closer | Kind::Delimiter))
                && matches!(fates[parent], Fate::KeptAgainst(_))
            {
                fates[id] = fates[parent];
            }
        }
        fates
    }

    fn is_bare(&self, id: NodeId) -> bool {
        self.any_line(id).tokens.is_empty()
    }

    /// The side that lacks an old line which the other still has.
    fn deleter(&self, id: NodeId) -> Option<Side> {
        let at = self.nodes[id].at;
        Side::BOTH.into_iter().find(|&side| at.base.is_some() && at[side].is_none() && at[side.other()].is_some())
    }

    /// A deletion wins over a new bullet style, indent or place in the list, and loses against anything that says more.
    fn own_fate(&self, id: NodeId) -> Fate {
        let lines = self.lines_of(id);
        let Some(deleter) = self.deleter(id) else {
            return if lines.earlier.or(lines.later).is_some() { Fate::Kept } else { Fate::Gone };
        };
        let Some((was, is)) = lines.base.zip(lines[deleter.other()]) else { return Fate::Gone };
        let bodies = &self.versions.bodies;
        let is_edited = !bodies.base.keys(was.tokens.clone()).eq(bodies[deleter.other()].keys(is.tokens.clone()))
            || was.marker.tick() != is.marker.tick()
            || was.own_number().zip(is.own_number()).is_some_and(|(was, is)| was != is);
        // Lines whose words the deleter has rewrapped have not been deleted, and must not stand twice.
        let is_filed_elsewhere =
            self.nodes[id].placed_by.is_some() && self.versions.traces[deleter].group_of(id).is_none();
        let says_something = !is.tokens.is_empty() && is.kind != Kind::Delimiter;
        if says_something && (is_edited || is_filed_elsewhere) { Fate::KeptAgainst(deleter) } else { Fate::Gone }
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn an_edit_outlives_a_deletion_as_one_conflict() {
        let card = |phone: &str| format!("Name: Anna\n{phone}City: Riga\n");
        let (deleted, edited) = (card(""), card("Phone: none yet sadly\n"));
        lists([&card("Phone: none yet\n"), &deleted, &edited], &edited, &[&edited, &deleted]);
    }

    #[test]
    fn a_new_line_keeps_the_marks_that_it_was_written_in() {
        for (open, close) in
            [("<private>", "</private>"), ("%%", "%%"), ("<!--", "-->"), ("```sh", "```"), ("## Never", "")]
        {
            let note = |lines: &str| format!("Top\n\n{}\n\n## End\n", format!("{open}\n{lines}\n{close}").trim_end());
            let (deleted, kept) = ("Top\n\n## End\n", note("New words"));
            lists([&note("Old words"), deleted, &note("Old words\nNew words")], &kept, &[&kept, deleted]);
        }
    }

    #[test]
    fn an_item_that_was_indented_beside_a_new_child_stays_with_it() {
        let edited = "Top\n\n- dust the hall\n\t- mop the stairs\n\t- ask for a broom\n";
        lists(["Top\n\n- dust the hall\n- mop the stairs\n", "Top\n", edited], edited, &[edited, "Top\n"]);
    }

    #[test]
    fn a_new_row_keeps_the_header_of_its_deleted_table() {
        let table = |rows: &str| format!("Top\n\n| a | b |\n|---|---|\n{rows}");
        let kept = table("| 3 | 4 |\n");
        lists([&table("| 1 | 2 |\n"), "Top\n", &table("| 1 | 2 |\n| 3 | 4 |\n")], &kept, &[&kept, "Top\n"]);
    }

    #[test]
    fn sorting_or_restyling_a_list_keeps_no_deleted_item() {
        merges(["* c\n* b\n* a\n", "- a\n- b\n- c\n", "* c\n* a\n"], "- a\n- c\n");
    }
}
