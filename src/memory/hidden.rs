//! The notes that no model is given: those under `no_recall`, and those that an agent's own settings forbid it to read.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::note::NotePath;
use crate::paths::{posix_form, real_path, with_home};

/// A gitignore pattern, and the folder that it is relative to.
#[derive(Clone, Debug)]
pub struct Denial {
    pub base: PathBuf,
    pub pattern: String,
}

/// Letter case and Unicode form count for nothing here, since a miss would be a leak.
#[derive(Default)]
pub struct Hidden {
    /// Folders and notes, from the top of the vault.
    places: Vec<String>,
    denied: Vec<Denied>,
}

/// One pattern, as it applies to one spelling of the vault's folder.
struct Denied {
    /// From the pattern's folder to the vault, with a slash at its end. Or, if that folder is in the vault, the other way.
    way: Way,
    matcher: Gitignore,
}

enum Way {
    DownToVault(String),
    DownFromVault(String),
}

fn folded(text: &str) -> String {
    text.nfc().collect::<String>().to_lowercase()
}

/// As it is spelled and where it leads, each with a slash at its end.
fn spellings(folder: &Path) -> Vec<String> {
    let forms = [folder.to_owned()].into_iter().chain(real_path(folder).ok());
    let mut forms =
        Vec::from_iter(forms.map(|it| folded(posix_form(&it.to_string_lossy()).trim_end_matches('/')) + "/"));
    forms.dedup();
    forms
}

impl Hidden {
    /// An entry of `no_recall` is a path in the vault, with any slashes, or an absolute one. It may have wildcards.
    pub fn new(vault: &Path, no_recall: &[String]) -> Self {
        let in_vault = |entry: &String| {
            let entry = with_home(entry.trim());
            let whole = if Path::new(&entry).has_root() { spellings(Path::new(&entry)) } else { Vec::new() };
            let vaults = if whole.is_empty() { Vec::new() } else { spellings(vault) };
            let below = whole.iter().find_map(|whole| vaults.iter().find_map(|vault| whole.strip_prefix(vault)));
            let place = below.map_or_else(|| folded(&entry.replace('\\', "/")), str::to_owned);
            place.trim_start_matches("./").trim_end_matches(['*', '/']).trim_start_matches('/').to_owned()
        };
        let places = Vec::from_iter(no_recall.iter().filter(|it| !it.trim().is_empty()).map(in_vault));
        // A name may hold brackets, so an entry counts both as it is written and as a pattern.
        let patterns = no_recall.iter().filter(|entry| entry.contains(['*', '?', '['])).map(|entry| {
            let name_goes_on =
                entry.trim().trim_end_matches('*').ends_with(|c| !"/\\".contains(c)) && entry.trim().ends_with('*');
            format!("/{}{}", in_vault(entry), if name_goes_on { "*" } else { "" })
        });
        let denied =
            patterns.filter_map(|it| Some(Denied { way: Way::DownToVault(String::new()), matcher: matcher(&it)? }));
        Self { denied: denied.collect(), places }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.denied.is_empty()
    }

    pub fn deny(&mut self, vault: &Path, denials: &[Denial]) {
        let vaults = if denials.is_empty() { Vec::new() } else { spellings(vault) };
        for Denial { base, pattern } in denials.iter().map(with_plain_folders_in_base) {
            for base in spellings(&base) {
                let ways = vaults.iter().filter_map(|vault| {
                    let down_to = vault.strip_prefix(&base).map(|way| Way::DownToVault(way.into()));
                    down_to.or_else(|| Some(Way::DownFromVault(base.strip_prefix(vault)?.into())))
                });
                self.denied.extend(ways.filter_map(|way| Some(Denied { way, matcher: matcher(&pattern)? })));
            }
        }
    }

    pub fn covers(&self, path: &NotePath) -> bool {
        if self.is_empty() {
            return false;
        }
        let path = folded(path.as_str());
        let is_within = |place: &String| {
            place.is_empty()
                || path.strip_prefix(place).is_some_and(|rest| ["", ".md"].contains(&rest) || rest.starts_with('/'))
        };
        self.places.iter().any(is_within) || self.denied.iter().any(|denied| denied.covers(&path))
    }
}

impl Denied {
    fn covers(&self, path: &str) -> bool {
        let from_base = match &self.way {
            Way::DownToVault(way) => Some(format!("{way}{path}")),
            Way::DownFromVault(way) => path.strip_prefix(way).map(str::to_owned),
        };
        from_base.is_some_and(|path| self.matcher.matched_path_or_any_parents(path, false).is_ignore())
    }
}

/// An anchored pattern moves its plain first folders into its base. A link among them is then followed, and a pattern
/// that cannot reach the vault costs nothing.
fn with_plain_folders_in_base(denial: &Denial) -> Denial {
    let Some(anchored) = denial.pattern.strip_prefix('/') else { return denial.clone() };
    let plain = &anchored[..anchored.find(['*', '?', '[', '\\']).unwrap_or(anchored.trim_end_matches('/').len())];
    let (folders, rest) = anchored.split_at(plain.rfind('/').unwrap_or(0));
    Denial { base: denial.base.join(folders), pattern: format!("/{}", rest.trim_start_matches('/')) }
}

fn matcher(pattern: &str) -> Option<Gitignore> {
    GitignoreBuilder::new(".").add_line(None, &folded(pattern)).ok()?.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTES: [&str; 4] = ["Diary/May.md", "Diary notes.md", "Work/Diary/June.md", "Дневник/Май.md"];

    fn covered(hidden: &Hidden) -> Vec<&'static str> {
        NOTES.into_iter().filter(|note| hidden.covers(&NotePath::new(note).unwrap())).collect()
    }

    #[test]
    fn an_entry_of_no_recall_is_a_folder_however_it_is_written() {
        let vault = std::path::absolute("/notes").unwrap();
        let whole = vault.join("Diary").display().to_string();
        for entry in ["Diary", " diary/ ", "/Diary", "./Diary/**", "Diary\\", "Diary/*.md", "Diary/M*", &whole] {
            assert_eq!(covered(&Hidden::new(&vault, &[entry.into()])), ["Diary/May.md"], "{entry}");
        }
        assert_eq!(covered(&Hidden::new(&vault, &["**/Diary".into()])), ["Diary/May.md", "Work/Diary/June.md"]);
        let decomposed = "дневник/Маи\u{306}";
        assert_eq!(covered(&Hidden::new(&vault, &[decomposed.into(), " ".into()])), ["Дневник/Май.md"]);
    }

    #[test]
    fn a_denial_reaches_the_vault_from_above_and_from_inside() {
        let denied = |base: &str, pattern: &str| {
            let (mut hidden, absolute) = (Hidden::default(), |path| std::path::absolute(path).unwrap());
            hidden.deny(&absolute("/home/ann/notes"), &[Denial { base: absolute(base), pattern: pattern.into() }]);
            covered(&hidden)
        };
        assert_eq!(denied("/", "/home/ann/notes/Diary/**"), ["Diary/May.md"]);
        assert_eq!(denied("/home/ann", "/notes/diary"), ["Diary/May.md"]);
        assert_eq!(denied("/home/ann", "/notes"), NOTES);
        assert_eq!(denied("/home/ann", "**/Diary/**"), ["Diary/May.md", "Work/Diary/June.md"]);
        assert_eq!(denied("/home/ann/notes/Work", "*.md"), ["Work/Diary/June.md"]);
        assert_eq!(denied("/home/ann/shop", "*.md"), [""; 0]);
    }
}
