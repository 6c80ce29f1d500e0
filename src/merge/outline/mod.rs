//! Merges two edits of a note's lines as edits of one tree, in which each line hangs under its heading, bullet or mark.
//!
//! So a line that one side wrote goes wherever the other side moved its parent, and it keeps that parent if the other
//! side deleted it. The steps are: which old line each line is (`origins`), which parent it has (`parents`), which new
//! lines of the two sides are one (`twins`), which lines stay (`survival`), their order (`siblings`), their text (`lines`),
//! and writing them (`write`).

mod lines;
mod origins;
mod parents;
mod siblings;
mod survival;
mod twins;
mod write;

use super::body::Line;
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use crate::conflict::Conflict;

/// The ancestor's lines have their own numbers. The new lines follow them.
type NodeId = usize;

/// One line of the merged note.
struct LineNode {
    /// Its line in each version.
    at: Three<Option<usize>>,
    /// `None` at the top of the note.
    parent: Option<NodeId>,
    /// The side that wrote it or put it under that parent, and so says where among its siblings it stands.
    placed_by: Option<Side>,
    /// The other side put it under another parent.
    is_contested: bool,
}

struct MergedOutline<'v, 'a> {
    versions: &'v Versions<'a>,
    nodes: Vec<LineNode>,
    /// For each line of each side.
    node_of: Sides<Vec<NodeId>>,
    /// For each line of the ancestor, whether it is among those that kept their order in a side's whole text.
    has_stayed: Sides<&'v [bool]>,
    /// For each line of a side, one more than the nearest line of the ancestor that stayed in both sides, at or above it.
    depth_in_text: Sides<Vec<usize>>,
}

pub fn merge_lines(versions: &Versions) -> (String, Vec<Conflict<Side>>) {
    let mut outline = MergedOutline::new(versions);
    outline.place_new_lines();
    twins::fuse(&mut outline);
    outline.place_old_lines();
    outline.follow_nearer_headings();
    let fates = outline.fates();
    outline.write(&outline.children_in_order(), &fates)
}

impl<'v, 'a> MergedOutline<'v, 'a> {
    fn new(versions: &'v Versions<'a>) -> Self {
        let old_node = |(line, old): (usize, &Line)| LineNode {
            at: Three::new(Some(line), None, None),
            parent: old.parent,
            placed_by: None,
            is_contested: false,
        };
        let mut nodes = Vec::from_iter(versions.bodies.base.lines.iter().enumerate().map(old_node));
        let node_of = Sides::new(|side| {
            let place = |(line, origin): (usize, Option<usize>)| {
                let id = origin.unwrap_or(nodes.len());
                if origin.is_none() {
                    nodes.push(LineNode {
                        at: Three::default(),
                        parent: None,
                        placed_by: Some(side),
                        is_contested: false,
                    });
                }
                nodes[id].at[side] = Some(line);
                id
            };
            Vec::from_iter(origins::of_lines(versions, side).into_iter().enumerate().map(place))
        });
        let has_stayed = Sides::new(|side| &versions.traces[side].has_stayed[..]);
        let depth_in_text = Sides::new(|side| {
            let mut depth = 0;
            let depth_of = |&id: &NodeId| {
                let is_landmark = Side::BOTH.iter().all(|&side| has_stayed[side].get(id) == Some(&true));
                depth = if is_landmark { id + 1 } else { depth };
                depth
            };
            node_of[side].iter().map(depth_of).collect()
        });
        Self { versions, nodes, node_of, has_stayed, depth_in_text }
    }

    fn line(&self, side: Side, line: usize) -> &'v Line<'a> {
        &self.versions.bodies[side].lines[line]
    }

    fn lines_of(&self, id: NodeId) -> Three<Option<&'v Line<'a>>> {
        self.versions.bodies.as_ref().zip(self.nodes[id].at).map(|(body, at)| at.map(|at| &body.lines[at]))
    }

    /// As the side that placed it has it, or else as either side or the ancestor does.
    fn any_line(&self, id: NodeId) -> &'v Line<'a> {
        let lines = self.lines_of(id);
        let placed = self.nodes[id].placed_by.and_then(|side| lines[side]);
        let changed = lines.transpose().filter(|it| it.base.kind == it.earlier.kind).map(|it| it.later);
        placed.or(changed).or(lines.earlier).or(lines.later).or(lines.base).expect("a node has a line in some version")
    }

    fn is_old(&self, id: NodeId) -> bool {
        id < self.versions.bodies.base.lines.len()
    }

    /// The parent that one side gave one of its lines.
    fn parent_in(&self, side: Side, line: usize) -> Option<NodeId> {
        self.line(side, line).parent.map(|parent| self.node_of[side][parent])
    }

    fn parent_in_base(&self, id: NodeId) -> Option<NodeId> {
        self.versions.bodies.base.lines[id].parent
    }
}
