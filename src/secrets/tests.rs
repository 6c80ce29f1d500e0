use super::*;

/// Tokens are put together here so that no scanner mistakes this file for a leak.
fn token(prefix: &str) -> String {
    format!("{prefix}{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6kL9n")
}

#[test]
fn issued_tokens_are_found_wherever_they_stand() {
    for prefix in ["ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk-", "xoxb-", "AIza", "hf_", "eyJhbGci.eyJ"] {
        let token = token(prefix);
        for (before, after) in
            [("use ", "."), ("这是", "，别忘了"), ("X=\"", "\""), ("a\\n", ""), ("(", ")"), ("ci_", "")]
        {
            let text = format!("first\r\n{before}{token}{after}");
            assert_eq!(redact(&text), format!("first\r\n{before}[redacted]{after}"));
            assert_eq!(find(&text).iter().map(|finding| finding.line).collect::<Vec<_>>(), [2], "{text}");
        }
    }
    assert_eq!(find(&format!("{}IOSFODNN7QRSTUVW", "AKIA"))[0].kind, "AWS access key");
    assert_eq!(redact(&token("bot 123456789:AA")), "bot 123456789:[redacted]");
}

#[test]
fn labelled_values_go_and_their_labels_stay() {
    for (text, clean) in [
        ("DB_PASSWORD=hunter", "DB_PASSWORD=[redacted]"),
        ("my password is Tr0ub4dor&3, keep it", "my password is [redacted], keep it"),
        ("the password for the staging box is tulip2024.", "the password for the staging box is [redacted]."),
        (r#"{"password": "two words"}"#, r#"{"password": "[redacted]"}"#),
        ("**Password:** tulip2024", "**Password:** [redacted]"),
        ("Пароль от роутера: барсук77", "Пароль от роутера: [redacted]"),
        ("数据库密码是abc12345，别外传", "数据库密码是[redacted]，别外传"),
        ("mysql --password s3cr3tpw db", "mysql --password [redacted] db"),
        ("postgres://app:p@ss9@db.internal/shop", "postgres://app:[redacted]@db.internal/shop"),
        ("Authorization: Bearer 9f8e7d6c5b4a39281706", "Authorization: Bearer [redacted]"),
        ("aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzKEY", "aws_secret_access_key = [redacted]"),
    ] {
        assert_eq!(redact(text), clean);
    }
}

#[test]
fn a_private_key_goes_whole_even_when_cut_short() {
    let (begin, end) = (format!("-----BEGIN RSA {} KEY-----", "PRIVATE"), "-----END RSA PRIVATE KEY-----");
    let body = token("MIIE");
    assert_eq!(redact(&format!("a\n{begin}\n{body}\n\n{body}\n{end}\nb")), "a\n[redacted]\nb");
    assert_eq!(redact(&format!("{begin}\n{body}\n\nb")), "[redacted]\n\nb");
    assert_eq!(find(&format!("\n{begin}\n{body}")), [Finding { line: 2, kind: "private key" }]);
}

#[test]
fn private_spans_nest_and_an_open_one_runs_to_the_end() {
    assert_eq!(redact("a <private>b <PRIVATE>c</private>\nd</Private> e"), "a [private] e");
    assert_eq!(redact("a </private> b <private>c"), "a </private> b [private]");
}

#[test]
fn talk_about_credentials_is_left_alone() {
    for text in [
        "The password is stored in the keychain.",
        "password: ${DB_PASSWORD}",
        "let token = lexer.next_token();",
        "password = read_password()",
        "max_tokens: 4096, token = 12",
        "api_key: <your key>",
        "pip install sk-learn-compatible-estimators",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "ssh://git@example.org:2222/notes.git and http://localhost:8080/@me",
        "Включить синхронизацию; ключ лежит в сейфе. 密码是必填项。",
        "Wrap it in `<private>` tags.",
        "ASIA-PACIFIC-REGIONAL-OFFICE",
    ] {
        assert_eq!(redact(text), text);
        assert_eq!(find(text), []);
    }
}

#[test]
fn a_doubtful_value_is_hidden_from_captures_but_raises_no_alarm() {
    let text = "password: forgotten";
    assert_eq!((redact(text).as_str(), mask(text).as_str(), find(text)), ("password: [redacted]", text, vec![]));
}

proptest::proptest! {
    #![proptest_config(crate::seeded_cases(256))]

    #[test]
    fn any_text_can_be_scanned(text in "(password|token|密码|ключ| for |://|@|<private>|-----BEGIN |PRIVATE KEY-----|[ :=\"«»'\n]|[a-z0-9é]{1,14}){0,14}") {
        proptest::prop_assert!(find(&text).iter().all(|finding| finding.line <= text.lines().count()));
        proptest::prop_assert!(!redact(&text).contains("<private>"));
    }
}
