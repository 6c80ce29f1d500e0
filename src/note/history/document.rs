//! A note's whole history: a set of automerge changes, and what they show.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use super::change::{Actor, Register, Target};
use super::weave::Weave;
use super::weave::view::NewLines;
use crate::note::save::edit::ops_for;
use crate::note::{
    Author, BlobRef, Change, ChangeId, Damaged, Declined, DeviceTag, Edit, Format, Hash, Heads, Identity, Meta, Mode,
    NoteId, NotePath, State,
};
use crate::text::line_end::split_end;
use crate::text::words::one_sided;

static FIRST: LazyLock<Arc<Change>> = LazyLock::new(|| Arc::new(Change::first()));

#[derive(Clone)]
pub struct Document {
    /// In replay order: by distance from the first change, then by hash.
    changes: Vec<Arc<Change>>,
    depths: HashMap<ChangeId, usize>,
    heads: Heads,
    weave: Weave,
    /// The weave's text, which takes a merge of every line that has two values.
    woven: OnceLock<String>,
}

impl Document {
    pub fn new() -> Self {
        Self::from_ordered(vec![FIRST.clone()]).expect("the first change stands alone")
    }

    fn from_ordered(changes: Vec<Arc<Change>>) -> Result<Self, Damaged> {
        let mut document = Self {
            changes: Vec::new(),
            depths: HashMap::new(),
            heads: Vec::new(),
            weave: Weave::replay([], merge_lines)?,
            woven: OnceLock::new(),
        };
        document.add(changes)?;
        Ok(document)
    }

    pub fn load(bytes: &[u8]) -> Result<Self, Damaged> {
        let mut document = Self::new();
        document.add(Self::decode(bytes)?)?;
        Ok(document)
    }

    pub fn decode(bytes: &[u8]) -> Result<Vec<Arc<Change>>, Damaged> {
        Ok(Change::decode_all(bytes.strip_prefix(&FIRST.bytes[..]).unwrap_or(bytes))?
            .into_iter()
            .map(Arc::new)
            .collect())
    }

    pub fn save(&self) -> Vec<u8> {
        concatenated(self.changes.iter())
    }

    pub fn save_since(&self, known: &[ChangeId]) -> Vec<u8> {
        concatenated(self.changes_since(known).into_iter())
    }

    /// The changes that someone who holds `known` lacks. Ids that this document does not hold are passed over.
    pub fn changes_since(&self, known: &[ChangeId]) -> Vec<&Arc<Change>> {
        let [mut held, mut wanted] = [known, &self.heads].map(|ids| ids.iter().copied().collect::<HashSet<_>>());
        let (mut newest_first, mut missing) = (self.changes.iter().rev(), Vec::new());
        // Stops where the two histories meet, so an edit costs the same however long they are.
        while let Some(change) = newest_first.next().filter(|_| !wanted.is_empty()) {
            wanted.remove(&change.id);
            if held.contains(&change.id) {
                held.extend(&change.parents);
            } else {
                wanted.extend(&change.parents);
                missing.push(change);
            }
        }
        missing.reverse();
        missing
    }

    /// Whether each of these changes, in order, has its parents here or before it.
    pub fn can_add(&self, changes: &[Arc<Change>]) -> bool {
        let mut arriving = HashSet::new();
        changes.iter().all(|change| {
            arriving.insert(change.id);
            change.parents.iter().all(|parent| self.has(*parent) || arriving.contains(parent))
        })
    }

    /// Adds those that are new, and tells whether any was. After an error the document must be dropped.
    pub fn add(&mut self, changes: Vec<Arc<Change>>) -> Result<bool, Damaged> {
        let before = self.changes.len();
        for change in changes {
            if self.has(change.id) {
                continue;
            }
            if change.is_first() && change.id != FIRST.id {
                return Err(Damaged("it does not start as a note does"));
            }
            let mut depth = 0;
            for parent in &change.parents {
                depth = depth.max(self.depths.get(parent).ok_or(Damaged("a change lacks its parent"))? + 1);
            }
            self.depths.insert(change.id, depth);
            self.heads.retain(|head| !change.parents.contains(head));
            self.heads.push(change.id);
            self.changes.push(change);
        }
        self.heads.sort_unstable();
        let order = |change: &Arc<Change>| (self.depths[&change.id], change.id);
        self.changes[before..].sort_by_cached_key(order);
        // The weave passes over records, so only another change that belongs further up calls for a replay.
        let first_new = self.changes[before..].iter().find(|change| change.meta.merging.record.is_none());
        if first_new.is_some() {
            self.woven.take();
        }
        let follows_on =
            first_new.zip(self.weave.played.last()).is_none_or(|(new, last)| order(&last.change) < order(new));
        if follows_on {
            self.changes[before..].iter().try_for_each(|change| self.weave.play(change))?;
        }
        if !self.changes[before.saturating_sub(1)..].is_sorted_by_key(order) {
            self.changes.sort_by_cached_key(order);
        }
        if !follows_on {
            self.weave = Weave::replay(&self.changes, merge_lines)?;
        }
        Ok(self.changes.len() > before)
    }

