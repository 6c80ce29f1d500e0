//! Gets a backup past a remote that refuses large files, by leaving them out of the commits that it does not have yet.
//!
//! No host tells its limit in a form that a program could rely on, so it is found by trying.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::repository::Repository;
use super::slim::{Slimmed, large_blobs, without_blobs};
use super::upstream::Upstream;
use crate::git::Failure;
use crate::home::Home;
use crate::state_file;

/// For each remote that has refused a file, the size just below that file's.
const LIMITS_FILE: &str = "export-limits.json";
/// No host refuses a file of this size, so a push that fails without larger ones has another cause.
const ALWAYS_TAKEN: u64 = 512 << 10;
/// GitHub's and GitLab's.
const USUAL_LIMIT: u64 = 100 << 20;
/// How servers say that a file or a push is too large.
const ABOUT_SIZE: [&str; 6] = ["exceed", "too large", "too big", "size limit", "larger than", "http 413"];

pub const REASON: &str = "it is larger than the remote takes";

/// The largest file that the remote may take, if it has refused one.
pub fn known_limit(home: &Home, upstream: &Upstream) -> Option<u64> {
    state_file::read_if_sound::<BTreeMap<String, u64>>(&home.file(LIMITS_FILE))?.remove(&upstream.to_string())
}

pub fn note_limit(home: &Home, upstream: &Upstream, limit: Option<u64>) -> Result<()> {
    if limit == known_limit(home, upstream) {
        return Ok(());
    }
    state_file::update(&home.file(LIMITS_FILE), |limits: &mut BTreeMap<String, u64>| {
        limits.remove(&upstream.to_string());
        limits.extend(limit.map(|limit| (upstream.to_string(), limit)));
        Ok(())
    })
}

/// Called when a push of `head` met with `refusal`. Returns what the remote now has instead, or else that refusal.
pub fn push_smaller(
    home: &Home,
    repository: &Repository,
    upstream: &Upstream,
    head: &str,
    refusal: anyhow::Error,
) -> Result<Slimmed> {
    let (theirs, known) = (upstream.tip()?, known_limit(home, upstream));
    if !may_be_about_size(&refusal) {
        return Err(refusal);
    }
    let blobs = large_blobs(repository, head, theirs.as_deref(), ALWAYS_TAKEN)?;
    let mut is_size_named = says(&refusal, &ABOUT_SIZE);
    for limit in limits_to_try(blobs.values().copied().collect(), known) {
        let ids = blobs.iter().filter(|(_, size)| **size > limit).map(|(id, _)| id.as_str()).collect();
        let slimmed = without_blobs(repository, head, theirs.as_deref(), &ids)?;
        if Some(&slimmed.head) == theirs.as_ref() {
            // With nothing else to push, no trial can show that size was the cause.
            if !is_size_named && known.is_none_or(|known| limit < known) {
                let names = slimmed.paths.iter().map(|path| String::from_utf8_lossy(path)).collect::<Vec<_>>();
                return Err(refusal.context(format!("all that is new is {names:?}, which may be too large for it")));
            }
        } else if let Err(again) = upstream.push(&slimmed.head) {
            if !may_be_about_size(&again) {
                return Err(again);
            }
            is_size_named = says(&again, &ABOUT_SIZE);
            continue;
        }
        let smallest_refused = blobs.values().filter(|size| **size > limit).min();
        note_limit(home, upstream, smallest_refused.map(|size| size - 1))?;
        return Ok(slimmed);
    }
    Err(refusal)
}

/// A hook on the server may give any reason, or none.
fn may_be_about_size(refusal: &anyhow::Error) -> bool {
    says(refusal, &ABOUT_SIZE) || says(refusal, &["remote:", "[remote rejected]", "unpack failed"])
}

fn says(refusal: &anyhow::Error, signs: &[&str]) -> bool {
    matches!(refusal.downcast_ref(), Some(Failure::Refused { message, .. })
        if signs.iter().any(|sign| message.to_lowercase().contains(sign)))
}

/// Falling limits, each of which leaves out more. Each try is an upload, so the steps grow after the first few.
fn limits_to_try(mut sizes: BTreeSet<u64>, known: Option<u64>) -> Vec<u64> {
    let mut limits = Vec::new();
    while let Some(&largest) = sizes.last() {
        let limit = match (known, limits.len()) {
            (Some(known), _) if known < largest => known,
            (_, 2..) if largest > USUAL_LIMIT => USUAL_LIMIT,
            (_, ..8) => largest - 1,
            _ => largest / 2,
        };
        sizes.retain(|size| *size <= limit);
        limits.push(limit);
    }
    limits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_files_are_left_out_one_by_one_and_many_in_few_tries() {
        assert_eq!(limits_to_try([3 << 20, 9 << 20].into(), None), [(9 << 20) - 1, (3 << 20) - 1]);
        assert_eq!(limits_to_try([3 << 20, 8 << 20, 9 << 20].into(), Some(5 << 20))[0], 5 << 20);
        let limits = limits_to_try((1..2000).map(|megabytes| megabytes << 20).collect(), None);
        assert!(limits[2] == USUAL_LIMIT && limits.len() < 20, "{limits:?}");
    }
}
