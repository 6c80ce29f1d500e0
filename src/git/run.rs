//! One run of git, under a deadline.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Remote, without_credentials};
use crate::platform::ProcessTree;

/// For work that needs no network.
pub(super) const LOCAL_DEADLINE: Duration = Duration::from_secs(120);

const ENVIRONMENT: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    // When it is empty, git also skips `core.askPass` and `SSH_ASKPASS`.
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"),
    ("LC_ALL", "C"),
];

/// Set when we are run from a git hook, and about another repository than ours.
const FOREIGN_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
];

/// Nothing is left running in the background, and long note names work on Windows.
const CONFIG: [(&str, &str); 4] = [
    ("core.fsmonitor", "false"),
    ("maintenance.auto", "false"),
    ("gc.autoDetach", "false"),
    ("core.longpaths", "true"),
];

const SSH_ADVICE: &str = " brain's ssh cannot ask for a key's passphrase, or whether to trust a new host: add the key to \
    an ssh agent, and connect to the host once by hand.";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("git is not installed, or not on PATH; get it from https://git-scm.com")]
    Missing,
    #[error("git did not finish within {0:.1?} and was stopped")]
    TimedOut(Duration),
    #[error("git says: {message}")]
    Refused { code: Option<i32>, message: String },
}

pub struct Git {
    command: Command,
    deadline: Duration,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(dunce::simplified(dir)).envs(ENVIRONMENT);
        let git = Self { command, deadline: LOCAL_DEADLINE };
        let git = FOREIGN_VARIABLES.into_iter().fold(git, Self::without_env);
        CONFIG.into_iter().fold(git, |git, (key, value)| git.config(key, value))
    }

    /// Must come before the subcommand.
    pub fn config(self, key: &str, value: &str) -> Self {
        self.args(["-c", &format!("{key}={value}")])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// For a subcommand that talks to `remote`, and before it. ssh would ask for a passphrase or a host key on a console
    /// that nobody sees, so it is told not to ask, unless the user has chosen how git runs it.
    pub fn reaching(self, remote: &Remote) -> Self {
        let is_ssh = !["http:", "https:", "file:", "git:"].iter().any(|scheme| remote.as_str().starts_with(scheme))
            && !Path::new(remote.as_str()).is_absolute();
        if !is_ssh || ["GIT_SSH_COMMAND", "GIT_SSH"].iter().any(|name| std::env::var_os(name).is_some()) {
            return self;
        }
        match self.twin().args(["config", "--get", "core.sshCommand"]).optional() {
            Ok(None) => self.config("core.sshCommand", "ssh -o BatchMode=yes"),
            Ok(Some(_)) | Err(_) => self,
        }
    }

    fn twin(&self) -> Self {
        let twin = Self { command: Command::new("git"), deadline: LOCAL_DEADLINE }.args(self.command.get_args());
        self.command.get_envs().fold(twin, |mut twin, (name, value)| {
            match value {
                Some(value) => twin.command.env(name, value),
                None => twin.command.env_remove(name),
            };
            twin
        })
    }

    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.feed(|_| Ok(()))
    }

    /// The output without its last line end.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches(['\r', '\n']).to_owned())
    }

    /// For a question that git answers with exit code 1 when there is no such thing.
    pub fn optional(self) -> Result<Option<String>> {
        match self.text() {
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Refused { code: Some(1), .. })) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Streams `input` to git, and returns its output.
    pub fn feed(self, input: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Vec<u8>> {
        Ok(read_back(self.finish(input)?)?)
    }

    /// For output that may not fit in memory.
    pub fn file(self) -> Result<File> {
        let mut output = self.finish(|_| Ok(()))?;
        output.rewind()?;
        Ok(output)
    }

    fn finish(self, input: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<File> {
        // Files, not pipes: an ssh that stays on after git would hold a pipe open.
        let scratch = || tempfile::tempfile().context("cannot make a temporary file for git's output");
        let (stdout, stderr) = (scratch()?, scratch()?);
        let deadline = self.deadline;
        let mut running = self.start(stdout.try_clone()?.into(), stderr.try_clone()?.into())?;
        running.allow(Some(deadline));
        let mut stdin = BufWriter::new(running.child.stdin.take().context("git has no input")?);
        let fed = input(&mut stdin).and_then(|()| Ok(stdin.flush()?));
        drop(stdin);
        let status = running.child.wait()?;
        let timed_out = running.dismiss();
        if status.success() {
            return fed.map(|()| stdout);
        }
        if timed_out {
            return Err(Failure::TimedOut(deadline).into());
        }
        match fed {
            Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => Err(error),
            _ => {
                let message = summary(&read_back(stderr)?).unwrap_or_else(|| status.to_string());
                Err(Failure::Refused { code: status.code(), message }.into())
            }
        }
    }

    pub(super) fn start(mut self, stdout: Stdio, stderr: Stdio) -> Result<Running> {
        self.command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        let (child, tree) = match ProcessTree::spawn(&mut self.command) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(Failure::Missing.into()),
            started => started.context("cannot start git")?,
        };
        let (allowance, allowances) = mpsc::channel::<Option<Duration>>();
        let watchdog = thread::spawn(move || {
            let mut left = None;
            loop {
                match allowances.recv_timeout(left.unwrap_or(Duration::MAX)) {
                    Ok(next) => left = next,
                    Err(RecvTimeoutError::Disconnected) => return false,
                    Err(RecvTimeoutError::Timeout) => break,
                }
            }
            tree.end();
            true
        });
        Ok(Running { child, watchdog: Some((allowance, watchdog)) })
    }
}

