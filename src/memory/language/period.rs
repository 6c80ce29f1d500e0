//! The days that a question is about: "yesterday", "last week", "14 марта", "上周三".

use std::ops::{Range, RangeInclusive};

use jiff::ToSpan;
use jiff::civil::Date;

use crate::memory::language::phrases::{find, has, plain, without};
use crate::memory::markdown::outline::date_in;
use crate::text::offset;
use crate::text::script::is_cjk;

#[derive(Clone, Debug, PartialEq)]
pub enum Period {
    Days(RangeInclusive<Date>),
    /// "Last time", or "where did we stop".
    Latest,
}

pub struct TimeQuestion {
    pub period: Period,
    /// It asks what the user and the agent did, and not for yesterday's orders or logs.
    pub is_about_our_work: bool,
    /// Its other words.
    pub rest: String,
}

/// A question is short. A date further on is in something that was pasted.
const LONGEST_QUESTION: usize = 400;

const LATEST: &str = "last time|last session|previous session|last conversation|leave off|left off|where were we|\
    unfinished|still open|still to do|left to do|what's left|what is left|what remains|not finished|still pending|\
    что осталось|недоделан*|не доделан*|не закончен*|незаверш*|没做完|未完成|还剩|还差什么|待办|\
    where did we stop|where we stopped|pick up where|прошлый раз|последний раз|прошлой сессии|последней сессии|\
    остановились|остановился|上次|上回|上一次|上个会话|做到哪*|进行到哪*|停在哪*";
const US: &str = "we|i|you|our|us|мы|я|ты|нас|我|你|咱";
const WORK: &str = "did|done|do|doing|work|worked|working|happened|discuss*|talk*|session*|conversation*|recap|summari*|\
    decide*|accomplish*|finish*|up to|continue|progress|go on|\
    делал*|сделал*|сделано|работал*|занимал*|обсужда*|говорил*|решил*|было|сесси*|происходило|успел*|закончил*|продолж*|\
    做了|做过|做的|干了|聊了|聊的|聊过|讨论|完成了|忙了|会话|进展|工作|总结|回顾|继续|接着|了些|些|啥|都|事情|事";
const PAST: &str = "did|done|was|were|had|worked|happened|discussed|talked|decided|fixed|changed|said|told|made|wrote|added|\
    asked|started|recap|session*|conversation*|work|\
    делал*|сделал*|сделано|работал*|занимал*|обсужда*|говорил*|решил*|сесси*|чинил*|менял*|было|успел*|начал*|просил*|了|过|的";
const WHAT_WAS_DONE: &str = "what was done|what happened|what got done|recap|что было|что делали|что сделано|что сделали|\
    чем занимались|что обсуждали|что решили|做了什么|做了哪些|干了什么|干了啥|做了啥|聊了什么|讨论了什么";

/// Each with how many days ago it is.
const DAYS: [(&str, i64); 3] = [
    ("day before yesterday|позавчера*|前天", 2),
    ("yesterday*|last night|вчера*|昨天|昨晚|昨日", 1),
    ("today*|this morning|сегодня*|今天|今早|今日", 0),
];
const WEEKDAYS: [&str; 7] = [
    "monday*|понедельник|周一|星期一|礼拜一",
    "tuesday*|вторник|周二|星期二|礼拜二",
    "wednesday*|среду|周三|星期三|礼拜三",
    "thursday*|четверг|周四|星期四|礼拜四",
    "friday*|пятницу|周五|星期五|礼拜五",
    "saturday*|субботу|周六|星期六|礼拜六",
    "sunday*|воскресенье|周日|周天|星期天|星期日",
];
const MONTHS: [&str; 12] = [
    "january|jan|январ*",
    "february|feb|феврал*",
    "march|mar|март*",
    "april|apr|апрел*",
    "may|мая|мае",
    "june|jun|июн*",
    "july|jul|июл*",
    "august|aug|август*",
    "september|sep|sept|сентябр*",
    "october|oct|октябр*",
    "november|nov|ноябр*",
    "december|dec|декабр*",
];
const NUMBERS: [&str; 10] = [
    "a|one|один|одну|一",
    "two|couple of|два|две|пару|两|二",
    "three|три|三",
    "four|четыре|四",
    "five|пять|五",
    "six|шесть|六",
    "seven|семь|七",
    "eight|восемь|八",
    "nine|девять|九",
    "ten|десять|十",
];
const LAST_WEEK: &str =
    "last week*|previous week|прошлой неделе|прошлую неделю|прошлой недели|上周|上个星期|上星期|上礼拜";
