//! Decides which of the lines that both sides added are one line.
//!
//! Equal lines are often chance: two ledger entries both end in `Assets:Cash`. So a block that reads as a whole is one
//! with another only if it has nothing that the other lacks, and a short line only if what leads up to it is one too.
//! A line that a note has again and again belongs to a form, and says nothing about which entry it stands in.

mod chance;
mod repeats;
mod runs;

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashMap;

use self::chance::Pairs;
use self::repeats::{lines_of_forms, stem};
use self::runs::{Block, Standing, blocks, reads_as_a_whole};
use super::{MergedOutline, NodeId};
use crate::merge::body::{Body, Kind, Line, fingerprint};
use crate::merge::pairing::Pairing;
use crate::merge::three::{Side, Sides};
use crate::text::days::names_a_day;

/// For each parent, the new lines that a side put directly under it.
type NewChildren = Sides<HashMap<Option<NodeId>, Vec<usize>>>;

pub(super) fn fuse(outline: &mut MergedOutline) {
    let new = Sides::new(|side| {
        let mut children = HashMap::<_, Vec<usize>>::default();
        for (line, &id) in outline.node_of[side].iter().enumerate().filter(|(_, id)| !outline.is_old(**id)) {
            children.entry(outline.nodes[id].parent).or_default().push(line);
        }
        children
    });
    let standings = LazyCell::new(|| Sides::new(|side| standings_of(outline, side)));
    // With no ancestor, both sides started from one template, and all that they share comes from that.
    let is_template = outline.versions.bodies.base.lines.is_empty();
    let mut fused = HashMap::default();
    let shared_parents = new.earlier.keys().filter(|parent| new.later.contains_key(*parent));
    for parent in Vec::from_iter(shared_parents.copied()) {
        let children = Sides::new(|side| &new[side][&parent][..]);
        find_twins(outline, children, is_template, &new, &standings, &mut fused);
    }
    for (&later, &earlier) in &fused {
        let line = outline.nodes[later].at.later.take();
        outline.nodes[earlier].at.later = line;
        line.into_iter().for_each(|line| outline.node_of.later[line] = earlier);
    }
    for node in &mut outline.nodes {
        node.parent = node.parent.map(|parent| fused.get(&parent).copied().unwrap_or(parent));
    }
}

/// The last lines under one parent that both sides have.
#[derive(Clone, Copy, Default)]
struct LastShared {
    line: Option<NodeId>,
    title: Option<NodeId>,
    above_list: Option<NodeId>,
}

fn standings_of(outline: &MergedOutline, side: Side) -> Vec<Standing> {
    let (body, mut standings) = (&outline.versions.bodies[side], Vec::new());
    let (mut last_under, of_forms) = (HashMap::<_, LastShared>::default(), lines_of_forms(body));
    for (line, &id) in outline.node_of[side].iter().enumerate() {
        let (last, is_item) =
            (last_under.entry(body.lines[line].parent).or_default(), body.lines[line].kind == Kind::Item);
        let part = if is_item { last.above_list } else { last.title };
        standings.push(Standing { after: last.line, part, is_of_form: of_forms[line] });
        if let Some(lines) = outline.nodes[id].at.transpose() {
            // By the ancestor, so that both sides agree on it.
            let base = &outline.versions.bodies.base;
            let title = base.is_title(lines.base).then_some(id);
            let above_list = title.or((base.lines[lines.base].kind != Kind::Item).then_some(id));
            *last =
                LastShared { line: Some(id), title: title.or(last.title), above_list: above_list.or(last.above_list) };
        }
    }
    standings
}

