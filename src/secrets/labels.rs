//! Values that only their label gives away, as in `DB_PASSWORD=…` or "the token is …".

use std::ops::Range;

use super::Span;
use super::values::{
    is_call, is_description, is_key_like, is_listed, is_mixed, is_name_in_code, is_placeholder, looks_like_password,
    looks_random, value_at,
};
use crate::text::offset;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Password,
    /// A word for a password that has other meanings too, such as "pass".
    Ambiguous,
    /// It names a user, and only in `bob / …` a password too.
    Account,
    Pin,
    Key,
}

#[derive(Clone)]
pub struct Label {
    pub at: Range<usize>,
    pub kind: Kind,
}

/// In lower case, between commas. Passwords and keys may end a longer name, as in `dbPassword` or "Datenbankpasswort".
const LABELS: [(Kind, &str); 5] = [
    (
        Kind::Password,
        "password,passwords,passwd,passphrase,passcode,_pass,_pwd,_pw,pwd=,passwort,kennwort,mot de passe,contraseña,contrasena,\
         senha,palavra-passe,wachtwoord,hasło,haslo,heslo,lösenord,passord,adgangskode,salasana,salasana on,jelszó,şifre,şifresi,\
         kata sandi,mật khẩu,пароль,пароли,пароля,паролем,парольная фраза,парола,лозинка,κωδικός,密码,密碼,口令,パスワード,暗証番号,비밀번호,\
         암호,비번,รหัสผ่าน,पासवर्ड,סיסמה,كلمة المرور,كلمة السر,رمز عبور",
    ),
    (Kind::Ambiguous, "pass,pwd,pw,psk,mdp,clave,parola,пасс,credentials,creds,wifi key,wi-fi key"),
    (Kind::Account, "login,логин,доступ,账号,帐号,账户"),
    (Kind::Pin, "pin,pin code,pincode,пин,пин-код,пинкод,пін,пін-код"),
    (
        Kind::Key,
        "secret,token,apikey,api key,api-key,_key,accesskey,access key,secretkey,secret key,accountkey,bearer,\
         authorization: basic,schlüssel,jeton,clé api,токен,ключ,密钥,秘钥,密鑰,金鑰,令牌,トークン,apiキー,토큰",
    ),
];

/// How far from its label a value is looked for, in characters: a clause that says what the password is for.
const NEARBY: usize = 60;

impl Kind {
    pub fn name(self) -> &'static str {
        if self == Self::Key { "secret key" } else { "password" }
    }
}

/// In the order of the text.
pub fn find(text: &str) -> Vec<Label> {
    let (lower, is_ascii) = (folded(text), text.is_ascii());
    let mut labels = Vec::new();
    for (kind, words) in LABELS {
        for word in words.split(',').filter(|word| (word.is_ascii() || !is_ascii) && lower.contains(word)) {
            let places = lower.match_indices(word).map(|(at, _)| at..at + word.trim_end_matches('=').len());
            let whole = places.filter(|at| {
                let goes_on = word.is_ascii() && lower[at.end..].starts_with(|c: char| c.is_ascii_alphanumeric());
                let is_an_ending = lower[..at.start].ends_with(|c: char| c.is_alphabetic() && c < '\u{2e80}');
                !goes_on && (!is_an_ending || matches!(kind, Kind::Password | Kind::Key))
            });
            labels.extend(whole.map(|at| Label { at, kind }));
        }
    }
    labels.sort_by_key(|label| label.at.start);
    labels
}

/// In lower case, with every letter at the offset that it had.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower = |c: char| match c {
        // The commonest letters are spared Unicode's tables.
        '\0'..='\x7f' | 'а'..='я' | '\u{3000}'..='\u{9fff}' => c.to_ascii_lowercase(),
        _ => c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c),
    };
    text.chars().map(lower).collect()
}

/// A label inside a value, as in `password=token1234`, is none.
pub fn after_label(text: &str, labels: &[Label]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for label in labels.iter().filter(|label| !is_test_verdict(text, label)) {
        if spans.last().is_none_or(|last| !last.at.contains(&label.at.start)) {
            spans.extend(value_after_label(text, label));
        }
    }
    spans
}

