//! What a new window is given of earlier sessions.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{ToSpan, ZonedDateTime};
use serde_json::json;

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, meet, paired, succeeded, utf8};

fn git(device: &Device, folder: &Path, args: &[&str]) {
    device.git(&[&["-C", utf8(folder)], args].concat());
}

/// A repository with one commit, whose remote is never contacted.
pub fn repository(device: &Device, folder: &str, remote: &str) -> PathBuf {
    let path = device.home.join(folder);
    fs::create_dir_all(&path).unwrap();
    git(device, &path, &["init", "--initial-branch=main"]);
    git(device, &path, &["commit", "--allow-empty", "-m", remote]);
    git(device, &path, &["remote", "add", "origin", remote]);
    path
}

fn window<'a>(device: &'a Device, cwd: &'a Path) -> Chat<'a> {
    Chat { device, id: fastrand::u64(..).to_string().leak(), cwd }
}

#[track_caller]
pub fn assert_given(given: &str, wanted: &[&str], unwanted: &[&str]) {
    assert!(wanted.iter().all(|text| given.contains(text)), "lacks one of {wanted:?}:\n{given}");
    assert!(!unwanted.iter().any(|text| given.contains(text)), "has one of {unwanted:?}:\n{given}");
}

/// A session's note as release 0.1 wrote it.
fn released_note(device: &Device, days_ago: i64, project: &str, asked: &str, answered: &str) {
    let (date, id) = (ZonedDateTime::now().date() - days_ago.days(), format!("{:08x}", fastrand::u32(..)));
    let properties = format!("date: {date}\nowner: me\ndevice: laptop\nproject: {project}\nsession: \"{id}\"");
    let turn = format!("## {date} 12:00 {asked}\n\n**Asked**\n\n> {asked}\n\n**Answered**\n\n> {answered}\n");
    let text = format!("---\ntype: captured-session\n{properties}\nsubject: \"{asked}\"\n---\n# {asked}\n\n{turn}");
    device.write(&format!("Memory/Sessions/{date} Talk (laptop {id}).md"), text);
}

#[test]
fn the_desktop_is_told_where_the_laptop_stopped_and_how_its_clone_differs() {
    let (desktop, laptop) = paired();
    let there = repository(&laptop, "code/shop", "git@example.invalid:me/shop.git");
    let here = repository(&desktop, "src/shop-main", "https://example.invalid/me/shop");
    git(&laptop, &there, &["switch", "-c", "gift-cards"]);
    ["a", "b", "c"].iter().for_each(|name| fs::write(there.join(name), name).unwrap());
    let evening = window(&laptop, &there);
    evening.turn("Begin on vouchers", "The table is in. Redeeming is still missing.");
    evening.turn("thanks", "You are welcome. Call on me whenever there is more to be done.");
    meet(&desktop, &laptop);

    let morning = window(&desktop, &here);
    let told =
        ["Redeeming is still", "laptop was on `gift-cards`", "this clone lacks", "3 files uncommitted", "is on `main`"];
    assert_given(&morning.start("startup"), &told, &["welcome"]);
    morning.turn("Rename the till", "It is called checkout.");
    window(&desktop, &here).turn("Paint the logo", "It is teal.");
    assert_given(&morning.start("compact"), &["called checkout"], &["teal", "Redeeming"]);
    assert_given(&window(&desktop, &desktop.home).start("startup"), &[], &["Redeeming", "teal"]);
}

