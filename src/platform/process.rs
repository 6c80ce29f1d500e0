//! Starting a process that outlives its parent and holds nothing of it.
//!
//! Claude Code kills a hook's descendants, and waits on any stream of the hook that stays open.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

#[cfg(unix)]
mod unix;
#[cfg(unix)]
use unix::spawn;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
use windows::spawn;

pub type Environment = BTreeMap<OsString, OsString>;

/// What brain, git and ssh need to find the user's files, agent and proxy. A final `*` stands for any ending.
const KEPT_VARIABLES: &str = "BRAIN_* SECOND_BRAIN_* CLAUDE_CONFIG_DIR PATH HOME USER LOGNAME SHELL LANG LC_* TZ TZDIR \
    TMPDIR XDG_* DBUS_SESSION_BUS_ADDRESS GNUPGHOME SSH_AUTH_SOCK GIT_SSH* GIT_SSL_CA* GIT_EXEC_PATH GIT_CONFIG_GLOBAL \
    GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GCM_CREDENTIAL_STORE GH_CONFIG_DIR SSL_CERT_* HTTP_PROXY HTTPS_PROXY ALL_PROXY \
    NO_PROXY SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH \
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES* COMPUTERNAME";

/// Hands the terminal over to a program on `PATH`. It returns only if that cannot be started.
pub fn become_program(program: &str, args: &[String], folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(Command::new(program).args(args).current_dir(folder)));
    #[cfg(windows)]
    {
        // npm installs a script, which Windows finds only under its whole name.
        let run = |name: &str| Command::new(name).args(args).current_dir(folder).status();
        let status = run(program).or_else(|_| run(&format!("{program}.cmd")))?;
        std::process::exit(status.code().unwrap_or(1))
    }
}

/// Starts a program in the background, with no streams and a scrubbed environment.
pub fn spawn_detached(program: &Path, args: &[&str]) -> io::Result<()> {
    spawn_detached_with(program, args, scrubbed_environment())
}

/// The same, with exactly this environment.
pub fn spawn_detached_with(program: &Path, args: &[&str], mut environment: Environment) -> io::Result<()> {
    // The child works elsewhere, so that it never pins a project's folder or disk.
    for name in ["BRAIN_HOME", "BRAIN_EMBEDDER"] {
        if let Some(folder) = environment.get_mut(&OsString::from(name)).filter(|folder| !folder.is_empty()) {
            *folder = std::path::absolute(&*folder)?.into();
        }
    }
    spawn(&std::path::absolute(program)?, args, &environment)
}

/// Has the system open an address in the user's browser.
pub fn open_in_browser(url: &str) -> io::Result<()> {
    let words: &[&str] = match env::consts::OS {
        "windows" => &["rundll32.exe", "url.dll,FileProtocolHandler"],
        "macos" => &["open"],
        _ => &["xdg-open"],
    };
    let (mut opener, silent) = (std::process::Command::new(words[0]), std::process::Stdio::null);
    let mut opener = opener.args(&words[1..]).arg(url).stdin(silent()).stdout(silent()).stderr(silent()).spawn()?;
    std::thread::spawn(move || opener.wait());
    Ok(())
}

/// This process's environment without API keys and whatever else a session put there.
pub fn scrubbed_environment() -> Environment {
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)).collect()
}

fn is_kept(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    KEPT_VARIABLES.split(' ').any(|kept| kept.strip_suffix('*').map_or(name == kept, |start| name.starts_with(start)))
}

/// This program, by a path that survives an upgrade: package managers keep a link on PATH and move its target.
pub fn own_program() -> io::Result<PathBuf> {
    let real = dunce::canonicalize(env::current_exe()?)?;
    let name = format!("brain{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(&name));
    let called_as = env::args_os().next().and_then(|called| std::path::absolute(called).ok());
    let ways = on_path.chain(called_as).filter(|way| dunce::canonicalize(way).is_ok_and(|target| target == real));
    Ok(ways.min_by_key(|way| *way == real).unwrap_or(real.clone()))
}

/// One command line, which a Windows program splits back into exactly these words.
pub(super) fn windows_command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        if !word.is_empty() && !word.contains([' ', '\t', '\n', '"']) {
            return word.to_owned();
        }
        // Backslashes are special only before a quote, the closing one included.
        let double_last_backslashes = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
        format!("\"{}\"", word.split('"').map(double_last_backslashes).collect::<Vec<_>>().join("\\\""))
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_session_variables_are_dropped() {
        for name in ["ANTHROPIC_API_KEY", "CLAUDE_CODE_SESSION_ID", "GITHUB_TOKEN", "GIT_DIR", "PATHOLOGY", ""] {
            assert!(!is_kept(name), "{name}");
        }
        for name in ["BRAIN_NETWORK", "Path", "SystemRoot", "https_proxy", "GIT_SSH_COMMAND", "TMPDIR"] {
            assert!(is_kept(name), "{name}");
        }
    }

    #[test]
    fn windows_words_keep_spaces_quotes_and_backslashes() {
        let words = [r"C:\Мои программы\brain.exe", "sync", "", r"D:\a b\", r#"say \"hi""#];
        assert_eq!(windows_command_line(words), r#""C:\Мои программы\brain.exe" sync "" "D:\a b\\" "say \\\"hi\"""#);
    }

    #[test]
    fn a_missing_program_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let error = spawn_detached(&folder.path().join("absent.exe"), &[]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_child_is_nobodys_descendant_and_holds_no_descriptor() {
        use std::fs;
        use std::os::fd::AsRawFd;

        let folder = tempfile::tempdir().unwrap();
        let leaked = fs::File::create(folder.path().join("leaked")).unwrap();
        // SAFETY: the descriptor is open. This makes it inheritable, as a hook's may be.
        unsafe { libc::fcntl(leaked.as_raw_fd(), libc::F_SETFD, 0) };
        let report = folder.path().join("report");
        let script = r#"seen=$(cat /proc/$$/stat; ls -l /proc/$$/fd); echo "$seen" > "$0.new"; mv "$0.new" "$0""#;
        spawn_detached(Path::new("/bin/sh"), &["-c", script, report.to_str().unwrap()]).unwrap();
        let wait = |_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            fs::read_to_string(&report).ok()
        };
        let seen = (0..3000).find_map(wait).unwrap();
        let stat: Vec<&str> = seen.split(' ').collect();
        assert_ne!(stat[3], std::process::id().to_string(), "still our child");
        // SAFETY: getsid only reads.
        assert_ne!(stat[5], unsafe { libc::getsid(0) }.to_string(), "still in our session");
        assert_eq!(seen.matches("/dev/null").count(), 3, "{seen}");
        assert!(!seen.contains("leaked"), "{seen}");
    }
}
