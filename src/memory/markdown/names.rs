//! Names of notes, folders and headings, as people spell them.

/// Without regard to case, or to a sorting prefix such as `02 - `.
pub fn is_one_of(name: &str, names: &[&str]) -> bool {
    let name = name.trim_matches(|c: char| !c.is_alphabetic());
    names.iter().any(|known| known.len() == name.len() && name.chars().flat_map(char::to_lowercase).eq(known.chars()))
}
