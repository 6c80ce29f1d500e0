//! Starts and ends the sharing of an agent's rules, skills, commands and sub-agents.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Adjustment;
use crate::agents::AGENTS;
use crate::agents::agent::Agent;
use crate::agents::scope::is_same;
use crate::home::Home;
use crate::node::{Client, requests};
use crate::paths::real_path;
use crate::store::Catalog;
use crate::vault::SharedFolder;

pub struct Sharing {
    before: Vec<SharedFolder>,
    after: Vec<SharedFolder>,
}

impl Sharing {
    /// Leaves all as it is.
    pub fn unchanged(home: &Home) -> Result<Self> {
        let before = SharedFolder::all(home)?;
        Ok(Self { after: before.clone(), before })
    }

    pub fn start(home: &Home, agent: &Agent, vault: &Path) -> Result<Self> {
        let (mut sharing, id) = (Self::unchanged(home)?, Catalog::open(home)?.vault()?);
        for portable in agent.portable {
            let folder = (portable.folder)()?;
            ensure_shareable(home, &folder, vault)?;
            let earlier = sharing.after.iter().position(|shared| shared.name == portable.name);
            let earlier = earlier.map(|at| sharing.after.remove(at));
            let mut agents = earlier.map(|earlier| earlier.agents).unwrap_or_default();
            agents.insert(agent.name.to_owned());
            let (name, portable) =
                (portable.name.to_owned(), portable.entries.iter().map(ToString::to_string).collect());
            sharing.after.push(SharedFolder { name, folder, portable, agents, vault: id });
        }
        sharing.after.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(sharing)
    }

    pub fn end(home: &Home, agent: &Agent) -> Result<Self> {
        let (mut sharing, own_folder) = (Self::unchanged(home)?, (agent.folder)()?);
        // A person may keep two accounts, and share one.
        if sharing.before.iter().any(|shared| shared.name == agent.name && shared.folder == own_folder) {
            sharing.after.retain_mut(|shared| !shared.agents.remove(agent.name) || !shared.agents.is_empty());
        }
        Ok(sharing)
    }

    /// Whether a folder is shared both before and after, and has not been wiped.
    fn stays(&self, shared: &SharedFolder) -> bool {
        let is_it = |other: &SharedFolder| (&other.folder, other.vault) == (&shared.folder, shared.vault);
        self.before.iter().any(is_it) && self.after.iter().any(is_it) && shared.is_marked()
    }

    fn ending(&self) -> impl Iterator<Item = &SharedFolder> {
        self.before.iter().filter(|shared| !self.after.iter().any(|other| other.folder == shared.folder))
    }

    pub fn changes(&self) -> Vec<Adjustment> {
        let change = |shared: &SharedFolder, what| Adjustment { path: shared.folder.display().to_string(), what };
        let ended = self.ending().map(|shared| change(shared, "stop sharing; the files stay".into()));
        let started = self.after.iter().filter(|shared| !self.stays(shared));
        ended
            .chain(started.map(|it| change(it, format!("share with your other computers: {}", it.portable.join(", ")))))
            .collect()
    }

    /// Before set-up edits any file. The replica forgets the files of each folder that is not to stay, so that neither
    /// an uninstall nor a wiped folder deletes anything elsewhere.
    pub fn let_go(&self, home: &Home) -> Result<()> {
        if self.changes().is_empty() {
            return Ok(());
        }
        SharedFolder::save_all(home, &Vec::from_iter(self.before.iter().filter(|it| self.stays(it)).cloned()))?;
        // With no vault there is no replica to tell.
        let told = Client::connect(home).and_then(|mut client| client.ask(requests::Rescan));
        told.map(drop).or_else(|error| if self.after.is_empty() { Ok(()) } else { Err(error) })?;
        self.ending().try_for_each(SharedFolder::unmark)
    }

    /// After set-up's edits. Returns a remark for each file that stays on this computer.
    pub fn take_up(&self, home: &Home) -> Result<Vec<String>> {
        if self.before == self.after && self.changes().is_empty() {
            return Ok(Vec::new());
        }
        self.after.iter().filter(|shared| !shared.is_marked()).try_for_each(SharedFolder::mark)?;
        SharedFolder::save_all(home, &self.after)?;
        if self.after.is_empty() {
            return Ok(Vec::new());
        }
        let skipped = Client::connect(home)?.ask(requests::Rescan)?.skipped.into_iter();
        let remarks = skipped.filter_map(|file| {
            let (shared, inside) =
                self.after.iter().find_map(|it| Some((it, file.path.strip_prefix(&(it.root() + "/"))?)))?;
            Some(format!("{} is not shared: {}.", shared.folder.join(inside).display(), file.reason))
        });
        Ok(remarks.collect())
    }
}

fn ensure_shareable(home: &Home, folder: &Path, vault: &Path) -> Result<()> {
    let (real, vault, shown) = (real_path(folder)?, real_path(vault)?, folder.display());
    ensure!(
        !real.starts_with(&vault) && !vault.starts_with(&real),
        "{shown} and the vault lie one in the other, so whatever a session writes there could become a skill. Move one of them"
    );
    if let Some(repository) = real.ancestors().find(|above| above.join(".git").exists()).filter(|_| folder.is_symlink())
    {
        bail!(
            "{shown} is a link into the repository {}, which carries it already. It is left alone",
            repository.display()
        );
    }
    let others = AGENTS.iter().flat_map(|agent| (agent.wired_homes)()).filter(|other| !is_same(other, home));
    for other in others {
        let shares_it = SharedFolder::all(&other)?.iter().any(|shared| shared.folder == folder);
        ensure!(
            !shares_it,
            "the vault of {} shares {shown} already; `--no-share` there ends that",
            other.dir().display()
        );
    }
    Ok(())
}
