//! The SHA-256 of a model's files. An installed model keeps a list of them, by which later damage shows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ring::digest;

use super::FILES;
use crate::state_file;

const LIST: &str = "brain-checksums.json";

/// By file name.
pub type Sums = BTreeMap<String, String>;

pub fn of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 18, File::open(path)?), digest::Context::new(&digest::SHA256));
    while !file.fill_buf()?.is_empty() {
        hash.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(data_encoding::HEXLOWER.encode(hash.finish().as_ref()))
}

/// The sums of the model's files that are there. They must equal the folder's list, if it has one.
pub fn verified(folder: &Path) -> Result<Sums> {
    let mut sums = Sums::new();
    for name in FILES {
        let path = folder.join(name);
        match of_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            sum => drop(sums.insert(name.into(), sum.with_context(|| format!("cannot read {}", path.display()))?)),
        }
    }
    let list = folder.join(LIST);
    let listed: Option<Sums> = state_file::read(&list).with_context(|| format!("cannot read {}", list.display()))?;
    for (name, sum) in listed.unwrap_or_default() {
        let path = folder.join(&name);
        let found = sums.get(&name).with_context(|| format!("{} is missing", path.display()))?;
        ensure!(*found == sum, "{} is damaged: it has changed since it was installed", path.display());
    }
    Ok(sums)
}

pub fn keep(folder: &Path, sums: &Sums) -> Result<()> {
    state_file::write(&folder.join(LIST), sums)
}
