//! The plainest forms of a standing instruction. Every text here has been through `phrases::plain`.
//!
//! No list of phrases can tell a wish from a task, so all else is left to the model: see `hint`.

use crate::memory::language::phrases::{BREAK, after, find, has, starts, without};
use crate::memory::language::typed::{REQUESTS, unopened};

const FOR_NOW: &str = "for now|this time|right now|just now|for today|yet|for the moment|in this session|for this task|\
    in this function|in this method|in this test|in this pr|in this answer|until|\
    пока|сейчас|в этот раз|на этот раз|на сегодня|в этой функции|в этом методе|暂时|这次|先别|先不|这个函数|这个方法|本次";
/// It is somebody else's word, a guess or a question.
const NOT_MEANT: &str = "says|said|told|wrote|writes|according to|used to|might|may|maybe|perhaps|probably|\
    говорит|говорят|сказал*|пишет|пишут|написано|просил*|возможно|наверное|может быть|\
    他说|她说|写着|据说|里说|上说|老板说|客户说|可能|也许|再说|有空|为什么|怎么|吗|呢|是不是|要不要";

const FROM_NOW: &str = "from now on|from here on|henceforth|going forward|in future sessions|in every session|\
    с этого момента|отныне|впредь|с сегодняшнего дня";
/// These also mean "after" at the end of a clause, so they count only at its start.
const HAN_FROM_NOW: &str = "以后|今后|往后|从现在起|从现在开始|从今以后|从今往后|从今天起|从今天开始";
const THIS_PROJECT: &str = "in this repo|in this repository|in this project|in this codebase|for this repo|for this project|\
    for this repository|on this project|в этом проекте|в этом репозитории|в этом репо|для этого проекта|в нашем проекте|\
    在这个项目里|在这个项目中|这个项目里|这个项目|在这个仓库里|这个仓库里|这个仓库|本项目|本仓库";
const ALL_PROJECTS: &str = "any repo*|all repo*|every repo*|any project|all projects|every project|all my projects|all my repo*|\
    all of my|across projects|всех проектах|любом проекте|всех репозитори*|любом репозитории|всех моих|каждом проекте|\
    所有项目|任何项目|每个项目|所有仓库|任何仓库|哪个项目";
const EVERYWHERE: &str = "everywhere|globally|везде|全局";

/// What only the agent does.
const OWN_DEEDS: &str = "use|prefer|run|ask|commit|push|force-push|deploy|sign|squash|rebase|merge|amend|install|answer|reply|\
    respond|speak|call me|touch|edit|indent|wrap|explain|apologi*|tell me";
/// What a program may be asked to do as well: "always show the total".
const SHARED_DEEDS: &str = "add|avoid|be|change|check|create|delete|follow|format|include|keep|leave|make|modify|name|put|\
    remove|skip|stick|store|test|update|work|write";
/// What the agent works with, as opposed to the program.
const WORKING: &str = "commit*|branch*|main|tests|lint*|repo|repository|project|me|my|pull request*|pr|dependenc*|comments|\
    changelog|code|docs";
const NEGATIONS: &str = "don't|do not|dont|never|no|stop";

const RU_ALWAYS: &str = "всегда|никогда|больше не";
/// Imperfective imperatives, which ask for a habit, other than those in -ай, -яй and -уй.
const RU_HABITS: &str = "пиши|пишите|ставь|ставьте|говори|говорите|держи|проси|коммить|коммитьте|пушь|пуш|лезь|клади|храни|\
    бери|следи|переводи|веди|жди|зови|правь|мержи|мерджи|заводи|вноси|выноси|приводи|будь|придерживайся";
/// These end alike, and are done once or are what a program does.
const RU_OTHERS: &str = "сделай|создай|давай|попробуй|дай|поменяй|случай|пускай|подумай|переделай|переименуй|реализуй|\
    показывай|возвращай|отображай|край|май|сарай";

const HAN_ORDERS: &str = "都|一律|不要|别|请|用|必须|记得|统一|不许|不准|禁止|叫我|务必";
const HAN_NEVER: &str = "永远不要|永远别|再也不要|再也别";
/// Words that only happen to hold one of those characters, and the signs of a forecast.
const HAN_LOOKALIKES: &str = "用户|用例|应用|调用|作用|用到|用得|请求|申请|别的|别人|区别|类别|级别|识别|特别|都是";
const HAN_FORECASTS: &str = "会|打算|计划|要支持";

