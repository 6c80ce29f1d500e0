//! Passwords on command lines, where only the program says what a flag means.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::Span;
use super::values::{is_description, is_listed, is_mixed, is_placeholder, looks_like_password, value_at};
use crate::text::offset;

#[derive(Clone, Copy)]
enum Form {
    /// `-pVALUE`
    Glued,
    /// `-p VALUE`, `-pVALUE` or `--pass=VALUE`
    Value,
    /// The same, where the value is a user's name, this character and the password.
    AfterName(char),
}

struct Flag {
    /// The words after which it means a password, between spaces.
    programs: &'static str,
    spellings: &'static [&'static str],
    form: Form,
}

const fn flag(programs: &'static str, spellings: &'static [&'static str], form: Form) -> Flag {
    Flag { programs, spellings, form }
}

static FLAGS: [Flag; 14] = [
    flag("mysql mysqldump mysqladmin mysqlimport mysqlsh mariadb mariadb-dump 7z 7za rar unrar", &["-p"], Form::Glued),
    flag(
        "sshpass login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh useradd usermod",
        &["-p"],
        Form::Value,
    ),
    flag("zip unzip sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub ssh-keygen", &["-P"], Form::Value),
    flag("ssh-keygen", &["-N"], Form::Value),
    flag("redis-cli valkey-cli", &["-a", "--pass"], Form::Value),
    flag("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami add-generic-password", &["-w"], Form::Value),
    flag("keytool jarsigner", &["-storepass", "-keypass", "-srcstorepass", "-deststorepass"], Form::Value),
    flag("plink pscp putty", &["-pw"], Form::Value),
    flag("openssl", &["-k"], Form::Value),
    flag("openssl", &["pass:"], Form::Glued),
    flag("xfreerdp cmdkey", &["/p:", "/pass:"], Form::Glued),
    flag("curl ftp http https xh", &["-u", "-U", "--user", "--proxy-user", "-a", "--auth"], Form::AfterName(':')),
    flag("smbclient rpcclient", &["-U", "--user"], Form::AfterName('%')),
    flag("lftp", &["-u"], Form::AfterName(',')),
];

/// In any program.
const LONG_FLAG_ENDINGS: [&str; 8] =
    ["password", "passwd", "passphrase", "-pass", "-pwd", "token", "secret", "api-key"];

pub fn passwords(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let mut flags: Vec<&Flag> = Vec::new();
    let mut names_user = false;
    for line in text.lines().filter(|line| may_be_command(line)) {
        let words: Vec<&str> = line.split_whitespace().collect();
        for (number, &word) in words.iter().enumerate() {
            let next = words.get(number + 1).map(|next| offset(text, next));
            let by_program = flags.iter().find_map(|flag| flag.value(text, word, next));
            if by_program.is_some() {
                // What follows may be another program's, as in `sshpass -p … ssh -p 22`.
                flags.clear();
            }
            let after_user = || Some(value_at(text, next?)).filter(|at| looks_like_password(&text[at.clone()]));
            let after_user = || (names_user && ["-p", "-P"].contains(&word)).then(after_user)?;
            found.extend(by_program.or_else(after_user).or_else(|| in_any_program(text, &words, number)));

            let name = word.rsplit(['/', '\\', '`', '(', '"']).next().unwrap_or(word).trim_end_matches(".exe");
            let named = flags_of(name);
            names_user |= ["-u", "-U", "--user", "--username"].contains(&word);
            // `login` is a program's verb, but may be its argument too.
            if !named.is_empty() && (flags.is_empty() || name != "login") {
                flags = named;
            } else if ["|", "&&", "||"].contains(&word) || word.ends_with(['`', ';']) && word.len() > 1 {
                (flags, names_user) = (Vec::new(), false);
            }
        }
        if !line.trim_end().ends_with(['\\', '`', '^']) {
            (flags, names_user) = (Vec::new(), false);
        }
    }
    let span =
        |at: Range<usize>| Span { sure: looks_like_password(&text[at.clone()]), at, kind: "password in a command" };
    found.into_iter().map(span).collect()
}

fn flags_of(program: &str) -> Vec<&'static Flag> {
    static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Flag>>> = LazyLock::new(|| {
        let mut by_program = HashMap::<_, Vec<_>>::default();
        for flag in &FLAGS {
            flag.programs.split(' ').for_each(|program| by_program.entry(program).or_default().push(flag));
        }
        by_program
    });
    BY_PROGRAM.get(program).cloned().unwrap_or_default()
}

