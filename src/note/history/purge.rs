//! What an erased history leaves behind: enough to merge with a device that had other edits, and none of its text.

use std::collections::{HashMap, HashSet};

use super::meta::Purge;
use crate::note::{Change, Document};
use crate::text::{diff, joined, plain_lines};

impl Document {
    /// The change that opened this epoch.
    pub fn purge(&self) -> Option<(&Change, &Purge)> {
        self.changes().iter().find_map(|change| Some((&**change, change.meta.outside_text.purge.as_ref()?)))
    }

    /// The record of erasing this history.
    pub fn erasure(&self) -> Purge {
        let Purge { mut erased, mut sessions, texts, .. } =
            self.purge().map(|(_, earlier)| earlier.clone()).unwrap_or_default();
        let mut writers: HashMap<String, Option<usize>> = HashMap::new();
        for change in self.changes() {
            match &change.meta.outside_text.purge {
                Some(earlier) => {
                    let text = self.at(&[change.id]).text();
                    writers.extend(plain_lines(&text).map(str::to_owned).zip(earlier.writers.iter().copied()));
                }
                None => writers.extend(change.lines().map(|line| (line.to_owned(), Some(erased.len())))),
            }
            erased.push(change.id.short());
            sessions.extend(change.meta.agent.credit.as_ref().map(|credit| credit.session.clone()));
        }
        Purge { erased, sessions, texts, writers: plain_lines(&self.text()).map(|line| *writers.get(line)?).collect() }
    }

    /// Stands in for the ancestor of two purges that each erased edits the other never saw: the lines that both
    /// kept, and those that one kept and the other had seen and no longer has.
    pub fn text_before_purges(&self, other: &Self) -> Option<String> {
        let ((own_change, own), (their_change, theirs)) = self.purge().zip(other.purge())?;
        let texts = [self.at(&[own_change.id]).text(), other.at(&[their_change.id]).text()];
        let [own_lines, their_lines] = texts.each_ref().map(|text| plain_lines(text).collect::<Vec<_>>());
        let [own_counts, their_counts] = [&own_lines, &their_lines].map(|lines| counts(lines));
        let (seen_there, seen_here) = (own.lines_seen_by(theirs), theirs.lines_seen_by(own));
        let (mut lines, mut next) = (Vec::new(), 0);
        for hunk in diff::hunks(&own_lines, &their_lines) {
            lines.extend(&own_lines[next..hunk.old.start]);
            next = hunk.old.end;
            // A line that moved counts in one of its places: in both, each side would seem to have deleted it.
            let seen = hunk.old.filter(|at| seen_there.contains(at)).map(|at| own_lines[at]);
            lines.extend(seen.filter(|line| their_counts.get(line).is_none_or(|count| *count == own_counts[line])));
            let seen = hunk.new.filter(|at| seen_here.contains(at)).map(|at| their_lines[at]);
            lines.extend(seen.filter(|line| !own_counts.contains_key(line)));
        }
        lines.extend(&own_lines[next..]);
        Some(joined(lines))
    }
}

impl Purge {
    fn lines_seen_by(&self, other: &Self) -> HashSet<usize> {
        let seen: HashSet<&String> = other.erased.iter().collect();
        let is_seen =
            |writer: Option<usize>| writer.and_then(|at| self.erased.get(at)).is_some_and(|id| seen.contains(id));
        self.writers.iter().enumerate().filter(|(_, writer)| is_seen(**writer)).map(|(at, _)| at).collect()
    }
}

fn counts<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    lines.iter().for_each(|&line| *counts.entry(line).or_default() += 1);
    counts
}