/// Adds each node of the later side that is one of the earlier's. Inside blocks that are one, so is each equal line.
fn find_twins(
    outline: &MergedOutline,
    children: Sides<&[usize]>,
    is_inside_twins: bool,
    new: &NewChildren,
    standings: &Sides<Vec<Standing>>,
    fused: &mut HashMap<NodeId, NodeId>,
) {
    let bodies = Sides::new(|side| &outline.versions.bodies[side]);
    let blocks = Sides::new(|side| blocks(bodies[side], children[side], &standings[side], is_inside_twins));
    let pairing = pair_blocks(bodies, &blocks);
    let pairs = Pairs { bodies, blocks: &blocks, pairing: &pairing };
    for (earlier, later) in pairing.heirs.iter().enumerate().filter_map(|(at, heir)| Some((at, (*heir)?))) {
        let at = Sides { earlier, later };
        let pair = Sides::new(|side| &blocks[side][at[side]]);
        if !is_inside_twins && pairs.is_chance(at) {
            continue;
        }
        let is_whole = reads_as_a_whole(bodies.earlier, pair.earlier);
        if pair.earlier.heads.len().max(pair.later.heads.len()) > 1 {
            find_twins(outline, Sides::new(|side| &pair[side].heads[..]), true, new, standings, fused);
            continue;
        }
        let ids = Sides::new(|side| outline.node_of[side][pair[side].heads[0]]);
        fused.insert(ids.later, ids.earlier);
        let under = Sides::new(|side| new[side].get(&Some(ids[side])).map_or(&[][..], Vec::as_slice));
        if !under.earlier.is_empty() && !under.later.is_empty() {
            find_twins(outline, under, is_inside_twins || is_whole, new, standings, fused);
        }
    }
}

fn is_same_or_filled_in(one: &Line, other: &Line) -> bool {
    one.key == other.key || (stem(one) == stem(other) && (one.awaits_value() || other.awaits_value()))
}

fn pair_blocks(bodies: Sides<&Body>, blocks: &Sides<Vec<Block>>) -> Pairing {
    let lines = |side: Side, at: usize| &bodies[side].lines[blocks[side][at].lines.clone()];
    // A bullet that names a section, as in a table of contents, is not that section's heading.
    let line_key = |line: &Line| fingerprint([line.key, line.kind.is_heading().into()]);
    let whole_key = |side: Side, at: usize| Some(fingerprint(lines(side, at).iter().map(line_key)));
    let stem_key = |side: Side, at: usize| {
        let (head, above) = (&lines(side, at)[0], bodies[side].lines[..blocks[side][at].lines.start].last());
        // A block has one id and a card one schedule, whatever those say.
        let tag = || fingerprint([above.map_or(0, |it| it.key), head.block_id().is_some().into()]);
        Some((head.kind, if head.kind == Kind::Tag { tag() } else { stem(head) }))
    };
    let mut pairing = Pairing::new(blocks.earlier.len(), blocks.later.len());
    let all = pairing.everything();
    let entry_key = |side: Side, at: usize| Some((blocks[side][at].entry?, whole_key(side, at)));
    pairing.by_diff(&all, |at| entry_key(Side::Earlier, at), |at| entry_key(Side::Later, at));
    pairing.by_diff(&all, |at| whole_key(Side::Earlier, at), |at| whole_key(Side::Later, at));
    pairing.by_unique_key(|at| whole_key(Side::Earlier, at), |at| whole_key(Side::Later, at));
    for (earlier, later) in pairing.kept_by_diff(&all, |at| stem_key(Side::Earlier, at), |at| stem_key(Side::Later, at))
    {
        if may_be_one(bodies, Sides { earlier: &blocks.earlier[earlier], later: &blocks.later[later] }) {
            pairing.pair(earlier, later);
        }
    }
    // A template's bare bullet gives way to the item that was typed on it.
    for opening in pairing.openings() {
        let [one, other] = [&lines(Side::Earlier, opening.old.start)[0], &lines(Side::Later, opening.new.start)[0]];
        if [one.kind, other.kind] == [Kind::Item; 2] && (one.tokens.is_empty() || other.tokens.is_empty()) {
            pairing.pair(opening.old.start, opening.new.start);
        }
    }
    pairing
}

