//! The user's own model: a command that reads a request and prints a reply.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use crate::loose_json::without_lone_surrogates;
use crate::memory::quoting::frame;
use crate::memory::shown::for_model;
use crate::memory::{Memory, state};
use crate::platform::ProcessTree;

/// Set for the model's command. brain's hooks do nothing under it, so a `claude -p` is neither captured nor distilled.
pub const NESTED: &str = "BRAIN_NESTED";

const PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_REPLY: u64 = 1 << 20;

pub struct ModelCommand {
    pub command: String,
    words: Vec<String>,
    dir: std::path::PathBuf,
}

/// `command`, or else the one in the settings.
pub fn model(memory: &Memory, command: Option<&str>) -> Result<ModelCommand> {
    let command = command
        .or(memory.settings.model.as_deref())
        .context("no model is named; give one with --command, such as --command \"claude -p\"")?;
    Ok(ModelCommand {
        command: command.to_owned(),
        words: split_words(command)?,
        dir: state::dir(&memory.home).join("model"),
    })
}

impl ModelCommand {
    pub fn ask(&self, request: &str) -> Result<String> {
        // Files, not pipes: a command that reads nothing, or leaves a child behind, cannot block us.
        let (mut input, output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(for_model(request).as_bytes())?;
        input.rewind()?;
        let program = std::path::Path::new(&self.words[0]);
        let mut command =
            Command::new(if program.components().count() > 1 { std::path::absolute(program)? } else { program.into() });
        // An empty folder gives an agent no project's files or instructions.
        std::fs::create_dir_all(&self.dir)?;
        command.args(&self.words[1..]).current_dir(&self.dir).env(NESTED, "1").env_remove("CLAUDECODE");
        command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let (mut child, tree) = ProcessTree::spawn(&mut command)
            .with_context(|| format!("cannot run `{}`; give the program's full path", self.command))?;
        let started = Instant::now();
        let status = loop {
            let flooded = output.metadata()?.len().max(errors.metadata()?.len() / 16) > LONGEST_REPLY;
            if flooded || started.elapsed() > PATIENCE {
                tree.end();
                child.wait()?;
                bail!(
                    "`{}` was stopped: it {}",
                    self.command,
                    if flooded { "printed over 1 MB" } else { "gave no reply in 10 minutes" }
                );
            }
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        };
        let reply = read_back(output)?;
        let complaint = crate::secrets::redact(&format!("{} {reply}", read_back(errors)?));
        ensure!(status.success(), "`{}` failed ({status}): {}", self.command, frame::abridged(&complaint, 300));
        Ok(reply)
    }
}

fn read_back(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LONGEST_REPLY).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The JSON object in a reply. Models like to put thoughts, a fence or a greeting around it.
pub fn parse_reply<T: DeserializeOwned>(reply: &str) -> Result<T> {
    let answer = reply
        .split_once("</think>")
        .filter(|_| reply.trim_start().starts_with("<think>"))
        .map_or(reply, |(_, answer)| answer);
    let object = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    serde_json::from_str(&without_lone_surrogates(object.context("the model's reply holds no JSON object")?))
        .context("the model's reply is not the JSON that was asked for")
}

/// Split at spaces outside quotes. No shell runs, and a backslash is a letter, as Windows paths need.
fn split_words(command: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in command.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if c.is_whitespace() => words.extend(word.take()),
            None if matches!(c, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    ensure!(
        quote.is_none() && !words.is_empty(),
        "the model's command {command:?} is empty, or has a quote that is never closed"
    );
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_words_and_nothing_is_expanded() {
        let words = split_words(r#""C:\My tools\claude.exe"  -p --tools '' $HOME;x"#).unwrap();
        assert_eq!(words, [r"C:\My tools\claude.exe", "-p", "--tools", "", "$HOME;x"]);
        assert!(split_words("claude \"-p").is_err() && split_words(" ").is_err());
    }

    #[test]
    fn a_reply_may_be_wrapped_but_not_cut_short() {
        let parse = parse_reply::<serde_json::Value>;
        assert_eq!(parse("<think>{no}</think>Here:\n```json\n{\"a\": 1}\n```").unwrap()["a"], 1);
        assert!(parse("{\"a\": {\"b\": 1}").is_err() && parse("} sorry {").is_err());
    }
}
