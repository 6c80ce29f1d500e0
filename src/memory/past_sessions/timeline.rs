//! Selects sessions by when they ran, and by the project that a question names.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::Result;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use super::handoff::{self, handoff};
use super::register::{Filter, SessionRegister};
use crate::memory::language::keywords::{self, keywords};
use crate::memory::language::period::{self, Period};
use crate::memory::language::terms::{Analyzer, Term};
use crate::memory::quoting::frame;
use crate::memory::repositories::Project;
use crate::memory::searching::query::Query;
use crate::memory::searching::sources::{Recalled, Sources};
use crate::memory::session_notes::Turn;
use crate::memory::today;
use crate::note::NotePath;
use crate::platform::local_zone;

/// Of a busy month, the newest this many are read.
const MOST_READ: usize = 40;
const LONGEST_LISTED: SignedDuration = SignedDuration::from_hours(14 * 24);
const MOST_GIVEN: usize = 6;
const MOST_SUBJECTS: usize = 6;

/// Where a question is asked.
#[derive(Default)]
pub struct Asker<'a> {
    pub project: Option<&'a Project>,
    /// The projects that the question names.
    pub named: &'a [Project],
    /// The clone that it is asked in.
    pub cwd: Option<&'a Path>,
    /// Its own turns are in its context already.
    pub session: Option<&'a str>,
    /// A search was asked for, so a date needs no other sign that it is about past sessions.
    pub is_search: bool,
}

#[derive(Default)]
pub struct Selection {
    pub rows: Vec<Recalled>,
    /// The rows answer the question, and sessions of other days would mislead.
    pub is_exact: bool,
}

/// The projects of past sessions that a question names, by their own names or by those of their notes in `aliases`.
pub fn projects_named(register: &SessionRegister, query: &Query, aliases: &[Vec<Term>]) -> Result<Vec<Project>> {
    let analyzer = &mut Analyzer::default();
    let mut named: Vec<Project> = Vec::new();
    for project in register.projects()?.into_iter().flatten() {
        let is_named = project.names().any(|name| {
            // Whoever says "the app" or "the tests" seldom means a repository of that name.
            let is_distinct = keywords(analyzer, name).iter().any(|keyword| !keyword.is_everyday());
            let spelling = analyzer.spelling(name);
            is_distinct && query.mentions(&spelling) || aliases.contains(&spelling)
        });
        if is_named && !named.iter().any(|known| known.is_same(&project)) {
            named.push(project);
        }
    }
    Ok(named)
}