/// A password that its label does not lead straight to.
pub fn near_label(text: &str, labels: &[Label]) -> Vec<Span> {
    let near = |label: &Label| {
        let after = [in_element, on_next_line, in_same_clause].iter().find_map(|scan| scan(text, label.at.end));
        let at = after.or_else(|| before_label(text, label.at.start))?;
        Some(Span { at, kind: label.kind.name(), sure: false })
    };
    let passwords = labels.iter().filter(|label| label.kind == Kind::Password);
    passwords.filter(|label| value_after_label(text, label).is_none()).filter_map(near).collect()
}

/// A key that starts a line, under a line that ends with what it is. A provider's page pastes like that.
pub fn under_label(text: &str, labels: &[Label]) -> Vec<Span> {
    let (mut spans, mut above) = (Vec::<Span>::new(), &text[..0]);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("```")) {
        let at = value_at(text, offset(text, line.trim_start_matches(['>', '*', '-', '•', ' '])));
        // A page with two labels over two values pastes as four lines, so one key may follow another.
        let follows_key =
            spans.last().is_some_and(|last| above.len() <= last.at.len() + 2 && last.at.start >= offset(text, above));
        let is_commit = at.len() == 40 && above.to_lowercase().contains("commit");
        if is_key_like(&text[at.clone()]) && !is_commit && (follows_key || names_a_key(text, above, labels)) {
            spans.push(Span { at, kind: Kind::Key.name(), sure: true });
        }
        above = line;
    }
    spans
}

/// Whether a line ends with a label, or has one before a remark in brackets, a last word or a colon.
fn names_a_key(text: &str, line: &str, labels: &[Label]) -> bool {
    let (start, end) = (offset(text, line), offset(text, line) + line.len());
    let own = labels[labels.partition_point(|label| label.at.start < start)..].iter().take_while(|it| it.at.end <= end);
    let is_last = |label: &Label| {
        let rest = text[label.at.end..end].trim_matches([' ', '*', '`', '"']);
        let announces = rest.ends_with([':', '：']) || rest.starts_with(['(', '（']) || starts_with_purpose(rest);
        rest.is_empty() || is_listed("= . value is key", rest) || announces && rest.chars().count() <= NEARBY
    };
    let mut words = line.rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let ends_with_key = words.next().is_some_and(|word| is_listed("key keys", word))
        && words.next().is_none_or(|word| !is_listed("public cache primary foreign idempotency sort partition", word));
    ends_with_key || own.filter(|label| matches!(label.kind, Kind::Key | Kind::Password)).any(is_last)
}

/// A test runner prints `PASS` after dashes or before a test's name. Anywhere else it may label a password.
fn is_test_verdict(text: &str, label: &Label) -> bool {
    if &text[label.at.clone()] != "PASS" || text[label.at.end..].starts_with('=') {
        return false;
    }
    let after = &text[label.at.end..text.floor_char_boundary(label.at.end + 2 * NEARBY)];
    let mut words = after.lines().next().unwrap_or_default().trim_start_matches(':').split_whitespace();
    let names_a_test = words.next().is_some_and(|name| name.to_lowercase().contains("test"));
    let has_duration = words.next().is_some_and(|time| time.starts_with('(') && time.ends_with("s)"));
    let before = &text[text.ceil_char_boundary(label.at.start.saturating_sub(NEARBY))..label.at.start];
    // In a list of settings the line above has a label too, as in `HOST: …`.
    let mut lines = before.rsplit('\n');
    let starts_line = !lines.next().unwrap_or_default().contains(char::is_alphabetic);
    let is_setting = |line: &str| line.contains([':', '：']) && !line.contains("PASS") && !line.contains("FAIL");
    names_a_test || has_duration || before.ends_with("--- ") || starts_line && !lines.next().is_some_and(is_setting)
}

pub fn is_pin(value: &str) -> bool {
    (4..=8).contains(&value.len()) && value.chars().all(|c| c.is_ascii_digit())
}

/// Whether the words say what a password is for, or whose it is.
pub fn starts_with_purpose(words: &str) -> bool {
    const PURPOSES: &str =
        "for of on in at от для к на в у від für vom von zum pour de du del para da do per di voor dla";
    words.char_indices().take(8).find(|&(_, c)| c == ' ').is_some_and(|(end, _)| is_listed(PURPOSES, &words[..end]))
}

