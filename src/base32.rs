//! Crockford's base 32, for what people copy by hand: it has no letters that look like digits.

use anyhow::{Result, bail};
use data_encoding::{Encoding, Specification};

pub const ALPHABET: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

fn encoding() -> Encoding {
    let mut specification = Specification::new();
    specification.symbols.push_str(ALPHABET);
    specification.encoding().expect("the alphabet has 32 symbols")
}

/// The symbols that were meant, without spaces and dashes.
pub fn symbols(typed: &str) -> Vec<char> {
    let meant = |symbol: char| match symbol.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    };
    typed.chars().filter(|&c| !c.is_whitespace() && !"-–—\u{feff}".contains(c)).map(meant).collect()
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
