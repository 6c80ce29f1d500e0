//! Whether one sentence tells the agent how things are to be. Every text here has been through `phrases::plain`.

use crate::memory::language::phrases::{BREAK, after, has, starts, without};
use crate::text::script::is_cjk;

/// How surely a sentence reaches beyond its turn, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// "Answer in French."
    Manner,
    /// "Never push to main."
    Habit,
    /// "From now on, use tabs."
    Lasting,
}

const OPENERS: &str = "please|also|and|but|so|ok|okay|oh|no|yes|btw|by the way|actually|just|hey|thanks|great|good|note|\
    important|one more thing|reminder|again|seriously|\
    пожалуйста|и|а|но|еще|да|нет|ок|кстати|вообще|важно|только|слушай|спасибо|хорошо|ладно|\
    请|请你|麻烦|麻烦你|还有|另外|对了|注意|好的|好|那|而且|但是|谢谢|你";
const REQUESTS: &str = "can you|could you|would you|will you|можешь|мог бы ты|能不能|能否|可不可以";
const QUESTIONS: &str = "why|what|how|where|which|who|is|are|does|did|do you|do we|do i|should|shall|can i|can we|\
    почему|зачем|как|что|где|какой|какая|какие|разве|стоит ли|надо ли|нужно ли|можно ли";
const HAN_QUESTIONS: &str = "为什么|为啥|怎么|吗|呢|是不是|要不要|会不会|是否|如何|哪";

const FOR_NOW: &str = "for now|this time|right now|just now|for today|yet|for the moment|in this session|for this task|\
    in this function|in this method|in this test|in this pr|in this answer|until|\
    пока|сейчас|в этот раз|на этот раз|на сегодня|в этой функции|в этом методе|暂时|这次|先别|先不|这个函数|这个方法|本次";
const HEARSAY: &str = "says|said|told|wrote|writes|claims|according to|used to|asked us|wants us|\
    говорит|говорят|сказал*|пишет|пишут|написано|просил*|согласно|他说|她说|写着|写的是|提到|据说|里说|上说|老板说|客户说|同事说";
const GUESSES: &str = "might|may|maybe|perhaps|probably|wonder*|not sure|hope*|i guess|\
    возможно|наверное|может быть|вероятно|надеюсь|可能|也许|或许|再说|有空|估计|大概|说不定|再看|再做|再考虑|再优化|再加|再处理";
/// What a program is to do, which is a task and no rule for the agent.
const SPECIFIES: &str = "so that|so it|чтобы|чтоб|以便|方便以后";
const BUILDS: &str =
    "make it|make the|make this|change|set|configure|implement|fix|сделай|настрой|измени|让|把|改成|实现";
const TASKS: &str = "add|build|change|check|configure|convert|create|debug|delete|describe|design|draft|ensure|explain|find|\
    fix|generate|give|implement|investigate|make|migrate|move|optimi*|refactor|remove|rename|replace|review|rewrite|set|show|\
    tell|update|write|\
    сделай|добавь|напиши|создай|исправь|почини|перепиши|реализуй|настрой|измени|проверь|найди|объясни|обнови|удали|убери|\
    покажи|расскажи|переименуй|帮我|写|实现|添加|增加|加|修复|修改|修|重构|创建|检查|解释|删除|把|让|给|做|查|介绍";
/// The agent's own work, as opposed to the program's.
const WORKING: &str = "commit*|push*|branch*|merge|rebase|deploy*|install*|tests|lint*|repo|repository|project|me|touch|\
    pull request*|package*|dependenc*|пакет*|зависимост*|依赖|коммит*|пуш*|ветк*|депло*|тест*|репозитор*|проект*|меня|мне|трогай|提交|推送|分支|部署|测试|仓库|项目|问我";

const FROM_NOW: &str = "from now on|from here on|from this point on|from today on|from this day|henceforth|for all future|\
    in all future|in future sessions|in every session|as a rule|as a general rule|standing rule|\
    с этого момента|с этой минуты|отныне|впредь|с сегодняшнего дня|начиная с сегодня|раз и навсегда|возьми за правило|\
    从现在起|从现在开始|从今以后|从今往后|从今天起|从今天开始|今后|从此以后";