    /// Records an edit of the version at `base`, which need not be the newest.
    pub fn commit(&mut self, base: &[ChangeId], author: Author, edit: Edit) -> Result<ChangeId, Damaged> {
        let change = self.at(base).change_for(author, edit);
        let id = change.id;
        self.add(vec![Arc::new(change)])?;
        Ok(id)
    }

    /// Records an edit that every device makes alike, in the name of `cause`. Tells whether it is new here.
    pub fn derive(&mut self, base: &[ChangeId], cause: &Change, edit: Edit) -> Result<bool, Damaged> {
        let (base, edit) = (self.at(base), Edit { meta: Meta { brain: true, ..edit.meta }, ..edit });
        let author = Author { device: cause.meta.device, time: cause.time, actor: Actor::MAX };
        // The actor follows from all that the change holds, so no two different changes ever share one.
        let actor = Actor::from_le_bytes(Hash(base.change_for(author, edit.clone()).id.0).start()).max(1);
        let change = base.change_for(Author { actor, ..author }, edit);
        self.add(vec![Arc::new(change)])
    }

    fn change_for(&self, author: Author, mut edit: Edit) -> Change {
        if let Some(text) = edit.text {
            self.list_conflicts(&mut edit.meta, text);
        }
        let counter = self.weave.next_counter();
        let ops = ops_for(&self.weave, &edit, author.actor, counter);
        Change::new(self.heads.clone(), counter, author, edit.meta, ops)
    }

    /// Records an edit of the newest version.
    pub fn edit(&mut self, author: Author, edit: Edit) -> Result<ChangeId, Damaged> {
        self.commit(&self.heads.clone(), author, edit)
    }

    pub(in crate::note) fn weave(&self) -> &Weave {
        &self.weave
    }

