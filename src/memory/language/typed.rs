//! Tells what a person typed from what they pasted, and a piece of work from a chore.

use super::phrases::{after, has, plain, starts, without};
use crate::memory::markdown::outline::item_text;
use crate::text::script::is_cjk;

/// A prompt of no more lines than this is typed, whatever it looks like.
const FEW_LINES: usize = 3;

/// What a sentence may begin with that says nothing.
const OPENERS: &str = "please|also|and|but|so|ok|okay|oh|no|yes|yep|btw|by the way|actually|just|hey|thanks|great|good|\
    perfect|awesome|note|important|one more thing|reminder|again|seriously|\
    пожалуйста|и|а|но|еще|да|нет|ок|кстати|вообще|важно|только|слушай|спасибо|хорошо|отлично|ладно|\
    请|请你|麻烦|麻烦你|还有|另外|对了|注意|好的|好|那|而且|但是|谢谢|你";
/// With these a question is an order.
pub const REQUESTS: &str = "can you|could you|would you|will you|можешь|мог бы ты|能不能|能否|可不可以|帮我";
const COURTESIES: &str =
    "hi|hello|hey|thanks|thank you|bye|good morning|good night|привет|спасибо|пока|доброе утро|你好|谢谢|再见|,";
/// Putting away work that is done, in the words that such a request begins with.
const CHORES: &str = "commit|push|git|merge it|merge this|merge the pr|merge main|rebase|squash|amend|stash|pull|ship it|open a pr|create a pr|make a pr|open pr|\
    create pr|open a pull request|create a pull request|create a branch|create a new branch|checkout main|\
    update changelog*|update the changelog|bump|lint|run the linter|run lint|run tests|run the tests|mark as done|clear|\
    закоммит*|коммит*|сделай коммит|запуш*|пуш*|смерж*|смердж*|влей|создай pr|открой pr|прогони тесты|запусти тесты|\
    提交|推送|合并|提个 pr|跑一下测试|运行测试";
/// In characters. A longer request asks for more than its first words say.
const LONGEST_CHORE: usize = 100;

const REVERSES: &str = "instead|no longer|anymore|switch*|moved|move to|move it|moving|migrat*|replac*|drop|dropp*|revert*|\
    roll back|rolled back|abandon*|scrap*|ditch*|change to|change it|after all|go back|gave up|\
    вместо|больше не|перее*|перей*|переш*|перен*|перевел*|замен*|отказ*|откаж*|откат*|отмен*|передума*|все-таки|\
    改用|改成|改为|换成|换到|换回|换掉|搬到|迁移|迁到|不再|不用|放弃|弃用|取消|撤销|回滚|替换|还是用";
/// A reversal is said at the start of a prompt or an answer, in bytes.
const OPENING: usize = 240;

/// Whether a prompt or an answer says that something is given up or replaced.
pub fn reverses(text: &str) -> bool {
    has(&plain(&text[..text.floor_char_boundary(OPENING)]), REVERSES)
}

/// For each line, whether it is fenced, tagged, indented or quoted.
pub fn set_apart(lines: &[&str]) -> Vec<bool> {
    let mut closing: Option<String> = None;
    let mut is_apart = |line: &str| {
        if closing.is_none() && line.starts_with(char::is_alphanumeric) {
            return false;
        }
        let text = line.trim().replace("&lt;", "<");
        if let Some(end) = &closing {
            closing = (!text.starts_with(end) && !text.ends_with(end)).then(|| end.clone());
            return true;
        }
        let fence = ['`', '~', '"', '\'', '-', '='].into_iter().find_map(|mark| {
            let run = text.len() - text.trim_start_matches(mark).len();
            // `=== RUN` and `--- FAIL` begin lines of a log, and open nothing.
            (run >= 3 && (run == text.len() || !"-=".contains(mark))).then(|| text[..run].to_owned())
        });
        let tag = text.strip_prefix('<').and_then(|tag| tag.split(['>', ' ']).next());
        let end = fence.or(tag.filter(|name| name.starts_with(char::is_alphabetic)).map(|name| format!("</{name}>")));
        closing = end.clone().filter(|end| text.len() <= end.len() || !text.ends_with(end));
        let is_indented = line.starts_with("    ") || line.starts_with('\t');
        end.is_some() || is_indented || text.starts_with(['>', '|']) || text.starts_with("//")
    };
    lines.iter().map(|line| is_apart(line)).collect()
}