const THIS_WEEK: &str = "this week*|этой неделе|эту неделю|这周|本周|这个星期";
const LAST_MONTH: &str = "last month*|прошлом месяце|прошлый месяц|上个月|上月";
const THIS_MONTH: &str = "this month*|этом месяце|这个月|本月";
const LATELY: &str = "recently|lately|past week|last few days|past few days|the other day|недавно|на днях|последние дни|\
    последнюю неделю|最近|这几天|前几天";
const DAYS_AGO: &str = "days ago|day ago|дня назад|дней назад|день назад|天前";
const WEEKS_AGO: &str = "weeks ago|week ago|недели назад|недель назад|неделю назад|周前|星期前|个星期前";

/// The dates that have their year, in order: `2026-03-14`, `14.03.2026`, `2026年3月14日`, "14 March 2026", "March 14, 2026".
/// A month with no day counts as its last.
pub fn dates_in(text: &str) -> Vec<(Range<usize>, Date)> {
    if !text.contains("20") {
        return Vec::new();
    }
    let pieces = text.split(|c: char| !c.is_alphanumeric() || is_cjk(c)).filter(|piece| !piece.is_empty());
    let pieces = Vec::from_iter(pieces.map(|piece| (offset(text, piece), piece)));
    let number = |at: usize| {
        pieces
            .get(at)
            .filter(|(_, it)| it.len() <= 4)?
            .1
            .trim_end_matches(['s', 't', 'n', 'd', 'r', 'h'])
            .parse::<i8>()
            .ok()
    };
    let month = |at: usize| Some(MONTHS.iter().position(|names| has(&pieces[at].1.to_lowercase(), names))? as i8 + 1);
    let after = |at: usize| text[pieces[at].0 + pieces[at].1.len()..].chars().next();
    let dates = (0..pieces.len()).filter_map(|at| {
        let year = pieces[at].1.parse::<i16>().ok().filter(|year| (2000..2100).contains(year))?;
        let (one, two) = (at.checked_sub(1), at.checked_sub(2));
        let (span, month, day) = match (after(at), number(at + 1), two.and_then(number), one.and_then(number)) {
            (Some('-' | '年'), Some(month), ..) => {
                match number(at + 2).filter(|_| matches!(after(at + 1), Some('-' | '月'))) {
                    Some(day) => ([at, at + 2], month, Some(day)),
                    None => ([at, at + 1], month, None),
                }
            }
            (.., Some(day), Some(month)) if after(at - 1) == Some('.') => ([at - 2, at], month, Some(day)),
            (.., Some(day)) => ([two?, at], month(two?)?, Some(day)),
            (.., day, None) => ([day.and(two).or(one)?, at], month(one?)?, day),
        };
        let date = day
            .map_or_else(|| Date::new(year, month, 1).map(Date::last_of_month), |day| Date::new(year, month, day))
            .ok()?;
        Some((pieces[span[0]].0..pieces[span[1]].0 + pieces[span[1]].1.len(), date))
    });
    dates.collect()
}

pub fn question(text: &str, today: Date) -> Option<TimeQuestion> {
    let text = plain(&text[..text.floor_char_boundary(LONGEST_QUESTION)]);
    let (period, rest) = match days(&text, today) {
        Some((days, rest)) => (Period::Days(days), rest),
        None => (has(&text, LATEST).then_some(Period::Latest)?, text.clone()),
    };
    let rest = [LATEST, WHAT_WAS_DONE, WORK, "last|still|прошл*|еще|还有|还"]
        .iter()
        .fold(rest, |rest, list| without(&rest, list));
    let is_about_our_work = has(&text, US) && has(&text, PAST) || has(&text, WHAT_WAS_DONE) || period == Period::Latest;
    Some(TimeQuestion { period, is_about_our_work, rest })
}