    /// The text as the lines alone merge, with no record.
    pub fn woven(&self) -> Cow<'_, str> {
        if self.has_merged() { self.woven.get_or_init(|| self.weave.text()).into() } else { self.weave.text().into() }
    }

    pub fn heads(&self) -> &Heads {
        &self.heads
    }

    pub fn has(&self, change: ChangeId) -> bool {
        self.depths.contains_key(&change)
    }

    pub fn has_all(&self, changes: &[ChangeId]) -> bool {
        changes.iter().all(|change| self.has(*change))
    }

    /// Parents before children, without the fixed first change.
    pub fn changes(&self) -> &[Arc<Change>] {
        &self.changes[1..]
    }

    /// These changes, and all that they build on.
    pub fn ancestors(&self, heads: &[ChangeId]) -> HashSet<ChangeId> {
        let mut found: HashSet<ChangeId> = heads.iter().copied().collect();
        for change in self.changes.iter().rev() {
            if found.contains(&change.id) {
                found.extend(&change.parents);
            }
        }
        found
    }

    /// The records of merges, with those that lost to another record of the same saves.
    pub fn records(&self) -> impl Iterator<Item = &Arc<Change>> {
        self.changes.iter().filter(|change| change.meta.merging.record.is_some())
    }

    pub fn change(&self, id: ChangeId) -> Option<&Arc<Change>> {
        let place = (*self.depths.get(&id)?, id);
        self.changes.get(self.changes.binary_search_by_key(&place, |change| (self.depths[&change.id], change.id)).ok()?)
    }

    /// The lines that a change replaced or deleted.
    pub fn lines_ended_by<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = &'a str> {
        let (weave, turn) = (&self.weave, self.weave.turn_of(change.id));
        let replaced =
            change.ops.iter().filter(|op| matches!(op.target, Target::Element(..))).flat_map(|op| &op.replaces);
        let values = replaced.filter_map(move |&op| weave.value_of(op, turn?).ok());
        values.flat_map(|value| weave.values[value].text.split('\n')).map(|line| split_end(line).0)
    }

    /// The document as it was at `heads`. Concurrent saves that had no record by then read as their later one says.
    pub fn at(&self, heads: &[ChangeId]) -> Cow<'_, Self> {
        if heads == self.heads {
            return Cow::Borrowed(self);
        }
        let held = self.ancestors(heads);
        let mut version = self.restricted(|change| held.contains(&change.id));
        let record = version.unmerged_saves().and_then(|saves| self.record_of(&saves));
        version.add(record.into_iter().cloned().collect()).expect("a record's parents are the last saves");
        Cow::Owned(version)
    }

    /// The latest changes that both sets of changes had seen.
    pub fn last_shared(&self, one: &[ChangeId], other: &[ChangeId]) -> Vec<ChangeId> {
        let [one, other] = [one, other].map(|heads| self.ancestors(heads));
        let mut shared: HashSet<ChangeId> = one.intersection(&other).copied().collect();
        let older = self.changes.iter().filter(|change| one.contains(&change.id) && other.contains(&change.id));
        older.flat_map(|change| &change.parents).for_each(|parent| _ = shared.remove(parent));
        self.changes.iter().map(|change| change.id).filter(|id| shared.contains(id)).collect()
    }

    /// The document without the changes that `keep` refuses, and without what builds on them. Records go by their saves.
    pub fn subset(&self, keep: impl Fn(&Change) -> bool) -> Self {
        self.restricted(|change| change.meta.merging.record.is_some() || keep(change))
    }

    fn restricted(&self, keep: impl Fn(&Change) -> bool) -> Self {
        let mut kept = HashSet::new();
        let mut changes = self.changes.clone();
        changes.retain(|change| {
            (change.is_first() || keep(change))
                && change.parents.iter().all(|parent| kept.contains(parent))
                && kept.insert(change.id)
        });
        Self::from_ordered(changes).expect("a change names only what its ancestors wrote")
    }

    /// The notes that this one has been marked as merged into.
    pub fn merge_targets(&self) -> impl Iterator<Item = NoteId> {
        self.changes
            .iter()
            .filter_map(|change| if let Some(State::Merged(into)) = change.state() { Some(into) } else { None })
    }

    /// The note as it would be had it never been merged into its twin.
    pub fn unmerged(&self) -> Self {
        self.subset(|change| !matches!(change.state(), Some(State::Merged(_))))
    }

    pub fn mode(&self) -> Mode {
        self.mode_at(&self.heads)
    }

    /// Of two chmods at once, the one that is replayed last stands.
    pub fn mode_at(&self, heads: &[ChangeId]) -> Mode {
        let mut chmods = self.changes.iter().filter(|change| !change.meta.outside_text.mode.is_unset()).peekable();
        let held = chmods.peek().map(|_| self.ancestors(heads)).unwrap_or_default();
        chmods
            .filter(|change| held.contains(&change.id))
            .fold(Mode::default(), |mode, chmod| mode.then(chmod.meta.outside_text.mode))
    }

    /// The heads, then ever sparser older changes: enough for a peer to find where two histories part.
    pub fn landmarks(&self) -> Vec<ChangeId> {
        let steps_back = (0..).map(|step: u32| if step < 8 { step as usize } else { 1 << (step - 5) });
        let older = steps_back.map_while(|back| self.changes.iter().rev().nth(back + 1));
        self.heads.iter().copied().chain(older.map(|change| change.id)).collect()
    }

    /// Whether any two changes were concurrent.
    pub fn has_merged(&self) -> bool {
        self.weave.has_branched()
    }

    pub fn identity(&self) -> Result<Identity, Damaged> {
        self.weave.identity()
    }
}

/// In the weave, a property of several lines merges as a note of its own would. The hashes of that note's changes decide
/// their order, so they keep the first format for good.
fn merge_lines(base: &str, one: &str, other: &str) -> Option<String> {
    if let Some(text) = one_sided(base, one, other) {
        return Some(text.to_owned());
    }
    let mut document = Document::new();
    let mut commit = |at: &[_], actor: u8, text: &str| {
        let author = Author { device: DeviceTag::default(), time: actor.into(), actor: actor.into() };
        let meta = Meta { format: Format::FIRST, ..Meta::default() };
        document.commit(at, author, Edit { text: Some(text), meta, ..Edit::default() }).expect("the document is sound")
    };
    let root = commit(&[], 1, base);
    commit(&[root], 2, one);
    commit(&[root], 3, other);
    document.weave.conflicts(NewLines::Passed).is_empty().then(|| document.weave.text())
}

fn concatenated<'a>(changes: impl Iterator<Item = &'a Arc<Change>>) -> Vec<u8> {
    changes.map(|change| &change.bytes[..]).collect::<Vec<_>>().concat()
}

impl Change {
    /// The path that this change gives the note, and whether it had one before.
    pub fn path(&self) -> Option<(NotePath, bool)> {
        let op = self.sets(Register::Path)?;
        Some((NotePath::new(op.value.as_ref()?).ok()?, !op.replaces.is_empty()))
    }

    /// The bytes that this change needs kept.
    pub fn blob(&self) -> Option<BlobRef> {
        match (self.state(), &self.meta.outside_text.declined) {
            (Some(State::Blob(blob)), _) | (_, &Some(Declined::Blob(blob))) => Some(blob),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<State> {
        State::parse(self.sets(Register::State)?.value.as_ref()?)
    }
}
