//! Works out which file became which, from a before and an after.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::note::{Boilerplate, Gist, Hash, NotePath, may_be_prose};
use crate::replica::core::Core;
use crate::replica::read::Found;
use crate::text::days::names_a_day;
use crate::text::likeness::{Bag, SAME_NOTE, SAME_NOTE_BY_ID, SAME_NOTE_BY_NAME};
use crate::vault::Stat;

/// Shorter texts are too often the same by chance to outweigh a file that is still at its path.
const TELLING_BYTES: u64 = 40;
/// Past this many pairs, only files of one name are compared.
const MAX_PAIRS: usize = 50_000;
/// How many templates, and how many neighbours of the old files, are read to learn which lines are boilerplate.
const SAMPLES: usize = 40;
const TEMPLATE_NAMES: [&str; 3] = ["templat", "шаблон", "模板"];

/// A file that is no longer what it was at its path.
pub struct Before {
    pub path: NotePath,
    pub hash: Hash,
    pub stat: Stat,
    pub text: Option<String>,
    /// What is at its path now, as a position among the files after.
    pub successor: Option<usize>,
}

/// For each file before, the one after that it is.
pub fn follow_in_vault(core: &mut Core, before: &[Before], after: &[Found]) -> Result<Vec<Option<usize>>> {
    let hashes: HashSet<Hash> = before.iter().map(|old| old.hash).collect();
    let ids: HashSet<u64> = before.iter().filter_map(|old| old.stat.file_id()).collect();
    let is_unexplained = |new: &Found| {
        core.index.file_at(new.path.as_str()).is_none()
            && !hashes.contains(&new.hash)
            && !new.stat.file_id().is_some_and(|id| ids.contains(&id))
    };
    let others = if after.iter().any(is_unexplained) { notes_made_alike(core, before)? } else { Vec::new() };
    Ok(follow(before, after, &others))
}

/// The texts of some other notes that may share a template with these.
fn notes_made_alike(core: &mut Core, before: &[Before]) -> Result<Vec<String>> {
    let paths: HashSet<&NotePath> = before.iter().map(|old| &old.path).collect();
    let folders: HashSet<&str> = paths.iter().map(|path| path.folder()).collect();
    let (mut templates, mut neighbours) = (Vec::new(), Vec::new());
    for id in core.index.files_within(None) {
        let path = core.index.record(id).map(|record| &record.path);
        let Some(path) = path.filter(|path| may_be_prose(path) && !paths.contains(path)) else { continue };
        let spelled = path.as_str().to_lowercase();
        if TEMPLATE_NAMES.iter().any(|name| spelled.contains(name)) {
            templates.push(id);
        } else if folders.contains(path.folder()) {
            neighbours.push(id);
        }
    }
    let samples = [templates, neighbours].into_iter().flat_map(|notes| notes.into_iter().take(SAMPLES));
    samples.filter_map(|id| core.recorded_text(id).transpose()).collect()
}

