//! The `[memory]` table, and where in the vault each kind of memory lives.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::markdown::fact_lines::PROFILE_HEADINGS;
use super::markdown::links::{file_name, folder_of, title};
use super::markdown::names::is_one_of;
use super::markdown::outline::Outline;
use crate::choices::MEMORY_FOLDER;
use crate::home::Settings;
use crate::note::NotePath;
use crate::vault::{is_built_in_memory, is_session_name};

const PROFILE_NAMES: [&str; 5] = ["profile", "профиль", "个人资料", "个人档案", "用户画像"];
/// Unlike "Profile", these are nobody else's and no page of a program, so they count in any top folder.
const OWN_PROFILE_NAMES: [&str; 6] = ["about me", "my profile", "обо мне", "мой профиль", "关于我", "我的资料"];
const OWN_PROFILE_TAGS: [&str; 6] = ["user-profile", "user_profile", "my-profile", "about-me", "обо-мне", "关于我"];
/// Where other agents keep what they know of the user. It is read, and left for them to write.
const OTHER_AGENTS_PROFILE: &str = "USER.md";
const PROJECT_FOLDERS: [&str; 3] = ["projects", "проекты", "项目"];
const ROUTING_NAMES: [&str; 4] = ["start here", "начни здесь", "начать здесь", "从这里开始"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    pub recall: bool,
    pub capture: bool,
    pub receipt: bool,
    /// Projects, by name or by folder, whose sessions are not captured.
    pub no_capture: Vec<String>,
    /// Folders and notes of the vault that sync, and are never put before a model.
    pub no_recall: Vec<String>,
    /// The most that one prompt is given, in UTF-16 units.
    pub budget: usize,
    pub routing_note: Option<String>,
    pub profile: Option<String>,
    pub projects_folder: Option<String>,
    /// Holds captured sessions, summaries, skill drafts and the audit's report.
    pub folder: String,
    /// Holds each project's built-in memory, if this device keeps that in the vault.
    pub auto_memory: Option<String>,
    /// The name in a captured note's frontmatter. By default, the account's.
    pub owner: Option<String>,
    /// The command that `distill` and `audit --judge` pipe their text to.
    pub model: Option<String>,
    pub distill: bool,
    /// The most characters that one run sends to the model.
    pub model_cap: usize,
    pub monthly_audit: bool,
    pub stale_days: u16,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            recall: true,
            capture: true,
            receipt: true,
            no_capture: Vec::new(),
            no_recall: Vec::new(),
            budget: 4_000,
            routing_note: None,
            profile: None,
            projects_folder: None,
            folder: MEMORY_FOLDER.into(),
            auto_memory: None,
            owner: None,
            model: None,
            distill: false,
            model_cap: 60_000,
            monthly_audit: true,
            stale_days: 180,
        }
    }
}

impl Settings for MemorySettings {
    const SECTION: &'static str = "memory";
}

/// What a note is to memory. The numbers are stored in the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Note = 0,
    Profile = 1,
    Project = 2,
    /// A model's account of a conversation.
    Summary = 3,
    Captured = 4,
    /// Its frontmatter says that another note has replaced it.
    Superseded = 5,
    /// The audit's report, which quotes every other note and must not be recalled in their place.
    Report = 6,
}

impl Kind {
    pub const CAPTURED_TYPE: &str = "captured-session";
    pub const SUMMARY_TYPE: &str = "session-summary";
    pub const REPORT_TYPE: &str = "memory-audit";

    pub fn from_number(number: u8) -> Option<Self> {
        let all =
            [Self::Note, Self::Profile, Self::Project, Self::Summary, Self::Captured, Self::Superseded, Self::Report];
        all.into_iter().find(|&kind| kind as u8 == number)
    }

    /// What a note says of itself. The names with an underscore are EverOS's.
    pub fn declared(outline: &Outline) -> Self {
        let status = outline.value("status").unwrap_or("").to_lowercase();
        let replaced = outline.values(&["superseded_by", "superseded-by", "replaced_by"]).next().is_some();
        if replaced || ["superseded", "obsolete", "deprecated", "устарело", "已废弃"].contains(&status.as_str())
        {
            return Self::Superseded;
        }
        match outline.value("type").unwrap_or("").to_lowercase().as_str() {
            "user-profile" | "user_profile" => Self::Profile,
            "project" => Self::Project,
            Self::SUMMARY_TYPE | "episode_daily" => Self::Summary,
            Self::CAPTURED_TYPE => Self::Captured,
            Self::REPORT_TYPE => Self::Report,
            _ if has_tag(outline, &OWN_PROFILE_TAGS) => Self::Profile,
            _ => Self::Note,
        }
    }

    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Summary | Self::Captured)
    }
}

impl MemorySettings {
    pub const AUTO_MEMORY: &str = "Claude memory";

    /// A file in brain's own folder.
    pub(super) fn own_file(&self, name: &str) -> Result<NotePath> {
        let path = format!("{}/{name}", self.folder.trim_matches('/'));
        NotePath::new(&path).with_context(|| format!("cannot use {path}; mend `folder` under [memory] in config.toml"))
    }

    /// A note's place decides where its frontmatter does not.
    pub(super) fn kind(&self, path: &NotePath, declared: Kind) -> Kind {
        let text = path.as_str();
        match declared {
            // Its frontmatter is the agent's own, in which `type: project` means something else.
            _ if is_built_in_memory(path) => Kind::Note,
            Kind::Note if is_session_name(text) => Kind::Captured,
            Kind::Note | Kind::Project if self.is_profile(text) || is_other_agents_profile(text) => Kind::Profile,
            Kind::Note if self.projects_folder_of(text).is_some() && !is_one_of(own_name(text), &PROJECT_FOLDERS) => {
                Kind::Project
            }
            _ => declared,
        }
    }

