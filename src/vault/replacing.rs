//! Replaces or removes a file only if it is as expected, and looks at what came out.
//!
//! An editor may save in the instant between the check and the rename. So the old file is kept, and if it is no longer the
//! one that was checked, it is that save and goes back.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempPath;

use super::folder::{Folder, stat_of};
use super::modes::create_temporary;
use super::{Raced, Stat};
use crate::note::{Hash, NotePath, may_be_prose};
use crate::platform;
use crate::text::likeness::Bag;

/// A file that has been taken out of the vault. It is deleted when this is dropped.
pub(super) struct Displaced {
    file: File,
    _name: Option<TempPath>,
}

/// Where the replaced file goes on a system that cannot swap two.
fn spare_name(temporary: &Path) -> PathBuf {
    temporary.with_added_extension("out")
}

/// Returns where the old file lies now. `None` on a disk that cannot keep it.
pub(super) fn replace(source: &Path, target: &Path, old: &fs::Metadata) -> io::Result<Option<PathBuf>> {
    platform::inherit(source, old)?;
    match platform::replace_keeping(source, target, &spare_name(source))? {
        None => fs::rename(source, target).map(|()| None),
        kept => Ok(kept),
    }
}

impl Folder {
    /// `act` replaces the file with `ours`, or removes it, and returns where it lies then.
    pub(super) fn displace(
        &mut self,
        path: &NotePath,
        expected: Stat,
        ours: Option<Stat>,
        act: impl Fn(&Path, &fs::Metadata) -> io::Result<Option<PathBuf>>,
    ) -> io::Result<PathBuf> {
        let (target, _) = self.find(path.as_str())?.ok_or_else(Raced::error)?;
        let slipped_in = act_if_unchanged(&target, expected, act)?;
        self.touched.extend(target.parent().map(Path::to_owned));
        let Some(save) = slipped_in else { return Ok(target) };
        self.put_back(save, path, &target, ours)?;
        Err(Raced::error())
    }

    /// Returns a displaced save to its place, unless that has been saved again: then it is kept beside it.
    fn put_back(&mut self, save: Displaced, path: &NotePath, target: &Path, ours: Option<Stat>) -> io::Result<()> {
        let copy = self.copy_of(save)?;
        let outcome = platform::when_free(|| match fs::symlink_metadata(target).map(|now| stat_of(&now)) {
            Ok(now) if ours.is_some_and(|ours| has_same_bytes(ours, now)) => {
                act_if_unchanged(target, now, |target, old| replace(&copy, target, old))
            }
            Ok(_) => Err(Raced::error()),
            Err(_) => platform::rename_new(&copy, target).map(|()| None),
        });
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(newer)) => self.keep_beside(&self.copy_of(newer)?, path, target),
            Err(_) => self.keep_beside(&copy, path, target),
        }
    }

    fn copy_of(&self, Displaced { file: mut displaced, _name }: Displaced) -> io::Result<TempPath> {
        // The editor still writes to the displaced file; let it finish.
        std::thread::sleep(Duration::from_millis(100));
        let (mut file, copy) = tempfile::Builder::new().make_in(self.own(""), create_temporary)?.into_parts();
        file.set_permissions(displaced.metadata()?.permissions())?;
        io::copy(&mut displaced, &mut file)?;
        platform::sync_file(&file).map(|()| copy)
    }

    /// Gives a save a name of its own, unless the file at `target` has all its words.
    fn keep_beside(&mut self, save: &Path, path: &NotePath, target: &Path) -> io::Result<()> {
        let words = |file: &Path| {
            may_be_prose(path).then(|| fs::read_to_string(file).ok()).flatten().map(|text| Bag::of(&text))
        };
        if words(save).zip(words(target)).is_some_and(|(save, newer)| save.missing_from(&newer) == 0) {
            return Ok(());
        }
        let hash = hash_if_there(save)?.ok_or(ErrorKind::NotFound)?;
        let beside = path.with_suffix(&format!("{hash:.6}"));
        tracing::warn!("{path} was saved twice while brain was writing it; one of the saves is kept as {beside}");
        self.create(save, &beside).map(drop)
    }

    /// After a crash, whether the temporary file with the bytes `ours` had gone into place. `known` is what was there.
    pub(super) fn had_replaced(
        &mut self,
        temporary: &Path,
        path: &NotePath,
        ours: Hash,
        known: Option<Hash>,
    ) -> io::Result<bool> {
        let spare = spare_name(temporary);
        if hash_if_there(temporary)? == Some(ours) {
            // Stopped between the two moves that Windows makes.
            if spare.exists() && self.find(path.as_str())?.is_none() {
                self.create(&spare, path)?;
            }
            return Ok(false);
        }
        for displaced in [temporary, &spare] {
            if hash_if_there(displaced)?.is_some_and(|hash| Some(hash) != known) {
                let target = self.find(path.as_str())?.map(|(target, _)| target).unwrap_or_default();
                self.keep_beside(displaced, path, &target)?;
            }
        }
        Ok(true)
    }
}