/// These also begin plans and forecasts, so an order must go with them.
const LATER: &str = "going forward|moving forward|in the future|in future|for the future|for future reference|next time|\
    в дальнейшем|в будущем|на будущее|в следующий раз|дальше всегда|теперь всегда";
const HAN_LATER: &str = "以后|往后|之后都|之后的|后面都|接下来都|下次|我们以后|我希望你以后|记得以后";
const REMEMBER: &str =
    "remember ,|remember that|keep in mind|bear in mind|запомни|имей в виду|记住 ,|记住我|记住这|要记住";
const EACH_TIME: &str = "whenever you|every time you|each time you|any time you|before every|before each|after every|\
    after each|каждый раз|всякий раз|перед каждым|перед каждой|после каждого|после каждой";
const THIS_PROJECT: &str = "in this repo|in this repository|in this project|in this codebase|for this repo|for this project|\
    for this repository|on this project|в этом проекте|в этом репозитории|в этом репо|для этого проекта|в нашем проекте|\
    在这个项目里|在这个项目中|这个项目里|这个项目|在这个仓库里|这个仓库里|这个仓库|本项目|本仓库";
const ALL_PROJECTS: &str = "any repo*|all repo*|every repo*|any project|all projects|every project|all my projects|all my repo*|\
    all of my|across projects|всех проектах|любом проекте|всех репозитори*|любом репозитории|всех моих|каждом проекте|\
    所有项目|任何项目|每个项目|所有仓库|任何仓库|哪个项目";
const EVERYWHERE: &str = "everywhere|globally|везде|全局";

const SHOULD: &str = "you should|you must|you need to|you have to|you are to|i want you to|i'd like you to|i need you to|\
    make sure to|make sure you|be sure to|remember to|we should|we must|let's";
const NEGATIONS: &str = "don't|do not|dont|never|never ever|must not|mustn't";
const HABITS: &str = "use|prefer|keep|avoid|follow|stick|run|ask|write|put|commit|push|deploy|sign|squash|rebase|install|\
    answer|reply|respond|speak|name|wrap|indent|format|include|leave|skip|tell|check|test|add|update|bump|store|work|call|\
    show|explain|be|only";
/// Words after "always" or "never" that make no order.
const NO_ORDERS: &str = "mind|been|seen|heard|had|got|knew|thought|done|saw|said|gonna|the|a|an|on|in|at|to|this|that|it|\
    true|false|null|none|empty|zero|one|fail|crash|get|have|same|slow|and|or|quotation|before|after|when|too|good|nice|type";
const ANNOYANCES: &str = "stop adding|stop using|stop asking|stop apologi*|stop writing|stop putting|stop saying|stop creating|\
    stop suggesting|stop answering|stop replying|stop committing|stop summari*|stop telling|no more|хватит|перестань";
const FORBIDDEN: &str = "off limits|off-limits|must never be edited|must never be changed|must never be committed";
const WITHOUT_LEAVE: &str = "without asking|without my|без спроса|без моего|без разрешения|未经我|没有我的|经过我同意";
const PREFERS: &str = "i prefer|i always prefer|i always want|i never want|я предпочитаю|我习惯|我更喜欢|我偏好";
const ONE_CHOICE: &str =
    "the|this|that|it|option|version|first|second|вариант*|этот|первый|второй|方案|这个|那个|第|版本|这种";

const RU_ALWAYS: &str = "всегда|никогда|больше не|ни в коем случае|ни при каких";
/// Imperfective imperatives, which ask for a habit, other than those in -ай, -яй and -уй.
const RU_HABITS: &str = "пиши|пишите|ставь|ставьте|говори|говорите|держи|проси|коммить|коммитьте|пушь|пуш|лезь|клади|храни|\
    бери|следи|выводи|переводи|веди|ходи|жди|зови|правь|мержи|мерджи|заводи|вноси|выноси|приводи|ищи|будь|придерживайся";
const RU_ONCE: &str = "сделай|создай|давай|попробуй|дай|передай|прочитай|узнай|поменяй|случай|пускай|подумай|переделай|доделай|\
    послушай|слушай|переименуй|реализуй|сгенерируй|протестируй|проанализируй|задай|посчитай|скачай|скопируй|край|май|сарай";
