//! What search knows of English, Russian and Chinese beyond their stems.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

const GRAMMAR: &str = "a about after again all also am an and any are aren as at be because been before being both but by \
    can cannot could couldn d did didn do does doesn doing don during each either else ever for from had has hasn have haven \
    having he her here hers herself him himself his how i if in into is isn it its itself just ll m many me might more most much \
    must my myself no nor not of off on once only or other our ours out over own re s same shall she should so some such t \
    than that the their theirs them themselves then there these they this those through to too under until up upon us ve very \
    was wasn we were weren what when where whether which while who whom whose why will with would you your yours \
    а без бы был была были было быть в вам вас ваш весь во вот все всего всех вы где да для до его ее ей ему если есть еще же \
    за зачем здесь и из или им их к как какая какие каким какими каких какого какое какой каком какому какую каков какова \
    каково каковы кем когда кого ком кому которая которого которое которой котором которую которые который которых кто куда \
    ли либо мне меня мои мой моя мое моего моей моем мы на над нам нас наш наша наше наши нашего нашей нашем не него нее ней нет ни \
    ним них но ну о об он она они оно от откуда по под после почему при про с свое своей свои своих свой свою себя сколько \
    со так также такое такой там те тебе тебя тем то того тоже той только том тот тут ты у уже чего чей чем чему через что чтобы \
    чья эта эти этим этих это этого этой этом этот эту я";

/// Words that steer a conversation or ask for a memory, and name no subject.
const CHATTER: &str = "ok okay yes yeah yep sure nope please thanks thank hi hello hey continue proceed go ahead next now \
    great good nice cool fine done sounds looks right let lets try keep going stop wait tell remind remember recall know say said \
    decide decided agreed think want need like get help show give make use using used thing things something anything way one \
    ок окей ага угу хорошо ладно отлично спасибо пожалуйста привет продолжай продолжи продолжить продолжаем дальше давай давайте \
    теперь сейчас готово стоп подожди попробуй скажи расскажи подскажи напомни помнишь знаешь решили договорились хочу нужно надо \
    можно можешь сделай сделать делай покажи помоги раз";

/// Words that speak of an earlier conversation itself. They are rare in one, and so would outweigh its subject.
const OF_PAST_TALK: &str = "conversation conversations discuss discussed discussing discussion discussions mention mentioned \
    talk talked talking told asked summarize summarise summary recap \
    разговор разговоре разговорах обсуждали обсудили говорил говорила говорили упоминал упоминала упоминали спрашивал спрашивала \
    подытожь резюмируй";

/// A sentence that begins with one of these asks for something known, with a question mark or without.
const ASKING: &str = "what where when which who whom whose why how did does is are was were remind recall tell \
    что где когда куда откуда кто чей почему зачем как какой какая какое какие какую каком сколько напомни вспомни расскажи подскажи";
const HAN_ASKING: &[&str] =
    &["什么", "怎么", "怎样", "如何", "多少", "多久", "哪", "谁", "吗", "是否", "是不是", "有没有", "告诉我"];
/// With these beginnings a question is a polite order.
const POLITE: [&str; 6] = ["can you ", "could you ", "would you ", "will you ", "можешь ", "能不能"];

/// Words of nearly any request to a coding agent. They are far commoner in prompts than a vault's own counts suggest.
pub const EVERYDAY: &str = "add again app branch broken bug build call change check class clean code command commit convert \
    create data delete diff error explain fail fast faster file find first fix folder function implement issue last line list look \
    mean merge message method missing move name new old open output pass print problem pull push put read refactor remove rename \
    replace request result return revert review rewrite run script see set short shorter simple start test text time translate \
    type undo update value variable work write wrong \
    баг ветка верни вывод выведи выполни данные добавь добавить замени запрос запусти запустить значение значит измени исправь \
    исправить класс код команда коммит метод напиши написать найди новый обнови обновить объясни откати открой ошибка ошибок \
    падает папка переведи переименуй переменная перепиши последний посмотри почини проблема проверь проверить прочитай работает \
    результат сборка скрипт создай создать список старый строка текст тест убери удали удалить файл функция";

