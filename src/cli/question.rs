//! Questions for a user who sits at a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

pub fn may_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks until one of the answers, or its start, is typed. The first is the default.
pub fn ask(question: &str, answers: &[&'static str]) -> Result<&'static str> {
    loop {
        eprint!("{question} ({}) [{}] ", answers.join("/"), answers[0]);
        let mut line = String::new();
        ensure!(io::stdin().read_line(&mut line)? > 0, "no answer came, so nothing was changed");
        let typed = line.trim().to_lowercase();
        if let Some(answer) = answers.iter().find(|answer| answer.starts_with(&typed) || typed.starts_with(**answer)) {
            return Ok(answer);
        }
    }
}
