//! Attachments and other unmerged files, by hash. A large one is never held whole in memory.
//!
//! A superseded version of a text, such as a canvas, shrinks to its differences from the next. A delta's base is whole when
//! the delta is made, so no chain of them is a ring.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use super::delta;
use crate::home::Home;
use crate::note::{BlobRef, Hash, Needle};
use crate::platform;
use crate::pulse::Beating;

/// A smaller file would gain little, and both versions are held in memory.
pub const SHRUNK_SIZES: Range<u64> = 16 << 10..16 << 20;
/// One version in so many stays whole, chosen by its hash. That keeps chains short.
const WHOLE_ONE_IN: u8 = 64;

pub trait Content: Read + Seek {}

impl<T: Read + Seek> Content for T {}

#[derive(Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    pub fn of(home: &Home) -> Self {
        Self(home.file("blobs"))
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.0.join(hash.to_string())
    }

    fn partial_path(&self, hash: Hash) -> PathBuf {
        self.path(hash).with_extension("part")
    }

    fn delta_path(&self, hash: Hash) -> PathBuf {
        self.path(hash).with_extension("delta")
    }

    pub fn has(&self, hash: Hash) -> bool {
        self.path(hash).exists() || self.delta_path(hash).exists()
    }

    pub fn open(&self, hash: Hash) -> io::Result<Box<dyn Content>> {
        match File::open(self.path(hash)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Box::new(io::Cursor::new(self.rebuild(hash)?))),
            whole => Ok(Box::new(whole?)),
        }
    }

    fn rebuild(&self, hash: Hash) -> io::Result<Vec<u8>> {
        let (mut deltas, mut passed, mut next) = (Vec::new(), HashSet::new(), hash);
        let whole = loop {
            match fs::read(self.path(next)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && passed.insert(next) => {}
                whole => break whole?,
            }
            let delta = fs::read(self.delta_path(next))?;
            next = delta::base_of(&delta)?;
            deltas.push(delta);
        };
        let bytes = deltas.iter().rev().try_fold(whole, |base, delta| delta::apply(delta, &base))?;
        if Hash::of(&bytes) == hash { Ok(bytes) } else { Err(delta::damaged()) }
    }

    /// Keeps `old` as its differences from `new`, if both are here whole, are text, and are much alike.
    pub fn shrink(&self, old: Hash, new: Hash) -> io::Result<()> {
        let text = |hash| fs::read_to_string(self.path(hash)).ok().filter(|text| Hash::of(text.as_bytes()) == hash);
        let Some(wanted) = (!old.0[0].is_multiple_of(WHOLE_ONE_IN)).then(|| text(old)).flatten() else { return Ok(()) };
        let Some(base) = text(new) else { return Ok(()) };
        let delta = delta::encode(new, base.as_bytes(), wanted.as_bytes());
        if delta.len() > wanted.len() / 2 {
            return Ok(());
        }
        fs::write(self.partial_path(old), delta)?;
        self.install(old, self.delta_path(old))?;
        fs::remove_file(self.path(old))
    }

    pub fn read(&self, hash: Hash, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.open(hash)?, Vec::new());
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Stores `content`, and tells whether it had the hash that it should.
    pub fn import(&self, hash: Hash, content: &mut dyn Read) -> io::Result<bool> {
        fs::create_dir_all(&self.0)?;
        io::copy(
            &mut io::BufReader::with_capacity(1 << 16, Beating(content)),
            &mut File::create(self.partial_path(hash))?,
        )?;
        self.finish(hash)
    }

    /// How much of a blob has arrived so far.
    pub fn received(&self, hash: Hash) -> u64 {
        fs::metadata(self.partial_path(hash)).map_or(0, |metadata| metadata.len())
    }

    /// Adds a piece if it continues what has arrived. Tells whether the blob is now whole and sound.
    pub fn append(&self, blob: BlobRef, offset: u64, piece: &[u8]) -> io::Result<bool> {
        let received = self.received(blob.hash);
        let known = received.checked_sub(offset).and_then(|known| usize::try_from(known).ok());
        let Some(new) = known.and_then(|known| piece.get(known..)) else { return Ok(false) };
        fs::create_dir_all(&self.0)?;
        File::options().append(true).create(true).open(self.partial_path(blob.hash))?.write_all(new)?;
        if received + (new.len() as u64) < blob.size { Ok(false) } else { self.finish(blob.hash) }
    }

    fn finish(&self, hash: Hash) -> io::Result<bool> {
        let partial = self.partial_path(hash);
        if Self::measure(File::open(&partial)?)?.hash != hash {
            return fs::remove_file(partial).map(|()| false);
        }
        self.install(hash, self.path(hash)).map(|()| true)
    }

    fn install(&self, hash: Hash, target: PathBuf) -> io::Result<()> {
        let partial = self.partial_path(hash);
        platform::sync_files(&[&partial])?;
        platform::when_free(|| fs::rename(&partial, &target))?;
        platform::sync_dir(&self.0)
    }

    pub fn measure(content: impl Read) -> io::Result<BlobRef> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(Beating(content))?;
        Ok(BlobRef { hash: hasher.finalize().into(), size: hasher.count() })
    }

    pub fn is_sound(&self, blob: BlobRef) -> bool {
        self.open(blob.hash).and_then(Self::measure).is_ok_and(|found| found == blob)
    }

    /// The blobs whose bytes hold the needle, whole or as far as they have arrived.
    pub fn holding(&self, needle: &Needle) -> io::Result<HashSet<Hash>> {
        let mut holding = HashSet::new();
        for (hash, path) in self.files()? {
            let content: Box<dyn Content> = match path == self.delta_path(hash) {
                true => self.open(hash).or_else(|_| File::open(path).map(|file| Box::new(file) as _))?,
                false => Box::new(File::open(path)?),
            };
            holding.extend(needle.is_in_stream(Beating(content))?.then_some(hash));
        }
        Ok(holding)
    }

    fn files(&self) -> io::Result<Vec<(Hash, PathBuf)>> {
        let mut files = Vec::new();
        for entry in self.0.exists().then(|| fs::read_dir(&self.0)).transpose()?.into_iter().flatten() {
            let path = entry?.path();
            let hash = path.file_stem().and_then(|name| Hash::try_from(name.to_str()?.to_owned()).ok());
            files.extend(hash.map(|hash| (hash, path)));
        }
        Ok(files)
    }

    /// Other versions that were kept as differences from these become whole again.
    pub fn remove(&self, hashes: &HashSet<Hash>) -> io::Result<()> {
        if hashes.is_empty() {
            return Ok(());
        }
        for (hash, path) in self.files()? {
            if path != self.delta_path(hash) || hashes.contains(&hash) {
                continue;
            }
            let mut header = Vec::new();
            File::open(&path)?.take(delta::HEADER_BYTES).read_to_end(&mut header)?;
            // One whose base is damaged stays as it is, and reads again once a peer has sent that base.
            if delta::base_of(&header).is_ok_and(|base| hashes.contains(&base))
                && let Ok(bytes) = self.rebuild(hash)
            {
                self.import(hash, &mut &bytes[..])?;
                fs::remove_file(path)?;
            }
        }
        let paths = hashes.iter().flat_map(|&hash| [self.delta_path(hash), self.path(hash), self.partial_path(hash)]);
        paths.filter(|path| path.exists()).try_for_each(fs::remove_file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each version moves one more card of a canvas that is one line of JSON.
    fn with_versions(count: usize) -> (tempfile::TempDir, Blobs, Vec<(Hash, String)>) {
        let folder = tempfile::tempdir().unwrap();
        let blobs = Blobs(folder.path().into());
        let version = |moved: usize| {
            let card =
                |number| format!(r#"{{"id":"{number}","text":"Карточка {number}","x":{}}},"#, u8::from(number < moved));
            let text: String = (0..2000).map(card).collect();
            (Hash::of(text.as_bytes()), text)
        };
        let versions: Vec<_> = (0..count).map(version).collect();
        for (at, (hash, text)) in versions.iter().enumerate() {
            assert!(blobs.import(*hash, &mut text.as_bytes()).unwrap());
            versions[..at].last().into_iter().for_each(|(old, _)| blobs.shrink(*old, *hash).unwrap());
        }
        (folder, blobs, versions)
    }

    fn reads_as(blobs: &Blobs, (hash, text): &(Hash, String)) -> bool {
        blobs.read(*hash, 0, u64::MAX).is_ok_and(|bytes| bytes == text.as_bytes())
    }

    #[test]
    fn old_versions_take_little_room_and_read_whole() {
        let (_folder, blobs, versions) = with_versions(40);
        let bytes: u64 = blobs.files().unwrap().iter().map(|(_, path)| path.metadata().unwrap().len()).sum();
        assert!(bytes < 5 * versions[0].1.len() as u64, "{bytes}");
        assert!(versions.iter().all(|version| reads_as(&blobs, version)));
        assert_eq!(blobs.read(versions[1].0, 7, 5).unwrap(), &versions[1].1.as_bytes()[7..12]);
    }

    #[test]
    fn going_back_to_an_old_version_makes_no_ring() {
        let (_folder, blobs, versions) = with_versions(4);
        blobs.shrink(versions[3].0, versions[0].0).unwrap();
        assert!(versions.iter().all(|version| reads_as(&blobs, version)));
    }

    #[test]
    fn removing_a_base_keeps_what_was_built_on_it() {
        let (_folder, blobs, versions) = with_versions(6);
        blobs.remove(&[versions[2].0, versions[5].0].into()).unwrap();
        assert_eq!(
            Vec::from_iter(versions.iter().map(|it| reads_as(&blobs, it))),
            [true, true, false, true, true, false]
        );
    }

    #[test]
    fn a_damaged_base_gives_an_error_until_it_is_back() {
        let (_folder, blobs, versions) = with_versions(2);
        let (hash, text) = &versions[1];
        fs::write(blobs.path(*hash), text.replace("1999", "9991")).unwrap();
        assert!(blobs.open(versions[0].0).is_err());
        blobs.remove(&[*hash].into()).unwrap();
        blobs.import(*hash, &mut text.as_bytes()).unwrap();
        assert!(reads_as(&blobs, &versions[0]));
    }
}