const RU_WE: &str =
    "используем|пишем|ставим|коммитим|пушим|деплоим|храним|делаем|запускаем|трогаем|называем|пользуемся";

const HAN_ORDERS: &str = "都|一律|不要|别|请|用|必须|记得|只|先|统一|不许|不准|禁止|叫|务必|不用|少|直接";
const HAN_NEVER: &str =
    "永远不要|永远别|再也不要|再也别|不要再|别再|不许再|不准再|绝对不要|绝不要|千万不要|千万别|任何时候都";
const HAN_ALWAYS: &str = "一律|始终用|始终使用|总是用|总是使用|总是先|永远用|永远使用|都必须|务必都";
const HAN_EACH_TIME: &str = "都要|都先|都得|记得|必须|务必|请|前先|都用";
/// Words that only happen to hold one of the characters above.
const HAN_LOOKALIKES: &str = "用户|用例|应用|调用|作用|用到|用得|请求|申请|别的|别人|区别|类别|级别|识别|特别|优先|多少|至少|只有|只是|都会|都是";

const SPEAKING: &str = "answer*|reply|replies|respond|responses|speak|talk|call me|address me|apologi*|with me|to me|\
    отвечай*|ответы|ответах|говори*|разговаривай|общайся|обращайся|называй меня|зови меня|извиня*|пиши мне|со мной|\
    回答|回复|叫我|称呼我|跟我|和我|交流|沟通|道歉|对话";
const PROGRAMS: &str = "api|endpoint*|server|handler|bot|json|http|request*|сервер*|бот*|запрос*|接口|服务|请求";
const NAMING: &str = "call me|address me as|называй меня|зови меня|обращайся ко мне|叫我|称呼我";
pub const LANGUAGES: &str = "english|russian|chinese|mandarin|german|french|spanish|japanese|ukrainian|italian|portuguese|\
    korean|polish|dutch|esperanto|turkish|arabic|hindi|hebrew|greek|czech|swedish|finnish|welsh|vietnamese|kazakh|\
    по-русски|по-английски|по-китайски|по-немецки|русском|английском|китайском|немецком|\
    中文|汉语|英文|英语|俄语|日语|日文|德语|法语";

/// Everything that makes a sentence an instruction, and says nothing of its subject.
pub const SCAFFOLD: [&str; 8] = [FROM_NOW, LATER, HAN_LATER, REMEMBER, THIS_PROJECT, ALL_PROJECTS, EVERYWHERE, OPENERS];

pub fn force(sentence: &str) -> Option<Force> {
    let sentence = unopened(sentence);
    let sentence = after(sentence, REQUESTS).map_or(sentence, unopened);
    let is_question = starts(sentence, QUESTIONS) && !starts(sentence, "как правило")
        || has(sentence, HAN_QUESTIONS) && !has(sentence, "哪个项目");
    if is_question || [FOR_NOW, HEARSAY, GUESSES].iter().any(|list| has(sentence, list)) {
        return None;
    }
    let clauses: Vec<&str> = sentence.split(BREAK).map(unopened).filter(|clause| !clause.is_empty()).collect();
    let any = |test: fn(&str) -> bool| clauses.iter().any(|clause| test(clause));
    let builds = starts(sentence, BUILDS) || has(sentence, SPECIFIES);
    let says_more = |marker| without(sentence, marker).chars().filter(|c| c.is_alphanumeric()).count() >= 4;

    let is_lasting = has(sentence, FROM_NOW) && !builds && says_more(FROM_NOW)
        || !builds && is_order_for_later(&clauses)
        || starts(sentence, REMEMBER) && says_more(REMEMBER)
        || is_later_in_chinese(&clauses)
        || any(is_never_again);
    let is_habit = (any(is_always) || any(is_always_in_russian) || any(is_always_in_chinese)) && !builds
        || (has(sentence, THIS_PROJECT) || has(sentence, ALL_PROJECTS)) && !builds && is_convention(sentence)
        || is_each_time(sentence, &clauses)
        || after(sentence, ANNOYANCES).is_some_and(|what| !has(what, "errors|crashes|warnings|failures|than|ли|на"))
        || has(sentence, WITHOUT_LEAVE) && (starts(sentence, NEGATIONS) || starts(sentence, "не|不要|别|没有|未经"))
        || has(sentence, FORBIDDEN)
        || after(sentence, PREFERS).is_some_and(|what| !has(what, ONE_CHOICE));
    let is_short = sentence.split(' ').count() <= 7 && sentence.chars().filter(|&c| is_cjk(c)).count() <= 12;
    let is_manner = is_short
        && (has(sentence, LANGUAGES)
            && has(sentence, SPEAKING)
            && (starts(sentence, SPEAKING) || starts(sentence, "用|使用|跟我|和我"))
            || after(sentence, NAMING)
                .is_some_and(|name| !name.is_empty() && !starts(name, "when|if|back|once|after|когда")));
    [(is_lasting, Force::Lasting), (is_habit, Force::Habit), (is_manner, Force::Manner)]
        .into_iter()
        .find_map(|(holds, force)| holds.then_some(force))
}

