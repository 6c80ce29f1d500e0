//! A note as its authors think of it: what it says, apart from the shape that it is written in.

use std::collections::BTreeMap;

/// Names a block, sentence, row or column.
pub type Id = usize;

#[derive(Clone, Debug)]
pub struct Sentence {
    pub id: Id,
    pub words: Vec<String>,
    /// The bullets under it, in an outline.
    pub children: Vec<Sentence>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Line,
    /// With this many words a line.
    Wrapped(usize),
    Paragraphs,
    Callout,
    Bullets(char),
    Numbers,
}

#[derive(Clone, Debug)]
pub enum Content {
    Prose(Vec<Sentence>),
    Outline(Vec<Sentence>),
    /// Row 0 is the header.
    Table {
        rows: Vec<Id>,
        columns: Vec<Id>,
        cells: BTreeMap<(Id, Id), String>,
    },
    Json(BTreeMap<String, String>),
}

#[derive(Clone, Debug)]
pub struct Block {
    pub id: Id,
    pub heading: String,
    pub content: Content,
    /// A table is padded, and JSON indented, in any shape but `Line`.
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Deed {
    Reword {
        sentence: Id,
        words: Vec<String>,
    },
    Reshape {
        block: Id,
        shape: Shape,
    },
    /// Takes a sentence or an item from where it is, if it is anywhere, and puts it at a place in a block.
    Put {
        sentence: Sentence,
        block: Id,
        at: usize,
    },
    Delete {
        sentence: Id,
    },
    AddChild {
        parent: Id,
        child: Sentence,
    },
    MoveBlock {
        block: Id,
        to: usize,
    },
    /// Writes cells of a table, and gives it these rows or columns.
    Tabulate {
        block: Id,
        rows: Option<Vec<Id>>,
        columns: Option<Vec<Id>>,
        cells: Vec<((Id, Id), String)>,
    },
    Set {
        block: Id,
        key: String,
        value: String,
    },
}

#[derive(Clone, Default)]
pub struct Note(pub Vec<Block>);

pub fn is_han(word: &str) -> bool {
    word.starts_with(|c| ('\u{4e00}'..='\u{9fff}').contains(&c))
}

impl Sentence {
    /// Each word with what follows it.
    fn pieces(&self) -> Vec<String> {
        let (gap, stop) = if is_han(&self.words[0]) { ("", "。") } else { (" ", ". ") };
        let ends = (1..=self.words.len()).map(|count| if count == self.words.len() { stop } else { gap });
        self.words.iter().zip(ends).map(|(word, end)| [word, end].concat()).collect()
    }

    fn text(&self) -> String {
        self.pieces().concat().trim_end().to_owned()
    }
}

impl Block {
    pub fn sentences(&self) -> &[Sentence] {
        if let Content::Prose(all) | Content::Outline(all) = &self.content { all } else { &[] }
    }

    fn sentences_mut(&mut self) -> Option<&mut Vec<Sentence>> {
        if let Content::Prose(all) | Content::Outline(all) = &mut self.content { Some(all) } else { None }
    }

    pub fn text(&self) -> String {
        format!("## {}\n\n{}\n\n", self.heading, self.lines().join("\n"))
    }

