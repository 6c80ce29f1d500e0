//! Tells whether code names a folder, however the path is spelled or put together.
//!
//! `~/a/b`, `Path.home() / "a" / "b"` and `Join-Path $HOME 'a\b'` are the same names once the punctuation between them
//! is dropped. So the folder's names are looked for in a row, and a variable stands for as many as its value had.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use super::reading::Shell;

/// What may stand between two names of one path.
const JOINING_WORDS: [&str; 6] = ["join", "joinpath", "-childpath", "cd", "&&", "r"];
const WORDS_FOR_HOME: [&str; 4] = ["~", "home", "homedir", "userprofile"];

pub fn names(code: &str, folder: &Path, shell: &Shell) -> bool {
    let wanted = names_in(&folder.to_string_lossy());
    // How many of the wanted names a path has, if it leads to the folder.
    let depth = |path: &str| Some(names_in(path)).filter(|names| wanted.starts_with(names)).map(|names| names.len());
    let mut variables: HashMap<String, usize> = HashMap::new();
    variables.extend(WORDS_FOR_HOME.iter().filter_map(|&word| Some((word.into(), depth(shell.user().to_str()?)?))));
    let neighbours = longer_neighbours(folder);
    for line in code.lines().map(|line| line.replace(":-", " ")) {
        let words = names_in(&line);
        let mut depths = BTreeSet::new();
        for (at, word) in words.iter().enumerate() {
            // `process.env.NOTES` is the variable `NOTES`.
            let name = word.rsplit('.').next().unwrap_or(word);
            let deeper = depths.iter().copied().chain([0]).filter(|&depth| is_name(word, wanted.get(depth)));
            let mut reached: BTreeSet<usize> = deeper.map(|depth| depth + 1).collect();
            reached.extend(variables.get(name));
            reached.extend(shell.variable(name).filter(|_| is_looked_up(&line, name)).and_then(depth));
            if reached.contains(&wanted.len()) && !neighbours.iter().any(|rest| words[at + 1..].starts_with(rest)) {
                return true;
            }
            if !reached.is_empty() || !JOINING_WORDS.contains(&name) {
                depths = reached;
            }
        }
        let assigned = line.split_once('=').and_then(|(left, _)| names_in(left).pop());
        variables.extend(assigned.zip(depths.last().copied().filter(|&depth| depth < wanted.len())));
    }
    names_link_to(code, folder)
}

fn names_in(text: &str) -> Vec<String> {
    let is_between = |c: char| c.is_whitespace() || "/\\\"'`,+()[]{}$%:;=".contains(c);
    text.split(is_between).filter(|name| !name.is_empty()).map(str::to_lowercase).collect()
}

/// A script in one of Windows' code pages has lost its letters outside ASCII, and may mean any such name.
fn is_name(word: &str, name: Option<&String>) -> bool {
    let ascii = |text: &str| text.chars().filter(char::is_ascii).collect::<String>();
    name.is_some_and(|name| name == word || word.contains('\u{fffd}') && !name.is_ascii() && ascii(name) == ascii(word))
}

/// Whether the line has the name as a key or in capitals, as in `getenv("NOTES")`, and not as a plain word.
fn is_looked_up(line: &str, name: &str) -> bool {
    line.contains(&name.to_uppercase()) || ["[\"", "['", "."].iter().any(|mark| line.contains(&format!("{mark}{name}")))
}

/// For a folder `notes` beside `notes (old)`, the name `old`.
fn longer_neighbours(folder: &Path) -> Vec<Vec<String>> {
    let own = names_in(&folder.file_name().unwrap_or_default().to_string_lossy());
    let beside = folder.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    let rests = beside.filter_map(|entry| Some(names_in(entry.file_name().to_str()?).strip_prefix(&own[..])?.to_vec()));
    rests.filter(|rest| !rest.is_empty()).collect()
}

fn names_link_to(code: &str, folder: &Path) -> bool {
    let Ok(real) = dunce::canonicalize(folder) else { return false };
    let paths = code.split(['"', '\'', '\n']).chain(code.split([' ', '=', ';', '\n'])).map(Path::new);
    paths.filter(|path| path.is_absolute()).any(|path| dunce::canonicalize(path).is_ok_and(|path| path == real))
}
