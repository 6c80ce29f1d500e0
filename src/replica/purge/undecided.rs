//! Text that only a note's open conflicts hold, such as a property's second value or the lines that a stale save dropped.
//!
//! Conflicts live in the history, so a purge would decide them unseen. It either refuses, or lists them again as notices.

use std::collections::HashSet;

use anyhow::Result;

use crate::conflict::{ConflictKind, Finder};
use crate::merge::{Three, merge};
use crate::note::{ChangeId, Document, Edit, Meta, Needle, Notice, State};
use crate::replica::core::Core;
use crate::replica::merging::notices::open_notices;
use crate::text::plain_lines;

/// One notice for each version that has something which the note does not show.
pub fn of(document: &Document, state: State) -> Vec<Notice> {
    match state {
        State::Text => {
            let text = document.text();
            let values = with_withheld_values(document).into_iter().map(|it| Notice::new(ConflictKind::Join, it));
            let notices = notices_for(document, &text, |_| true);
            values.chain(notices).filter(|notice| !hidden_lines(notice, &text).is_empty()).collect()
        }
        State::Blob(_) => {
            let of_canvases = open_notices(document).into_iter().filter(|(change, _)| change.blob().is_some());
            let notices = of_canvases.filter_map(|(change, _)| change.meta.notices.notice.clone());
            notices.filter(|notice| notice.kind == ConflictKind::Dropped).collect()
        }
        State::Gone | State::Merged(_) => Vec::new(),
    }
}

/// The note with the second value of each disputed property or block, then with the third, and so on.
pub fn with_withheld_values(document: &Document) -> Vec<String> {
    let (text, conflicts) = (document.text(), document.conflicts());
    let withholding = || conflicts.iter().filter(|conflict| conflict.kind.withholds());
    let most_versions = withholding().map(|conflict| conflict.versions.len()).max().unwrap_or(0);
    let with_version =
        |place: usize| Finder::new(&text).choosing(withholding().filter_map(|it| Some((it, it.versions.get(place)?))));
    (1..most_versions).map(with_version).collect()
}

/// Each version of each open notice whose change `is_wanted`, as it would be offered for a note that reads `text`.
pub fn notices_for(document: &Document, text: &str, is_wanted: impl Fn(ChangeId) -> bool) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (change, versions) in open_notices(document).into_iter().filter(|(change, _)| is_wanted(change.id)) {
        let Some(Notice { kind, .. }) = change.meta.notices.notice else { continue };
        let merged = document.at(&[change.id]).text();
        for version in versions {
            let version = merge(Three::new(&merged, &version, text)).favouring_earlier();
            let notice = match kind {
                ConflictKind::Dropped => Notice { kind, text: text.to_owned(), other: Some(version) },
                _ => Notice::new(kind, version),
            };
            notices.push(notice);
        }
    }
    notices
}

/// The lines that a notice offers and `text` does not have.
pub fn hidden_lines<'n>(notice: &'n Notice, text: &str) -> Vec<&'n str> {
    let shown = HashSet::<&str>::from_iter(plain_lines(text));
    let offered = [&notice.text].into_iter().chain(&notice.other).flat_map(|version| plain_lines(version));
    offered.filter(|line| !line.trim().is_empty() && !shown.contains(line)).collect()
}

pub fn without(needle: &Needle, Notice { kind, text, other }: Notice) -> Notice {
    Notice { kind, text: needle.removed_from(&text), other: other.map(|other| needle.removed_from(&other)) }
}

/// Adds the notices that offer a line which is neither in the note nor on offer already, as when two devices purge one text.
pub fn list_again(core: &mut Core, document: &mut Document, notices: Vec<Notice>) -> Result<()> {
    let state = document.identity()?.state;
    for notice in notices {
        let offered = open_notices(document).into_iter().flat_map(|(_, versions)| versions);
        let at_hand = Vec::from_iter(offered.chain([document.text()])).join("\n");
        if !hidden_lines(&notice, &at_hand).is_empty() {
            let meta = Meta::with(|meta| meta.notices.notice = Some(notice));
            document.edit(core.author(), Edit { meta, ..Edit::of_state(state) })?;
        }
    }
    Ok(())
}
