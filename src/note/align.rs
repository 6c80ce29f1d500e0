//! Decides which lines are the same line when two devices added lines in one gap.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::diff;
use super::markdown::{self, Fences, is_blank, says_something};
use super::text::split_end;

/// What surrounds the gap.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The line above, unless the gap is at the top of the note.
    pub above: Option<&'a str>,
    pub in_code: bool,
    /// Where structure does not decide, whether the new lines go after the standing ones.
    pub new_is_later: bool,
    /// Whether the new lines continue a run of their author's, which must stay whole.
    pub continues: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Standing(usize),
    New(usize),
    Same { standing: usize, new: usize },
}

/// The order in which both runs show. Each run keeps its own order.
pub fn align(standing: &[&str], new: &[&str], setting: Setting) -> Vec<Step> {
    let at_top = setting.above.is_none();
    let keys = [(standing, 0), (new, 1)].map(|(lines, side)| keys(lines, side, at_top));
    let mut anchors = diff::kept(&diff::hunks(&keys[0], &keys[1]), standing.len());
    if setting.in_code && anchors.len() < standing.len().min(new.len()) {
        // Two functions may share a line or two and still be two functions.
        let opening = standing.iter().zip(new).take_while(|(one, other)| one == other).count();
        let all_one_side = opening == standing.len().min(new.len());
        let flat = standing.iter().chain(new).all(|line| markdown::indent(line) == markdown::indent(new[0]));
        anchors.retain(|&(at, _)| flat || (all_one_side && at < opening));
    }
    let (mut steps, mut from) = (Vec::new(), (0usize, 0));
    for anchor in anchors.into_iter().map(Some).chain([None]) {
        let to = anchor.unwrap_or((standing.len(), new.len()));
        let setting = match from.0.checked_sub(1) {
            Some(above) => Setting { above: Some(standing[above]), continues: false, ..setting },
            None => setting,
        };
        let between = between_anchors(&standing[from.0..to.0], &new[from.1..to.1], setting);
        steps.extend(between.into_iter().map(|step| match step {
            Step::Standing(at) => Step::Standing(from.0 + at),
            Step::New(at) => Step::New(from.1 + at),
            Step::Same { standing, new } => Step::Same { standing: from.0 + standing, new: from.1 + new },
        }));
        steps.extend(anchor.map(|(standing, new)| Step::Same { standing, new }));
        from = (to.0 + 1, to.1 + 1);
    }
    steps
}

/// Equal for two lines only if they say the same thing under the same headings, bullets and table header.
fn keys(lines: &[&str], side: usize, at_top: bool) -> Vec<u64> {
    fn hash(value: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
    }
    let lines: Vec<&str> = lines.iter().map(|line| split_end(line).0).collect();
    let (mut headings, mut parents) = (Vec::<(usize, &str)>::new(), Vec::<(usize, &str)>::new());
    let (mut label, mut lead, mut header, mut keys) = (None, None, None, Vec::new());
    while let Some(&line) = lines.get(keys.len()) {
        let at = keys.len();
        if markdown::fence(line).is_some() {
            let mut fences = Fences::default();
            let closing = lines[at..].iter().position(|line| {
                fences.advance(line);
                !fences.is_open()
            });
            let block = &lines[at..closing.map_or(lines.len(), |closing| at + closing + 1)];
            let whole = hash((&headings, block));
            keys.extend((0..block.len()).map(|offset| hash((whole, offset))));
            continue;
        }
        let level = markdown::heading_level(line);
        headings.retain(|(above, _)| level.is_none_or(|level| *above < level));
        if is_blank(line) || level.is_some() {
            label = None;
        }
        if !is_blank(line) {
            parents.retain(|(indent, _)| *indent < markdown::indent(line));
        }
        header = header.filter(|_| markdown::is_table_row(line));
        let is_rule = |line: &&str| markdown::is_table_row(line) && line.contains('-') && !says_something(line);
        if markdown::is_table_row(line) && lines.get(at + 1).is_some_and(is_rule) {
            header = Some(line);
        }
        // A list belongs to the line that leads into it, and a bare figure to the line above it.
        let is_plain = level.is_none() && says_something(line) && !markdown::is_list_item(line);
        lead = if is_plain { Some(line) } else { lead.filter(|_| markdown::is_list_item(line)) };
        let above = at
            .checked_sub(1)
            .map(|above| lines[above])
            .filter(|_| !markdown::split_marker(line).1.contains(char::is_alphabetic));
        let own_label = if markdown::is_label(line) { label.replace(line).and(None) } else { label };
        let context = (&headings, &parents, own_label, lead, header, above.filter(|_| header.is_none()));
        keys.push(if says_something(line) || header.is_some() { hash((context, line)) } else { hash((side, at)) });
        match level {
            // A note's title is not a section: two copies with different titles are still one text.
            Some(1) if at_top && at == 0 => {}
            Some(level) => headings.push((level, line)),
            None if markdown::is_list_item(line) => parents.push((markdown::indent(line), line)),
            None => {}
        }
    }
    keys
}

