//! One automerge change: its operations as brain reads them, and its bytes.

use std::num::NonZeroU64;
use std::sync::Arc;

use automerge::legacy::{self, ElementId, Key, ObjectId, OpType};
use automerge::{ActorId, ChangeHash, ExpandedChange, ObjType, ScalarValue};

use super::meta::{Merging, Meta};
use crate::note::{ChangeId, DeviceTag, Millis};
use crate::parallel;
use crate::text::line_end::split_end;

/// From this many changes on, a history is parsed on every core.
const WORTH_THREADS: usize = 500;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the document is damaged: {0}")]
pub struct Damaged(pub &'static str);

/// The two lists that the fixed first change makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Properties = 1,
    Lines = 2,
}

/// The document's top-level strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Path,
    State,
    Bom,
    Crlf,
    Unended,
    Fences,
}

pub const REGISTERS: [(Register, &str); 6] = [
    (Register::Path, "path"),
    (Register::State, "state"),
    (Register::Bom, "bom"),
    (Register::Crlf, "crlf"),
    (Register::Unended, "unended"),
    (Register::Fences, "fences"),
];

/// Each change has an actor of its own, so no restored backup can reuse a sequence number.
pub type Actor = u64;
const FIRST_ACTOR: Actor = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpId {
    pub counter: u64,
    pub actor: Actor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Register(Register),
    Element(List, OpId),
    /// A new element, after this one or at the top.
    After(List, Option<OpId>),
    /// Something that this release does not read.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Op {
    pub target: Target,
    /// `None` deletes.
    pub value: Option<Arc<str>>,
    pub replaces: Vec<OpId>,
}

/// Who makes a change, when, and the random number that becomes its actor.
#[derive(Clone, Copy, Debug)]
pub struct Author {
    pub device: DeviceTag,
    pub time: Millis,
    pub actor: Actor,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub id: ChangeId,
    pub parents: Vec<ChangeId>,
    pub actor: Actor,
    pub first_counter: u64,
    pub time: Millis,
    pub meta: Meta,
    pub ops: Vec<Op>,
    /// The change as automerge stores and sends it.
    pub bytes: Vec<u8>,
}

impl Change {
    /// Every document starts with this change, so that any two can merge.
    pub fn first() -> Self {
        let make = |name: &str| legacy::Op {
            action: OpType::Make(ObjType::List),
            obj: ObjectId::Root,
            key: Key::Map(name.into()),
            pred: legacy::SortedVec::new(),
            insert: false,
        };
        let other = Op { target: Target::Other, value: None, replaces: Vec::new() };
        let author = Author { device: DeviceTag::default(), time: 0, actor: FIRST_ACTOR };
        Self::unsealed(Vec::new(), 1, author, Meta::default(), vec![other; 2])
            .seal(vec![make("properties"), make("lines")], None)
    }

    pub fn new(mut parents: Vec<ChangeId>, counter: u64, author: Author, meta: Meta, mut ops: Vec<Op>) -> Self {
        // Automerge stores these lists sorted, and the weave depends on their order. Left as they are, the device that
        // made the change would read its note in one way and every other device in another.
        parents.sort_unstable();
        ops.iter_mut().for_each(|op| op.replaces.sort_unstable_by_key(|id| (id.counter, id.actor)));
        let operations = ops.iter().map(encode_op).collect();
        let meta = Meta { device: author.device, ..meta };
        let message = serde_json::to_string(&meta).ok();
        Self::unsealed(parents, counter, author, meta, ops).seal(operations, message)
    }

    fn unsealed(parents: Vec<ChangeId>, first_counter: u64, author: Author, meta: Meta, ops: Vec<Op>) -> Self {
        let Author { actor, time, .. } = author;
        Self { id: ChangeId::default(), parents, actor, first_counter, time, meta, ops, bytes: Vec::new() }
    }

    fn seal(self, operations: Vec<legacy::Op>, message: Option<String>) -> Self {
        let mut change = automerge::Change::from(ExpandedChange {
            operations,
            actor_id: self.actor.to_be_bytes().into(),
            hash: None,
            seq: 1,
            start_op: NonZeroU64::new(self.first_counter).unwrap_or(NonZeroU64::MIN),
            time: self.time,
            message,
            deps: self.parents.iter().map(|parent| ChangeHash(parent.0)).collect(),
            extra_bytes: Vec::new(),
            author: None,
        });
        Self { id: ChangeId(change.hash().0), bytes: change.bytes().into_owned(), ..self }
    }

    /// Reads changes stored one after another, which is a document that any automerge library loads.
    pub fn decode_all(mut bytes: &[u8]) -> Result<Vec<Self>, Damaged> {
        const MAGIC_CHECKSUM_AND_TYPE: usize = 9;
        let mut chunks = Vec::new();
        while !bytes.is_empty() {
            let mut body = bytes.get(MAGIC_CHECKSUM_AND_TYPE..).ok_or(Damaged("a change is cut short"))?;
            let length = prost::decode_length_delimiter(&mut body).map_err(|_| Damaged("a change has no length"))?;
            let rest = body.get(length..).ok_or(Damaged("a change is cut short"))?;
            chunks.push(&bytes[..bytes.len() - rest.len()]);
            bytes = rest;
        }
        parallel::map(&chunks, WORTH_THREADS, |chunk| Self::decode(chunk)).into_iter().collect()
    }

