//! What an agent's own part of set-up works with. It changes files only in memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::documents::Documents;
use super::receipt::Receipt;
use super::rules;
use crate::agents::scope::{SessionSettings, VaultClaim, is_same};
use crate::home::Home;
use crate::platform::{self, plain_path};

/// The agent's own time-out for a hook, which must never be the one that strikes: it drops what was printed.
pub const HOOK_TIMEOUT_SECONDS: u64 = 30;

pub struct Wiring {
    pub own: Own,
    /// The agent's configuration.
    pub folder: PathBuf,
    /// Empty while unwiring, which needs no vault.
    pub vault: String,
    /// False if some sessions are not this vault's. The agent's configuration holds for all, so it then grants no folder.
    pub is_for_all_sessions: bool,
    /// The grants that set-up has made for other vaults' folders, which go for the same reason.
    others_grants: Vec<(String, String)>,
    pub documents: Documents,
    pub receipt: Receipt,
    pub remarks: Vec<String>,
    /// What keeps the hooks from working, and only the user can mend.
    pub obstacles: Vec<String>,
}

/// How brain's entries name it.
#[derive(Clone)]
pub struct Own {
    pub agent: &'static str,
    pub program: String,
    /// Named in every entry, since the agent may be started where `BRAIN_HOME` is not set.
    pub home: String,
}

/// An MCP server in an agent's configuration: its name, and its home if it is brain's.
pub type Server = (String, Option<String>);

impl Wiring {
    /// `wired` are the homes that the agent serves.
    pub fn new(home: &Home, agent: &'static str, wired: Vec<Home>, folder: PathBuf, receipt: Receipt) -> Result<Self> {
        let others = other_vaults(home, wired);
        let receipts = others.iter().filter_map(|other| Receipt::load(&Receipt::path(other, agent, &folder)).ok()?);
        let grants = receipts.flat_map(|receipt| receipt.permissions);
        // Another vault's tools refuse a session that is not its own.
        let others_grants = grants.filter(|(_, entry)| !entry.starts_with("mcp__")).collect();
        let is_for_all_sessions =
            others.is_empty() && !home.settings::<SessionSettings>().is_ok_and(|it| it.only_these);
        let own = Own { agent, program: plain_path(&platform::own_program()?)?, home: plain_path(home.dir())? };
        let (vault, documents, remarks, obstacles) = Default::default();
        Ok(Self { own, folder, vault, is_for_all_sessions, others_grants, documents, receipt, remarks, obstacles })
    }

    /// Adds the rules, or removes them if the user has declined them and no other vault needs them.
    pub fn offer_rules(&mut self, path: &Path, is_shared: bool) -> Result<()> {
        if self.receipt.without_rules {
            self.remove_rules(path, is_shared);
            return Ok(());
        }
        let add = |text: &str| rules::add(text, self.own.agent);
        let added = self.documents.edit_text(path, "add the rules for using the vault", add);
        added.context("cannot add the rules; mend that file, or pass --no-rules")
    }

    pub fn remove_rules(&mut self, path: &Path, is_shared: bool) {
        if !is_shared && let Err(error) = self.documents.edit_text(path, "remove brain's rules", rules::remove) {
            self.remarks
                .push(format!("{} was left as it is: {error:#}", path.file_name().unwrap_or_default().display()));
        }
    }

    /// `entry` gives access to the vault's folder. It is wanted unless that would let in another vault's sessions.
    pub fn folder_grant<'e>(&self, entry: &'e str) -> Option<&'e str> {
        self.is_for_all_sessions.then_some(entry)
    }

    /// Takes from the receipt what set-up once put into `list` and is not wanted now, as when the vault has moved.
    pub fn outdated_grants(&mut self, list: &str, wanted: &[&str]) -> Vec<String> {
        let is_outdated = |(granted, entry): &(String, String)| granted == list && !wanted.contains(&entry.as_str());
        let others = self.others_grants.iter().filter(|grant| is_outdated(grant)).cloned();
        self.receipt.permissions.extract_if(.., is_outdated).chain(others).map(|(_, entry)| entry).collect()
    }
}

impl Own {
    pub fn server_among(&self, servers: &[Server]) -> Option<String> {
        servers.iter().find(|(_, home)| home.as_ref() == Some(&self.home)).map(|(name, _)| name.clone())
    }

    /// Only the first vault's server has the plain name.
    pub fn server_name(&self, servers: &[Server]) -> String {
        self.server_among(servers).unwrap_or_else(|| match servers.iter().any(|(name, _)| name == "brain") {
            true => format!("brain-{}", platform::home_tag(&self.home)),
            false => "brain".into(),
        })
    }

    pub fn shares_agent(&self, servers: &[Server]) -> bool {
        servers.iter().any(|(_, home)| home.as_ref().is_some_and(|home| *home != self.home))
    }

    pub fn server_arguments(&self) -> [&'static str; 3] {
        ["mcp", "--agent", self.agent]
    }

    /// For an agent that hands its hooks to PowerShell on Windows, and elsewhere to a POSIX shell.
    ///
    /// It exits 0 also when the program is missing, which would otherwise block the prompt.
    pub fn shell_line(&self) -> String {
        format!("{}{} {}", if cfg!(windows) { "& " } else { "" }, shell_word(&self.program), self.shell_arguments())
    }

    /// By its arguments alone, so that it is found after the program has moved.
    pub fn owns_shell_line(&self, handler: &Value) -> bool {
        handler["command"].as_str().is_some_and(|line| line.ends_with(&self.shell_arguments()))
    }

    fn shell_arguments(&self) -> String {
        format!("hook --agent {} --home {}; exit 0", self.agent, shell_word(&self.home))
    }
}

/// A home whose vault is gone serves no session.
pub fn other_vaults(home: &Home, mut wired: Vec<Home>) -> Vec<Home> {
    wired.retain(|other| !is_same(other, home) && VaultClaim::of(other).is_ok_and(|claim| claim.is_some()));
    wired
}

fn shell_word(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\'' | '‘' | '’' | '‚' | '‛' if cfg!(windows) => format!("{letter}{letter}"),
        '\'' => r"'\''".into(),
        letter => letter.into(),
    };
    format!("'{}'", text.chars().map(escaped).collect::<String>())
}

/// The servers of a JSON table. `variables` is the key under which each has its environment.
pub fn servers_in(table: &Value, variables: &str) -> Vec<Server> {
    let home = |server: &Value| {
        let words = ["command", "args"].into_iter().flat_map(|key| crate::config_file::items(&server[key]));
        server[variables]["BRAIN_HOME"]
            .as_str()
            .filter(|_| words.into_iter().any(|word| word == "mcp"))
            .map(str::to_owned)
    };
    table.as_object().into_iter().flatten().map(|(name, server)| (name.clone(), home(server))).collect()
}

pub fn homes_of(mut servers: Vec<Server>) -> Vec<Home> {
    servers.sort_by_key(|(name, _)| name != "brain");
    servers.into_iter().filter_map(|(_, home)| Some(Home::at(home?.into()))).collect()
}

/// The folder that a variable names, or else one below the user's home.
pub fn folder_from(variable: &str, below_home: &str) -> Result<PathBuf> {
    match std::env::var_os(variable).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => Ok(std::env::home_dir()
            .with_context(|| format!("this account has no home folder; set {variable}"))?
            .join(below_home)),
    }
}