fn unopened(mut text: &str) -> &str {
    text = text.trim_matches([' ', ',']);
    while let Some(rest) = after(text, OPENERS).filter(|_| !starts(text, "no more|好像|那个|那些")) {
        text = rest;
    }
    text
}

/// Without the words that say where it holds.
pub fn unscoped(sentence: &str) -> String {
    without(&without(sentence, THIS_PROJECT), ALL_PROJECTS)
}

fn is_order(clause: &str) -> bool {
    let clause = after(clause, SHOULD).unwrap_or(clause);
    starts(clause, HABITS) || starts(clause, NEGATIONS) || is_always(clause) || has_russian_order(clause)
}

/// The order stands with the marker or right after it: "in future, sign commits", and not "in future versions…".
fn is_order_for_later(clauses: &[&str]) -> bool {
    clauses.iter().enumerate().filter(|(_, clause)| has(clause, LATER)).any(|(at, clause)| {
        let rest = unscoped(&without(clause, LATER));
        is_order(if rest.is_empty() { clauses.get(at + 1).unwrap_or(&"") } else { unopened(&rest) })
    })
}

/// "Always sign commits", and not "always fails" or "never mind".
fn is_always(clause: &str) -> bool {
    let clause = unscoped(clause);
    let clause = after(&clause, SHOULD).unwrap_or(&clause);
    if let Some(habit) = after(clause, "we always|we never|we only ever") {
        return starts(habit, HABITS);
    }
    after(clause, "always|never|never ever").is_some_and(|order| {
        let verb = order.split(' ').next().unwrap_or_default();
        let is_inflected = verb.len() > 5 && verb.ends_with("ing")
            || verb.ends_with("ed") && verb != "embed"
            || verb.ends_with('s') && !verb.ends_with("ss") && verb != "focus";
        verb.starts_with(char::is_alphabetic) && !is_inflected && !starts(order, NO_ORDERS)
    })
}

