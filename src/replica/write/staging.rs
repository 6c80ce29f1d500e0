//! Writes a note's content to a temporary file, ready to be renamed into place.

use std::io::{self, Read};

use anyhow::Result;

use super::Writer;
use super::intents::Operation;
use crate::note::{Hash, Millis, Mode, NoteId, NotePath, State};
use crate::pulse::{self, Beating};
use crate::replica::core::{Core, is_canvas};
use crate::replica::read::Reader;
use crate::replica::scan::replaced_after;
use crate::store::{Caveats, Intent, Record};
use crate::vault::Stat;

/// What a note's file must hold.
struct Wanted {
    /// `None` for a blob.
    text: Option<String>,
    hash: Hash,
    mode: Mode,
    has_merged: bool,
}

impl Writer {
    /// `None` unless the note's own file lacks its content and can take it now.
    pub(super) fn stage(&mut self, core: &mut Core, reader: &mut Reader, id: NoteId) -> Result<Option<Operation>> {
        pulse::beat();
        let (Some(path), Some(note)) = (core.index.shown_path(id), core.index.note(id).cloned()) else {
            return Ok(None);
        };
        let old = core.index.record(id).cloned();
        let is_in_the_way = old.as_ref().map_or(core.index.is_occupied(&path), |old| old.path != path);
        if core.index.is_current(id) || is_in_the_way {
            return Ok(None);
        }
        let Some(Wanted { text, hash, mode, has_merged }) = wanted(core, id, note.state)? else { return Ok(None) };
        // A later release's record may outrank this merge, and the heads would then no longer tell the file's text.
        let mut caveats = Caveats { text: text.as_ref().filter(|_| has_merged).cloned(), ..Caveats::default() };
        let (now, heads) = (core.now(), note.version.heads);

        let mut expected = None;
        if let Some(old) = old {
            let new = text.as_deref().or(is_canvas(&path).then_some(""));
            caveats.replaced = replaced_after(&old, new.filter(|_| old.hash != hash), now);
            if old.hash == hash {
                match core.disk.set_mode(&path, mode) {
                    Ok(()) => core.set_record(id, Some(Record { heads, caveats, ..old })),
                    Err(error) => self.note_failure(core, reader, id, &path, &error),
                }
                return Ok(None);
            }
            let Some(stat) = self.undisturbed(core, reader, id) else { return Ok(None) };
            expected = Some(stat);
        }
        if core.wanted_blobs().contains_key(&id) {
            return Ok(None);
        }

        let temporary = NoteId(core.world.random()).to_string();
        // A new file gets its note's date. An update is dated now, because Claude Code's guard against stale writes
        // trusts the date.
        let modified = expected.is_none().then_some(note.time.min(now));
        let staged = match &text {
            Some(text) => core.disk.stage(&temporary, &path, &mut text.as_bytes(), modified),
            None => stage_blob(core, id, hash, (&temporary, &path), modified),
        };
        let replaced = expected.map(|_| &path);
        match staged.and_then(|stat| core.disk.set_staged_mode(&temporary, replaced, mode).map(|()| stat)) {
            Ok(stat) => {
                // The record has the temporary file's id: after a crash that is all that tells where it has moved since.
                let record = Record { path, heads, hash, stat, trusted: false, saved: 0, caveats };
                Ok(Some(Operation { id, intent: Intent::Write { temporary, record }, expected }))
            }
            Err(error) => {
                self.note_failure(core, reader, id, &path, &error);
                self.is_tidy = false;
                Ok(None)
            }
        }
    }
}

/// `None` if the note has just been found damaged.
fn wanted(core: &mut Core, id: NoteId, state: State) -> Result<Option<Wanted>> {
    let of_text =
        |text: String, mode, has_merged| Wanted { hash: Hash::of(text.as_bytes()), text: Some(text), mode, has_merged };
    let of_blob = |hash, mode| Wanted { text: None, hash, mode, has_merged: false };
    if let Some(ready) = core.take_ready_to_write(id) {
        return Ok(Some(match state {
            State::Blob(blob) => of_blob(blob.hash, ready.mode),
            _ => of_text(ready.text, ready.mode, false),
        }));
    }
    let Some(document) = core.document(id)? else { return Ok(None) };
    // Privacy or a bit is taken away only when that has just arrived, so a chmod here that is not taken in yet is not undone.
    let mode = match (document.mode(), core.index.record(id)) {
        (mode, Some(record)) => mode.additions().then(mode.since(document.mode_at(&record.heads))),
        (mode, None) => mode,
    };
    Ok(Some(match state {
        State::Blob(blob) => of_blob(blob.hash, mode),
        _ => of_text(document.text(), mode, document.has_merged()),
    }))
}

fn stage_blob(
    core: &mut Core,
    id: NoteId,
    hash: Hash,
    (temporary, path): (&str, &NotePath),
    modified: Option<Millis>,
) -> io::Result<Stat> {
    let blob = core.blobs.open(hash).inspect_err(|_| core.note_wanted_blob(id))?;
    let mut content = Hashing { source: Beating(blob), hasher: blake3::Hasher::new() };
    let stat = core.disk.stage(temporary, path, &mut content, modified)?;
    if Hash::from(content.hasher.finalize()) == hash {
        return Ok(stat);
    }
    drop(content);
    core.blobs.remove(&[hash].into())?;
    core.note_wanted_blob(id);
    Err(io::Error::other("the stored copy is damaged, and is fetched again from a peer"))
}

struct Hashing<R> {
    source: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
