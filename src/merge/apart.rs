//! Shows the passages that fail the check as each side wrote them, unmerged.

use std::ops::Range;

use super::body::{Body, Kind};
use super::data::opens_data;
use super::moves::Move;
use super::rewrite::{Rewrite, both_versions};
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use crate::conflict::{Conflict, ConflictKind};
use crate::text::line_end::without_marks;
use crate::text::markdown::{is_blank, is_list_item};

/// A stretch of all three texts between two places where they agree. Together the stretches are the texts.
struct Stretch {
    bytes: Three<Range<usize>>,
    is_apart: bool,
    /// It holds a line that the check has found fault with.
    is_faulty: bool,
}

/// Where a line starts in the ancestor, and where its words are in a side, in bytes.
struct Crossing {
    side: Side,
    from: usize,
    to: usize,
}

impl Crossing {
    /// The first and the last of the stretches that it touches.
    fn ends(&self, stretches: &[Stretch]) -> (usize, usize) {
        let from = stretches.partition_point(|it| it.bytes.base.end <= self.from);
        let to = stretches.partition_point(|it| it.bytes[self.side].end <= self.to);
        (from.min(to), from.max(to))
    }
}

pub struct Stretches<'v, 'a> {
    versions: &'v Versions<'a>,
    stretches: Vec<Stretch>,
    /// The text that a side has in another stretch than the ancestor does.
    crossings: Vec<Crossing>,
}

impl<'v, 'a> Stretches<'v, 'a> {
    pub fn new(versions: &'v Versions<'a>, moves: &[Move]) -> Self {
        let bodies = versions.bodies.as_ref();
        let (mut stretches, mut start) = (Vec::new(), Three::<usize>::default());
        for end in cuts(versions).into_iter().chain([bodies.map(|body| body.text.len())]) {
            if start.zip(end).into_array().iter().all(|(start, end)| start <= end) && start != end {
                stretches.push(Stretch {
                    bytes: start.zip(end).map(|(start, end)| start..end),
                    is_apart: false,
                    is_faulty: false,
                });
                start = end;
            }
        }
        // A line that has stayed may cross a cut too: one at a fence that was taken for the fence of another block.
        let groups = Side::BOTH
            .map(|side| versions.traces[side].groups.iter().map(move |it| (side, it.old.start, it.new.start)));
        let lines = moves.iter().map(|it| (it.side, it.from, it.to)).chain(groups.into_iter().flatten());
        let in_bytes = |(side, from, to): (Side, usize, usize)| Crossing {
            side,
            from: bodies.base.lines[from].start,
            to: bodies[side].lines[to].start,
        };
        let crosses = |it: &Crossing| matches!(it.ends(&stretches), (first, last) if first < last);
        let crossings = lines.map(in_bytes).filter(crosses).collect();
        Self { versions, stretches, crossings }
    }

