//! Tells the user's own sentences from the code, quotations and pasted text in a prompt.

use super::grammar;
use crate::memory::language::phrases::{has, plain};
use crate::memory::language::typed::set_apart;
use crate::memory::markdown::outline::item_text;
use crate::text::sentences::ends_typed_sentence;

/// People seldom type more than this many characters or lines. Of a longer prompt only the two ends are theirs.
const LONGEST_TYPED: usize = 700;
const MOST_TYPED_LINES: usize = 6;

/// Speaks of a text, which is then somewhere in the prompt.
const HANDLES_TEXT: &str = "summari*|translat*|proofread|rephrase|reword|paraphrase|tldr|the above|above|below|the following|\
    pasted|this email|this message|this text|this page|this article|this doc*|this comment|this note|this policy|this guide|\
    this prompt|think of this|think about this|what does this|reply to|respond to|forwarded|fwd|\
    here's what|here is what|wrote|sent me|sent us|got this|received this|i reply|i answer|i respond|i say|\
    вот что|прислал*|пишет|ответить|发来|收到|怎么回|怎么答|\
    переведи*|перескажи*|резюмируй|сократи|вычитай|перефразируй|выше|ниже|это письмо|это сообщение|этот текст|ответь на|\
    что думаешь|что это значит|翻译|总结|概括|润色|改写|上面|下面|以上|以下|这段|这封|这篇|这条消息|什么意思";
const QUOTES: [(char, char); 7] =
    [('`', '`'), ('"', '"'), ('“', '”'), ('«', '»'), ('„', '“'), ('「', '」'), ('『', '』')];

#[derive(Default)]
pub struct Sentence {
    pub text: String,
    /// For matching phrases. A quotation or a piece of code is one meaningless word in it.
    pub plain: String,
    pub is_question: bool,
    /// The line that introduces it as one of a list of rules.
    pub heading: Option<String>,
    line: usize,
}

pub fn sentences(prompt: &str) -> Vec<Sentence> {
    let lines: Vec<&str> = prompt.trim().lines().collect();
    let set_apart = set_apart(&lines);
    let (mut own, mut quote, mut heading) = (Vec::<Sentence>::new(), None, None::<String>);
    'lines: for (number, line) in lines.iter().enumerate().filter(|(number, _)| !set_apart[*number]) {
        let is_item = item_text(line) != line.trim();
        if !is_item && !line.trim().is_empty() && own.last().is_some_and(|last| last.heading.is_some()) {
            heading = None;
        }
        for (text, masked) in split(item_text(line), &mut quote) {
            let colon = masked.find(": ").or(masked.find('：')).or(masked.strip_suffix(':').map(str::len));
            let lead_in = colon.map(|colon| plain(&masked[..colon]));
            let ends_there = masked.ends_with([':', '：']);
            let sentence = Sentence {
                plain: plain(&masked),
                is_question: masked.ends_with(['?', '？']),
                heading: heading.clone(),
                text,
                line: number,
            };
            match lead_in {
                Some(lead_in) if has(&lead_in, HANDLES_TEXT) || !grammar::leads_to_rules(&lead_in) => {
                    // Pasted text has no end that can be seen, unless it is fenced or quoted.
                    let next = (number + 1..lines.len()).find(|&next| !lines[next].trim().is_empty());
                    if !ends_there || next.is_none_or(|next| !set_apart[next]) {
                        break 'lines;
                    }
                }
                Some(lead_in) if ends_there => heading = grammar::heads_rules(&lead_in).then_some(sentence.text),
                _ => own.push(sentence),
            }
        }
    }
    let handles_text = |sentence: &Sentence| has(&sentence.plain, HANDLES_TEXT) && !grammar::stands(&sentence.plain);
    let last_line = lines.last().map(|line| plain(line)).unwrap_or_default();
    let is_cut_short = own.last().is_some_and(|last| last.line + 1 < lines.len());
    if !set_apart.contains(&true) && (own.iter().any(handles_text) || is_cut_short && has(&last_line, HANDLES_TEXT)) {
        return Vec::new();
    }
    without_long_middle(own, &lines)
}

fn without_long_middle(mut sentences: Vec<Sentence>, lines: &[&str]) -> Vec<Sentence> {
    let free: Vec<&Sentence> = sentences.iter().filter(|sentence| sentence.heading.is_none()).collect();
    let length: usize = free.iter().map(|sentence| sentence.text.chars().count()).sum();
    let is_document =
        free.iter().any(|sentence| lines[sentence.line].starts_with('#') || grammar::opens_letter(&sentence.plain));
    if length > LONGEST_TYPED || free.chunk_by(|a, b| a.line == b.line).count() > MOST_TYPED_LINES || is_document {
        let is_blank = |line: usize| lines.get(line).is_some_and(|line| line.trim().is_empty());
        let stands_alone =
            |line: usize| line == 0 && is_blank(1) || line > 0 && line + 1 == lines.len() && is_blank(line - 1);
        let is_short = |line: usize| lines[line].chars().count() < LONGEST_TYPED / 3;
        sentences.retain(|sentence| !is_document && stands_alone(sentence.line) && is_short(sentence.line));
    }
    sentences
}

/// A line's sentences, each as typed and with its quotations masked. `quote` is the mark that would close an open one.
fn split(line: &str, quote: &mut Option<char>) -> Vec<(String, String)> {
    let (mut sentences, mut text, mut masked) = (Vec::new(), String::new(), String::new());
    for (at, letter) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + letter.len_utf8()..]);
        let at_word_end = !after.starts_with(char::is_alphanumeric);
        text.push(letter);
        if let Some(closing) = *quote {
            *quote = Some(closing).filter(|&closing| letter != closing || "'’".contains(closing) && !at_word_end);
            continue;
        }
        // An apostrophe opens a quotation only before a word.
        let single =
            [('\'', '\''), ('‘', '’')].into_iter().filter(|_| !before.ends_with(char::is_alphanumeric) && !at_word_end);
        *quote = QUOTES.into_iter().chain(single).find(|(opening, _)| *opening == letter).map(|(_, closing)| closing);
        if quote.is_some() {
            masked.push_str(" quotation ");
            continue;
        }
        masked.push(letter);
        if ends_typed_sentence(before, letter, after) {
            sentences.push((std::mem::take(&mut text), std::mem::take(&mut masked)));
        }
    }
    sentences.push((text, masked));
    let said = sentences.into_iter().filter(|(_, masked)| masked.contains(char::is_alphanumeric));
    said.map(|(text, masked)| (text.trim().to_owned(), masked.trim().to_owned())).collect()
}
