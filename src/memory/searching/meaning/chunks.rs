//! The stretches of a note that each get a vector. They depend on the note's name and text alone.

use std::ops::Range;

use crate::memory::language::script::size;
use crate::memory::markdown::links::title;
use crate::memory::markdown::outline::{Block, Outline};
use crate::memory::searching::passages;
use crate::memory::settings::Kind;
use crate::memory::state::digest;
use crate::note::NotePath;

/// By [`size`]. A longer chunk blurs its subjects together, and a shorter one loses its context.
const LARGEST: usize = 700;
/// From half of that on, one block in this many ends its chunk, by its own hash. So an inserted paragraph moves the
/// next few cuts and not all later ones.
const CUT_ONE_IN: u64 = 4;
/// What a chunk has of its note's name and its heading, in bytes.
const LONGEST_CONTEXT: usize = 200;

pub struct Chunk {
    /// Places among the note's blocks. For a captured session they are the whole turn.
    pub blocks: Range<usize>,
    pub text: String,
}

/// What a vector is filed under, so that a text is embedded once wherever it stands.
pub fn key(text: &str) -> u64 {
    u64::from_le_bytes(digest(text.as_bytes()))
}

/// Never none: a note with no text has its name and its properties.
pub fn of(path: &NotePath, outline: &Outline, kind: Kind) -> Vec<Chunk> {
    let blocks = outline.blocks();
    let texts: Vec<String> =
        (0..blocks.len()).map(|block| plain_text(outline, &blocks, block, kind == Kind::Captured)).collect();
    let name = title(path.as_str());
    let mut chunks = Vec::new();
    for section in sections(&blocks) {
        let heading = blocks[section.start].under;
        if kind == Kind::Captured {
            let turn = heading.unwrap_or(section.start)..section.end;
            // A new question is often nearer to the old one than to the old one with its answer.
            let prompt = section.clone().find(|&block| !texts[block].is_empty()).map(|block| block..block + 1);
            let mut stretches: Vec<_> = prompt.into_iter().chain(stretches(&texts, section)).collect();
            stretches.dedup();
            chunks.extend(stretches.into_iter().map(|at| Chunk { blocks: turn.clone(), text: joined(&texts[at]) }));
        } else {
            let heading = heading.map(|heading| texts[heading].as_str()).filter(|heading| *heading != name);
            let context = [name].into_iter().chain(heading).collect::<Vec<_>>().join(": ");
            let context = &context[..context.floor_char_boundary(LONGEST_CONTEXT)];
            let chunk =
                |at: Range<usize>| Chunk { text: format!("{context}\n{}", joined(&texts[at.clone()])), blocks: at };
            chunks.extend(stretches(&texts, section).into_iter().map(chunk));
        }
    }
    if chunks.is_empty() {
        let lines = [name].into_iter().chain(texts.iter().map(String::as_str)).chain(outline.all_values());
        chunks.push(Chunk { blocks: 0..blocks.len(), text: lines.collect::<Vec<_>>().join("\n") });
    }
    chunks
}

/// Each run of blocks that are no headings.
fn sections(blocks: &[Block]) -> Vec<Range<usize>> {
    let mut start = 0;
    let runs = blocks.chunk_by(|one, next| one.level == 0 && next.level == 0).filter_map(|run| {
        start += run.len();
        (run[0].level == 0).then(|| start - run.len()..start)
    });
    runs.collect()
}

/// A section in stretches that each have text and fit a chunk.
fn stretches(texts: &[String], section: Range<usize>) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    // The size of the last stretch, while it may still grow.
    let mut growing = None;
    for block in section.filter(|&block| !texts[block].is_empty()) {
        let own = size(&texts[block]);
        let held = growing.filter(|held| held + own <= LARGEST);
        match (held, stretches.last_mut()) {
            (Some(_), Some(last)) => last.end = block + 1,
            _ => stretches.push(block..block + 1),
        }
        let is_cut = |held: &usize| *held >= LARGEST / 2 && key(&texts[block]).is_multiple_of(CUT_ONE_IN);
        growing = Some(held.unwrap_or(0) + own).filter(|held| !is_cut(held));
    }
    stretches
}

/// A block as it would be quoted, less the marks of headings and quotations, and the labels of a captured turn.
fn plain_text(outline: &Outline, blocks: &[Block], block: usize, is_captured: bool) -> String {
    let shown = passages::join(&passages::parts(outline, blocks, [block], |_| true));
    let is_label = |line: &str| is_captured && line.starts_with("**") && line.ends_with("**");
    let lines = shown.lines().filter(|line| !is_label(line));
    joined(lines.map(|line| line.trim_start_matches(['#', '>', ' ']).trim_end()))
}

fn joined(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines = lines.into_iter().filter(|line| !line.as_ref().is_empty());
    lines.map(|line| line.as_ref().to_owned()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(note: &str, kind: Kind) -> Vec<String> {
        of(&NotePath::new("Work/Shop.md").unwrap(), &Outline::of(note), kind)
            .into_iter()
            .map(|chunk| chunk.text)
            .collect()
    }

    #[test]
    fn a_chunk_has_its_context_and_no_superseded_fact() {
        let note = "# Shop\n\nSells tea.\n\n## Hours\n\n- ~~Opens at nine.~~\n- Opens at ten.\n";
        assert_eq!(texts(note, Kind::Note), ["Shop\nSells tea.", "Shop: Hours\n- Opens at ten."]);
        assert_eq!(texts("---\nowner: Ann\n---\n", Kind::Note), ["Shop\nAnn"]);
        let session = "# Why\n\n## 2026-03-01 10:00 Why\n\n**Asked**\n\n> Why?\n\n**Answered**\n\n> Because.\n";
        assert_eq!(texts(session, Kind::Captured), ["Why?", "Why?\nBecause."]);
    }

    #[test]
    fn a_paragraph_put_before_a_long_log_changes_few_chunks() {
        let log: String = (100..500)
            .map(|day| format!("On day {day} the kiln was fired, and the glaze came out well.\n\n"))
            .collect();
        let (before, after) = (texts(&log, Kind::Note), texts(&format!("{}\n\n{log}", "New. ".repeat(40)), Kind::Note));
        let changed = after.iter().filter(|chunk| !before.contains(chunk)).count();
        assert!(before.len() > 30 && changed <= 5, "{changed} of {}", before.len());
    }
}
