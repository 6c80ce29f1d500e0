//! Cuts the new lines that one side put under a parent into the blocks that are compared with the other side's.

use std::ops::Range;

use super::repeats::stem;
use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::outline::NodeId;
use crate::text::markdown::is_label;

/// New lines of one side that stand or fall together: a paragraph, or one line, with all that is under them.
pub struct Block {
    /// The siblings at its top.
    pub heads: Vec<usize>,
    pub lines: Range<usize>,
    /// The nearest sibling above that both sides have.
    pub after: Option<NodeId>,
    /// The nearest of those that starts another list or entry.
    pub part: Option<NodeId>,
    /// Its first line is one of a form.
    pub is_of_form: bool,
    /// A fingerprint of the filled-in form that it is a part of.
    pub entry: Option<u64>,
}

/// How a line stands among its siblings.
#[derive(Clone, Copy)]
pub struct Standing {
    /// The nearest one above that both sides have.
    pub after: Option<NodeId>,
    /// The nearest of those that is a title, or for an item, that is no item.
    pub part: Option<NodeId>,
    /// Another one is the same line, or the same field of another card.
    pub is_of_form: bool,
}

pub fn blocks(body: &Body, siblings: &[usize], standings: &[Standing], line_by_line: bool) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for &line in siblings {
        let (family, Standing { after, part, is_of_form }) = (body.family(line), standings[line]);
        let is_own_paragraph = |last: &&mut Block| !body.is_wrapped(last.lines.start) && last.lines.end == line;
        match blocks.last_mut().filter(|last| !line_by_line && body.is_wrapped(line) && is_own_paragraph(last)) {
            Some(paragraph) if body.lines[paragraph.lines.start].kind == Kind::Plain => {
                paragraph.heads.push(line);
                paragraph.lines.end = family.end;
            }
            _ => blocks.push(Block { heads: vec![line], lines: family, after, part, is_of_form, entry: None }),
        }
    }
    blocks.chunk_by_mut(|above, below| above.after == below.after).for_each(|run| name_entries(body, run));
    blocks
}

/// Cuts the new blocks of one gap where a form comes round: before the line that starts the first entry, or else after
/// the one that ends the last.
fn name_entries(body: &Body, run: &mut [Block]) {
    let mark = |block: &Block| block.is_of_form.then(|| stem(&body.lines[block.lines.start]));
    let (start, end) = (run.first().and_then(mark), run.last().and_then(mark));
    let go_together = |above: &Block, below: &Block| match start {
        Some(_) => mark(below) != start,
        None => end.is_none() || mark(above) != end,
    };
    for entry in run.chunk_by_mut(go_together).filter(|entry| entry.iter().any(|block| block.is_of_form)) {
        let lines = &body.lines[entry[0].lines.start..entry[entry.len() - 1].lines.end];
        let name = (lines.len() > 1).then(|| fingerprint(lines.iter().map(|line| line.key)));
        entry.iter_mut().for_each(|block| block.entry = name);
    }
}

/// A heading, a bullet and a label such as `Decisions:` gather what either side puts under them, unless each entry has
/// its own. Other blocks do not.
pub fn reads_as_a_whole(body: &Body, block: &Block) -> bool {
    let head = &body.lines[block.lines.start];
    let gathers =
        matches!(head.kind, Kind::Heading(_) | Kind::Item) || (head.kind == Kind::Plain && is_label(head.text));
    (!gathers || block.is_of_form || block.heads.len() > 1 || head.is_code) && block.lines.len() > 1
}
