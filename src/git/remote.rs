//! Where a repository is. A paired device can send us this text, so it must never become an option or a command.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

const SCHEMES: [&str; 7] = ["https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"];

/// A URL of one of git's own transports, or an absolute path. It displays without credentials.
#[derive(Clone)]
pub struct Remote(String);

impl Remote {
    pub fn new(place: &str) -> Result<Self> {
        Self::seen_from(Path::new(""), place)
    }

    /// A relative path starts at `dir`.
    pub fn seen_from(dir: &Path, place: &str) -> Result<Self> {
        let refusal = || {
            format!(
                "{:?} is not a git remote that brain can use; give an https://, ssh:// or git:// URL, \
                 user@host:path, or the path of a bare repository",
                without_credentials(place)
            )
        };
        ensure!(!place.is_empty() && !place.starts_with('-') && !place.contains(char::is_control), refusal());
        let Some((head, rest)) = split_at_colon(place) else {
            return Ok(Self(std::path::absolute(dir.join(place))?.to_string_lossy().into_owned()));
        };
        let scheme = head.to_ascii_lowercase();
        let (authority, url) = match rest.strip_prefix("//") {
            Some(address) if SCHEMES.contains(&scheme.as_str()) => {
                (address.split('/').next().unwrap_or_default(), format!("{scheme}:{rest}"))
            }
            // Git hands `name://` and `name::` to a program of that name. A bracket opens an IPv6 address.
            None if !rest.starts_with('-') && (head.contains('[') || !rest.starts_with(':')) => (head, place.into()),
            _ => bail!(refusal()),
        };
        ensure!(!authority.split(['@', '[']).any(|part| part.starts_with('-')), refusal());
        Ok(Self(url))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&without_credentials(&self.0))
    }
}

/// Git's own rule: a colon before any slash makes a URL, unless it follows a drive letter.
fn split_at_colon(place: &str) -> Option<(&str, &str)> {
    place.split_once(':').filter(|(head, _)| head.len() > 1 && !head.contains(['/', '\\']))
}

/// Whether `place` is a git URL or a bare repository, as against a plain folder.
pub fn is_url(place: &str) -> bool {
    let path = Path::new(place);
    if path.is_dir() {
        return path.join("HEAD").is_file() && path.join("objects").is_dir() && path.join("refs").is_dir();
    }
    // A repository on a disk that is not plugged in is still a repository.
    split_at_colon(place).is_some() || path.extension().is_some_and(|extension| extension == "git")
}

/// The text with the user name and password cut from each URL in it. An ssh user name is no secret, and stays.
pub fn without_credentials(text: &str) -> String {
    static CREDENTIALS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(https?://)[^/\s]*@|(://)[^/\s:]*:[^/\s]*@").expect("a valid pattern"));
    CREDENTIALS.replace_all(text, "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_urls_pass_unchanged() {
        for url in ["https://host/me/notes.git", "git@host:me/notes", "ssh://git@[::1]:22/x", "git@[::1]:x", "nas:x"] {
            assert_eq!(Remote::new(url).unwrap().as_str(), url);
            assert!(is_url(url));
        }
        assert_eq!(Remote::new("HTTPS://host/X").unwrap().as_str(), "https://host/X");
        assert!(Path::new(Remote::new("origin").unwrap().as_str()).is_absolute());
    }

    #[test]
    fn options_and_commands_are_refused() {
        let options = ["--upload-pack=x", "-u", "ssh://-oX=y/z", "ssh://me@-oX=y/z", "me@-oX=y:z", "host:-x"];
        for url in options.into_iter().chain(["", "ext::x", "fd::3", "ext://x", "https://host/\nx"]) {
            assert!(Remote::new(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_folder_is_a_url_only_if_it_is_a_bare_repository() {
        let dir = tempfile::tempdir().unwrap();
        let place = dir.path().to_str().unwrap();
        assert!(!is_url(place) && !is_url(r"D:\Dropbox\mail") && !is_url("/mnt/a:b"));
        crate::git::tests::git(dir.path(), &["init", "--bare"]);
        assert!(is_url(place) && is_url("/unplugged/notes.git"));
    }

    #[test]
    fn credentials_are_cut() {
        assert_eq!(without_credentials("https://token@host/a@b"), "https://host/a@b");
        assert_eq!(without_credentials("at http://me:p@ss@host:80/x."), "at http://host:80/x.");
        assert_eq!(without_credentials("ssh://me:pass@host/x"), "ssh://host/x");
        assert_eq!(without_credentials("ssh://git@host:22/x"), "ssh://git@host:22/x");
    }
}
