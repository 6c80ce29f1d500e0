//! One-time codes. They are worth nothing by the next session, and a model that is given one will try it.

use super::{REDACTED, replaced};
use crate::text::offset;

const LABELS: [&str; 9] = ["otp", "2fa", "mfa", "one-time", "one time", "verification", "code", "код", "验证码"];
/// How far before a code its label may stand, in bytes.
const NEARBY: usize = 48;

/// A code is six to eight digits, after a label or as all that somebody has said.
pub fn without_one_time_codes(text: &str) -> String {
    let numbers = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (6..=8).contains(&word.len()));
    let places = numbers.filter(|word| word.bytes().all(|byte| byte.is_ascii_digit())).filter_map(|number| {
        let (start, end) = (offset(text, number), offset(text, number) + number.len());
        let before = text[text.ceil_char_boundary(start.saturating_sub(NEARBY))..start].to_lowercase();
        let is_alone = before.ends_with("asked: ") && text[end..].lines().next().is_none_or(str::is_empty);
        let is_labelled = LABELS.iter().any(|label| before.contains(label)) && !before.contains("error");
        (is_alone || is_labelled && !before.ends_with('#')).then_some(start..end)
    });
    replaced(text, places, REDACTED)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_code_goes_and_other_numbers_stay() {
        let clean = super::without_one_time_codes;
        assert_eq!(
            clean("asked: 481516\nUsed --otp=234200. 验证码是108108"),
            "asked: [redacted]\nUsed --otp=[redacted]. 验证码是[redacted]"
        );
        assert_eq!(clean("Error code 100045 after 250000 rows"), "Error code 100045 after 250000 rows");
    }
}
