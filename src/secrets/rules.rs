//! The ways in which a credential is known. Each row has a text that it must find, and a like one that all must leave.

use super::labels::{self, Label};
use super::{Span, addresses, commands, key_blocks, tables, tokens};

pub struct Rule {
    /// Takes the text, and the labels in it.
    pub scan: fn(&str, &[Label]) -> Vec<Span>,
    /// The secret stands between ‹ and ›.
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests hold each row to it"))]
    pub example: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests hold each row to it"))]
    pub counter_example: &'static str,
}

pub const RULES: [Rule; 11] = [
    Rule {
        scan: |text, _| tokens::issued(text),
        example: "export it as ‹sk-made0up1Key2For3This4Row›",
        counter_example: "pip install sk-learn-compatible-estimators",
    },
    Rule {
        scan: |text, _| key_blocks::from_first_line(text),
        example: "‹-----BEGIN MADE UP PRIVATE KEY-----\n\nbWFkZSB1cCBrZXkgYm9keTAx›\n\nWhy does it fail?",
        counter_example: "-----BEGIN PUBLIC KEY-----\nbWFkZSB1cCBrZXkgYm9keTAx",
    },
    Rule {
        scan: |text, _| key_blocks::up_to_last_line(text),
        example: "It ends in\n‹bWFkZSB1cCBrZXkgYm9keTAx\nZW5k\n›-----END MADE UP PRIVATE KEY-----",
        counter_example: "The last line must be\n-----END RSA PRIVATE KEY-----",
    },
    Rule {
        scan: |text, _| addresses::passwords(text),
        example: "postgres://app:‹made/up7›@db.example.org/shop",
        counter_example: "http://localhost:8080/users/@me",
    },
    Rule {
        scan: |text, _| addresses::signatures(text),
        example: "https://files.example.org/a.png?Expires=900&Signature=‹made0up1Sig2For3Row%3D›&v=2",
        counter_example: "https://example.org/a.png?v=3f786850e387550fdab836ed7e6dc881&signature=off",
    },
    Rule {
        scan: |text, _| addresses::webhooks(text),
        example: "https://discord.com/api/webhooks/‹1/made0up1Hook2For3Row›",
        counter_example: "https://discord.com/api/webhooks/ID/TOKEN",
    },
    Rule {
        scan: labels::after_label,
        example: "user: anna, pass: ‹tulip2024›",
        counter_example: "--- PASS: TestResumes2 (12.40s)",
    },
    Rule {
        scan: labels::near_label,
        example: "the password that they gave me was ‹tulip2024› I think",
        counter_example: "guest_password VARCHAR(35) NOT NULL",
    },
    Rule {
        scan: labels::under_label,
        example: "Secret access key\n‹made0up/Key1For2This3Row+4›",
        counter_example: "Where is the token\nsrc/auth/oauth2_refreshing.rs",
    },
    Rule {
        scan: tables::values,
        example: "| Host | Password |\n|---|---|\n| web | ‹sunflower› |",
        counter_example: "| Field | Type |\n|---|---|\n| password | nvarchar2 |",
    },
    Rule {
        scan: |text, _| commands::passwords(text),
        example: "mysql -u root -p‹sunflower› shop",
        counter_example: "mkdir -p build2024x",
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_finds_its_example_and_none_takes_a_counter_example() {
        for Rule { scan, example, counter_example } in RULES {
            let (text, secret) = (example.replace(['‹', '›'], ""), example.split(['‹', '›']).nth(1).unwrap());
            let found = Vec::from_iter(scan(&text, &labels::find(&text)).into_iter().map(|span| &text[span.at]));
            assert!(!found.is_empty() && found.iter().all(|it| *it == secret), "{example}: {found:?}");
            assert_eq!(crate::secrets::redact(counter_example), counter_example);
        }
    }
}
