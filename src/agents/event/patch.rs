//! The patches that OpenAI's models write, in whichever agent they run.

use std::path::{Path, PathBuf};

use super::EventKind;
use crate::node::{AgentWrite, PatchHunk};

pub fn event(patch: &str, folder: &Path, is_done: bool) -> EventKind {
    let mut writes: Vec<(&str, AgentWrite)> = Vec::new();
    for line in patch.lines() {
        let header = |name: &str| line.trim().strip_prefix("*** ")?.strip_prefix(name)?.strip_prefix(": ");
        if let Some(path) = header("Add File") {
            writes.push((path, AgentWrite::Whole { content: String::new() }));
        } else if let Some(path) = header("Update File") {
            writes.push((path, AgentWrite::Patch { hunks: Vec::new() }));
        } else if let Some(path) = header("Delete File") {
            writes.push((path, AgentWrite::Delete));
        } else if line.trim() == "*** End Patch" {
            break;
        } else if let Some((path, write)) = writes.last_mut() {
            match (header("Move to"), write) {
                (Some(new), _) if is_done => *path = new,
                (None, AgentWrite::Whole { content }) => {
                    content.extend(line.strip_prefix('+').map(|it| format!("{it}\n")))
                }
                (None, AgentWrite::Patch { hunks }) => add_line(hunks, line),
                _ => {}
            }
        }
    }
    let events = writes.into_iter().map(|(path, write)| EventKind::write(is_done, folder.join(path), write, None));
    EventKind::Several(events.collect())
}

/// The files that a patch changes.
pub fn files(patch: &str, folder: &Path) -> Vec<PathBuf> {
    let EventKind::Several(writes) = event(patch, folder, true) else { return Vec::new() };
    writes
        .into_iter()
        .filter_map(|write| if let EventKind::Wrote { file, .. } = write { Some(file) } else { None })
        .collect()
}

fn add_line(hunks: &mut Vec<PatchHunk>, line: &str) {
    let anchor = line.strip_prefix("@@");
    if anchor.is_some() || hunks.is_empty() {
        let after = anchor.and_then(|anchor| anchor.strip_prefix(' ')).map(str::to_owned);
        hunks.push(PatchHunk { after, ..PatchHunk::default() });
    }
    let Some(hunk) = hunks.last_mut().filter(|_| anchor.is_none()) else { return };
    hunk.is_at_end |= line.trim() == "*** End of File";
    let (mark, text) = line.split_at_checked(1).unwrap_or((" ", ""));
    hunk.old.extend(matches!(mark, " " | "-").then(|| text.to_owned()));
    hunk.new.extend(matches!(mark, " " | "+").then(|| text.to_owned()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_of_a_patch_is_a_write_that_gives_the_agents_result() {
        let patch = "*** Begin Patch\n*** Add File: Новая.md\n+one\n+\n*** Update File: a.md\n*** Move to: b.md\n\
            @@ ## Two\n-tea\n+coffee\n@@\n end \n+more\n*** End of File\n*** Delete File: c.md\n*** End Patch\n";
        let EventKind::Several(events) = event(patch, Path::new("vault"), true) else { panic!() };
        let result = |event: &EventKind| match event {
            EventKind::Wrote { file, write, .. } => {
                (file.file_name().unwrap().to_owned(), write.applied_to("tea\r\n## Two\r\ntea\r\nend\r\nend\r\n"))
            }
            _ => panic!(),
        };
        let expected = [("Новая.md", "one\n\n"), ("b.md", "tea\n## Two\ncoffee\nend\nend \nmore\n"), ("c.md", "")];
        assert_eq!(Vec::from_iter(events.iter().map(result)), expected.map(|(name, text)| (name.into(), text.into())));
    }
}
