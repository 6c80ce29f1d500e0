//! A note's whole history: a set of automerge changes, and what they show.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use super::change::{Actor, Register};
use super::doubt::{DisputeKind, Doubt};
use super::merge::view::Dispute;
use super::merge::weave::{LineIx, Weave};
use super::merge::words::one_sided;
use super::{
    Author, BlobRef, Change, ChangeId, Damaged, Declined, DeviceTag, Edit, Hash, Heads, Identity, Meta, Mode, NotePath,
    Rules, State,
};

static FIRST: LazyLock<Arc<Change>> = LazyLock::new(|| Arc::new(Change::first()));

#[derive(Clone)]
pub struct Document {
    /// In replay order: by distance from the first change, then by hash.
    changes: Vec<Arc<Change>>,
    depths: HashMap<ChangeId, usize>,
    heads: Heads,
    weave: Weave,
    /// Worked out when it is first asked for.
    pub(super) reading: OnceLock<Reading>,
}

/// How a document reads otherwise than its weave does.
#[derive(Clone, Default)]
pub struct Reading {
    pub text: Option<String>,
    /// Conflicts that the weave does not have.
    pub doubts: Vec<Doubt>,
    /// The lines whose disputes in the weave are none.
    pub settled: HashSet<LineIx>,
    /// The weave's own text and disputes, if they were needed on the way. Each takes a merge of every line.
    pub woven: Option<(String, Vec<Dispute>)>,
}

impl Reading {
    pub fn corrects(&self) -> bool {
        self.text.is_some() || !self.settled.is_empty()
    }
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
            reading: OnceLock::new(),
        };
        document.add(changes)?;
        Ok(document)
    }

    /// A throw-away note in which two devices edited `base`, and the first one's change.
    pub(super) fn of_two_edits(rules: Rules, base: &str, first: &str, second: &str) -> (Self, ChangeId) {
        let mut document = Self::new();
        let mut commit = |at: &[_], actor: u8, text: &str| {
            let author = Author { device: DeviceTag::default(), time: actor.into(), actor: actor.into() };
            document
                .commit(
                    at,
                    author,
                    Edit { text: Some(text), meta: Meta { rules, ..Meta::default() }, ..Edit::default() },
                )
                .expect("its operations come from this document")
        };
        let root = commit(&[], 1, base);
        let [first_change, _] = [(2, first), (3, second)].map(|(actor, text)| commit(&[root], actor, text));
        (document, first_change)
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
        if self.changes.len() > before {
            self.reading.take();
        }
        let order = |change: &Arc<Change>| (self.depths[&change.id], change.id);
        self.changes[before..].sort_by_cached_key(order);
        if self.changes[before.saturating_sub(1)..].is_sorted_by_key(order) {
            self.changes[before..].iter().try_for_each(|change| self.weave.play(change))?;
        } else {
            self.changes.sort_by_cached_key(order);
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
        let mut forced: HashSet<LineIx> = edit.settles.and_then(Dispute::line).into_iter().collect();
        if let Some(text) = edit.text {
            self.annotate(&mut edit.meta, text, edit.settles);
            forced.extend(&self.reading().settled);
        }
        let counter = self.weave.next_counter();
        let ops = self.weave.ops_for(&edit, &forced, author.actor, counter);
        Change::new(self.heads.clone(), counter, author, edit.meta, ops)
    }

    /// Records an edit of the newest version.
    pub fn edit(&mut self, author: Author, edit: Edit) -> Result<ChangeId, Damaged> {
        self.commit(&self.heads.clone(), author, edit)
    }

    pub(super) fn weave(&self) -> &Weave {
        &self.weave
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

    fn ancestors(&self, heads: &[ChangeId]) -> HashSet<ChangeId> {
        let mut found: HashSet<ChangeId> = heads.iter().copied().collect();
        for change in self.changes.iter().rev() {
            if found.contains(&change.id) {
                found.extend(&change.parents);
            }
        }
        found
    }

    /// The document as it was at `heads`.
    pub fn at(&self, heads: &[ChangeId]) -> Cow<'_, Self> {
        if heads == self.heads {
            return Cow::Borrowed(self);
        }
        let held = self.ancestors(heads);
        Cow::Owned(self.subset(|change| held.contains(&change.id)))
    }

    /// The document as far as both of these changes had seen it.
    pub fn before_both(&self, changes: [ChangeId; 2]) -> Self {
        let [one, other] = changes.map(|change| self.ancestors(&[change]));
        self.subset(|change| one.contains(&change.id) && other.contains(&change.id))
    }

    /// The document without the changes that `keep` refuses, and without what builds on them.
    pub fn subset(&self, keep: impl Fn(&Change) -> bool) -> Self {
        let mut kept = HashSet::new();
        let mut changes = self.changes.clone();
        changes.retain(|change| {
            (change.is_first() || keep(change))
                && change.parents.iter().all(|parent| kept.contains(parent))
                && kept.insert(change.id)
        });
        Self::from_ordered(changes).expect("a change names only what its ancestors wrote")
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
        let mut chmods = self.changes.iter().filter(|change| !change.meta.mode.is_unset()).peekable();
        let held = chmods.peek().map(|_| self.ancestors(heads)).unwrap_or_default();
        chmods
            .filter(|change| held.contains(&change.id))
            .fold(Mode::default(), |mode, chmod| mode.then(chmod.meta.mode))
    }

    /// The heads, then ever sparser older changes: enough for a peer to find where two histories part.
    pub fn landmarks(&self) -> Vec<ChangeId> {
        let steps_back = (0..).map(|step: u32| if step < 8 { step as usize } else { 1 << (step - 5) });
        let older = steps_back.map_while(|back| self.changes.iter().rev().nth(back + 1));
        self.heads.iter().copied().chain(older.map(|change| change.id)).collect()
    }

    /// Whether any two changes were concurrent. If none were, every release shows the same text.
    pub fn has_merged(&self) -> bool {
        self.weave.has_branched()
    }

    pub fn identity(&self) -> Result<Identity, Damaged> {
        self.weave.identity()
    }

    /// The disputes in which one side's text contradicts the other's.
    pub(super) fn contradictions(&self) -> Vec<Dispute> {
        let mut disputes = self.disputes();
        disputes.retain(|dispute| dispute.kind != DisputeKind::Stranded);
        disputes
    }
}

/// A property of several lines merges as a note of its own would. The hashes of that note's changes decide their order,
/// so it names the first rules for good.
pub(super) fn merge_lines(base: &str, one: &str, other: &str) -> Option<String> {
    if let Some(text) = one_sided(base, one, other) {
        return Some(text.to_owned());
    }
    let (document, _) = Document::of_two_edits(Rules::LINES, base, one, other);
    document.contradictions().is_empty().then(|| document.text())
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
        match (self.state(), &self.meta.declined) {
            (Some(State::Blob(blob)), _) | (_, &Some(Declined::Blob(blob))) => Some(blob),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<State> {
        State::parse(self.sets(Register::State)?.value.as_ref()?)
    }
}
