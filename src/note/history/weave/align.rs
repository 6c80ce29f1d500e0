//! Decides which lines are the same line when two devices added lines in one gap.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::text::diff;
use crate::text::line_end::split_end;
use crate::text::markdown::{self, Fences, is_blank, says_something};

/// What surrounds the gap.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The line above, unless the gap is at the top of the note.
    pub above: Option<&'a str>,
    /// Finding that out takes a walk to the top of the note.
    pub is_in_code: &'a dyn Fn() -> bool,
    /// Where structure does not decide, whether the new lines go after the standing ones.
    pub new_is_later: bool,
    /// Whether the new lines continue a run of their author's, which must stay whole.
    pub continues: bool,
    /// Whether the author of one standing line had seen another.
    pub saw: &'a dyn Fn(usize, usize) -> bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alignment {
    Standing(usize),
    New(usize),
    Same { standing: usize, new: usize },
}

/// The order in which both runs show. Each run keeps its own order.
pub fn align(standing: &[&str], new: &[&str], setting: Setting) -> Vec<Alignment> {
    let at_top = setting.above.is_none();
    let keys = [keys(standing, 0, at_top, setting.saw), keys(new, 1, at_top, &|_, _| true)];
    let mut anchors = diff::kept(&diff::fixed_hunks(&keys[0], &keys[1]), standing.len());
    if (1..standing.len().min(new.len())).contains(&anchors.len()) && (setting.is_in_code)() {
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
            Alignment::Standing(at) => Alignment::Standing(from.0 + at),
            Alignment::New(at) => Alignment::New(from.1 + at),
            Alignment::Same { standing, new } => Alignment::Same { standing: from.0 + standing, new: from.1 + new },
        }));
        steps.extend(anchor.map(|(standing, new)| Alignment::Same { standing, new }));
        from = (to.0 + 1, to.1 + 1);
    }
    steps
}

/// Equal for two lines only if they say the same thing under the same headings, bullets and table header.
/// `saw` tells whether one line's author had an earlier line in their file; a third device's lines are no context.
fn keys(lines: &[&str], side: usize, at_top: bool, saw: &dyn Fn(usize, usize) -> bool) -> Vec<u64> {
    fn hash(value: impl Hash) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
    }
    let lines: Vec<&str> = lines.iter().map(|line| split_end(line).0).collect();
    let (mut headings, mut parents) = (Vec::<usize>::new(), Vec::<usize>::new());
    let (mut label, mut lead, mut header, mut keys) = (None, None, None, Vec::new());
    while let Some(&line) = lines.get(keys.len()) {
        let at = keys.len();
        let texts = |context: &[usize]| -> Vec<&str> {
            context.iter().filter(|&&above| above != at && saw(at, above)).map(|&above| lines[above]).collect()
        };
        if markdown::fence(line).is_some() {
            let mut fences = Fences::default();
            let closing = lines[at..].iter().position(|line| {
                fences.advance(line);
                !fences.is_open()
            });
            let block = &lines[at..closing.map_or(lines.len(), |closing| at + closing + 1)];
            let whole = hash((texts(&headings), block));
            keys.extend((0..block.len()).map(|offset| hash((whole, offset))));
            continue;
        }
        let (level, is_item) = (markdown::heading_level(line), markdown::is_list_item(line));
        headings.retain(|&above| level.is_none() || markdown::heading_level(lines[above]) < level);
        parents.retain(|&above| is_blank(line) || markdown::indent(lines[above]) < markdown::indent(line));
        label = if markdown::is_label(line) { Some(at) } else { label.filter(|_| !is_blank(line) && level.is_none()) };
        // A list belongs to the line that leads into it, and a bare figure to the line above it.
        lead = if is_item { lead } else { (level.is_none() && says_something(line)).then_some(at) };
        let is_rule = |line: &&str| markdown::is_table_row(line) && line.contains('-') && !says_something(line);
        header = if lines.get(at + 1).is_some_and(is_rule) { Some(at) } else { header }
            .filter(|_| markdown::is_table_row(line));
        let is_figure = header.is_none() && !markdown::split_marker(line).1.contains(char::is_alphabetic);
        let nearby = [label, lead, header, at.checked_sub(1).filter(|_| is_figure)];
        let context = [texts(&headings), texts(&parents), texts(&Vec::from_iter(nearby.into_iter().flatten()))];
        keys.push(if says_something(line) || header.is_some() { hash((context, line)) } else { hash((side, at)) });
        match level {
            // A note's title is not a section: two copies with different titles are still one text.
            Some(1) if at_top && at == 0 => {}
            Some(_) => headings.push(at),
            None if is_item => parents.push(at),
            None => {}
        }
    }
    keys
}

/// Two stretches with no telling line in common. They share only what keeps the blocks around them in shape.
fn between_anchors(standing: &[&str], new: &[&str], setting: Setting) -> Vec<Alignment> {
    let same = |standing: usize, new: usize| Alignment::Same { standing, new };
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
    let mut first: Vec<Alignment> = (lead..ends.0).map(Alignment::Standing).collect();
    let mut second: Vec<Alignment> = (lead..ends.1).map(Alignment::New).collect();
    let above = lead.checked_sub(1).map(|at| standing[at]).or(setting.above);
    if new_goes_first(&standing[lead..ends.0], &new[lead..ends.1], Setting { above, ..setting }) {
        std::mem::swap(&mut first, &mut second);
    }
    // Each brought the blank line that parts it from the other.
    if let (Some(&Alignment::Standing(one)), Some(&Alignment::New(other)))
    | (Some(&Alignment::New(other)), Some(&Alignment::Standing(one))) = (first.last(), second.first())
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
