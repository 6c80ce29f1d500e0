//! When a file of this device gets a suffix, the links and embeds that this device wrote for it follow.
//!
//! Two devices each paste an `image.png` into a note. One picture must take another name, and without this its note
//! would show the other picture.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use crate::note::{Change, Edit, Meta, Millis, NoteId, NotePath, State};
use crate::replica::core::Core;
use crate::replica::merging::listing::copy_id;
use crate::text::markdown::code_lines;
use crate::text::plain_lines;

/// A link may be saved this long before its file is taken in.
const LINKED_BEFORE: Millis = 10 * 60 * 1000;

/// What opens a link, and its target: in a wiki link, between angle brackets, or bare.
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\[\[)([^\]|#\\]+)|(\]\(<)([^>#]+)|(\]\()([^)\s#]+)").expect("it is valid"));

/// A file that was made here at `time`, as `from`, and shows as `to`.
struct Suffixed {
    from: NotePath,
    to: NotePath,
    time: Millis,
}

/// `changed` are the notes that have just been reconciled.
pub fn follow_suffixes(core: &mut Core, changed: &[NoteId]) -> Result<()> {
    for id in core.index.displaced.clone() {
        let Some(file) = own_displaced_file(core, id)? else { continue };
        // Left as it is, the file would get its plain name back once the other has gone, and the links would break.
        if relink(core, &file)? {
            core.amend(id, Edit { path: Some(&file.to), ..Edit::default() })?;
        }
    }
    for &id in changed {
        for file in own_losing_versions(core, id)? {
            relink(core, &file)?;
        }
    }
    Ok(())
}

/// While its file here still has the plain name, so that nobody here can have linked to the other.
fn own_displaced_file(core: &mut Core, id: NoteId) -> Result<Option<Suffixed>> {
    let (Some(note), Some(to)) = (core.index.note(id), core.index.shown_path(id)) else { return Ok(None) };
    let file = Suffixed { from: note.path.clone(), to, time: note.claimed };
    if core.index.record(id).is_none_or(|record| record.path != file.from) {
        return Ok(None);
    }
    Ok(core.was_placed_here(id)?.then_some(file))
}

/// This device's bytes for a file that shows another's, if the copy that holds them is new in this step.
fn own_losing_versions(core: &mut Core, id: NoteId) -> Result<Vec<Suffixed>> {
    if !matches!(core.index.state(id), Some(State::Blob(_))) {
        return Ok(Vec::new());
    }
    let Some(identity) = core.merged_document(id)?.map(|document| document.identity()).transpose()? else {
        return Ok(Vec::new());
    };
    let own =
        identity.rivals.iter().map(|(loser, _)| loser).filter(|loser| loser.meta.device == core.ledger.device.tag());
    let unwritten = own.filter(|loser| core.index.record(copy_id(loser)).is_none());
    let file = |loser: &Change| {
        Some(Suffixed { from: identity.path.clone(), to: core.index.shown_path(copy_id(loser))?, time: loser.time })
    };
    Ok(unwritten.filter_map(|loser| file(loser)).collect())
}

/// Tells whether any link was changed.
fn relink(core: &mut Core, file: &Suffixed) -> Result<bool> {
    let since = file.time.saturating_sub(LINKED_BEFORE);
    let recent = core
        .index
        .notes()
        .filter(|(_, note)| note.state == State::Text && note.time >= since && note.path.root() == file.from.root());
    let mut is_changed = false;
    for id in Vec::from_iter(recent.map(|(id, _)| id)) {
        is_changed |= relink_in(core, id, file, since)?;
    }
    Ok(is_changed)
}

/// Edits this device's own last save, since a merge may have made one line of two devices' equal embeds.
fn relink_in(core: &mut Core, id: NoteId, file: &Suffixed, since: Millis) -> Result<bool> {
    let Some(document) = core.document(id)? else { return Ok(false) };
    let device = core.ledger.device.tag();
    let saves = document.changes().iter().filter(|it| it.is_save() && it.meta.device == device && it.time >= since);
    // A line that a save only edited may hold an older link, or another device's.
    let is_new = |save: &Change, line: &str| {
        file.count_in(line) > 0 && document.lines_ended_by(save).all(|old| file.count_in(old) == 0)
    };
    let is_linked = saves.clone().any(|save| save.lines().any(|line| is_new(save, line)));
    let Some(last) = saves.clone().next_back().filter(|_| is_linked) else { return Ok(false) };
    let own_lines = HashSet::from_iter(saves.flat_map(|save| save.lines()));
    let before = document.at(&[last.id]).text();
    let text = file.relinked(&before, &own_lines);
    if text == before {
        return Ok(false);
    }
    let (parent, meta) = (last.id, Meta::with(|meta| (meta.brain, meta.merging.relinks) = (true, true)));
    let Some(mut document) = core.take_document(id)? else { return Ok(false) };
    document.commit(&[parent], core.author(), Edit { meta, ..Edit::of_text(&text) })?;
    core.store_document(id, document).map(|()| true)
}

impl Suffixed {
    fn count_in(&self, line: &str) -> usize {
        LINK.captures_iter(line).filter(|link| self.new_link(link).is_some()).count()
    }

    fn relinked(&self, text: &str, own_lines: &HashSet<&str>) -> String {
        let lines = Vec::from_iter(plain_lines(text));
        let is_own = lines.iter().zip(code_lines(&lines)).map(|(line, is_code)| !is_code && own_lines.contains(line));
        let replace = |link: &Captures| self.new_link(link).unwrap_or_else(|| link[0].to_owned());
        let relinked = |(line, is_own)| if is_own { LINK.replace_all(line, replace) } else { line.into() };
        text.split_inclusive('\n').zip(is_own).map(relinked).collect()
    }

    /// The start of a link as it must read now, if it leads to the file.
    fn new_link(&self, link: &Captures) -> Option<String> {
        let mut parts = link.iter().skip(1).flatten().map(|part| part.as_str());
        let (opener, target) = (parts.next()?, parts.next()?);
        let is_encoded = opener == "](";
        let plain =
            if is_encoded { percent_encoding::percent_decode_str(target).decode_utf8().ok()? } else { target.into() };
        let named = plain.trim().trim_start_matches(['.', '/']).to_lowercase();
        let [from, to] = [&self.from, &self.to].map(|path| path.as_str());
        let spellings = [(from, to), (from.trim_end_matches(".md"), to.trim_end_matches(".md"))];
        let (_, to) = spellings
            .into_iter()
            .find(|(from, _)| format!("/{}", from.to_lowercase()).ends_with(&format!("/{named}")))?;
        let (folders, name) = (&target[..target.rfind('/').map_or(0, |slash| slash + 1)], to.rsplit('/').next()?);
        Some(
            [opener, folders, &if is_encoded { name.replace('%', "%25").replace(' ', "%20") } else { name.to_owned() }]
                .concat(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relinked(path: &str, line: &str) -> String {
        let from = NotePath::new(path).unwrap();
        Suffixed { to: from.with_suffix("a1"), from, time: 0 }.relinked(line, &[line].into())
    }

    #[test]
    fn each_kind_of_link_follows() {
        for (before, after) in [
            ("![[my cat.png|300]] and [[Pets/My Cat.png]]", "![[my cat (a1).png|300]] and [[Pets/my cat (a1).png]]"),
            ("![cat](../Pets/my%20cat.png \"Tom\")", "![cat](../Pets/my%20cat%20(a1).png \"Tom\")"),
            ("![](<my cat.png>)", "![](<my cat (a1).png>)"),
        ] {
            assert_eq!(relinked("Pets/my cat.png", before), after);
        }
        assert_eq!(relinked("Без названия.md", "[[Без названия#План]]"), "[[Без названия (a1)#План]]");
    }

    #[test]
    fn a_link_to_another_file_stays() {
        let line = "![[bobcat.png]] ![[Zoo/cat.png]] ![](https://example.org/cat.png) cat.png";
        assert_eq!(relinked("Pets/cat.png", line), line);
    }
}
