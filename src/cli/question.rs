//! Questions for a user who sits at a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

pub fn may_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn line(question: &str) -> Result<String> {
    eprint!("{question} ");
    let mut line = String::new();
    ensure!(io::stdin().read_line(&mut line)? > 0, "no answer came, so nothing was changed");
    Ok(line.trim().to_owned())
}

/// Asks until one of the answers, or its start, is typed. The first is the default.
pub fn ask(question: &str, answers: &[&'static str]) -> Result<&'static str> {
    loop {
        let typed = line(&format!("{question} ({}) [{}]", answers.join("/"), answers[0]))?.to_lowercase();
        if let Some(answer) = answers.iter().find(|answer| answer.starts_with(&typed) || typed.starts_with(**answer)) {
            return Ok(answer);
        }
    }
}
