//! Carries over to a purged note whatever this device did that the purging one had not seen.

use std::collections::HashSet;

use anyhow::Result;

use super::Replica;
use super::merging::conflicts::open_notices;
use super::merging::record_merge;
use crate::conflict::{ConflictKind, Finder};
use crate::merge::{Three, merge};
use crate::note::{Change, Document, Edit, Meta, NoteId, Notice, State};
use crate::text::{diff, plain_lines};

impl Replica {
    /// Applies to `target`, as a diff, whatever `old` holds beyond the history that was erased.
    pub(super) fn reapply_unsent(&mut self, old: &Document, target: NoteId) -> Result<()> {
        let Some(mut document) = self.take_document(target)? else { return Ok(()) };
        let mut base = known_part(old, &document);
        let (Ok(mine), theirs, was) = (old.identity(), document.identity()?, base.identity().ok()) else {
            return Ok(());
        };
        if base.heads() == old.heads() {
            return Ok(());
        }
        record_merge(&mut base)?;
        let (own_text, their_text) = (old.text(), document.text());
        let base_text = match was {
            Some(_) => base.text(),
            None => old.text_before_purges(&document).unwrap_or_else(|| diff::common_text(&own_text, &their_text)),
        };
        let (was_state, moved) = (was.as_ref().map(|was| was.state), was.is_some_and(|was| was.path != mine.path));
        let meta = Meta { grafts: true, ..Meta::default() };
        let mut edit = Edit { path: moved.then_some(&mine.path), meta, ..Edit::default() };
        let mut parents = document.heads().clone();
        // A deleted note has no lines left to apply a diff to.
        let merged = merge(Three::new(
            if theirs.state == State::Text { &base_text } else { &their_text },
            &their_text,
            &own_text,
        ));
        // A property's second value is in no text, so the diff alone would decide its conflict unseen.
        let conflicts = old.conflicts();
        let hidden: Vec<_> = conflicts
            .iter()
            .filter(|it| it.kind.withholds())
            .filter_map(|it| Some((it, it.versions.get(1)?)))
            .collect();
        let second = (!hidden.is_empty())
            .then(|| {
                merge(Three::new(&base_text, &Finder::new(&own_text).choosing(hidden), &their_text)).favouring_earlier()
            })
            .filter(|second| *second != merged.text);
        match mine.state {
            State::Text if own_text != base_text || was_state != Some(State::Text) || second.is_some() => {
                (edit.text, edit.state) = (Some(merged.text.as_str()), Some(State::Text));
                // Our side of it as it reads without what was erased.
                let own = || merge(Three::new(&base_text, &own_text, &their_text)).favouring_earlier();
                // The notice sets this text beside theirs, so it must hold the value that theirs does not.
                let is_theirs = |second: &String| {
                    diff::differing_lines(second, &merged.text)[0].iter().all(|line| their_text.contains(line))
                };
                let listed = second.map(|second| if is_theirs(&second) { own() } else { second });
                let listed = listed.or_else(|| merged.is_disputed().then(own));
                edit.meta.notice = listed.map(|text| Notice { kind: ConflictKind::Join, text });
            }
            State::Gone
                if was_state == Some(theirs.state) && (theirs.state != State::Text || base_text == their_text) =>
            {
                edit.state = Some(State::Gone);
            }
            State::Blob(_) if was_state != Some(mine.state) => edit.state = Some(mine.state),
            _ => {}
        }
        // Where both replaced a file's bytes the two must stand side by side, so that both are kept.
        let involves_blob = matches!(mine.state, State::Blob(_)) || matches!(theirs.state, State::Blob(_));
        if involves_blob && edit.state.is_some() && was_state != Some(theirs.state) {
            parents.clear();
        }
        let before = document.heads().clone();
        if edit.state.is_some() || moved {
            document.commit(&parents, self.author(), edit)?;
        }
        if mine.state == State::Text && document.identity()?.state == State::Text {
            for notice in notices_to_repeat(old, &base, &their_text, &document.text()) {
                let meta = Meta { notice: Some(notice), ..Meta::default() };
                document.edit(self.author(), Edit { state: Some(State::Text), meta, ..Edit::default() })?;
            }
        }
        if *document.heads() != before {
            self.store_document(target, document)?;
        }
        Ok(())
    }
}

/// The changes of `old` that `new` has, or had until its purge.
fn known_part(old: &Document, new: &Document) -> Document {
    let erased: HashSet<&String> = new.purge().into_iter().flat_map(|(_, purge)| &purge.erased).collect();
    old.subset(|change: &Change| {
        let repeats = change.meta.purge.as_ref().is_some_and(|other| other.erased.iter().all(|id| erased.contains(id)));
        repeats || erased.contains(&change.id.short()) || new.has(change.id)
    })
}

/// The unsent notices of `old` that hold lines which `text` does not show, each as a version of `text`.
fn notices_to_repeat(old: &Document, known: &Document, their_text: &str, text: &str) -> Vec<Notice> {
    let shown: HashSet<&str> = plain_lines(text).collect();
    let mut erased: HashSet<&str> = known.changes().iter().flat_map(|change| change.lines()).collect();
    plain_lines(their_text).for_each(|line| _ = erased.remove(line));
    let mut notices = Vec::new();
    for (change, versions) in open_notices(old).into_iter().filter(|(change, _)| !known.has(change.id)) {
        let (merged, kind) = (old.at(&[change.id]).text(), change.meta.notice.as_ref().map(|notice| notice.kind));
        let versions = versions.map(|version| merge(Three::new(&merged, &version, text)).favouring_earlier());
        let is_worth_listing = |version: &String| {
            let hidden: Vec<&str> = plain_lines(version).filter(|line| !shown.contains(line)).collect();
            !hidden.is_empty() && !hidden.iter().any(|line| erased.contains(line))
        };
        notices.extend(
            versions.into_iter().filter(is_worth_listing).filter_map(|text| Some(Notice { kind: kind?, text })),
        );
    }
    notices
}