    fn decode(bytes: &[u8]) -> Result<Self, Damaged> {
        // Automerge panics on some malformed operations.
        let expanded =
            std::panic::catch_unwind(|| automerge::Change::try_from(bytes).ok().map(|change| change.decode()));
        let change = expanded.ok().flatten().ok_or(Damaged("a change does not parse"))?;
        let id = ChangeId(change.hash.ok_or(Damaged("a change has no hash"))?.0);
        if bytes[4..8] != id.0[..4] {
            return Err(Damaged("a change does not match its checksum"));
        }
        if change.start_op.get() > u64::from(u32::MAX) {
            return Err(Damaged("a change's counter is out of range"));
        }
        Ok(Self {
            id,
            parents: change.deps.iter().map(|parent| ChangeId(parent.0)).collect(),
            actor: decode_actor(&change.actor_id)?,
            first_counter: change.start_op.get(),
            time: change.time,
            meta: Meta::read(change.message.as_deref().unwrap_or_default()),
            ops: change.operations.iter().map(decode_op).collect::<Result<_, _>>()?,
            bytes: bytes.to_vec(),
        })
    }

    pub fn is_first(&self) -> bool {
        self.parents.is_empty()
    }

    /// Whether it sets the note's text, as a rename or a credit does not.
    pub fn is_save(&self) -> bool {
        let writes_text =
            |op: &Op| !matches!(op.target, Target::Register(Register::Path | Register::State) | Target::Other);
        let Merging { on_merge, conflicts, closes, .. } = &self.meta.merging;
        *on_merge || !conflicts.is_empty() || !closes.is_empty() || self.ops.iter().any(writes_text)
    }

    /// The lines of the file that this change wrote.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let is_text = |op: &&Op| !matches!(op.target, Target::Register(register) if register != Register::Fences);
        let values = self.ops.iter().filter(is_text).filter_map(|op| op.value.as_deref());
        values.flat_map(|value| value.split('\n')).map(|line| split_end(line).0)
    }

    /// The frontmatter's keys that this change wrote, each with all its lines.
    pub fn properties(&self) -> impl Iterator<Item = &str> {
        let is_property =
            |op: &&Op| matches!(op.target, Target::Element(List::Properties, _) | Target::After(List::Properties, _));
        self.ops.iter().filter(is_property).filter_map(|op| op.value.as_deref())
    }

    /// What this change puts in a register.
    pub fn sets(&self, register: Register) -> Option<&Op> {
        self.ops.iter().find(|op| op.target == Target::Register(register))
    }
}

fn encode_id(id: OpId) -> legacy::OpId {
    legacy::OpId(id.counter, id.actor.to_be_bytes().into())
}

fn encode_op(op: &Op) -> legacy::Op {
    let key = match op.target {
        Target::Register(register) => Key::Map(REGISTERS[register as usize].1.into()),
        Target::Element(_, id) | Target::After(_, Some(id)) => Key::Seq(ElementId::Id(encode_id(id))),
        Target::After(_, None) | Target::Other => Key::head(),
    };
    let obj = match op.target {
        Target::Element(list, _) | Target::After(list, _) => {
            ObjectId::Id(encode_id(OpId { counter: list as u64, actor: FIRST_ACTOR }))
        }
        Target::Register(_) | Target::Other => ObjectId::Root,
    };
    legacy::Op {
        action: op.value.as_deref().map_or(OpType::Delete, |text| OpType::Put(text.into())),
        obj,
        key,
        pred: op.replaces.iter().copied().map(encode_id).collect(),
        insert: matches!(op.target, Target::After(..)),
    }
}

fn decode_actor(actor: &ActorId) -> Result<Actor, Damaged> {
    actor.to_bytes().try_into().map(Actor::from_be_bytes).map_err(|_| Damaged("an actor is not 8 bytes long"))
}

fn decode_id(id: &legacy::OpId) -> Result<OpId, Damaged> {
    Ok(OpId { counter: id.0, actor: decode_actor(&id.1)? })
}

fn decode_op(op: &legacy::Op) -> Result<Op, Damaged> {
    let other = Ok(Op { target: Target::Other, value: None, replaces: Vec::new() });
    let value = match &op.action {
        OpType::Put(ScalarValue::Str(text)) => Some(Arc::from(text.as_str())),
        OpType::Delete if !op.insert => None,
        _ => return other,
    };
    let target = match (&op.obj, &op.key) {
        (ObjectId::Root, Key::Map(name)) => match REGISTERS.iter().find(|(_, known)| known == name) {
            Some((register, _)) => Target::Register(*register),
            None => return other,
        },
        (ObjectId::Id(list), Key::Seq(element)) => {
            let list = match decode_id(list)? {
                OpId { counter: 1, actor: FIRST_ACTOR } => List::Properties,
                OpId { counter: 2, actor: FIRST_ACTOR } => List::Lines,
                _ => return other,
            };
            match (op.insert, element.as_opid().map(decode_id).transpose()?) {
                (true, element) => Target::After(list, element),
                (false, Some(element)) => Target::Element(list, element),
                (false, None) => return other,
            }
        }
        _ => return other,
    };
    Ok(Op { target, value, replaces: op.pred.iter().map(decode_id).collect::<Result<_, _>>()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_reads_on_its_own_device_as_it_does_on_any_other() {
        let [early, tied, late] = [(4, 1 << 40), (9, 2), (9, 1 << 8)].map(|(counter, actor)| OpId { counter, actor });
        let op = Op { target: Target::Element(List::Lines, early), value: None, replaces: vec![late, early, tied] };
        let author = Author { device: DeviceTag::default(), time: 1, actor: 7 };
        let made = Change::new(vec![ChangeId([2; 32]), ChangeId([1; 32])], 10, author, Meta::default(), vec![op]);
        let read = Change::decode(&made.bytes).unwrap();
        assert_eq!((made.parents, made.ops), (read.parents, read.ops));
    }
}
