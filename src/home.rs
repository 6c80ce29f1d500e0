//! The folder that holds one vault's configuration and state, outside the vault.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item};

use crate::platform;

const SECTIONS: [&str; 7] = ["vault", "network", "mailbox", "daemon", "memory", "sessions", "export"];

pub const NO_VAULT: &str = "there is no vault yet. `brain init DIR` makes one, and `brain pair CODE --vault DIR` joins yours. \
    With your other computers off, `brain recover --from MAILBOX --vault DIR` joins it by the recovery key";

/// One `[table]` of `config.toml`. Each module declares its own.
pub trait Settings: Serialize + DeserializeOwned + Default {
    const SECTION: &'static str;
}

#[derive(Clone, Debug)]
pub struct Home {
    dir: PathBuf,
}

impl Home {
    /// `BRAIN_HOME`, or the system's place for data that stays on this machine.
    pub fn locate() -> Result<Self> {
        let dir = match env::var_os("BRAIN_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => std::path::absolute(dir)?,
            None => {
                let dirs = directories::ProjectDirs::from("", "", "brain").zip(directories::BaseDirs::new());
                let (own, user) = dirs.context("this account has no home folder; set BRAIN_HOME")?;
                platform::default_home(own.data_local_dir(), user.home_dir())
            }
        };
        Ok(Self::at(dir))
    }

    /// Whether the environment names one, so that [`Self::locate`] does not give the default.
    pub fn is_named() -> bool {
        env::var_os("BRAIN_HOME").is_some_and(|dir| !dir.is_empty())
    }

    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Opens a file that processes lock to take turns. It is not locked yet.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.file(name);
        let opened = File::options().write(true).create(true).truncate(false).open(&path);
        opened.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Makes the folder if it is absent, for its owner alone.
    pub fn create(&self) -> Result<()> {
        platform::create_private_dir(&self.dir).with_context(|| format!("cannot create {}", self.dir.display()))
    }

    /// Holds what can be made again from the vault. A purge empties it, since it may quote old text.
    pub fn cache_dir(&self) -> PathBuf {
        self.file("cache")
    }

    pub fn drop_caches(&self) -> Result<()> {
        match fs::remove_dir_all(self.cache_dir()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot empty {}", self.cache_dir().display())),
        }
    }

    /// The section's defaults if the file or the section is absent.
    pub fn settings<T: Settings>(&self) -> Result<T> {
        let Some(section) = self.config()?.remove(T::SECTION) else {
            return Ok(T::default());
        };
        let context = || format!("mend [{}] in {}", T::SECTION, self.config_path().display());
        let table = section.into_table().ok().context("it is not a table");
        toml_edit::de::from_document(DocumentMut::from(table.with_context(context)?)).with_context(context)
    }

    /// Replaces one section. The others keep their comments and layout.
    pub fn save_settings<T: Settings>(&self, settings: &T) -> Result<()> {
        let mut config = self.config()?;
        let section = toml_edit::ser::to_document(settings)?.into_table();
        config[T::SECTION] = Item::Table(section);
        self.save_config(&config)
    }

    /// Adds the entries that one list of a section lacks.
    pub fn add_to_list<T: Settings>(&self, key: &str, entries: &[String]) -> Result<()> {
        let mut config = self.config()?;
        let section = config.entry(T::SECTION).or_insert(toml_edit::table()).as_table_like_mut();
        let list =
            section.and_then(|it| it.entry(key).or_insert(toml_edit::value(toml_edit::Array::new())).as_array_mut());
        let list = list.with_context(|| format!("mend `{key}` in {}", self.config_path().display()))?;
        for entry in entries {
            if !list.iter().any(|known| known.as_str() == Some(entry)) {
                list.push(entry);
            }
        }
        self.save_config(&config)
    }

    fn save_config(&self, config: &DocumentMut) -> Result<()> {
        self.create()?;
        let path = self.config_path();
        platform::replace_file(&path, config.to_string().as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn config_path(&self) -> PathBuf {
        self.file("config.toml")
    }

    fn config(&self) -> Result<DocumentMut> {
        let path = self.config_path();
        let context = || format!("cannot read {} as UTF-8 TOML", path.display());
        let config: DocumentMut = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => DocumentMut::new(),
            text => text.with_context(context)?.parse().with_context(context)?,
        };
        // A misspelt `[network]` would otherwise mean the public relays.
        if let Some((unknown, _)) = config.iter().find(|(name, _)| !SECTIONS.contains(name)) {
            bail!("{} has the unknown section {unknown:?}; the sections are {}", path.display(), SECTIONS.join(", "));
        }
        Ok(config)
    }
}
