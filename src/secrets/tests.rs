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
        ("login: bob / tulip2024", "login: bob / [redacted]"),
        ("credentials: bob:tulip2024", "credentials: bob:[redacted]"),
        ("login: bob1987", "login: bob1987"),
        ("use tulip2024 as the password", "use [redacted] as the password"),
        ("tulip2024 — это пароль", "[redacted] — это пароль"),
        ("用tulip2024作为密码", "用[redacted]作为密码"),
        ("net user bob tulip2024 /add", "net user bob [redacted] /add"),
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
    fn any_text_can_be_scanned(text in "(password|token|密码|ключ| for |://|@|<private>|-----BEGIN |PRIVATE KEY-----|curl -u|mysql -p|echo | --pass|[ :=\"«»'\n|,İ-]|[a-z0-9é]{1,14}){0,14}") {
        proptest::prop_assert!(find(&text).iter().all(|finding| finding.line <= text.lines().count()));
        proptest::prop_assert!(!Removed::default().redact(&text).contains("<private>"));
    }
}

/// Each form with each value in place of `{}`.
#[track_caller]
fn assert_redacted(values: &[&str], forms: &[&str]) {
    let cases = forms.iter().flat_map(|form| values.iter().map(move |value| (form, form.replace("{}", value))));
    let cases = cases.flat_map(|(form, text)| [((*form).to_owned(), text.clone()), (crlf(form), crlf(&text))]);
    let wrong: Vec<_> = cases
        .map(|(form, text)| (redact(&text), form))
        .filter(|(got, form)| *got != form.replace("{}", REDACTED))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn crlf(text: &str) -> String {
    text.replace('\n', "\r\n")
}

const PASSWORDS: [&str; 4] = ["Made-up-47x", "tulip2024", "S3cr3t!pw", "Tr0ub4dor&3"];

#[test]
fn passwords_go_from_rows_and_columns() {
    let bordered = [
        "| password | {} |",
        "| Key | Value |\n|---|---|\n| user | admin |\n| **DB password** | `{}` |\n| host | db01.lan |",
        "| Host | User | Password | Note |\n|:--|---|---|---|\n| web01a | root | {} | old |\n| db | app | {} | |\n\nDone",
        "> | Сервис | Пароль от базы |\n> |---|---|\n> | почта | {} |",
        "服务 | 密码\n---|---\n邮箱 | {}",
        "+------+----------+\n| user | password |\n+------+----------+\n| anna | {} |\n+------+----------+",
        "| password | {} |\n| user | admin |",
    ];
    assert_redacted(&PASSWORDS, &bordered);
    assert_redacted(&["sunflower", "84121907"], &bordered);
    let plain = [
        "user,password,host\nanna,{},web01a\nboris,{},web02a",
        "login\tPasswort\nanna\t{}",
        "USER    PASSWORD     HOST\nanna    {}    web01a",
        "| | staging | live |\n|---|---|---|\n| password | {} | {} |",
    ];
    assert_redacted(&PASSWORDS, &plain);
}

#[test]
fn passwords_go_from_command_lines() {
    let forms = [
        "mysql -u root -p{} shop",
        "run `/usr/bin/mysqldump -uroot -p'{}' shop` now",
        "curl -s -u admin:{} localhost",
        "curl https://example.org \\\n  --user \"admin:{}\"",
        "curl -su admin:{} localhost",
        "sshpass -p {} ssh -p 2222 host",
        "docker login -u anna -p {} registry.example.org",
        "redis-cli -h cache -a {} ping",
        "sqlcmd.exe -S db -U sa -P \"{}\"",
        "smbclient //nas/share -U anna%{}",
        "openssl pkcs12 -export -passout pass:{}",
        "tool --db-password {} --verbose",
        "CREATE USER app IDENTIFIED BY '{}';",
        "ALTER ROLE app WITH PASSWORD '{}';",
        "ConvertTo-SecureString \"{}\" -AsPlainText",
        "echo 'anna:{}' | sudo chpasswd",
        "echo {} | sudo -S reboot",
        "htpasswd -bc .htpasswd anna {}",
    ];
    assert_redacted(&PASSWORDS, &forms);
    assert_redacted(&["sunflower"], &forms);
    assert_redacted(&PASSWORDS, &["anytool -u anna -p {} sync", "net use Z: x /user:anna {}", "sqlplus scott/{}@orcl"]);
}

#[test]
fn passwords_go_from_sentences_in_many_languages() {
    let forms = [
        "пароль от базы {}",
        "ПАРОЛЬ ОТ СЕРВЕРА {}, не теряй",
        "Passwort: {}",
        "Das Datenbankpasswort für den Server lautet {}.",
        "le mot de passe : {}",
        "La Contraseña del servidor es {} y no cambia",
        "Hasło do bazy to {}",
        "パスワード: {}",
        "パスワードは{}です",
        "비밀번호는 {}입니다",
        "数据库密码我改成了{}，记住",
        "the password that they gave me was {} I think",
        "the password for web01a is {}",
        "Password (staging): {}",
        "Here is the password:\n\n```\n{}\n```",
        "<password>{}</password>",
        "user: anna, pass: {}",
        "<tr><td>Password</td><td>{}</td></tr>",
        "{} is my wifi password",
        "密码{}",
        "pwd {}",
    ];
    assert_redacted(&PASSWORDS, &forms);
    assert_eq!(redact("The card's PIN is 4821."), "The card's PIN is [redacted].");
}

#[test]
fn prose_commands_and_tables_without_a_password_stay_whole() {
    for text in [
        "| Field | Type | Notes |\n|---|---|---|\n| password | varchar(255) | hashed with argon2id |\n| email | text | |",
        "| Feature | State |\n|---|---|\n| Password reset | shipped |\n| Search | planned |",
        "| Test | Pass |\n|---|---|\n| login | failed |",
        "| password | user | host |\n|---|---|---|",
        "Check the name, password, address\nThen save, restart, verify",
        "mkdir -p build2024x && cargo test -p shop_v2",
        "docker run --name mysql -p3306:3306 -u 1000:1000 mysql",
        "mysql -u root -p shop, and mysql -p$DB_PASSWORD",
        "curl -u \"$USER:$TOKEN\" localhost",
        "Use the --password flag, or pass --token instead.",
        "Each row is identified by `user_id`.",
        "The password is hashed with SHA256 and stored as Base64, see auth_v2.rs or SHOP-142.",
        "The password must be a 12-character string. Fix the password reset in LoginForm2.",
        "Reset the password for anna1990 on web-01",
        "First pass: parse. The tests pass on Python3.12, so pin numpy to 1.26.",
        "Пароль хранится в KeePassXC, а парольная политика описана в docs/auth2.md.",
        "Das Passwort ist abgelaufen. パスワードを忘れました。",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_removed_value_is_known_again_without_being_stored() {
    let mut removed = Removed::default();
    let prompt = "password: p@ss-w0rd\nПароль: барсук\n<private>Account 40817810, ask Marguerite</private> postgres://a:postgres@db";
    removed.redact(prompt);
    let stored = serde_json::to_string(&removed).unwrap();
    assert!(["w0rd", "барсук", "40817810", "Marguerite"].iter().all(|value| !stored.contains(value)));
    let mut removed: Removed = serde_json::from_str(&stored).unwrap();
    assert_eq!(
        removed.redact(
            "Tried xp@ss-w0rd, p%40ss%2Dw0rd and «барсук» for Marguerite's 40817810. Барсуки и барсуки use postgres."
        ),
        "Tried x[redacted], [redacted] and «[redacted]» for [redacted]'s [redacted]. Барсуки и барсуки use postgres."
    );
    assert_eq!(
        removed.redact("Use tulip2024; that password is tulip2024"),
        "Use [redacted]; that password is [redacted]"
    );
}

#[test]
fn a_doubtful_word_is_not_taken_out_of_the_rest_of_the_session() {
    let mut removed = Removed::default();
    assert_eq!(
        removed.redact("password: forgotten\npassword: readFromVault"),
        "password: [redacted]\npassword: [redacted]"
    );
    let later = "I have forgotten why readFromVault fails.";
    assert_eq!(removed.redact(later), later);
    removed.redact("DB_PASSWORD=sunflower");
    assert_eq!(removed.redact("Try sunflower, or PW=forgotten."), "Try [redacted], or PW=[redacted].");
}

#[test]
fn a_key_goes_from_the_line_under_its_label() {
    let forms = [
        "Secret Access Key\n{}",
        "Access key ID and its secret\n\n{}\nWhy is it refused?",
        "**Client secret** (shown once)\n```\n{}\n```",
        "Вот токен для бота:\n`{}`",
        "AppSecret\n{}",
        "Live key\n{}",
        "API Keys\n- {} please put it in .env",
        "Access Key ID\nSecret Access Key\n{}\n{}",
    ];
    let keys = [
        token("q~") + ".A1b",
        "q7Lm2Vx9-TzR4bN8cW_1yK5hD3f".into(),
        token(""),
        token("x/+"),
        "5f1c9a7e3b2d4680".repeat(2),
        "5f1c9a7e-3b2d-4680-9a7e-3b2d46805f1c".into(),
    ];
    assert_redacted(&keys.each_ref().map(String::as_str), &forms);
    assert_eq!(mask(&format!("API token\n{}", keys[0])), "API token\n[redacted]");
}

#[test]
fn types_tests_and_paths_with_an_at_sign_are_no_credentials() {
    for text in [
        "PASS: case12b\nPASS parser2x",
        "  ok, pass: TestLoginRetries3",
        "password varchar2(64) not null, token_key NVARCHAR(128)",
        "password: Option<String>\npassword: SecretStr",
        "https://example.org:8443/pkg@1.2.3 and file://C:/Users/a@b/x",
        "api-1  | --- PASS: Resume2E2 (1s)\nok PASS: TestE2ECrane2",
        "git+ssh://git@example.org:firm/shop.git@v1.2",
        "user_password TIMESTAMP(6)\npassword: z.string().min(8)\npassword = models.CharField(max_length=128)",
        "The failing test for the token:\nshouldRefreshWhenExpired401",
        "The commit that rotated the token:\n3f786850e387550fdab836ed7e6dc881de23001b",
        "Cache key\n3f786850e387550fdab836ed7e6dc881",
    ] {
        assert_eq!(redact(text), text);
    }
    assert_redacted(&["tulip2024"], &["USER: anna\nPASS: {}", "SSID: Home\nPASS: {}"]);
}

#[test]
fn a_password_in_an_address_may_hold_any_slash_or_at_sign() {
    assert_redacted(&["12/Made0up", "Made0up/", "Ma@de/0up", "/Made0up"], &["postgres://app:{}@db.example.org/shop"]);
    assert_redacted(&[&token("")], &["https://example.org/a?Expires=9\\u0026Signature={}"]);
}
