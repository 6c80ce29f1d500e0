//! The dates that tools write into a note on every save.

use yaml_rust2::Yaml;

/// Keys that tools restamp on every save, without spaces, dashes and underscores.
const STAMPS: &str = "updated modified updatedat modifiedat updatedon modifiedon lastupdated lastupdate lastmodified \
    lastmod datemodified dateupdated modificationdate modifieddate updateddate edited lastedited обновлено изменено \
    датаизменения датаобновления 更新 更新时间 更新日期 修改时间 修改日期";
/// How the names of the months start. No weekday starts so.
const MONTHS: [&str; 3] = [
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "янв фев мар апр ма июн июл авг сен окт ноя дек",
    "一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月",
];
const BEFORE_NOON: [&str; 7] = ["am", "ночи", "утра", "凌晨", "早上", "上午", "中午"];
const AFTER_NOON: [&str; 5] = ["pm", "дня", "вечера", "下午", "晚上"];

pub fn is_stamp(key: &str) -> bool {
    STAMPS.split(' ').any(|stamp| stamp == key)
}

/// The numbers of a date or time, most significant first, if it is written in a way that orders.
pub fn moment(value: &Yaml) -> Option<Vec<i64>> {
    let text = match value {
        Yaml::Integer(number) => return Some(vec![*number]),
        other => other.as_str()?,
    };
    if let Ok(exact) = text.parse::<jiff::Timestamp>() {
        let utc = exact.to_zoned_datetime(jiff::tz::TimeZone::UTC).strftime("%Y %m %d %H %M %S %f").to_string();
        return utc.split(' ').map(|part| part.parse().ok()).collect();
    }
    let parts: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).collect();
    let mut numbers: Vec<i64> = parts.iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let twelve_hour = text.to_lowercase().ends_with("am") || text.to_lowercase().ends_with("pm");
    match parts[..] {
        _ if twelve_hour => return None,
        [year, _, _, ..] if year.len() == 4 => {}
        // With dots the day is always first; with slashes nobody can tell.
        [day, _, year, ..] if year.len() == 4 && text.starts_with(&format!("{day}.")) => numbers.swap(0, 2),
        _ => return None,
    }
    Some(numbers)
}

/// The same for a time with the name of its month or a twelve-hour clock, such as Linter's
/// `Monday, March 2nd 2026, 9:05:11 am`.
pub fn spelled_moment(value: &Yaml) -> Option<Vec<i64>> {
    let text = value.as_str()?.to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).collect();
    let month_of = |word: &&str| MONTHS.iter().find_map(|names| names.split(' ').position(|it| word.starts_with(it)));
    let digits = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
    let mut numbers: Vec<i64> = digits.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let year = numbers.iter().take(2).position(|number| *number > 999)?;
    numbers.swap(0, year);
    match words.iter().find_map(month_of) {
        Some(month) => numbers.insert(1, month as i64 + 1),
        None if year == 0 => {}
        None => return None,
    }
    let says = |names: &[&str]| words.iter().any(|word| names.contains(word));
    if let Some(hour) = numbers.get_mut(3) {
        match *hour {
            1..12 if says(&AFTER_NOON) => *hour += 12,
            // 中午 runs from half past eleven to half past twelve.
            12 if says(&BEFORE_NOON) && !says(&["中午"]) => *hour = 0,
            _ => {}
        }
    }
    (numbers.len() >= 3).then_some(numbers)
}
