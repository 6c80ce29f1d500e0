//! One device's copy as it lies in the mailbox. Its writer can read it, and so can the recovery key.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use iroh::SecretKey;

use super::listing::digest_of_names;
use super::names::CopyName;
use crate::mailbox::host::{Carrier, Io, list};
use crate::mailbox::sealed::{Direction, Files, Opened, Route, is_letter};
use crate::note::{NoteId, Version};
use crate::replica::Update;
use crate::sync::public_half;
use crate::sync::wire::{CopyEntry, CopyHead, CopyPage, CopyParcel, PROTOCOL, letter::Body};

pub struct Copy<'h, H> {
    pub name: CopyName,
    pub carrier: Carrier<'h, H>,
    direction: Direction,
    pub files: Files,
    /// The later of the two.
    pub head: Option<CopyHead>,
    pub has_equal_heads: bool,
    /// By their names. Empty until [`Self::read_pages`].
    pub pages: Vec<(String, CopyPage)>,
    /// Whether the head and all its pages could be read.
    pub is_listed: bool,
    /// The files that are missing, damaged or unreadable, and which of these.
    pub faults: BTreeMap<String, String>,
    /// The first read that failed. The file may be sound for all that.
    pub error: Option<io::Error>,
}

impl CopyEntry {
    pub fn read(&self) -> Option<(NoteId, Version)> {
        self.version.as_ref()?.read().ok()
    }
}

impl<'h, H: Io> Copy<'h, H> {
    /// Lists the files and reads the head. `secret` is the writer's key or the recovery key.
    pub async fn open(host: &'h H, dir: &Path, name: CopyName, secret: &SecretKey) -> Result<Self> {
        let is_writer = public_half(secret) == name.writer;
        let (peer, direction) = if is_writer { (name.key, Direction::Out) } else { (name.writer, Direction::In) };
        let dir = dir.join(name.folder());
        let files = list(host, &dir).await.with_context(|| format!("cannot list {}", dir.display()))?;
        let carrier = Carrier { host, route: Arc::new(Route::new(secret, peer, name.salt(), [dir.clone(), dir])?) };
        let (head, has_equal_heads, pages, is_listed, faults, error) = Default::default();
        let mut copy = Self { name, carrier, direction, files, head, has_equal_heads, pages, is_listed, faults, error };
        for file in name.heads() {
            if let Some(Body::Head(head)) = copy.letter(&file).await {
                ensure!(head.oldest_protocol <= PROTOCOL, "a newer brain wrote the recovery copy; upgrade brain here");
                copy.has_equal_heads = copy.head.as_ref() == Some(&head);
                copy.head = copy.head.take().into_iter().chain([head]).max_by_key(|head| head.written);
            }
        }
        Ok(copy)
    }

    pub fn dir(&self) -> &Path {
        self.carrier.route.dir(self.direction)
    }

    pub fn is_whole(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.whole)
    }

    pub async fn letter(&mut self, name: &str) -> Option<Body> {
        let fault = match self.carrier.open(self.direction, name).await {
            Ok(Opened::Letter(body)) => return Some(*body),
            Ok(Opened::Absent) => "missing".into(),
            Ok(Opened::Damaged) => "damaged".into(),
            Err(error) => format!("unreadable ({})", self.error.insert(error).kind()),
        };
        self.faults.insert(name.to_owned(), fault);
        None
    }

    pub async fn read_pages(&mut self) {
        self.is_listed = self.head.is_some();
        for name in self.head.iter().flat_map(|head| head.pages.clone()).collect::<Vec<_>>() {
            match self.letter(&name).await {
                Some(Body::Page(page)) => self.pages.push((name, page)),
                _ => self.is_listed = false,
            }
        }
    }

    pub fn parcels(&self) -> impl Iterator<Item = &CopyParcel> {
        self.pages.iter().flat_map(|(_, page)| &page.parcels)
    }

    pub fn entries(&self) -> impl Iterator<Item = &CopyEntry> {
        self.parcels().flat_map(|parcel| &parcel.entries)
    }

    /// The last version that is listed of each note.
    pub fn newest(&self) -> BTreeMap<NoteId, Version> {
        self.entries().filter_map(CopyEntry::read).collect()
    }

    /// The parcels that hold changes to any of these notes.
    pub fn parcels_of(&self, notes: &BTreeSet<NoteId>) -> Vec<CopyParcel> {
        let is_asked_for = |entry: &CopyEntry| entry.read().is_some_and(|(id, _)| notes.contains(&id));
        self.parcels().filter(|parcel| parcel.entries.iter().any(is_asked_for)).cloned().collect()
    }

    pub fn is_sound(&self, file: &str, size: u64) -> bool {
        self.files.get(file) == Some(&size) && !self.faults.contains_key(file)
    }

    /// Empty if any of its files cannot be had.
    pub async fn updates(&mut self, parcel: &CopyParcel) -> Vec<Update> {
        let mut leading = Vec::new();
        for file in &parcel.files {
            match self.letter(&file.name).await {
                Some(Body::Piece(bytes)) => leading.extend(bytes),
                Some(Body::Notes(notes)) => return notes.after(leading).read().unwrap_or_default(),
                _ => break,
            }
        }
        Vec::new()
    }

    /// The files that no page lists: the pieces of blobs, the parcels of a page that was lost, and what came before its head.
    pub fn unlisted(&self) -> Vec<String> {
        let parcels = self.parcels().flat_map(|parcel| &parcel.files).map(|file| &file.name);
        let (heads, pages) = (self.name.heads(), self.pages.iter().map(|(name, _)| name));
        let listed: HashSet<&String> = parcels.chain(pages).chain(&heads).chain(self.faults.keys()).collect();
        self.files.keys().filter(|name| is_letter(name) && !listed.contains(name)).cloned().collect()
    }

    /// Whether the files in sight, with those that are known to be missing, are the very ones that the head goes with.
    /// `None` if the head does not say.
    pub fn has_files_of_head(&self) -> Option<bool> {
        let (names, heads) =
            (self.head.as_ref().map(|head| head.names).filter(|names| *names != 0)?, self.name.heads());
        let known: BTreeSet<&String> = self.files.keys().chain(self.faults.keys()).collect();
        Some(digest_of_names(known.into_iter().filter(|name| is_letter(name) && !heads.contains(name))) == names)
    }
}
