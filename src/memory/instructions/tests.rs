use super::*;

#[derive(Debug, Default)]
struct Score<'a> {
    instructions: usize,
    ordinary: usize,
    /// They neither stand nor get a hint.
    missed: Vec<&'a str>,
    false_alarms: Vec<&'a str>,
}

/// Each line is a prompt, after `+` if it holds a standing instruction and `-` if not.
fn score(labelled: &str) -> Score<'_> {
    let mut score = Score::default();
    for (label, prompt) in
        labelled.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
    {
        let typed = prompt.replace("\\n", "\n");
        let stands = !in_prompt(&typed).is_empty();
        if label == "+" {
            score.instructions += 1;
            score.missed.extend((!stands && !hint::may_hold_wish(&typed)).then_some(prompt));
        } else {
            score.ordinary += 1;
            score.false_alarms.extend(stands.then_some(prompt));
        }
    }
    println!("{score:#?}");
    score
}

#[test]
fn no_task_stands_and_nearly_every_wish_is_noticed() {
    let score = score(include_str!("../../../tests/data/prompts_fitted.txt"));
    assert!(score.ordinary > 200 && score.missed.len() * 10 < score.instructions && score.false_alarms.is_empty());
}

#[test]
fn other_prompts_raise_few_false_alarms() {
    let score = score(include_str!("../../../tests/data/prompts_held_out.txt"));
    assert!(score.false_alarms.len() * 20 < score.ordinary && score.missed.len() * 5 < score.instructions);
}

#[test]
fn only_the_instruction_is_quoted_with_what_it_needs() {
    for (prompt, expected) in [
        (
            "Fix the cart. From now on, use `uv`, e.g. for tests. Thanks!",
            &["From now on, use `uv`, e.g. for tests."][..],
        ),
        ("The vendor folder is generated. Never edit it.", &["The vendor folder is generated. Never edit it."]),
        (
            "Впредь:\n- без эмодзи\n- короткие коммиты\n\nПочини сборку",
            &["Впредь: без эмодзи", "Впредь: короткие коммиты"],
        ),
        ("修一下登录页。以后提交信息都用英文。", &["以后提交信息都用英文。"]),
    ] {
        assert_eq!(in_prompt(prompt).iter().map(|found| found.text.as_str()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn an_instruction_holds_for_its_project_unless_it_says_otherwise_or_is_about_speaking() {
    for (prompt, everywhere) in [
        ("Never force-push", false),
        ("Never force-push, in any repository", true),
        ("Всегда отвечай по-русски", true),
        ("Always answer in German in this repo", false),
        ("以后所有项目都用 pnpm", true),
        ("以后叫我老王", true),
    ] {
        assert_eq!(in_prompt(prompt)[0].everywhere, everywhere, "{prompt}");
    }
}
