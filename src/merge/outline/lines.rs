//! Merges the marks and the words of one line.

use super::{MergedOutline, NodeId};
use crate::merge::body::{Kind, Line};
use crate::merge::three::{Side, Sides, Three};
use crate::merge::words::{Excerpt, merge_words};

/// A line's indent and quote marks, apart from those of its parent. So a child goes along when its parent is indented.
#[derive(Clone, Copy, PartialEq)]
pub struct Indent<'a> {
    pub margin: &'a str,
    /// False where the line's margin does not begin with its parent's, as with tabs under spaces.
    pub adds_to_parent: bool,
}

#[derive(Clone)]
pub struct Row<'a> {
    pub step: Indent<'a>,
    pub bullet: &'a str,
    pub checkbox: &'a str,
    pub content: String,
}

pub enum LineReading<'a> {
    One(Row<'a>),
    /// The sides' edits do not merge.
    Two(Sides<Row<'a>>),
}

/// A bullet without what depends on the item's place: in a counted list every number is the same.
pub fn style<'a>(line: &Line<'a>) -> &'a str {
    let bullet = line.marker.bullet;
    if line.counted_from.is_some() { bullet.trim_start_matches(|c: char| c.is_ascii_digit()) } else { bullet }
}

impl<'a> MergedOutline<'_, 'a> {
    pub(super) fn steps(&self, id: NodeId) -> Three<Option<Indent<'a>>> {
        self.versions.bodies.as_ref().zip(self.lines_of(id)).map(|(body, line)| {
            let (margin, parent) = line.map(|line| (line.marker.margin, line.parent))?;
            let own = margin.strip_prefix(parent.map_or("", |parent| body.lines[parent].marker.margin));
            Some(Indent { margin: own.unwrap_or(margin), adds_to_parent: own.is_some() })
        })
    }

    fn row_of(&self, id: NodeId, side: Side) -> Option<Row<'a>> {
        let (line, step) = self.lines_of(id)[side].zip(self.steps(id)[side])?;
        let content = line.text[line.marker.len()..].to_owned();
        Some(Row { step, bullet: line.marker.bullet, checkbox: line.marker.checkbox, content })
    }

    /// `None` if neither side has the line.
    pub(super) fn reading(&self, id: NodeId) -> Option<LineReading<'a>> {
        let (earlier, later) = match Side::BOTH.map(|side| self.row_of(id, side)) {
            [Some(earlier), Some(later)] => (earlier, later),
            [earlier, later] => return earlier.or(later).map(LineReading::One),
        };
        let rows = Sides { earlier, later };
        let merged = if self.is_old(id) { self.merge_old(id) } else { self.merge_twins(id, &rows) };
        let step =
            merged.as_ref().map_or_else(|| self.merge_steps(id), |row| Some(row.step)).unwrap_or(rows.earlier.step);
        Some(
            merged.map_or_else(
                || LineReading::Two(Sides::new(|side| Row { step, ..rows[side].clone() })),
                LineReading::One,
            ),
        )
    }

    fn merge_steps(&self, id: NodeId) -> Option<Indent<'a>> {
        let (steps, node) = (self.steps(id).transpose()?, &self.nodes[id]);
        // The indent belongs to the parent: it is that of the side whose parent the line has.
        let has_parent_of = |side: &Side| node.at[*side].is_some_and(|line| self.parent_in(*side, line) == node.parent);
        match Side::BOTH.map(|side| has_parent_of(&side)) {
            [true, false] if steps.later == steps.base || steps.earlier != steps.base => Some(steps.earlier),
            [false, true] if steps.earlier == steps.base || steps.later != steps.base => Some(steps.later),
            _ => Some(steps.one_sided().unwrap_or(steps.earlier)),
        }
    }

    fn merge_old(&self, id: NodeId) -> Option<Row<'a>> {
        let (lines, at) = (self.lines_of(id).transpose()?, self.nodes[id].at.transpose()?);
        // A tick does not pass to another task that has taken this one's place, or that is only like it.
        let group = |side: Side| self.versions.traces[side].group_of(id);
        let is_touched =
            |side: Side| lines[side].key != lines.base.key || lines[side].marker.tick() != lines.base.marker.tick();
        let is_replaced = |side: Side| group(side).is_none_or(|group| group.is_rewritten && is_touched(side.other()));
        if lines.earlier.key != lines.later.key && Side::BOTH.into_iter().any(is_replaced) {
            return None;
        }
        let excerpts = self.versions.bodies.as_ref().zip(at).map(|(body, line)| Excerpt::of_content(body, line));
        let ticked = Side::BOTH.into_iter().find(|&side| lines[side.other()].marker.tick() == lines.base.marker.tick());
        let checkboxes = lines.map(|line| line.marker.checkbox);
        Some(Row {
            step: self.merge_steps(id)?,
            bullet: merge_bullets(lines, self.nodes[id].placed_by.unwrap_or(Side::Earlier))?,
            checkbox: checkboxes.one_sided().or(ticked.map(|side| checkboxes[side]))?,
            content: merge_words(self.versions, &excerpts)?,
        })
    }

    /// Both sides added the line, and at most one has filled it in.
    fn merge_twins(&self, id: NodeId, rows: &Sides<Row<'a>>) -> Option<Row<'a>> {
        let lines = self.lines_of(id);
        let lines = Sides { earlier: lines.earlier?, later: lines.later? };
        let is_blank = |side: Side| lines[side].awaits_value() || lines[side].tokens.is_empty();
        let is_same = lines.earlier.key == lines.later.key;
        let filled = Side::BOTH.into_iter().find(|&side| is_same || is_blank(side.other()))?;
        let ticks = Sides::new(|side| lines[side].marker.tick()).with_base(None);
        let tick = ticks.one_sided()?;
        let ticked = [filled, filled.other()].into_iter().find(|&side| ticks[side] == tick)?;
        Some(Row { checkbox: rows[ticked].checkbox, ..rows[filled].clone() })
    }
}

