//! Carries over to a purged note whatever this device did that the purging one had not seen.

use std::collections::HashSet;

use anyhow::Result;

use super::undecided;
use crate::conflict::ConflictKind;
use crate::merge::{Three, merge};
use crate::note::{Change, Document, Edit, Meta, NoteId, Notice, State};
use crate::replica::core::Core;
use crate::replica::merging::record_merge;
use crate::text::{diff, plain_lines};

/// Applies to `target`, as a diff, whatever `old` holds beyond the history that was erased.
pub fn reapply_unsent(core: &mut Core, old: &Document, target: NoteId) -> Result<()> {
    let Some(mut document) = core.take_document(target)? else { return Ok(()) };
    let mut known = known_part(old, &document);
    let theirs = document.identity()?;
    let Some(mine) = old.identity().ok().filter(|_| known.heads() != old.heads()) else { return Ok(()) };
    let was = known.identity().ok();
    record_merge(&mut known)?;
    let (own_text, their_text) = (old.text(), document.text());
    let base_text = match was {
        Some(_) => known.text(),
        None => old.text_before_purges(&document).unwrap_or_else(|| diff::common_text(&own_text, &their_text)),
    };
    let texts = Texts { base: &base_text, own: &own_text, theirs: &their_text };
    let was_state = was.as_ref().map(|was| was.state);

    let path = was.is_some_and(|was| was.path != mine.path).then_some(&mine.path);
    let mut edit = Edit { path, meta: Meta::with(|meta| meta.merging.grafts = true), ..Edit::default() };
    let Reapplied { text, other_version } = texts.reapplied(old, theirs.state);
    let they_left_it_alone =
        was_state == Some(theirs.state) && (theirs.state != State::Text || base_text == their_text);
    match mine.state {
        State::Text if own_text != base_text || was_state != Some(State::Text) || other_version.is_some() => {
            (edit.text, edit.state) = (Some(text.as_str()), Some(State::Text));
            edit.meta.notices.notice = other_version.map(|text| Notice::new(ConflictKind::Join, text));
        }
        State::Gone if they_left_it_alone => edit.state = Some(State::Gone),
        State::Blob(_) if was_state != Some(mine.state) => edit.state = Some(mine.state),
        _ => {}
    }

    let before = document.heads().clone();
    if edit.state.is_some() || edit.path.is_some() {
        // Where both replaced a file's bytes the two must stand side by side, so that both are kept.
        let involves_blob = matches!(mine.state, State::Blob(_)) || matches!(theirs.state, State::Blob(_));
        let is_rival = involves_blob && edit.state.is_some() && was_state != Some(theirs.state);
        document.commit(if is_rival { &[] } else { &before }, core.author(), edit)?;
    }
    if mine.state == State::Text && document.identity()?.state == State::Text {
        let notices = notices_to_repeat(old, &known, &their_text, &document.text());
        undecided::list_again(core, &mut document, notices)?;
    }
    if *document.heads() != before {
        core.store_document(target, document)?;
    }
    Ok(())
}

/// The note as both devices knew it, as it is here, and as the purge has left it.
struct Texts<'a> {
    base: &'a str,
    own: &'a str,
    theirs: &'a str,
}

struct Reapplied {
    text: String,
    /// What is to be listed beside their text, if anything is in dispute.
    other_version: Option<String>,
}

impl Texts<'_> {
    fn reapplied(&self, old: &Document, their_state: State) -> Reapplied {
        // A deleted note has no lines left to apply a diff to.
        let base = if their_state == State::Text { self.base } else { self.theirs };
        let merged = merge(Three::new(base, self.theirs, self.own));
        // The notice sets its text beside theirs, so it must hold the value that theirs does not.
        let is_theirs = |text: &str| {
            let [only_there, _] = diff::differing_lines(text, &merged.text);
            only_there.iter().all(|line| self.theirs.contains(line))
        };
        let other_version = match self.with_second_values(old).filter(|text| *text != merged.text) {
            Some(second) if !is_theirs(&second) => Some(second),
            Some(_) => Some(self.without_erased(self.own)),
            None => merged.is_disputed().then(|| self.without_erased(self.own)),
        };
        Reapplied { text: merged.text, other_version }
    }

    /// A property's second value is in no text, so the diff alone would decide its conflict unseen.
    fn with_second_values(&self, old: &Document) -> Option<String> {
        undecided::with_withheld_values(old).first().map(|text| self.without_erased(text))
    }

    fn without_erased(&self, own: &str) -> String {
        merge(Three::new(self.base, own, self.theirs)).favouring_earlier()
    }
}

/// The changes of `old` that `new` has, or had until its purge.
fn known_part(old: &Document, new: &Document) -> Document {
    let erased: HashSet<&String> = new.purge().into_iter().flat_map(|(_, purge)| &purge.erased).collect();
    old.subset(|change: &Change| {
        let repeats = change
            .meta
            .outside_text
            .purge
            .as_ref()
            .is_some_and(|other| other.erased.iter().all(|id| erased.contains(id)));
        repeats || erased.contains(&change.id.short()) || new.has(change.id)
    })
}

/// The unsent notices of `old`, each as a version of `text`. One that would bring an erased line back is left out.
fn notices_to_repeat(old: &Document, known: &Document, their_text: &str, text: &str) -> Vec<Notice> {
    let mut erased: HashSet<&str> = known.changes().iter().flat_map(|change| change.lines()).collect();
    plain_lines(their_text).for_each(|line| _ = erased.remove(line));
    let unsent = undecided::notices_for(old, text, |change| !known.has(change));
    let is_harmless = |notice: &Notice| !undecided::hidden_lines(notice, text).iter().any(|line| erased.contains(line));
    unsent.into_iter().filter(is_harmless).collect()
}
