//! When each change was made, as far as devices with wrong clocks let one tell.

use std::collections::HashMap;

use super::{ChangeId, Document, Millis};

/// A clock that is set to the wrong zone is off by less than this.
const DAY: Millis = 24 * 3600 * 1000;

/// Each change's time, but no later than that of any change that builds on it: its clock was ahead then.
pub fn dates(document: &Document, now: Millis) -> HashMap<ChangeId, Millis> {
    // A date from long before the note was made comes from a clock that was reset, and tells nothing of others.
    let created = document.changes().first().map(|change| change.time).filter(|created| *created <= now);
    let is_credible = |time: Millis| created.is_none_or(|created| time >= created.saturating_sub(DAY));
    let (mut latest, mut dates) = (HashMap::<ChangeId, Millis>::new(), HashMap::new());
    for change in document.changes().iter().rev() {
        let bound = latest.get(&change.id).copied().unwrap_or(Millis::MAX);
        let date = change.time.min(bound);
        dates.insert(change.id, date);
        let for_parents = if is_credible(date) { date } else { bound };
        for parent in &change.parents {
            latest.entry(*parent).and_modify(|bound| *bound = for_parents.min(*bound)).or_insert(for_parents);
        }
    }
    dates
}

pub fn as_of(document: &Document, time: Millis, now: Millis) -> Document {
    let dates = dates(document, now);
    document.subset(|change| dates[&change.id] <= time)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::note::{Author, Edit};

    /// The number of the version that a note shows at `time`, when its saves bear these dates. All are in days.
    fn version_at(saves: &[Millis], time: Millis) -> String {
        let mut document = Document::new();
        for (number, day) in (1..).zip(saves) {
            let author = Author { device: Default::default(), time: day * DAY, actor: number };
            document.edit(author, Edit { text: Some(&number.to_string()), ..Edit::default() }).unwrap();
        }
        as_of(&document, time * DAY, 100 * DAY).text()
    }

    #[test]
    fn a_clock_that_was_ahead_hides_no_later_edit() {
        assert_eq!(version_at(&[10, 900, 12, 14], 13), "3");
        assert_eq!(version_at(&[10, 20, 21, 12, 14], 13), "4");
        assert_eq!(version_at(&[900, 12, 14], 13), "2");
        assert_eq!(version_at(&[10, 900, 12], 11), "1");
    }

    #[test]
    fn a_clock_that_was_reset_pulls_no_edit_into_the_past() {
        assert_eq!(version_at(&[10, 12, 0, 14], 11), "1");
        assert_eq!(version_at(&[10, 12, 0, 14], 9), "");
    }
}
