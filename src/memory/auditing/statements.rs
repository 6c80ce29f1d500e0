//! The lines that give something a value: `Editor: Helix`, or "The staging server listens on port 8080".

use std::collections::BTreeSet;

use super::page::{Page, is_dated};
use crate::memory::language::phrases::{has, plain};
use crate::memory::language::script::size;
use crate::memory::language::terms::{Analyzer, Form, Term, fold};
use crate::memory::language::words;
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::{date_in, item_text};

const AFTER_A_LABEL: [&str; 6] = [":: ", ": ", "：", " — ", " – ", " | "];
/// In letters. What is longer is prose.
const LONGEST_LABEL: usize = 50;
const LONGEST_VALUE: usize = 40;
const LONGEST_SENTENCE: usize = 100;
/// These label a remark, the note itself or whom it is about, and so may have any number of values.
const NO_PROPERTIES: &str = "note|notes|example*|tip|todo|source*|link*|see|related|tag*|status|type|date|created|updated|author*|\
    title|name|имя|名字|姓名|description|summary|idea|question|answer|q|a|goal|next|why|reason|result|problem|step|pros|cons|important|warning|\
    пример*|примечани*|заметка|источник*|ссылк*|см|связан*|тег*|статус|тип|дата|создан*|обновлен*|автор*|название|описание|идея|\
    вопрос|ответ|цель|причина|результат|итог|проблема|шаг|плюсы|минусы|важно|\
    例|备注|注意|来源|链接|参考|相关|标签|状态|类型|日期|作者|标题|描述|问题|答案|目标|原因|结果|步骤|优点|缺点";
/// A number after one of these says which piece is meant.
const NUMBERING: &str = "part|chapter|step|page|lesson|section|figure|table|episode|week|day|level|no|часть|глава|шаг|урок|\
    раздел|рис|стр|выпуск|день|第";

pub type Label = BTreeSet<Term>;

pub struct Statement<'a> {
    pub page: &'a Page<'a>,
    /// Where its line starts.
    pub at: usize,
    /// The headings above it, and the bullet that it stands under.
    pub place: Vec<&'a str>,
    pub text: &'a str,
    pub label: Label,
    /// How many words the label has.
    pub words: usize,
    /// It has no colon, and its value is the number that ends it.
    pub is_sentence: bool,
    value: BTreeSet<String>,
}

impl Statement<'_> {
    /// "Berlin" and "Berlin, Germany" agree.
    pub fn disagrees_with(&self, other: &Self) -> bool {
        let numbers =
            |it: &Self| BTreeSet::from_iter(it.value.iter().filter(|word| word.contains(char::is_numeric)).cloned());
        let (own, others) = (numbers(self), numbers(other));
        match (own.is_empty(), others.is_empty()) {
            (false, false) => !own.is_subset(&others) && !others.is_subset(&own),
            // A name in another script may be the same name.
            (true, true) => {
                self.value.is_disjoint(&other.value)
                    && self.value.iter().all(|it| it.is_ascii()) == other.value.iter().all(|it| it.is_ascii())
            }
            _ => false,
        }
    }
}

/// Tasks, events, quotations and code state nothing that must stay true.
pub fn of<'a>(analyzer: &mut Analyzer, page: &'a Page<'a>) -> Vec<Statement<'a>> {
    let (mut statements, mut parent) = (Vec::new(), "");
    for (line, mut place) in page.lines().filter(|(line, _)| !line.fenced && line.heading().is_none()) {
        let text = fact_lines::dated(line.text).map_or(item_text(line.text), |(_, said)| said).trim_matches([' ', '|']);
        match line.text.starts_with([' ', '\t']) {
            true => place.push(parent),
            false => parent = text,
        }
        let is_task = ["[ ]", "[x]"].iter().any(|tick| line.text.contains(tick));
        let is_event = text.get(..10).and_then(date_in).is_some() || place.iter().any(|it| is_dated(it));
        let is_formula = text.contains(['`', '=', '\\', '{', '<']) || text.matches('$').count() > 1;
        if is_task
            || is_event
            || is_formula
            || line.text.trim_start().starts_with('>')
            || text.contains("://")
            || text.contains("![")
        {
            continue;
        }
        let unmarked = without_footnotes(text);
        let Some((label, value, is_sentence)) = labelled(&unmarked).or_else(|| ending_in_a_number(&unmarked)) else {
            continue;
        };
        let ((label, words), value) = (label_of(analyzer, label), value_of(value));
        if words > 0 && !value.is_empty() {
            statements.push(Statement { page, at: line.start, place, text, label, words, is_sentence, value });
        }
    }
    statements
}