/// For two blocks that start alike and then differ.
fn may_be_one(bodies: Sides<&Body>, blocks: Sides<&Block>) -> bool {
    let lines = Sides::new(|side| &bodies[side].lines[blocks[side].lines.clone()]);
    let covers = |side: Side| {
        let mut rest = lines[side].iter();
        lines[side.other()].iter().all(|line| rest.any(|own| is_same_or_filled_in(own, line)))
    };
    if lines.earlier[0].kind == Kind::Tag || Side::BOTH.into_iter().any(covers) {
        return true;
    }
    if Side::BOTH.into_iter().any(|side| reads_as_a_whole(bodies[side], blocks[side])) {
        return false;
    }
    let (one, other) = (&lines.earlier[0], &lines.later[0]);
    if !is_same_or_filled_in(one, other) {
        return Side::BOTH.into_iter().all(|side| is_only_such_field(bodies[side], blocks[side].lines.start));
    }
    // Two cards may have one title. Their fields then say different things.
    let values: HashMap<&str, &str> = lines.earlier[1..].iter().filter_map(Line::field).collect();
    let differs = |(label, value): (&str, &str)| {
        values.get(label).is_some_and(|it| !it.is_empty() && !value.is_empty() && *it != value)
    };
    let is_title_of_note =
        one.kind == Kind::Heading(1) || names_a_day(one.content()).is_some_and(|_| one.kind.is_heading());
    is_title_of_note || !lines.later[1..].iter().filter_map(Line::field).any(differs)
}

