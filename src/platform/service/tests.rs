use super::*;

fn service(manager: Manager, folder: &Path) -> LoginService {
    LoginService {
        manager,
        name: "brain-1".into(),
        folder: folder.join("entries"),
        program: "/opt/100% <мой> & co/brain".into(),
        home: r#"/data/a "b"\c"#.into(),
        search_path: folder.to_str().unwrap().into(),
        inherited: vec![("BRAIN_NETWORK".into(), "loopback".into())],
    }
}

#[test]
fn paths_stay_text_in_each_definition() {
    let service = service(Manager::Systemd, Path::new("/bin"));
    let unit = definition::unit(&service);
    assert!(unit.contains("\nExecStart=\"/opt/100%% <мой> & co/brain\" sync --background\n"), "{unit}");
    assert!(unit.contains(r#"Environment="BRAIN_HOME=/data/a \"b\"\\c""#), "{unit}");
    let plist = definition::plist(&service);
    assert!(plist.contains("<array><string>/opt/100% &lt;мой&gt; &amp; co/brain</string>"), "{plist}");
    assert!(plist.contains("<key>BRAIN_NETWORK</key><string>loopback</string>"), "{plist}");
}

#[test]
fn the_windows_entry_opens_no_console_and_fits_its_limit() {
    let mut service = service(Manager::RunKey, Path::new(""));
    (service.program, service.home) = (r"C:\Мои программы\brain.exe".into(), r"C:\state".into());
    let line = r#"conhost.exe --headless "C:\Мои программы\brain.exe" service start --home C:\state"#;
    assert_eq!(definition::run_line(&service).unwrap(), line);
    service.home = "x".repeat(250);
    assert!(definition::run_line(&service).unwrap_err().to_string().contains("shorter path"));
}

/// The only program on the service's PATH. It logs its calls, then runs `script`.
#[cfg(unix)]
fn stand_in(folder: &Path, tool: &str, script: &str) -> impl Fn() -> String + use<> {
    // A shell writes it: a file that this process had open could be busy in another test's fork.
    let text = format!("#!/bin/sh\nprintf '%s\\n' \"$*\" >> \"$0.log\"\n{script}\n");
    let write = r#"printf %s "$1" > "$0" && chmod +x "$0""#;
    assert!(Command::new("/bin/sh").args(["-c", write]).arg(folder.join(tool)).arg(text).status().unwrap().success());
    let log = folder.join(format!("{tool}.log"));
    move || fs::read_to_string(&log).unwrap()
}

#[cfg(unix)]
#[test]
fn launchd_loads_the_agent_once_and_unloads_it_to_stop() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"case $1 in print) test -s "$0.on";; bootstrap) echo 1 > "$0.on";; bootout) : > "$0.on";; esac"#;
    let calls = stand_in(folder.path(), "launchctl", script);
    let mut service = service(Manager::Launchd, folder.path());
    service.install().unwrap();
    assert!(service.is_supervised() && service.is_current());
    for step in [LoginService::start, LoginService::start, LoginService::stop, LoginService::stop] {
        step(&service).unwrap();
    }
    let (domain, file) = (launchd_domain(), service.place());
    let wanted = [
        format!("bootstrap {domain} {file}"),
        format!("kickstart {domain}/brain-1"),
        format!("bootout {domain}/brain-1"),
    ];
    assert_eq!(calls().lines().filter(|call| !call.starts_with("print")).collect::<Vec<_>>(), wanted);
    service.program = "/moved/brain".into();
    assert!(!service.is_current());
    service.uninstall().unwrap();
    assert!(!service.is_installed());
}

#[cfg(unix)]
#[test]
fn a_unit_that_systemd_refuses_is_not_left_behind() {
    let folder = tempfile::tempdir().unwrap();
    let calls = stand_in(folder.path(), "systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    let service = service(Manager::Systemd, folder.path());
    assert!(service.install().unwrap_err().to_string().contains("Failed to connect to bus"));
    assert_eq!(calls(), "--user daemon-reload\n");
    assert!(!service.is_installed());
}

#[cfg(unix)]
#[test]
fn the_run_key_is_the_users_own() {
    let folder = tempfile::tempdir().unwrap();
    let calls = stand_in(folder.path(), "reg.exe", "");
    let service = service(Manager::RunKey, folder.path());
    service.install().unwrap();
    service.uninstall().unwrap();
    let line = definition::run_line(&service).unwrap();
    assert_eq!(calls(), format!("add {RUN_KEY} /v brain-1 /t REG_SZ /d {line} /f\ndelete {RUN_KEY} /v brain-1 /f\n"));
}
