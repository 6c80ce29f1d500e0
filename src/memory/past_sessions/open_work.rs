//! What a session was about, and what it left open. Its last turn is often only a commit or a side question.

use crate::memory::language::keywords::Sought;
use crate::memory::language::phrases::{has, plain, starts};
use crate::memory::language::script::size;
use crate::memory::language::typed::{is_chore, is_courtesy, own_lines};
use crate::memory::language::words::asks;
use crate::memory::quoting::frame;
use crate::memory::session_notes::{Conversation, Speaker, Turn};
use crate::text::sentences;

const ASIDES: &str = "btw|by the way|unrelated|quick question|side question|off topic|кстати|не по теме|顺便|题外话";
/// How the answer to a chore begins, whatever words asked for it.
const RECEIPTS: &str = "committed|pushed|done , committed|done committed|закоммит*|запуш*|已提交|已推送";
const OPEN: &str = "not done|not yet|not implemented|still|remain*|left to|to do|todo|next step*|follow-up*|unfinished|\
    open question*|open item*|known issue*|limitation*|blocked|pending|could not|couldn't|haven't|\
    остал*|не сделан*|не готов*|не реализован*|пока не|еще не|предстоит|следующ* шаг*|не удалось|не хватает|\
    还差|还没|尚未|未完成|没做|待办|剩下|剩余|下一步|还需要|待处理|遗留";
const TESTS: &str = "test*|build|lint*|typecheck*|check*|тест*|сборка|测试|构建";
const PASSING: &str = "pass|passes|passed|passing|green|succeed*|clean|проход*|прош*|зелен*|通过";

pub struct OpenWork<'a> {
    /// The last turn with a plan, or else the first request. `None` if that is `last`.
    began: Option<&'a Turn>,
    /// The last answered turn that is no chore and no aside.
    last: Option<&'a Turn>,
    /// The latest of the chores, asides and unanswered requests after it.
    afterwards: Option<&'a Turn>,
    tasks: &'a str,
}

impl<'a> OpenWork<'a> {
    /// `None` if a person has asked for nothing but chores in it.
    pub fn of(session: &'a Conversation) -> Option<Self> {
        let is_greeting =
            |turn: &Turn| !turn.has_files && !turn.asked.is_empty() && turn.asked.iter().all(|it| is_courtesy(it));
        let turns =
            Vec::from_iter(session.remembered().filter(|turn| turn.speaker == Speaker::Person && !is_greeting(turn)));
        let first = turns.iter().position(|turn| !is_only_chore(turn))?;
        let is_work = |at: &usize| {
            !turns[*at].answered.is_empty() && !is_only_chore(turns[*at]) && !is_aside(turns[*at], &turns[first..*at])
        };
        let last = (first..turns.len()).rfind(is_work);
        let began = turns.iter().rposition(|turn| !turn.plan.is_empty()).unwrap_or(first);
        Some(Self {
            began: (Some(began) != last).then(|| turns[began]),
            last: last.map(|last| turns[last]),
            afterwards: turns[last.unwrap_or(began) + 1..].last().copied().filter(|it| it.time != turns[began].time),
            tasks: session.turns.iter().rev().find_map(|turn| turn.open_tasks.as_deref()).unwrap_or_default(),
        })
    }

    pub fn is_answered(&self) -> bool {
        self.last.is_some()
    }

    /// The turn that [`Self::told`] quotes at length.
    pub fn main_turn(&self) -> Option<&Turn> {
        self.last
    }

    /// For a model, in about `room` characters.
    pub fn told(&self, room: usize) -> String {
        let began = self
            .began
            .map(|turn| briefly(turn, room / 5, open_sentence(&turn.answered).filter(|it| !self.takes_up(it))));
        let last = self.last.map(|turn| {
            let chosen = frame::without_middle(&turn.chosen, room / 5);
            turn.worded(&request(turn, room / 5), &chosen, turn.plan_title(), &report(&turn.answered, room * 3 / 5))
        });
        let afterwards = self.afterwards.map(|turn| briefly(turn, room / 6, turn.answered.lines().next()));
        let tasks =
            (!self.tasks.is_empty()).then(|| format!("Open tasks:\n{}", frame::without_middle(self.tasks, room / 3)));
        Vec::from_iter([began, last, afterwards, tasks].into_iter().flatten()).join("\n")
    }

    /// What it left open, or else how it ended.
    pub fn in_a_line(&self, room: usize) -> String {
        let answer = self.last.map_or("", |turn| &turn.answered);
        let task = self.tasks.lines().next().map(|task| format!("Open task: {}", task.trim_start_matches("- ")));
        let said =
            task.or(open_sentence(answer).or(answer.lines().find(|line| !line.starts_with('#'))).map(str::to_owned));
        frame::abridged(&said.unwrap_or_default(), room)
    }

