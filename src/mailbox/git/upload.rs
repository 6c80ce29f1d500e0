//! From this device's subfolder to its refs on the remote.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::{
    GitMirror, MOST_REFS_AT_ONCE, POSTED, Refs, RemoteRefs, SENT, device_of, digests, growing, is_batch, time_until,
};
use crate::git::{Failure, Git, TreeEntry};

/// A front ref is fetched whole whenever it changes. That of a recovery copy never empties, so it is smaller.
const MAIL_FRONT_BYTES: u64 = 512 << 10;
const COPY_FRONT_BYTES: u64 = 48 << 10;
const BATCH_BYTES: u64 = 4 << 20;
/// The commits that were last made, by the tree that they hold together.
const PACKED: &str = "packed.json";
/// The place learns no name or time zone, and the same files always make the same commit.
const SIGNATURE: [(&str, &str); 3] = [("NAME", "brain"), ("EMAIL", "mail@brain.invalid"), ("DATE", "1000000000 +0000")];

/// Our subfolder, committed and not yet pushed.
pub struct Staged {
    /// What [`GitMirror::listed_digests`] will give for it once it is pushed.
    pub digest: u64,
    /// Whether small mail would hardly wait for what the remote lacks of it.
    pub is_small: bool,
}

enum Pushed {
    All,
    AllButMailBatches,
}

/// The way from our refs as the remote last had them to those that hold our subfolder.
struct Upload<'m> {
    mirror: &'m GitMirror,
    wanted: Refs,
    posted: Refs,
}

impl<'m> Upload<'m> {
    fn of(mirror: &'m GitMirror) -> Result<Self> {
        Ok(Self { mirror, wanted: mirror.pack()?, posted: mirror.read_record(POSTED) })
    }

    /// The batches that the remote lacks, and the rest that differs: the front, and batches to delete.
    fn differing(&self) -> (Vec<String>, Vec<String>) {
        let names: BTreeSet<_> = self.wanted.keys().chain(self.posted.keys()).cloned().collect();
        let differing = names.into_iter().filter(|name| self.wanted.get(name) != self.posted.get(name));
        differing.partition(|name| is_batch(name) && self.wanted.contains_key(name))
    }

    /// Notes that these are about to be pushed, and returns their refspecs.
    fn begin(&self, names: &[String]) -> Result<Vec<String>> {
        let GitMirror { namespace, heads, own, .. } = self.mirror;
        if !heads.is_empty() && names.contains(own) {
            self.mirror.write_record(SENT, &self.wanted)?;
        }
        let refspec = |name: &String| match self.wanted.get(name) {
            Some(commit) => format!("+{commit}:{namespace}{name}"),
            None => format!(":{namespace}{name}"),
        };
        Ok(names.iter().map(refspec).collect())
    }

    fn finish(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            self.posted.remove(name);
            self.posted.extend(self.wanted.get(name).map(|commit| (name.clone(), commit.clone())));
        }
        self.mirror.write_record(POSTED, &self.posted)?;
        if names.contains(&self.mirror.own) { self.mirror.prune(None) } else { Ok(()) }
    }

    fn push_in_steps(mut self, end: Instant) -> Result<()> {
        let (batches, rest) = self.differing();
        let (stale, front): (Vec<_>, Vec<_>) = rest.iter().cloned().partition(|name| is_batch(name));
        let pushes: Vec<_> = match self.mirror.heads.is_empty() {
            // Small mail must not wait for an attachment.
            true => rest.chunks(MOST_REFS_AT_ONCE).chain(growing(&batches)).collect(),
            // The remote holds a copy that recovers after each of these.
            false => growing(&batches).chain(front.chunks(1)).chain(stale.chunks(MOST_REFS_AT_ONCE)).collect(),
        };
        for names in pushes {
            self.mirror.push(self.begin(names)?, end)?;
            self.finish(names)?;
        }
        Ok(())
    }
}