    /// By path alone. A session is known by its name too, since devices may name the folder differently.
    pub(super) fn is_captured(&self, path: &NotePath) -> bool {
        let below = path.as_str().strip_prefix(self.folder.trim_matches('/'));
        below.is_some_and(|below| below.starts_with("/Sessions/")) || is_session_name(path.as_str())
    }

    /// The usual name counts even where another is set, so that devices with different settings share what they remember.
    pub(super) fn is_profile(&self, path: &str) -> bool {
        let top = path.split_once('/').map_or(title(path), |(top, _)| top);
        let is_own = is_one_of(title(path), &OWN_PROFILE_NAMES) && !folder_of(path).contains('/');
        names_note(&self.profile, path)
            || is_own
            || is_one_of(top, &PROFILE_NAMES)
            || is_one_of(top, &OWN_PROFILE_NAMES)
    }

    /// Of several profiles, the least is the one that is written to.
    pub(super) fn profile_rank<'a>(&self, path: &'a NotePath) -> impl Ord + use<'a> {
        let (text, names) = (path.as_str(), [&PROFILE_HEADINGS[..], &PROFILE_NAMES, &OWN_PROFILE_NAMES]);
        let by_title = names.iter().position(|names| is_one_of(title(text), names)).unwrap_or(names.len());
        (!names_note(&self.profile, text), !self.is_profile(text), text.matches('/').count(), by_title, path)
    }

    /// The notes that may be the user's profile, the likeliest first, each with whether it is taken for one as things are.
    pub fn possible_profiles<'a>(&self, paths: impl Iterator<Item = &'a NotePath>) -> Vec<(&'a NotePath, bool)> {
        let is_named_so = |path: &str| {
            file_name(path) == OTHER_AGENTS_PROFILE
                || path.split('/').any(|name| is_one_of(title(name), &PROFILE_NAMES))
        };
        let notes =
            paths.filter(|path| path.as_str().ends_with(".md") && !is_template(path) && !self.is_captured(path));
        let mut found: Vec<_> = notes.map(|path| (path, self.is_profile(path.as_str()))).collect();
        found.retain(|(path, is_taken)| *is_taken || is_named_so(path.as_str()));
        found.sort_by_key(|(path, _)| self.profile_rank(path));
        found
    }

    /// Where a new project's note goes: the folder that is set, or the one that has most of them.
    pub fn usual_projects_folder<'a>(&'a self, paths: impl Iterator<Item = &'a NotePath>) -> Option<&'a str> {
        let mut folders: Vec<&str> = paths.filter_map(|path| self.projects_folder_of(path.as_str())).collect();
        folders.sort_unstable();
        let fullest = folders.chunk_by(|one, next| one == next).max_by_key(|same| same.len()).map(|same| same[0]);
        self.projects_folder.as_deref().or(fullest)
    }

    pub(super) fn sessions_folder(&self) -> Result<NotePath> {
        self.own_file("Sessions")
    }

    pub fn is_routing_note(&self, path: &str) -> bool {
        match self.routing_note {
            Some(_) => names_note(&self.routing_note, path),
            None => is_one_of(title(path), &ROUTING_NAMES),
        }
    }

    /// The projects folder that holds this path, if one does.
    pub(super) fn projects_folder_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let set = self.projects_folder.as_deref().map(|folder| folder.trim_matches('/'));
        let set = set.filter(|folder| path.strip_prefix(folder).is_some_and(|below| below.starts_with('/')));
        let usual = || path.split_once('/').map(|(top, _)| top).filter(|top| is_one_of(top, &PROJECT_FOLDERS));
        set.map(|folder| &path[..folder.len()]).or_else(usual)
    }
}

fn has_tag(outline: &Outline, wanted: &[&str]) -> bool {
    outline.values(&["tags", "tag"]).flat_map(|tags| tags.split([',', ' '])).any(|tag| is_one_of(tag, wanted))
}

/// With a tag such as `profile`, a note may as well be somebody else's.
pub fn is_tagged_as_some_profile(note: &str) -> bool {
    has_tag(&Outline::of(note), &PROFILE_NAMES)
}

fn is_other_agents_profile(path: &str) -> bool {
    file_name(path) == OTHER_AGENTS_PROFILE && !folder_of(path).contains('/')
}

/// The names that a project's note answers to, besides its aliases.
pub(super) fn own_name(path: &str) -> &str {
    const OF_ITS_FOLDER: [&str; 15] = [
        "index",
        "readme",
        "overview",
        "project",
        "decisions",
        "constraints",
        "решения",
        "обзор",
        "проект",
        "карточка",
        "карточка проекта",
        "о проекте",
        "决定",
        "概览",
        "项目概览",
    ];
    let folder = folder_of(path);
    let name =
        if !folder.is_empty() && is_one_of(title(path), &OF_ITS_FOLDER) { file_name(folder) } else { title(path) };
    // `02 - Shop` is only sorted so.
    let unnumbered = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_sorted = (1..=3).contains(&(name.len() - unnumbered.len()));
    [" - ", ". "].iter().find_map(|gap| unnumbered.strip_prefix(gap)).filter(|_| is_sorted).unwrap_or(name)
}

fn names_note(setting: &Option<String>, path: &str) -> bool {
    setting.as_deref().is_some_and(|name| path.strip_prefix(name).is_some_and(|rest| ["", ".md"].contains(&rest)))
}

/// A template holds blanks and examples, not facts.
pub(super) fn is_template(path: &NotePath) -> bool {
    path.as_str().split('/').any(|folder| is_one_of(folder, &["templates", "шаблоны", "模板"]))
}
