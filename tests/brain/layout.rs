//! The source keeps to the map in ARCHITECTURE.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

use crate::rig::read_tree;

/// A module's path below the crate, or an item's.
type Name = Vec<String>;

/// Each module's code, without comments and tests.
struct Source(BTreeMap<Name, String>);

impl Source {
    fn read() -> Self {
        let comment = Regex::new(r"(?m)^\s*//.*").unwrap();
        let files = read_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        let modules = files.into_iter().filter_map(|(path, bytes)| {
            let name = split(path.strip_suffix(".rs")?.trim_end_matches("/mod"), "/");
            let is_product = !["lib", "main", "simulator"].contains(&&*name[0]) && !name.contains(&"tests".into());
            let text = String::from_utf8(bytes).unwrap().replace('\r', "");
            let code = text.split("#[cfg(test)]\nmod tests {").next()?;
            is_product.then(|| (name, comment.replace_all(code, "").into_owned()))
        });
        Self(modules.collect())
    }

    /// What a module's `use` lines name inside the crate.
    fn uses(&self, module: &Name) -> Vec<Name> {
        let lines = Regex::new(r"\buse ([^;]+);").unwrap();
        let paths = lines.captures_iter(&self.0[module]).flat_map(|found| expand(&found[1]));
        paths.filter_map(|path| self.absolute(module, &path)).collect()
    }

    fn absolute(&self, module: &Name, path: &str) -> Option<Name> {
        let mut path = split(path, "::");
        path.retain(|part| part != "self");
        let up = path.iter().take_while(|part| *part == "super").count();
        if path.first()? == "crate" {
            return Some(path[1..].to_vec());
        }
        let is_child = self.0.contains_key(&[&module[..], &path[..1]].concat());
        (up > 0 || is_child).then(|| [&module[..module.len() - up], &path[up..]].concat())
    }

    /// For each module, the modules that define what it names.
    fn imports(&self) -> BTreeMap<&Name, BTreeSet<Name>> {
        let uses: BTreeMap<&Name, Vec<Name>> = self.0.keys().map(|module| (module, self.uses(module))).collect();
        let definer = |mut item: Name| loop {
            let length = (1..=item.len()).rfind(|&length| self.0.contains_key(&item[..length]))?;
            let module = item[..length].to_vec();
            match uses[&module].iter().find(|used| used.last() == item.get(length) && **used != item) {
                Some(reexported) => item = reexported.clone(),
                None => return Some(module),
            }
        };
        let inline = Regex::new(r"[^\w:]([a-z_]+)((?:::\w+)+)").unwrap();
        let of_module = |(module, code): (&Name, &String)| -> BTreeSet<Name> {
            let spelled_out = inline.captures_iter(code).filter_map(|found| {
                let through = uses[module].iter().find(|used| used.last().is_some_and(|last| *last == found[1]));
                match through {
                    Some(through) => Some([through.clone(), split(&found[2][2..], "::")].concat()),
                    None => self.absolute(module, &[&found[1], &found[2]].concat()),
                }
            });
            let items = uses[module].iter().cloned().chain(spelled_out).filter(|item| !self.0.contains_key(item));
            items.filter_map(definer).collect()
        };
        self.0.iter().map(|entry| (entry.0, of_module(entry))).collect()
    }
}

fn split(path: &str, separator: &str) -> Name {
    path.split(separator).map(|part| part.trim().to_owned()).collect()
}

/// `a::{b, c::{d as e}}` is `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.split_once('{') else {
        return Vec::from_iter(tree.split_whitespace().next().map(str::to_owned));
    };
    let mut depth = 0;
    let branches = rest.trim_end().strip_suffix('}').unwrap_or(rest).split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    branches.flat_map(expand).map(|branch| format!("{}{branch}", prefix.trim())).collect()
}

/// The row of each top-level module in the map, from the top.
fn rows() -> BTreeMap<String, usize> {
    let map = include_str!("../../ARCHITECTURE.md").split("## Map").nth(1).unwrap();
    let table = map.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| line.starts_with("| `"));
    let names = |line: &'static str| line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
    table.enumerate().flat_map(|(row, line)| names(line).map(move |name| (name.to_owned(), row))).collect()
}

#[test]
fn no_module_imports_from_a_row_above_its_own() {
    let (source, rows) = (Source::read(), rows());
    let tops: BTreeSet<&String> = source.0.keys().map(|module| &module[0]).collect();
    assert_eq!(tops, rows.keys().collect(), "the map names other modules than src holds");
    let imports = source.imports();
    assert!(imports[&split("cli/sync", "/")].contains(&split("node/patience", "/")), "imports are not being read");
    for (module, imported) in imports {
        let above: Vec<_> = imported.iter().filter(|other| rows[&other[0]] < rows[&module[0]]).collect();
        assert!(above.is_empty(), "{module:?} imports {above:?}");
    }
}

