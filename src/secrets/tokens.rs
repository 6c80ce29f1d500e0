//! Tokens that their issuer's prefix gives away.

use super::Span;
use super::values::looks_random;

/// A token's prefixes, the least length of what follows, and its name.
const ISSUED: &[(&[&str], usize, &str)] = &[
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 20, "GitHub token"),
    (&["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "gloas-", "glagent-"], 20, "GitLab token"),
    (&["sk-ant-"], 20, "Anthropic key"),
    (
        &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-", "nvapi-", "tvly-", "lsv2_pt_", "lsv2_sk_", "pcsk_"],
        20,
        "API key",
    ),
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], 16, "Stripe key"),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xoxe-", "xoxc-", "xoxd-", "xapp-"], 16, "Slack token"),
    (&["AKIA", "ASIA"], 16, "AWS access key"),
    (&["AIza", "GOCSPX-", "ya29."], 24, "Google key"),
    (&["AGE-SECRET-KEY-"], 40, "private key"),
    (&["dop_v1_", "dckr_pat_", "shpat_", "tskey-", "hvs.", "pypi-AgE"], 24, "access token"),
    (
        &["doo_v1_", "dor_v1_", "shpss_", "shpca_", "shppa_", "hvb.", "lin_api_", "dp.pt.", "PMAK-", "ATATT3"],
        24,
        "access token",
    ),
    (
        &["sntrys_", "sntryu_", "glsa_", "glc_ey", "pscale_pw_", "pscale_tkn_", "sb_secret_", "xkeysib-"],
        24,
        "access token",
    ),
    (&["sq0atp-", "sq0csp-", "ops_ey", "fm2_l", "figd_", "NRAK-"], 22, "access token"),
];

/// Prefixes that ordinary names have too, so what follows must look random.
const AMBIGUOUS: &[(&[&str], usize, &str)] = &[
    (&["sk-", "gsk_", "xai-", "pplx-", "SG."], 20, "API key"),
    (
        &["hf_", "npm_", "y0_", "AQVN", "ntn_", "secret_", "sbp_", "r8_", "pul-", "rubygems_", "dapi"],
        30,
        "access token",
    ),
    (&["LTAI", "AKID"], 16, "cloud access key"),
    (&["eyJ"], 40, "JSON web token"),
];

pub fn issued(text: &str) -> Vec<Span> {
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
