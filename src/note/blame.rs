//! Which change wrote each line of a note.

use std::collections::{HashMap, VecDeque};

use super::change::{Change, List};
use super::document::Document;
use super::line_end::without_marks;
use super::merge::weave::{ValueIx, Weave};
use super::text::plain_lines;

impl Weave {
    /// A value that kept the line, as when it moved or its property grew, did not write it.
    fn writer_of(&self, mut value: ValueIx, line: &str) -> &Change {
        let holds = |value: &&ValueIx| without_marks(&self.values[**value].text).split('\n').any(|own| own == line);
        while let Some(&parent) = self.values[value].parents.iter().find(holds) {
            value = parent;
        }
        &self.played[self.values[value].turn].change
    }
}

impl Document {
    /// Each line with its writers: several if edits merged in it, and none if it took a merge of reshaped text to make it.
    pub fn blame(&self) -> Vec<(String, Vec<&Change>)> {
        let (weave, mut writers) = (self.weave(), HashMap::<String, VecDeque<Vec<&Change>>>::new());
        for list in [List::Properties, List::Lines] {
            for row in weave.rows(list) {
                let variant = weave.variants(list, row.line).into_iter().find(|variant| variant.text == row.text);
                let values = variant.map(|variant| variant.values).unwrap_or_default();
                for line in without_marks(&row.text).split('\n') {
                    let mut changes = Vec::from_iter(values.iter().map(|&value| weave.writer_of(value, line)));
                    changes.sort_by_key(|change| std::cmp::Reverse((change.time, change.id)));
                    changes.dedup_by_key(|change| change.id);
                    writers.entry(line.to_owned()).or_default().push_back(changes);
                }
            }
        }
        let mut credit = |line: &str| writers.get_mut(line).and_then(VecDeque::pop_front).unwrap_or_default();
        plain_lines(&self.text()).map(|line| (line.to_owned(), credit(line))).collect()
    }
}