#[test]
fn there_is_no_tokio_from_sync_down() {
    let (rows, tokio) = (rows(), Regex::new(r"tokio|\basync\b").unwrap());
    for (module, code) in Source::read().0 {
        assert!(!tokio.is_match(&code) || rows[&module[0]] < rows["sync"], "{module:?} uses tokio");
    }
}

/// A file may use what its own folder's `mod.rs` defines, as that is how one type's methods are spread over files.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let source = Source::read();
    let imports = source.imports();
    let mut between_tops = BTreeMap::<Name, BTreeSet<Name>>::new();
    for (module, imported) in &imports {
        between_tops.entry(module[..1].to_vec()).or_default().extend(imported.iter().map(|other| other[..1].to_vec()));
    }
    let between_files = imports.into_iter().map(|(module, imported)| (module.clone(), imported)).collect();
    for mut graph in [between_files, between_tops] {
        graph.iter_mut().for_each(|(module, imported)| imported.retain(|other| !module.starts_with(other)));
        // What is left once every module at either end of a chain is gone is a circle.
        while let Some(end) = graph.iter().find_map(|(module, imported)| {
            let is_end = !imported.iter().any(|other| graph.contains_key(other))
                || !graph.values().any(|others| others.contains(module));
            is_end.then(|| module.clone())
        }) {
            graph.remove(&end);
        }
        assert!(graph.is_empty(), "these import each other: {:?}", graph.keys());
    }
}

/// Each type that the source defines, with its module.
fn types(source: &Source) -> Vec<(String, &Name)> {
    let definition = Regex::new(r"(?m)^(?:pub(?:\([^)]*\))? )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let of_module =
        |(module, code)| Vec::from_iter(definition.captures_iter(code).map(|it| (it[1].to_owned(), module)));
    source.0.iter().map(|(module, code)| (module, code.as_str())).flat_map(of_module).collect()
}

#[test]
fn a_type_has_all_its_methods_in_its_own_folder() {
    let (source, block) = (Source::read(), Regex::new(r"(?m)^impl(?:<[^{]*?>)? (\w+)(?:<[^{]*>)? \{").unwrap());
    let types = types(&source);
    let folder = |module: &Name| {
        let is_folder = source.0.keys().any(|other| other.len() > module.len() && other.starts_with(module));
        module[..module.len() - usize::from(!is_folder)].to_vec()
    };
    // Those are generated from the protocol's file, and have the names of the types that they carry.
    for (module, code) in source.0.iter().filter(|(module, _)| **module != split("sync/wire", "/")) {
        for name in block.captures_iter(code).map(|found| found[1].to_owned()) {
            let homes = Vec::from_iter(types.iter().filter(|(other, _)| *other == name).map(|(_, home)| folder(home)));
            assert!(
                homes.is_empty() || homes.contains(&folder(module)),
                "{module:?} adds methods to {name} of {homes:?}"
            );
        }
    }
}

#[test]
fn a_word_of_the_glossary_names_one_type_at_most() {
    let glossary =
        include_str!("../../ARCHITECTURE.md").split("\n## ").find(|part| part.starts_with("Glossary")).unwrap();
    let words = glossary.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let source = Source::read();
    let types = types(&source);
    for word in words.flat_map(|words| words.split(',')).map(|word| word.replace(' ', "")) {
        let named = Vec::from_iter(types.iter().filter(|(name, _)| name.eq_ignore_ascii_case(&word)));
        assert!(named.len() < 2, "{named:?}");
    }
}

/// `replica/mod.rs` lists its parts from the bottom up, and ARCHITECTURE.md the rooms of `memory` from the top down.
#[test]
fn the_parts_of_the_replica_and_the_rooms_of_memory_keep_their_order() {
    let folders = |table: &str| {
        let cells =
            table.lines().filter_map(|line| line.trim_start_matches("//! ").strip_prefix("| `")?.split_once('`'));
        Vec::from_iter(cells.map(|(folder, _)| folder.to_owned()))
    };
    let parts = folders(include_str!("../../src/replica/mod.rs"));
    let mut rooms =
        folders(include_str!("../../ARCHITECTURE.md").split("\n## ").find(|it| it.starts_with("Memory")).unwrap());
    rooms.reverse();
    let source = Source::read();
    for (top, order) in [("replica", parts), ("memory", rooms)] {
        let place = |module: &Name| order.iter().position(|folder| module.starts_with(&[top.into(), folder.clone()]));
        for (module, imported) in source.imports() {
            assert!(module[0] != top || module.len() < 3 || place(module).is_some(), "{module:?} is in no table");
            let above =
                Vec::from_iter(imported.iter().filter(|other| place(module).is_some() && place(other) > place(module)));
            assert!(above.is_empty(), "{module:?} imports {above:?}");
        }
    }
}