fn value_after_label(text: &str, label: &Label) -> Option<Span> {
    const SIGNS: [&str; 8] = [":=", "=>", "=", ":", "：", "—", "–", "- "];
    const VERBS: [&str; 14] =
        ["is ", "was ", "to ", "это ", "ist ", "lautet ", "est ", "es ", "是", "为", "為", "改成", "改为", "は"];
    let after = text[label.at.end..].trim_start_matches(['"', '\'', '*', '`']);
    // Up to a few words may say what the password is for.
    let purpose = after.starts_with(" (") || after.strip_prefix(' ').is_some_and(starts_with_purpose);
    let starts = after.char_indices().take(if purpose { 48 } else { 3 }).take_while(|&(_, c)| c != '\n');
    let joined = starts.map(|(at, _)| after.split_at(at)).find_map(|(gap, rest)| {
        let by_sign = SIGNS.iter().find_map(|sign| rest.strip_prefix(sign)).map(|rest| (rest, true));
        let verbs = VERBS.iter().filter(|verb| gap.ends_with(' ') || !verb.ends_with(' '));
        let by_verb = || verbs.clone().find_map(|verb| rest.strip_prefix(verb)).map(|rest| (rest, false));
        by_sign.or_else(by_verb).filter(|_| purpose || gap.trim().is_empty())
    });
    let (rest, by_sign) = joined.or_else(|| Some((after.strip_prefix(' ')?, false)))?;
    let rest = rest.trim_start_matches([' ', '\t', '*', ':', '：']);
    let account = matches!(label.kind, Kind::Account | Kind::Ambiguous).then(|| after_name(rest)).flatten();
    let rest = account.unwrap_or(rest);
    let at = value_at(text, text.len() - rest.len());
    let value = &text[at.clone()];
    if is_placeholder(value) || value.contains("://") || value.starts_with(['/', '~', '=', '-']) && !looks_random(value)
    {
        return None;
    }
    let quoted = at.start > text.len() - rest.len();
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_code = !quoted && ((value.contains(['(', '[']) || value.contains("::")) && !has_digit || is_call(value));
    let length = value.chars().count();
    let mixed = is_mixed(value);
    let ends_line =
        text[at.end..].trim_start_matches([' ', '.', '。']).chars().next().is_none_or(|c| "\r\n".contains(c));
    let (sure, possible) = match label.kind {
        Kind::Password if joined.is_some() => {
            let stated = quoted || has_digit || by_sign && ends_line || text[..at.start].ends_with('=');
            (mixed, length >= 4 && (stated || ends_line && value.matches('-').count() >= 2))
        }
        // SQL says `PASSWORD 'word'`.
        Kind::Password => (false, mixed || length >= 4 && rest.starts_with('\'') && quoted && !value.contains(' ')),
        Kind::Ambiguous => {
            let is_verb = text[label.at.clone()].eq_ignore_ascii_case("pass");
            let is_word = text[..label.at.start].chars().next_back().is_none_or(char::is_whitespace);
            (
                false,
                (joined.is_some() || ends_line && is_word && !is_verb)
                    && !purpose
                    && looks_like_password(value)
                    && !is_name_in_code(value),
            )
        }
        Kind::Account => (false, account.is_some() && !purpose && looks_like_password(value)),
        Kind::Pin => (false, joined.is_some() && is_pin(value)),
        Kind::Key => (joined.is_some() && looks_random(value), looks_random(value) || by_sign && mixed && length >= 12),
    };
    let bearer = text[label.at.clone()].eq_ignore_ascii_case("bearer");
    (!is_code && (sure || possible)).then_some(Span { at, kind: label.kind.name(), sure: sure || bearer && possible })
}

/// What follows a user's name and a colon or a slash.
fn after_name(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-@".contains(c));
    let password = [" / ", "/", ":"].iter().find_map(|mark| rest.strip_prefix(mark));
    password.filter(|_| rest.len() < text.len())
}

