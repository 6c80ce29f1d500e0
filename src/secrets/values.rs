//! Where a value ends, and whether it is a password, a word or a blank to fill in.

use std::ops::Range;

/// Whether a long unbroken stretch mixes digits with letters, or keeps changing case.
pub fn looks_random(value: &str) -> bool {
    value.split(['-', '_', '.', '/', ' ']).filter(|part| part.len() >= 12 && part.is_ascii()).any(|part| {
        let bytes = part.as_bytes();
        let humps = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        bytes.iter().any(u8::is_ascii_digit) && bytes.iter().any(u8::is_ascii_alphabetic)
            || humps.count() * 6 > part.len()
    })
}

/// A quoted string's inside, or a word without the punctuation that follows it.
pub fn value_at(text: &str, start: usize) -> Range<usize> {
    const LONGEST: usize = 4096;
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    for (open, close) in [('"', '"'), ('\'', '\''), ('`', '`'), ('«', '»'), ('“', '”'), ('„', '“'), ('「', '」')]
    {
        let inside = rest.strip_prefix(open).and_then(|rest| rest.lines().next()?.split_once(close));
        if let Some((inside, _)) = inside {
            return start + open.len_utf8()..start + open.len_utf8() + inside.len();
        }
    }
    let ends_word = |c: char| c.is_whitespace() || "\"`".contains(c) || c >= '\u{2e80}';
    let word = rest.split(ends_word).next().unwrap_or("");
    start..start + word.trim_end_matches(['.', ',', ';', ':', ')', '\'', '*', '?']).len()
}

pub fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 10] =
        ["true", "false", "null", "none", "string", "required", "optional", "password", "1password", "changeme"];
    let lower = value.to_lowercase();
    let variable = value.strip_prefix(['$', '%']).is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || "_%".contains(c))
    });
    variable
        || value.starts_with(['<', '{', '['])
        || lower.chars().all(|c| "x*.…•".contains(c))
        || WORDS.contains(&lower.as_str())
        || is_type(&lower)
        || ["your", "process.env", "os.environ"].iter().any(|start| lower.starts_with(start))
}

/// What follows a field's name in a schema or a declaration, such as `varchar(35)` or `Option<String>`.
fn is_type(lower: &str) -> bool {
    const TYPES: &str = "bigint binary blob bool boolean bytea bytes char character charfield citext clob column decimal \
        int integer longtext mapped mediumtext nchar number numeric nvarchar option optional raw secretstr securestring str \
        string text timestamp tinytext uint uuid varbinary varchar vec";
    let (name, arguments) = lower.split_at(lower.find(['(', '<', '[']).unwrap_or(lower.len()));
    let width = name.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let is_width = ["", "2", "4", "8", "16", "32", "64"].contains(&width);
    is_width && is_listed(TYPES, &name[..name.len() - width.len()]) && !arguments.contains(['!', '@', '#', '$'])
}

/// Whether it begins with a call such as `models.CharField(`, whatever figures its arguments hold.
pub fn is_call(value: &str) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphabetic() || "._".contains(c));
    value.split_once('(').is_some_and(|(name, _)| is_name(name) && name.contains(['.', '_']))
}

/// Whether it reads as a name in a program: a test's, one of several words, or a call.
pub fn is_name_in_code(value: &str) -> bool {
    let is_identifier = value.chars().all(|c| c.is_ascii_alphanumeric() || "_.()[]".contains(c));
    let words = value.split(|c: char| !c.is_ascii_lowercase()).filter(|word| word.len() >= 3).count();
    let is_test = value.starts_with("Test") || value.starts_with("test_");
    is_identifier && words >= 2 && (is_test || !value.contains(|c: char| c.is_ascii_digit()))
}

/// Long and random, and no path, address, file name or name in a program.
pub fn is_key_like(value: &str) -> bool {
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~:".contains(&byte));
    let is_extension = |end: &str| end.len() <= 5 && end.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_file = value.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
    let is_path = value.contains("://") || value.matches('/').count() >= 2 && !value.contains(char::is_uppercase);
    // A name has figures in one place at most. In a key they are all over.
    let runs_of_digits = value.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let words = value.split(|c: char| !c.is_ascii_lowercase()).filter(|word| word.len() >= 4).count();
    let is_name = is_name_in_code(value) || runs_of_digits <= 1 && words >= 2;
    let is_random = looks_random(value) || runs_of_digits >= 5 && value.matches(char::is_alphabetic).count() >= 8;
    value.len() >= 16 && is_plain && !is_file && !is_path && !is_name && is_random
}

/// Letters with digits or symbols, which no word of a language is.
pub fn is_mixed(value: &str) -> bool {
    let is_odd = |c: char| c.is_ascii_digit() || "!@#$%^&*+".contains(c);
    value.chars().count() >= 6 && value.contains(is_odd) && value.contains(char::is_alphabetic) && !value.contains(' ')
}

/// For a value that only stands near its label: mixed, and none of the mixed things that programmers talk about.
pub fn looks_like_password(value: &str) -> bool {
    const NUMBERED: &str = "aes argon base bcrypt blake chacha chrome ed http ios ipv java keepass line macos md mysql \
        node oauth pbkdf php pkcs postgres postgresql python rfc rsa sha tls ubuntu user utf v win windows wpa x";
    const UNITS: &str = "bit bits chars days gb kb mb min ms px sec";
    let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
    let word = value.trim_end_matches(['!', '*']);
    let name = word.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let lower_case = !word.contains(char::is_uppercase);
    let is_code = word.contains(['/', '\\', '(', '[', '<', '=', ':']) || word.starts_with(['-', '@', '#', '$']);
    let is_file_or_host = word
        .rsplit_once('.')
        .is_some_and(|(_, end)| (1..=5).contains(&end.len()) && end.chars().all(|c| c.is_ascii_lowercase()));
    let is_identifier = lower_case && word.contains(['_', '.']) || word.contains('_') && word == word.to_uppercase();
    // `web-01`, `SHOP-142`, `12-character`
    let is_numbered_name = word.split_once('-').is_some_and(|(before, after)| {
        is_number(after) && (after.len() <= 2 || before == before.to_uppercase()) || is_number(before)
    });
    let is_measure = is_listed(UNITS, word.trim_start_matches(|c: char| c.is_ascii_digit()));
    let is_commit = [7, 8, 40].contains(&word.len()) && lower_case && word.chars().all(|c| c.is_ascii_hexdigit());
    let is_technical = is_code || is_file_or_host || is_identifier || is_numbered_name || is_measure || is_commit;
    is_mixed(word) && !is_placeholder(word) && !is_technical && !is_listed(NUMBERED, name)
}

/// A word that stands where a password might, in a sentence about a flag or in a table that describes a field.
pub fn is_description(value: &str) -> bool {
    const WORDS: &str = "a also an and any are argument as at bcrypt blank but bytes can changed char default does done \
        empty encrypted expired field flag for from hash hashed hidden if in input instead is it masked missing no not \
        on only option or parameter password prompt prompts redacted reset same secret see set should so str switch tbd \
        text that the then to todo unchanged unknown unset value varchar was when which will with without yes \
        да для или нет обязательно пусто скрыт строка текст флаг хеш хэш";
    let is_column_type = value.split_once('(').is_some_and(|(name, _)| name.chars().all(char::is_alphabetic));
    is_placeholder(value) || is_listed(WORDS, value) || is_column_type
}

/// Whether `word` is among the lower-case words of `list`, in any letter case.
pub fn is_listed(list: &str, word: &str) -> bool {
    let word = word.to_lowercase();
    list.split(' ').any(|listed| listed == word)
}
