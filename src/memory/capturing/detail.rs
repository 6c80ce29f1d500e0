//! What a turn holds between its prompt and its answer. All text here is redacted.

use serde::{Deserialize, Serialize};

use crate::memory::language::script::size;

// By `size`.
/// Nobody announces a tool call at this length.
const FINDING: usize = 500;
/// A shorter text is a finding only if the turn ends with little more than a receipt for it.
const FINDING_BEFORE_RECEIPT: usize = 80;
/// Enough to find a note, read it and write to it.
const CALLS_BEFORE_RECEIPT: usize = 4;
const MOST_FINDINGS: usize = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    /// Each question of a form, and its answer.
    pub chosen: Vec<(String, String)>,
    pub plan: String,
    /// Oldest first.
    findings: Vec<String>,
    /// The latest text that may prove to be one, and the number of calls since.
    candidate: Option<(String, usize)>,
    /// What the model has said since its last call.
    closing: String,
}

impl Detail {
    pub fn say(&mut self, text: &str) {
        self.closing = format!("{}\n\n{text}", self.closing).trim().to_owned();
    }

    pub fn call(&mut self) {
        let said = self.take_closing();
        if size(&said) >= FINDING {
            self.findings.push(said);
            self.findings.drain(..self.findings.len().saturating_sub(MOST_FINDINGS));
            self.candidate = None;
        } else if size(&said) >= FINDING_BEFORE_RECEIPT && !said.ends_with([':', '：']) {
            self.candidate = Some((said, 0));
        }
        self.candidate = self.candidate.take().map(|(text, calls)| (text, calls + 1));
        self.candidate.take_if(|(_, calls)| *calls > CALLS_BEFORE_RECEIPT);
    }

    pub fn take_closing(&mut self) -> String {
        std::mem::take(&mut self.closing)
    }

    /// At a turn's start. A transcript that was late may have brought the end of the turn before.
    pub fn forget_speech(&mut self) {
        (self.findings, self.candidate, self.closing) = Default::default();
    }

    /// This, and then what came after it.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.chosen.extend(later.chosen);
        self.findings.extend(later.findings);
        let plan = if later.plan.is_empty() { self.plan } else { later.plan };
        Self { chosen: self.chosen, plan, findings: self.findings, candidate: later.candidate, closing: later.closing }
    }

    /// The findings, and then the last message. `reported` is that message as a hook gave it, or empty if none came.
    pub fn answer(&self, reported: &str) -> String {
        // Gemini CLI reports all the text of a turn as one.
        let last = if !self.closing.is_empty() && reported.ends_with(&self.closing) { &self.closing } else { reported };
        let candidate = self.candidate.iter().map(|(text, _)| text);
        let before_receipt = candidate.filter(|text| !last.is_empty() && size(text) > size(last));
        let findings = self.findings.iter().chain(before_receipt).filter(|text| !last.contains(*text));
        Vec::from_iter(findings.map(String::as_str).chain([last])).join("\n\n").trim().to_owned()
    }
}

/// The open entries of the agent's own task list, which lasts from turn to turn.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskList {
    /// Each with its id, if the agent gives ids.
    pub open: Vec<(String, String)>,
    written: Vec<String>,
}

impl TaskList {
    /// The open entries, unless the note has them as they are.
    pub fn take_if_changed(&mut self) -> Option<Vec<String>> {
        let open = Vec::from_iter(self.open.iter().map(|(_, text)| text.clone()));
        (std::mem::replace(&mut self.written, open.clone()) != open).then_some(open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOUND: &str = "The cache is never cleared after a refund, and the retry loop has no cap. Mend the first one.";

    /// `|` is a call.
    fn kept(turn: &str) -> String {
        let mut detail = Detail::default();
        let (before, last) = turn.rsplit_once('|').unwrap();
        for said in before.split('|') {
            detail.say(said);
            detail.call();
        }
        detail.answer(last)
    }

    #[test]
    fn findings_stay_and_narration_goes() {
        assert_eq!(kept(&format!("Looking.|{FOUND}|Now the note.|Saved.")), format!("{FOUND}\n\nSaved."));
        assert_eq!(kept(&format!("{FOUND}||||||Done.")), "Done.");
        assert_eq!(kept(&format!("{FOUND}|{FOUND} And more.")), format!("{FOUND} And more."));
        let report = FOUND.repeat(6);
        assert_eq!(kept(&format!("{report}|||||||Committed.")), format!("{report}\n\nCommitted."));
        assert_eq!(kept(&format!("{report}|")), report);
    }
}