fn has_russian_order(clause: &str) -> bool {
    clause.split(' ').any(|word| {
        let stem = ["тесь", "те", "ся"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        has(word, RU_HABITS) || ["ай", "яй", "уй"].iter().any(|ending| stem.ends_with(ending)) && !has(stem, RU_ONCE)
    })
}

fn is_always_in_russian(clause: &str) -> bool {
    let must = after(clause, "никогда не|всегда|нужно всегда|надо всегда|всегда нужно|всегда надо|ты должен всегда");
    let is_infinitive =
        must.and_then(|rest| rest.split(' ').next()).is_some_and(|verb| verb.ends_with("ть") && verb != "есть");
    has(clause, RU_ALWAYS) && !is_task(clause) && (has_russian_order(clause) || has(clause, RU_WE) || is_infinitive)
}

fn is_always_in_chinese(clause: &str) -> bool {
    let complains = has(clause, "报错|失败|返回|显示|崩溃|超时|错误的");
    has(clause, HAN_NEVER) && !has(clause, "再试|再跑|再等")
        || has(clause, HAN_ALWAYS) && !complains && !has(clause, "改成|换成")
}

/// 以后 opens a clause for "from now on", and closes one for "after".
fn is_later_in_chinese(clauses: &[&str]) -> bool {
    let opening = clauses.iter().position(|clause| starts(unscoped(clause).trim_start_matches(['在', ' ']), HAN_LATER));
    opening.is_some_and(|at| {
        let rest = without(&clauses[at..].join(BREAK), HAN_LOOKALIKES);
        has(&without(&rest, "以后|往后|下次"), HAN_ORDERS) && !has(&rest, "会|打算|计划|要支持")
    })
}

fn is_never_again(clause: &str) -> bool {
    let forbids = after(after(clause, SHOULD).unwrap_or(clause), NEGATIONS).is_some_and(|what| {
        let is_retry = starts(what, "run|try|start|restart|know|need|see|get|have|want|understand|mind|work");
        !is_retry && !starts(what, NO_ORDERS) && has(what, "again|anymore|any more|ever")
    });
    forbids
        || has(clause, "больше не|больше никогда|никогда больше") && has_russian_order(clause)
        || has(clause, "再也不要|再也别|永远不要|永远别")
}

/// "In this repo we use tabs", and not "in this repo, add a licence".
fn is_convention(sentence: &str) -> bool {
    unscoped(sentence).split(BREAK).map(unopened).any(|clause| {
        let clause = after(clause, "in|for|we|во|в|мы").map_or(clause, |rest| after(rest, "we|мы").unwrap_or(rest));
        starts(clause, "use|prefer|avoid|stick|only use|don't use|do not use|don't add|do not add")
            || has_russian_order(clause)
            || starts(clause, RU_WE)
            || has(clause, "只用|都用|统一用|不要用|必须|禁止|不许|都要")
    })
}

fn is_each_time(sentence: &str, clauses: &[&str]) -> bool {
    let is_repeated = has(sentence, EACH_TIME);
    let in_chinese = starts(sentence, "每次|每当") && has(&without(sentence, HAN_LOOKALIKES), HAN_EACH_TIME);
    is_repeated && clauses.iter().any(|clause| is_order(clause))
        || in_chinese && !has(sentence, "报错|失败|很久|很慢|太|重新|手动|等")
}

/// A question in form only.
pub fn is_request(sentence: &str) -> bool {
    starts(unopened(sentence), REQUESTS)
}

pub fn is_task(sentence: &str) -> bool {
    let sentence = unopened(sentence);
    starts(after(sentence, REQUESTS).unwrap_or(sentence), TASKS) && !starts(sentence, "make sure")
}

pub fn is_about_working(sentence: &str) -> bool {
    has(sentence, WORKING) || is_about_speaking(sentence)
}

/// Whether what follows this and a colon is still the user's own voice.
pub fn leads_to_rules(lead_in: &str) -> bool {
    let is_frame = unscoped(unopened(lead_in)).trim_matches([' ', ',']).is_empty();
    is_frame || heads_rules(lead_in) || force(lead_in).is_some()
}

/// "From now on:" or "Some rules for this repo:".
pub fn heads_rules(lead_in: &str) -> bool {
    let named = "rule|rules|convention|conventions|preference|preferences|правило|правила|规则|规矩|约定|remember|记住";
    let filler = ",|a|few|some|two|three|new|my|ground|house|here are|things|to|for|вот|мои|несколько|новое|новые|几条|几个|一条|新|的|我";
    let markers = [FROM_NOW, LATER, HAN_LATER, REMEMBER, named];
    let rest = markers.iter().chain(&[filler, OPENERS]).fold(unscoped(lead_in), |rest, list| without(&rest, list));
    rest.is_empty() && markers.iter().any(|list| has(lead_in, list))
}

pub fn opens_letter(sentence: &str) -> bool {
    starts(
        sentence,
        "dear|hi team|hi all|hi everyone|hello team|hello all|team ,|коллеги|уважаем*|всем привет|各位|大家好",
    )
}

pub fn is_about_speaking(sentence: &str) -> bool {
    has(sentence, SPEAKING) && !has(sentence, PROGRAMS)
}

pub fn holds_everywhere(sentence: &str) -> bool {
    has(sentence, ALL_PROJECTS)
        || !has(sentence, THIS_PROJECT) && (has(sentence, EVERYWHERE) || is_about_speaking(sentence))
}
