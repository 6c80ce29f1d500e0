//! Attachments and other unmerged files, by hash. None is ever held whole in memory.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::home::Home;
use crate::note::{BlobRef, Hash, Needle};
use crate::platform;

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

    pub fn has(&self, hash: Hash) -> bool {
        self.path(hash).exists()
    }

    pub fn open(&self, hash: Hash) -> io::Result<File> {
        File::open(self.path(hash))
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
        io::copy(&mut io::BufReader::with_capacity(1 << 16, content), &mut File::create(self.partial_path(hash))?)?;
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
        platform::sync_files(&[&partial])?;
        platform::when_free(|| fs::rename(&partial, self.path(hash)))?;
        platform::sync_dir(&self.0).map(|()| true)
    }

    pub fn measure(content: impl Read) -> io::Result<BlobRef> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(content)?;
        Ok(BlobRef { hash: hasher.finalize().into(), size: hasher.count() })
    }

    pub fn is_sound(&self, blob: BlobRef) -> bool {
        self.open(blob.hash).and_then(Self::measure).is_ok_and(|found| found == blob)
    }

    /// The blobs whose bytes hold the needle, whole or as far as they have arrived.
    pub fn holding(&self, needle: &Needle) -> io::Result<HashSet<Hash>> {
        let mut holding = HashSet::new();
        for entry in self.0.exists().then(|| fs::read_dir(&self.0)).transpose()?.into_iter().flatten() {
            let path = entry?.path();
            let hash = path.file_stem().and_then(|name| Hash::try_from(name.to_str()?.to_owned()).ok());
            if hash.is_some() && needle.is_in_stream(File::open(path)?)? {
                holding.extend(hash);
            }
        }
        Ok(holding)
    }

    pub fn remove(&self, hash: Hash) -> io::Result<()> {
        [self.path(hash), self.partial_path(hash)].iter().filter(|path| path.exists()).try_for_each(fs::remove_file)
    }
}
