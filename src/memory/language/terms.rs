//! Turns text into search terms: stems by script, Han characters singly and in pairs, identifiers whole and split.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::words;
use crate::text::script::{is_cjk, is_cyrillic};

/// A hash, so that the index holds no word of a note.
pub type Term = u32;

/// Stands for each word that a narrowed analyzer does not look for.
pub const UNWANTED: Term = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Word,
    /// Another spelling of the words in its range: a whole identifier, or a date's month.
    Variant,
    /// The first letters of a long word.
    Beginning,
    Han,
    HanPair,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub term: Term,
    pub form: Form,
    pub at: Range<usize>,
}

/// Remembers the words that it has stemmed, which is most of the cost.
#[derive(Clone, Default)]
pub struct Analyzer {
    known: HashMap<Box<str>, (Term, Option<Term>)>,
    /// If set, a word that begins otherwise is not worth stemming. For each two [`initials`], a bit for each third letter.
    wanted: Option<Box<[u32; PLAIN_LETTERS * PLAIN_LETTERS]>>,
}

const ANY_LETTER: u32 = u32::MAX;

/// The Latin letters, the digits and the Russian letters.
const PLAIN_LETTERS: usize = 26 + 10 + 32;

impl Analyzer {
    /// From now on it tells apart only the forms of the words that it has seen so far, and reads far faster.
    pub fn narrowed(mut self) -> Self {
        let mut wanted = Box::new([0; _]);
        for folded in self.known.keys().map(|word| fold(word)) {
            let word = words::regular_form(&folded);
            // The forms of a word may differ in the last letter of its stem, as "use" and "using" do.
            let third = if stem(word).len() > 3 { third_letter(word) } else { ANY_LETTER };
            initials(word).into_iter().for_each(|first| wanted[first] |= third);
        }
        let is_wanted = |word: &str| initials(word).is_some_and(|first| wanted[first] & third_letter(word) != 0);
        let related = words::irregular_groups().filter(|forms| forms.clone().next().is_some_and(is_wanted));
        for form in Vec::from_iter(related.flatten()) {
            initials(form).into_iter().for_each(|first| wanted[first] |= third_letter(form));
        }
        self.wanted = Some(wanted);
        self
    }

    pub fn tokens(&mut self, text: &str) -> Vec<Token> {
        let mut tokens = Vec::new();
        self.scan(text, &mut |token| tokens.push(token));
        tokens
    }

    /// The terms that spell a name, in order.
    pub fn spelling(&mut self, text: &str) -> Vec<Term> {
        let tokens = self.tokens(text).into_iter();
        tokens.filter(|token| matches!(token.form, Form::Word | Form::Han)).map(|token| token.term).collect()
    }

    pub fn scan(&mut self, text: &str, emit: &mut impl FnMut(Token)) {
        let char_at = |at: usize| text[at..].chars().next();
        let (mut end, mut last_han) = (0, None);
        loop {
            // Most of a text is ASCII, which is passed over by bytes.
            let gap = ascii_run(text, end, |byte| !byte.is_ascii_alphanumeric());
            let start = end + gap;
            if let Some(at) = plain_word_at(text, start) {
                (end, last_han) = (at.end, None);
                self.word(text, at, emit);
                continue;
            }
            let Some(first) = char_at(start) else { return };
            end = start + first.len_utf8();
            let han_before = last_han.take().filter(|_| gap == 0);
            if is_cjk(first) {
                end += char_at(end).filter(|&next| is_voicing_mark(next)).map_or(0, char::len_utf8);
                emit(Token { term: hash_han(&text[start..end]), form: Form::Han, at: start..end });
                if let Some(before) = han_before {
                    emit(Token { term: hash_han(&text[before..end]), form: Form::HanPair, at: before..end });
                }
                last_han = Some(start);
                continue;
            }
            if !is_letter(first) {
                continue;
            }
            let mut word = start;
            loop {
                end += ascii_run(text, end, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
                let Some(next) = char_at(end) else { break };
                let joins = matches!(next, '_' | '-' | '.') && text[end + 1..].starts_with(is_letter);
                if !joins && !is_letter(next) {
                    break;
                }
                if joins || next.is_uppercase() && text[..end].ends_with(char::is_lowercase) {
                    self.word(text, word..end, emit);
                    word = end + usize::from(joins);
                }
                end += next.len_utf8();
            }
            self.word(text, word..end, emit);
            if word > start {
                emit(Token { term: self.terms_of(&text[start..end]).0, form: Form::Variant, at: start..end });
            }
            if let Some(month) = month_of(&text[start..end], &text[end..]) {
                emit(Token { term: self.terms_of(month).0, form: Form::Variant, at: start..end });
            }
        }
    }

    #[inline(always)]
    fn word(&mut self, text: &str, at: Range<usize>, emit: &mut impl FnMut(Token)) {
        let (term, beginning) = self.terms_of(&text[at.clone()]);
        emit(Token { term, form: Form::Word, at: at.clone() });
        if let Some(term) = beginning {
            emit(Token { term, form: Form::Beginning, at });
        }
    }

    #[inline(always)]
    fn terms_of(&mut self, word: &str) -> (Term, Option<Term>) {
        match &self.wanted {
            Some(wanted) if initials(word).is_some_and(|first| wanted[first] & third_letter(word) == 0) => {
                (UNWANTED, None)
            }
            _ => self.stemmed(word),
        }
    }

    fn stemmed(&mut self, word: &str) -> (Term, Option<Term>) {
        if let Some(&terms) = self.known.get(word) {
            return terms;
        }
        let folded = fold(word);
        let regular = words::regular_form(&folded);
        // A stemmer cuts names and borrowed words unevenly. Their first letters still agree.
        let beginning = regular
            .char_indices()
            .nth(4)
            .filter(|_| regular.starts_with(char::is_alphabetic) && !words::is_grammar(regular));
        let terms = (hash(&stem(regular)), beginning.map(|(at, last)| !hash(&regular[..at + last.len_utf8()])));
        self.known.insert(word.into(), terms);
        terms
    }
}

fn stem(folded: &str) -> Cow<'_, str> {
    Stemmer::create(if folded.starts_with(is_cyrillic) { Algorithm::Russian } else { Algorithm::English }).stem(folded)
}

