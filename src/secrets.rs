//! Finds credentials in text, and takes them out.
//!
//! This runs on every prompt, where compiling a set of regular expressions would cost more than the scan.

use std::ops::Range;

const REDACTED: &str = "[redacted]";

/// Where a credential is. Its value is never kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Counted from 1.
    pub line: usize,
    pub kind: &'static str,
}

struct Span {
    at: Range<usize>,
    kind: &'static str,
    /// False for what may be an ordinary word: worth hiding from a capture, not worth an alarm.
    sure: bool,
}

/// The credentials in a text, in order.
pub fn find(text: &str) -> Vec<Finding> {
    let (mut line, mut counted) = (1, 0);
    let sure = credentials(text).into_iter().filter(|span| span.sure);
    sure.map(|span| {
        line += text[counted..span.at.start].matches('\n').count();
        counted = span.at.start;
        Finding { line, kind: span.kind }
    })
    .collect()
}

/// The text without its `<private>` spans and without anything that may be a credential.
pub fn redact(text: &str) -> String {
    hide(text, |_| true)
}

/// The text without its `<private>` spans and without what [`find`] reports.
pub fn mask(text: &str) -> String {
    hide(text, |span| span.sure)
}

fn hide(text: &str, hidden: impl Fn(&Span) -> bool) -> String {
    let mut text = without_private(text);
    let mut clean = String::new();
    let mut copied = 0;
    for span in credentials(&text).into_iter().filter(hidden) {
        clean.extend([&text[copied..span.at.start], REDACTED]);
        copied = span.at.end;
    }
    text.replace_range(..copied, &clean);
    text
}

/// Spans nest, and one that is never closed runs to the end.
fn without_private(text: &str) -> String {
    const OPEN: &str = "<private>";
    const CLOSE: &str = "</private>";
    let mut public = String::with_capacity(text.len());
    let (mut copied, mut depth) = (0, 0);
    for (at, _) in text.match_indices('<') {
        let only_named = text[..at].ends_with('`') && text[at..].starts_with("<private>`");
        if starts_with_any_case(&text[at..], OPEN) && !only_named {
            if depth == 0 {
                public.extend([&text[copied..at], "[private]"]);
            }
            depth += 1;
        } else if depth > 0 && starts_with_any_case(&text[at..], CLOSE) {
            depth -= 1;
            copied = at + CLOSE.len();
        }
    }
    if depth == 0 {
        public.push_str(&text[copied..]);
    }
    public
}

fn starts_with_any_case(text: &str, start: &str) -> bool {
    text.as_bytes().get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

/// Sorted, and none overlaps another.
fn credentials(text: &str) -> Vec<Span> {
    let mut spans = [issued_tokens, private_keys, url_passwords, labelled_values]
        .map(|scan| scan(text))
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    spans.sort_by_key(|span| (span.at.start, !span.sure));
    spans.dedup_by(|next, kept| {
        let overlaps = next.at.start < kept.at.end;
        if overlaps {
            kept.at.end = kept.at.end.max(next.at.end);
            kept.sure |= next.sure;
        }
        overlaps
    });
    spans
}

/// A token's prefixes, the least length of what follows, and its name.
const ISSUED: &[(&[&str], usize, &str)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 20, "GitHub token"),
    (&["glpat-", "glrt-", "gldt-"], 20, "GitLab token"),
    (&["sk-ant-"], 20, "Anthropic key"),
    (&["sk-proj-", "sk-svcacct-", "sk-or-"], 20, "API key"),
    (&["sk_live_", "sk_test_", "rk_live_", "whsec_"], 16, "Stripe key"),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xapp-"], 16, "Slack token"),
    (&["AKIA", "ASIA"], 16, "AWS access key"),
    (&["AIza", "GOCSPX-", "ya29."], 24, "Google key"),
    (&["AGE-SECRET-KEY-"], 40, "private key"),
    (&["dop_v1_", "dckr_pat_", "shpat_", "tskey-", "hvs.", "pypi-AgE"], 24, "access token"),
];

/// Prefixes that ordinary names have too, so what follows must look random.
const AMBIGUOUS: &[(&[&str], usize, &str)] = &[
    (&["sk-", "gsk_", "xai-", "SG."], 20, "API key"),
    (&["hf_", "npm_", "y0_", "AQVN", "ntn_", "secret_"], 30, "access token"),
    (&["LTAI", "AKID"], 16, "cloud access key"),
    (&["eyJ"], 40, "JSON web token"),
];

