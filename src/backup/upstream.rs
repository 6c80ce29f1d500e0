//! The remote that an export is pushed to.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::repository::Repository;
use crate::git::{self, Failure, Git, Remote};

/// For a question that moves no files.
const ANSWER_DEADLINE: Duration = Duration::from_secs(30);
/// The `http.*` settings that reach a server without proving who we are.
const WAY_THERE: [&str; 9] = [
    "proxy",
    "proxyauthmethod",
    "proxysslcainfo",
    "sslcainfo",
    "sslcapath",
    "sslbackend",
    "sslverify",
    "schannelcheckrevoke",
    "curloptresolve",
];
/// Where git and curl find a user's settings and passwords.
const HOMES: [&str; 4] = ["HOME", "USERPROFILE", "XDG_CONFIG_HOME", "CURL_HOME"];
const IDENTITIES: [&str; 6] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_SSL_CERT", "GIT_SSL_KEY", "NETRC"];
/// How git reports that a server turned a stranger away.
const TURNED_AWAY: [&str; 8] = [
    "could not read Username",
    "Authentication failed",
    "returned error: 400",
    "returned error: 401",
    "returned error: 403",
    "' not found",
    "certificate required",
    "from redirection",
];

pub struct Upstream<'a> {
    repository: &'a Repository,
    remote: Remote,
    /// The refs below this say where the remote's branches last stood.
    tracking: String,
    timeout: Duration,
}

impl<'a> Upstream<'a> {
    /// `named_as` is a URL, a path, or the name of one of the repository's remotes.
    pub fn new(repository: &'a Repository, named_as: &str, timeout: Duration) -> Result<Self> {
        let named = named_remotes(repository.git())?;
        let url = named.iter().find(|(name, _)| name == named_as).map(|(_, url)| url.as_str());
        let remote = url.map_or_else(|| Remote::new(named_as), |url| Remote::seen_from(repository.dir(), url))?;
        // Moving a named remote's ref keeps `git status` truthful.
        let tracking = match named.iter().find(|(name, url)| name == named_as || url == remote.as_str()) {
            Some((name, _)) => format!("refs/remotes/{name}"),
            None => format!("refs/brain/remotes/{}", &blake3::hash(remote.as_str().as_bytes()).to_hex()[..16]),
        };
        Ok(Self { repository, remote, tracking, timeout })
    }

    /// Where the remote's branch stood when we last spoke.
    pub fn tip(&self) -> Result<Option<String>> {
        self.repository.commit_at(&self.tracking_ref()?)
    }

    pub fn fetch(&self) -> Result<()> {
        self.download().with_context(|| format!("cannot reach it (try `git ls-remote {self}`)"))
    }

    fn download(&self) -> Result<()> {
        let list =
            self.repository.git().reaching(&self.remote).args(["ls-remote", "--symref", "--", self.remote.as_str()]);
        let refs = list.args(["HEAD", "refs/heads/*"]).deadline(self.timeout.min(ANSWER_DEADLINE)).text()?;
        let commit_of = |branch: &str| {
            refs.lines().find_map(|line| line.strip_suffix(branch)?.strip_suffix("\trefs/heads/").map(str::to_owned))
        };
        // A new repository continues the remote's history, whatever its branch is called.
        let default = refs.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        if let Some(default) = default.filter(|default| commit_of(default).is_some())
            && self.repository.head()?.is_none()
        {
            self.repository.git().args(["symbolic-ref", "HEAD", &format!("refs/heads/{default}")]).run()?;
        }
        let (branch, tracking) = (self.repository.branch()?, self.tracking_ref()?);
        match commit_of(&branch) {
            commit if commit == self.tip()? => Ok(()),
            None => self.repository.git().args(["update-ref", "-d", &tracking]).run(),
            Some(_) => {
                let fetch = self.repository.git().reaching(&self.remote).args([
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-recurse-submodules",
                ]);
                let refspec = format!("+refs/heads/{branch}:{tracking}");
                fetch.args(["--no-write-fetch-head", "--", self.remote.as_str(), &refspec]).deadline(self.timeout).run()
            }
        }
    }

    /// Never with force.
    pub fn push(&self, commit: &str) -> Result<()> {
        let push = self.repository.git().reaching(&self.remote).args([
            "push",
            "--quiet",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
        ]);
        let push = push.args([self.remote.as_str(), &format!("{commit}:refs/heads/{}", self.repository.branch()?)]);
        push.deadline(self.timeout).run().context("the push failed (check that you may push to that branch)")?;
        self.repository.git().args(["update-ref", &self.tracking_ref()?, commit]).run()
    }

    /// Asks an HTTP remote for its refs as a stranger would.
    pub fn refuse_if_public(&self) -> Result<()> {
        let url = self.repository.git().args(["ls-remote", "--get-url", "--", self.remote.as_str()]).text()?;
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Ok(());
        }
        let nowhere = tempfile::tempdir()?;
        let stranger = Git::at(nowhere.path()).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", "absent");
        let stranger = HOMES.iter().fold(stranger, |git, name| git.env(name, nowhere.path()));
        let stranger = IDENTITIES.into_iter().fold(stranger, Git::without_env).config("http.emptyAuth", "false");
        let settings = self.repository.git().args(["config", "--get-urlmatch", "http", &url]).optional()?;
        let settings = settings.iter().flat_map(|settings| settings.lines()).filter_map(|line| line.split_once(' '));
        let stranger = settings
            .filter(|(key, _)| key.strip_prefix("http.").is_some_and(|key| WAY_THERE.contains(&key)))
            .fold(stranger, |git, (key, value)| git.config(key, value));

        let ask = stranger.args(["ls-remote", "--", &git::without_credentials(&url), "HEAD"]);
        let Err(error) = ask.deadline(self.timeout.min(ANSWER_DEADLINE)).run() else {
            bail!("anyone can read that repository without credentials; make it private, or pass --allow-public");
        };
        match error.downcast_ref() {
            Some(Failure::Refused { message, .. }) if TURNED_AWAY.iter().any(|sign| message.contains(sign)) => Ok(()),
            _ => {
                Err(error.context("cannot tell whether that repository is private; try again, or pass --allow-public"))
            }
        }
    }

    fn tracking_ref(&self) -> Result<String> {
        Ok(format!("{}/{}", self.tracking, self.repository.branch()?))
    }
}

impl fmt::Display for Upstream<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.fmt(formatter)
    }
}

/// The name and URL of each remote.
pub fn named_remotes(git: Git) -> Result<Vec<(String, String)>> {
    let settings =
        git.args(["config", "--local", "--get-regexp", r"^remote\..*\.url$"]).optional()?.unwrap_or_default();
    let remotes = settings.lines().filter_map(|line| line.strip_prefix("remote.")?.split_once(".url "));
    Ok(remotes.map(|(name, url)| (name.to_owned(), url.to_owned())).collect())
}
