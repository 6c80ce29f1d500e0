//! Tells whether a command syncs the vault with git, by reading it and the scripts that it leads to. Nothing is run.
//!
//! No language is parsed. Code syncs the vault if it names git, a pull or a push, and the vault, anywhere.

mod mentions;
mod reading;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

pub use reading::Shell;

const VAULT_VARIABLE: &str = "SECOND_BRAIN_DIR";

/// `git`, `$GIT`, `run_git`, `simpleGit`, `Invoke-Git` and `pygit2`, but not `notes.git`, `github` or `digit`.
static GIT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:(?:^|[^[:alnum:].])(?i:(?:py|lib|smart)?git)|[a-z]Git)(?:[^a-z]|$)").unwrap());
static TRANSFER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|[^[:alpha:]])(?:pull|push|rebase)(?:[^[:alpha:]]|$)|git[ -]sync|(?s:\bfetch\b.*\bmerge\b)")
        .unwrap()
});
/// What has a transfer's name and is none: adding to a list, and changing folder.
static LOOK_ALIKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)push-location|([\w$]+)\.push\(\s*[^\s)]").unwrap());

/// `words` are a program and its arguments, or one line for a shell.
pub fn syncs_vault(mut shell: Shell, words: &[&str], vault: &Path) -> bool {
    let starts_in_vault = shell.folder() == vault && !words.join(" ").contains("git -C");
    let code = shell.read(words);
    let repository = vault.ancestors().take_while(|dir| *dir != shell.user()).find(|dir| dir.join(".git").exists());
    let names_it = || [vault].into_iter().chain(repository).any(|folder| mentions::names(&code, folder, &shell));
    // The variable may be set where the agent starts and not here.
    let may_name_it = code.contains(VAULT_VARIABLE) && !shell.was_given(VAULT_VARIABLE) && repository.is_some();
    transfers_with_git(&code) && (starts_in_vault || may_name_it || names_it())
}

fn transfers_with_git(code: &str) -> bool {
    let code = LOOK_ALIKE.replace_all(code, |found: &regex::Captures| {
        let receiver = found.get(1).map_or(String::new(), |name| name.as_str().to_lowercase());
        if ["git", "repo", "remote", "origin"].iter().any(|name| receiver.contains(name)) {
            found[0].to_owned()
        } else {
            " ".to_owned()
        }
    });
    GIT.is_match(&code) && TRANSFER.is_match(&code)
}
