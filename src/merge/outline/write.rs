//! Writes the merged tree as text: its blank lines, and the conflicts that its lines are in.

use std::ops::Range;

use super::lines::{LineReading, Row, style};
use super::survival::Fate;
use super::{MergedOutline, NodeId};
use crate::conflict::{Answer, Conflict, ConflictKind, Finder};
use crate::merge::body::Kind;
use crate::merge::three::{Side, Sides, Three};
use crate::text::line_end::without_marks;

/// A blank line between two lines is sought no further than this.
const REACH: usize = 64;

struct LineWriter<'w, 'v, 'a> {
    outline: &'w MergedOutline<'v, 'a>,
    children: &'w [Vec<NodeId>],
    fates: &'w [Fate],
    /// The lines so far, blank ones included, each with its node.
    rows: Vec<(String, Option<NodeId>)>,
    last: Option<NodeId>,
    /// Each with the rows that show it.
    conflicts: Vec<(Conflict<Side>, Range<usize>)>,
}

impl MergedOutline<'_, '_> {
    pub(super) fn write(&self, children: &[Vec<NodeId>], fates: &[Fate]) -> (String, Vec<Conflict<Side>>) {
        let mut writer =
            LineWriter { outline: self, children, fates, rows: Vec::new(), last: None, conflicts: Vec::new() };
        writer.write_children(self.nodes.len(), "", false);
        let bodies = self.versions.bodies.as_ref();
        let endings = bodies.map(|body| body.spacing_above(body.lines.len()));
        writer.write_spacing(endings.one_sided().unwrap_or(endings.later));

        let text: String = writer.rows.iter().flat_map(|(row, _)| [row, "\n"]).collect();
        let plain = if writer.conflicts.is_empty() { String::new() } else { without_marks(&text) };
        let finder = Finder::new(&plain);
        let anchored = |(mut conflict, rows): (Conflict<Side>, Range<usize>)| {
            finder.anchor(&mut conflict, &Vec::from_iter(rows));
            conflict
        };
        (text, writer.conflicts.into_iter().map(anchored).collect())
    }
}

impl<'a> LineWriter<'_, '_, 'a> {
    /// `is_listed` if a conflict already covers the parent and all that is under it.
    fn write_children(&mut self, parent: usize, parent_margin: &str, is_listed: bool) {
        let kept = self.children[parent].iter().copied().filter(|&id| self.fates[id] != Fate::Gone);
        let mut lines = Vec::from_iter(kept.filter_map(|id| Some((id, self.outline.reading(id)?))));
        self.restyle_new_items(&mut lines);
        for (id, reading) in lines {
            let spacing = self.spacing_before(id);
            self.write_spacing(spacing);
            let start = self.rows.len();
            let margin = self.write_line(id, reading, parent_margin);
            let deleter = if let Fate::KeptAgainst(deleter) = self.fates[id] { Some(deleter) } else { None };
            self.write_children(id, &margin, is_listed || deleter.is_some());
            if let Some(deleter) = deleter.filter(|_| !is_listed) {
                self.list_deletion(deleter, start..self.rows.len());
            }
        }
    }

    fn write_spacing(&mut self, spacing: &str) {
        self.rows.extend(spacing.split_terminator('\n').map(|blank| (blank.to_owned(), None)));
    }

    /// Returns the line's margin.
    fn write_line(&mut self, id: NodeId, reading: LineReading, parent_margin: &str) -> String {
        let step = first_row(&reading).step;
        let margin = [if step.adds_to_parent { parent_margin } else { "" }, step.margin].concat();
        let text = |row: &Row| [&margin, row.bullet, row.checkbox, &row.content].concat();
        let start = self.rows.len();
        self.last = Some(id);
        match &reading {
            LineReading::One(row) => {
                self.rows.push((text(row), Some(id)));
                self.list_if_moved_two_ways(id, start);
            }
            LineReading::Two(rows) => {
                let kind = self.outline.any_line(id).kind;
                let stands_once = kind.stands_once() && kind != Kind::TableHead;
                let (kind, order, shown) = match stands_once {
                    true => (ConflictKind::Block, [Side::Later, Side::Earlier], 1),
                    false => (ConflictKind::Line, Side::BOTH, 2),
                };
                self.rows.extend(order[..shown].iter().map(|&side| (text(&rows[side]), Some(id))));
                let conflict = Conflict::new(kind, "", order.map(|side| (side, without_marks(&text(&rows[side])))));
                let was = self.outline.lines_of(id).base.map(|line| without_marks(line.text)).unwrap_or_default();
                self.conflicts.push((Conflict { was, ..conflict }, start..self.rows.len()));
            }
        }
        margin
    }

