//! Reads a stamp that a tool has spelled out in words.

use yaml_rust2::Yaml;

/// How the names of the months start. No weekday starts so.
const MONTHS: [&str; 3] = [
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "янв фев мар апр ма июн июл авг сен окт ноя дек",
    "一月 二月 三月 四月 五月 六月 七月 八月 九月 十月 十一月 十二月",
];
const BEFORE_NOON: [&str; 7] = ["am", "ночи", "утра", "凌晨", "早上", "上午", "中午"];
const AFTER_NOON: [&str; 5] = ["pm", "дня", "вечера", "下午", "晚上"];

/// The numbers of a time that has the name of its month or a twelve-hour clock, most significant first. Linter writes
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
