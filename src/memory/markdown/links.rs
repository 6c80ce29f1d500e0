//! Links between notes, read and resolved as Obsidian does it.

use std::collections::HashMap;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use unicode_normalization::UnicodeNormalization;

use super::outline::Outline;
use crate::note::NotePath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoteLink {
    /// From the first bracket to the last.
    pub at: Range<usize>,
    /// Empty for a link within the note.
    pub target: String,
    /// What follows the first `#`: headings, or `^block`.
    pub anchor: Option<String>,
}

#[derive(Default)]
pub struct Markup {
    /// Those that point into the vault, in order.
    pub links: Vec<NoteLink>,
    /// Code blocks, inline code and math, in order.
    pub code: Vec<Range<usize>>,
    /// Inline code with its backticks, outside the words of a link.
    pub inline_code: Vec<Range<usize>>,
}

impl Markup {
    pub fn of(outline: &Outline) -> Self {
        let (text, body) = (outline.text, outline.body);
        let mut markup = Self::default();
        let mut link_end = 0;
        let options = Options::ENABLE_MATH | Options::ENABLE_FOOTNOTES;
        for (event, at) in Parser::new_ext(&text[body..], options).into_offset_iter() {
            let at = body + at.start..body + at.end;
            match event {
                Event::Code(_) => {
                    markup.inline_code.extend((at.start >= link_end).then(|| at.clone()));
                    markup.code.push(at);
                }
                Event::Start(Tag::CodeBlock(_)) | Event::InlineMath(_) | Event::DisplayMath(_) => markup.code.push(at),
                Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                    link_end = link_end.max(at.end);
                    let external = dest_url.starts_with("//")
                        || dest_url.split(['/', '#']).next().is_some_and(|head| head.contains(':'));
                    if link_type == LinkType::Inline && !external && !dest_url.is_empty() {
                        let start = at.start + usize::from(text[at.start..].starts_with('!'));
                        markup
                            .links
                            .push(NoteLink::to(&percent_decode_str(&dest_url).decode_utf8_lossy(), start..at.end));
                    }
                }
                _ => {}
            }
        }
        let wikilinks = wikilinks(text).filter(|link| {
            // In frontmatter only a quoted wikilink is a link; a bare one is a nested list.
            let quoted = text[..link.at.start].ends_with(['"', '\'']);
            !markup.in_code(link.at.start) && (link.at.start >= body || quoted)
        });
        markup.links.extend(wikilinks.collect::<Vec<_>>());
        markup.links.sort_by_key(|link| link.at.start);
        markup
    }

    pub fn in_code(&self, at: usize) -> bool {
        self.code.get(self.code.partition_point(|code| code.end <= at)).is_some_and(|code| code.contains(&at))
    }
}

impl NoteLink {
    fn to(destination: &str, at: Range<usize>) -> Self {
        let (target, anchor) =
            destination.split_once('#').map_or((destination, None), |(target, anchor)| (target, Some(anchor)));
        Self { at, target: target.trim().to_owned(), anchor: anchor.map(str::to_owned) }
    }
}

fn wikilinks(text: &str) -> impl Iterator<Item = NoteLink> {
    let starts = text
        .match_indices('[')
        .map(|(at, _)| at)
        .filter(|&at| text[at..].starts_with("[[") && !text[..at].ends_with('\\'));
    starts.filter_map(|start| {
        let rest = &text[start + 2..text.floor_char_boundary(start + 1024).max(start + 2)];
        let inside = rest.split_once("]]")?.0;
        // A table writes the pipe as `\|`.
        let destination = inside.split('|').next()?.trim_end_matches('\\');
        let whole = !inside.contains('\n')
            && !inside.contains("[[")
            && !inside.starts_with('[')
            && !destination.trim().is_empty();
        whole.then(|| NoteLink::to(destination, start..start + inside.len() + 4))
    })
}

pub struct Resolver<'a> {
    /// Each file and its folded path, under its folded name.
    by_name: HashMap<String, Vec<(&'a NotePath, String)>>,
}