/// The days that the text names, and the text without their names.
fn days(text: &str, today: Date) -> Option<(RangeInclusive<Date>, String)> {
    let ago = |days: i64| today.checked_sub(days.days()).ok();
    let since_monday = i64::from(today.weekday().to_monday_zero_offset());
    let named = |list: &str, days: RangeInclusive<Date>| has(text, list).then(|| (days, without(text, list)));
    let one_day = |list: &str, back: i64| named(list, ago(back)?..=ago(back)?);
    let weekday = || {
        let weekday = (0..WEEKDAYS.len()).find(|&day| has(text, WEEKDAYS[day]))?;
        let back = since_monday - weekday as i64;
        let is_of_last_week = has(text, LAST_WEEK) || back < 0 || back == 0 && !has(text, THIS_WEEK);
        let (days, rest) = one_day(WEEKDAYS[weekday], back + if is_of_last_week { 7 } else { 0 })?;
        Some((days, without(&without(&rest, LAST_WEEK), "上|这|本")))
    };
    let counted = |list: &str, unit: i64, slack: i64| {
        let place = find(text, list)?;
        let (count, before) = number_ending(&text[..place.start]).unwrap_or((1, &text[..place.start]));
        let back = i64::from(count) * unit;
        Some((ago(back + slack)?..=ago(back - slack)?, format!("{before} {}", &text[place.end..])))
    };
    let last_month = today.first_of_month().yesterday().ok()?;
    date(text, today)
        .map(|(date, rest)| (date..=date, rest))
        .or_else(|| counted(DAYS_AGO, 1, 0))
        .or_else(|| counted(WEEKS_AGO, 7, 3))
        .or_else(|| DAYS.iter().find_map(|(list, back)| one_day(list, *back)))
        .or_else(weekday)
        .or_else(|| named(LAST_WEEK, ago(since_monday + 7)?..=ago(since_monday + 1)?))
        .or_else(|| named(THIS_WEEK, ago(since_monday)?..=today))
        .or_else(|| named(LAST_MONTH, last_month.first_of_month()..=last_month))
        .or_else(|| named(THIS_MONTH, today.first_of_month()..=today))
        .or_else(|| named(LATELY, ago(7)?..=today))
        .or_else(|| month(text, today))
}

/// "In March", "в марте 2025" or "3月份". With no year, the latest such month.
fn month(text: &str, today: Date) -> Option<(RangeInclusive<Date>, String)> {
    let words: Vec<&str> = text.split(' ').collect();
    let year =
        words.iter().find_map(|word| word.parse::<i16>().ok().filter(|year| (2000..=today.year()).contains(year)));
    let (at, month) = words.windows(2).zip(0..).find_map(|(pair, at)| {
        let named = MONTHS.iter().zip(1..).find(|(list, _)| has(pair[0], "in|during|в|за") && has(pair[1], list));
        Some((
            at,
            named.map(|(_, month)| month).or_else(|| pair[0].parse().ok().filter(|_| pair[1].starts_with('月')))?,
        ))
    })?;
    let first = Date::new(year.unwrap_or(today.year() - i16::from(month > today.month())), month, 1).ok()?;
    let after = words[at + 1].strip_prefix('月').map_or("", |rest| rest.trim_start_matches('份'));
    let rest = [&words[..at], &[after], &words[at + 2..]].concat().join(" ");
    Some((first..=first.last_of_month(), without(&rest, &format!("年|года|{}", first.year()))))
}

/// The number that a text ends in, and what stands before it.
fn number_ending(text: &str) -> Option<(i16, &str)> {
    let text = text.trim_end();
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let spelled = || {
        let mut words =
            NUMBERS.iter().zip(1..).flat_map(|(list, number)| list.split('|').map(move |word| (word, number)));
        words.find_map(|(word, number)| Some((number, text.strip_suffix(word)?)))
    };
    text[before.len()..].parse().ok().filter(|number| *number < 1_000).map(|number| (number, before)).or_else(spelled)
}

