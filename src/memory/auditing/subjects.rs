//! Groups the curated notes by subject, so that a model reads together what could contradict each other.

use std::collections::{BTreeSet, HashMap};

use super::page::Page;
use crate::memory::language::keywords;
use crate::memory::language::terms::{Analyzer, Term};
use crate::memory::markdown::links::Resolver;
use crate::memory::modified_on;
use crate::memory::quoting::frame;
use crate::memory::settings::Kind;
use crate::note::NotePath;

/// In characters. One group fits a tool's result.
pub const GROUP_ROOM: usize = 16_000;
const PART_ROOM: usize = 4_000;
/// A word that more parts have than this ties none of them together.
const MOST_HOLDERS: usize = 40;
/// In rare words.
const LINK_WEIGHT: f32 = 12.0;
/// So that a group is not mostly what other groups have shown.
const MOST_SHOWN_AGAIN: usize = 4;

/// A note, or a stretch of a long one, as a model is shown it.
struct Part<'a> {
    page: &'a Page<'a>,
    text: String,
    size: usize,
    terms: Vec<Term>,
}

/// Every note is in one at least. The profile's comes first, then the projects', then those of the notes that changed last.
pub fn groups(pages: &[Page], resolver: &Resolver, room: usize) -> Vec<String> {
    let mut curated = Vec::from_iter(pages.iter().filter(|page| page.is_curated()));
    curated.sort_by_key(|page| {
        (page.kind != Kind::Profile, page.kind != Kind::Project, page.is_pasted(), std::cmp::Reverse(page.modified))
    });
    let analyzer = &mut Analyzer::default();
    let parts = Vec::from_iter(curated.into_iter().flat_map(|page| parts_of(analyzer, page, PART_ROOM.min(room / 3))));
    let ties = Ties::of(&parts, resolver);

    let (mut is_shown, mut groups, mut open) = (vec![false; parts.len()], Vec::new(), BTreeSet::new());
    let size = |group: &BTreeSet<usize>| group.iter().map(|at| parts[*at].size).sum::<usize>();
    for seed in 0..parts.len() {
        if is_shown[seed] {
            continue;
        }
        let (mut subject, mut again) = (BTreeSet::from([seed]), 0);
        for near in ties.nearest(&parts, seed) {
            if size(&subject) + parts[near].size <= room && (!is_shown[near] || again < MOST_SHOWN_AGAIN) {
                again += usize::from(is_shown[near]);
                subject.insert(near);
            }
        }
        subject.iter().for_each(|at| is_shown[*at] = true);
        // Small subjects share a group.
        if size(&(&open | &subject)) > room {
            groups.push(std::mem::take(&mut open));
        }
        open.extend(subject);
    }
    groups.extend((!open.is_empty()).then_some(open));
    groups.iter().map(|group| group.iter().map(|at| parts[*at].text.as_str()).collect()).collect()
}

/// Without code, and without the lines that are struck through or may not be quoted.
fn parts_of<'a>(analyzer: &mut Analyzer, page: &'a Page<'a>, room: usize) -> Vec<Part<'a>> {
    let (mut texts, mut size) = (Vec::<String>::new(), 0);
    for (line, headings) in page.lines().filter(|(line, _)| !line.fenced) {
        let line = frame::without_middle(line.text, room / 2);
        size += line.chars().count() + "> \n".len();
        if texts.is_empty() || size > room {
            let under = headings
                .last()
                .filter(|_| !texts.is_empty())
                .map_or(String::new(), |it| format!(", under \"{}\"", frame::abridged(it, 80)));
            texts.push(format!(
                "\nNote {}, last changed {}{under}:\n",
                frame::quoted_name(page.path.as_str()),
                modified_on(page.modified)
            ));
            size = line.chars().count();
        }
        texts.last_mut().into_iter().for_each(|text| *text += &format!("{}\n", frame::quoted(&line)));
    }
    let part = |text: String| {
        let said = format!("{} {}", page.title(), text.split_once(":\n").unwrap_or_default().1);
        Part { page, size: text.chars().count(), terms: Vec::from_iter(keywords::terms(analyzer, &said)), text }
    };
    texts.into_iter().map(part).collect()
}

struct Ties<'a> {
    holders: HashMap<Term, Vec<usize>>,
    /// For each note, the first parts of those that it links to or that link to it.
    linked: HashMap<&'a NotePath, Vec<usize>>,
}

impl<'a> Ties<'a> {
    fn of(parts: &[Part<'a>], resolver: &Resolver) -> Self {
        let (mut holders, mut first, mut linked) =
            (HashMap::<_, Vec<_>>::new(), HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (at, part) in parts.iter().enumerate() {
            part.terms.iter().for_each(|term| holders.entry(*term).or_default().push(at));
            first.entry(part.page.path).or_insert(at);
        }
        for &from in first.values() {
            let page = parts[from].page;
            for &to in page.markup.links.iter().filter_map(|link| first.get(resolver.resolve(page.path, &link.target)?))
            {
                linked.entry(page.path).or_default().push(to);
                linked.entry(parts[to].page.path).or_default().push(from);
            }
        }
        holders.retain(|_, holders| holders.len() <= MOST_HOLDERS);
        Self { holders, linked }
    }

    /// The parts that share rare words or a link with this one, the nearest first.
    fn nearest(&self, parts: &[Part], seed: usize) -> Vec<usize> {
        let mut scores = HashMap::<usize, f32>::new();
        for holders in parts[seed].terms.iter().filter_map(|term| self.holders.get(term)) {
            // In whole steps, so that the order of the sums cannot change the groups.
            let rarity = (2.0 * MOST_HOLDERS as f32 / holders.len() as f32).log2().floor();
            holders.iter().for_each(|at| *scores.entry(*at).or_default() += rarity);
        }
        for at in BTreeSet::from_iter(self.linked.get(parts[seed].page.path).into_iter().flatten()) {
            *scores.entry(*at).or_default() += LINK_WEIGHT;
        }
        let mut near = Vec::from_iter(
            scores.into_iter().map(|(at, score)| (score / (parts[at].terms.len().max(20) as f32).sqrt(), at)),
        );
        near.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)));
        near.into_iter().map(|(_, at)| at).filter(|at| *at != seed).collect()
    }
}
