//! Who wrote each line of a note.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::History;
use super::moments::Moment;
use crate::note::{Change, ChangeId, Credit, Document, NotePath, State, blame};
use crate::report::{Authorship, BlamedLine, WrittenBy, timestamp};
use crate::text::{diff, plain_text};

/// The lines that an agent wrote, of a change that also holds someone else's.
fn share_of(document: &Document, credit: &Credit) -> Option<HashSet<String>> {
    let share = credit.share.as_ref()?;
    let text = plain_text(&document.at(&[credit.change]).text());
    let [before, after] = [&share.before, &share.after].map(|patch| patch.applied_to(&text).unwrap_or_default());
    Some(diff::differing_lines(&before, &after)[1].iter().map(|&line| line.to_owned()).collect())
}

impl History<'_> {
    pub fn blame(&mut self, path: &NotePath) -> Result<Vec<BlamedLine>> {
        let (_, document) = self.find_version(path, &Moment::Now)?;
        ensure!(document.identity()?.state == State::Text, "{path} is not text, so it has no lines; see `brain log`");
        let mut credits = HashMap::<ChangeId, Vec<_>>::new();
        for credit in document.changes().iter().filter_map(|change| change.meta.agent.credit.as_ref()) {
            credits.entry(credit.change).or_default().push((credit, share_of(&document, credit)));
        }
        let authorship = |change: &Change, line: &String| {
            let mut credits = credits.get(&change.id).into_iter().flatten();
            let credit = credits.find(|(_, share)| share.as_ref().is_none_or(|lines| lines.contains(line)));
            let (session, agent) = credit.map(|(credit, _)| (credit.session.clone(), credit.agent.clone())).unzip();
            let by = WrittenBy::of(session.is_some(), change.meta.brain);
            let (id, time, device) =
                (change.id.short(), timestamp(change.time), self.core.roster().name(change.meta.device));
            Authorship { id, time, device, by, session, agent }
        };
        let blamed = blame(&document).into_iter().zip(1..).map(|((text, changes), line)| BlamedLine {
            line,
            writers: changes.iter().map(|change| authorship(change, &text)).collect(),
            text,
        });
        Ok(blamed.collect())
    }
}
