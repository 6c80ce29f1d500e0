//! The routing note: the one note that says where everything else is written.

use std::io;

use anyhow::{Context, Result};

use crate::choices;
use crate::home::Home;
use crate::memory::MemorySettings;
use crate::note::NotePath;
use crate::vault::{Folder, Stat};

pub const DEFAULT: &str = "START HERE.md";

/// Its path and text, unless the vault has none. `scanned` are the vault's files, if the caller knows them.
pub fn read(home: &Home, folder: &Folder, scanned: Option<&[(NotePath, Stat)]>) -> Result<Option<(NotePath, String)>> {
    let settings: MemorySettings = choices::in_force(home)?;
    let text_of = |path: &NotePath| folder.open_file(path).and_then(io::read_to_string);
    let expected = NotePath::new(settings.routing_note.as_deref().unwrap_or(DEFAULT))?;
    if let Ok(text) = text_of(&expected) {
        return Ok(Some((expected, text)));
    }
    let found = match scanned {
        Some(files) => find_among(files, &settings),
        None => find(folder, &settings)?,
    };
    let Some(path) = found.or(settings.routing_note.map(|_| expected)) else { return Ok(None) };
    let context = || format!("cannot read {path}; `--routing-note PATH` of `brain setup` names another routing note");
    let text = text_of(&path).with_context(context)?;
    Ok(Some((path, text)))
}

/// Looks through the whole vault for the note that the settings name, or for one whose name says "start here".
pub fn find(folder: &Folder, settings: &MemorySettings) -> Result<Option<NotePath>> {
    Ok(find_among(&folder.some_files(None, &|path| is_named_so(path, settings))?.files, settings))
}

fn find_among(files: &[(NotePath, Stat)], settings: &MemorySettings) -> Option<NotePath> {
    let found = files.iter().map(|(path, _)| path).filter(|path| is_named_so(path, settings));
    found.min_by_key(|path| (path.as_str() != DEFAULT, path.folders().count(), path.as_str())).cloned()
}

fn is_named_so(path: &NotePath, settings: &MemorySettings) -> bool {
    path.as_str().ends_with(".md") && settings.is_routing_note(path.as_str())
}
