//! Finds the name of a day in a line. What stands under one day is never taken for another's.

use std::sync::LazyLock;

use regex::Regex;

/// Dates in figures, and the names of days, weeks, months, quarters and years in English, Russian and Chinese.
static DAY: LazyLock<Regex> = LazyLock::new(|| {
    let months = r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?|(январ|феврал|апрел|ма|июн|июл|сентябр|октябр|ноябр|декабр)[ьяй]|марта?|августа?";
    let weekdays = r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|понедельник|вторник|среда|четверг|пятница|суббота|воскресенье|пн|вт|ср|чт|пт|сб|вс";
    let forms = [
        r"[0-9]{4}[-./]?[01][0-9][-./]?[0-3][0-9]|[0-9]{4}-W?[0-5][0-9]\b|[0-3]?[0-9][./][0-3]?[0-9][./][0-9]{4}"
            .into(),
        format!(r"[0-3]?[0-9](\.|st|nd|rd|th)? ({months})\b|\b({months}) [0-9]{{1,4}}\b|^({months})$"),
        format!(r"\b({weekdays})\b"),
        r"([0-9]{4} ?年 ?)?[0-9]{1,2} ?月( ?[0-9]{1,2} ?[日号])?|(周|星期)[一二三四五六日天]".into(),
        r"\b(day|week|день|неделя) [0-9]{1,3}\b|\b[0-9]{1,2}(-?я)? неделя\b|第[0-9一二三四五六七八九十]+(天|周|季度)"
            .into(),
        r"\bq[1-4]\b|\b[1-4] квартал\b|^(19|20)[0-9]{2}( год|年)?$".into(),
    ];
    Regex::new(&format!("(?i){}", forms.join("|"))).expect("the pattern is fixed")
});

/// The day or longer period that a heading or a file's name stands for, if it names one.
pub fn names_a_day(title: &str) -> Option<&str> {
    DAY.find(title).map(|day| day.as_str())
}

/// The date in figures that a text starts with, such as `3. May`.
pub fn day_at_start(text: &str) -> Option<&str> {
    // Spares most lines the search.
    let head = text.starts_with(char::is_numeric).then(|| &text[..text.floor_char_boundary(32)])?;
    DAY.find(head).filter(|day| day.start() == 0).map(|day| day.as_str())
}
