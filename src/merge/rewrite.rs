//! What a step of the merge has settled, put into the three texts so that the later steps see no difference there.

use std::ops::Range;

use super::body::Body;
use super::three::{Side, Sides, Three};
use crate::conflict::{Conflict, ConflictKind};
use crate::text::line_end::without_marks;

/// Puts `text` in the place of some bytes.
struct Splice {
    bytes: Range<usize>,
    text: String,
}

#[derive(Default)]
pub struct Rewrite {
    splices: Three<Vec<Splice>>,
    pub conflicts: Vec<Conflict<Side>>,
}

impl Rewrite {
    /// Gives all three texts the same lines in these places.
    pub fn settle(&mut self, bodies: &Three<Body>, lines: &Three<Range<usize>>, text: &str) {
        let bytes = bodies.as_ref().zip(lines.clone()).map(|(body, lines)| body.bytes_of(lines));
        self.put(bytes.map(|bytes| Some((bytes, text.to_owned()))));
    }

    /// For each version, some of its bytes and what takes their place.
    pub fn put(&mut self, places: Three<Option<(Range<usize>, String)>>) {
        for (splices, place) in self.splices.as_mut().zip(places).into_array() {
            splices.extend(place.map(|(bytes, text)| Splice { bytes, text }));
        }
    }

    /// Shows the two sides' lines one after the other, and lists them.
    pub fn show_both(&mut self, bodies: &Three<Body>, lines: &Three<Range<usize>>) {
        let texts = bodies.as_ref().zip(lines.clone()).map(|(body, lines)| body.text_of(lines));
        let stands_alone = |side: Side| {
            let is_parted = |line: usize| bodies[side].lines.get(line).is_none_or(|line| !line.is_tight);
            is_parted(lines[side].start) && is_parted(lines[side].end)
        };
        let (shown, conflict) = both_versions(texts, Side::BOTH.into_iter().all(stands_alone));
        self.conflicts.push(conflict);
        self.settle(bodies, lines, &shown);
    }

    /// The new texts, or `None` if nothing was settled. Of two splices that overlap the first is made.
    pub fn applied_to(&mut self, texts: Three<&str>) -> Option<Three<String>> {
        let splices = std::mem::take(&mut self.splices);
        splices.as_ref().into_array().iter().any(|it| !it.is_empty()).then_some(())?;
        Some(texts.zip(splices).map(|(old, mut splices)| {
            splices.sort_by_key(|splice| splice.bytes.start);
            let (mut new, mut done) = (String::with_capacity(old.len()), 0);
            for Splice { bytes, text } in splices {
                if bytes.start >= done {
                    new.extend([&old[done..bytes.start], &text]);
                    done = bytes.end;
                }
            }
            new + &old[done..]
        }))
    }
}

/// The lines to show for a passage that does not merge, and the conflict. The texts have no final line feed.
///
/// Two versions of several lines each are parted by a blank line if they stood alone, or they would read as one block.
pub fn both_versions(texts: Three<&str>, stood_alone: bool) -> (String, Conflict<Side>) {
    let has_many_lines = texts.earlier.contains('\n') || texts.later.contains('\n');
    let deleter = Side::BOTH.into_iter().find(|&side| texts[side].is_empty());
    let (kind, order, shown) = match deleter {
        Some(deleter) => (ConflictKind::Deleted, [deleter.other(), deleter], texts[deleter.other()].to_owned()),
        None => {
            let between = if stood_alone && has_many_lines { "\n\n" } else { "\n" };
            (ConflictKind::Line, Side::BOTH, [texts.earlier, texts.later].join(between))
        }
    };
    let quoted = Sides::new(|side| without_marks(texts[side]));
    let conflict = Conflict::new(kind, &without_marks(&shown), order.map(|side| (side, quoted[side].clone())));
    (shown, Conflict { was: without_marks(texts.base), ..conflict })
}

/// The conflict for a block of which only the later side's version can show.
pub fn later_shows(kind: ConflictKind, texts: Sides<&str>) -> Conflict<Side> {
    let versions = [Side::Later, Side::Earlier].map(|side| (side, without_marks(texts[side])));
    Conflict::new(kind, &versions[0].1.clone(), versions)
}