fn without_footnotes(text: &str) -> String {
    let mut pieces = text.split("[^");
    let first = pieces.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, after)| after)))
        .collect::<String>()
        .replace("**", "")
}

fn labelled(text: &str) -> Option<(&str, &str, bool)> {
    let (label, value) =
        AFTER_A_LABEL.iter().filter_map(|mark| text.split_once(mark)).min_by_key(|(label, _)| label.len())?;
    let is_time = value.split(':').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit()));
    let is_blank_of_a_form = value.trim_matches([' ', '_', '*']).starts_with(['(', '（']);
    let is_plain = !is_time
        && !is_blank_of_a_form
        && !label.contains(['[', '.', '。'])
        && !value.contains(['|', '?', '？'])
        && !value.trim_end().ends_with(':');
    let is_short = size(label) <= LONGEST_LABEL && size(value) <= LONGEST_VALUE;
    let is_property = || label.split_whitespace().count() > 2 || !has(&plain(label), NO_PROPERTIES);
    (is_plain && is_short && is_property()).then_some((label, value, false))
}

/// The number may have one word after it, which is its unit.
fn ending_in_a_number(text: &str) -> Option<(&str, &str, bool)> {
    let start = text.find(|c: char| c.is_ascii_digit())?;
    let (label, value) = text.split_at(start);
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || " .,".contains(c));
    let is_whole_sentence =
        text.ends_with(['.', '。']) && size(text) <= LONGEST_SENTENCE && !text.contains(['[', '(', ':']);
    let is_numbering = plain(label).rsplit(' ').next().is_some_and(|last| has(last, NUMBERING));
    let is_value = !label.ends_with(|c: char| c.is_ascii_alphabetic() || c == '-')
        && !unit.contains(|c: char| c.is_numeric() || c == ' ');
    (is_whole_sentence && is_value && !is_numbering && size(unit) <= 10).then_some((label, value, true))
}

/// `200 000` is one number, and so is `10.0.0.1`.
fn value_of(text: &str) -> BTreeSet<String> {
    let letters = Vec::from_iter(text.chars());
    let is_in_number =
        |at: usize| at > 0 && letters[at - 1].is_numeric() && letters.get(at + 1).is_some_and(|it| it.is_numeric());
    let is_grouping = |at: usize| (letters[at].is_whitespace() || letters[at] == ',') && is_in_number(at);
    let joined: String = (0..letters.len()).filter(|at| !is_grouping(*at)).map(|at| letters[at]).collect();
    let words = plain(&joined);
    words
        .split(' ')
        .filter(|word| word.contains(char::is_alphanumeric) && !words::is_grammar(word))
        .map(str::to_owned)
        .collect()
}

/// Its terms, and how many words they make. "Not" is kept: it changes what is said.
pub fn label_of(analyzer: &mut Analyzer, text: &str) -> (Label, usize) {
    const TELLING: [&str; 9] = ["not", "no", "не", "before", "after", "до", "после", "from", "until"];
    let (mut label, mut halves) = (Label::new(), 0);
    for token in analyzer.tokens(text) {
        let word = fold(&text[token.at]);
        let counts = match token.form {
            Form::Word => !words::is_grammar(&word) || TELLING.contains(&word.as_str()),
            Form::Han => !words::HAN_GRAMMAR.contains(&word) && word != "为",
            _ => false,
        };
        if counts && label.insert(token.term) {
            halves += if token.form == Form::Han { 1 } else { 2 };
        }
    }
    (label, usize::div_ceil(halves, 2))
}
