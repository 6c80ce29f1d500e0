//! Absolute paths in notes that belong to another computer.

use std::path::Path;

use crate::text::offset;

/// Where people keep their own files. System folders are the same everywhere, and are not anyone's device.
const ROOTS: [(&str, &str); 5] =
    [("/home/", "linux"), ("/mnt/", "linux"), ("/media/", "linux"), ("/Users/", "macos"), ("/Volumes/", "macos")];
const SYSTEM_FOLDERS: [&str; 4] = ["program", "windows", "path", "temp"];
const PLACEHOLDERS: [&str; 11] =
    ["user", "username", "name", "you", "me", "shared", "public", "path", "пользователь", "имя", "用户名"];

pub struct AbsolutePath<'a> {
    pub text: &'a str,
    /// Its drive or root, and its first folders: enough to say whose it is.
    place: &'a str,
    system: &'static str,
}

impl AbsolutePath<'_> {
    /// Whether it is another system's, or starts in a place that this computer lacks.
    pub fn is_foreign(&self) -> bool {
        self.system != std::env::consts::OS || !Path::new(self.place).exists()
    }

    pub fn is_absent(&self) -> bool {
        self.is_foreign() || !Path::new(self.text).exists()
    }
}

pub fn paths_in(text: &str) -> Vec<AbsolutePath<'_>> {
    let starts = text.match_indices(['/', ':']).filter_map(|(at, mark)| {
        let (start, system) = match mark {
            "/" => (at, ROOTS.iter().find(|(root, _)| text[at..].starts_with(root))?.1),
            _ => {
                let drive = text[..at].ends_with(|c: char| c.is_ascii_alphabetic());
                (drive && text[at + 1..].starts_with(['\\', '/']) && !text[at..].starts_with("://"))
                    .then(|| (at - 1, "windows"))?
            }
        };
        let continues = |c: char| c.is_ascii_alphanumeric() || "/\\._-~}%".contains(c);
        let after_drive = text[..start].ends_with(':') && mark == "/";
        (!text[..start].ends_with(continues) && !after_drive).then_some((start, system))
    });
    starts.filter_map(|(start, system)| path_at(text, start, system)).collect()
}

fn path_at<'a>(text: &'a str, start: usize, system: &'static str) -> Option<AbsolutePath<'a>> {
    let quoted = text[..start].ends_with(['`', '"']);
    let ends = |c: char| "`\"|\r\n，。；）".contains(c) || !quoted && (c.is_whitespace() || "')]".contains(c));
    let path = text[start..].split(ends).next()?.trim_end_matches(['.', ',', ';', ':', '*']);
    let mut parts = path.split(['/', '\\']).filter(|part| !part.is_empty()).skip(1);
    let first = parts.next()?;
    let owner = if system == "windows" && first.eq_ignore_ascii_case("users") { parts.next()? } else { first };
    let folded = owner.to_lowercase();
    let generic = PLACEHOLDERS.contains(&folded.as_str())
        || folded.starts_with("your")
        || owner.contains(['<', '{', '$', '%', '[', '*', '…'])
// A mount of a container, as in `/home/data:/var/data`.
|| path[2..].contains(":/")
        || system == "windows" && SYSTEM_FOLDERS.iter().any(|folder| folded.starts_with(folder));
    let place = &path[..offset(path, owner) + owner.len()];
    (!generic).then_some(AbsolutePath { text: path, place, system })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_are_someones_count() {
        let text = r#"See `C:\Users\Ира\Мой vault`, D:/work/shop and /Users/li/code。 Not C:\Program Files\Git, /etc/hosts,
            /home/<user>/x, /Users/username/x, https://example.org/home/page or ~/home/x."#;
        let found: Vec<_> = paths_in(text).iter().map(|path| (path.text, path.place)).collect();
        assert_eq!(
            found,
            [
                (r"C:\Users\Ира\Мой vault", r"C:\Users\Ира"),
                ("D:/work/shop", "D:/work"),
                ("/Users/li/code", "/Users/li")
            ]
        );
        assert!(paths_in(r"/home/nobody-here/x Q:\nowhere\x").iter().all(AbsolutePath::is_foreign));
    }
}