const SPEAKING: &str = "answer*|reply|replies|respond|responses|speak|talk|call me|address me|apologi*|with me|to me|\
    отвечай*|ответы|ответах|говори*|разговаривай|общайся|обращайся|называй меня|зови меня|извиня*|пиши мне|со мной|\
    回答|回复|叫我|称呼我|跟我|和我|交流|沟通|道歉|对话";
const PROGRAMS: &str = "api|endpoint*|server|handler|bot|json|http|request*|сервер*|бот*|запрос*|接口|服务|请求";

pub fn stands(sentence: &str) -> bool {
    if has(sentence, FOR_NOW) || has(sentence, NOT_MEANT) {
        return false;
    }
    let bare = gist(sentence);
    let clauses = Vec::from_iter(bare.split(BREAK).map(unopened).filter(|clause| !clause.is_empty()));
    let is_from_now = has(sentence, FROM_NOW) && clauses.first().is_some_and(|clause| is_order(clause));
    let is_habit = |clause: &&str| is_always(clause) || has(clause, RU_ALWAYS) && is_russian_habit(clause);
    is_from_now || clauses.iter().any(is_habit) || stands_in_chinese(&clauses)
}

/// Without the words that lead into it, and those that say when and where it holds.
pub fn gist(sentence: &str) -> String {
    let bare = without(&without(sentence, FROM_NOW), THIS_PROJECT);
    let bare = unopened(&bare);
    after(bare, REQUESTS).map_or(bare, unopened).to_owned()
}

fn is_order(clause: &str) -> bool {
    let clause = after(clause, "you should|you must|i want you to|always|only").unwrap_or(clause);
    [OWN_DEEDS, SHARED_DEEDS, NEGATIONS].iter().any(|list| starts(clause, list)) && !starts(clause, "make it|make the")
        || is_russian_habit(clause)
}

/// "Always sign commits", and not "always fails" or "always show the total".
fn is_always(clause: &str) -> bool {
    let clause = after(clause, "you should|you must|i want you to").unwrap_or(clause);
    let is_agents = |order: &str| starts(order, OWN_DEEDS) || starts(order, SHARED_DEEDS) && has(order, WORKING);
    after(clause, "always|never|never ever").is_some_and(is_agents)
}

fn is_russian_habit(clause: &str) -> bool {
    let is_habit = |word: &str| {
        let stem = ["тесь", "те", "ся"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        has(word, RU_HABITS) || ["ай", "яй", "уй"].iter().any(|ending| stem.ends_with(ending)) && !has(stem, RU_OTHERS)
    };
    // "Николай всегда опаздывает" begins with a name, so the verb must come after the marker.
    let after_marker = find(clause, RU_ALWAYS).map_or(clause, |at| &clause[at.end..]);
    after_marker.split_whitespace().take(3).any(is_habit)
}

fn stands_in_chinese(clauses: &[&str]) -> bool {
    let opening = clauses.iter().position(|clause| starts(clause, HAN_FROM_NOW));
    let is_order = |at: usize| {
        let rest = without(&clauses[at..].join(BREAK), HAN_LOOKALIKES);
        has(&rest, HAN_ORDERS) && !has(&rest, HAN_FORECASTS)
    };
    opening.is_some_and(is_order) || clauses.iter().any(|clause| starts(clause, HAN_NEVER))
}

/// Without the words that say where it holds.
pub fn unscoped(sentence: &str) -> String {
    without(&without(sentence, THIS_PROJECT), ALL_PROJECTS)
}

/// Whether what follows this and a colon is still the user's own voice.
pub fn leads_to_rules(lead_in: &str) -> bool {
    gist(lead_in).is_empty() || heads_rules(lead_in) || stands(lead_in)
}

/// "From now on:", over a list.
pub fn heads_rules(lead_in: &str) -> bool {
    (has(lead_in, FROM_NOW) || has(lead_in, HAN_FROM_NOW)) && without(&gist(lead_in), HAN_FROM_NOW).is_empty()
}

pub fn opens_letter(sentence: &str) -> bool {
    starts(
        sentence,
        "dear|hi team|hi all|hi everyone|hello team|hello all|team ,|коллеги|уважаем*|всем привет|各位|大家好",
    )
}

pub fn holds_everywhere(sentence: &str) -> bool {
    let is_about_speaking = has(sentence, SPEAKING) && !has(sentence, PROGRAMS);
    has(sentence, ALL_PROJECTS) || !has(sentence, THIS_PROJECT) && (has(sentence, EVERYWHERE) || is_about_speaking)
}
