//! Credentials in addresses: a password before the host, a signature in the query, and a webhook's secret path.

use super::Span;
use super::values::{is_listed, is_placeholder, looks_random, value_at};
use crate::text::offset;

/// In bytes. A password is looked for no further from its scheme.
const LONGEST_LOGIN: usize = 512;

/// The same for a signature from its name.
const LONGEST_SIGNATURE: usize = 4096;

fn ends_address(letter: char) -> bool {
    letter.is_whitespace() || "\"`<>".contains(letter) || letter >= '\u{2e80}'
}

pub fn passwords(text: &str) -> Vec<Span> {
    let password_after = |(at, mark): (usize, &str)| {
        let scheme = text[..at].rsplit(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let rest = &text[at + mark.len()..text.floor_char_boundary(at + LONGEST_LOGIN)];
        let (user, password) = login(scheme, rest.split(ends_address).next()?.split(mark).next()?)?;
        let (start, sure) = (offset(text, password), password != user && !is_listed("pass pwd secret token", password));
        (!is_placeholder(password)).then(|| Span {
            at: start..start + password.len(),
            kind: "password in an address",
            sure,
        })
    };
    text.match_indices("://").filter_map(password_after).collect()
}

/// `address` is what follows the scheme. People paste a password as it is, so it may hold a slash or an `@`.
fn login<'a>(scheme: &str, address: &'a str) -> Option<(&'a str, &'a str)> {
    let (user, rest) = address.split_once(':').filter(|(user, _)| !user.contains(['/', '[']))?;
    let before_slash = rest.split('/').next()?;
    // In these an `@` after a slash is a version's or an account's. A database's address has none but the login's.
    let has_paths = is_listed("http https ssh git file ws wss ftp s3 gs oci docker", scheme);
    if !has_paths {
        return Some((user, rest.split('?').next()?.rsplit_once('@').or_else(|| rest.split_once('@'))?.0));
    }
    if let Some((password, _)) = before_slash.rsplit_once('@') {
        return Some((user, password));
    }
    let is_port = !before_slash.is_empty() && before_slash.bytes().all(|byte| byte.is_ascii_digit());
    // With an `@` before the colon, as in `git@host:firm/shop.git@v1`, the login is over.
    let is_path = is_port || is_listed("port", before_slash) || user.contains('@') || scheme == "file";
    let (password, _) = rest.split_once('@')?;
    (!is_path && !password.ends_with('/')).then_some((user, password))
}

pub fn signatures(text: &str) -> Vec<Span> {
    const NAMES: &str = "signature sig sign hmac token key apikey secret credential auth jwt";
    let value_after = |(at, _): (usize, &str)| {
        let before = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = &text[before.len()..at];
        // JSON writes an ampersand as an escape.
        let is_parameter = before.ends_with(['?', '&']) || before.ends_with("&amp;") || name.starts_with("u0026");
        let last_word = name.trim_start_matches("u0026").rsplit(['_', '-']).next().filter(|_| is_parameter)?;
        let value =
            is_listed(NAMES, last_word).then(|| &text[at + 1..text.floor_char_boundary(at + LONGEST_SIGNATURE)])?;
        let value = value.split(|c| ends_address(c) || "&#')\\?".contains(c)).next()?.trim_end_matches(['.', ',', ';']);
        (value.len() >= 16 && looks_random(value)).then(|| Span {
            at: at + 1..at + 1 + value.len(),
            kind: "signed address",
            sure: true,
        })
    };
    text.match_indices('=').filter_map(value_after).collect()
}

pub fn webhooks(text: &str) -> Vec<Span> {
    const STARTS: [&str; 5] = [
        "hooks.slack.com/services/",
        "hooks.slack.com/triggers/",
        "discord.com/api/webhooks/",
        "webhook.office.com/webhookb2/",
        "open.feishu.cn/open-apis/bot/v2/hook/",
    ];
    let paths =
        STARTS.iter().flat_map(|start| text.match_indices(start).map(|(at, _)| value_at(text, at + start.len())));
    paths
        .filter(|at| looks_random(&text[at.clone()]))
        .map(|at| Span { at, kind: "webhook address", sure: true })
        .collect()
}
