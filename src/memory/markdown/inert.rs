//! Makes text from a conversation safe to put in a note: neither Obsidian nor a plugin runs it or fetches for it.
//!
//! Every word stays, and every change can be seen, so code that is copied out of the note hides no surprise.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// Any plugin may claim a code block's language, as `dataviewjs` and `tasks` are claimed. These are only coloured.
const PLAIN_LANGUAGES: &str = "asm bash bat batch c c# c++ clojure cmake cmd conf console cpp cs csharp css csv dart diff \
    docker dockerfile dotenv elixir env erlang fish gitignore go golang gradle graphql groovy haskell hcl html http ini \
    java javascript js json json5 jsonc jsonl jsx julia kotlin kt latex less log lua make makefile markdown md nginx nix \
    objc ocaml patch perl php plain plaintext powershell properties proto protobuf ps1 pwsh py python r rb regex rs ruby \
    rust scala scss sh shell sql svelte swift terraform tex text toml ts tsx txt typescript vim vue xml yaml yml zig zsh";
/// Elements that act with no attribute, or whose content a plugin reads.
const ACTIVE_ELEMENTS: &str = "audio code embed form iframe img link object script style svg video webview";
/// How inline code starts that Dataview, Dice Roller or Meta Bind would run.
const INLINE_QUERIES: [&str; 8] = ["=", "$=", "dice:", "dice+:", "dice-mod:", "INPUT[", "VIEW[", "BUTTON["];
/// An escape can change what is code, so the text is read again. After this many readings nothing counts as code.
const MOST_READINGS: usize = 3;

struct Escape {
    at: Range<usize>,
    with: &'static str,
}

/// Give it the markdown as it will stand in the note, after any cutting or quoting, since those change what is code.
pub fn inert(markdown: &str) -> String {
    // Templater runs its tags anywhere, in code too, and after markdown's escapes have been read.
    let mut text = markdown.chars().map(visible).collect::<String>().replace("<%", "< %");
    for reading in 0..=MOST_READINGS {
        let code = Code::of(&text);
        let is_prose = |escape: &Escape| reading == MOST_READINGS || !code.contains(escape.at.start);
        let mut escapes: Vec<Escape> = in_prose(&text).filter(is_prose).collect();
        escapes.extend(claimed_fences(&text).chain(inline_queries(&text, &code)));
        if escapes.is_empty() {
            break;
        }
        escapes.sort_by_key(|escape| escape.at.start);
        let (mut escaped, mut copied) = (String::with_capacity(text.len()), 0);
        for Escape { at, with } in escapes {
            escaped.extend([&text[copied.min(at.start)..at.start], with]);
            copied = copied.max(at.end);
        }
        text = escaped + &text[copied..];
    }
    text
}

/// A zero byte would make the note a file that neither merges nor is searched. Unicode has a picture of each control.
fn visible(c: char) -> char {
    const FIRST_PICTURE: u32 = 0x2400;
    let is_control = c < ' ' && !matches!(c, '\t' | '\n' | '\r');
    char::from_u32(FIRST_PICTURE + c as u32).filter(|_| is_control).unwrap_or(c)
}

/// Fenced blocks and inline code. Editors disagree about indented code, so that counts as prose.
#[derive(Default)]
struct Code {
    places: Vec<Range<usize>>,
    /// Where the text of each one begins, indented code included.
    starts: Vec<usize>,
}

impl Code {
    fn of(text: &str) -> Self {
        let (mut code, mut opens_block) = (Self::default(), false);
        for (event, at) in Parser::new(text).into_offset_iter() {
            match &event {
                Event::Code(_) => {
                    code.starts.push(at.end - text[at.clone()].trim_start_matches('`').len());
                    code.places.push(at);
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => code.places.push(at),
                Event::Text(line) if opens_block && line.trim().is_empty() => continue,
                Event::Text(_) if opens_block => code.starts.push(at.start),
                _ => {}
            }
            opens_block = matches!(event, Event::Start(Tag::CodeBlock(_)));
        }
        code
    }

    fn contains(&self, at: usize) -> bool {
        self.places.get(self.places.partition_point(|place| place.end <= at)).is_some_and(|place| place.contains(&at))
    }
}

/// Images, embedded notes, HTML, tasks that would join the user's own, and comments that would hide the next turns.
fn in_prose(text: &str) -> impl Iterator<Item = Escape> {
    text.match_indices(['[', '<', '%']).filter_map(|(at, mark)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let (length, with) = match mark {
            "[" if before.ends_with('!') && after.starts_with('[') => (2, r"\[\["),
            "[" if before.ends_with('!') || is_checkbox(before, after) => (1, r"\["),
            "<" if is_active_html(after) => (1, "&lt;"),
            "%" if before.ends_with('%') => (1, r"\%"),
            _ => return None,
        };
        Some(Escape { at: at..at + length, with })
    })
}

fn is_checkbox(before: &str, after: &str) -> bool {
    let is_box = after.chars().skip(1).take(2).eq("] ".chars());
    let marks = before.trim_end_matches(is_line_mark);
    is_box && before.trim_end_matches([' ', '\t']).ends_with(['-', '*', '+', '.', ')']) && ends_line(marks)
}

