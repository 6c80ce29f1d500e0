//! What set-up asks. Each question is put once for a vault, and its other devices and agents inherit the answer.

use anyhow::Result;
use clap::ValueEnum;

use super::vault_side::{doubtful_profiles, has_mailbox};
use super::{Ask, Choices, Language};
use crate::agents::agent::Agent;
use crate::agents::routing;
use crate::choices::{self, Chosen, Question};
use crate::git;
use crate::home::Home;
use crate::memory::MemorySettings;
use crate::vault::Folder;

pub struct Interview<'a> {
    pub home: &'a Home,
    pub folder: &'a Folder,
    pub agent: &'a Agent,
    pub chosen: &'a Chosen,
}

fn agrees(ask: Ask, question: &str, default: bool) -> Result<bool> {
    Ok(ask(question, if default { &["yes", "no"] } else { &["no", "yes"] })? == "yes")
}

impl Interview<'_> {
    /// For an agent's first set-up on this device. It fills in what the flags have left open.
    pub fn hold(&self, choices: &mut Choices, ask: Option<Ask>) -> Result<()> {
        let is_inherited = self.chosen.answer(Question::Recall).is_some();
        // Only a no is inherited: what this device's own settings turn off stays off.
        choices.recall = choices.recall.or(self.chosen.answer(Question::Recall).filter(|is_on| !is_on));
        choices.capture = choices.capture.or(self.chosen.answer(Question::Capture).filter(|is_on| !is_on));
        match ask {
            Some(ask) if is_inherited => self.confirm(choices, ask),
            Some(ask) => self.ask_all(choices, ask),
            None => Ok(()),
        }
    }

    /// What moves this computer's files, or downloads, needs a yes here too. One covers it all.
    fn confirm(&self, choices: &mut Choices, ask: Ask) -> Result<()> {
        let is_wanted = |question| self.chosen.answer(question) == Some(true);
        let shares = choices.share.is_none() && is_wanted(Question::Share);
        let keeps_memory =
            choices.auto_memory.is_none() && self.agent.built_in_memory.is_some() && is_wanted(Question::AutoMemory);
        let mut offers = std::mem::take(&mut choices.offers);
        offers.retain(|(question, _)| match question {
            Question::Import => choices.capture != Some(false) && self.chosen.answer(*question) != Some(false),
            _ => is_wanted(*question),
        });
        let own =
            [(shares, "share its rules, skills and commands"), (keeps_memory, "keep its built-in memory in the vault")];
        let own = own.into_iter().filter(|(is_offered, _)| *is_offered).map(|(_, what)| what);
        let listed: String =
            own.chain(offers.iter().map(|(_, what)| what.as_str())).map(|what| format!("\n  {what}")).collect();
        let question = format!(
            "The vault's earlier answers hold here too. For {} on this computer, also:{listed}\n",
            self.agent.title
        );
        let is_agreed = !listed.is_empty() && agrees(ask, &question, true)?;
        choices.accepted = Some(offers.into_iter().filter(|_| is_agreed).map(|(question, _)| question).collect());
        if is_agreed {
            choices.share = choices.share.or(shares.then_some(true));
            choices.auto_memory = choices.auto_memory.take().or(keeps_memory.then(usual_auto_memory));
        }
        Ok(())
    }

    fn ask_all(&self, choices: &mut Choices, ask: Ask) -> Result<()> {
        let (folder, settings) = (self.folder, choices::in_force::<MemorySettings>(self.home)?);
        if choices.recall.is_none() {
            let question = "Recall: put relevant notes before the model at each prompt?";
            choices.recall = Some(agrees(ask, question, settings.recall)?);
        }
        if choices.capture.is_none() {
            let question = "Capture: keep each prompt and answer as a note in the vault?";
            choices.capture = Some(agrees(ask, question, settings.capture)?);
        }
        if choices.share.is_none() {
            let with_memory = self.agent.built_in_memory.is_some() && choices.auto_memory.is_none();
            let what =
                if with_memory { "rules, skills, commands and built-in memory" } else { "rules, skills and commands" };
            let shares =
                agrees(ask, &format!("Share {}'s {what} with your other computers?", self.agent.title), false)?;
            choices.share = Some(shares);
            choices.auto_memory = choices.auto_memory.take().or((shares && with_memory).then(usual_auto_memory));
        }
        if choices.mailbox.is_none()
            && self.chosen.answer(Question::Mailbox).is_none()
            && let Some(remote) = git::usual_remote(folder.root())
            && !has_mailbox(self.home)?
        {
            let place = git::without_credentials(&remote);
            let question =
                format!("Leave encrypted changes at {place}, so that they reach a computer that is off now?");
            choices.mailbox = agrees(ask, &question, true)?.then_some(Some(remote));
        }
        if choices.profile.is_none() {
            let doubtful = doubtful_profiles(folder, &settings)?;
            let numbers = &["1", "2", "3", "4", "5"][..doubtful.len().min(5)];
            let listed: String =
                numbers.iter().zip(&doubtful).map(|(number, path)| format!("\n  {number}  {path}")).collect();
            if !doubtful.is_empty() {
                let question = format!("Which note is your profile, where preferences are to be written?{listed}\n");
                let answer = ask(&question, &[numbers, &["none"]].concat())?;
                choices.profile =
                    numbers.iter().position(|number| *number == answer).map(|at| doubtful[at].to_string());
            }
        }
        if choices.starter.is_none() && choices.routing_note.is_none() && routing::find(folder, &settings)?.is_none() {
            let question = "The vault has no routing note. Write a starter in English, Russian or Chinese?";
            choices.starter = Language::from_str(ask(question, &["no", "en", "ru", "zh"])?, true).ok();
        }
        Ok(())
    }
}

fn usual_auto_memory() -> Option<String> {
    Some(MemorySettings::AUTO_MEMORY.into())
}