/// Whether a line sets a field that has one value: Dataview's, or one of a card's. Two of them are one line in conflict.
fn is_only_such_field(body: &Body, line: usize) -> bool {
    /// How far a section is searched for other fields.
    const REACH: usize = 50;
    let own = &body.lines[line];
    let Some((label, _)) = own.field().filter(|_| !own.is_code) else { return false };
    let near = line.saturating_sub(REACH)..body.lines.len().min(line + REACH);
    let labels_in = |lines: Range<usize>| {
        let siblings = lines.filter(|&at| at != line && body.lines[at].parent == own.parent);
        Vec::from_iter(siblings.filter_map(|at| Some(body.lines[at].field()?.0)))
    };
    // The other cards of a section have the same fields as this one.
    let start = (near.start..=line).rfind(|&at| !body.lines[at].is_tight).filter(|&at| at < line && body.is_title(at));
    let card = start.map(|start| start..(line + 1..near.end).find(|&at| !body.lines[at].is_tight).unwrap_or(near.end));
    let labels = labels_in(card.clone().unwrap_or(near));
    let are_distinct = labels.iter().enumerate().all(|(at, it)| !labels[..at].contains(it));
    let is_on_card = are_distinct && labels.len() > usize::from(card.is_none());
    !labels.contains(&label) && (label.contains("::") || is_on_card)
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merges, shows_both_under};

    /// Both append one of these, and the merge has the earlier's and then the later's.
    fn stay_whole(earlier: &str, later: &str) {
        let [earlier_text, later_text] = [earlier, later].map(|block| format!("# Log\n\n{block}\n"));
        merges(["# Log\n", &earlier_text, &later_text], &format!("# Log\n\n{earlier}\n\n{later}\n"));
    }

    #[test]
    fn two_new_blocks_stay_whole_though_they_share_lines() {
        stay_whole(
            "2026-03-02 Bread\n    Food  3 EUR\n    Assets:Cash",
            "2026-03-02 Bus\n    Travel  2 EUR\n    Assets:Cash",
        );
        stay_whole(
            "2026-03-02 Shop\n    Food  3 EUR\n    Assets:Cash",
            "2026-03-02 Shop\n    Soap  2 EUR\n    Assets:Cash",
        );
        stay_whole("START\nBasic\nPeru\nBack: Lima\nEND", "START\nBasic\nLaos\nBack: Vientiane\nEND");
        stay_whole("> [!todo]\n> Oak\n> Due soon", "> [!todo]\n> Elm\n> Due soon");
        stay_whole("<details>\n\nOak failed.\n\n</details>", "<details>\n\nBuy elm.\n\n</details>");
        stay_whole("```sh\nset -e\nmake build\n```", "```sh\nset -e\nmake deploy\n```");
        stay_whole("---\n\n**Bread**\n\nPaid in cash.", "---\n\n**Bus**\n\nPaid in cash.");
        stay_whole("## Meeting\nWith: Ann\nRoom: 3", "## Meeting\nWith: Bob\nRoom: 3");
    }

    #[test]
    fn two_new_entries_stay_whole_among_old_ones_with_no_blank_line_between() {
        for form in [
            "START\nBasic\n{}\nBack: yes\nEND\n",
            "BEGIN:VCARD\nVERSION:3.0\nFN:{}\nEND:VCARD\n",
            "2026-03-02 {}\n    Food  3 EUR\n    Assets:Cash\n",
            "---\n**{}**\nPaid in cash.\n",
        ] {
            let note = |names: &str| String::from_iter(names.split(' ').map(|name| form.replace("{}", name)));
            for [earlier, later, both] in [
                ["Peru Laos", "Peru Mali", "Peru Laos Mali"],
                ["Laos Peru", "Mali Peru", "Laos Mali Peru"],
                ["Laos Chad Peru", "Peru Mali", "Laos Chad Peru Mali"],
            ] {
                let [base, earlier, later, both] =
                    ["Peru", earlier, later, both].map(|it| format!("Log\n\n{}", note(it)));
                merges([&base, &earlier, &later], &both);
            }
        }
    }

    #[test]
    fn two_new_functions_keep_a_blank_line_between_them() {
        let code = |names: &str| {
            let functions = Vec::from_iter(names.split(' ').map(|name| format!("def {name}():\n    pass\n")));
            format!("```py\n{}```\n", functions.join("\n"))
        };
        merges([&code("oak"), &code("oak elm"), &code("oak fir")], &code("oak elm fir"));
    }

    #[test]
    fn what_both_added_under_one_heading_stands_once() {
        let texts = ["# Log\n", "# Log\n## Mon\n- ran\n- swam\n", "# Log\n## Mon\n- ran\n- read\n"];
        merges(texts, "# Log\n## Mon\n- ran\n- swam\n- read\n");
        merges(["- Oak\n", "- Oak\n- Elm\n- Fir\n", "- Fir\n- Oak\n- Elm\n"], "- Oak\n- Elm\n- Fir\n");
    }

    #[test]
    fn a_line_that_each_side_added_to_another_list_or_entry_of_one_section_stands_in_both() {
        for [first, second, added] in [
            ["Buy these.\n\n- tea\n", "Sell those.\n\n- jam\n", "- old bike\n"],
            ["Ида\n\n- чай\n", "Том\n\n- хлеб\n", "- перезвонить\n"],
            ["- Name: Ida\n- City: Riga\n", "- Name: Tom\n- City: Oslo\n", "- Paid: yes\n"],
            [
                "**Ida**\n\nAt the fair.\n",
                "**Tom**\n\nSells maps.\n",
                "\nSend the signed papers back before Friday at noon.\n",
            ],
        ] {
            let note = |one: &str, other: &str| format!("{first}{one}\n{second}{other}");
            merges([&note("", ""), &note(added, ""), &note("", added)], &note(added, added));
        }
    }

    #[test]
    fn a_new_heading_is_not_the_new_bullet_that_has_its_words() {
        stay_whole("- Card size\n- Image property\n- Image fit", "### Image property");
        stay_whole("- Размер\n- Обложка", "## Обложка\n\nКартинка сверху.");
    }

    #[test]
    fn a_template_gives_way_to_what_either_side_filled_in() {
        let texts = ["", "mood:: good\nsleep::\n\n- [ ] Run\n- \n", "mood::\nsleep:: 7\n\n- [x] Run\n- tea\n"];
        merges(texts, "mood:: good\nsleep:: 7\n\n- [x] Run\n- tea\n");
    }

    #[test]
    fn one_field_that_both_set_is_one_line_in_conflict() {
        shows_both_under("author:: Herbert\n", ["", "rating:: 4\n", "rating:: 2\n"]);
        shows_both_under("Name: Ida\nCity: Riga\n", ["", "Phone: 123\n", "Phone: 456\n"]);
        shows_both_under("Name: Tom\nPhone: 789\n\nName: Ida\n", ["", "Phone: 123\n", "Phone: 456\n"]);
        shows_both_under("Q: Is it far?\n", ["", "A: yes\n", "A: no\n"]);
    }

    #[test]
    fn so_is_the_id_of_one_block_or_the_schedule_of_one_card() {
        shows_both_under("> Old words\n\n", ["", "^aaa1\n", "^bbb2\n"]);
        shows_both_under("Peru::Lima\n", ["", "<!--SR:!2027-01-04,1,230-->\n", "<!--SR:!2027-01-09,4,270-->\n"]);
        stay_whole("> Oak\n\n^aaa1", "> Elm\n\n^bbb2");
    }
}