/// The strongest evidence is heard first. What a file shares with `others` is none.
pub fn follow(before: &[Before], after: &[Found], others: &[String]) -> Vec<Option<usize>> {
    let old_bags: Vec<_> = before.iter().map(|old| LazyCell::new(|| old.text.as_deref().map(Bag::of_note))).collect();
    let new_bags: Vec<_> = after.iter().map(|new| LazyCell::new(|| new.text().map(Bag::of_note))).collect();
    let likeness =
        |old: usize, new: usize| old_bags[old].as_ref().zip(new_bags[new].as_ref()).map_or(0, |(a, b)| a.likeness(b));
    let same_name = |old: usize, new: usize| before[old].path.name() == after[new].path.name();
    let same_id = |old: usize, new: usize| before[old].stat.is_same_file(after[new].stat);
    let in_place = |old: usize, new: usize| before[old].successor == Some(new);
    let successors: HashSet<usize> = before.iter().filter_map(|old| old.successor).collect();
    let is_telling = |old: usize, new: usize| {
        before[old].stat.size >= TELLING_BYTES || (before[old].successor.is_none() && !successors.contains(&new))
    };

    let (mut matched, mut taken) = (vec![None; before.len()], vec![false; after.len()]);
    let mut hear = |candidates: &dyn Fn(usize) -> Vec<usize>, score: &dyn Fn(usize, usize) -> Option<usize>| {
        let mut pairs = Vec::new();
        for old in (0..before.len()).filter(|&old| matched[old].is_none()) {
            // A note that became a skill would bring along what any session writes into it on another device.
            let may_be = |new: &Found| before[old].path.root() == new.path.root() && !is_another_day(&before[old], new);
            for new in candidates(old).into_iter().filter(|&new| !taken[new] && may_be(&after[new])) {
                let (from, to) = (before[old].path.as_str(), after[new].path.as_str());
                let shared_start = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
                let shared_end = from.bytes().rev().zip(to.bytes().rev()).take_while(|(a, b)| a == b).count();
                pairs.extend(score(old, new).map(|score| (Reverse((score, shared_start + shared_end)), old, new)));
            }
        }
        pairs.sort_unstable();
        for (_, old, new) in pairs {
            if matched[old].is_none() && !std::mem::replace(&mut taken[new], true) {
                matched[old] = Some(new);
            }
        }
        matched.iter().filter(|found| found.is_none()).count() * taken.iter().filter(|taken| !**taken).count()
    };
    let by_hash = grouped(after, |file| file.hash);
    let by_id = grouped(after, |file| file.stat.file_id());
    let by_name = grouped(after, |file| file.path.name());
    let few = |group: Option<&Vec<usize>>| {
        group.into_iter().flatten().copied().take(MAX_PAIRS / before.len() + 50).collect::<Vec<_>>()
    };
    let with_id =
        |old: usize| few(by_id.get(&before[old].stat.file_id()).filter(|_| before[old].stat.file_id().is_some()));
    let with_hash = |old: usize| [few(by_hash.get(&before[old].hash)), with_id(old)].concat();
    let at_its_path = |old: usize| Vec::from_iter(before[old].successor);
    let identical = |old: usize, new: usize| before[old].hash == after[new].hash;

    // A move keeps a file's id and date.
    hear(&with_hash, &|old, new| {
        let dated_alike = before[old].stat.modified == after[new].stat.modified && before[old].stat.file_id().is_none();
        (identical(old, new) && (same_id(old, new) || (dated_alike && before[old].stat.size > 0))).then_some(0)
    });
    hear(&with_id, &|old, new| {
        let is_opaque = before[old].stat.size == 0 || old_bags[old].is_none();
        (in_place(old, new) || is_opaque || likeness(old, new) >= SAME_NOTE_BY_ID).then(|| likeness(old, new))
    });
    // Copying a note and then editing it is no rename, though the copy has the old bytes.
    hear(&at_its_path, &|old, new| (likeness(old, new) >= SAME_NOTE).then_some(0));
    // All empty files are identical, so that alone says nothing.
    let open_pairs = hear(&with_hash, &|old, new| {
        (identical(old, new) && is_telling(old, new) && (before[old].stat.size > 0 || same_name(old, new))).then_some(0)
    });
    let comparable = |old: usize| {
        if open_pairs <= MAX_PAIRS { (0..after.len()).collect() } else { few(by_name.get(before[old].path.name())) }
    };
    let texts = before.iter().filter_map(|old| old.text.as_deref()).chain(others.iter().map(String::as_str));
    let boilerplate = LazyCell::new(|| Boilerplate::among(texts));
    let gist = |text: Option<&str>| text.map(|text| Gist::of(text, &boilerplate));
    let old_gists: Vec<_> = before.iter().map(|old| LazyCell::new(|| gist(old.text.as_deref()))).collect();
    let new_gists: Vec<_> = after.iter().map(|new| LazyCell::new(|| gist(new.text()))).collect();
    hear(&comparable, &|old, new| {
        // Two notes of one name that are both still there were more likely each edited than one moved onto the other.
        let both_stand = before[old].successor.is_some() && successors.contains(&new);
        let least = if same_name(old, new) && !both_stand { SAME_NOTE_BY_NAME } else { SAME_NOTE };
        (is_telling(old, new) && !in_place(old, new)).then_some(())?;
        old_gists[old].as_ref()?.likeness(new_gists[new].as_ref()?, least)
    });
    hear(&at_its_path, &|_, _| Some(0));
    matched
}

/// Daily notes start alike, and a new file often gets the id of one that was just deleted. So between two days only an
/// untouched file counts as renamed.
fn is_another_day(old: &Before, new: &Found) -> bool {
    let is_untouched = old.hash == new.hash && old.stat.modified == new.stat.modified;
    let days = || names_a_day(old.path.name()).zip(names_a_day(new.path.name()));
    !is_untouched && old.path.name() != new.path.name() && days().is_some_and(|(old, new)| old != new)
}

fn grouped<'a, K: std::hash::Hash + Eq>(files: &'a [Found], key: impl Fn(&'a Found) -> K) -> HashMap<K, Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    files.iter().enumerate().for_each(|(at, file)| groups.entry(key(file)).or_default().push(at));
    groups
}

/// The folders, old and new, whose rename would explain this move.
pub fn moved_folder(from: &NotePath, to: &NotePath) -> Vec<(String, String)> {
    let (mut from, mut to, mut candidates) = (from.as_str(), to.as_str(), Vec::new());
    while let (Some(old), Some(new)) = (from.rsplit_once('/'), to.rsplit_once('/'))
        && old.1 == new.1
    {
        (from, to) = (old.0, new.0);
        candidates.push((from.to_owned(), to.to_owned()));
    }
    candidates.reverse();
    candidates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::read::Content;

    #[test]
    fn notes_of_one_name_that_were_each_cut_down_stay_apart_without_file_ids() {
        let file = |path: &str, text: &str, modified| Found {
            path: NotePath::new(path).unwrap(),
            stat: Stat { size: text.len() as u64, modified, stamp: 0 },
            hash: Hash::of(text.as_bytes()),
            content: Content::Text(text.into()),
            read_at: 0,
        };
        let old = [
            file("Shop/Todo.md", "Open tasks: order cardboard, telephone Anastasia\n", 1),
            file("Trip/Todo.md", "Open tasks: renew passport, book hotel, pack bags\n", 1),
        ];
        let before = [0, 1].map(|at| {
            let Found { path, hash, stat, .. } = &old[at];
            let text = old[at].text().map(str::to_owned);
            Before { path: path.clone(), hash: *hash, stat: *stat, text, successor: Some(at) }
        });
        let after = ["Shop/Todo.md", "Trip/Todo.md"].map(|path| file(path, "Open tasks:\n", 2));
        assert_eq!(follow(&before, &after, &[]), [Some(0), Some(1)]);
    }
}
