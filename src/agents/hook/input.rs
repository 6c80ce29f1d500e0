//! The one JSON value that a hook is handed on stdin.

use std::io::BufRead;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

const LARGEST_INPUT: u64 = 256 << 20;

/// Does not wait for the stream to end.
pub fn read(mut stream: impl BufRead) -> Result<Value> {
    // PowerShell puts a BOM before what it pipes.
    if stream.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
        stream.consume(3);
    }
    Value::deserialize(&mut serde_json::Deserializer::from_reader(stream.take(LARGEST_INPUT)))
        .context("stdin is not a hook event")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bom_is_accepted() {
        assert_eq!(super::read("\u{feff}{\"a\": 1}\r\n".as_bytes()).unwrap()["a"], 1);
    }
}