/// What the sessions of the time that a question names have to say to it, in about `room` characters.
pub fn select(
    register: &SessionRegister,
    sources: &Sources,
    text: &str,
    asker: &Asker,
    room: usize,
) -> Result<Selection> {
    let Some(question) = period::question(text, today()) else { return Ok(Selection::default()) };
    let analyzer = &mut Analyzer::default();
    let names: String = asker.named.iter().flat_map(Project::names).flat_map(|name| [name, " "]).collect();
    let subject = &keywords::terms(analyzer, &question.rest) - &keywords::terms(analyzer, &names);
    let is_wanted = question.is_about_our_work || asker.is_search || subject.is_empty() && text.contains(['?', '？']);
    if !is_wanted {
        return Ok(Selection::default());
    }
    let named: Vec<_> = asker.named.iter().map(Some).collect();
    let at_hand = [asker.project];
    let places = if named.is_empty() { asker.project.map(|_| &at_hand[..]) } else { Some(&named[..]) };
    let listed = |filter: Filter| -> Result<Vec<_>> {
        let mut sessions = register.sessions(&filter)?;
        sessions.retain(|session| Some(session.id.as_str()) != asker.session);
        Ok(sessions)
    };
    let Period::Days(days) = question.period else {
        // "Why was it slow last time" is about the last time that it was slow, which search finds.
        if !subject.is_empty() {
            return Ok(Selection::default());
        }
        let latest = listed(Filter { places, during: None, limit: Some(handoff::MOST_SESSIONS), with_work: true })?;
        let rows = handoff(register, sources, latest, asker.cwd.filter(|_| named.is_empty()), room / 2);
        return Ok(Selection { is_exact: !rows.is_empty(), rows });
    };
    // A month holds too many sessions to list, and what happened on a day may be told of on the next. Ranking knows both.
    let is_left_to_ranking =
        asker.is_search && !question.is_about_our_work || days.end().duration_since(*days.start()) > LONGEST_LISTED;
    if !subject.is_empty() && is_left_to_ranking {
        return Ok(Selection::default());
    }
    let during = instants(&days)?;
    let filter = Filter { places, during: Some(during.clone()), limit: Some(MOST_READ), with_work: false };
    let mut sessions = listed(filter.clone())?;
    // Another project's day is given only if this one had none.
    if sessions.is_empty() && named.is_empty() {
        sessions = listed(Filter { places: None, ..filter })?;
    }
    let read: Vec<_> = register.read(sessions).collect();
    let mut days: Vec<Day> = read
        .iter()
        .map(|(path, session)| Day {
            path,
            device: &session.device,
            turns: session.remembered().filter(|turn| turn.time < during.end && turn.ended >= during.start).collect(),
        })
        .filter(|day| !day.turns.is_empty())
        .collect();
    let mut is_on_subject = |turn: &&Turn| speaks_of(analyzer, turn, &subject);
    let on_subject = days.iter().any(|day| day.turns.iter().any(&mut is_on_subject));
    if on_subject {
        days.iter_mut().for_each(|day| day.turns.retain(&mut is_on_subject));
        days.retain(|day| !day.turns.is_empty());
    } else if !subject.is_empty() && !question.is_about_our_work {
        return Ok(Selection::default());
    }
    let left_out = days.split_off(days.len().min(MOST_GIVEN));
    let mut rows: Vec<Recalled> = days.iter().map(|day| day.row(sources, room / days.len().max(2))).collect();
    if let (Some(first), false) = (rows.first_mut(), left_out.is_empty()) {
        let subjects = subjects(left_out.iter().map(|day| day.turns[0]));
        first.caveats.push(format!("earlier sessions of that time, which `brain sessions` lists, began: {subjects}"));
    }
    Ok(Selection { is_exact: on_subject || subject.is_empty() && !rows.is_empty(), rows })
}

/// The turns of one session that fall in the period.
struct Day<'a> {
    path: &'a NotePath,
    device: &'a str,
    turns: Vec<&'a Turn>,
}

impl Day<'_> {
    /// Its last turns, as many as fit, and the subjects of the others.
    fn row(&self, sources: &Sources, room: usize) -> Recalled {
        let mut excerpts: Vec<String> = Vec::new();
        for turn in self.turns.iter().rev() {
            let excerpt = turn.excerpt(room / 2);
            if !excerpts.is_empty()
                && excerpts.iter().chain([&excerpt]).map(|text| frame::units(text)).sum::<usize>() > room * 2 / 3
            {
                break;
            }
            excerpts.insert(0, excerpt);
        }
        let earlier = &self.turns[..self.turns.len() - excerpts.len()];
        let mut row = sources.attribute_turns(self.path, self.device, excerpts.join("\n"));
        row.caveats
            .extend((!earlier.is_empty()).then(|| format!("before that: {}", subjects(earlier.iter().copied()))));
        row
    }
}

fn subjects<'a>(turns: impl Iterator<Item = &'a Turn>) -> String {
    turns.take(MOST_SUBJECTS).map(|turn| frame::abridged(turn.subject(), 45)).collect::<Vec<_>>().join("; ")
}

/// Half of the question's words will do, since its verb is seldom the turn's.
fn speaks_of(analyzer: &mut Analyzer, turn: &Turn, subject: &HashSet<Term>) -> bool {
    !subject.is_empty() && keywords::terms(analyzer, &turn.said()).intersection(subject).count() * 2 >= subject.len()
}

fn instants(days: &RangeInclusive<Date>) -> Result<Range<Timestamp>> {
    let start = |day: Date| day.to_zoned_datetime(local_zone()).map(|start| start.timestamp());
    Ok(start(*days.start())?..start(days.end().tomorrow()?)?)
}
