//! Which script a letter belongs to. The scripts that are written without spaces need their words found in another way.

/// Han and kana. Two texts in them are compared letter by letter. The weave depends on this very range.
pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The same with Thai, Lao, Burmese and Khmer, in which the merge counts each letter as a word too.
pub fn is_unspaced(letter: char) -> bool {
    is_han(letter) || matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// The letters of Chinese, Japanese and Korean, without their punctuation. Search takes them singly and in pairs.
pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30fa}' | 'ー' | '\u{ff66}'..='\u{ff9d}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

pub fn is_cyrillic(c: char) -> bool {
    matches!(c, '\u{400}'..='\u{481}')
}
