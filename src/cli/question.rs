//! Questions for a user who sits at a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;

use super::Context;
use crate::choices::{Chosen, Question};
use crate::node::requests;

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
        let typed = line(&format!("{question} ({}) [{}]", answers.join("/"), answers[0]))?;
        let typed = in_english(&typed);
        if let Some(answer) = answers.iter().find(|answer| answer.starts_with(&typed) || typed.starts_with(**answer)) {
            return Ok(answer);
        }
    }
}

/// A keyboard that is set to Russian or Chinese need not be switched for a yes or a no.
fn in_english(typed: &str) -> String {
    let typed = typed.nfkc().collect::<String>().to_lowercase();
    match typed.trim_matches(|letter: char| !letter.is_alphanumeric()) {
        "да" | "д" | "是" | "是的" | "好" | "好的" | "对" | "要" => "yes".into(),
        "нет" | "н" | "否" | "不" | "不是" | "不要" | "不用" => "no".into(),
        _ => typed,
    }
}

/// Asks for a yes or a no, unless that was done for this vault before, on whichever device. Then it is a no.
pub fn once_for_vault(context: &Context, question: Question, text: &str, default: bool) -> Result<bool> {
    if Chosen::read(&context.home)?.answer(question).is_some() {
        return Ok(false);
    }
    let is_wanted = ask(text, if default { &["yes", "no"] } else { &["no", "yes"] })? == "yes";
    context.client()?.ask(requests::Choose(vec![question.answered(is_wanted)])).map(|()| is_wanted)
}

#[cfg(test)]
mod tests {
    #[test]
    fn yes_and_no_are_known_in_three_languages() {
        let typed = ["Да", "да.", "是。", "НЕТ", "否", "Ｙ", "ru", "даже"];
        assert_eq!(typed.map(super::in_english), ["yes", "yes", "yes", "no", "no", "y", "ru", "даже"]);
    }
}