/// Whether a word of a sentence is written as a name or as code: with a capital that no sentence needs, as a part of an
/// identifier, or in Latin letters among others.
pub fn is_name(sentence: &str, token: &Token) -> bool {
    let (before, word, after) = (&sentence[..token.at.start], &sentence[token.at.clone()], &sentence[token.at.end..]);
    let is_capital = word.starts_with(char::is_uppercase) && before.contains(char::is_alphabetic);
    let is_code = before.ends_with(['_', '`']) || after.starts_with(|c: char| c == '_' || c.is_ascii_uppercase());
    let is_foreign = word.is_ascii() && sentence.contains(|c| is_cjk(c) || is_cyrillic(c));
    token.form == Form::Word && word.starts_with(char::is_alphabetic) && (is_capital || is_code || is_foreign)
}

/// An ASCII word that is no identifier and no date, as most are: it has a capital only at its start, and nothing joined on.
#[inline(always)]
fn plain_word_at(text: &str, start: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    bytes.get(start).filter(|first| first.is_ascii())?;
    let end = start + 1 + ascii_run(text, start + 1, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    matches!(bytes[end..], [b' ' | b',' | b'\n' | b':' | b'*', ..] | [b'.', b' ' | b'\n', ..]).then_some(start..end)
}

/// How many ASCII bytes of a sort follow a place.
#[inline(always)]
fn ascii_run(text: &str, from: usize, is_of_sort: impl Fn(u8) -> bool) -> usize {
    let (bytes, mut end) = (text.as_bytes(), from);
    while end < bytes.len() && bytes[end].is_ascii() && is_of_sort(bytes[end]) {
        end += 1;
    }
    end - from
}

/// A number for the first two letters, which every form of a word shares. None unless they are plain ones.
#[inline(always)]
fn initials(word: &str) -> Option<usize> {
    if let [first, second, ..] = *word.as_bytes()
        && first.is_ascii_alphabetic()
        && second.is_ascii_lowercase()
    {
        return Some(usize::from(first.to_ascii_lowercase() - b'a') * PLAIN_LETTERS + usize::from(second - b'a'));
    }
    initials_in_any_script(word)
}

/// Its bit, if that is a Latin letter which folding leaves in its place.
#[inline(always)]
fn third_letter(word: &str) -> u32 {
    match *word.as_bytes() {
        [_, _, third, ..] if third.is_ascii_lowercase() => 1 << (third - b'a'),
        _ => ANY_LETTER,
    }
}

fn initials_in_any_script(word: &str) -> Option<usize> {
    let number = |letter: char| {
        let (first, before) = match letter {
            'a'..='z' => ('a', 0),
            'A'..='Z' => ('A', 0),
            '0'..='9' => ('0', 26),
            'а'..='я' => ('а', 36),
            'А'..='Я' => ('А', 36),
            _ => return None,
        };
        Some(before + letter as usize - first as usize)
    };
    let mut letters = word.chars();
    Some(number(letters.next()?)? * PLAIN_LETTERS + number(letters.next()?)?)
}

/// Letters and digits alone, in lower case and without accents or vowel marks.
pub fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    }
    let plain = |c: char| matches!(c, 'а'..='я' | 'А'..='Я');
    if word.chars().all(plain) {
        return word.to_lowercase();
    }
    let mut folded = String::with_capacity(word.len());
    for c in word.nfkd().flat_map(char::to_lowercase) {
        if c == '\u{306}' && folded.ends_with('и') {
            folded.pop();
            folded.push('й');
        } else if c.is_alphanumeric() && !is_vowel_mark(c) {
            // Unicode takes none of these apart, and a keyboard that lacks one has its stand-in.
            match c {
                'ı' => folded.push('i'),
                'ł' => folded.push('l'),
                'ø' => folded.push('o'),
                'đ' => folded.push('d'),
                'ς' => folded.push('σ'),
                'ٱ' => folded.push('ا'),
                'ß' => folded.push_str("ss"),
                _ => folded.push(c),
            }
        }
    }
    folded
}

