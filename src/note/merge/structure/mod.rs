//! What lines alone would merge wrongly. Each step here rewrites the ancestor and the two sides so that they merge rightly
//! line by line: it hands one side's edit over to the other, or merges a block and gives the result to all three.

mod audit;
mod blocks;
mod clashes;
mod data;
mod edits;
mod follow;
mod lists;
mod outline;
mod passage;
mod properties;
mod rivals;
mod sections;
mod splice;
mod tables;
mod templates;
mod trace;

use std::borrow::Cow;
use std::ops::Range;

pub use self::audit::{Audit, Known};
pub use self::clashes::clashes;
pub use self::tables::gains_delimiter;
use super::weave::MergeLines;
use crate::note::diff::{self, Hunk};
use crate::note::doubt::Doubt;
use crate::note::text::{Style, Text};

/// Where both sides changed more text than this, following it would hold up a sync, and the lines must do.
const MAX_CONTESTED: usize = 256 << 10;
/// Parts two notes that are merged as one text. No note holds this line.
const SEAM: &str = "\0seam";

#[derive(Clone, PartialEq)]
struct Version {
    style: Style,
    fences: String,
    properties: Vec<String>,
    lines: Vec<String>,
}

impl Version {
    fn parse(text: &str) -> Self {
        let Text { style, fences, properties, lines } = Text::parse(text);
        let [properties, lines] = [properties, lines].map(|all| all.into_iter().map(Cow::into_owned).collect());
        Self { style, fences, properties, lines }
    }

    fn render(&self) -> String {
        let [properties, lines] = [&self.properties, &self.lines].map(|all| all.iter().map(Cow::from).collect());
        Text { style: self.style, fences: self.fences.clone(), properties, lines }.render()
    }
}

/// Two edits of one text: call [`Self::prepare`], merge [`Self::texts`] line by line, and pass that to [`Self::finish`].
pub struct Merge {
    base: Version,
    /// The earlier, then the later.
    sides: [Version; 2],
    doubts: Vec<Doubt<usize>>,
    changed: bool,
    by_line: MergeLines,
}

pub type IsTorn<'a> = &'a dyn Fn(&str) -> bool;

/// Puts `lines` in the place of a range of lines.
struct Replacement {
    range: Range<usize>,
    lines: Vec<String>,
}

impl Merge {
    pub fn new(texts: [&str; 3], by_line: MergeLines) -> Self {
        let [base, earlier, later] = texts.map(Version::parse);
        Self { base, sides: [earlier, later], doubts: Vec::new(), changed: false, by_line }
    }

    /// The passages with a line that `is_torn` are not merged, and show in both versions.
    pub fn prepare(&mut self, is_torn: Option<IsTorn>) {
        self.merge_properties();
        let [base, one, other] = self.bodies();
        if base != one && base != other && one != other {
            self.share_section_order();
            self.fill_templates();
            self.merge_data();
            self.merge_tables();
            is_torn.into_iter().for_each(|is_torn| self.set_apart(is_torn));
            self.share_bullet_style();
            self.hide_numbers();
            (0..2).for_each(|editor| self.keep_with_parents(editor));
            if let Some((base, traces)) = self.follow_words() {
                self.set_rivals_apart(&base, &traces);
            }
        }
    }

    pub fn is_changed(&self) -> bool {
        self.changed
    }

    pub fn texts(&self) -> [String; 3] {
        [&self.base, &self.sides[0], &self.sides[1]].map(Version::render)
    }

    /// Takes the merged text with its doubts, and gives them as they are to be shown.
    pub fn finish(mut self, merged: &str, doubts: Vec<Doubt<usize>>) -> (String, Vec<Doubt<usize>>) {
        self.doubts.extend(doubts);
        for doubt in &mut self.doubts {
            let texts =
                doubt.versions.iter_mut().map(|claim| &mut claim.text).chain(&mut doubt.shown).chain(&mut doubt.above);
            texts.for_each(|text| *text = lists::show_numbers(text));
        }
        (lists::show_numbers(merged), self.doubts)
    }

    /// The side `mover` also changed another note, from `before` to `after`. The other side's edits of what moved there
    /// are taken out of this merge. Returns that note with them, if there are any.
    pub fn carry(&mut self, mover: usize, before: &str, after: &str) -> Option<String> {
        let [before, mut target] = [before, after].map(Version::parse);
        for (at, version) in self.versions_mut().into_iter().enumerate() {
            let other = if at == mover + 1 { &target } else { &before };
            version.lines.extend([SEAM.to_owned()].into_iter().chain(other.lines.iter().cloned()));
        }
        self.follow_words();
        self.keep_with_parents(1 - mover);
        let mut others = self.versions_mut().map(|version| {
            let seam = version.lines.iter().position(|line| line == SEAM)?;
            Some(version.lines.split_off(seam).split_off(1))
        });
        let is_untouched = others[2 - mover].as_ref() == Some(&before.lines);
        target.lines = others[mover + 1].take().filter(|lines| is_untouched && *lines != target.lines)?;
        Some(target.render())
    }

    fn bodies(&self) -> [&[String]; 3] {
        [&self.base.lines, &self.sides[0].lines, &self.sides[1].lines]
    }

    fn versions_mut(&mut self) -> [&mut Version; 3] {
        let [earlier, later] = &mut self.sides;
        [&mut self.base, earlier, later]
    }

    /// `version` is 0 for the ancestor, then 1 and 2. The ranges must not overlap.
    fn replace(&mut self, version: usize, mut replacements: Vec<Replacement>) {
        replacements.sort_by_key(|it| (it.range.start, it.range.end));
        let old = std::mem::take(&mut self.versions_mut()[version].lines);
        let (mut new, mut done) = (Vec::new(), 0);
        for Replacement { range, lines } in replacements {
            new.extend(old[done.min(range.start)..range.start].iter().cloned().chain(lines));
            done = done.max(range.end);
        }
        new.extend_from_slice(&old[done..]);
        self.changed |= new != old;
        self.versions_mut()[version].lines = new;
    }
}

/// No line stays across a seam.
fn line_hunks(old: &[String], new: &[String]) -> Vec<Hunk> {
    let [Some(old_seam), Some(new_seam)] = [old, new].map(|lines| lines.iter().position(|line| line == SEAM)) else {
        return diff::hunks(old, new);
    };
    let shift = |range: Range<usize>, by: usize| range.start + by..range.end + by;
    let beyond = diff::hunks(&old[old_seam..], &new[new_seam..]).into_iter();
    let beyond = beyond.map(|hunk| Hunk { old: shift(hunk.old, old_seam), new: shift(hunk.new, new_seam) });
    diff::hunks(&old[..old_seam], &new[..new_seam]).into_iter().chain(beyond).collect()
}
