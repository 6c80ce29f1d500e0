//! The one JSON value that a hook is handed on stdin.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::loose_json::without_lone_surrogates;

const LARGEST_INPUT: u64 = 256 << 20;
const NO_EVENT: &str = "stdin is not a hook event";

/// Does not wait for the stream to end.
pub fn read(mut stream: impl BufRead) -> Result<Value> {
    // PowerShell puts a BOM before what it pipes.
    if stream.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        stream.consume(3);
    }
    // Skipping a value finds its end, and does not mind what its strings hold.
    let mut input = Recording { stream: stream.take(LARGEST_INPUT), bytes: Vec::new() };
    IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut input)).context(NO_EVENT)?;
    serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(&input.bytes))).context(NO_EVENT)
}

struct Recording<R> {
    stream: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Recording<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&count| self.bytes.extend(&buffer[..count]))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bom_is_accepted() {
        assert_eq!(super::read("\u{feff}{\"a\": 1}\r\n".as_bytes()).unwrap()["a"], 1);
    }

    #[test]
    fn half_a_letter_costs_only_itself() {
        assert_eq!(super::read(&b"{\"a\": \"x\\ud83d y\xd1\"} and no end"[..]).unwrap()["a"], "x\u{fffd} y\u{fffd}");
    }
}
