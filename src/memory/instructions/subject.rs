//! Whether two instructions are on one subject, so that the later takes the place of the earlier.
//!
//! In doubt they are not: both are then given with their dates, and the model can see which is later.

use std::collections::HashSet;

use super::grammar::{self, LANGUAGES};
use crate::memory::language::keywords;
use crate::memory::language::phrases::{has, plain, without};
use crate::memory::language::terms::{Analyzer, Term};

/// Of each of these lists, a project uses one.
const RIVALS: [&str; 5] = [
    LANGUAGES,
    "npm|pnpm|yarn|bun",
    "pip|uv|poetry|pipenv|conda|pdm",
    "tab|tabs|spaces|таб*|пробел*|制表符|空格",
    "jest|vitest|mocha",
];
const CORRECTS: &str =
    "actually|instead|not|rather than|no longer|after all|вместо|а не|все-таки|все же|改用|改成|换成|而不是|不是";
const FORBIDS: &str = "never|don't|do not|stop|avoid|никогда|хватит|перестань|больше не|不要|别|禁止";
const FILLER: &str = "always|ever|again|anymore|only|here|use|using|всегда|не|только|больше|используй|пользуйся|теперь|\
    都|一律|总是|始终|永远|使用|用|再";

pub struct Subject {
    /// Its words, but for numbers and rivals.
    terms: HashSet<Term>,
    numbers: HashSet<String>,
    /// The place in [`RIVALS`] of each list that it chooses from.
    chooses: Vec<usize>,
    rivals: HashSet<Term>,
    sets_language: bool,
    corrects: bool,
    forbids: bool,
}

impl Subject {
    pub fn of(analyzer: &mut Analyzer, instruction: &str) -> Self {
        let text = plain(instruction);
        let strip = |text: String, list: &&str| without(&text, list);
        let said = grammar::SCAFFOLD.iter().chain(&[CORRECTS, FORBIDS, FILLER]).fold(text.clone(), strip);
        let rest = RIVALS.iter().fold(said.clone(), strip);
        let (numbers, words): (Vec<&str>, Vec<&str>) =
            rest.split(' ').partition(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let terms = keywords::terms(analyzer, &words.join(" "));
        let all = keywords::terms(analyzer, &said.replace(|c: char| c.is_ascii_digit(), ""));
        Self {
            rivals: &all - &terms,
            terms,
            numbers: numbers.into_iter().map(str::to_owned).collect(),
            chooses: (0..RIVALS.len()).filter(|&list| has(&text, RIVALS[list])).collect(),
            sets_language: has(&text, LANGUAGES) && grammar::is_about_speaking(&text),
            corrects: has(&text, CORRECTS),
            forbids: has(&text, FORBIDS),
        }
    }

    pub fn replaces(&self, earlier: &Self) -> bool {
        let shared = self.terms.intersection(&earlier.terms).count();
        let same_words = self.terms == earlier.terms;
        let covers_half = shared > 0 && shared * 2 >= earlier.terms.len();
        if self.chooses.iter().any(|list| earlier.chooses.contains(list)) {
            // "Never use npm" and "use pnpm" agree.
            let disagree = !self.forbids && !earlier.forbids || !self.rivals.is_disjoint(&earlier.rivals);
            let is_general = |subject: &Self| subject.terms.is_empty() && !subject.chooses.contains(&0);
            let same_use = same_words
                || self.corrects && covers_half
                || is_general(self) && (is_general(earlier) || self.corrects);
            return disagree && (self.sets_language && earlier.sets_language || same_use);
        }
        let both_count = !self.numbers.is_empty() && !earlier.numbers.is_empty();
        let names_old_number = !self.numbers.is_disjoint(&earlier.numbers) && self.corrects && shared > 0;
        let is_restated = self.terms.is_subset(&earlier.terms) || earlier.terms.is_subset(&self.terms);
        // A correction names what it corrects, and what takes its place.
        let is_corrected = self.corrects && shared > 0 && shared * 4 >= earlier.terms.len() * 3;
        earlier.chooses.is_empty()
            && (same_words && shared > 0
                || both_count && (names_old_number || covers_half && is_restated)
                || is_corrected)
    }
}
