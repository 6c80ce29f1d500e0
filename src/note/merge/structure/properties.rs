//! Merges the frontmatter keys that the second rules merge otherwise than the first.

use std::collections::HashMap;

use super::Merge;
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::without_marks;
use crate::note::merge::property::{self, Merging};
use crate::note::{Rules, frontmatter};

impl Merge {
    pub(super) fn merge_properties(&mut self) {
        let [base, ours] = [&self.base, &self.sides[0]].map(|version| {
            version.properties.iter().map(|it| (frontmatter::key(it), it.as_str())).collect::<HashMap<_, _>>()
        });
        let mut merged = HashMap::new();
        for other in &self.sides[1].properties {
            let key = frontmatter::key(other);
            let Some(one) = ours.get(key) else { continue };
            let [old, new] = [Rules::LINES, Rules::STRUCTURE].map(|rules| {
                property::merge(base.get(key).copied(), one, other, Merging { by_line: self.by_line, rules })
            });
            if old == new {
                continue;
            }
            if new.is_none() {
                let [one, other] = [one, other.as_str()].map(without_marks);
                self.doubts.push(Doubt::new(DisputeKind::Property, &other.clone(), [(1, other), (0, one)]));
            }
            merged.insert(key.to_owned(), new.unwrap_or_else(|| other.clone()));
        }
        self.changed |= !merged.is_empty();
        for property in self.versions_mut().into_iter().flat_map(|version| &mut version.properties) {
            merged.get(frontmatter::key(property)).into_iter().for_each(|merged| property.clone_from(merged));
        }
    }
}