fn ends_line(text: &str) -> bool {
    text.is_empty() || text.ends_with(['\n', '\r'])
}

/// What may stand before a line's text: quotation marks, bullets and numbers.
fn is_line_mark(c: char) -> bool {
    c.is_ascii_digit() || " \t>-*+.)".contains(c)
}

/// `Vec<String>` and `<b>` do nothing. Any attribute may name an address.
fn is_active_html(tag: &str) -> bool {
    let rest = tag.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
    let name = tag[..tag.len() - rest.len()].to_ascii_lowercase();
    let has_attributes =
        name.starts_with(char::is_alphabetic) && rest.starts_with(|c: char| c.is_whitespace() || c == '/');
    // A `>` that starts a line is a quotation's, and does not end the tag.
    let mut attributes =
        rest.split('<').next().unwrap_or_default().split('\n').map(|line| line.trim_start_matches('>'));
    let first_sign = || attributes.find_map(|line| line.chars().find(|c| "=>".contains(*c)));
    tag.starts_with("!--")
        || ACTIVE_ELEMENTS.split(' ').any(|active| active == name)
        || has_attributes.then(first_sign).flatten() == Some('=')
}

/// Only the first word after a fence is its language.
fn claimed_fences(text: &str) -> impl Iterator<Item = Escape> {
    let mut end = 0;
    text.split_inclusive(['\n', '\r']).filter_map(move |line| {
        end += line.len();
        let fence = line.trim_start_matches(is_line_mark);
        let info = fence.trim_start_matches(['`', '~']).trim_start_matches([' ', '\t']);
        let is_fence = fence.starts_with("~~~") || fence.starts_with("```") && !info.contains('`');
        let language = info.split_whitespace().next().filter(|_| is_fence)?;
        let is_plain = PLAIN_LANGUAGES.split(' ').any(|plain| plain.eq_ignore_ascii_case(language));
        (!is_plain).then(|| Escape { at: end - info.len()..end - info.len(), with: "text " })
    })
}

fn inline_queries(text: &str, code: &Code) -> impl Iterator<Item = Escape> {
    code.starts.iter().filter_map(|&start| {
        let content = text[start..].trim_start();
        let is_operator = ["==", "=>", "=~", "=`"].iter().any(|operator| content.starts_with(operator));
        let at = text.len() - content.len();
        (!is_operator && INLINE_QUERIES.iter().any(|query| content.starts_with(query)))
            .then_some(Escape { at: at..at, with: "\\" })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_would_run_or_fetch_is_escaped() {
        for (live, expected) in [
            ("```js\n<%* tp.file.move() %>\n```", "```js\n< %* tp.file.move() %>\n```"),
            ("a\0b", "a␀b"),
            ("> ```dataviewjs\n> dv.list()\n> ```", "> ```text dataviewjs\n> dv.list()\n> ```"),
            ("- ~~~ tasks\r\n  not done\r\n  ~~~", "- ~~~ text tasks\r\n  not done\r\n  ~~~"),
            ("`$= dv.current()` and `` = this.x``", r"`\$= dv.current()` and `` \= this.x``"),
            ("```\n\n$= dv.current()\n```", "```\n\n\\$= dv.current()\n```"),
            (
                "![a](https://example.org/a.png) ![b][c] ![[Board]]",
                r"!\[a](https://example.org/a.png) !\[b][c] !\[\[Board]]",
            ),
            ("<IFRAME src=//example.org></IFRAME>", "&lt;IFRAME src=//example.org></IFRAME>"),
            ("> <div\n> style=\"background:url(x)\">", "> &lt;div\n> style=\"background:url(x)\">"),
            ("<img src=x>\n`$= dv.x`", "&lt;img src=x>\n`\\$= dv.x`"),
            ("> - [ ] Pay\n1. [x] Paid", "> - \\[ ] Pay\n1. \\[x] Paid"),
            ("%% hidden <!-- too", r"%\% hidden &lt;!-- too"),
        ] {
            assert_eq!(inert(live), expected);
        }
    }

    #[test]
    fn ordinary_markdown_and_code_stay_as_they_are() {
        let text = "# A\n\n[[Shop]], [site](https://example.org), <https://example.org/?a=b>, Vec<String>, a < b, 5% and \
            `==`, `=>`, `<img src=x>`, `vec![1]`. See a - [b] c.\n\n```html\n<script src=\"a.js\"></script>\n- [ ] x %%\n```\n";
        assert_eq!(inert(text), text);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded_cases(512))]

        #[test]
        fn no_reader_finds_anything_live(text in r"(```|`|~~~|\n|\n\n|> |- |    |!|\[|\]|\(x\)|<|%|<img src=x>|<p>|\$=|=|tasks|я){0,16}") {
            let safe = inert(&text);
            proptest::prop_assert!(!safe.contains("<%"));
            for event in Parser::new(&safe) {
                let is_live = match &event {
                    Event::Start(Tag::Image { .. }) => true,
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => info.starts_with("tasks"),
                    Event::Html(html) | Event::InlineHtml(html) => html.contains("<img"),
                    Event::Code(code) => code.trim().starts_with("$="),
                    _ => false,
                };
                proptest::prop_assert!(!is_live, "{safe:?}");
            }
        }
    }
}