/// Of two new styles, that of the list which the item was moved to stands.
/// Two new levels of a heading are a conflict, and so are two new dates before a full stop.
fn merge_bullets<'a>(lines: Three<&Line<'a>>, placer: Side) -> Option<&'a str> {
    let bullets = lines.map(|line| line.marker.bullet);
    let restyled = Side::BOTH.into_iter().find(|&side| style(lines[side.other()]) == style(lines.base));
    let is_only_style = [lines.earlier.kind, lines.later.kind] == [Kind::Item; 2] && lines.base.own_number().is_none();
    bullets.one_sided().or(restyled.map(|side| bullets[side])).or(is_only_style.then_some(bullets[placer]))
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merges, shows_both};

    #[test]
    fn a_tick_an_indent_and_new_words_merge() {
        merges(
            ["- a\n- [ ] call Ann\n", "- a\n\t- [ ] call Ann soon\n", "- a\n- [x] call Ann\n"],
            "- a\n\t- [x] call Ann soon\n",
        );
    }

    #[test]
    fn a_new_child_is_indented_with_its_parent() {
        merges(
            ["- Trip\n- Tent\n", "- Trip\n\t- Tent\n", "- Trip\n- Tent\n\t- pegs\n"],
            "- Trip\n\t- Tent\n\t\t- pegs\n",
        );
    }

    #[test]
    fn a_tick_does_not_pass_to_another_task() {
        shows_both(["- [ ] buy milk\n", "- [x] buy milk\n", "- [ ] call the bank\n"]);
        let list = |first: &str| format!("{first} about the tent\n- [ ] Call Leo about the tent\n");
        let texts = [list("- [ ] Call Mia"), list("- [x] Call Mia"), list("- [ ] Call Sam")];
        let merged = crate::merge::examples::merged(texts.each_ref().map(String::as_str));
        assert!(merged.text.contains("[x] Call Mia") && merged.text.contains("[ ] Call Sam"), "{}", merged.text);
    }
}
