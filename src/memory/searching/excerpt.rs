//! Cuts a turn down to the sentences that answer a query. Pasted logs and code in its prompt are never among them.

use std::borrow::Cow;
use std::ops::Range;

use super::query::Query;
use crate::memory::language::script::size;
use crate::memory::language::terms::{Analyzer, Form};
use crate::memory::language::typed::own_lines;
use crate::memory::quoting::frame;
use crate::memory::session_notes::Turn;
use crate::text::sentences;

const GAP: &str = " […] ";
/// A word that the prompt's excerpt has already counts this much in the answer's.
const SHOWN_ALREADY: f32 = 0.3;

/// A term of the query in a turn.
pub struct Found {
    /// In the query.
    pub place: usize,
    /// In words from the turn's start.
    pub position: usize,
    pub is_word: bool,
}

/// A sentence or a line, with the spaces after it.
pub struct Piece<'a> {
    text: Cow<'a, str>,
    size: usize,
    pub found: Vec<Found>,
}

impl<'a> Piece<'a> {
    fn new(text: impl Into<Cow<'a, str>>, found: Vec<Found>) -> Self {
        let text = text.into();
        Self { size: size(&text), text, found }
    }
}

pub struct TurnPieces<'a> {
    asked: Vec<Piece<'a>>,
    chosen: Vec<Piece<'a>>,
    plan: Vec<Piece<'a>>,
    answered: Vec<Piece<'a>>,
}

impl<'a> TurnPieces<'a> {
    pub fn of(turn: &'a Turn, analyzer: &mut Analyzer, query: &Query) -> Self {
        let mut position = 0;
        let mut found_in = |text: &str| {
            let mut found = Vec::new();
            analyzer.scan(text, &mut |token| {
                position += usize::from(matches!(token.form, Form::Word | Form::Han));
                let is_word = matches!(token.form, Form::Word | Form::HanPair);
                found.extend(query.place_of(token.term).map(|place| Found { place, position, is_word }));
            });
            found
        };
        let own = Vec::from_iter(turn.asked.iter().map(|asked| own_lines(asked))).join("\n");
        let asked = Vec::from_iter(split(&own).map(|text| Piece::new(text.to_owned(), found_in(text))));
        let mut pieces = |text: &'a str| Vec::from_iter(split(text).map(|text| Piece::new(text, found_in(text))));
        let (chosen, plan, mut answered) = (pieces(&turn.chosen), pieces(&turn.plan), pieces(&turn.answered));
        // The open tasks, the files and the user's own remarks are worth their room only if they are asked for.
        for text in turn.open_tasks.iter().chain([&turn.beside]) {
            let asked_for = pieces(text).into_iter().filter(|piece| !piece.found.is_empty());
            answered.extend(asked_for.map(|piece| Piece::new(format!("\n{}", piece.text.trim_end()), piece.found)));
        }
        Self { asked, chosen, plan, answered }
    }

    pub fn all(&self) -> impl Iterator<Item = &Piece<'a>> {
        [&self.asked, &self.chosen, &self.plan, &self.answered].into_iter().flatten()
    }
}

/// Sentences, and of a very long one each stretch of some words.
fn split(text: &str) -> impl Iterator<Item = &str> {
    const LONGEST_BYTES: usize = 400;
    sentences::split_typed(text).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let limit = rest.floor_char_boundary(LONGEST_BYTES);
            let end = if limit == rest.len() { limit } else { rest[..limit].rfind(' ').map_or(limit, |at| at + 1) };
            let piece;
            (piece, rest) = rest.split_at(end);
            (!piece.is_empty()).then_some(piece)
        })
    })
}

/// The turn in about `room` letters, and the places in the query of the terms that this shows.
pub fn best(turn: &Turn, pieces: &TurnPieces, weights: &[f32], room: usize) -> (String, Vec<usize>) {
    let mut cutter = Cutter { weights, shown: Vec::new() };
    let asked = cutter.cut(&pieces.asked, room / 3);
    let chosen = cutter.cut(&pieces.chosen, room / 3);
    let left = room.saturating_sub(size(&asked) + size(&chosen)).max(room / 2);
    let worth = |pieces: &[Piece]| cutter.worth(&pieces[cutter.window(pieces, left)]);
    let for_plan = match worth(&pieces.plan) > worth(&pieces.answered) {
        true => left * 2 / 3,
        false => pieces.plan.first().map_or(0, |title| title.size).min(left / 3),
    };
    let plan = cutter.cut(&pieces.plan, for_plan);
    let answered = cutter.cut_keeping_end(&pieces.answered, left.saturating_sub(size(&plan)));
    (turn.worded(&asked, &chosen, plan.trim_start_matches(['#', ' ']), &answered), cutter.shown)
}

struct Cutter<'a> {
    weights: &'a [f32],
    shown: Vec<usize>,
}

impl Cutter<'_> {
    fn worth(&self, pieces: &[Piece]) -> f32 {
        let mut is_had = vec![false; self.weights.len()];
        pieces.iter().flat_map(|piece| &piece.found).for_each(|found| is_had[found.place] = true);
        let places = (0..is_had.len()).filter(|&place| is_had[place]);
        places.map(|place| self.weights[place] * if self.shown.contains(&place) { SHOWN_ALREADY } else { 1.0 }).sum()
    }

    /// The run of pieces that fits and has most of the query. Of equals, the start, or else the first that begins with a
    /// word of it, since an explanation follows its subject.
    fn window(&self, pieces: &[Piece], room: usize) -> Range<usize> {
        let from = |start: usize| {
            let mut used = 0;
            let fitting = pieces[start..].iter().take_while(|piece| {
                used += piece.size;
                used <= room
            });
            start..pieces.len().min(start + fitting.count().max(1))
        };
        let starts = (1..pieces.len()).filter(|&start| !pieces[start].found.is_empty());
        let windows = [0].into_iter().chain(starts).map(from).map(|it| (self.worth(&pieces[it.clone()]), it));
        windows.reduce(|best, next| if next.0 > best.0 { next } else { best }).map_or(0..0, |(_, window)| window)
    }

    fn cut(&mut self, pieces: &[Piece], room: usize) -> String {
        let window = self.window(pieces, room);
        self.shown.extend(pieces[window.clone()].iter().flat_map(|piece| &piece.found).map(|found| found.place));
        let text: String = pieces[window.clone()].iter().map(|piece| &*piece.text).collect();
        let [before, after] = [window.start > 0, window.end < pieces.len()].map(|is_cut| if is_cut { GAP } else { "" });
        format!("{before}{}{after}", frame::without_blank_lines(&text)).trim().to_owned()
    }

    /// An answer ends with its conclusion, so a short last sentence comes too.
    fn cut_keeping_end(&mut self, pieces: &[Piece], room: usize) -> String {
        let is_short = |last: &Piece| last.size <= room / 4;
        let Some((last, rest)) = pieces.split_last().filter(|(last, rest)| is_short(last) && !rest.is_empty()) else {
            return self.cut(pieces, room);
        };
        let room_for_rest = room - last.size;
        if self.window(rest, room_for_rest).end == rest.len() {
            let window = self.window(rest, room_for_rest);
            let before = if window.start > 0 { GAP.trim_start() } else { "" };
            return before.to_owned() + &self.cut(&pieces[window.start..], usize::MAX);
        }
        format!("{} {}", self.cut(rest, room_for_rest), self.cut(std::slice::from_ref(last), room))
    }
}
