//! From this device's subfolder to its refs on the remote.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{GitMirror, MOST_REFS_AT_ONCE, POSTED, Refs, RemoteRefs, SENT, device_of, growing, is_batch, time_until};
use crate::git::TreeEntry;

/// A front ref is sent whole whenever it changes. That of a recovery copy never empties, so it is smaller.
const MAIL_FRONT_BYTES: u64 = 512 << 10;
const COPY_FRONT_BYTES: u64 = 48 << 10;
const BATCH_BYTES: u64 = 4 << 20;
/// The commits that were last made, by the tree that they hold together.
const PACKED: &str = "packed.json";
/// The place learns no name or time zone, and the same files always make the same commit.
const SIGNATURE: [(&str, &str); 3] = [("NAME", "brain"), ("EMAIL", "mail@brain.invalid"), ("DATE", "1000000000 +0000")];

impl GitMirror {
    /// Makes our refs equal to our subfolder. Pushes nothing if the remote had just that when we last spoke.
    pub fn publish(&self, deadline: Duration) -> Result<()> {
        let end = Instant::now() + deadline;
        self.repairing(|| self.upload(end))
            .with_context(|| format!("cannot leave mail at {} (check that you may push to it)", self.remote))
    }

    /// Deletes the refs of other subfolders.
    pub fn withdraw(&self, listed: &RemoteRefs, folders: &[String], deadline: Duration) -> Result<()> {
        let (end, listed) = (Instant::now() + deadline, self.parse_refs(&listed.0));
        let names: Vec<_> =
            listed.keys().filter(|name| folders.iter().any(|folder| folder == device_of(name))).collect();
        let delete = |name: &&String| format!(":{}{name}", self.namespace);
        names.chunks(MOST_REFS_AT_ONCE).try_for_each(|names| self.push(names.iter().map(delete), end))
    }

    /// Shows that mail can be left and taken back, with a ref that holds none.
    pub fn try_pushing(&self, deadline: Duration) -> Result<()> {
        let (end, trial) = (Instant::now() + deadline, format!("{}{}.trial", self.namespace, self.own));
        let push_and_delete = || {
            self.push([format!("+{}:{trial}", self.commit(&[])?)], end)?;
            self.push([format!(":{trial}")], end)
        };
        self.repairing(push_and_delete).context("it can be read, but not written (check that you may push to it)")
    }

    fn push(&self, refspecs: impl IntoIterator<Item = String>, end: Instant) -> Result<()> {
        let push =
            self.git().reaching(&self.remote).args(["push", "--quiet", "--no-signed", "--recurse-submodules=no", "--"]);
        push.args([self.remote.as_str()]).args(refspecs).deadline(time_until(end)).run()
    }

    fn upload(&self, end: Instant) -> Result<()> {
        let (wanted, mut posted) = (self.pack()?, self.read_record(POSTED));
        let names: BTreeSet<_> = wanted.keys().chain(posted.keys()).cloned().collect();
        let differing = names.iter().filter(|name| wanted.get(*name) != posted.get(*name));
        let (batches, rest): (Vec<_>, Vec<_>) =
            differing.partition(|name| is_batch(name) && wanted.contains_key(*name));
        let (stale, front): (Vec<_>, Vec<_>) = rest.iter().partition(|name| is_batch(name));
        let pushes: Vec<_> = match self.heads.is_empty() {
            // Small mail must not wait for an attachment.
            true => rest.chunks(MOST_REFS_AT_ONCE).chain(growing(&batches)).collect(),
            // The remote holds a copy that recovers after each of these.
            false => growing(&batches).chain(front.chunks(1)).chain(stale.chunks(MOST_REFS_AT_ONCE)).collect(),
        };
        for names in pushes {
            if !self.heads.is_empty() && names.contains(&&self.own) {
                self.write_record(SENT, &wanted)?;
            }
            let refspec = |name: &&String| match wanted.get(*name) {
                Some(commit) => format!("+{commit}:{}{name}", self.namespace),
                None => format!(":{}{name}", self.namespace),
            };
            self.push(names.iter().map(refspec), end)?;
            for &name in names {
                posted.remove(name);
                posted.extend(wanted.get(name).map(|commit| (name.clone(), commit.clone())));
            }
            self.write_record(POSTED, &posted)?;
        }
        Ok(())
    }

    /// Commits our subfolder, and returns the refs that hold it. A batch stays for as long as all its files do.
    fn pack(&self) -> Result<Refs> {
        let folder = self.mail.join(&self.own);
        fs::create_dir_all(&folder)?;
        self.git_in(&folder).env("GIT_WORK_TREE", ".").args(["add", "--all"]).run()?;
        let tree = self.git().args(["write-tree"]).text()?;
        let (mut before, mut refs) = (self.refs()?, Refs::new());
        before.retain(|name, _| device_of(name) == self.own);
        let packed = |refs: &Refs| Refs::from([(tree.clone(), refs.values().cloned().collect())]);
        if self.read_record(PACKED) == packed(&before) {
            return Ok(before);
        }
        let mut loose = self.files(&tree)?;
        for (name, commit) in before.iter().filter(|(name, _)| is_batch(name)) {
            let batch = self.files(commit)?;
            if batch.iter().all(|(name, entry)| loose.get(name) == Some(entry)) {
                loose.retain(|name, _| !batch.contains_key(name));
                refs.insert(name.clone(), commit.clone());
            }
        }

        let mut loose: Vec<_> = loose.into_iter().collect();
        loose.sort_by_key(|(name, entry)| (!self.heads.contains(name), entry.size));
        let heads = loose.iter().take_while(|(name, _)| self.heads.contains(name)).count();
        let room = if self.heads.is_empty() { MAIL_FRONT_BYTES } else { COPY_FRONT_BYTES };
        let (front, mut rest) = loose.split_at(heads + fitting(&loose[heads..], room));
        refs.insert(self.own.clone(), self.commit(front)?);
        while !rest.is_empty() {
            let (batch, later) = rest.split_at(fitting(rest, BATCH_BYTES).max(1));
            let commit = self.commit(batch)?;
            refs.insert(format!("{}.{commit}", self.own), commit);
            rest = later;
        }
        if refs != before {
            let names: BTreeSet<_> = refs.keys().chain(before.keys()).collect();
            self.set_refs(names.into_iter().map(|name| (name, refs.get(name))))?;
            self.prune()?;
        }
        self.write_record(PACKED, &packed(&refs)).map(|()| refs)
    }

    fn commit(&self, files: &[(String, TreeEntry)]) -> Result<String> {
        let tree = self.git().args(["mktree"]).feed(|input| {
            files.iter().try_for_each(|(name, entry)| Ok(writeln!(input, "{} blob {}\t{name}", entry.mode, entry.id)?))
        })?;
        let mut commit = self.git().args(["commit-tree", "--no-gpg-sign", "-m", "mail", str::from_utf8(&tree)?.trim()]);
        for (field, value) in SIGNATURE {
            commit = commit.env(&format!("GIT_AUTHOR_{field}"), value).env(&format!("GIT_COMMITTER_{field}"), value);
        }
        commit.text()
    }
}

/// How many of the first files fit in `bytes`.
fn fitting(files: &[(String, TreeEntry)], bytes: u64) -> usize {
    let left = files.iter().scan(bytes, |left, (_, entry)| left.checked_sub(entry.size).inspect(|rest| *left = *rest));
    left.count()
}