impl GitMirror {
    pub fn stage(&self) -> Result<Staged> {
        self.repairing(|| {
            let upload = Upload::of(self)?;
            let ((batches, rest), mut bytes) = (upload.differing(), 0);
            for name in &batches {
                bytes += self.files(&upload.wanted[name])?.values().map(|file| file.size).sum::<u64>();
            }
            let is_small = bytes <= MAIL_FRONT_BYTES && batches.len() + rest.len() <= MOST_REFS_AT_ONCE / 2;
            Ok(Staged { digest: digests(&upload.wanted)[&self.own], is_small })
        })
    }

    /// Publishes this mail and a recovery `copy` that [is small](Staged::is_small), and tells how it went for each.
    ///
    /// Hosts count pushes, so the two go in one. If that is refused, as by a host that has no atomic pushes, each goes alone.
    pub fn publish_with(&self, copy: &Self, deadline: Duration) -> (Result<()>, Result<()>) {
        let end = Instant::now() + deadline;
        match self.alone(|| copy.alone(|| self.push_together(copy, end))) {
            Ok(Pushed::All) => (Ok(()), Ok(())),
            Ok(Pushed::AllButMailBatches) => (self.publish(time_until(end)), Ok(())),
            Err(error) if matches!(error.downcast_ref(), Some(Failure::TimedOut(_))) => {
                let error = error.context(self.cannot_leave_mail());
                (Err(anyhow!("{error:#}")), Err(error))
            }
            Err(_) => {
                let copied = copy.publish(time_until(end));
                (self.publish(deadline), copied)
            }
        }
    }

    fn push_together(&self, copy: &Self, end: Instant) -> Result<Pushed> {
        let (mut mail, mut copy) = (Upload::of(self)?, Upload::of(copy)?);
        let ((mail_batches, of_mail), (copy_batches, copy_rest)) = (mail.differing(), copy.differing());
        let of_copy = [copy_batches, copy_rest].concat();
        let refspecs = [mail.begin(&of_mail)?, copy.begin(&of_copy)?].concat();
        if !refspecs.is_empty() {
            let objects = copy.mirror.repository.join("objects");
            let git = self.git().env("GIT_ALTERNATE_OBJECT_DIRECTORIES", dunce::simplified(&objects));
            // So little goes that it pays to send the list of files as a change to the last one.
            self.push_by(git.config("pack.window", "10"), &["--atomic"], refspecs, end)?;
            mail.finish(&of_mail)?;
            copy.finish(&of_copy)?;
        }
        Ok(if mail_batches.is_empty() { Pushed::All } else { Pushed::AllButMailBatches })
    }

    /// Makes our refs equal to our subfolder. Pushes nothing if the remote had just that when we last spoke.
    pub fn publish(&self, deadline: Duration) -> Result<()> {
        let end = Instant::now() + deadline;
        self.repairing(|| Upload::of(self)?.push_in_steps(end)).with_context(|| self.cannot_leave_mail())
    }

    fn cannot_leave_mail(&self) -> String {
        format!("cannot leave mail at {} (check that you may push to it)", self.remote)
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
        self.push_by(self.git(), &[], refspecs, end)
    }

    fn push_by(
        &self,
        git: Git,
        options: &[&str],
        refspecs: impl IntoIterator<Item = String>,
        end: Instant,
    ) -> Result<()> {
        // Git leaves out the files of a commit's parents, and ours have none. In a repository that it takes for shallow it
        // leaves out those of any commit that the remote has. An empty list does that, and tells the remote nothing.
        let no_shallow_commits = self.repository.join("no-shallow-commits");
        fs::write(&no_shallow_commits, "")?;
        let git = git.env("GIT_SHALLOW_FILE", dunce::simplified(&no_shallow_commits)).reaching(&self.remote);
        let push = git.args(["push", "--quiet", "--no-signed", "--recurse-submodules=no"]).args(options);
        push.args(["--", self.remote.as_str()]).args(refspecs).deadline(time_until(end)).run()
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
            // The next push leaves out what the last front holds, if that is still here to compare.
            self.prune(before.get(&self.own))?;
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
