//! Finds the path that a person may have meant by one that does not exist.

use std::collections::BTreeSet;

/// Two letters swapped in a name of six still reach this. Names that only share a few letters do not.
const LEAST_LIKENESS: f64 = 0.7;
const MOST_SUGGESTIONS: usize = 3;

const SUGGESTING: &str = "; did you mean ";

/// "; did you mean …?", or nothing if no file or folder is close. Paths are relative, with `/`.
pub fn did_you_mean<'a>(typed: &str, files: impl IntoIterator<Item = &'a str>) -> String {
    let with_folders = |file: &'a str| file.match_indices('/').map(|(at, _)| &file[..at]).chain([file]);
    let known: BTreeSet<&str> = files.into_iter().flat_map(with_folders).collect();
    let likeness = |path: &str| {
        let [by_path, by_name] =
            [plain, name].map(|form| strsim::normalized_damerau_levenshtein(&form(typed), &form(path)));
        (by_name >= LEAST_LIKENESS).then_some(by_path + by_name)
    };
    let mut close: Vec<(f64, &str)> = known.into_iter().filter_map(|path| Some((likeness(path)?, path))).collect();
    close.sort_by(|one, other| other.0.total_cmp(&one.0));
    let close: Vec<&str> = close.into_iter().take(MOST_SUGGESTIONS).map(|(_, path)| path).collect();
    if close.is_empty() { String::new() } else { format!("{SUGGESTING}{}?", close.join(" or ")) }
}

/// An error's text up to what [`did_you_mean`] has added.
pub fn without_suggestion(error: &str) -> &str {
    error.split_once(SUGGESTING).map_or(error, |(cause, _)| cause)
}

fn plain(path: &str) -> String {
    path.to_lowercase().trim_end_matches(".md").to_owned()
}

fn name(path: &str) -> String {
    plain(path.rsplit('/').next().unwrap_or(path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_typo_another_case_or_another_folder_finds_its_note() {
        let meant = |typed| super::did_you_mean(typed, ["Projects/Shop.md", "Журнал/Вечер.md", "Ideas.md"]);
        for typed in ["Projects/Shpo.md", "shop", "Project/Shop.md"] {
            assert_eq!(meant(typed), "; did you mean Projects/Shop.md?");
        }
        assert_eq!(meant("журнл"), "; did you mean Журнал?");
        assert_eq!(meant("Projects/Garden.md"), "");
    }
}