    fn texts(&self, stretch: &Stretch) -> Three<&'a str> {
        self.versions.bodies.as_ref().zip(stretch.bytes.clone()).map(|(body, bytes)| &body.text[bytes])
    }

    /// Sets apart the stretches that hold these lines and that both sides changed, or else those that one side did.
    /// False if there is none that is new.
    pub fn set_apart(&mut self, lines: &Three<Vec<usize>>) -> bool {
        let starts = self.versions.bodies.as_ref().zip(lines.as_ref());
        let starts = starts.map(|(body, lines)| Vec::from_iter(lines.iter().map(|&line| body.lines[line].start)));
        let holds = |(bytes, starts): &(Range<usize>, &Vec<usize>)| {
            starts.get(starts.partition_point(|start| *start < bytes.start)).is_some_and(|start| *start < bytes.end)
        };
        let is_suspect =
            |it: &Stretch| !it.is_faulty && it.bytes.clone().zip(starts.as_ref()).into_array().iter().any(holds);
        let changers = |at: usize| {
            let texts = self.texts(&self.stretches[at]);
            Side::BOTH.iter().filter(|&&side| texts[side] != texts.base).count()
        };
        let suspects = Vec::from_iter(
            (0..self.stretches.len()).filter(|&at| is_suspect(&self.stretches[at])).map(|at| (changers(at), at)),
        );
        let Some(most) = suspects.iter().map(|(changers, _)| *changers).max().filter(|most| *most > 0) else {
            return false;
        };
        for (_, at) in suspects.into_iter().filter(|(changers, _)| *changers == most) {
            (self.stretches[at].is_apart, self.stretches[at].is_faulty) = (true, true);
        }
        self.join_what_belongs_together();
        true
    }

    /// Makes one stretch from where a side took lines to where it put them, if one of the two is faulty. In two
    /// conflicts, a choice of one side here and the other there would drop those lines. A version that goes on with a list
    /// takes in the item above it.
    fn join_what_belongs_together(&mut self) {
        loop {
            let ends = self.crossings.iter().map(|crossing| crossing.ends(&self.stretches));
            let torn = ends.filter(|&(first, last)| {
                first < last && (self.stretches[first].is_faulty || self.stretches[last].is_faulty)
            });
            let lacks_its_start = |&at: &usize| {
                let (above, own) = (&self.stretches[at - 1], &self.stretches[at]);
                own.is_faulty && goes_on_in_one_side(self.texts(above), self.texts(own))
            };
            let with_line_above = || (1..self.stretches.len()).find(lacks_its_start).map(|at| (at - 1, at));
            let Some((first, last)) = torn.max_by_key(|(first, last)| last - first).or_else(with_line_above) else {
                return;
            };
            let bytes = self.stretches[first]
                .bytes
                .clone()
                .zip(self.stretches[last].bytes.clone())
                .map(|(first, last)| first.start..last.end);
            self.stretches.splice(first..=last, [Stretch { bytes, is_apart: true, is_faulty: true }]);
        }
    }

    pub fn are_all_apart(&self) -> bool {
        self.stretches.iter().all(|stretch| stretch.is_apart)
    }

    pub fn set_all_apart(&mut self) {
        for at in 0..self.stretches.len() {
            let is_changed_twice = self.texts(&self.stretches[at]).one_sided().is_none();
            let stretch = &mut self.stretches[at];
            (stretch.is_apart, stretch.is_faulty) = (true, stretch.is_faulty || is_changed_twice);
        }
        self.join_what_belongs_together();
    }

    /// Gives all three texts the same lines in each stretch that is set apart.
    pub fn rewrite(&self) -> Rewrite {
        let mut rewrite = Rewrite::default();
        for stretch in self.stretches.iter().filter(|stretch| stretch.is_apart) {
            let (text, conflict) = unmerged(self.texts(stretch));
            rewrite.conflicts.extend(conflict.filter(|it| stretch.is_faulty || it.kind != ConflictKind::Meaning));
            rewrite.put(stretch.bytes.clone().map(|bytes| Some((bytes, text.clone()))));
        }
        rewrite
    }
}

/// Whether one side's text goes on with the list `above`, and the other's starts after a blank line. Below that list
/// only one of the two could be chosen as it was written.
fn goes_on_in_one_side(above: Three<&str>, texts: Three<&str>) -> bool {
    let goes_on = |side: Side| {
        let edges = [above[side].lines().next_back(), texts[side].lines().next()];
        edges.iter().all(|line| line.is_some_and(is_list_item))
    };
    let starts_anew = |side: Side| matches!(filled_lines(texts[side]), span if span.start > 0 && !span.is_empty());
    texts.one_sided().is_none() && Side::BOTH.into_iter().any(|side| goes_on(side) && starts_anew(side.other()))
}