/// Two stretches with no telling line in common. They share only what keeps the blocks around them in shape.
fn between_anchors(standing: &[&str], new: &[&str], setting: Setting) -> Vec<Step> {
    let same = |standing: usize, new: usize| Step::Same { standing, new };
    if standing == new {
        return (0..new.len()).map(|at| same(at, at)).collect();
    }
    let filler = |(one, other): &(&&str, &&str)| one == other && !says_something(one);
    let mut lead = standing.iter().zip(new).take_while(filler).count();
    let mut trail = standing[lead..].iter().rev().zip(new[lead..].iter().rev()).take_while(filler).count();
    let [one, other] = [standing, new].map(|lines| &lines[lead..lines.len() - trail]);
    let is_item = |line: &&str| markdown::is_list_item(line) || markdown::is_table_row(line);
    let opens_table = |lines: &[&str]| lines.iter().any(|line| markdown::is_table_row(line) && !says_something(line));
    let is_one_list = [one, other].iter().all(|lines| lines.first().is_some_and(is_item) && !opens_table(lines));
    let blank_edges = standing[..lead].iter().chain(&standing[standing.len() - trail..]).all(|line| is_blank(line));
    if !(one.is_empty() || other.is_empty() || (is_one_list && blank_edges)) {
        (lead, trail) = (0, 0);
    }
    let ends = (standing.len() - trail, new.len() - trail);
    let mut first: Vec<Step> = (lead..ends.0).map(Step::Standing).collect();
    let mut second: Vec<Step> = (lead..ends.1).map(Step::New).collect();
    let above = lead.checked_sub(1).map(|at| standing[at]).or(setting.above);
    if new_goes_first(&standing[lead..ends.0], &new[lead..ends.1], Setting { above, ..setting }) {
        std::mem::swap(&mut first, &mut second);
    }
    // Each brought the blank line that parts it from the other.
    if let (Some(&Step::Standing(one)), Some(&Step::New(other))) | (Some(&Step::New(other)), Some(&Step::Standing(one))) =
        (first.last(), second.first())
        && is_blank(standing[one])
        && standing[one] == new[other]
    {
        first.pop();
        second[0] = same(one, other);
    }
    let (opening, closing) = ((0..lead).map(|at| same(at, at)), (0..trail).map(|at| same(ends.0 + at, ends.1 + at)));
    opening.chain(first).chain(second).chain(closing).collect()
}

/// Lines that continue the block above go first, and lines that continue the block below go last.
fn new_goes_first(standing: &[&str], new: &[&str], setting: Setting) -> bool {
    let rank = |lines: &[&str]| {
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return (false, false, false) };
        let opens_section = lines.iter().find(|line| !is_blank(line)).and_then(|line| markdown::heading_level(line));
        match setting.above.filter(|above| !is_blank(above)) {
            Some(above) => {
                (opens_section.is_some(), is_blank(first), markdown::indent(first) <= markdown::indent(above))
            }
            None => (!is_blank(last), opens_section.is_some_and(|level| level > 1), opens_section.is_none()),
        }
    };
    setting.continues || rank(new).cmp(&rank(standing)).then(setting.new_is_later.cmp(&false)).is_le()
}
