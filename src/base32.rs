//! Crockford's base 32, for what people copy by hand: it has no letters that look like digits.

use anyhow::{Result, bail};
use data_encoding::{Encoding, Specification};
use unicode_normalization::UnicodeNormalization;

pub const ALPHABET: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// What is typed for a symbol that looks the same: by mistake, or on a Russian keyboard.
const LOOKALIKES: [(&str, char); 14] = [
    ("OО", '0'),
    ("IL", '1'),
    ("З", '3'),
    ("А", 'A'),
    ("В", 'B'),
    ("С", 'C'),
    ("Е", 'E'),
    ("Н", 'H'),
    ("К", 'K'),
    ("М", 'M'),
    ("Р", 'P'),
    ("Т", 'T'),
    ("Х", 'X'),
    ("У", 'Y'),
];
/// What a Chinese or Japanese keyboard may give for a dash, and Unicode counts as letters.
const DASHLIKE_LETTERS: &str = "ー一";

fn encoding() -> Encoding {
    let mut specification = Specification::new();
    specification.symbols.push_str(ALPHABET);
    specification.encoding().expect("the alphabet has 32 symbols")
}

/// The symbols that were meant. Full-width letters count as plain ones. Dashes, quotes and whatever else is no letter or
/// digit are left out, since the checksum catches a symbol that is lost that way.
pub fn symbols(typed: &str) -> Vec<char> {
    let meant = |symbol: char| match LOOKALIKES.iter().find(|(others, _)| others.contains(symbol)) {
        Some((_, meant)) => *meant,
        None => symbol,
    };
    let is_symbol = |symbol: &char| symbol.is_alphanumeric() && !DASHLIKE_LETTERS.contains(*symbol);
    typed.nfkc().flat_map(char::to_uppercase).filter(is_symbol).map(meant).collect()
}

pub fn value(symbol: char) -> Result<usize> {
    let Some(value) = ALPHABET.find(symbol) else { bail!("it cannot have {symbol:?} in it") };
    Ok(value)
}

pub fn decode(symbols: &[char]) -> Result<Vec<u8>> {
    symbols.iter().try_for_each(|symbol| value(*symbol).map(drop))?;
    Ok(encoding().decode(String::from_iter(symbols).as_bytes())?)
}

pub fn encode(bytes: &[u8]) -> Vec<char> {
    encoding().encode(bytes).chars().collect()
}

pub fn grouped(symbols: &[char], size: usize) -> String {
    symbols.chunks(size).map(String::from_iter).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_as_people_type_it() {
        let forms = [
            "ab10-cx",
            "“AB10\u{2011}CX”.",
            "ＡＢ１０－ＣＸ",
            "«АВlО\u{2212}СХ»",
            "`AB10\r\n  CX`",
            "AB10ー\u{200b}CX",
        ];
        for typed in forms {
            assert_eq!(String::from_iter(symbols(typed)), "AB10CX", "{typed}");
        }
    }
}
