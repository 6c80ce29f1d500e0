//! How alike two texts are, and every threshold for that. A likeness runs from 0 to 100.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::markdown::split_marker;
use super::script::is_han;

const HALF_THE_WORDS: usize = 50;
const FOUR_WORDS_IN_FIVE: usize = 80;

/// From here on a save stores a line as a new value of an old one. That is part of the stored format.
pub const SAME_LINE_IN_WEAVE: usize = 40;
/// From here on `blame` takes a side's line to have gone into a merged one.
pub const PART_OF_MERGED_LINE: usize = 30;
/// From here on a new file is taken for an old one: by itself, with the same name, and with the same file id.
pub const SAME_NOTE: usize = 60;
pub const SAME_NOTE_BY_NAME: usize = 50;
pub const SAME_NOTE_BY_ID: usize = 20;

/// The words of a text in no order, for telling how alike two texts are. Each Han character counts as one.
#[derive(PartialEq, Eq, Hash)]
pub struct Bag(Vec<u64>);

impl Bag {
    pub fn of(text: &str) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let mut words = Vec::new();
        for word in split_marker(text).1.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            words.extend(word.split_inclusive(is_han).map(|piece| hasher.hash_one(piece)));
        }
        words.sort_unstable();
        Self(words)
    }

    fn copies(&self, word: u64) -> usize {
        self.0.partition_point(|it| *it <= word) - self.0.partition_point(|it| *it < word)
    }

    fn shared(&self, other: &Self) -> usize {
        // Each line of a note may be compared with the whole of it.
        if other.0.len() > 32 * self.0.len() {
            return self.0.chunk_by(PartialEq::eq).map(|same| same.len().min(other.copies(same[0]))).sum();
        }
        let (mut here, mut there, mut shared) = (0, 0, 0);
        while let (Some(one), Some(another)) = (self.0.get(here), other.0.get(there)) {
            shared += usize::from(one == another);
            here += usize::from(one <= another);
            there += usize::from(another <= one);
        }
        shared
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// How many of these words `other` lacks.
    pub fn missing_from(&self, other: &Self) -> usize {
        self.0.len() - self.shared(other)
    }

    /// The words that `other` lacks. It takes little time however large `other` is.
    pub fn without(&self, other: &Self) -> Self {
        let surplus = self.0.chunk_by(PartialEq::eq).flat_map(|same| same.iter().skip(other.copies(same[0])));
        Self(surplus.copied().collect())
    }

    /// However often each stands.
    pub fn has_only_words_of(&self, other: &Self) -> bool {
        self.0.iter().all(|word| other.0.binary_search(word).is_ok())
    }

    /// Without headings, which notes made from one template share, unless there is nothing else.
    pub fn of_note(text: &str) -> Self {
        let bag = Self::of(&text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"));
        if bag.0.is_empty() { Self::of(text) } else { bag }
    }

    /// From 0 for nothing in common to 100 for the same words.
    pub fn likeness(&self, other: &Self) -> usize {
        200 * self.shared(other) / (self.0.len() + other.0.len()).max(1)
    }

    /// Whether two lines may be forms of one.
    pub fn resembles(&self, other: &Self) -> bool {
        self.likeness(other) >= HALF_THE_WORDS
    }

    /// Whether one line is a light edit of the other, or else is easily taken for one.
    pub fn nearly_equals(&self, other: &Self) -> bool {
        self.likeness(other) >= FOUR_WORDS_IN_FIVE
    }

    /// Whether `new` reads as an edit of this text and not as another text.
    pub fn survives_in(&self, new: &Self) -> bool {
        self.shared(new) * 2 >= self.0.len()
    }
}