/// `2026-03-14`, `14.03.2026`, `March 14th`, `14 марта` or `3月14日`. With no year, the latest such day.
fn date(text: &str, today: Date) -> Option<(Date, String)> {
    let words: Vec<&str> = text.split(' ').filter(|word| !["of", ","].contains(word)).collect();
    let word = |at: usize| words.get(at).copied().unwrap_or_default();
    let day = |at: usize| {
        ["", "st", "nd", "rd", "th", "-го"].iter().find_map(|end| word(at).strip_suffix(end)?.parse::<i8>().ok())
    };
    let month = |at: usize| MONTHS.iter().zip(1..).find_map(|(list, month)| has(word(at), list).then_some(month));
    let year =
        words.iter().find_map(|word| word.parse::<i16>().ok().filter(|year| (2000..=today.year()).contains(year)));
    let latest = |month: i8, day: i8| {
        let years = year.map_or(vec![today.year(), today.year() - 1], |year| vec![year]);
        years.into_iter().filter_map(|year| Date::new(year, month, day).ok()).find(|date| *date <= today)
    };
    (0..words.len()).find_map(|at| {
        let whole =
            date_in(word(at)).or_else(|| Date::strptime("%d.%m.%Y", word(at)).ok().filter(|date| date.year() >= 2000));
        let named = || latest(month(at + 1)?, day(at)?);
        let american = || latest(month(at)?, day(at + 1)?);
        let chinese = || latest(day(at).filter(|_| word(at + 1) == "月")?, day(at + 2)?);
        let found = whole.map(|date| (date, 1)).or_else(|| named().or_else(american).map(|date| (date, 2)));
        let (date, length) = found.or_else(|| chinese().map(|date| (date, 3)))?;
        let rest = [&words[..at], &words[at + length..]].concat().join(" ");
        Some((date, without(&rest, &format!("日|号|年|года|{}", date.year()))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Wednesday.
    const TODAY: Date = jiff::civil::date(2026, 3, 18);

    #[test]
    fn days_are_read_in_three_languages() {
        for (texts, from, to) in [
            (&["Yesterday's work", "что было вчера", "昨天做了什么"][..], "03-17", "03-17"),
            (
                &["the day before yesterday", "позавчера", "前天", "two days ago", "2 дня назад", "两天前"],
                "03-16",
                "03-16",
            ),
            (
                &["on Friday", "в прошлую пятницу", "上周五", "March 13th", "13 марта", "3月13号", "13.03.2026"],
                "03-13",
                "03-13",
            ),
            (&["Monday last week", "上周一", "2026-03-09", "9 of March, 2026"], "03-09", "03-09"),
            (&["last week", "на прошлой неделе", "上周"], "03-09", "03-15"),
            (&["this week", "本周"], "03-16", "03-18"),
            (&["last month", "в прошлом месяце", "上个月"], "02-01", "02-28"),
        ] {
            let [from, to] = [from, to].map(|day| format!("2026-{day}").parse().unwrap());
            for text in texts {
                assert_eq!(question(text, TODAY).map(|asked| asked.period), Some(Period::Days(from..=to)), "{text}");
            }
        }
        let december = jiff::civil::date(2025, 12, 30);
        assert_eq!(question("Dec 30", TODAY).unwrap().period, Period::Days(december..=december));
        assert_eq!(question("На чём мы остановились?", TODAY).unwrap().period, Period::Latest);
        assert!(["Bump it to 1.2.3", "It may fail", "February 31"].iter().all(|text| question(text, TODAY).is_none()));
    }

    #[test]
    fn yesterdays_orders_are_not_yesterdays_work() {
        let ours = |text| question(text, TODAY).unwrap().is_about_our_work;
        assert!(["What did we fix yesterday?", "Что делали вчера?", "我们上周改了什么"].map(ours) == [true; 3]);
        assert!(["Select yesterday's orders", "Выведи заказы за вчера", "查询昨天的订单"].map(ours) == [false; 3]);
    }

    #[test]
    fn a_date_is_read_in_each_usual_form() {
        for text in [
            "2026-03-31",
            "до 31.03.2026.",
            "2026年3月31日",
            "31 марта 2026 г.",
            "by March 31st, 2026",
            "March 2026",
            "2026-03",
        ] {
            assert_eq!(
                Vec::from_iter(dates_in(text).into_iter().map(|(_, date)| date)),
                [jiff::civil::date(2026, 3, 31)],
                "{text}"
            );
        }
        assert!(dates_in("port 2026, 3 of 2048, 2026-13").is_empty());
    }
}