/// The prompt without the code, quotations and logs in it.
pub fn own_lines(prompt: &str) -> String {
    let lines = Vec::from_iter(prompt.lines());
    let plain = lines.iter().zip(set_apart(&lines)).filter(|(line, is_apart)| !is_apart && !line.trim().is_empty());
    let lines = Vec::from_iter(plain.map(|(line, _)| *line));
    if lines.len() <= FEW_LINES {
        return lines.join("\n");
    }
    let lines = Vec::from_iter(lines.into_iter().map(|line| (line, is_prose(line))));
    // One such line among sentences is a path or a name that they speak of.
    let runs = lines.chunk_by(|one, next| one.1 == next.1);
    let own = runs.filter(|run| run[0].1 || run.len() == 1);
    Vec::from_iter(own.flatten().map(|(line, _)| *line)).join("\n")
}

/// Whether most of a line is words of a language, and not paths, figures and marks.
fn is_prose(line: &str) -> bool {
    let is_word = |token: &&str| {
        let word = token.trim_matches(['.', ',', '!', '?', ':', ';', '(', ')', '"', '\'', '«', '»', '*']);
        word.chars().all(|c| c.is_alphabetic() || matches!(c, '\'' | '’' | '-')) && word.contains(char::is_lowercase)
    };
    let tokens = Vec::from_iter(item_text(line).split_whitespace());
    let words = tokens.iter().copied().filter(is_word).count();
    words >= 2 && words * 5 >= tokens.len() * 3
        || line.chars().filter(|&c| is_cjk(c)).count() * 4 > line.chars().count()
}

/// A sentence in [`plain`] form, without the words that only lead into it.
pub fn unopened(mut text: &str) -> &str {
    text = text.trim_matches([' ', ',']);
    while let Some(rest) = after(text, OPENERS).filter(|_| !starts(text, "no more|no need|好像|那个|那些")) {
        text = rest;
    }
    text
}

/// A slash command with no arguments. The client answers some by itself, and those are no turn.
pub fn is_bare_command(prompt: &str) -> bool {
    prompt.strip_prefix('/').is_some_and(|name| !name.contains([' ', '\n', '/']))
}

pub fn is_courtesy(prompt: &str) -> bool {
    prompt.len() <= LONGEST_CHORE && without(&plain(prompt), COURTESIES).is_empty()
}

/// "Commit and push", and the like.
pub fn is_chore(prompt: &str) -> bool {
    if prompt.chars().nth(LONGEST_CHORE).is_some() {
        return false;
    }
    let plain = plain(prompt);
    let mut order = unopened(&plain);
    while let Some(rest) =
        after(order, REQUESTS).or_else(|| after(order, "now|then|let's|lets|go ahead|теперь|давай|现在"))
    {
        order = unopened(rest);
    }
    starts(order, CHORES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_not_the_users_own() {
        let log = "=== RUN TestCart\n--- FAIL: TestCart (0.01s)\nat cart.go:12 +0x1f\n";
        assert_eq!(
            own_lines(&format!("Why does it fail?\n{log}It is in\nsrc/cart.go\nas I said")),
            "Why does it fail?\nIt is in\nsrc/cart.go\nas I said"
        );
        assert_eq!(own_lines("看看这个\n```\nlet a = 1;\n```"), "看看这个");
    }

    #[test]
    fn a_chore_is_known_by_how_it_begins() {
        for chore in ["commit", "Great, can you now commit and push?", "Закоммить изменения", "好的，帮我提交一下"]
        {
            assert!(is_chore(chore), "{chore}");
        }
        assert!(!is_chore("Fix the commit hook") && !is_chore("Why did the push fail?"));
    }
}