#[test]
fn an_instruction_is_given_where_it_holds_until_it_is_forgotten() {
    let device = vault_of(&[]);
    let (work, own) = (repository(&device, "work/kiln", "firm/kiln"), repository(&device, "own/kiln", "me/kiln"));
    let receipt = window(&device, &work).turn("Почини сборку. Всегда ставь пакеты через uv.", "Починил линковку.");
    assert_given(&receipt, &["standing instruction for kiln: \"Всегда ставь пакеты через uv.\""], &[]);
    window(&device, &work).turn("Always answer in Welsh", "Iawn.");
    window(&device, &own).turn("以后都用中文回答", "好的。");
    window(&device, &device.home).turn("Never rebase", "I will merge.");
    for cwd in [&work, &own, &device.home] {
        window(&device, cwd).turn("Count the files", "There are nine.");
    }
    let start = |cwd| window(&device, cwd).start("startup");
    assert_given(&start(&work), &["через uv", "中文", "Welsh", "Never rebase"], &[]);
    assert_given(&start(&own), &["中文", "Never rebase"], &["через uv"]);
    assert_given(&window(&device, &device.home).ask("Add a logo to kiln"), &["через uv"], &[]);
    assert_eq!(device.json(&["sessions", "--instructions"]).as_array().unwrap().len(), 4);

    assert_given(&device.fail(&["forget", "count the files"]), &["3 things", "There are nine"], &[]);
    assert_given(&device.fail(&["forget", "no such words"]), &["no fact"], &[]);
    device.run(&["forget", "ставь пакеты"]);
    device.run(&["forget", "NEVER rebase!"]);
    assert_given(&start(&work), &["中文"], &["uv", "rebase"]);
    assert_given(&device.run(&["recall", "пакеты uv rebase линковка"]), &["Починил линковку"], &["uv", "rebase"]);
    let notes = String::from_utf8(device.files().into_values().flatten().collect()).unwrap();
    assert_given(&notes, &["> Почини сборку.\n> ~~Всегда ставь пакеты через uv.~~\n", "> ~~I will merge.~~\n"], &[]);
}

#[test]
fn the_handoff_is_this_worktrees_open_work_and_names_the_other_sessions() {
    let device = vault_of(&[]);
    let (shop, vouchers) = (repository(&device, "shop", "me/shop"), device.home.join("vouchers"));
    git(&device, &shop, &["worktree", "add", "-b", "vouchers", utf8(&vouchers)]);
    let tests = "- test_redeem passes with its new fixture.\n".repeat(40);
    let evening = window(&device, &vouchers);
    evening
        .turn("Begin on vouchers", &format!("The table is in.\n## Not done\n- Refunds of vouchers\n## Tests\n{tests}"));
    evening.turn("btw, which tar flag is for zstd?", "Use `tar --zstd -cf`.");
    evening.turn("commit and push", "Committed as 4c1d9e0.");
    window(&device, &shop).turn("Paint the logo", "It is teal. The favicon is still missing.");
    window(&device, &shop).turn("commit", "Committed as 77aa001, with the logo in it.");

    let told = ["> - Refunds of vouchers", "4c1d9e0", "another session", "favicon is still missing"];
    assert_given(&window(&device, &vouchers).start("startup"), &told, &["test_redeem", "zstd", "77aa001"]);
    assert_given(&window(&device, &shop).start("startup"), &["Answered: It is teal", "on `vouchers`"], &[]);
    for question in ["What is still unfinished in shop?", "Что осталось в shop?", "shop 还有什么没做完？"]
    {
        assert_given(&window(&device, &device.home).ask(question), &["favicon"], &[]);
    }
}

#[test]
fn a_past_turn_is_given_at_the_start_or_for_a_question_and_without_its_log() {
    let device = vault_of(&[]);
    let log = "=== RUN TestZephyr\n2026/03/14 12:00:01 dial 10.0.0.5:5432\nFAIL zephyr/export 0.31s\n";
    let asked = format!("The zephyr export hangs, the OTP is 481516\n{log}");
    window(&device, &device.home).turn(&asked, "The ledger table was locked by a backup.");
    let chat = window(&device, &device.home);
    assert_given(&chat.ask("Speed up the zephyr export"), &["locked by a backup"], &["10.0.0.5", "481516"]);
    let chat = window(&device, &device.home);
    assert_eq!([chat.ask("Paint the logo"), chat.ask("speed up the zephyr export")], ["", ""]);
    assert_given(&chat.ask("Why did the zephyr export hang?"), &["locked by a backup"], &[]);
}

#[test]
fn a_wish_in_passing_gets_a_hint_and_a_filed_rule_holds_until_one_forget() {
    let device = vault_of(&[]);
    assert!(window(&device, &device.home).ask("Fix the cart. I prefer small commits").starts_with("[brain] hint:"));
    for prompt in ["Never push to main", "Please never push to main."] {
        let chat = window(&device, &device.home);
        chat.turn(prompt, "Understood.");
        chat.turn("Ship the till", "It is on a branch, as I never push to main.");
    }
    let sessions = device.json(&["sessions"]);
    for (number, session) in sessions.as_array().unwrap().iter().enumerate() {
        device.rename(session["path"].as_str().unwrap(), &format!("Filed/{number}.md"));
    }
    assert_eq!(window(&device, &device.home).start("startup").matches("\n> - 20").count(), 1);
    device.run(&["forget", "never push to main"]);
    assert_eq!(device.json(&["sessions", "--instructions"]), serde_json::json!([]));
}