    fn list_if_moved_two_ways(&mut self, id: NodeId, row: usize) {
        let (outline, node) = (self.outline, &self.outline.nodes[id]);
        let answer = |side: Side| {
            let line = outline.lines_of(id)[side]?;
            let under = without_marks(outline.line(side, line.parent?).text);
            // The line reads as it was merged, with the indent that each parent gives it.
            let text = [line.marker.margin, self.rows[row].0.trim_start_matches([' ', '\t', '>'])].concat();
            Some(Answer { under: Some(under), ..Answer::new(side, without_marks(&text)) })
        };
        if node.is_contested
            && let [Some(earlier), Some(later)] = Side::BOTH.map(answer)
        {
            let conflict = Conflict { versions: vec![earlier, later], ..Conflict::new(ConflictKind::Meaning, "", []) };
            self.conflicts.push((conflict, row..row + 1));
        }
    }

    /// One conflict for a deleted line and all that kept it: an edit of it, or of lines under it.
    fn list_deletion(&mut self, deleter: Side, rows: Range<usize>) {
        let (outline, shown) = (self.outline, &self.rows[rows.clone()]);
        let joined = |lines: Vec<&str>| without_marks(lines.join("\n").trim_matches('\n'));
        let deleter_has = |id: &Option<NodeId>| id.is_some_and(|id| outline.nodes[id].at[deleter].is_some());
        let kept_by_deleter = shown.iter().filter(|(_, id)| deleter_has(id)).map(|(row, _)| row.as_str());
        let was = shown
            .iter()
            .filter_map(|(row, id)| id.map_or(Some(row.as_str()), |id| Some(outline.lines_of(id).base?.text)));
        let versions = [
            (deleter.other(), joined(shown.iter().map(|(row, _)| row.as_str()).collect())),
            (deleter, joined(kept_by_deleter.collect())),
        ];
        let conflict = Conflict { was: joined(was.collect()), ..Conflict::new(ConflictKind::Deleted, "", versions) };
        self.conflicts.push((conflict, rows));
    }

