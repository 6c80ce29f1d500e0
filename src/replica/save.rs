//! Commits one file's creation, save or deletion at the version that the file came from.

use anyhow::Result;

use super::documents::{Fresh, Prepared};
use super::merging::conflicts;
use super::scan::Found;
use super::unseen::Reading;
use super::{Replica, WORTH_THREADS};
use crate::conflict::ConflictKind;
use crate::merge::{Three, merge};
use crate::note::{Document, Edit, Meta, NoteId, Notice, State};
use crate::parallel;
use crate::store::{Caveats, Record};
use crate::text::same_lines;

/// A creation names this many of the notes that left its path. An older one that turns up there merges with it.
const MAX_FOLLOWS: usize = 64;

impl Replica {
    pub(super) fn take_in_creations(&mut self, files: &[Found]) -> Result<Vec<NoteId>> {
        let mut jobs = Vec::new();
        for found in files {
            let mut follows = self.index.departed_from(&found.path);
            follows.sort_by_key(|id| std::cmp::Reverse(self.index.note(*id).map(|note| note.time)));
            follows.truncate(MAX_FOLLOWS);
            let mut author = self.author();
            // The files that a vault starts with keep their dates.
            if self.peers().is_empty() {
                author.time = author.time.min(found.stat.modified_millis());
            }
            jobs.push((NoteId(self.world.random()), author, follows, found));
        }
        let prepared = parallel::map(&jobs, WORTH_THREADS, |(id, author, follows, found)| {
            let (mut document, meta) = (Document::new(), Meta { follows: follows.clone(), ..Meta::default() });
            document.edit(
                *author,
                Edit { text: found.text(), path: Some(&found.path), state: Some(found.state()), meta },
            )?;
            Prepared::new(*id, 0, document).map(|prepared| Fresh::new(prepared, false))
        });
        for ((id, _, _, found), prepared) in jobs.iter().zip(prepared) {
            let prepared = prepared?;
            self.set_record(*id, Some(found.record(prepared.heads().clone(), Caveats::default())));
            self.store_fresh(*id, prepared);
        }
        Ok(jobs.iter().map(|(id, ..)| *id).collect())
    }

    pub(super) fn take_in_deletion(&mut self, id: NoteId) -> Result<()> {
        let record = self.index.record(id).cloned();
        self.set_record(id, None);
        let (Some(record), Some(mut document)) = (record, self.take_document(id)?) else { return Ok(()) };
        // Text that never reached the file was not deleted with it.
        let unseen = record
            .caveats
            .text
            .is_some_and(|text| record.caveats.behind && !same_lines(&text, &document.at(&record.heads).text()));
        if unseen || self.index.note(id).is_some_and(|note| note.state == State::Gone) {
            return Ok(());
        }
        document.commit(&record.heads, self.author(), Edit { state: Some(State::Gone), ..Edit::default() })?;
        self.store_document(id, document)
    }

    pub(super) fn take_in_save(&mut self, id: NoteId, found: &Found, folder: Option<(String, String)>) -> Result<()> {
        let (Some(record), Some(mut document)) = (self.index.record(id).cloned(), self.take_document(id)?) else {
            let reason = "its history is damaged here; it syncs again once a peer is reached, or after `brain doctor`";
            self.transient.unread.insert(found.path.to_string(), reason.into());
            return Ok(());
        };
        let base = document.at(&record.heads);
        let was = base.identity().map_or(State::Gone, |identity| identity.state);
        let edited = found.hash != record.hash || (was.is_alive() && (was == State::Text) != found.text().is_some());
        let moved = found.path != record.path && self.index.shown_path(id).as_ref() != Some(&found.path);
        let mut meta = Meta { folder, ..Meta::default() };
        let (mut text, mut differs, mut still_held) = (None, edited && was != found.state(), Vec::new());
        if let Some(saved) = found.text().filter(|_| edited) {
            let shown = base.text();
            let on_disk = record.caveats.text.as_deref().unwrap_or(&shown);
            let Reading { kept, replaced } = self.read_save(&document, &record, on_disk, found)?;
            still_held = replaced;
            let merged = merge(Three::new(on_disk, &shown, kept.as_deref().unwrap_or(saved)));
            let kind = kept.map(|_| ConflictKind::Rescue).or(merged.is_disputed().then_some(ConflictKind::Join));
            meta.notice = kind.map(|kind| Notice { kind, text: saved.to_owned() });
            meta.settles = conflicts::notices_answered(&base, on_disk, saved, &merged.text);
            meta.grafts = !same_lines(&merged.text, saved);
            differs |= merged.text != shown || meta.notice.is_some();
            text = Some(merged.text);
        }
        // A new name is a reason to keep a note that someone else deleted; a new folder is not.
        let state = (differs || (moved && found.path.name() != record.path.name())).then(|| found.state());
        let (has_merged, mut heads) = (base.has_merged(), record.heads.clone());
        drop(base);
        if differs || moved {
            let edit = Edit { text: text.as_deref(), path: moved.then_some(&found.path), state, meta };
            heads = vec![document.commit(&heads, self.author(), edit)?];
            self.store_document(id, document)?;
        }
        let behind = text.is_some() && text.as_deref() != found.text();
        let caveats = match edited {
            true => Caveats {
                text: found.text().filter(|_| behind || has_merged).map(str::to_owned),
                behind,
                replaced: still_held,
                ..Caveats::default()
            },
            false => Caveats { unwatched: false, ..record.caveats },
        };
        let fresh = found.record(heads, caveats);
        self.set_record(id, Some(Record { saved: if edited { fresh.saved } else { record.saved }, ..fresh }));
        Ok(())
    }
}