#[test]
fn a_question_about_a_day_or_a_month_finds_the_journal() {
    let days = [("2025-03-05", "the new scales"), ("2025-03-12", "hiring"), ("2025-04-05", "the lease")];
    let notes = days.map(|(day, subject)| (format!("Days/{day}.md"), format!("The meeting was about {subject}.\n")));
    let device = vault_of(&notes.each_ref().map(|(path, text)| (path.as_str(), text.as_str())));
    let ask = |question| window(&device, &device.home).ask(question);
    assert_given(&ask("What was the meeting on 5 March 2025 about?"), &["scales"], &["hiring", "lease"]);
    assert_given(&ask("Что было в марте 2025?"), &["scales", "hiring"], &["lease"]);
}

#[test]
fn a_fact_is_forgotten_in_its_own_line_ends() {
    let device = vault_of(&[("Profile.md", "# Me\r\n\r\n- Drinks tea.\r\n- 2026-01-02: Lives in ~/code.\r\n")]);
    assert_eq!(device.json(&["forget", "lives in"])[0]["kind"], "fact");
    assert_given(
        &device.text("Profile.md"),
        &["tea.\r\n- ~~2026-01-02: Lives in &#126;/code.~~ (forgotten 20", ")\r\n"],
        &[],
    );
    assert_given(&Chat::new(&device, "one").start("startup"), &["Drinks tea"], &["Lives"]);
}

#[test]
fn a_reversed_decision_never_comes_alone() {
    let device = vault_of(&[]);
    let (shop, blog) = (repository(&device, "shop", "me/shop"), repository(&device, "blog", "me/blog"));
    for (cwd, asked, answered) in [
        (&shop, "Where do we keep login sessions?", "They go into redis, with a day's expiry."),
        (&shop, "Drop redis, it costs too much", "Done. That data is in Memcached now."),
        (&shop, "Memcached loses all at a restart", "Switched to signed cookies."),
        (&shop, "Чем отправлять рассылку?", "Берём Mailgun."),
        (&shop, "Mailgun заблокировал аккаунт", "Теперь письма идут через Postmark."),
        (&blog, "Replace Mailgun here too", "The blog uses Buttondown."),
        (&blog, "Where do we keep login sessions here?", "We keep login sessions in files."),
    ] {
        window(&device, cwd).turn(asked, answered);
    }
    let given = window(&device, &shop).ask("Where do we keep login sessions?");
    assert_given(&given, &["redis", "signed cookies"], &[]);
    assert!(
        given
            .find("in files")
            .is_none_or(|other| Some(other) > given.find("redis") && given.contains("another project"))
    );
    assert_given(&window(&device, &shop).ask("Чем мы отправляем рассылку?"), &["Postmark"], &["Buttondown"]);
    assert_given(&device.run(&["recall", "рассылка"]), &["Mailgun", "Postmark"], &[]);
}

#[test]
fn days_select_sessions_of_the_released_form_too() {
    let device = vault_of(&[]);
    let shop = repository(&device, "shop", "me/shop");
    released_note(&device, 20, "shop", "Mend the scales", "They report ounces.");
    released_note(&device, 20, "shop", "Never touch the ledger", "I will not.");
    released_note(&device, 1, "shop", "Mend the scales again", "They report grams.");
    released_note(&device, 1, "blog", "Write a post", "It is on kilns.");
    assert_given(&window(&device, &shop).start("startup"), &["grams", "Never touch the ledger"], &["kilns"]);
    let ask = |prompt: &str| window(&device, &shop).ask(prompt);
    for prompt in [
        "What did we do yesterday?",
        "Чем мы вчера занимались?",
        "昨天干了什么",
        "What did we do to the scales yesterday?",
    ] {
        assert_given(&ask(prompt), &["grams"], &["ounces", "kilns"]);
    }
    assert_given(&ask("What did we do 20 days ago?"), &["ounces"], &[]);
    assert_given(&ask("Where did we leave off on blog?"), &["kilns"], &["grams"]);
    assert_eq!(ask("Plot yesterday's temperatures"), "");
    assert_given(&device.run(&["recall", "yesterday"]), &["grams", "kilns"], &["ounces"]);
}

