//! Ends a conflict as the user has decided.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{OpenConflict, list};
use crate::conflict::{Answer, Conflict, ConflictKind, Finder};
use crate::merge::{Three, canvas, carry, merge};
use crate::note::{ChangeId, Document, Edit, Meta, NoteId, NotePath, State, conflict_id};
use crate::replica::core::{Core, suffixed};
use crate::replica::history::History;
use crate::replica::merging::listing::{self, Cause};
use crate::replica::reconcile::remove_untouched_copy;
use crate::replica::withheld;
use crate::report::ListedConflict;
use crate::text::plain_lines;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The place stays as it reads.
    Accept,
    /// The version of this number, from 1.
    Keep(usize),
    /// Other lines, in place of all versions.
    Write(String),
}

/// Returns the conflict as it was listed.
pub fn resolve(core: &mut Core, id: &str, decision: &Decision) -> Result<ListedConflict> {
    let found = list(core)?.into_iter().find(|open| open.listed.id.eq_ignore_ascii_case(id));
    let OpenConflict { mut notes, listed } =
        found.with_context(|| format!("there is no open conflict {id:?}; `brain conflicts` lists them"))?;
    let kept = match *decision {
        Decision::Keep(number) => {
            let count = listed.versions.len();
            ensure!((1..=count).contains(&number), "--keep takes a version from 1 to {count}");
            Some(number - 1)
        }
        Decision::Accept | Decision::Write(_) => None,
    };
    match decision {
        _ if listed.kind == ConflictKind::Withheld => {
            // This is the only copy, so it goes only by name.
            ensure!(kept.is_some(), "keep version 1 to drop what is withheld for good, or version 2 to send it");
            notes.extend(withheld::decide(core, &listed.id, kept == Some(1))?);
        }
        Decision::Write(own) => write_over(core, notes[0], &listed.id, own)?,
        _ if listed.kind == ConflictKind::Name => {
            // The note that does not get the name keeps its suffix for good.
            let loser = if kept == Some(1) { notes[0] } else { notes[notes.len() - 1] };
            let path = suffixed(loser, &core.index.note(loser).context("the note is gone")?.path);
            core.amend(loser, Edit { path: Some(&path), ..Edit::default() })?;
        }
        _ => decide(core, notes[0], &listed.id, kept)?,
    }
    notes.into_iter().for_each(|id| core.write_without_waiting(id));
    Ok(listed)
}

pub(super) fn find_open(document: &Document, id: NoteId, listed: &str) -> Result<(Conflict<ChangeId>, Cause)> {
    let mut open = listing::find(document, &document.identity()?).into_iter();
    open.find(|(conflict, _)| listing::listed_id(id, conflict) == listed)
        .context("the conflict has changed; run `brain conflicts` again")
}

fn write_over(core: &mut Core, id: NoteId, listed: &str, own: &str) -> Result<()> {
    let document = core.sound_document(id)?;
    let (conflict, Cause::Lines) = find_open(&document, id, listed)? else {
        bail!("this conflict is not in one place of the text; keep a version, or edit the note");
    };
    let own = Answer::new(conflict.versions[0].by, Vec::from_iter(plain_lines(own)).join("\n"));
    close(core, id, &document, &conflict, Some(&own))
}

/// With no `answer` the lines stay as they are.
fn close(
    core: &mut Core,
    id: NoteId,
    document: &Document,
    conflict: &Conflict<ChangeId>,
    answer: Option<&Answer<ChangeId>>,
) -> Result<()> {
    let text = Finder::new(&document.text()).choosing(answer.map(|answer| (conflict, answer)));
    let meta = Meta::with(|meta| meta.merging.closes = vec![conflict_id(conflict)]);
    core.amend(id, Edit { meta, ..Edit::of_text(&text) }).map(drop)
}

/// `kept` is a place among the conflict's versions. With none the note stays as it reads.
fn decide(core: &mut Core, id: NoteId, listed: &str, kept: Option<usize>) -> Result<()> {
    let document = core.sound_document(id)?;
    let (conflict, cause) = find_open(&document, id, listed)?;
    match cause {
        Cause::Lines => {
            let mut answer = kept.map(|kept| &conflict.versions[kept]);
            if let Some(Answer { text: edited, carries_to: Some(target), .. }) = answer {
                carry_to(core, target, &conflict.was, edited)?;
                answer = conflict.versions.iter().find(|removal| removal.text != *edited);
            }
            close(core, id, &document, &conflict, answer)?;
        }
        Cause::States(states) => {
            core.amend(id, Edit::of_state(states[kept.unwrap_or(0)]))?;
            for copy in listing::copies(&conflict, &document).into_iter().filter(|_| kept.is_some()) {
                remove_untouched_copy(core, copy, &states)?;
            }
        }
        Cause::Notice(change, texts) if core.index.state(id) != Some(State::Text) => {
            let state = canvas_as_chosen(core, &document, conflict.kind, &texts, kept)?;
            let meta = Meta::with(|meta| meta.notices.settles = vec![change]);
            core.amend(id, Edit { meta, ..Edit::of_state(state) })?;
        }
        Cause::Notice(change, texts) => {
            // What has been written since the two texts were merged stays.
            let (merged, current) = (document.at(&[change]).text(), document.text());
            let text = kept.map(|kept| merge(Three::new(&merged, &current, &texts[kept])).favouring_earlier());
            let meta = Meta::with(|meta| meta.notices.settles = vec![change]);
            core.amend(id, Edit { text: text.as_deref(), meta, ..Edit::of_state(State::Text) })?;
        }
    }
    Ok(())
}

/// `texts` are the canvas with what had arrived, and as it was saved. What has been drawn since stays.
fn canvas_as_chosen(
    core: &Core,
    document: &Document,
    kind: ConflictKind,
    texts: &[String; 2],
    kept: Option<usize>,
) -> Result<State> {
    let (state, shown) = (document.identity()?.state, usize::from(kind == ConflictKind::Dropped));
    let Some(kept) = kept.filter(|kept| *kept != shown) else { return Ok(state) };
    let current = core.canvas_text(state).context("the canvas has not reached this device yet; sync first")?;
    let chosen = canvas::merge(Three::new(&texts[shown], &current, &texts[kept]));
    let chosen =
        chosen.context("those cards have changed since; edit the canvas, and leave the conflict as it reads")?;
    core.store_canvas(&chosen).context("cannot store the canvas")
}

/// Makes an edit in the note that its text has gone to.
fn carry_to(core: &mut Core, target: &str, was: &str, edited: &str) -> Result<()> {
    let mut notes = History::of(core).notes_at(&NotePath::new(target)?)?.into_iter();
    let id = notes.find(|id| core.index.state(*id) == Some(State::Text));
    let id = id.with_context(|| format!("{target} is no longer there; choose another version"))?;
    let text = carry::carried_anyhow(was, edited, &core.sound_document(id)?.text());
    core.amend(id, Edit::of_text(&text))?;
    core.write_without_waiting(id);
    Ok(())
}
