//! Makes up notes, and what people do to them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::model::{Block, Content, Deed, Id, Note, Sentence, Shape, is_han};

/// Words that stand all over a note, as in real text. Every other word is written once.
pub const COMMON: [&str; 8] = ["the", "and", "of", "и", "на", "的", "了", "是"];

/// The lines of a template, which stand word for word in several sections of a note.
pub const FORM: [&str; 3] =
    ["water all plants before noon each day", "call home after work each day", "read ten pages before bed each night"];

/// What a deed decides. Deeds of different devices that decide different things have one right merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Matter {
    /// A sentence's words.
    Words(Id),
    /// A block's shape and which sentences or rows it has.
    Shape(Id),
    Children(Id),
    Columns(Id),
    Cell(Id, Id),
    Order,
}

pub struct Act {
    pub deed: Deed,
    pub decides: Vec<Matter>,
    /// The blocks whose lines it changes.
    pub blocks: Vec<Id>,
}

pub struct Writer {
    pub rng: Rng,
    ids: usize,
}

impl Writer {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), ids: 0 }
    }

    fn id(&mut self) -> Id {
        self.ids += 1;
        self.ids
    }

    pub fn word(&mut self, in_han: bool) -> String {
        let id = self.id();
        if in_han {
            return char::from_u32(0x4f00 + id as u32).unwrap().to_string();
        }
        let letters = [id / 400, id / 20 % 20, id % 20].map(|digit| char::from(b"abcdefghijklmnoprstu"[digit]));
        [if id.is_multiple_of(3) { 'щ' } else { 'q' }].into_iter().chain(letters).collect()
    }

    fn any_word(&mut self, in_han: bool) -> String {
        let common =
            self.rng.choice(COMMON.into_iter().filter(|word| is_han(word) == in_han).collect::<Vec<_>>()).unwrap();
        if self.rng.u8(..4) == 0 { common.into() } else { self.word(in_han) }
    }

    fn sentence(&mut self, in_han: bool) -> Sentence {
        let mut words = Vec::from_iter((0..self.rng.usize(6..10)).map(|_| self.any_word(in_han)));
        words.insert(self.rng.usize(..3), self.word(in_han));
        Sentence { id: self.id(), words, children: Vec::new() }
    }

    fn shape(&mut self, content: &Content) -> Shape {
        let lists = [Shape::Bullets('-'), Shape::Bullets('*'), Shape::Numbers];
        let prose = [Shape::Line, Shape::Wrapped(self.rng.usize(5..12)), Shape::Paragraphs, Shape::Callout];
        match content {
            Content::Prose(_) => self.rng.choice([&prose[..], &lists].concat()),
            Content::Outline(_) => self.rng.choice(lists),
            Content::Table { .. } | Content::Json(_) => self.rng.choice([Shape::Line, Shape::Paragraphs]),
        }
        .unwrap()
    }

    pub fn note(&mut self) -> Note {
        let in_han = self.rng.u8(..4) == 0;
        let mut blocks = Vec::from_iter((0..self.rng.usize(1..5)).map(|_| self.block(in_han)));
        if self.rng.u8(..4) == 0 {
            blocks.truncate(2);
            blocks.extend([self.form(), self.form()]);
        }
        Note(blocks)
    }

    fn form(&mut self) -> Block {
        let item = |line: &str| Sentence {
            id: self.id(),
            words: line.split(' ').map(str::to_owned).collect(),
            children: Vec::new(),
        };
        let content = Content::Outline(FORM.map(item).into());
        Block { id: self.id(), heading: self.word(false), shape: self.shape(&content), content }
    }

    fn block(&mut self, in_han: bool) -> Block {
        let mut sentences = Vec::from_iter((0..self.rng.usize(2..5)).map(|_| self.sentence(in_han)));
        let content = match self.rng.u8(..8) {
            0..4 => Content::Prose(sentences),
            4 | 5 => {
                sentences[0].children.push(self.sentence(in_han));
                Content::Outline(sentences)
            }
            6 => {
                let [rows, columns] = [4, 3].map(|count| Vec::from_iter((0..count).map(|_| self.id())));
                Content::Table { cells: self.cells(&rows, &columns).into_iter().collect(), rows, columns }
            }
            _ => Content::Json(BTreeMap::from_iter((0..3).map(|key| (format!("key{key}"), self.word(false))))),
        };
        Block { id: self.id(), heading: self.word(false), shape: self.shape(&content), content }
    }

    fn cells(&mut self, rows: &[Id], columns: &[Id]) -> Vec<((Id, Id), String)> {
        let places = rows.iter().flat_map(|&row| columns.iter().map(move |&column| (row, column)));
        places
            .map(|place| (place, Vec::from_iter((0..self.rng.usize(1..3)).map(|_| self.word(false))).join(" ")))
            .collect()
    }

    pub fn act(&mut self, note: &Note) -> Option<Act> {
        let block = self.rng.choice(&note.0)?;
        let (id, mut blocks) = (block.id, vec![block.id]);
        let (deed, decides) = match (self.rng.u8(..12), &block.content) {
            (0, _) => {
                blocks.clear();
                (Deed::MoveBlock { block: id, to: self.rng.usize(..note.0.len()) }, vec![Matter::Order])
            }
            (1..4, content) => (Deed::Reshape { block: id, shape: self.shape(content) }, vec![Matter::Shape(id)]),
            (_, Content::Json(_)) => {
                let key = self.rng.usize(..5);
                (
                    Deed::Set { block: id, key: format!("key{key}"), value: self.word(false) },
                    vec![Matter::Cell(id, key)],
                )
            }
            (_, Content::Table { rows, columns, .. }) => self.change_table(id, rows.clone(), columns.clone())?,
            (4..8, _) => {
                let sentence = self.rng.choice(block.sentences())?;
                let sentence = self.rng.choice(&sentence.children).filter(|_| self.rng.bool()).unwrap_or(sentence);
                (
                    Deed::Reword { sentence: sentence.id, words: self.reworded(sentence) },
                    vec![Matter::Words(sentence.id)],
                )
            }
            (choice, content) => {
                let sentence = self.rng.choice(block.sentences()).filter(|_| block.sentences().len() > 1)?.clone();
                let (is_outline, new) =
                    (matches!(content, Content::Outline(_)), self.sentence(is_han(&sentence.words[0])));
                let is_alike = |it: &&Block| !is_outline && matches!(it.content, Content::Prose(_));
                let target = self.rng.choice(Vec::from_iter(note.0.iter().filter(is_alike))).unwrap_or(block);
                let at = self.rng.usize(..=target.sentences().len());
                match choice {
                    8 => {
                        let family = [&sentence].into_iter().chain(&sentence.children).map(|it| Matter::Words(it.id));
                        let decides = family.chain([Matter::Shape(id), Matter::Children(sentence.id)]).collect();
                        (Deed::Delete { sentence: sentence.id }, decides)
                    }
                    9 if is_outline => (Deed::Put { sentence: new, block: id, at }, vec![Matter::Shape(id)]),
                    10 if is_outline => {
                        (Deed::AddChild { parent: sentence.id, child: new }, vec![Matter::Children(sentence.id)])
                    }
                    _ => {
                        blocks.push(target.id);
                        (
                            Deed::Put { sentence, block: target.id, at },
                            vec![Matter::Shape(id), Matter::Shape(target.id)],
                        )
                    }
                }
            }
        };
        Some(Act { deed, decides, blocks })
    }

    /// With a word replaced, added or deleted, anywhere in it.
    fn reworded(&mut self, sentence: &Sentence) -> Vec<String> {
        let mut words = sentence.words.clone();
        let (at, word) = (self.rng.usize(..words.len()), self.any_word(is_han(&words[0])));
        match self.rng.u8(..3) {
            0 if words.len() > 6 => drop(words.remove(at)),
            1 => words.insert(at, word),
            _ => words[at] = word,
        }
        words
    }

    fn change_table(&mut self, block: Id, mut rows: Vec<Id>, mut columns: Vec<Id>) -> Option<(Deed, Vec<Matter>)> {
        let (row, column, new) = (self.rng.usize(1..rows.len()), self.rng.usize(..columns.len()), self.id());
        let (rows, columns, cells, decides) = match self.rng.u8(..7) {
            0 => {
                rows.insert(row + 1, new);
                (Some(rows), None, self.cells(&[new], &columns), vec![Matter::Shape(block)])
            }
            1 => {
                columns.insert(column + 1, new);
                (None, Some(columns), self.cells(&rows, &[new]), vec![Matter::Columns(block)])
            }
            2 => {
                columns.swap(0, column);
                (None, Some(columns), Vec::new(), vec![Matter::Columns(block)])
            }
            3 => {
                let gone = (rows.len() > 2).then(|| rows.remove(row))?;
                let cells = columns.iter().map(|&column| Matter::Cell(gone, column));
                (Some(rows), None, Vec::new(), cells.chain([Matter::Shape(block), Matter::Columns(block)]).collect())
            }
            _ => (
                None,
                None,
                self.cells(&[rows[row]], &[columns[column]]),
                vec![Matter::Cell(rows[row], columns[column])],
            ),
        };
        Some((Deed::Tabulate { block, rows, columns, cells }, decides))
    }
}
