//! One label with two values, where it is certain that both are of one subject. Any other pair is for a model to find.

use std::collections::{HashMap, HashSet};

use super::Finding;
use super::page::{Page, computers_named};
use super::statements::{self, Label, Statement, label_of};
use crate::memory::language::terms::Analyzer;
use crate::memory::settings::Kind;

/// A label that more notes than this have, of subjects that are not known, is a field of a form.
const MOST_NOTES: usize = 3;
/// A sentence names its own subject if it has this many words.
const TELLING_SENTENCE: usize = 3;

pub fn find(pages: &[Page], devices: &[String]) -> Vec<Finding> {
    let mut analyzer = Analyzer::default();
    let current = pages.iter().filter(|page| !page.is_template && !page.is_record() && !page.is_pasted());
    let all = Vec::from_iter(current.flat_map(|page| statements::of(&mut analyzer, page)));
    let (mut by_label, mut titles) = (HashMap::<&Label, Vec<&Statement>>::new(), HashMap::new());
    all.iter().for_each(|statement| by_label.entry(&statement.label).or_default().push(statement));

    let mut pairs = Vec::new();
    for statements in by_label.values() {
        let is_field = HashSet::<_>::from_iter(statements.iter().map(|it| it.page.path)).len() > MOST_NOTES;
        let mut by_project = HashMap::<&str, Vec<&Statement>>::new();
        statements
            .iter()
            .for_each(|it| by_project.entry(it.page.project.as_deref().unwrap_or_default()).or_default().push(it));
        let groups = if is_field {
            by_project.into_iter().filter(|(project, _)| !project.is_empty()).map(|(_, it)| it).collect()
        } else {
            vec![statements.clone()]
        };
        // More values than that are a list.
        for group in groups.iter().filter(|group| group.len() <= MOST_NOTES + 1) {
            let each_two =
                group.iter().enumerate().flat_map(|(at, one)| group[at + 1..].iter().map(move |other| (*one, *other)));
            pairs.extend(each_two.filter(|(one, other)| is_one_subject(one, other, group)));
        }
    }
    // `Address` in the note Router, and `Router address` in another.
    for own in all.iter().filter(|it| it.place.len() <= 2 && !it.is_sentence) {
        let title = titles.entry(own.page.path).or_insert_with(|| label_of(&mut analyzer, own.page.own_name()).0);
        let named = own.label.union(title).copied().collect::<Label>();
        let is_only = || by_label[&own.label].iter().filter(|it| it.page.path == own.page.path).count() == 1;
        let elsewhere = by_label
            .get(&named)
            .filter(|it| title.is_disjoint(&own.label) && !title.is_empty() && it.len() <= MOST_NOTES && is_only());
        pairs.extend(
            elsewhere.into_iter().flatten().filter(|other| other.page.path != own.page.path).map(|other| (own, *other)),
        );
    }
    let computers = |it: &Statement| computers_named(&format!("{} {}", it.page.title(), it.place.join(" ")), devices);
    pairs.retain(|(one, other)| one.disagrees_with(other) && computers(one) == computers(other));
    pairs
        .into_iter()
        .map(|(one, other)| Finding::of_pair([(one.page, one.at, one.text), (other.page, other.at, other.text)]))
        .collect()
}

/// `group` is all that have the label.
fn is_one_subject(one: &Statement, other: &Statement, group: &[&Statement]) -> bool {
    let (a, b) = (one.page, other.page);
    let in_note = |page: &Page| group.iter().filter(|it| it.page.path == page.path).count();
    if a.path == b.path {
        return a.is_living() && one.place == other.place && in_note(a) == 2;
    }
    // A note that has the label twice speaks of several things, and so does a bullet under another.
    let is_of_the_note = |it: &Statement| in_note(it.page) == 1 && !it.page.text()[it.at..].starts_with([' ', '\t']);
    let may_be_the_users = |page: &Page| page.kind == Kind::Profile || !page.has_own_subject();
    let is_the_users =
        [a, b].iter().any(|page| page.kind == Kind::Profile) && may_be_the_users(a) && may_be_the_users(b);
    let is_one_project = a.project.is_some() && a.project == b.project && (a.is_card() || b.is_card());
    let names_its_subject = one.is_sentence
        && other.is_sentence
        && one.words >= TELLING_SENTENCE
        && !(a.has_own_subject() && b.has_own_subject());
    is_of_the_note(one) && is_of_the_note(other) && (is_the_users || is_one_project || names_its_subject)
}
