//! Credentials that their own shape gives away: issued tokens, private keys, and passwords in addresses.

use super::Span;
use super::values::{is_placeholder, looks_random, value_at};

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

pub fn issued_tokens(text: &str) -> Vec<Span> {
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

pub fn private_keys(text: &str) -> Vec<Span> {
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

pub fn url_passwords(text: &str) -> Vec<Span> {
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