/// The places before and after each line that kept its order in both sides, where a cut tears nothing.
fn cuts(Versions { bodies, traces }: &Versions) -> Vec<Three<usize>> {
    let heirs = |line: usize| {
        let heirs = Sides::new(|side| traces[side].lines.heirs[line].filter(|_| traces[side].has_stayed[line]));
        heirs.with_base(Some(line)).transpose()
    };
    let may_cut_before = |lines: Three<usize>| {
        let around = bodies.as_ref().zip(lines).map(|(body, line)| enclosing(body, line));
        let Some(around) = around.transpose() else { return false };
        // Inside a block only if all three open it alike, so that both versions of a stretch stay inside it.
        let is_shared = |(depth, &opener): (usize, &usize)| {
            let openers =
                heirs(opener).filter(|it| Side::BOTH.iter().all(|&side| around[side].get(depth) == Some(&it[side])));
            openers.is_some_and(|it| {
                Side::BOTH.iter().all(|&side| bodies[side].lines[it[side]].text == bodies.base.lines[opener].text)
            })
        };
        Side::BOTH.iter().all(|&side| around[side].len() == around.base.len())
            && around.base.iter().enumerate().all(is_shared)
    };
    let mut cuts = Vec::new();
    for lines in (0..bodies.base.lines.len()).filter_map(heirs) {
        let own = bodies.as_ref().zip(lines).map(|(body, line)| &body.lines[line]);
        cuts.extend(may_cut_before(lines).then(|| own.map(|line| line.start)));
        cuts.extend(may_cut_before(lines.map(|line| line + 1)).then(|| own.map(|line| line.end() + 1)));
    }
    cuts
}

/// The opening marks around the place before a line. `None` in the middle of a sentence, a table or a block of data.
fn enclosing(body: &Body, line: usize) -> Option<Vec<usize>> {
    let Some(own) = body.lines.get(line) else { return Some(Vec::new()) };
    // A line that starts with a capital, as on a card, may go on with a paragraph but not with a sentence.
    let is_mid_sentence = body.is_wrapped(line)
        && !body.starts_sentence(own.tokens.start)
        && !own.content().starts_with(char::is_uppercase);
    let opens_block = |kind: Kind| kind.stands_once() || kind == Kind::Callout;
    let openers = Vec::from_iter(body.ancestors(line).filter(|&it| opens_block(body.lines[it].kind)));
    let is_whole = |&opener: &usize| body.lines[opener].kind == Kind::TableHead || opens_data(body, opener);
    (!is_mid_sentence && !openers.iter().any(is_whole)).then_some(openers)
}

/// The text for a stretch, and the conflict that it is if a side changed it. For one side's change that is of `Meaning`.
fn unmerged(texts: Three<&str>) -> (String, Option<Conflict<Side>>) {
    let spans = texts.map(filled_lines);
    let filled = texts.zip(spans.clone()).map(|(text, span)| &text[span]);
    let changer =
        Side::BOTH.into_iter().find(|&side| filled[side.other()] == filled.base || filled.earlier == filled.later);
    if let Some(side) = changer {
        let versions = [(side, without_marks(filled[side])), (side.other(), without_marks(filled.base))];
        let conflict = Conflict::new(ConflictKind::Meaning, &without_marks(filled[side]), versions);
        let has_lines = !filled[side].is_empty() && filled[side] != filled.base;
        return (texts.one_sided().unwrap_or(texts[side]).to_owned(), has_lines.then_some(conflict));
    }
    let model = if filled.earlier.is_empty() { Side::Later } else { Side::Earlier };
    let (before, after) = (&texts[model][..spans[model].start], &texts[model][spans[model].end..]);
    let is_list = |text: &str| text.lines().all(is_list_item);
    let (shown, conflict) = both_versions(filled, !(is_list(filled.earlier) && is_list(filled.later)));
    ([before, &shown, after].concat(), Some(conflict))
}

/// From the first line that is not blank to the last, without its line feed.
fn filled_lines(text: &str) -> Range<usize> {
    let blank_bytes =
        |lines: &mut dyn Iterator<Item = &str>| lines.take_while(|line| is_blank(line)).map(str::len).sum::<usize>();
    let start = blank_bytes(&mut text.split_inclusive('\n'));
    let end = text.len() - blank_bytes(&mut text[start..].split_inclusive('\n').rev());
    start..end.saturating_sub(1).max(start)
}