    fn lines(&self) -> Vec<String> {
        let (sentences, is_plain) = (self.sentences(), self.shape == Shape::Line);
        let pieces: Vec<String> = sentences.iter().flat_map(Sentence::pieces).collect();
        let line = |pieces: &[String]| pieces.concat().trim_end().to_owned();
        let item = |(sentence, number): (&Sentence, usize)| {
            let (own, under) = match self.shape {
                Shape::Bullets(bullet) => (bullet.to_string(), bullet),
                _ => (format!("{number}."), '-'),
            };
            let children = sentence.children.iter().map(|child| format!("\t{under} {}", child.text()));
            [format!("{own} {}", sentence.text())].into_iter().chain(children).collect::<Vec<_>>()
        };
        match (&self.content, self.shape) {
            (Content::Json(fields), _) => {
                let json = if is_plain { serde_json::to_string(fields) } else { serde_json::to_string_pretty(fields) };
                vec!["```json".into(), json.unwrap(), "```".into()]
            }
            (Content::Table { rows, columns, cells }, _) => {
                let cell = |row: Id, column: Id| cells.get(&(row, column)).map_or("", String::as_str);
                let width =
                    |column: Id| rows.iter().map(|&row| cell(row, column).chars().count()).max().filter(|_| !is_plain);
                let line = |says: &dyn Fn(Id, usize) -> String| {
                    columns.iter().map(|&it| format!("| {} ", says(it, width(it).unwrap_or(0)))).collect::<String>()
                        + "|"
                };
                let mut lines =
                    Vec::from_iter(rows.iter().map(|&row| line(&|it, width| format!("{:width$}", cell(row, it)))));
                lines.insert(1, line(&|_, width| "-".repeat(width.max(3))));
                lines
            }
            (_, Shape::Line) => vec![line(&pieces)],
            (_, Shape::Wrapped(words)) => pieces.chunks(words).map(line).collect(),
            (_, Shape::Paragraphs) => vec![Vec::from_iter(sentences.iter().map(Sentence::text)).join("\n\n")],
            (_, Shape::Callout) => vec!["> [!note]".into(), format!("> {}", line(&pieces))],
            (_, Shape::Bullets(_) | Shape::Numbers) => sentences.iter().zip(1..).flat_map(item).collect(),
        }
    }
}

impl Note {
    pub fn text(&self) -> String {
        format!("# Title\n\n{}## End\n", self.0.iter().map(Block::text).collect::<String>())
    }

    pub fn sentences(&self) -> impl Iterator<Item = &Sentence> {
        self.0.iter().flat_map(Block::sentences).flat_map(|sentence| [sentence].into_iter().chain(&sentence.children))
    }

    fn block(&mut self, id: Id) -> &mut Block {
        self.0.iter_mut().find(|block| block.id == id).unwrap()
    }

    fn edit(&mut self, id: Id, edit: impl Fn(&mut Sentence)) {
        for sentence in self.0.iter_mut().filter_map(Block::sentences_mut).flatten() {
            sentence.children.iter_mut().filter(|child| child.id == id).for_each(&edit);
            Some(sentence).into_iter().filter(|it| it.id == id).for_each(&edit);
        }
    }

    fn take(&mut self, id: Id) -> Option<Sentence> {
        let mut lists = self.0.iter_mut().filter_map(Block::sentences_mut);
        lists.find_map(|list| Some(list.remove(list.iter().position(|sentence| sentence.id == id)?)))
    }

    pub fn apply(&mut self, deed: &Deed) {
        match deed.clone() {
            Deed::Reword { sentence, words } => self.edit(sentence, |it| it.words.clone_from(&words)),
            Deed::Reshape { block, shape } => self.block(block).shape = shape,
            Deed::Put { sentence, block, at } => {
                let sentence = self.take(sentence.id).unwrap_or(sentence);
                let list = self.block(block).sentences_mut().unwrap();
                list.insert(at.min(list.len()), sentence);
            }
            Deed::Delete { sentence } => drop(self.take(sentence)),
            Deed::AddChild { parent, child } => self.edit(parent, |it| it.children.push(child.clone())),
            Deed::MoveBlock { block, to } => {
                let block = self.0.remove(self.0.iter().position(|it| it.id == block).unwrap());
                self.0.insert(to, block);
            }
            Deed::Tabulate { block, rows: new_rows, columns: new_columns, cells: written } => {
                let Content::Table { rows, columns, cells } = &mut self.block(block).content else { unreachable!() };
                (*rows, *columns) = (new_rows.unwrap_or(rows.clone()), new_columns.unwrap_or(columns.clone()));
                cells.extend(written);
            }
            Deed::Set { block, key, value } => {
                let Content::Json(fields) = &mut self.block(block).content else { unreachable!() };
                fields.insert(key, value);
            }
        }
    }
}
