//! Tells a block that both sides wrote from one that two different entries merely have in common.

use std::ops::Range;

use super::runs::Block;
use crate::merge::body::{Body, Kind, Line};
use crate::merge::pairing::Pairing;
use crate::merge::three::{Side, Sides};
use crate::text::days::names_a_day;
use crate::text::markdown::is_label;

/// Two devices do not write this many words alike by chance.
const TELLING_WORDS: usize = 8;
/// Fewer words than this may be how every entry of a kind starts.
const OPENING_WORDS: usize = 3;

/// The new blocks that both sides have under one parent, and which of them read alike.
pub struct Pairs<'p, 'a> {
    pub bodies: Sides<&'p Body<'a>>,
    pub blocks: &'p Sides<Vec<Block>>,
    pub pairing: &'p Pairing,
}

impl Pairs<'_, '_> {
    /// Whether two equal blocks are more likely the same part of two different entries.
    pub fn is_chance(&self, at: Sides<usize>) -> bool {
        let heads = Sides::new(|side| self.head(side, at[side]));
        let is_in_one_part = self.blocks.earlier[at.earlier].part == self.blocks.later[at.later].part;
        if !is_in_one_part && !heads.earlier.kind.is_heading() {
            return true;
        }
        let has_one_value = heads.earlier.kind == Kind::Tag || heads.earlier.field().is_some();
        let is_one_field = has_one_value && heads.earlier.key != heads.later.key;
        let is_title = heads.earlier.kind.is_heading() && !self.is_of_form(at.earlier);
        if is_title
            || self.is_in_shared_entry(at.earlier)
            || self.shared_words(at.earlier) >= TELLING_WORDS
            || is_one_field
        {
            return false;
        }
        let is_in_one_gap = self.blocks.earlier[at.earlier].after == self.blocks.later[at.later].after;
        let is_entry = self.is_entry(at.earlier);
        let is_led_by_its_own = |side: Side| {
            let starts_an_entry = |it: usize| !is_entry || self.head(side, it).kind != heads.earlier.kind;
            self.beside(side, at[side], -1).any(|it| self.is_own(side, it) && starts_an_entry(it))
        };
        (!is_in_one_gap && !is_entry) || Side::BOTH.into_iter().all(is_led_by_its_own) || self.is_mere_opening(at)
    }

    /// Whether they are only how each entry of a kind starts: a word or two, or a few more if the entries end alike too.
    ///
    /// Equal lines in a row are judged together. Otherwise one card would get `START`, and both the `Basic` below it.
    fn is_mere_opening(&self, at: Sides<usize>) -> bool {
        let head = self.head(Side::Earlier, at.earlier);
        let goes_on_its_own = |side: Side| self.beside(side, at[side], 1).any(|it| self.is_own(side, it));
        let is_shared = |it: &usize| !self.is_own(Side::Earlier, *it);
        let [above, below] = [-1, 1].map(|step| self.beside(Side::Earlier, at.earlier, step));
        let above = above.take_while(|it| is_shared(it) && !self.is_in_shared_entry(*it));
        let opening = above.chain([at.earlier]).chain(below.clone().take_while(is_shared));
        let words: usize = opening.map(|it| self.shared_words(it)).sum();
        let ends_alike = below.skip_while(is_shared).filter(is_shared).any(|it| !self.is_entry(it));
        !self.is_entry(at.earlier)
            && words < if ends_alike { TELLING_WORDS } else { OPENING_WORDS }
            && Side::BOTH.into_iter().all(goes_on_its_own)
            && (!is_label(head.text) || ends_alike || self.is_of_form(at.earlier))
            && names_a_day(head.content()).is_none()
    }

    fn head(&self, side: Side, at: usize) -> &Line<'_> {
        &self.bodies[side].lines[self.blocks[side][at].lines.start]
    }

    fn is_own(&self, side: Side, at: usize) -> bool {
        match side {
            Side::Earlier => self.pairing.heirs[at].is_none(),
            Side::Later => self.pairing.origins[at].is_none(),
        }
    }

    /// For a block of the earlier side, by what either side has beside it.
    fn is_of_form(&self, earlier: usize) -> bool {
        self.blocks.earlier[earlier].is_of_form
            || self.pairing.heirs[earlier].is_some_and(|later| self.blocks.later[later].is_of_form)
    }

    /// Whether both sides wrote all of its entry in one place.
    fn is_in_shared_entry(&self, earlier: usize) -> bool {
        let own = &self.blocks.earlier[earlier];
        let is_its_copy = |later: &Block| (later.entry, later.after) == (own.entry, own.after);
        own.entry.is_some() && self.pairing.heirs[earlier].is_some_and(|later| is_its_copy(&self.blocks.later[later]))
    }

    /// An item or a row says something by itself.
    fn is_entry(&self, earlier: usize) -> bool {
        let head = self.head(Side::Earlier, earlier);
        matches!(head.kind, Kind::Item | Kind::Row)
            && head.content().contains(char::is_alphabetic)
            && !self.is_of_form(earlier)
    }

    /// Those of the earlier side's block, or of its partner if that is only a part of it. A form's fixed line counts
    /// for nothing.
    fn shared_words(&self, earlier: usize) -> usize {
        let words = |side: Side, at: usize| {
            let Range { start, end } = self.blocks[side][at].lines;
            let is_fixed = self.is_of_form(earlier) && self.head(side, at).field().is_none();
            self.bodies[side].count_words(self.bodies[side].tokens_of(start + usize::from(is_fixed)..end))
        };
        self.pairing.heirs[earlier].map_or(0, |later| words(Side::Earlier, earlier).min(words(Side::Later, later)))
    }

    /// The nearest blocks that lead up to this one in its gap, or those that follow it.
    fn beside(&self, side: Side, at: usize, step: isize) -> impl Iterator<Item = usize> + Clone {
        let blocks = &self.blocks[side];
        let others = std::iter::successors(Some(at), move |it| it.checked_add_signed(step)).skip(1);
        others.take(TELLING_WORDS).take_while(move |&it| blocks.get(it).is_some_and(|it| it.after == blocks[at].after))
    }
}
