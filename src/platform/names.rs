//! File names that a system cannot hold.

/// Why this system cannot hold a name, if it cannot.
pub fn name_objection(name: &str) -> Option<String> {
    if cfg!(windows) {
        return windows_objection(name);
    }
    let length = if cfg!(target_os = "macos") { name.chars().count() } else { name.len() };
    (length > 255).then(|| format!("its name takes {} bytes, and this disk allows 255", name.len()))
}

/// Checked before any call: Windows reads a colon as a stream, a backslash as a folder and `NUL` as a device.
pub fn windows_objection(name: &str) -> Option<String> {
    if let Some(bad) = name.chars().find(|&c| c < ' ' || "<>:\"\\|?*".contains(c)) {
        return Some(format!("Windows does not allow {bad:?} in a name"));
    }
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_port = port.is_some_and(|number| number.chars().count() == 1 && "0123456789¹²³".contains(number));
    if is_port || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str()) {
        Some(format!("Windows reserves the name {stem}"))
    } else if name.ends_with(['.', ' ']) {
        Some("Windows does not allow a name that ends in a dot or a space".into())
    } else {
        (name.encode_utf16().count() > 255).then(|| "Windows allows 255 characters in a name".into())
    }
}

/// How a file's name is really spelled, where the system can say so without listing its folder.
pub fn true_name(path: &std::path::Path) -> Option<String> {
    let real = cfg!(any(windows, target_os = "macos")).then(|| std::fs::canonicalize(path).ok()).flatten()?;
    Some(real.file_name()?.to_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_refuses_streams_devices_and_trailing_dots() {
        for name in ["a?.md", "a:b.md", "..\\up.md", "nul.x.txt", "Com1.md", "Notes.", "Notes ", "a\tb"] {
            assert!(windows_objection(name).is_some(), "{name}");
        }
        for name in ["Заметки.md", "console.md", "COM10.md", "a.b.md", &"я".repeat(250)] {
            assert_eq!(windows_objection(name), None, "{name}");
        }
    }
}
