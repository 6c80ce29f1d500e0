//! The part of set-up that says which sessions are this vault's.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::Adjustment;
use crate::agents::scope::{SessionSettings, VaultClaim, is_same};
use crate::home::Home;
use crate::paths::real_path;
use crate::platform::plain_path;

pub struct Sessions {
    /// `None` if they stay as they are.
    settings: Option<SessionSettings>,
    pub remarks: Vec<String>,
}

impl Sessions {
    /// `wired` is the homes that the agent is wired to so far, the first one first. `folders` add to earlier ones.
    pub fn plan(home: &Home, wired: &[Home], folders: &[PathBuf]) -> Result<Self> {
        let claims: Vec<VaultClaim> =
            wired.iter().filter_map(|home| VaultClaim::of(home).transpose()).collect::<Result<_>>()?;
        let others = || claims.iter().filter(|claim| !is_same(&claim.home, home));
        let saved: SessionSettings = home.settings()?;
        let (mut settings, mut remarks) = (saved.clone(), Vec::new());
        for folder in folders {
            let real = real_path(folder)?;
            let path = plain_path(&real)?;
            ensure!(!real.is_file(), "{path} is a file; `--for` takes a folder");
            if let Some(other) = others().find(|other| other.folders().any(|taken| taken == real)) {
                let (vault, config) = (other.vault.display(), other.home.config_path());
                bail!("sessions in {path} belong to the vault {vault}; its folders are in {}", config.display());
            }
            remarks.extend((!real.exists()).then(|| format!("{path} does not exist yet. Is it spelled right?")));
            settings.folders.extend(Some(path).filter(|path| !settings.folders.contains(path)));
        }

        let first = claims.iter().find(|claim| !claim.settings.only_these).filter(|first| !is_same(&first.home, home));
        let was_wired = claims.len() > others().count();
        // A vault that was given folders keeps to them when the first one has gone.
        settings.only_these = first.is_some() || was_wired && saved.only_these && !saved.folders.is_empty();
        let own = VaultClaim { settings: settings.clone(), ..VaultClaim::of(home)?.context("there is no vault yet")? };
        let own: Vec<String> = own.folders().map(|folder| folder.display().to_string()).collect();
        if settings.only_these {
            let rest = first.map_or("no vault".into(), |first| format!("the vault {}", first.vault.display()));
            remarks.push(format!(
                "This vault gets the sessions that start under {}, and {rest} gets the rest. `--for DIR` adds a folder.",
                own.join(" or ")
            ));
        } else if !settings.folders.is_empty() {
            remarks.push(format!(
                "As the first vault, this one also gets every session that no other was given. To stop that, \
                 set `only_these = true` under [sessions] in {}.",
                home.config_path().display()
            ));
        }
        Ok(Self { settings: (settings != saved).then_some(settings), remarks })
    }

    pub fn change(&self, home: &Home) -> Option<Adjustment> {
        let settings = self.settings.as_ref()?;
        let folders = ["the vault".to_owned()].into_iter().chain(settings.folders.iter().cloned());
        let rest = if settings.only_these { "and no others" } else { "and those that no other vault has" };
        let what = format!("take the sessions under {}, {rest}", folders.collect::<Vec<_>>().join(", "));
        Some(Adjustment { path: home.config_path().display().to_string(), what })
    }

    pub fn apply(&self, home: &Home) -> Result<()> {
        self.settings.iter().try_for_each(|settings| home.save_settings(settings))
    }
}
