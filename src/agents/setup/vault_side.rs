//! The part of set-up that concerns brain's own side: memory settings, starter notes and the mailbox.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Adjustment, Choices, starter};
use crate::agents::routing;
use crate::choices::{self, Chosen, Question};
use crate::git;
use crate::home::Home;
use crate::memory::{MemorySettings, is_tagged_as_some_profile};
use crate::node::{Client, requests};
use crate::note::NotePath;
use crate::store::Catalog;
use crate::vault::Folder;

pub struct VaultSide {
    /// `None` if they stay as they are.
    settings: Option<MemorySettings>,
    notes: Vec<(NotePath, String)>,
    mailbox: Option<String>,
    /// What is to hold on the other devices.
    answers: Vec<(String, String)>,
    pub remarks: Vec<String>,
}

impl VaultSide {
    pub fn plan(home: &Home, folder: &Folder, choices: &Choices) -> Result<Self> {
        let (own, saved): (MemorySettings, MemorySettings) = (home.settings()?, choices::in_force(home)?);
        let mut settings = saved.clone();
        settings.recall = choices.recall.unwrap_or(saved.recall);
        settings.capture = choices.capture.unwrap_or(saved.capture);
        let catalog = Catalog::open(home)?;
        let mut remarks = Vec::new();

        settings.profile = choices
            .profile
            .as_deref()
            .map(|name| existing_note(folder, name))
            .transpose()?
            .map(Into::into)
            .or(settings.profile);
        if let Some(likeliest) = doubtful_profiles(folder, &settings)?.first() {
            remarks.push(format!(
                "{likeliest} may be your profile. `--profile PATH` says where preferences are to be written."
            ));
        }

        let mut notes = Vec::new();
        if let Some(language) = choices.starter {
            let listing = folder.files()?;
            let paths = || listing.files.iter().map(|(path, _)| path);
            let existing = starter::Existing {
                profile: settings
                    .possible_profiles(paths())
                    .into_iter()
                    .find_map(|(path, is_taken)| is_taken.then_some(path)),
                projects_folder: settings.usual_projects_folder(paths()),
            };
            notes = starter::notes(language, [vec![catalog.device().to_owned()], catalog.peers()].concat(), &existing)?;
            let taken = listing.files.iter().map(|(path, _)| path.as_str());
            let taken = taken.chain(listing.skipped.iter().map(|file| file.path.as_str()));
            let taken: Vec<String> = taken.map(str::to_lowercase).collect();
            notes.retain(|(path, _)| !taken.contains(&path.as_str().to_lowercase()));
        }
        let routing_note = match &choices.routing_note {
            Some(name) => Some(existing_note(folder, name)?),
            None => routing::find(folder, &settings)?,
        };
        match routing_note {
            Some(path) => {
                notes.retain(|(new, _)| new.as_str() != routing::DEFAULT);
                settings.routing_note = (path.as_str() != routing::DEFAULT).then(|| path.to_string());
            }
            None if choices.starter.is_some() => settings.routing_note = None,
            None => remarks.push(
                "The vault has no routing note. `--starter en`, `ru` or `zh` writes one; `--routing-note PATH` names yours."
                    .into(),
            ),
        }

        let mailbox = match &choices.mailbox {
            Some(None) => Some(
                git::usual_remote(folder.root())
                    .context("the vault has no git remote; name a place after --mailbox")?,
            ),
            named => named.clone().flatten(),
        };
        if mailbox.is_none() && !catalog.peers().is_empty() && !has_mailbox(home)? {
            let remedy = git::usual_remote(folder.root()).map_or("`brain mailbox add PLACE`".into(), |remote| {
                format!("`--mailbox`, which leaves them encrypted at {},", git::without_credentials(&remote))
            });
            remarks.push(format!(
                "Changes pass only while two devices are on together. {remedy} or an always-on third device ends that wait."
            ));
        }

        if let Some(name) = &choices.auto_memory {
            settings.auto_memory = name.as_deref().map(|name| subfolder(folder, name)).transpose()?;
        }
        let answers = answers(&Chosen::read(home)?, choices, &saved, &settings);
        // What only the other devices have chosen is not written down here.
        let place = |new: &Option<String>, in_force: &Option<String>, own: &Option<String>| {
            if new == in_force { own.clone() } else { new.clone() }
        };
        let (profile, routing_note) = (
            place(&settings.profile, &saved.profile, &own.profile),
            place(&settings.routing_note, &saved.routing_note, &own.routing_note),
        );
        let MemorySettings { recall, capture, auto_memory, .. } = settings.clone();
        let to_save = (settings != saved).then_some(MemorySettings {
            recall,
            capture,
            auto_memory,
            profile,
            routing_note,
            ..own
        });
        Ok(Self { settings: to_save, notes, mailbox, answers, remarks })
    }