#[test]
fn a_session_is_filed_under_its_project_and_named_for_its_most_telling_turn() {
    let card = "---\nrepository: https://example.invalid/me/lavka.git\n---\n## Решения\n\n- Цены в рублях.\n";
    let other = "---\nrepo: firm/lavka\n---\n## Decisions\n\n- Prices in euros.\n";
    let device = vault_of(&[("02 - Проекты/Магазин.md", card), ("Projects/lavka.md", other)]);
    let cwd = repository(&device, "code/x", "git@example.invalid:me/Lavka.git").join("api");
    fs::create_dir(&cwd).unwrap();
    device.run(&["reindex"]);
    let chat = Chat { cwd: &cwd, ..Chat::new(&device, "0a1b2c") };
    assert_given(&chat.start("startup"), &["в рублях"], &["euros"]);
    chat.turn("Запусти тесты", "Готово.");
    chat.turn("Округляй скидки купонов до копеек", "Округлил.");
    chat.turn("Запусти тесты", "Готово.");

    let listed = device.json(&["sessions", "0a1"]);
    let path = listed[0]["path"].as_str().unwrap();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!((&listed[0]["agent"], &listed[0]["project"]), (&json!("claude"), &json!("lavka")));
    assert_given(path, &["Memory/Sessions/lavka/20", " Округляй скидки купонов до копеек (desktop "], &[]);
    let wanted = ["project_note: \"[[02 - Проекты/Магазин]]\"", "\n# Округляй скидки", "**Вопрос**", "branch: main"];
    assert_given(&device.text(path), &wanted, &["Asked"]);
    device.run(&["undo", "--session", "0a1b2c"]);
    assert_eq!((device.json(&["sessions"]), device.files().len()), (json!([]), 2));
}

#[test]
fn the_users_own_profile_and_project_notes_get_no_twins() {
    let device = vault_of(&[
        ("01 - Профиль/Обо мне.md", "Пишу на Go.\n"),
        ("02 - Проекты/01 - Лавка/Карточка проекта.md", "Магазин чая.\n\n## Отклонённые идеи\n\n- Продавать кофе.\n"),
    ]);
    device.run(&["setup", "claude", "--starter", "en"]);
    assert_eq!(device.json(&["remember", "Без эмодзи."])["path"], "01 - Профиль/Обо мне.md");
    let decided = device.json(&["remember", "Продавать кофе.", "--project", "лавка"]);
    assert_eq!(
        (&decided["path"], &decided["added"]),
        (&json!("02 - Проекты/01 - Лавка/Карточка проекта.md"), &json!(true))
    );
    assert_eq!(device.json(&["remember", "Только чай.", "--project", "Киоск"])["path"], "02 - Проекты/Киоск.md");
    assert!(device.files().keys().all(|path| !path.starts_with("Pro")), "{:?}", device.files().keys());
    let told = Chat::new(&device, "one").start("startup");
    assert_given(&told, &["Пишу на Go", "Без эмодзи", "first session"], &[]);

    device.write("01 - Профиль/Здоровье.md", "Бегаю.\n");
    assert_given(&device.run(&["setup", "claude"]), &["--profile PATH"], &[]);
    device.run(&["setup", "claude", "--profile", "01 - Профиль/Здоровье"]);
    assert_eq!(device.json(&["remember", "Сплю мало."])["path"], "01 - Профиль/Здоровье.md");
}

#[test]
fn a_start_gives_a_new_profile_and_none_that_is_ignored_or_gone() {
    let device = vault_of(&[("About me.md", "Drinks oolong.\n"), ("Wiki/Start here.md", "Recipes are in Food.\n")]);
    let start = |session| Chat::new(&device, session).start("startup");
    assert_given(&start("one"), &["oolong", "Recipes are in Food"], &[]);

    device.write(".brainignore", "About me.md\nWiki/\n");
    assert_given(&start("two"), &["has no routing note"], &["oolong", "Recipes"]);

    device.write("Profile.md", "Drinks mate.\n");
    assert_given(&start("three"), &["mate"], &[]);
    fs::remove_file(device.vault.join("Profile.md")).unwrap();
    assert_given(&start("four"), &[], &["Drinks mate"]);
}

