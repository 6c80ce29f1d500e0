//! A place in a note where two devices disagree: how it is found again in a later text, and how it is decided. Pure.

mod choosing;
mod counting;
mod finding;
mod following;
mod hiding;
mod side_by_side;

use serde::{Deserialize, Serialize};

pub use finding::Finder;
pub use following::Transition;
pub use hiding::with_hidden_words_tagged;
pub use side_by_side::side_by_side;

/// The order is part of each conflict's id, so a new kind goes last, just before `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ConflictKind {
    /// One line or passage changed two ways. The file shows both.
    Line,
    /// One frontmatter key set two ways. The file shows the first.
    Property,
    /// Deleted on one device and edited on another. The edit stays.
    #[serde(alias = "stranded")]
    Deleted,
    /// A file that does not merge was replaced on two devices. Both are kept.
    File,
    /// Two files want one name.
    Name,
    /// A save would have dropped text that its author never saw.
    Rescue,
    /// Two copies of a note differed when their devices were paired.
    Join,
    /// A table's columns or a block of data changed two ways. The file shows the first.
    Block,
    /// Two edits merged as text, and change what each other means.
    Meaning,
    /// A save lacked what had arrived a while before. It stands, and what it lacked can be brought back.
    Dropped,
    /// A copy from before a purge holds more than the note. That stays on its device unless it is chosen.
    Withheld,
    /// A kind that a later release records.
    #[serde(other)]
    Other,
}

impl ConflictKind {
    /// Whether the note shows only the first version, so that the others are nowhere but in the conflict.
    pub fn withholds(self) -> bool {
        match self {
            Self::Property | Self::Block => true,
            Self::Line | Self::Deleted | Self::Rescue | Self::Join | Self::Meaning => false,
            Self::File | Self::Name | Self::Dropped | Self::Withheld | Self::Other => false,
        }
    }

    /// Why a text that the user has written in place of the versions may be a slip.
    pub fn doubt_about(self, text: &str) -> Option<&'static str> {
        let is_property = || {
            yaml_rust2::YamlLoader::load_from_str(text).is_ok_and(|read| matches!(&read[..], [one] if one.is_hash()))
        };
        match () {
            () if text.trim().is_empty() => Some("the box is empty, so every version would be deleted"),
            () if self == Self::Property && !is_property() => Some(
                "this is not valid YAML of the form `key: value`, so Obsidian would not read the note's properties",
            ),
            () => None,
        }
    }

    /// Whether the versions are two wordings of one place, so that the user may write a third.
    pub fn may_be_rewritten(self) -> bool {
        match self {
            Self::Line | Self::Property | Self::Block => true,
            Self::Deleted | Self::Rescue | Self::Join | Self::Meaning => false,
            Self::File | Self::Name | Self::Dropped | Self::Withheld | Self::Other => false,
        }
    }
}

/// Changes store this as JSON. `By` names an author: a side while three texts are merged, and a change afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict<By> {
    pub kind: ConflictKind,
    /// The lines of the note that are in dispute. Choosing a version puts it in their place.
    pub shown: Vec<String>,
    /// The nearest line above them that is not blank, which tells equal lines apart.
    pub above: Option<String>,
    /// How many places that look the same, with the same line above, come before this one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeat: usize,
    /// Tells apart two conflicts that have the same versions, as when one template line is disputed on two days.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub serial: usize,
    /// What the place read before both edits, if that is known.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub was: String,
    pub versions: Vec<Answer<By>>,
}

/// One way to decide a conflict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer<By> {
    pub by: By,
    /// Empty for a deletion.
    pub text: String,
    /// The heading or bullet that its author put it under, if that is what the versions differ in.
    pub under: Option<String>,
    /// The path of the note that this answer takes the edit to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carries_to: Option<String>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl<By> Answer<By> {
    pub fn new(by: By, text: impl Into<String>) -> Self {
        Self { by, text: text.into(), under: None, carries_to: None }
    }

    /// As `brain conflicts` shows it.
    pub fn listed_text(&self) -> String {
        self.under.as_ref().map_or_else(|| self.text.clone(), |under| format!("{under}\n{}", self.text))
    }
}

impl<By> Conflict<By> {
    pub fn new(kind: ConflictKind, shown: &str, versions: impl IntoIterator<Item = (By, String)>) -> Self {
        Self {
            kind,
            shown: shown.lines().map(str::to_owned).collect(),
            above: None,
            repeat: 0,
            serial: 0,
            was: String::new(),
            versions: versions.into_iter().map(|(by, text)| Answer::new(by, text)).collect(),
        }
    }

    /// Whether the edit that stays against a deletion has changed no line, and only added some.
    pub fn only_adds(&self) -> bool {
        let edited = || self.versions.first().map_or("", |answer| &answer.text).lines();
        self.kind == ConflictKind::Deleted && self.was.lines().all(|old| edited().any(|line| line == old))
    }

    /// The same conflict, with its authors named in another way.
    pub fn credited<To>(self, author: impl Fn(&Self, &Answer<By>) -> To) -> Conflict<To> {
        let authors = Vec::from_iter(self.versions.iter().map(|answer| author(&self, answer)));
        let Self { kind, shown, above, repeat, serial, was, versions } = self;
        let credit = |(Answer { text, under, carries_to, .. }, by)| Answer { by, text, under, carries_to };
        let versions = versions.into_iter().zip(authors).map(credit).collect();
        Conflict { kind, shown, above, repeat, serial, was, versions }
    }
}