/// Spares most lines of prose the search for a program's name.
fn may_be_command(line: &str) -> bool {
    let marks = [
        " -",
        "\t-",
        " /p",
        " /u",
        "sqlplus ",
        " \\",
        "passwd",
        "BY '",
        "by '",
        "BY \"",
        "String ",
        "net user ",
        "_user ",
        "_password ",
    ];
    line.starts_with('-') && !line.starts_with("- ") || marks.iter().any(|mark| line.contains(mark))
}

impl Flag {
    /// `next` is where the word after `word` starts.
    fn value(&self, text: &str, word: &str, next: Option<usize>) -> Option<Range<usize>> {
        let start = self.spellings.iter().find_map(|spelling| match word.strip_prefix(spelling)? {
            "" => next.filter(|_| !matches!(self.form, Form::Glued)),
            rest if spelling.starts_with("--") => Some(offset(text, rest.strip_prefix('=')?)),
            rest => Some(offset(text, rest)),
        });
        // Short flags may be written as one: `curl -su admin:…`.
        let is_bundle = word.strip_prefix('-').is_some_and(|flags| flags.chars().all(|c| c.is_ascii_alphabetic()));
        let bundled = || next.filter(|_| matches!(self.form, Form::AfterName(_)) && is_bundle && word.ends_with('u'));
        let start = start.or_else(bundled)?;
        let mut at = value_at(text, start);
        if let Form::AfterName(mark) = self.form {
            let password = at.start + text[at.clone()].find(mark)? + 1;
            at = if at.start > start { password..at.end } else { value_at(text, password) };
        }
        let value = &text[at.clone()];
        let is_ports = value.contains(':') && value.chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
        (!is_description(value) && !is_ports && !value.starts_with(['-', '/', '\\', '|'])).then_some(at)
    }
}

/// Long flags, `net use`, commands that add a user, `sqlplus`, SQL's `IDENTIFIED BY`, PowerShell's secure strings, and what is piped to a program that asks for a password.
fn in_any_program(text: &str, words: &[&str], number: usize) -> Option<Range<usize>> {
    let (word, start) = (words[number].to_ascii_lowercase(), offset(text, words.get(number + 1)?));
    let (at, after) = (value_at(text, start), &words[number + 2..]);
    let (value, quoted) = (&text[at.clone()], at.start > start);
    let is_password = if word.starts_with('-') && LONG_FLAG_ENDINGS.iter().any(|ending| word.ends_with(ending)) {
        let ends_flags = after.first().is_none_or(|next| next.starts_with(['-', '\\']));
        !value.starts_with(['-', '/', '~']) && !is_description(value) && (quoted || ends_flags || is_mixed(value))
    } else if word.starts_with("/user:") {
        looks_like_password(value)
    } else if ["add_user", "change_password"].contains(&&*word) || word == "user" && words[..number].ends_with(&["net"])
    {
        return Some(value_at(text, offset(text, after.first()?))).filter(|at| looks_like_password(&text[at.clone()]));
    } else if word == "sqlplus" {
        let password = at.start + value.find('/')? + 1..at.start + value.rfind('@').unwrap_or(value.len());
        return Some(password).filter(|at| text.get(at.clone()).is_some_and(|value| !is_description(value)));
    } else if word == "by" {
        let before = &words[number.saturating_sub(3)..number];
        quoted && !words[number + 1].starts_with('`') && before.iter().any(|word| is_listed("identified", word))
    } else if word.trim_start_matches(['`', '(']) == "echo" {
        match after {
            ["|", "chpasswd", ..] | ["|", "sudo", "chpasswd", ..] => {
                return Some(at.start + value.find(':')? + 1..at.end).filter(|at| !is_placeholder(&text[at.clone()]));
            }
            ["|", "sudo", "-S", ..] => true,
            ["|", command @ ..] => command.iter().take(12).any(|word| word.starts_with("--password-stdin")),
            _ => false,
        }
    } else if word == "htpasswd" && value.starts_with('-') && value.contains('b') {
        // It takes a file unless told to print, then the user's name.
        let password = after.get(if value.contains('n') { 1 } else { 2 })?;
        return Some(value_at(text, offset(text, password))).filter(|at| !is_description(&text[at.clone()]));
    } else {
        quoted && word.ends_with("convertto-securestring")
    };
    (is_password && !is_placeholder(value)).then_some(at)
}