#[test]
fn a_vaults_only_session_is_not_crowded_out_by_notes_with_one_word_of_the_question() {
    let device = vault_of(&[]);
    for number in 0..300 {
        let subject = if number < 20 { "pipeline" } else { "garden" };
        let filler = String::from_iter((0..400).map(|word| format!("w{} ", (number * 7 + word) % 900)));
        device.write(&format!("Help/{subject} {number}.md"), format!("# The {subject}\n\nA {subject}.\n\n{filler}\n"));
    }
    Chat::new(&device, "evening").turn("We dropped the zephyr pipeline for good", "Noted: zephyr is retired.");
    let question = "What did we decide about the zephyr pipeline?";
    let morning = Chat::new(&device, "morning");
    morning.start("startup");
    assert_given(&morning.ask(question), &["retired"], &[]);
    assert_eq!(morning.ask(question), "");
    assert_eq!(device.json(&["recall", question])[0]["captured"], true);
}

#[test]
fn the_first_briefing_does_not_take_a_fresh_clone_for_news() {
    let device = vault_of(&[("Old.md", "From last year.\n")]);
    device.run(&["setup", "claude"]);
    device.write("New.md", "Since.\n");
    assert_given(&Chat::new(&device, "one").start("startup"), &["\"New.md\" written"], &["Old.md"]);
}

#[test]
fn one_fact_superseded_two_ways_is_flagged_until_one_goes() {
    let (desktop, laptop) = paired();
    desktop.run(&["remember", "The database is MySQL."]);
    meet(&desktop, &laptop);
    desktop.run(&["remember", "We moved to Postgres.", "--supersedes", "MySQL"]);
    laptop.run(&["remember", "SQLite will do.", "--supersedes", "MySQL"]);
    meet(&desktop, &laptop);
    let flagged = || desktop.run(&["audit"]).matches("both replaced").count();
    assert_eq!(flagged(), 1);
    assert_given(&Chat::new(&desktop, "one").start("startup"), &["one of them may be wrong"], &["<!--"]);
    desktop.run(&["forget", "SQLite"]);
    assert_eq!(flagged(), 0);
}

#[test]
fn a_start_and_its_first_prompt_stay_under_6000_characters() {
    let lines =
        |word: &str| (0..300).map(|number| format!("- The {word} number {number} holds.\n")).collect::<String>();
    let card = format!("## Decisions\n\n{}", lines("decision"));
    let device =
        vault_of(&[("Profile.md", &lines("habit")), ("Projects/shop.md", &card), ("Kiln.md", &lines("kiln glaze"))]);
    let shop = repository(&device, "shop", "me/shop");
    for number in 0..60 {
        released_note(
            &device,
            2,
            "shop",
            &format!("Never touch the folder old{number}, whatever happens"),
            "I will not.",
        );
    }
    window(&device, &shop)
        .turn("Explain the kiln glaze", &format!("{}So: cobalt.", "It is a long story. ".repeat(900)));
    let chat = window(&device, &shop);
    let given = chat.start("startup") + &chat.ask("Which kiln glaze holds?");
    assert_given(
        &given,
        &["So: cobalt.", "habit number 0", "decision number 0", "Never touch", "older ones", "Kiln.md"],
        &[],
    );
    assert!(given.chars().count() < 6_000, "{}", given.chars().count());
}

#[test]
fn a_damaged_list_of_sessions_is_rebuilt_and_a_missing_git_costs_only_the_branch() {
    let device = vault_of(&[]);
    let shop = repository(&device, "shop", "me/shop");
    window(&device, &shop).turn("Begin on vouchers", "The table is in.");
    fs::write(device.state.join("cache/sessions-1.db"), "damaged".repeat(99)).unwrap();
    let event = device.home.join("event.json");
    fs::write(&event, json!({"hook_event_name": "SessionStart", "session_id": "one", "cwd": shop}).to_string())
        .unwrap();
    let told =
        succeeded(device.command(&["hook"]).env("PATH", "").stdin(fs::File::open(event).unwrap()).output().unwrap());
    assert_given(&told, &["The table is in."], &["This clone is"]);
}
