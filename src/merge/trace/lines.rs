//! Pairs the lines that say the same in two texts.

use foldhash::HashMap;

use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::pairing::Pairing;
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;

/// A line such as a fence or `> [!note]`, which looks like every other of its kind. It is known by what it holds.
pub fn is_frame(body: &Body, line: usize) -> bool {
    let line = &body.lines[line];
    matches!(line.kind, Kind::Opener(_) | Kind::Closer | Kind::Callout) && body.count_words(line.tokens.clone()) <= 2
}

/// Takes a new line for an edit of an old one.
pub fn pair_words_of([old, new]: [&Body; 2], [line, heir]: [usize; 2], tokens: &mut Pairing) {
    let within = Hunk { old: old.lines[line].tokens.clone(), new: new.lines[heir].tokens.clone() };
    tokens.by_diff(&within, |at| Some(old.tokens[at].key), |at| Some(new.tokens[at].key));
}

/// Also returns the stretches between the lines that kept their place.
pub fn pair_equal(old: &Body, new: &Body) -> (Pairing, Vec<Hunk>) {
    let mut pairing = Pairing::new(old.lines.len(), new.lines.len());
    // First with their parents, so that a template's line under Monday is not taken for the one under Tuesday.
    let (old_keys, new_keys) = (keys_in_context(old), keys_in_context(new));
    let mut changed = diff::hunks(&old_keys, &new_keys);
    slide_to_whole_blocks(&mut changed, [old, new], [&old_keys, &new_keys]);
    diff::kept(&changed, old_keys.len()).into_iter().for_each(|(old, new)| pairing.pair(old, new));
    pair_moved(&mut pairing, [old, new], [&old_keys, &new_keys]);

    let plain_key = |body: &Body, line: usize| (!is_frame(body, line)).then_some(body.lines[line].key);
    let pair_in_openings = |pairing: &mut Pairing| {
        for opening in pairing.openings() {
            pairing.by_diff(&opening, |line| plain_key(old, line), |line| plain_key(new, line));
        }
    };
    let [old_keys, new_keys] = [old, new].map(|body| Vec::from_iter(body.lines.iter().map(|line| line.key)));
    pair_moved(&mut pairing, [old, new], [&old_keys, &new_keys]);
    pair_in_openings(&mut pairing);
    (pairing, changed)
}

/// A diff puts each run of new or deleted lines as far down as it goes. If a new ledger entry starts like the old one
/// below it, that run then begins with the entry's second line, and ends with the first line of the old one.
fn slide_to_whole_blocks(hunks: &mut [Hunk], [old, new]: [&Body; 2], [old_keys, new_keys]: [&[u64]; 2]) {
    let mut end_of_previous = 0;
    for hunk in hunks {
        let room = hunk.old.start - end_of_previous;
        let (body, keys, run) =
            if hunk.old.is_empty() { (new, new_keys, &hunk.new) } else { (old, old_keys, &hunk.old) };
        let may_slide = |&by: &usize| {
            (hunk.old.is_empty() || hunk.new.is_empty()) && run.len() > 1 && keys[run.start - by] == keys[run.end - by]
        };
        // A cut tears less the higher it is in the outline, and less at a blank line.
        let tearing = |by: &usize| {
            let cuts = [run.start - by, run.end - by].into_iter().filter(|&line| line < body.lines.len());
            let depth: usize = cuts.clone().map(|line| body.ancestors(line).count()).sum();
            (depth, cuts.filter(|&line| body.lines[line].is_tight).count())
        };
        let by = [0].into_iter().chain((1..=room).take_while(may_slide)).min_by_key(tearing).unwrap_or(0);
        *hunk = Hunk { old: hunk.old.start - by..hunk.old.end - by, new: hunk.new.start - by..hunk.new.end - by };
        end_of_previous = hunk.old.end;
    }
}

/// A line that seems to have come from under another parent may be an edit of its look-alike here, as with two copies
/// of a template. Unpairs each such line, and returns it with that look-alike.
pub fn take_back_doubtful_moves(
    pairing: &mut Pairing,
    old: &Body,
    new: &Body,
    changed: &[Hunk],
) -> Vec<(usize, usize)> {
    /// A longer stretch is searched no further than this.
    const REACH: usize = 16;
    let parent = |body: &Body, line: usize| body.lines[line].parent.map(|parent| body.lines[parent].key);
    let mut edits = Vec::new();
    for (hunk, line) in changed.iter().flat_map(|hunk| hunk.new.clone().map(move |line| (hunk, line))) {
        let Some(origin) = pairing.origins[line].filter(|it| parent(old, *it) != parent(new, line)) else {
            continue;
        };
        let words = Bag::of(new.lines[line].content());
        let is_alike = |it: &usize| {
            let is_free = !edits.iter().any(|(taken, _)| taken == it);
            // A line whose own parent was deleted has not become an edit of that.
            let is_unrelated = old.ancestors(origin).all(|above| above != *it);
            is_free
                && is_unrelated
                && parent(old, *it) == parent(new, line)
                && words.nearly_equals(&Bag::of(old.lines[*it].content()))
        };
        // The look-alike is not in this stretch if the whole copy has moved.
        let old_parent = new.lines[line].parent.and_then(|parent| pairing.origins[parent]);
        let siblings = old_parent.map(|parent| parent + 1..old.lines.len().min(parent + 1 + REACH)).unwrap_or_default();
        let look_alike =
            pairing.free_old(hunk.old.clone()).take(REACH).chain(pairing.free_old(siblings)).find(is_alike);
        if let Some(look_alike) = look_alike {
            pairing.unpair(origin);
            edits.push((look_alike, line));
        }
    }
    edits
}