    pub fn changes(&self, home: &Home, folder: &Folder) -> Vec<Adjustment> {
        let change = |path: PathBuf, what: String| Adjustment { path: path.display().to_string(), what };
        let switch = |on| if on { "on" } else { "off" };
        let settings = self.settings.iter().map(|new| {
            let routing_note = new.routing_note.as_deref().unwrap_or(routing::DEFAULT);
            let profile = new.profile.as_ref().map_or(String::new(), |profile| format!(", profile {profile}"));
            let built_in =
                new.auto_memory.as_ref().map_or(String::new(), |folder| format!(", built-in memory in {folder}"));
            format!(
                "set recall {}, capture {}, routing note {routing_note}{profile}{built_in}",
                switch(new.recall),
                switch(new.capture)
            )
        });
        let mailbox = self.mailbox.iter().map(|place| format!("add the mailbox {}", git::without_credentials(place)));
        let own = settings.chain(mailbox).map(|what| change(home.config_path(), what));
        let notes = self.notes.iter().map(|(path, _)| format!("write the starter note {path}"));
        own.chain(notes.map(|what| change(folder.root().to_owned(), what))).collect()
    }

    pub fn apply(&self, home: &Home, folder: &Folder) -> Result<()> {
        if let Some(place) = &self.mailbox {
            Client::connect(home)?.ask(requests::AddMailbox::at(place)?)?;
        }
        for (path, text) in &self.notes {
            folder.edit(path, |old| Ok(old.unwrap_or(text).to_owned()))?;
        }
        self.settings.iter().try_for_each(|settings| home.save_settings(settings))?;
        if self.answers.is_empty() {
            Ok(())
        } else {
            Client::connect(home)?.ask(requests::Choose(self.answers.clone()))
        }
    }
}

/// The first set-up answers for the vault, and a later one where it has changed something.
fn answers(
    chosen: &Chosen,
    choices: &Choices,
    before: &MemorySettings,
    after: &MemorySettings,
) -> Vec<(String, String)> {
    let is_first = chosen.answer(Question::Recall).is_none();
    let switches = [
        (Question::Recall, choices.recall.or(is_first.then_some(after.recall))),
        (Question::Capture, choices.capture.or(is_first.then_some(after.capture))),
        (Question::Share, choices.share.filter(|is_on| *is_on)),
        (Question::AutoMemory, (after.auto_memory.is_some() && before.auto_memory.is_none()).then_some(true)),
    ];
    let changed = switches.into_iter().filter(|(question, is_on)| *is_on != chosen.answer(*question));
    let places =
        [("profile", &before.profile, &after.profile), ("routing_note", &before.routing_note, &after.routing_note)];
    let moved = places.into_iter().filter(|(_, before, after)| before != after);
    let moved = moved.map(|(key, _, place)| (key.to_owned(), place.clone().unwrap_or_default()));
    changed.filter_map(|(question, is_on)| Some(question.answered(is_on?))).chain(moved).collect()
}

/// The notes that may be the profile, unless it is clear which one is.
pub fn doubtful_profiles(folder: &Folder, settings: &MemorySettings) -> Result<Vec<NotePath>> {
    let listing = folder.files()?;
    let possible = settings.possible_profiles(listing.files.iter().map(|(path, _)| path));
    let is_clear = settings.profile.is_some() || possible.iter().filter(|(_, is_taken)| *is_taken).count() == 1;
    if is_clear || !possible.is_empty() {
        return Ok(possible.into_iter().filter(|_| !is_clear).map(|(path, _)| path.clone()).collect());
    }
    /// More than this many with such a tag are other people's.
    const MOST_TAGGED: usize = 3;
    let is_tagged = |path: &NotePath| {
        folder.read_file(path).is_ok_and(|it| is_tagged_as_some_profile(&String::from_utf8_lossy(&it)))
    };
    let notes = listing.files.into_iter().map(|(path, _)| path).filter(|path| path.as_str().ends_with(".md"));
    let tagged = Vec::from_iter(notes.filter(is_tagged).take(MOST_TAGGED + 1));
    Ok(if tagged.len() > MOST_TAGGED { Vec::new() } else { tagged })
}

pub fn has_mailbox(home: &Home) -> Result<bool> {
    Ok(!Client::connect(home)?.ask(requests::GetStatus)?.mailboxes.is_empty())
}

/// Takes the note as people name it: from the working folder, from the vault or absolute, with or without `.md`.
fn existing_note(folder: &Folder, name: &str) -> Result<NotePath> {
    let bases = std::env::current_dir().into_iter().chain([folder.root().to_owned()]);
    let places = bases.flat_map(|base| [base.join(name), base.join(format!("{name}.md"))]);
    let found = places.filter_map(|place| folder.locate(&place)).find(|path| folder.read_file(path).is_ok());
    found.with_context(|| format!("{name} is not a note in {}; give its path from there", folder.root().display()))
}

fn subfolder(folder: &Folder, name: &str) -> Result<String> {
    let index = folder.locate(&folder.root().join(name).join("MEMORY.md"));
    let inside = index.as_ref().and_then(|index| index.as_str().strip_suffix("/MEMORY.md"));
    let inside = inside.with_context(|| format!("{name:?} is not a folder that syncs, below the vault's top"))?;
    let path = folder.root().join(inside);
    ensure!(!path.is_file(), "{} is a file; name a folder", path.display());
    Ok(inside.to_owned())
}