/// The last resort, which reads nothing into the texts: all that differs, in both versions.
pub fn whole(texts: Three<&str>) -> (String, Vec<Conflict<Side>>) {
    let lines = texts.map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let shortest = lines.as_ref().into_array().iter().map(|lines| lines.len()).min().unwrap_or(0);
    // A mark that is shared may open or close what only one version leaves open, so each version keeps its own.
    let is_shared = |line: Three<&str>| {
        line.base == line.earlier && line.base == line.later && !line.base.contains(['<', '>', '%', '`', '~', '$', '|'])
    };
    let top = (0..shortest).take_while(|&at| is_shared(lines.as_ref().map(|lines| lines[at]))).count();
    let bottom = (1..=shortest - top)
        .take_while(|&back| is_shared(lines.as_ref().map(|lines| lines[lines.len() - back])))
        .count();
    let between = |top: usize| lines.as_ref().map(|lines| lines[top..lines.len() - bottom].concat());
    let takes_in_item =
        |above: &usize| goes_on_in_one_side(lines.as_ref().map(|lines| lines[*above]), between(top).as_strs());
    let top = top.checked_sub(1).filter(takes_in_item).unwrap_or(top);
    let (middle, conflict) = unmerged(between(top).as_strs());
    let text = [lines.base[..top].concat(), middle, lines.base[lines.base.len() - bottom..].concat()].concat();
    (text, Vec::from_iter(conflict.filter(|it| it.kind != ConflictKind::Meaning)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::examples::shows_both;

    #[test]
    fn a_section_that_a_callout_was_moved_past_is_in_both_versions_or_in_neither() {
        let fares = |text: &str| format!("## Fares\n\n> [!note]\n{text}\n");
        let (data, cash) = ("## Data\n\n```json\n```\n\n", "Bring some cash along, since no cards are taken on board.");
        let texts = [
            format!("# Trip\n\n{}{data}", fares("")),
            format!("# Trip\n\n{data}{}", fares(&format!("> {cash}\n"))),
            format!("# Trips\n\n{}{data}", fares(&format!("> Dogs travel free. {cash}\n"))),
        ];
        let merged = crate::merge::merge(Three::new(&texts[0], &texts[1], &texts[2]));
        let versions = Vec::from_iter(merged.conflicts.iter().flat_map(|conflict| &conflict.versions));
        let [title, data] =
            ["# Trip", "## Data"].map(|line| versions.iter().filter(|it| it.text.contains(line)).count());
        assert!(!versions.is_empty() && title == 0 && data != 1, "{versions:?}");
    }

    #[test]
    fn a_callout_that_one_side_made_is_in_its_version_with_its_first_line() {
        let [dogs, ferry] = ["Dogs and cats travel for free on it.", "ferry leaves the old pier at nine."];
        let base = format!("1. {dogs}\n2. The {ferry}\n");
        let bullets = format!("* {dogs}\n* The {}\n", ferry.replace("old", "old north"));
        let callout = format!("> [!note]\n> {ferry} {dogs}\n");
        shows_both([&base, &bullets, &callout]);
        shows_both([&base, &callout, &bullets]);
    }

    #[test]
    fn a_version_that_starts_below_a_list_is_not_joined_to_it_when_it_is_chosen() {
        let [base, earlier, later] = ["- call a taxi\n", "- call a taxi now\n", "\nIt leaves at nine.\n"]
            .map(|it| format!("- pack\n{it}\n## End\n"));
        let versions = Versions::new(Three::new(&base, &earlier, &later));
        let mut stretches = Stretches::new(&versions, &[]);
        stretches.set_all_apart();
        for conflicts in [stretches.rewrite().conflicts, whole(Three::new(&base, &earlier, &later)).1] {
            let offered = Vec::from_iter(conflicts[0].versions.iter().map(|it| &it.text));
            assert_eq!(offered, ["- pack\n- call a taxi now", "- pack\n\nIt leaves at nine."]);
        }
    }

    #[test]
    fn the_last_resort_keeps_each_version_inside_its_own_marks() {
        let note = |word: &str| format!("Top\n<private>\n{word}\n</private>\nEnd\n");
        let (text, conflicts) = whole(Three::new("old", "one", "two").map(note).as_strs());
        assert_eq!(text, "Top\n<private>\none\n</private>\n\n<private>\ntwo\n</private>\nEnd\n");
        assert_eq!(conflicts.len(), 1);
    }
}