/// A line has moved only if it stands once in each text: of two equal lines nobody can say which one went.
fn pair_moved(pairing: &mut Pairing, [old, new]: [&Body; 2], [old_keys, new_keys]: [&[u64]; 2]) {
    if pairing.heirs.iter().all(Option::is_some) {
        return;
    }
    let mut counts = HashMap::<u64, usize>::default();
    old_keys.iter().chain(new_keys).for_each(|key| *counts.entry(*key).or_default() += 1);
    let key = |body: &Body, keys: &[u64], line: usize| {
        let says_something = is_frame(body, line) || body.count_words(body.lines[line].tokens.clone()) > 0;
        let is_known_by_key = !is_frame(body, line) || keys[line] != body.lines[line].key;
        (counts[&keys[line]] == 2 && says_something && is_known_by_key).then_some(keys[line])
    };
    pairing.by_unique_key(|line| key(old, old_keys, line), |line| key(new, new_keys, line));
}

fn keys_in_context(body: &Body) -> Vec<u64> {
    let mut keys: Vec<u64> = Vec::with_capacity(body.lines.len());
    for (at, line) in body.lines.iter().enumerate() {
        keys.push(match line.parent {
            Some(opener) if line.kind == Kind::Closer => fingerprint([keys[opener], line.key]),
            // A callout whose text an earlier step has taken out of it is still known by that text.
            _ if is_frame(body, at) => {
                let end = body.enclosed_by(at).end.max(at + 2).min(body.lines.len());
                fingerprint(body.lines[at..end].iter().map(|line| line.key))
            }
            _ => {
                // A fence or a bracket looks like every other, and tells nothing of where a line is.
                let is_telling = |&it: &usize| {
                    !is_frame(body, it) && body.tokens[body.lines[it].tokens.clone()].iter().any(|token| token.is_word)
                };
                fingerprint([body.ancestors(at).find(is_telling).map_or(0, |parent| body.lines[parent].key), line.key])
            }
        });
    }
    keys
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merged, merges};

    #[test]
    fn two_new_entries_stay_whole_above_an_old_one_that_starts_like_them() {
        let entry = |what: &str| format!("2027-01-02 Market\n  Expenses:{what}  7 EUR\n  Assets:Cash\n\n");
        let [old, tea, jam] = ["Bread", "Tea", "Jam"].map(entry);
        let [base, earlier, later] = ["", &tea, &jam].map(|new| format!("{new}{old}End\n"));
        merges([&base, &earlier, &later], &format!("{tea}{jam}{old}End\n"));
    }

    #[test]
    fn an_edit_does_not_pass_to_the_copy_of_its_line_in_a_section_that_has_moved() {
        let jobs =
            |name: &str, what: &str| format!("## {name}\n- water all {what} before noon each day\n- call {name}\n");
        let rest = "## Data\nOne is long.\n## Fares\nTwo is short.\n";
        let base = ["# Jobs\n", &jobs("Ida", "tall plants"), rest, &jobs("Tom", "plants")].concat();
        let moved = |tom: &str| ["# Jobs today\n", rest, &jobs("Ida", "plants"), &jobs("Tom", tom)].concat();
        let edited = base.replace("day\n- call Tom", "day now\n- call Tom");
        assert_eq!(
            merged([&base, &edited, &moved("pots")]).text,
            moved("pots").replace("day\n- call Tom", "day now\n- call Tom")
        );
    }

    #[test]
    fn a_line_is_no_edit_of_the_like_heading_that_was_deleted_above_it() {
        let [section, part] = ["## Embed a base\n\n", "### Embed a base file\n\n"];
        let [base, earlier, later] = [&[section, part].concat(), section, part].map(|it| format!("Top\n\n{it}# End\n"));
        merges([&base, &earlier, &later], "Top\n\n# End\n");
    }

    #[test]
    fn an_edit_does_not_pass_to_the_copy_of_its_line_under_another_heading() {
        let note =
            |ida: &str, tom: &str| format!("## Ida\n- Walk\n- read ten pages before bed {ida}\n## Tom\n- Swim\n{tom}");
        let [base, earlier, later] = [
            note("each late night", "- read ten pages before bed each night\n"),
            note("each night", ""),
            note("each late night", "- read ten pages before bed each\n"),
        ];
        assert_eq!(merged([&base, &earlier, &later]).text, note("each night", "- read ten pages before bed each\n"));
    }
}