impl<'a> Resolver<'a> {
    pub fn new(files: impl IntoIterator<Item = &'a NotePath>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in files {
            let folded = path.as_str().to_lowercase();
            by_name.entry(file_name(&folded).to_owned()).or_default().push((path, folded));
        }
        Self { by_name }
    }

    /// An exact path wins, then the linking note's own folder with all below it, then the shortest path. Aliases do not resolve.
    pub fn resolve(&self, from: &NotePath, target: &str) -> Option<&'a NotePath> {
        let target = if target.is_empty() { from.as_str() } else { target };
        let target: String = target.to_lowercase().nfc().collect();
        let own_folder = folder_of(from.as_str()).to_lowercase();
        let relative = target.starts_with("./") || target.starts_with("../");
        let exact = relative || target.starts_with('/');
        let target = if relative { joined(&own_folder, &target)? } else { target.trim_start_matches('/').to_owned() };
        [target.clone(), format!("{target}.md")].iter().find_map(|wanted| {
            let matches = self.by_name.get(file_name(wanted))?.iter().filter_map(|(path, folded)| {
                let before = folded.strip_suffix(wanted.as_str())?;
                let fits = before.is_empty() || !exact && before.ends_with('/');
                fits.then(|| (!before.is_empty(), !folded.starts_with(&own_folder), folded.chars().count(), *path))
            });
            matches.min().map(|(.., path)| path)
        })
    }

    /// The text with each link to nothing escaped, so that it reads the same and no longer is a link.
    pub fn defuse(&self, from: &NotePath, text: &str) -> String {
        let mut defused = text.to_owned();
        let mut links = Markup::of(&Outline::without_frontmatter(text)).links;
        links.dedup_by_key(|link| link.at.start);
        for link in
            links.iter().rev().filter(|link| link.target.is_empty() || self.resolve(from, &link.target).is_none())
        {
            let brackets = if text[link.at.start..].starts_with("[[") { 2 } else { 1 };
            defused.replace_range(link.at.start..link.at.start + brackets, &"\\[".repeat(brackets));
        }
        defused
    }
}

/// A quick test by the name's first letters, to spare building a [`Resolver`] of the whole vault for one link.
pub fn may_mean(target: &str, path: &NotePath) -> bool {
    let start = |name| file_name(name).chars().take_while(|&c| c != '.').take(3).flat_map(char::to_lowercase);
    start(target).eq(start(path.as_str()))
}

/// A link that means this file from anywhere in the vault. None if its name cannot stand in one.
pub fn wikilink(path: &NotePath) -> Option<String> {
    let target = path.as_str().strip_suffix(".md").unwrap_or(path.as_str());
    (!target.contains(['#', '|', '^', '[', ']'])).then(|| format!("[[{target}]]"))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The file's name without its extension.
pub fn title(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(title, _)| title)
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// None if the result would leave the vault.
fn joined(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(path: &str) -> NotePath {
        NotePath::new(path).unwrap()
    }

    #[test]
    fn links_are_read_where_obsidian_reads_them() {
        let text = "---\nup: \"[[A]]\"\nlist: [[no]]\n---\n![[B.png|100]] [[C#One#Two|shown]] %%[[D]]%% | [[E\\|x]] |\n\
            [f](F%20G.md#^id) [web](https://example.org) `[[no]]` \\[[no]] $[[1]]$\n\n```\n[[no]]\n```\n[[#H]]";
        let links = Markup::of(&Outline::of(text)).links;
        let read: Vec<_> = links.iter().map(|link| (link.target.as_str(), link.anchor.as_deref())).collect();
        let (plain, anchored) = (|target| (target, None), |target, anchor| (target, Some(anchor)));
        assert_eq!(
            read,
            [
                plain("A"),
                plain("B.png"),
                anchored("C", "One#Two"),
                plain("D"),
                plain("E"),
                anchored("F G.md", "^id"),
                anchored("", "H")
            ]
        );
    }

    #[test]
    fn links_resolve_as_obsidian_resolves_them() {
        let files =
            ["Plan.md", "a/Plan.md", "a/Idea.md", "long/deep/Idea.md", "zz/Idea.md", "a/pic.PNG", "Чай.md", "v1.2.md"]
                .map(path);
        let resolver = Resolver::new(&files);
        for (from, target, expected) in [
            ("a/x.md", "plan", Some("Plan.md")),
            ("long/deep/x.md", "Idea", Some("long/deep/Idea.md")),
            ("long/deep/er/x.md", "Idea.MD", Some("a/Idea.md")),
            ("long/x.md", "Idea", Some("long/deep/Idea.md")),
            ("x.md", "deep/Idea", Some("long/deep/Idea.md")),
            ("x.md", "eep/Idea", None),
            ("a/x.md", "./Plan", Some("a/Plan.md")),
            ("zz/x.md", "./Plan", None),
            ("x.md", "../Plan", None),
            ("x.md", "pic", None),
            ("x.md", "pic.png", Some("a/pic.PNG")),
            ("x.md", "чаи\u{306}", Some("Чай.md")),
            ("x.md", "v1.2", Some("v1.2.md")),
        ] {
            assert_eq!(resolver.resolve(&path(from), target).map(NotePath::as_str), expected, "{target} from {from}");
        }
    }

    #[test]
    fn only_links_to_nothing_are_defused() {
        let files = [path("Plan.md")];
        let defused = Resolver::new(&files).defuse(&files[0], "[[Plan]] [[Gone]] [main](src/main.rs) `[[ -f x ]]`");
        assert_eq!(defused, r"[[Plan]] \[\[Gone]] \[main](src/main.rs) `[[ -f x ]]`");
    }
}