/// The month of `2026-03-14` or `3月`, so that "in March" finds either.
fn month_of(word: &str, after: &str) -> Option<&'static str> {
    let number = match word.as_bytes() {
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..] => word.get(5..7)?,
        _ if after.starts_with('月') => word,
        _ => return None,
    };
    words::MONTHS.get(number.parse::<usize>().ok()?.checked_sub(1)?).copied()
}

#[inline]
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() && is_letter_beyond_ascii(c)
}

fn is_letter_beyond_ascii(c: char) -> bool {
    is_cyrillic(c) || !is_cjk(c) && (c.is_alphanumeric() || c < '\u{370}' && is_combining_mark(c) || is_vowel_mark(c))
}

/// What Hebrew, Arabic and Syriac may write around a word's letters and mostly leave out, and Arabic's stretching stroke.
/// The vowel signs of Indian scripts are not such: they are part of the spelling.
fn is_vowel_mark(c: char) -> bool {
    c == '\u{640}' || matches!(c, '\u{591}'..='\u{74a}' | '\u{898}'..='\u{8ff}') && is_combining_mark(c)
}

/// Follows a kana that is half-width or decomposed, where the usual form is one character.
fn is_voicing_mark(c: char) -> bool {
    matches!(c, '\u{3099}' | '\u{309a}' | '\u{ff9e}' | '\u{ff9f}')
}

fn hash_han(text: &str) -> Term {
    let has_one_form = |c| matches!(c, '\u{3400}'..='\u{9fff}');
    if text.chars().all(has_one_form) { hash(text) } else { hash(&text.nfkc().collect::<String>()) }
}

/// FNV-1a, folded. Terms are stored, so this must not vary with the compiler as the standard hasher may.
fn hash(text: &str) -> Term {
    let wide = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    (wide ^ (wide >> 32)) as Term
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        let mut analyzer = Analyzer::default();
        let asked = analyzer.spelling(query);
        [analyzer.narrowed(), Analyzer::default()].into_iter().all(|mut reader| {
            let held = reader.tokens(text);
            asked.iter().all(|&term| held.iter().any(|token| token.term == term))
        })
    }

    #[test]
    fn forms_of_one_word_meet() {
        for (query, text) in [
            ("deploying", "Deployed"),
            ("buy", "bought"),
            ("usefulness", "using"),
            ("ageing", "aging"),
            ("resume", "RESUME"),
            ("went", "goes"),
            ("going", "went"),
            ("марку корма", "корм марки"),
            ("елка", "Ёлки"),
            ("новый", "новыи\u{306}"),
            ("замок", "за\u{301}мок"),
            ("cafe", "Café"),
            ("rust", "用Ｒｕｓｔ写"),
            ("user name", "getUserName"),
            ("getusername", "get_user_name"),
            ("github", "GitHub"),
            ("в марте", "в 2026-03-14"),
            ("march", "3月14日"),
        ] {
            assert!(finds(query, text), "{query} in {text}");
        }
        for (one, other) in [
            ("مدرسة", "مَدْرَسَةٌ"),
            ("احمد", "أحمـــد"),
            ("בראשית", "בְּרֵאשִׁ֖ית"),
            ("ılık", "ILIK"),
            ("istanbul", "İstanbul"),
            ("kapali", "kapalı"),
            ("strasse", "Straße"),
            ("lodz", "Łódź"),
            ("ｻｰﾊﾞｰ", "サーバー"),
            ("ﾊﾟｽ", "ハ\u{309a}ス"),
        ] {
            assert!(finds(one, other) && finds(other, one), "{one} and {other}");
        }
        assert!(!finds("ﾊﾞｽ", "パス") && !finds("कम", "काम"));
        assert!(!finds("shop", "workshop"));
    }

    #[test]
    fn han_pairs_do_not_cross_punctuation() {
        let text = "数据库，备份";
        let tokens = Analyzer::default().tokens(text);
        let pairs = tokens.iter().filter(|token| token.form == Form::HanPair).map(|token| &text[token.at.clone()]);
        assert_eq!(pairs.collect::<Vec<_>>(), ["数据", "据库", "备份"]);
    }
}