    /// A new item takes the bullet and the quote marks that the other side gave the old items beside it.
    fn restyle_new_items(&self, lines: &mut [(NodeId, LineReading<'a>)]) {
        let (outline, all) = (self.outline, 0..lines.len());
        for (at, beside) in all.clone().skip(1).zip(0..).chain(all.clone().zip(1..lines.len()).rev()) {
            let (id, model) = (lines[at].0, lines[beside].0);
            let Some(side) = outline.nodes[id].placed_by.filter(|side| outline.nodes[id].at[side.other()].is_none())
            else {
                continue;
            };
            let look = |id: NodeId| Some((outline.steps(id)[side]?, style(outline.lines_of(id)[side]?)));
            let lower = outline.any_line(lines[at.max(beside)].0);
            let is_one_block = lower.is_tight || lower.kind == Kind::Item;
            let restyled = first_row(&lines[beside].1).clone();
            let is_restyled = outline.lines_of(model)[side].is_some_and(|line| {
                let without_digits = |bullet: &'a str| bullet.trim_start_matches(|c: char| c.is_ascii_digit());
                without_digits(line.marker.bullet) != without_digits(restyled.bullet)
                    || Some(restyled.step) != outline.steps(model)[side]
            });
            let is_alike = look(id) == look(model) && outline.any_line(id).kind == outline.any_line(model).kind;
            if let (LineReading::One(row), true) = (&mut lines[at].1, is_one_block && is_alike && is_restyled) {
                (row.step, row.bullet) = (restyled.step, restyled.bullet);
            }
        }
    }

    fn is_item(&self, id: NodeId) -> bool {
        let items = self.outline.lines_of(id).map(|line| line.map(|line| line.kind == Kind::Item));
        items.transpose().and_then(Three::one_sided).or(items.earlier).or(items.later) == Some(true)
    }

    fn spacing_before(&self, id: NodeId) -> &'a str {
        let starts = self.outline.versions.bodies.as_ref().map(|body| body.spacing_above(0));
        let at_top = || starts.one_sided().unwrap_or(starts.later);
        let is_empty = self.outline.versions.bodies.base.lines.is_empty();
        self.last.map_or_else(
            || if is_empty { starts.earlier.max(starts.later) } else { at_top() },
            |above| self.spacing_between(above, id),
        )
    }

    /// The blank lines between two lines: those of a side in which they are neighbours, or else a choice among their own.
    fn spacing_between(&self, above: NodeId, below: NodeId) -> &'a str {
        let (outline, bodies) = (self.outline, self.outline.versions.bodies.as_ref());
        let places = outline.nodes[above].at.zip(outline.nodes[below].at);
        let are_items = self.is_item(above) && self.is_item(below);
        let between = bodies.zip(places).map(|(body, (above, below))| {
            // What parted two paragraphs says nothing once they have become items.
            let counts = |line: &usize| !are_items || body.lines[*line].kind == Kind::Item;
            let (above, below) = (above.filter(counts), below.filter(counts));
            below.filter(|&below| above.is_some_and(|above| above + 1 == below)).map(|below| body.spacing_above(below))
        });
        match (between.earlier, between.later) {
            (Some(earlier), Some(later)) => return between.one_sided().flatten().unwrap_or(earlier.max(later)),
            (Some(spacing), None) | (None, Some(spacing)) => return spacing,
            (None, None) => {}
        }
        // A new row is as close to an id below the last row as it was to that row, and so stays in its table.
        let is_tag = outline.any_line(above).kind == Kind::Tag;
        let is_text = |id: &NodeId| matches!(outline.any_line(*id).kind, Kind::Plain | Kind::Item | Kind::Row);
        if let Some(tagged) = outline.nodes[above].parent.filter(|it| is_tag && is_text(it)) {
            return self.spacing_between(tagged, below);
        }
        // The spacing at the two ends of a text says nothing about a line's neighbours.
        let inner = |side: Side, line: usize| {
            (1..bodies[side].lines.len()).contains(&line).then(|| bodies[side].spacing_above(line))
        };
        let after = Sides::new(|side| inner(side, places[side].0? + 1));
        let before = Sides::new(|side| inner(side, places[side].1?));
        let own = |spacings: Sides<Option<&'a str>>| [spacings.earlier, spacings.later].into_iter().flatten();
        let all = own(after).chain(own(before));
        let (upper, lower) = (outline.any_line(above), outline.any_line(below));
        let goes_on_with_list = match lower.kind {
            Kind::Item => upper.kind == Kind::Item || upper.marker.width() > lower.marker.width(),
            Kind::Row | Kind::Delimiter => upper.kind.is_in_table(),
            _ => false,
        };
        let go_together = goes_on_with_list
            || matches!(lower.kind, Kind::Closer | Kind::Tag)
            || matches!(upper.kind, Kind::Opener(_) | Kind::Callout)
            || lower.is_code;
        let is_prose = matches!(upper.kind, Kind::Plain | Kind::Tag) && lower.kind == Kind::Plain;
        if are_items {
            // What stands before a list or after it says nothing about how far apart its items are.
            let is_item =
                |side: Side, line: usize| bodies[side].lines.get(line).is_some_and(|it| it.kind == Kind::Item);
            let in_list =
                |side: Side, line: usize| inner(side, line).filter(|_| is_item(side, line) && is_item(side, line - 1));
            let gaps = Side::BOTH
                .into_iter()
                .flat_map(|side| [places[side].0.map(|it| it + 1), places[side].1].map(|it| in_list(side, it?)));
            return gaps.flatten().min_by_key(|it| it.len()).unwrap_or_default();
        }
        let starts_block = |side: Side| {
            places[side].1.is_some_and(|line| bodies[side].is_parent(line) || bodies[side].starts_section(line))
        };
        let leads_in = upper.kind == Kind::Plain && outline.nodes[below].parent == Some(above);
        // A new line stays out of the paragraph above or below, though the old lines of its own have gone.
        let gap_in = |side: Side| {
            let (above, below) = places[side].0.zip(places[side].1)?;
            let start = (above + 1..=below).rev().take(REACH).find(|&line| !bodies[side].lines[line].is_tight)?;
            Some(bodies[side].spacing_above(start))
        };
        let chosen = match (outline.is_old(above), outline.is_old(below)) {
            // A list that has lost its first items stays as close to its lead-in as it was.
            _ if leads_in && !go_together => {
                own(Sides::new(|side| after[side].filter(|_| places[side].1.is_some()))).next()
            }
            // Two new functions stand as far apart as each stood from the old code.
            (false, false) if lower.is_code && Side::BOTH.into_iter().any(starts_block) => {
                all.max_by_key(|it| it.len())
            }
            _ if go_together => all.min_by_key(|it| it.len()),
            (true, false) if is_prose => own(Sides::new(gap_in)).chain(own(before)).chain(own(after)).next(),
            (false, true) if is_prose => own(Sides::new(gap_in)).chain(own(after)).chain(own(before)).next(),
            (false, false) if is_prose => all.min_by_key(|it| it.len()),
            _ => all.min_by_key(|it| (it.is_empty(), it.len())),
        };
        chosen.unwrap_or(if go_together || is_prose { "" } else { "\n" })
    }
}

