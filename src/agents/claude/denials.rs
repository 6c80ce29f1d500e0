//! What Claude Code's settings keep the model from reading unasked. Recall must not hand it that by another way.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{ClaudeFiles, project_settings};
use crate::config_file::{JsonFile, items};
use crate::memory::Denial;
use crate::paths::posix_form;
use crate::platform;

/// `folders` are where the session started and where it works. With none, only what holds for every session is given.
pub fn denials(folders: &[&Path]) -> Vec<Denial> {
    // Each file, with the folder that its rules of the form `/path` start from.
    let mut sources: Vec<(PathBuf, PathBuf)> = Vec::new();
    sources.extend(ClaudeFiles::locate().ok().map(|files| (files.settings(), files.dir)));
    sources.extend(managed_settings().into_iter().map(|file| (file, PathBuf::from("/"))));
    for project in folders.iter().flat_map(|folder| folder.ancestors()).filter(|project| project.has_root()) {
        sources.extend(project_settings(project).map(|file| (file, project.to_owned())));
    }
    sources.sort();
    sources.dedup();
    let mut denials = Vec::new();
    for (file, base) in sources.into_iter().filter(|(file, _)| file.is_file()) {
        let settings = JsonFile::read_lenient(&file).map(|file| file.value).unwrap_or_default();
        let rules = ["deny", "ask"].into_iter().flat_map(|list| items(&settings["permissions"][list]));
        denials.extend(rules.filter_map(|rule| rule.as_str()).flat_map(|rule| of_rule(rule, &base, folders)));
    }
    denials
}

fn managed_settings() -> Vec<PathBuf> {
    let folder = platform::claude_policy_folder();
    let additions = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
    additions.map(|entry| entry.path()).chain([folder.join("managed-settings.json")]).collect()
}

/// Where a rule can be read two ways both count, since what its writer meant is plain even if the client misses it.
fn of_rule(rule: &str, source: &Path, working: &[&Path]) -> Vec<Denial> {
    let at = |base: &Path, pattern: &str| Denial { base: base.to_owned(), pattern: pattern.to_owned() };
    let root = Path::new("/");
    let pattern = match rule.trim().strip_prefix("Read") {
        Some("") => return vec![at(root, "*")],
        Some(rest) => rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or_default().trim(),
        None => "",
    };
    // Someone on Windows who follows the advice to begin an absolute path with `//` writes `//C:/Notes`.
    let unslashed = pattern.trim_start_matches('/');
    if let [_, b':', b'/' | b'\\', ..] = unslashed.as_bytes() {
        return vec![at(root, &posix_form(unslashed))];
    }
    match pattern.as_bytes() {
        [] | [b'!', ..] => Vec::new(),
        [b'/', b'/', ..] => vec![at(root, &pattern[1..])],
        [b'/', ..] => vec![at(source, pattern), at(root, pattern)],
        [b'~', b'/', ..] => std::env::home_dir().iter().map(|home| at(home, &pattern[1..])).collect(),
        [b'*', b'*', b'/', ..] => vec![at(root, pattern)],
        [b'.', b'/', ..] => working.iter().map(|folder| at(folder, &pattern[1..])).collect(),
        [b'.', b'.', b'/', ..] => working.iter().map(|folder| at(folder, &format!("/{pattern}"))).collect(),
        _ => working.iter().map(|folder| at(folder, &format!("**/{pattern}"))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_is_understood_however_it_is_spelled() {
        for path in ["//c/Notes/**", "C:/Notes/**", r"C:\Notes\**", "//C:/Notes/**", r"/C:\Notes/**"] {
            let denials = of_rule(&format!("Read({path})"), Path::new("/home"), &[]);
            let read = Vec::from_iter(denials.iter().map(|it| (it.base.as_path(), it.pattern.as_str())));
            assert_eq!(read, [(Path::new("/"), "/c/Notes/**")], "{path}");
        }
    }
}