/// "… is my password"
fn before_label(text: &str, label_start: usize) -> Option<Range<usize>> {
    const LINKS: [&str; 13] = [
        " is my ",
        " is our ",
        " is the ",
        " as my ",
        " as our ",
        " as the ",
        " as a ",
        " это ",
        " как ",
        " в качестве ",
        "作为",
        "是",
        "当",
    ];
    let near = &text[text.ceil_char_boundary(label_start.saturating_sub(2 * NEARBY))..label_start];
    let (link, end) = LINKS.iter().filter_map(|link| Some((link, near.rfind(link)?))).max_by_key(|(_, end)| *end)?;
    let owner = &near[end + link.len()..];
    let is_near = owner.split(' ').count() <= 2 && owner.chars().count() <= 20 && !owner.contains(['\n', '，', '。']);
    let is_gap = |c: char| c.is_whitespace() || c >= '\u{2e80}';
    let word = near[..end].trim_end_matches([' ', '—', '–']).rsplit(is_gap).next()?;
    Some(value_at(text, offset(text, word))).filter(|at| is_near && looks_like_password(&text[at.clone()]))
}

/// `<password>…</password>`, or the next cell of an HTML table.
fn in_element(text: &str, label_end: usize) -> Option<Range<usize>> {
    let near = &text[label_end..text.floor_char_boundary(label_end + 4 * NEARBY)];
    let next_cell =
        || ["</td>", "</th>"].iter().find_map(|end| near.strip_prefix(end)?.trim_start().strip_prefix("<td>"));
    let inside = near.strip_prefix('>').or_else(next_cell)?;
    let value = &inside[..inside.find(|c: char| c == '<' || c.is_whitespace())?];
    let start = offset(text, value);
    (inside[value.len()..].starts_with("</") && !is_description(value)).then(|| start..start + value.len())
}

/// A label that ends its line, over a value that has a line or a code block to itself.
fn on_next_line(text: &str, label_end: usize) -> Option<Range<usize>> {
    let mut lines = text[label_end..text.floor_char_boundary(label_end + 4 * NEARBY)].lines();
    let rest = lines.next()?.trim_end_matches([' ', '*']);
    let line = lines.map(str::trim).find(|line| !line.is_empty() && !line.starts_with("```"))?;
    let at = value_at(text, offset(text, line));
    let announced = rest.is_empty() || rest.ends_with([':', '：']);
    (announced && !line.contains(' ') && looks_like_password(&text[at.clone()])).then_some(at)
}

/// "The password that they gave me was …", in any language: the first thing after the label that looks like one.
fn in_same_clause(text: &str, label_end: usize) -> Option<Range<usize>> {
    const COMPOUNDS: &str =
        "check field form hash hashing input length manager policy prompt reset rules strength validation";
    const NAMING: &str = "user account host server commit branch ticket version using with юзера пользователя сервера";
    let is_gap = |c: char| c.is_whitespace() || "\"'`«»“”„".contains(c) || c >= '\u{2e80}';
    let rest = &text[label_end..];
    let near = &rest[..rest.char_indices().nth(NEARBY).map_or(rest.len(), |(at, _)| at)];
    let clause = near.split(['\n', '。', '|', '？']).next()?.split(". ").next()?.split("? ").next()?;
    let words = clause.split(is_gap).filter(|word| !word.is_empty());
    // `password_hash` is a name, but Chinese and Japanese put nothing between words.
    let is_apart = clause.starts_with(|c: char| is_gap(c) || ",:".contains(c)) || text[..label_end].ends_with(is_gap);
    if !is_apart || is_listed(COMPOUNDS, words.clone().next()?) {
        return None;
    }
    let names_its_owner = |before: &str| starts_with_purpose(&format!("{before} "));
    let mut pairs = [""].into_iter().chain(words.clone()).zip(words);
    pairs.find_map(|(before, word)| {
        let at = value_at(text, offset(text, word));
        let ends_clause = !text[at.end..].starts_with(' ');
        // "The password for web01x is …" names a host, but "пароль от сервера …" ends with the password.
        let is_name = names_its_owner(before) || is_listed(NAMING, before) && (before.is_ascii() || !ends_clause);
        (!is_name && looks_like_password(&text[at.clone()])).then_some(at)
    })
}
