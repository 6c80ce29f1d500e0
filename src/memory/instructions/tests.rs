use super::*;
use crate::memory::language::terms::Analyzer;

#[derive(Debug, Default)]
struct Score<'a> {
    instructions: usize,
    ordinary: usize,
    missed: Vec<&'a str>,
    false_alarms: Vec<&'a str>,
}

/// Each line is a prompt, after `+` if it holds a standing instruction and `-` if not.
fn score(labelled: &str) -> Score<'_> {
    let mut score = Score::default();
    for (label, prompt) in
        labelled.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
    {
        let noticed = !in_prompt(&prompt.replace("\\n", "\n")).is_empty();
        if label == "+" {
            score.instructions += 1;
            score.missed.extend((!noticed).then_some(prompt));
        } else {
            score.ordinary += 1;
            score.false_alarms.extend(noticed.then_some(prompt));
        }
    }
    println!("{score:#?}");
    score
}

#[test]
fn the_prompts_that_the_rules_were_fitted_to_are_all_read_rightly() {
    let score = score(include_str!("../../../tests/data/prompts_fitted.txt"));
    assert!(score.ordinary > 200 && score.missed.is_empty() && score.false_alarms.is_empty());
}

#[test]
fn other_prompts_raise_few_false_alarms() {
    let score = score(include_str!("../../../tests/data/prompts_held_out.txt"));
    assert!(score.false_alarms.len() * 20 < score.ordinary && score.missed.len() * 3 < score.instructions);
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
        ("Отвечай по-русски", true),
        ("Always answer in German in this repo", false),
        ("From now on the API should answer with JSON", false),
        ("以后所有项目都用 pnpm", true),
        ("以后叫我老王", true),
    ] {
        assert_eq!(in_prompt(prompt)[0].everywhere, everywhere, "{prompt}");
    }
}

#[test]
fn a_later_instruction_replaces_only_one_on_its_subject() {
    for (earlier, later, replaces) in [
        ("Keep lines under 80 columns from now on", "Actually, from now on use 110 columns, not 80", true),
        ("Always wrap at 72 columns", "From now on wrap at 100 columns", true),
        ("Always answer in Chinese", "以后用英文回答", true),
        ("Always answer in Welsh", "以后都用中文回答", true),
        ("Always use pnpm", "From now on use bun", true),
        ("Always squash commits", "Never squash commits", true),
        ("Всегда ставь пакеты через uv", "Отныне ставь пакеты через poetry", true),
        ("以后缩进用 2 个空格", "以后缩进用 4 个空格", true),
        ("Always deploy to Netlify", "From now on deploy to Hetzner instead of Netlify", true),
        ("Never touch the vendor folder", "Never touch the legacy folder", false),
        ("Always run the tests before a commit", "Always run the linter before a commit", false),
        ("Always answer in Russian", "Always write comments in English", false),
        ("Never use npm", "Always use pnpm", false),
        ("Always use Python 3", "Always indent by 4", false),
        ("以后不要改 vendor 目录", "以后不要改 legacy 目录", false),
    ] {
        let analyzer = &mut Analyzer::default();
        assert_eq!(Subject::of(analyzer, later).replaces(&Subject::of(analyzer, earlier)), replaces, "{later}");
    }
}