pub const HAN_EVERYDAY: &[&str] = &[
    "运行", "测试", "修复", "错误", "报错", "提交", "推送", "代码", "函数", "变量", "文件", "脚本", "添加", "增加",
    "删除", "修改", "更新", "创建", "打开", "检查", "解释", "翻译", "实现", "重构", "问题", "失败", "意思", "一个",
    "看看", "分支", "方法", "结果",
];

/// Longest first. A Chinese question is cut at these, so that no pair of characters straddles one.
pub const HAN_FILLERS: &[&str] = &[
    "为什么",
    "怎么样",
    "告诉我",
    "是不是",
    "有没有",
    "什么",
    "怎么",
    "怎样",
    "如何",
    "多少",
    "哪些",
    "哪个",
    "哪里",
    "哪儿",
    "是否",
    "我们",
    "你们",
    "他们",
    "这个",
    "那个",
    "这些",
    "那些",
    "一下",
    "请问",
    "帮我",
    "好的",
    "谢谢",
    "你好",
    "哪",
    "谁",
    "吗",
    "呢",
    "吧",
];

/// These count in ranking, since they are also parts of words, but they name no subject.
pub const HAN_GRAMMAR: &str = "的了是在和与有我你他她它这那个把被对从就都也还要会能请给着过么";
pub const HAN_CHATTER: &[&str] = &[
    "继续", "可以", "关于", "决定", "记得", "知道", "现在", "应该", "需要", "时候", "使用", "再试", "一次", "讨论",
    "提到", "聊过", "说过", "总结",
];

/// The forms that a stemmer cannot join, each group under its first word.
const IRREGULAR: &str = "become became,begin began begun,break broke broken,bring brought,build built,buy bought,\
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drive drove driven,eat ate eaten,fall fell fallen,\
    feel felt,fight fought,find found,fly flew flown,forget forgot forgotten,freeze froze frozen,get got gotten,give gave given,\
    go went gone goes,grow grew grown,hear heard,hide hid hidden,hold held,keep kept,know knew known,lead led,lose lost,make made,\
    man men,mean meant,meet met,pay paid,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,shoot shot,\
    sing sang sung,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam,take took taken,\
    teach taught,tell told,think thought,throw threw thrown,understand understood,wear wore worn,win won,woman women,\
    write wrote written,\
    january январь января январе,february февраль февраля феврале,march март марта марте,april апрель апреля апреле,\
    may май мая мае,june июнь июня июне,july июль июля июле,august август августа августе,\
    september сентябрь сентября сентябре,october октябрь октября октябре,november ноябрь ноября ноябре,\
    december декабрь декабря декабре";

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// With a space in the place of each of these Chinese words.
pub fn without_han(text: &str, words: &[&str]) -> String {
    let words = if text.is_ascii() { &[] } else { words };
    words.iter().fold(text.to_owned(), |text, word| text.replace(word, " "))
}

pub fn is_grammar(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| GRAMMAR.split(' ').collect());
    WORDS.contains(word)
}

pub fn is_chatter(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| CHATTER.split(' ').chain(OF_PAST_TALK.split(' ')).collect());
    WORDS.contains(word)
}

/// Whether a sentence is a question, and no order.
pub fn asks(sentence: &str) -> bool {
    let sentence = sentence.trim().to_lowercase();
    let request = POLITE.iter().find_map(|opening| sentence.strip_prefix(opening));
    let mut words = request.unwrap_or(&sentence).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_asking = |word: &str| ASKING.split(' ').any(|asking| asking == word);
    words.next().is_some_and(is_asking)
        || request.is_none() && sentence.contains(['?', '？'])
        || HAN_ASKING.iter().any(|word| sentence.contains(word))
}

pub fn regular_form(word: &str) -> &str {
    static FORMS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = IRREGULAR.split(',').filter_map(|group| group.split_once(' '));
        groups.flat_map(|(regular, others)| others.split(' ').map(move |other| (other, regular))).collect()
    });
    FORMS.get(word).copied().unwrap_or(word)
}

/// The forms of each word that has irregular ones.
pub fn irregular_groups() -> impl Iterator<Item = std::str::Split<'static, char>> {
    IRREGULAR.split(',').map(|group| group.split(' '))
}
