//! Two new numbered lists do not become one because they have steps in common.
//!
//! Two ways to do a thing may both end in `Click OK`. Or they are one list that each side pasted and went on to edit. The
//! texts do not tell which, so both lists show whole.

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::Readings;
use crate::merge::body::Body;
use crate::merge::three::{Side, Sides};

pub fn faults(Readings { inputs, merged, .. }: &Readings) -> Vec<Fault> {
    let bodies = inputs.as_ref().map(|reading| reading.body);
    let lists = Sides::new(|side| numbered_lists(bodies[side]));
    // With no ancestor, what the sides share comes from their template.
    if bodies.base.lines.is_empty() || lists.earlier.is_empty() || lists.later.is_empty() {
        return Vec::new();
    }
    let (in_input, in_merge) = (bodies.map(counts_without_numbers), counts_without_numbers(merged.body));
    let is_added_by = |side: Side, step: &u64| in_input[side].get(step) > in_input.base.get(step);
    let is_fused = |step: &u64| in_merge.get(step) <= in_input.earlier.get(step).max(in_input.later.get(step));

    // For each step that two lists have become one in, the first line of such a list that also has a step of its own.
    let starts = Sides::new(|side| {
        let mut starts = HashMap::default();
        for list in &lists[side] {
            let steps = HashSet::from_iter(list.iter().map(|&line| bodies[side].lines[line].key));
            let (shared, own): (Vec<u64>, Vec<u64>) = steps.iter().partition(|step| is_added_by(side.other(), step));
            if steps.iter().all(|step| is_added_by(side, step)) && !own.is_empty() {
                starts.extend(shared.into_iter().filter(is_fused).map(|step| (step, list[0])));
            }
        }
        starts
    });
    let fault = |(step, &earlier): (&u64, &usize)| {
        Some(Fault { base: Vec::new(), earlier: vec![earlier], later: vec![*starts.later.get(step)?] })
    };
    starts.earlier.iter().filter_map(fault).collect()
}

/// How often each line stands. Two lists that show one after the other do not count up.
fn counts_without_numbers(body: &Body) -> HashMap<u64, usize> {
    let mut counts = HashMap::default();
    (0..body.lines.len()).for_each(|line| *counts.entry(body.key_without_number(line)).or_default() += 1);
    counts
}

/// The items of each list that counts up from 0 or 1, without those that a template has left empty.
fn numbered_lists(body: &Body) -> Vec<Vec<usize>> {
    let (mut lists, mut last_under) = (Vec::<Vec<usize>>::new(), HashMap::default());
    for (at, line) in body.lines.iter().enumerate().filter(|(_, line)| line.counted_from.is_some()) {
        if line.marker.number() == line.counted_from {
            last_under.insert(line.parent, lists.len());
            lists.push(Vec::new());
        }
        if let Some(&list) = last_under.get(&line.parent).filter(|_| !line.tokens.is_empty()) {
            lists[list].push(at);
        }
    }
    lists
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    fn numbered(steps: &str) -> String {
        (1..).zip(steps.split(", ")).map(|(number, step)| format!("{number}. {step}\n")).collect()
    }

    fn note(steps: &str) -> String {
        format!("# Help\n\n{}", numbered(steps))
    }

    #[test]
    fn two_new_lists_that_share_steps_show_whole() {
        for [one, other] in [
            [
                "Open the menu, Pick the note that you want to merge this one into, Click OK",
                "Press F1, Type merge, Pick the note that you want to merge this one into, Click OK",
            ],
            ["Log in, Go to Billing, Click View, Print it", "Log in, Go to Orders, Click View"],
            ["Откройте настройки, Выберите тему", "Откройте настройки, Включите плагин"],
            ["打开设置, 选择主题, 点击确定", "打开设置, 启用插件, 点击确定"],
        ] {
            let both = note(one) + &numbered(other);
            lists(["# Help\n", &note(one), &note(other)], &both, &[&note(one), &note(other)]);
            // An edit elsewhere is no part of the conflict.
            let [both, one, retitled] = [&both, &note(one), &note(other)].map(|it| it.replace("Help", "Help me"));
            lists(["# Help\n", &one.replace(" me\n", "\n"), &retitled], &both, &[&one, &retitled]);
        }
    }

    #[test]
    fn a_new_list_that_has_all_steps_of_the_other_stands_once() {
        let (short, long) = (note("Log in, Click View"), note("Log in, Go to Billing, Click View"));
        merges(["# Help\n", &short, &long], &long);
    }

    #[test]
    fn a_step_that_both_added_to_an_old_list_stands_once() {
        let [base, earlier, later, both] =
            ["Log in", "Log in, Pay, Print", "Log in, Pay, Leave", "Log in, Pay, Print, Leave"].map(note);
        merges([&base, &earlier, &later], &both);
    }

    #[test]
    fn the_steps_of_a_template_stand_once_in_a_note_that_both_made_from_it() {
        merges(
            ["", &note("Read mail, Plan, Run"), &note("Read mail, Plan, Shop")],
            &note("Read mail, Plan, Run, Shop"),
        );
    }
}
