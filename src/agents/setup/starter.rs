//! The first notes of a vault that has no routing note.
//!
//! They hold no date and no path, so two devices that both write them write the same bytes.

use anyhow::Result;

use crate::agents::routing;
use crate::note::NotePath;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Language {
    /// English
    En,
    /// Russian
    Ru,
    /// Chinese
    Zh,
}

struct Words {
    title: &'static str,
    purpose: &'static str,
    columns: [&'static str; 2],
    profile: &'static str,
    profile_need: &'static str,
    projects: Part,
    journal: Part,
    sessions: &'static str,
    sessions_need: &'static str,
    devices: &'static str,
    device_need: &'static str,
    device_text: &'static str,
}

struct Part {
    name: &'static str,
    need: &'static str,
    text: &'static str,
}

const ENGLISH: Words = Words {
    title: "Start here",
    purpose: "Find the task in this table, and open only the notes in its row. A new subject gets a new row.",
    columns: ["When you need", "Read"],
    profile: "Profile",
    profile_need: "Who the user is and how they like to work",
    projects: Part {
        name: "Projects",
        need: "A project's goal, state and decisions",
        text: "Each project has one note in this folder, with its goal, its state and its dated decisions. Link it below.",
    },
    journal: Part {
        name: "Journal",
        need: "What was done, and when",
        text: "Each day of work has one note in this folder, named YYYY-MM-DD, which links to the projects it touched.",
    },
    sessions: "Sessions",
    sessions_need: "Past sessions, by project",
    devices: "Devices",
    device_need: "Paths and tools on {}",
    device_text: "What holds for this computer alone.\n\n## System\n\n## Where the projects are\n\n## Tools",
};

const RUSSIAN: Words = Words {
    title: "Начни здесь",
    purpose: "Найди задачу в таблице и открой только заметки из её строки. Для новой темы добавь строку.",
    columns: ["Что нужно узнать", "Что читать"],
    profile: "Профиль",
    profile_need: "Кто пользователь и как он предпочитает работать",
    projects: Part {
        name: "Проекты",
        need: "Цель, состояние и решения проекта",
        text: "У каждого проекта в этой папке одна заметка: цель, состояние и решения с датами. Ссылку на неё добавь ниже.",
    },
    journal: Part {
        name: "Журнал",
        need: "Что и когда было сделано",
        text: "На каждый рабочий день в этой папке одна заметка с именем ГГГГ-ММ-ДД и ссылками на затронутые проекты.",
    },
    sessions: "Сессии",
    sessions_need: "Прошлые сессии по проектам",
    devices: "Устройства",
    device_need: "Пути и инструменты на {}",
    device_text: "Всё, что верно только для этого компьютера.\n\n## Система\n\n## Где лежат проекты\n\n## Инструменты",
};

const CHINESE: Words = Words {
    title: "从这里开始",
    purpose: "先在下表中找到任务，只打开该行指向的笔记。有了新主题就添加一行。",
    columns: ["需要了解", "阅读"],
    profile: "个人资料",
    profile_need: "用户是谁，习惯怎样工作",
    projects: Part {
        name: "项目",
        need: "项目的目标、进展和决定",
        text: "每个项目在此文件夹中有一篇笔记，记录目标、进展和注明日期的决定。请在下方添加链接。",
    },
    journal: Part {
        name: "日志",
        need: "何时做了什么",
        text: "每个工作日在此文件夹中有一篇笔记，以 YYYY-MM-DD 命名，并链接到涉及的项目。",
    },
    sessions: "会话",
    sessions_need: "按项目列出的历史会话",
    devices: "设备",
    device_need: "{} 上的路径和工具",
    device_text: "只适用于这台电脑的信息。\n\n## 系统\n\n## 项目所在位置\n\n## 工具",
};

/// An Obsidian Base: a table of the captured sessions, wherever they are. `{}` stands for its name.
const SESSIONS_BASE: &str = "\
filters:
  and:
    - type == \"captured-session\"
views:
  - type: table
    name: {}
    groupBy:
      property: project
      direction: ASC
    order:
      - file.name
      - date
      - device
      - branch
      - project_note
    sort:
      - property: date
        direction: DESC
";

/// What the vault has already, and must not get a twin of.
pub struct Existing<'a> {
    pub profile: Option<&'a NotePath>,
    pub projects_folder: Option<&'a str>,
}

/// Every note of the starter, with its text.
pub fn notes(language: Language, mut devices: Vec<String>, existing: &Existing) -> Result<Vec<(NotePath, String)>> {
    let words = match language {
        Language::En => ENGLISH,
        Language::Ru => RUSSIAN,
        Language::Zh => CHINESE,
    };
    // Each is a routing row's need, the note that it leads to, and that note's text.
    let profile = existing.profile.map_or(words.profile, |path| path.as_str().trim_end_matches(".md"));
    let mut rows = vec![(words.profile_need.to_owned(), profile.to_owned(), format!("# {}\n", words.profile))];
    let projects_folder = existing.projects_folder.unwrap_or(words.projects.name).trim_matches('/');
    for (folder, Part { name, need, text }) in [(projects_folder, words.projects), (words.journal.name, words.journal)]
    {
        rows.push((need.into(), format!("{folder}/{name}"), format!("# {name}\n\n{text}\n")));
    }
    devices.sort();
    for device in devices.iter().map(|device| file_safe(device)) {
        let text = format!("# {device}\n\n{}\n", words.device_text);
        rows.push((words.device_need.replace("{}", &device), format!("{}/{device}", words.devices), text));
    }
    let [need, read] = words.columns;
    let mut table = format!("# {}\n\n{}\n\n| {need} | {read} |\n|---|---|\n", words.title, words.purpose);
    let mut notes = Vec::new();
    for (need, link, text) in rows {
        table += &format!("| {need} | [[{link}]] |\n");
        notes.push((NotePath::new(&format!("{link}.md"))?, text));
    }
    table += &format!("| {} | [[{}.base]] |\n", words.sessions_need, words.sessions);
    notes.push((NotePath::new(&format!("{}.base", words.sessions))?, SESSIONS_BASE.replace("{}", words.sessions)));
    notes.push((NotePath::new(routing::DEFAULT)?, table));
    Ok(notes)
}

/// A device's name as a file's name and a link's target can hold it.
fn file_safe(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric() && !" _".contains(letter), "-").trim().to_owned()
}
