//! The dates that tools write into a note on every save.

use yaml_rust2::Yaml;

/// Keys that tools restamp on every save, without spaces, dashes and underscores.
const STAMPS: &str = "updated modified updatedat modifiedat updatedon modifiedon lastupdated lastupdate lastmodified \
    lastmod datemodified dateupdated modificationdate modifieddate updateddate edited lastedited обновлено изменено \
    датаизменения датаобновления 更新 更新时间 更新日期 修改时间 修改日期";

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