fn hash_if_there(file: &Path) -> io::Result<Option<Hash>> {
    match File::open(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => Ok(Some(blake3::Hasher::new().update_reader(file?)?.finalize().into())),
    }
}

/// Acts on a file that is as expected. Returns the displaced file if it is a save that slipped in after the check.
fn act_if_unchanged(
    target: &Path,
    expected: Stat,
    act: impl Fn(&Path, &fs::Metadata) -> io::Result<Option<PathBuf>>,
) -> io::Result<Option<Displaced>> {
    // Where the old file cannot be kept, a handle to it still shows a save that was made in place.
    // Windows replaces no file that is open, so no such save is lost there, and the handle would be in the way.
    let witness = cfg!(unix).then(|| File::open(target)).transpose()?;
    let before = fs::symlink_metadata(target)?;
    if stat_of(&before) != expected {
        return Err(Raced::error());
    }
    let displaced = match (act(target, &before)?, witness) {
        (Some(kept), _) => Displaced { file: File::open(&kept)?, _name: Some(TempPath::try_from_path(kept)?) },
        (None, Some(file)) => Displaced { file, _name: None },
        (None, None) => return Ok(None),
    };
    Ok((!has_same_bytes(stat_of(&displaced.file.metadata()?), expected)).then_some(displaced))
}

/// A rename changes a file's stamp, so only its size and date tell.
fn has_same_bytes(one: Stat, other: Stat) -> bool {
    (one.size, one.modified) == (other.size, other.modified)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::Disk;

    struct Scene {
        root: tempfile::TempDir,
        folder: Folder,
        path: NotePath,
        file: PathBuf,
        ours: PathBuf,
    }

    impl Scene {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let (folder, file) = (Folder::at(root.path().into(), None), root.path().join("Shop.md"));
            let ours = folder.own("ours");
            fs::create_dir(folder.own("")).unwrap();
            fs::write(&file, "old").and_then(|()| fs::write(&ours, "from the peer")).unwrap();
            Self { root, folder, path: NotePath::new("Shop.md").unwrap(), file, ours }
        }

        /// That of the note comes first.
        fn texts(&self) -> Vec<String> {
            let all = fs::read_dir(self.root.path()).unwrap().map(|entry| entry.unwrap().path());
            let files = [self.file.clone()].into_iter().chain(all.filter(|it| *it != self.file));
            files.filter_map(|file| fs::read_to_string(file).ok()).collect()
        }
    }

    fn in_place(file: &Path) -> io::Result<()> {
        fs::write(file, "typed just now")
    }

    fn by_rename(file: &Path) -> io::Result<()> {
        in_place(&file.with_extension("tmp")).and_then(|()| fs::rename(file.with_extension("tmp"), file))
    }

    /// The texts in the folder after a save just before our rename, and perhaps another just after it.
    fn after_race(save: fn(&Path) -> io::Result<()>, second_save: Option<&str>) -> Vec<String> {
        let mut scene = Scene::new();
        let (expected, staged) = (scene.folder.stat(&scene.path).unwrap().unwrap(), scene.ours.metadata().unwrap());
        let raced = scene.folder.displace(&scene.path, expected, Some(stat_of(&staged)), |target, old| {
            let kept = save(target).and_then(|()| replace(&scene.ours, target, old))?;
            second_save.map_or(Ok(()), |text| fs::write(target, text)).map(|()| kept)
        });
        assert!(Raced::caused(&raced.unwrap_err()));
        scene.texts()
    }

    #[test]
    fn a_save_between_the_check_and_the_rename_is_put_back_however_it_was_made() {
        assert_eq!(after_race(in_place, None), ["typed just now"]);
        assert_eq!(after_race(by_rename, None), ["typed just now"]);
    }

    #[test]
    fn putting_a_save_back_never_overwrites_a_newer_one() {
        assert_eq!(after_race(in_place, Some("typed just now, and more")), ["typed just now, and more"]);
        assert_eq!(after_race(by_rename, Some("by another program")), ["by another program", "typed just now"]);
    }

    #[test]
    fn after_a_crash_what_lies_under_the_temporary_name_tells_whether_the_swap_was_made() {
        let after_crash = |was_swapped: bool, displaced: &str| {
            let mut scene = Scene::new();
            fs::write(&scene.file, displaced).unwrap();
            if was_swapped {
                replace(&scene.ours, &scene.file, &scene.file.metadata().unwrap()).unwrap();
            }
            let (ours, known) = (Hash::of(b"from the peer"), Some(Hash::of(b"old")));
            assert_eq!(scene.folder.had_replaced(&scene.ours, &scene.path, ours, known).unwrap(), was_swapped);
            scene.texts()
        };
        assert_eq!(after_crash(false, "old"), ["old"]);
        assert_eq!(after_crash(true, "old"), ["from the peer"]);
        assert_eq!(after_crash(true, "typed just now"), ["from the peer", "typed just now"]);
    }
}
