//! A conflict that is known by its text, since it is no one line of the weave.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::merge::markdown::{heading_level, is_blank, without_number};
use super::{ChangeId, Hash, plain_lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DisputeKind {
    Line,
    Property,
    /// The first version is an edit, and the second its deletion.
    Deleted,
    /// The first version is a new line, and the second the deletion of the block that it was added to.
    Stranded,
    /// A table's columns or a block of data, of which only the first version shows.
    Block,
    /// Edits that merged as text, and that change what each other means.
    Meaning,
}

impl DisputeKind {
    pub fn withholds(self) -> bool {
        matches!(self, Self::Property | Self::Block)
    }
}

/// `By` names an author: while two texts are being merged, 0 for the earlier and 1 for the later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Doubt<By = ChangeId> {
    pub kind: DisputeKind,
    /// The lines of the note that are in doubt. Choosing a version puts it in their place.
    pub shown: Vec<String>,
    /// The nearest line above them that is not blank, which tells equal lines apart.
    pub above: Option<String>,
    pub versions: Vec<Claim<By>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim<By> {
    pub by: By,
    pub text: String,
    /// The heading that its author put it under, if that is what the versions differ in.
    pub under: Option<String>,
}

impl<By> Doubt<By> {
    pub fn new(kind: DisputeKind, shown: &str, versions: impl IntoIterator<Item = (By, String)>) -> Self {
        let versions = versions.into_iter().map(|(by, text)| Claim { by, text, under: None }).collect();
        Self { kind, shown: shown.split('\n').map(str::to_owned).collect(), above: None, versions }
    }

    /// What `brain conflicts` shows of it.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().flat_map(|claim| claim.text.lines())
    }

    /// Whether one of its versions is not in the note.
    pub fn withholds(&self) -> bool {
        self.kind.withholds()
    }

    pub fn credited<To>(self, author: impl Fn(&Claim<By>) -> To) -> Doubt<To> {
        let versions = self.versions.into_iter().map(|it| Claim { by: author(&it), text: it.text, under: it.under });
        Doubt { kind: self.kind, shown: self.shown, above: self.above, versions: versions.collect() }
    }
}

impl Doubt {
    pub fn id(&self) -> Hash {
        let mut hasher = blake3::Hasher::new();
        for claim in &self.versions {
            hasher.update(&claim.by.0).update(claim.text.as_bytes());
        }
        hasher.finalize().into()
    }
}

/// A note's text, in which doubts can be found. Renumbering a list hides none.
pub struct Page<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    places: HashMap<String, Vec<usize>>,
}

impl<'a> Page<'a> {
    pub fn new(text: &'a str) -> Self {
        let (lines, mut places) = (Vec::from_iter(plain_lines(text)), HashMap::<_, Vec<_>>::new());
        lines.iter().enumerate().for_each(|(at, line)| places.entry(without_number(line)).or_default().push(at));
        Self { text, lines, places }
    }

    pub fn has(&self, line: &str) -> bool {
        self.places.contains_key(&without_number(line))
    }

    pub fn shows<By>(&self, doubt: &Doubt<By>) -> bool {
        doubt.shown.iter().all(|line| self.has(line))
    }

    fn places(&self, line: &str) -> &[usize] {
        self.places.get(&without_number(line)).map_or(&[], Vec::as_slice)
    }

    /// Where the lines in doubt stand: together if they do anywhere, else each in the first place after the one before.
    fn find(&self, doubt: &Doubt) -> Vec<Option<usize>> {
        let is_whole = |&start: &usize| {
            doubt.shown.iter().zip(start..).all(|(line, at)| self.places(line).binary_search(&at).is_ok())
        };
        let above = |start: usize| self.lines[..start].iter().rfind(|line| !is_blank(line)).copied();
        let starts = doubt.shown.first().map_or(&[][..], |line| self.places(line)).iter().copied().filter(is_whole);
        if let Some(start) = starts.min_by_key(|&start| above(start) != doubt.above.as_deref()) {
            return (start..start + doubt.shown.len()).map(Some).collect();
        }
        let mut last = None;
        let next_place = |line: &String| {
            let places = if is_blank(line) { &[] } else { self.places(line) };
            let place = places.iter().copied().find(|&at| Some(at) > last).or(places.first().copied());
            last = place.or(last);
            place
        };
        doubt.shown.iter().map(next_place).collect()
    }

    /// The last line that says something in the section under `heading`. What follows `%%` is a plugin's.
    fn section_end(&self, heading: &str) -> Option<usize> {
        let start = *self.places(heading).first()?;
        let within = |&at: &usize| heading_level(self.lines[at]).is_none() && !self.lines[at].starts_with("%%");
        (start + 1..self.lines.len()).take_while(within).filter(|&at| !is_blank(self.lines[at])).last().or(Some(start))
    }

    /// The text with each of these doubts decided for one of its versions.
    pub fn choosing(&self, choices: &[(Doubt, usize)]) -> String {
        let body = self.text.trim_start_matches('\u{feff}');
        let end = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let unended = !body.is_empty() && !body.ends_with('\n');
        let ended = [body, if unended { end } else { "" }].concat();
        let mut lines: Vec<String> = ended.split_inclusive('\n').map(str::to_owned).collect();
        for (doubt, claim) in choices.iter().filter_map(|(doubt, keep)| Some((doubt, doubt.versions.get(*keep)?))) {
            let (mut found, mut kept) = (self.find(doubt), Vec::from_iter(claim.text.lines()));
            let is_kept = |&start: &usize| {
                doubt.shown[start..]
                    .iter()
                    .map(|it| without_number(it))
                    .take(kept.len())
                    .eq(kept.iter().map(|it| without_number(it)))
            };
            let place = match (0..doubt.shown.len()).find(is_kept).filter(|_| claim.under.is_none()) {
                // A version that the note shows stays where it stands.
                Some(start) => {
                    found.drain(start..start + kept.len());
                    None
                }
                None if !self.shows(doubt) => continue,
                None => {
                    // So do the lines that it begins with.
                    let same = doubt.shown.iter().zip(&kept).take_while(|(shown, kept)| shown == *kept).count();
                    let same = if claim.under.is_none() { same.min(found.len() - 1) } else { 0 };
                    found.drain(..same);
                    kept.drain(..same);
                    claim.under.as_deref().and_then(|heading| self.section_end(heading)).or(found[0])
                }
            };
            found.into_iter().flatten().for_each(|at| lines[at].clear());
            place.into_iter().for_each(|at| lines[at].extend(kept.iter().flat_map(|line| [line, end])));
        }
        let chosen = lines.concat();
        let chosen = chosen.strip_suffix(end).filter(|_| unended).unwrap_or(&chosen);
        [&self.text[..self.text.len() - body.len()], chosen].concat()
    }
}
