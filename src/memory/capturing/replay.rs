//! Plays a whole transcript to [`Turns`], with the calls that the hooks would have made between its steps.

use jiff::Timestamp;

use super::steps::{ModelAnswer, Step};
use super::turns::Turns;
use super::writing::TurnEntry;

#[derive(Default)]
pub struct Replay {
    turns: Turns,
    /// Counts the prompts, and serves as the turn's id.
    number: usize,
    /// What the model has said since its last call, and when.
    closing: Option<(String, Timestamp)>,
    left_running: bool,
}

impl Replay {
    pub fn play(&mut self, step: Step, time: Timestamp) {
        match &step {
            Step::Started(start) => {
                self.end_turn();
                self.turns.ask(Some(&self.number.to_string()), &start.prompt, time);
            }
            Step::Said(text) => {
                let before = self.closing.take().map_or(String::new(), |(before, _)| before + "\n\n");
                self.closing = Some((before + text, time));
            }
            Step::Called => self.closing = None,
            Step::LeftRunning => self.left_running = true,
            Step::SentBack => self.stop(),
            _ => {}
        }
        self.turns.hear(step, time);
    }

    /// For a step that is not kept here, as when a fork repeats its parent. Later turns may repeat a secret that it labels.
    pub fn overhear(&mut self, step: &Step) {
        self.end_turn();
        self.turns.removed.redact(step.words());
    }

    fn stop(&mut self) {
        if let Some((text, time)) = self.closing.take() {
            let answer = ModelAnswer { text, tasks_running: self.left_running };
            self.turns.answer(Some(&self.number.to_string()), &answer, time);
        }
    }

    fn end_turn(&mut self) {
        self.stop();
        (self.number, self.left_running) = (self.number + 1, false);
    }

    pub fn finish(mut self) -> Vec<TurnEntry> {
        self.end_turn();
        self.turns.abandon();
        self.turns.ready
    }
}
