//! The text that each service manager reads.

use anyhow::{Result, ensure};

use super::LoginService;
use crate::platform::process::windows_command_line;

/// Windows silently skips a longer entry.
pub const LONGEST_RUN_LINE: usize = 260;

fn variables(service: &LoginService) -> impl Iterator<Item = (&str, &str)> {
    let inherited = service.inherited.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    [("BRAIN_HOME", service.home.as_str()), ("PATH", &service.search_path)].into_iter().chain(inherited)
}

/// It restarts after a clean exit too: that is how the daemon gives way to an upgrade, or to one run by hand.
pub fn unit(service: &LoginService) -> String {
    let assign = |(name, value)| format!("Environment={}\n", systemd_word(&format!("{name}={value}")));
    format!(
        "[Unit]\nDescription=brain vault sync\nStartLimitIntervalSec=0\n\n\
         [Service]\nExecStart={} sync --background\n{}Restart=always\nRestartSec=15\n\n\
         [Install]\nWantedBy=default.target\n",
        systemd_word(&service.program),
        variables(service).map(assign).collect::<String>(),
    )
}

pub fn systemd_word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
}

/// Without `MaterializeDatalessFiles`, an agent cannot read mail that a cloud drive keeps online only.
pub fn plist(service: &LoginService) -> String {
    let assign = |(name, value)| format!("    <key>{name}</key>{}\n", plist_string(value));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>{}
  <key>ProgramArguments</key>
  <array>{}<string>sync</string><string>--background</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>MaterializeDatalessFiles</key><true/>
  <key>ThrottleInterval</key><integer>15</integer>
</dict>
</plist>
"#,
        plist_string(&service.name),
        plist_string(&service.program),
        variables(service).map(assign).collect::<String>(),
    )
}

pub fn plist_string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// A console program started at login gets a window, unless it is handed a console that has none.
pub fn run_line(service: &LoginService) -> Result<String> {
    let words = ["conhost.exe", "--headless", &service.program, "service", "start", "--home", &service.home];
    let line = windows_command_line(words);
    ensure!(
        line.encode_utf16().count() <= LONGEST_RUN_LINE,
        "Windows runs no login command longer than {LONGEST_RUN_LINE} characters; \
         move brain.exe or BRAIN_HOME to a shorter path"
    );
    Ok(line)
}