/// A git process, and the thread that ends it and its children when its time is up.
pub(super) struct Running {
    pub child: Child,
    watchdog: Option<(Sender<Option<Duration>>, JoinHandle<bool>)>,
}

impl Running {
    /// Sets the time left from now. `None` stops the clock while git waits for us.
    pub fn allow(&self, time: Option<Duration>) {
        if let Some((allowance, _)) = &self.watchdog {
            let _ = allowance.send(time);
        }
    }

    /// Stops watching, and tells whether the time had run out.
    fn dismiss(&mut self) -> bool {
        self.watchdog.take().is_some_and(|(allowance, watchdog)| {
            drop(allowance);
            watchdog.join().unwrap_or(true)
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Waiting closes git's input, which is its cue to leave.
        self.allow(Some(Duration::from_secs(1)));
        let _ = self.child.wait();
        self.dismiss();
    }
}

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Git's complaint on one short line. A server writes part of it, so control characters go.
fn summary(stderr: &[u8]) -> Option<String> {
    let text = without_credentials(&String::from_utf8_lossy(stderr));
    let lines = text.lines().filter(|line| !line.starts_with("hint:"));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || c.is_control()));
    let words: Vec<_> = words.filter(|word| !matches!(*word, "" | "fatal:" | "error:")).collect();
    let needs_asking = text.contains("Host key verification failed") || text.contains("Permission denied (");
    let advice = if needs_asking { SSH_ADVICE } else { "" };
    (!words.is_empty()).then(|| String::from_iter(words.join(" ").chars().take(600)) + advice)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_deadline_ends_the_helper_that_holds_the_connection() {
        let dir = tempfile::tempdir().unwrap();
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/notes.git", silent.local_addr().unwrap());
        let git = Git::at(dir.path()).env("no_proxy", "*").args(["ls-remote", &url]);
        let mut running = git.start(Stdio::null(), Stdio::null()).unwrap();
        let (mut connection, _) = silent.accept().unwrap();

        running.allow(Some(Duration::ZERO));
        assert!(!running.child.wait().unwrap().success());
        assert!(running.dismiss());
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let end = connection.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(io::ErrorKind::ConnectionReset)), "{end:?}");
    }

    #[test]
    fn a_complaint_is_one_line_without_secrets() {
        let stderr = b"fatal: cannot reach 'https://me:hunter2@host/x'\nhint: try\nremote: \x1b[31mno\r\n";
        assert_eq!(summary(stderr).unwrap(), "cannot reach 'https://host/x' remote: [31mno");
        assert_eq!(summary(b"\n"), None);
    }
}