fn first_row<'r, 'a>(reading: &'r LineReading<'a>) -> &'r Row<'a> {
    match reading {
        LineReading::One(row) | LineReading::Two(Sides { earlier: row, .. }) => row,
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn a_new_item_takes_the_new_style_of_its_list() {
        merges(["* a\n* b\n", "- a\n- b\n", "* x\n* a\n* b\n* y\n"], "- x\n- a\n- b\n- y\n");
        merges(["- a\n- b\n", "1. a\n2. b\n", "- a\n- x\n- b\n"], "1. a\n2. x\n3. b\n");
    }

    #[test]
    fn a_new_item_stays_with_its_lead_in_when_the_rest_of_its_list_is_deleted() {
        for lead_in in ["To do\n", "To do:\n\n"] {
            let note = |items: &str| format!("{lead_in}{items}\n## End\n");
            let emptied = note("").replace("\n\n\n", "\n\n");
            merges([&note("- dust\n"), &emptied, &note("- dust\n- mop\n")], &note("- mop\n"));
        }
    }

    #[test]
    fn an_item_between_paragraphs_that_became_a_list_is_counted_with_it() {
        let texts =
            ["Buy tea.\n\nCall Ann.\n", "Buy tea.\n\n1. Get jam.\n\nCall Ann.\n", "1. Buy tea.\n2. Call Ann.\n"];
        merges(texts, "1. Buy tea.\n2. Get jam.\n3. Call Ann.\n");
    }

    #[test]
    fn two_tables_stay_apart_when_the_heading_between_them_is_deleted() {
        let note = |row: &str, heading: &str| format!("| a |\n|---|\n| tea |\n{row}\n{heading}| b |\n|---|\n| oak |\n");
        merges([&note("", "## Trees\n\n"), &note("", ""), &note("| jam |\n", "## Trees\n\n")], &note("| jam |\n", ""));
    }

    #[test]
    fn of_two_languages_for_a_code_block_one_shows() {
        let [plain, python, shell] = ["", "py", "sh"].map(|language| format!("```{language}\nx=1\n```\n"));
        lists([&plain, &python, &shell], &shell, &[&shell, &python]);
    }
}