fn issued_tokens(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let mut spans = Vec::new();
    let mut end = 0;
    while let Some(skipped) = bytes[end..].iter().position(u8::is_ascii_alphanumeric) {
        let start = end + skipped;
        let run = bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
        end = start + run.count();
        let word = text[start..end].trim_end_matches('.');
        if word.len() < 20 {
            continue;
        }
        let bot_number =
            text[..start].strip_suffix(':').is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()));
        // A token may be glued to a name, or follow a `\n` in a quoted string.
        let inner = word.match_indices(['_', '-', '.']).map(|(at, _)| at + 1).take(8);
        let escaped = text[..start].ends_with('\\').then_some(1);
        let issued = [0].into_iter().chain(escaped).chain(inner).find_map(|at| Some((at, issuer(&word[at..])?)));
        let bot = (bot_number && word.starts_with("AA") && word.len() >= 33).then_some((0, "Telegram bot token"));
        if let Some((at, kind)) = issued.or(bot) {
            let sure = !word.to_ascii_lowercase().contains("xxxxxxxx");
            spans.push(Span { at: start + at..start + word.len(), kind, sure });
        }
    }
    for hook in ["hooks.slack.com/services/", "discord.com/api/webhooks/"] {
        for (at, _) in text.match_indices(hook) {
            let value = value_at(text, at + hook.len());
            if looks_random(&text[value.clone()]) {
                spans.push(Span { at: value, kind: "webhook address", sure: true });
            }
        }
    }
    spans
}

fn issuer(word: &str) -> Option<&'static str> {
    let listed = |table: &[(&[&str], usize, &'static str)]| {
        table.iter().find_map(|&(prefixes, least, kind)| {
            let tail = prefixes.iter().find_map(|prefix| word.strip_prefix(prefix))?;
            let fits = kind != "AWS access key"
                || tail.bytes().take(least).all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
            (tail.len() >= least && fits).then_some(kind)
        })
    };
    listed(ISSUED).or_else(|| listed(AMBIGUOUS).filter(|_| looks_random(word)))
}

/// Whether a long unbroken stretch mixes digits with letters, or keeps changing case.
fn looks_random(value: &str) -> bool {
    value.split(['-', '_', '.', '/', ' ']).filter(|part| part.len() >= 12 && part.is_ascii()).any(|part| {
        let bytes = part.as_bytes();
        let humps = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        bytes.iter().any(u8::is_ascii_digit) && bytes.iter().any(u8::is_ascii_alphabetic)
            || humps.count() * 6 > part.len()
    })
}

fn private_keys(text: &str) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for (start, begin) in text.match_indices("-----BEGIN ") {
        let rest = &text[start + begin.len()..];
        let Some((label, body)) = rest.split_once("-----") else { continue };
        if label.contains("PRIVATE KEY")
            && !label.contains('\n')
            && spans.last().is_none_or(|last| last.at.end <= start)
        {
            // A key that was cut short has no last line, and ends with its paragraph.
            let footer = format!("-----END {label}-----");
            let blank = || ["\n\n", "\n\r\n"].iter().filter_map(|blank| body.find(blank)).min();
            let length = body.find(&footer).map(|at| at + footer.len()).or_else(blank).unwrap_or(body.len());
            let sure = body[..length]
                .split_whitespace()
                .any(|line| line.len() >= 16 && !line.contains("-----") || looks_random(line));
            spans.push(Span { at: start..text.len() - body.len() + length, kind: "private key", sure });
        }
    }
    spans
}

fn url_passwords(text: &str) -> Vec<Span> {
    let passwords = text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || "/\"`<>".contains(c)).next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        let start = start + user.len() + 1;
        let sure = password != user
            && !["pass", "pwd", "secret", "token"].iter().any(|word| password.eq_ignore_ascii_case(word));
        (!is_placeholder(password)).then(|| Span {
            at: start..start + password.len(),
            kind: "password in an address",
            sure,
        })
    });
    passwords.collect()
}

const PASSWORD_LABELS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "_pass",
    "_pwd",
    "pwd=",
    "пароль",
    "Пароль",
    "ПАРОЛЬ",
    "паролем",
    "密码",
    "口令",
];
const KEY_LABELS: &[&str] = &[
    "secret",
    "token",
    "apikey",
    "api key",
    "api-key",
    "_key",
    "accesskey",
    "access key",
    "secretkey",
    "secret key",
    "accountkey",
    "bearer",
    "authorization: basic",
    "токен",
    "Токен",
    "ключ",
    "Ключ",
    "密钥",
    "秘钥",
    "令牌",
];

