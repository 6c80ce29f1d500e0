//! How near in meaning each chunk of the vault is to one query.

use std::collections::HashMap;
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::Result;
use brain_encoder::{Vector, Workload};

use super::{chunks, files, vector_file};
use crate::deadline::within;
use crate::embedder::Model;
use crate::home::Home;
use crate::memory::language::script::{Script, size_of_letter};
use crate::memory::markdown::outline::Outline;
use crate::memory::searching::index::{IndexSnapshot, IndexedNote};
use crate::memory::searching::passages::Near;

/// Of a long prompt the model reads this much from each end, by [`size_of_letter`]. Its time grows with each token.
const EDGE: usize = 120;
const MOST_TOKENS: usize = 64;
/// A search with a deadline gives the model this much longer, which only a cold disk needs.
const GRACE: Duration = Duration::from_millis(500);
/// A script's mean is taken as if it had this many more chunks, all ordinary ones. Else its only chunk could never stand out.
const ORDINARY_CHUNKS: f32 = 10.0;

struct Scored {
    chunk: u64,
    script: Script,
    closeness: f32,
}

pub struct Nearness {
    /// By the key of the note's path. An edited note has the chunks of its older versions too, until they are dropped.
    by_note: HashMap<u64, Vec<Scored>>,
    /// By script: how much nearer its chunks are than all chunks, on average.
    favour: [f32; Script::ALL.len()],
}

impl Nearness {
    /// None if there is no model, no vector yet or no time. Keywords then answer alone, and `brain doctor` says why.
    pub fn to(question: &str, home: &Home, snapshot: &IndexSnapshot) -> Option<Self> {
        let model = Model::ready(home)?;
        let file = File::open(files::of_chunks(home, &model)).ok()?;
        let (home, question) = (home.clone(), ends_of(question));
        let measure = move || Self::measure(&question, &home, &model, &file);
        let measured = match snapshot.deadline {
            Some(deadline) => within(deadline.saturating_duration_since(Instant::now()) + GRACE, measure),
            None => measure(),
        };
        measured.ok().filter(|nearness| !nearness.by_note.is_empty())
    }

    fn measure(question: &str, home: &Home, model: &Model, file: &File) -> Result<Self> {
        let question = Vector::new(&model.open(home, Workload::OneText)?.encode(&[question], MOST_TOKENS)?[0]);
        let mut by_note: HashMap<u64, Vec<Scored>> = HashMap::new();
        let (mut sums, mut counts) = ([0.0; Script::ALL.len()], [0.0; Script::ALL.len()]);
        vector_file::scan(file, model.width, |record| {
            let Some(label) = record.label() else { return };
            let closeness = model.closeness(question.cosine(record.vector()));
            sums[label.script as usize] += closeness;
            counts[label.script as usize] += 1.0;
            let scored = Scored { chunk: label.chunk, script: label.script, closeness };
            by_note.entry(label.note.path).or_default().push(scored);
        })?;
        let mean = sums.iter().sum::<f32>() / counts.iter().sum::<f32>();
        let favour = std::array::from_fn(|at| (sums[at] - mean * counts[at]) / (counts[at] + ORDINARY_CHUNKS));
        Ok(Self { by_note, favour })
    }

    /// The places of the notes that have vectors, nearest first.
    pub fn order(&self, notes: &[IndexedNote]) -> Vec<usize> {
        let best = |note: &IndexedNote| self.scored(note).iter().map(|scored| self.fair(scored)).reduce(f32::max);
        let mut order: Vec<_> = notes.iter().zip(0..).filter_map(|(note, place)| Some((best(note)?, place))).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        order.into_iter().map(|(_, place)| place).collect()
    }

    /// Those chunks of the note's present text that have a vector.
    pub fn within(&self, note: &IndexedNote, outline: &Outline) -> Vec<Near> {
        let scored: HashMap<u64, &Scored> = self.scored(note).iter().map(|scored| (scored.chunk, scored)).collect();
        if scored.is_empty() {
            return Vec::new();
        }
        let near = chunks::of(&note.path, outline, note.kind).into_iter().filter_map(|chunk| {
            let scored = scored.get(&chunks::key(&chunk.text))?;
            Some(Near {
                blocks: chunk.blocks,
                script: scored.script,
                closeness: scored.closeness,
                fair: self.fair(scored),
            })
        });
        near.collect()
    }

    fn scored(&self, note: &IndexedNote) -> &[Scored] {
        self.by_note
            .get(&files::version_of(note).path)
            .filter(|_| files::needs_vectors(note))
            .map_or(&[], Vec::as_slice)
    }

    fn fair(&self, scored: &Scored) -> f32 {
        scored.closeness - self.favour[scored.script as usize]
    }
}

/// The request stands before or after what was pasted.
fn ends_of(text: &str) -> String {
    fn past_edge(mut chars: impl Iterator<Item = (usize, char)>) -> Option<usize> {
        let mut size = 0;
        chars.find_map(|(at, c)| {
            size += size_of_letter(c);
            (size > EDGE).then_some(at)
        })
    }
    match (past_edge(text.char_indices()), past_edge(text.char_indices().rev())) {
        (Some(head), Some(tail)) if head < tail => format!("{}\n{}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}
