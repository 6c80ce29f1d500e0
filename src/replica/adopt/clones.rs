//! Adopts a folder that is a git clone, as the inviter's is. Each file of their last shared commit is an ancestor.

use anyhow::Result;

use super::{Adoption, in_style_of};
use crate::git::CommitFiles;
use crate::note::{BlobRef, Edit, Hash, NoteId, NotePath, State, is_prose};
use crate::replica::read::{Content, Found};
use crate::replica::scan::renames::{self, Before};
use crate::replica::scan::take_in_creations;
use crate::text::same_lines;
use crate::vault::Stat;

impl Adoption<'_> {
    pub(super) fn adopt_from_commit(&mut self, mut commit: CommitFiles) -> Result<()> {
        // What the inviter no longer has under that name, it renamed or deleted.
        let mut departed = Vec::new();
        for spelled in commit.paths() {
            let Some(path) = NotePath::new(&spelled).ok().filter(|path| self.core.disk.admits(path)) else { continue };
            let Some(base) = commit.read(&spelled).map(|bytes| as_file(path.clone(), bytes)) else { continue };
            match self.homeless.remove(&path) {
                Some(id) => self.adopt_descendant(id, base)?,
                None => departed.push(base),
            }
        }
        if departed.is_empty() {
            return Ok(());
        }
        let as_before = |base: &Found| Before {
            path: base.path.clone(),
            hash: base.hash,
            stat: base.stat,
            text: base.text().map(str::to_owned),
            successor: None,
        };
        let newer = self.notes_only_the_inviter_has()?;
        let renamed = renames::follow(&Vec::from_iter(departed.iter().map(as_before)), &newer, &[]);
        for (base, renamed) in departed.into_iter().zip(renamed) {
            match renamed.and_then(|at| self.homeless.remove(&newer[at].path)) {
                Some(id) => self.adopt_descendant(id, base)?,
                None => self.delete_if_unchanged(&base)?,
            }
        }
        Ok(())
    }

    fn notes_only_the_inviter_has(&mut self) -> Result<Vec<Found>> {
        let mut notes = Vec::new();
        for (path, &id) in self.homeless.iter().filter(|(path, _)| !self.files.contains_key(*path)) {
            let Some(document) = self.core.document(id)? else { continue };
            notes.push(match document.identity()?.state {
                State::Blob(blob) => {
                    Found { hash: blob.hash, content: Content::Blob(blob), ..as_file(path.clone(), Vec::new()) }
                }
                _ => as_file(path.clone(), document.text().into_bytes()),
            });
        }
        Ok(notes)
    }

    /// The inviter has deleted this file. It is taken in and deleted at once, so that `brain restore` can bring it back.
    fn delete_if_unchanged(&mut self, base: &Found) -> Result<()> {
        let found = self.files.get(&base.path).and_then(|stat| self.reader.read(self.core, &base.path, *stat));
        let Some(found) = found.filter(|found| is_unchanged(base, found) && self.reader.keep_bytes(self.core, found))
        else {
            return Ok(());
        };
        for id in take_in_creations(self.core, std::slice::from_ref(&found))? {
            self.core.amend(id, Edit::of_state(State::Gone))?;
            self.give_way(id, &found);
        }
        self.files.remove(&found.path);
        self.report.outdated.push(found.path);
        Ok(())
    }

    /// Both the note and the file at the path of `base`, if there is one, descend from `base`.
    fn adopt_descendant(&mut self, id: NoteId, base: Found) -> Result<()> {
        let (Some(document), Some(state)) = (self.core.document(id)?, self.core.index.state(id)) else { return Ok(()) };
        let found = self.files.remove(&base.path).and_then(|stat| self.reader.read(self.core, &base.path, stat));
        if let Some(found) = &found {
            let is_current = found.holds(state, &document);
            if is_current || is_unchanged(&base, found) {
                self.report.outdated.extend((!is_current).then_some(base.path));
                self.give_way(id, found);
                return Ok(());
            }
            self.report.merged.push(found.path.clone());
        }
        if let Some(text) = base.text().filter(|_| state == State::Text) {
            let styled = in_style_of(text, found.as_ref().and_then(Found::text).unwrap_or(text));
            self.assume(id, &base.path, Content::Text(styled));
        } else if base.holds(state, &document) {
            self.assume(id, &base.path, base.content);
        }
        Ok(())
    }
}

/// Content that is on no disk, in the form in which files are compared.
fn as_file(path: NotePath, bytes: Vec<u8>) -> Found {
    let blob = BlobRef { hash: Hash::of(&bytes), size: bytes.len() as u64 };
    let content =
        String::from_utf8(bytes).ok().filter(|text| is_prose(&path, text)).map_or(Content::Blob(blob), Content::Text);
    Found { path, stat: Stat { size: blob.size, ..Stat::default() }, hash: blob.hash, content, read_at: 0 }
}

fn is_unchanged(base: &Found, found: &Found) -> bool {
    base.hash == found.hash || base.text().zip(found.text()).is_some_and(|(base, text)| same_lines(base, text))
}
