//! Finds the hooks in Claude Code's settings that pull or push the vault.

use std::env;
use std::path::{Path, PathBuf};

use super::files::{ClaudeFiles, FOLDER_VARIABLE, home_of, project_settings};
use crate::agents::setup::hook_lists::{command_line, command_words, handlers};
use crate::config_file::JsonFile;
use crate::other_sync::{OtherSync, Shell, syncs_vault};

pub fn git_hooks(vault: &Path) -> Vec<OtherSync> {
    let user_settings = ClaudeFiles::locate().ok().map(|files| files.settings());
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    // This one says where brain was started, not where the hook will be.
    let variables: Vec<_> = variables.filter(|(name, _)| name != FOLDER_VARIABLE).collect();
    find(vault, user_settings, &env::home_dir().unwrap_or_default(), &variables)
}

fn find(vault: &Path, user_settings: Option<PathBuf>, user: &Path, inherited: &[(String, String)]) -> Vec<OtherSync> {
    let mut files: Vec<PathBuf> = user_settings.iter().cloned().collect();
    files.extend(project_settings(vault).into_iter().filter(|path| Some(path) != user_settings.as_ref()));
    let mut found = Vec::new();
    for file in files.iter().filter_map(|path| JsonFile::read(path).ok()) {
        let project = Some(vault).filter(|_| Some(&file.path) != user_settings.as_ref());
        let configured = file.value["env"].as_object().into_iter().flatten();
        let configured = configured.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        let folder = project.map(|project| (FOLDER_VARIABLE.to_owned(), project.to_string_lossy().into_owned()));
        let variables = inherited.iter().cloned().chain(configured).chain(folder);
        let shell = Shell::new(user, variables).starting_in(project.unwrap_or(user));
        let others = handlers(&file.value).filter(|(_, handler)| home_of(handler).is_none());
        let syncing = others.filter(|(_, handler)| syncs_vault(shell.clone(), &command_words(handler), vault));
        found.extend(syncing.map(|(event, handler)| OtherSync::GitHook {
            settings: file.path.clone(),
            event: event.into(),
            command: command_line(handler),
            handler: handler.clone(),
        }));
    }
    found
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_hook_runs_where_its_settings_apply_and_with_their_variables() {
        let user = tempfile::tempdir().unwrap();
        let vault = user.path().join("vault");
        let sees = |settings: &str, command: &str| {
            let path = user.path().join(settings);
            let hooks = json!({"Stop": [{"hooks": [{"command": command}]}]});
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, json!({"env": {"NOTES": vault}, "hooks": hooks}).to_string()).unwrap();
            let found = find(&vault, Some(user.path().join(".claude/settings.json")), user.path(), &[]);
            fs::remove_file(path).unwrap();
            !found.is_empty()
        };
        let (everywhere, in_vault) = (".claude/settings.json", "vault/.claude/settings.local.json");
        assert!(sees(everywhere, "git -C $NOTES pull") && !sees(everywhere, "git push"));
        assert!(sees(in_vault, "git push") && sees(in_vault, r#"git -C "$CLAUDE_PROJECT_DIR" pull"#));
        assert!(!sees(in_vault, "git -C ~/dotfiles pull"));
    }
}