/// Values that only their label gives away, as in `DB_PASSWORD=…` or "the token is …".
fn labelled_values(text: &str) -> Vec<Span> {
    let lower = text.to_ascii_lowercase();
    let mut spans = Vec::new();
    for (labels, kind) in [(PASSWORD_LABELS, "password"), (KEY_LABELS, "secret key")] {
        for label in labels.iter().filter(|label| lower.contains(**label)) {
            let mut scanned = 0;
            for (at, _) in lower.match_indices(label) {
                let end = at + label.trim_end_matches('=').len();
                let whole_word = !label.is_ascii() || !lower[end..].starts_with(|c: char| c.is_ascii_alphanumeric());
                if at >= scanned && whole_word {
                    let span = value_after_label(text, end, kind);
                    scanned = span.as_ref().map_or(scanned, |span| span.at.end);
                    spans.extend(span);
                }
            }
        }
    }
    spans
}

fn value_after_label(text: &str, label_end: usize, kind: &'static str) -> Option<Span> {
    const SIGNS: [&str; 8] = [":=", "=>", "=", ":", "：", "—", "–", "- "];
    const VERBS: [&str; 8] = ["is ", "was ", "to ", "это ", "是", "为", "改成", "改为"];
    let after = text[label_end..].trim_start_matches(['"', '\'', '*', '`']);
    // Up to a few words may say what the password is for.
    let purpose = [" for ", " of ", " on ", " от ", " для ", " к "].iter().any(|word| after.starts_with(word));
    let starts = after.char_indices().take(if purpose { 48 } else { 3 }).take_while(|&(_, c)| c != '\n');
    let joined = starts.map(|(at, _)| after.split_at(at)).find_map(|(gap, rest)| {
        let by_sign = SIGNS.iter().find_map(|sign| rest.strip_prefix(sign)).map(|rest| (rest, true));
        let verbs = VERBS.iter().filter(|verb| gap.ends_with(' ') || !verb.ends_with(' '));
        let by_verb = || verbs.clone().find_map(|verb| rest.strip_prefix(verb)).map(|rest| (rest, false));
        by_sign.or_else(by_verb).filter(|_| purpose || gap.trim().is_empty())
    });
    let (rest, by_sign) = joined.or_else(|| Some((after.strip_prefix(' ')?, false)))?;
    let rest = rest.trim_start_matches([' ', '\t', '*', ':', '：']);
    let at = value_at(text, text.len() - rest.len());
    let value = &text[at.clone()];
    if is_placeholder(value) || value.contains("://") || value.starts_with(['/', '~', '=', '-']) && !looks_random(value)
    {
        return None;
    }
    let quoted = at.start > text.len() - rest.len();
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_code = !quoted && (value.contains(['(', '[']) || value.contains("::")) && !has_digit;
    let has_symbol = value.contains(['!', '@', '#', '$', '%', '^', '&', '*', '+']);
    let length = value.chars().count();
    let mixed = length >= 6 && (has_digit || has_symbol) && value.contains(char::is_alphabetic) && !value.contains(' ');
    let ends_line =
        text[at.end..].trim_start_matches([' ', '.', '。']).chars().next().is_none_or(|c| "\r\n".contains(c));
    let (sure, possible) = match kind {
        "password" if joined.is_some() => {
            let stated = quoted || has_digit || by_sign && ends_line || text[..at.start].ends_with('=');
            (mixed, length >= 4 && (stated || ends_line && value.matches('-').count() >= 2))
        }
        "password" => (false, mixed),
        _ => (joined.is_some() && looks_random(value), looks_random(value) || by_sign && mixed && length >= 12),
    };
    let bearer = starts_with_any_case(text.get(label_end.saturating_sub(6)..).unwrap_or(""), "bearer");
    (!is_code && (sure || possible)).then_some(Span { at, kind, sure: sure || bearer && possible })
}

/// A quoted string's inside, or a word without the punctuation that follows it.
fn value_at(text: &str, start: usize) -> Range<usize> {
    const LONGEST: usize = 4096;
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    for (open, close) in [('"', '"'), ('\'', '\''), ('`', '`'), ('«', '»'), ('“', '”')] {
        let inside = rest.strip_prefix(open).and_then(|rest| rest.lines().next()?.split_once(close));
        if let Some((inside, _)) = inside {
            return start + open.len_utf8()..start + open.len_utf8() + inside.len();
        }
    }
    let ends_word = |c: char| c.is_whitespace() || "\"`".contains(c) || c >= '\u{2e80}';
    let word = rest.split(ends_word).next().unwrap_or("");
    start..start + word.trim_end_matches(['.', ',', ';', ':', ')', '\'', '*', '?']).len()
}

fn is_placeholder(value: &str) -> bool {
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
        || ["your", "process.env", "os.environ"].iter().any(|start| lower.starts_with(start))
}

#[cfg(test)]
mod tests;
