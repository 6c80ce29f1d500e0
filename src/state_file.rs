//! The small JSON files in a home. Each is replaced whole, so a crash leaves the old one or the new one.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;

/// `None` if the file is absent.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}

/// For a file whose loss only costs doing some work again: one that cannot be read counts as absent.
pub fn read_if_sound<T: DeserializeOwned>(path: &Path) -> Option<T> {
    read(path).ok().flatten()
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    platform::replace_file(path, &serde_json::to_vec(value)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Reads, changes and writes while no other process does. A damaged file starts afresh.
pub fn update<T, R>(path: &Path, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    let turn = open_lock(&path.with_added_extension("lock"))?;
    turn.lock()?;
    let mut value: T = read_if_sound(path).unwrap_or_default();
    let before = serde_json::to_vec(&value)?;
    let outcome = change(&mut value)?;
    if serde_json::to_vec(&value)? != before {
        write(path, &value)?;
    }
    Ok(outcome)
}

/// Opens a file that processes lock to take turns, and makes its folder. It is not locked yet.
pub fn open_lock(path: &Path) -> Result<File> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let opened = made.and_then(|()| File::options().write(true).create(true).truncate(false).open(path));
    opened.with_context(|| format!("cannot open {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updates_side_by_side_all_count_and_a_reader_never_sees_half() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("numbers.json");
        let push = |number| {
            update(&path, |numbers: &mut Vec<usize>| {
                numbers.push(number);
                Ok(())
            })
        };
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || (0..5).for_each(|step| push(thread * 5 + step).unwrap()));
            }
            (0..200).for_each(|_| drop(read::<Vec<usize>>(&path).unwrap()));
        });
        assert_eq!(read::<Vec<usize>>(&path).unwrap().unwrap().len(), 20);
    }
}