    /// Whether the last turn speaks of what an earlier one left open, which may then be done.
    fn takes_up(&self, open: &str) -> bool {
        let mut own = Sought::of(open);
        own.count_in(&self.last.map(Turn::said).unwrap_or_default()) * 3 >= own.count()
    }
}

fn is_only_chore(turn: &Turn) -> bool {
    /// In letters.
    const SHORT: usize = 40;
    let is_receipt = || starts(&plain(turn.answered.lines().next().unwrap_or_default()), RECEIPTS);
    let asks_for_chore = |asked: &String| is_chore(asked) || size(asked) <= SHORT && is_receipt();
    !turn.asked.is_empty() && turn.plan.is_empty() && turn.asked.iter().all(asks_for_chore)
}

/// A question that changed no file, and that says it is beside the point or shares no word with the work before it.
fn is_aside(turn: &Turn, earlier: &[&Turn]) -> bool {
    /// So that a session's length costs nothing.
    const MOST_COMPARED: usize = 4;
    let Some(asked) = turn.asked.first().filter(|_| !earlier.is_empty() && !turn.has_files && turn.plan.is_empty())
    else {
        return false;
    };
    let is_unrelated = || {
        let mut own = Sought::of(asked);
        own.count() > 0 && earlier.iter().rev().take(MOST_COMPARED).all(|it| own.count_in(&it.said()) == 0)
    };
    says_it_is_aside(asked) || asks(asked) && is_unrelated()
}

pub fn says_it_is_aside(asked: &str) -> bool {
    starts(&plain(asked), ASIDES)
}

fn request(turn: &Turn, room: usize) -> String {
    frame::abridged(&Vec::from_iter(turn.asked.iter().map(|asked| own_lines(asked))).join(" "), room)
}

fn briefly(turn: &Turn, room: usize, answer: Option<&str>) -> String {
    turn.worded(&request(turn, room), "", turn.plan_title(), &frame::abridged(answer.unwrap_or_default(), room))
}

fn is_passing_test(line: &str) -> bool {
    let line = plain(line);
    has(&line, TESTS) && has(&line, PASSING)
}

fn is_open(text: &str) -> bool {
    has(&plain(text), OPEN) && !is_passing_test(text)
}

fn open_sentence(answer: &str) -> Option<&str> {
    let lines = Vec::from_iter(answer.lines().filter(|line| !line.trim().is_empty()));
    let at = lines.iter().rposition(|line| is_open(line))?;
    let under_heading = lines.get(at + 1).copied().filter(|_| is_heading(lines[at]));
    under_heading.or_else(|| sentences::split(lines[at]).map(|(_, it)| it.trim()).find(|it| is_open(it)))
}

fn is_heading(line: &str) -> bool {
    let line = line.trim();
    line.starts_with('#') || line.ends_with([':', '：']) || line.starts_with("**") && line.ends_with("**")
}

/// What is open goes first, then the last line, then the others from the top. Passing tests and code go last of all.
fn report(answer: &str, room: usize) -> String {
    let lines = Vec::from_iter(answer.lines().filter(|line| !line.trim().is_empty()));
    let (mut is_open_section, mut is_code) = (false, false);
    let rank = |(at, line): (usize, &&str)| {
        let is_fence = line.trim_start().starts_with("```");
        is_code ^= is_fence;
        is_open_section = if is_heading(line) && !is_code { is_open(line) } else { is_open_section };
        match () {
            () if is_code || is_fence || is_passing_test(line) && !is_open_section && at > 0 => 3,
            () if is_open_section || is_open(line) => 0,
            () if at == 0 || at + 1 == lines.len() => 1,
            () => 2,
        }
    };
    let mut order = Vec::from_iter(lines.iter().enumerate().map(rank).zip(0..));
    if lines.iter().map(|line| line.chars().count()).sum::<usize>() > room {
        order.retain(|(rank, _)| *rank < 3);
    }
    order.sort_unstable();
    let (mut kept, mut left) = (vec![None; lines.len()], room);
    for (_, at) in order {
        let line = frame::without_middle(lines[at], room * 2 / 3);
        let Some(rest) = left.checked_sub(line.chars().count()) else { continue };
        (kept[at], left) = (Some(line), rest);
    }
    let mut shown = Vec::from_iter(kept.into_iter().map(|line| line.unwrap_or_else(|| "[…]".into())));
    shown.dedup_by(|one, next| one == "[…]" && next == "[…]");
    shown.join("\n")
}
