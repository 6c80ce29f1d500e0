//! Finds the lines that people use for headings without making them one. What is written below one is about it.

use std::ops::Range;

use super::{Body, Kind};
use crate::text::markdown::says_something;

/// A longer line says something itself, and names nothing.
const MAX_WORDS: usize = 6;
/// A bold one may be a whole question.
const MAX_BOLD_WORDS: usize = 30;

/// How far down a title holds.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// `**Ida**`, `2026-03-02`, an underlined line or `[server]` in code: to the next such line, heading, rule or fence.
    Section,
    /// `Ida`, right above a list: to the end of that list.
    List,
    /// `Ida` or `Name: Ida`, as the first line of a paragraph or list of fields: to the end of that.
    Card,
}

impl Body<'_> {
    /// For each line, the title that it stands below.
    pub fn titles(&self) -> Vec<Option<usize>> {
        let (mut titles, mut current) = (Vec::with_capacity(self.lines.len()), None);
        for (at, line) in self.lines.iter().enumerate() {
            current = current.filter(|&(title, reach): &(usize, Reach)| match reach {
                Reach::Section => {
                    let is_closed = line.kind == Kind::Closer && self.lines[title].is_code;
                    let is_next = line.is_code == self.lines[title].is_code && self.starts_section(at);
                    !is_closed && !is_next && !line.kind.is_heading()
                }
                Reach::List => line.kind == Kind::Item || !self.is_at_top(at) || self.is_wrapped(at),
                Reach::Card => line.is_tight && matches!(line.kind, Kind::Plain | Kind::Item) && !self.is_title(at),
            });
            titles.push(current.map(|(title, _)| title));
            current = current.or_else(|| Some((at, self.reach(at)?)));
        }
        titles
    }

    pub fn is_title(&self, line: usize) -> bool {
        self.reach(line).is_some()
    }

    /// The tokens that tell a title from others of its kind. Every card starts with `Name:`, and every callout with its kind.
    pub fn name_of(&self, title: usize) -> Range<usize> {
        let line = &self.lines[title];
        let parts = if line.kind == Kind::Callout { line.content().split_once(']') } else { line.field() };
        let label = parts.filter(|(_, name)| says_something(name)).map_or(0, |(label, _)| label.len());
        let label_end = line.start + line.marker.len() + label;
        let in_label = self.tokens[line.tokens.clone()].iter().take_while(|token| token.bytes.start < label_end);
        line.tokens.start + in_label.count()..line.tokens.end
    }

    /// Whether what follows this line is apart from what is above it, as with a heading.
    pub fn starts_section(&self, line: usize) -> bool {
        let is_rule = self.is_stroke(line) && self.is_at_top(line) && !self.is_wrapped(line);
        is_rule || self.reach(line) == Some(Reach::Section)
    }

    fn is_at_top(&self, line: usize) -> bool {
        self.lines[line].parent.is_none_or(|parent| self.lines[parent].kind.is_heading())
    }

    /// A rule, or the underline of a title.
    fn is_stroke(&self, line: usize) -> bool {
        let text = self.lines[line].content();
        text.len() >= 3 && ['-', '=', '*', '_'].iter().any(|&mark| text.chars().all(|it| it == mark))
    }

    fn reach(&self, at: usize) -> Option<Reach> {
        let (line, text) = (&self.lines[at], self.lines[at].content());
        let has_up_to = |words: usize| (1..=words).contains(&self.count_words(line.tokens.clone()));
        if line.is_code {
            let is_table_of_settings = text.starts_with('[') && text.ends_with(']') && !text.contains([',', ' ']);
            return (is_table_of_settings && has_up_to(MAX_WORDS)).then_some(Reach::Section);
        }
        match line.kind {
            _ if !self.is_at_top(at) => None,
            Kind::Item | Kind::Plain if line.field().is_some_and(gives_a_name) => Some(Reach::Card),
            Kind::Plain if is_bold(text) && has_up_to(MAX_BOLD_WORDS) => Some(Reach::Section),
            Kind::Plain if has_up_to(MAX_WORDS) => self.reach_of_short_line(at),
            _ => None,
        }
    }

    fn reach_of_short_line(&self, at: usize) -> Option<Reach> {
        let (line, next) = (&self.lines[at], self.lines.get(at + 1));
        let starts_paragraph = next.is_some() && !self.is_wrapped(at) && self.is_wrapped(at + 1);
        if (starts_paragraph && self.is_stroke(at + 1)) || line.only_day().is_some() {
            return Some(Reach::Section);
        }
        match next.filter(|_| !line.ends_sentence() && line.field().is_none())? {
            next if next.kind == Kind::Item => Some(Reach::List),
            next => (starts_paragraph && next.field().is_some()).then_some(Reach::Card),
        }
    }
}

fn is_bold(text: &str) -> bool {
    let inside = text.trim_end_matches([':', '：']).strip_prefix("**").and_then(|it| it.strip_suffix("**"));
    inside.is_some_and(|inside| !inside.contains("**"))
}

/// Any other first field, such as a day's mood, changes while its card stays the same.
fn gives_a_name((label, value): (&str, &str)) -> bool {
    const NAMING: [&str; 12] =
        ["name", "title", "q", "question", "имя", "фио", "название", "вопрос", "姓名", "名字", "名称", "问题"];
    !value.is_empty() && NAMING.contains(&label.trim_matches(['*', ':', '：', ' ']).to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merged, merges, shows_both};

    const FORMS: [[&str; 3]; 7] = [
        ["**Ida**\n\nMet at the fair.\n", "**Tom**\n\nSells old maps.\n", "\nPhone 555.\n"],
        ["**Ида:**\n\nЖивёт в Риге.\n", "**Том:**\n\nПродаёт карты.\n", "\nТелефон 555.\n"],
        ["2026-03-01\n\n在公园跑步。\n", "[[2026-03-02]]\n\n去河边游泳。\n", "\n读了一本书。\n"],
        ["Ida\n\n- met at the fair\n", "Tom\n\n- sells old maps\n", "- phone 555\n"],
        ["- Name: Ida\n- City: Riga\n", "- Name: Tom\n- City: Oslo\n", "- Phone: 555\n"],
        [
            "**How do I move files between two folders?**\n\nNo way.\n",
            "**Can we undo an order of many notes?**\n\nYes.\n",
            "\nPress reset.\n",
        ],
        ["Ida\n---\nMet at the fair.\n", "Tom\n---\nSells old maps.\n", "\nPhone 555.\n"],
    ];

    #[test]
    fn a_line_below_a_deleted_title_does_not_pass_to_the_one_above() {
        for [first, second, added] in FORMS {
            let base = format!("{first}\n{second}");
            let grown = format!("{base}{added}");
            lists([&base, first, &grown], &grown, &[&grown, first]);
        }
    }

    #[test]
    fn a_line_stays_below_its_title_when_two_change_places() {
        for [first, second, added] in FORMS {
            let grown = format!("{first}{added}");
            let texts = [format!("{first}\n{second}"), format!("{second}\n{first}"), format!("{grown}\n{second}")];
            let text = merged(texts.each_ref().map(String::as_str)).text;
            assert!(text.contains(&grown), "{text}");
        }
    }

    #[test]
    fn a_line_that_goes_on_below_the_last_title_comes_before_a_new_one() {
        for [first, second, added] in FORMS {
            let (titled, grown) = (format!("{first}\n{second}"), format!("{first}{added}"));
            merges([first, &titled, &grown], &format!("{grown}\n{second}"));
        }
    }

    #[test]
    fn so_it_does_with_no_blank_line_between_and_before_a_rule() {
        for [first, second] in
            [["2026-03-01\nran far\n", "2026-03-02\nswam\n"], ["**Ida**\nran far\n", "**Tom**\nswam\n"]]
        {
            merges([first, &[first, second].concat(), &format!("{first}read\n")], &format!("{first}read\n{second}"));
        }
        merges(["Ida\n", "Ida\n\n---\n\nTom\n", "Ida\n\nPhone 555\n"], "Ida\n\nPhone 555\n\n---\n\nTom\n");
    }

    #[test]
    fn a_setting_stays_in_its_table() {
        let file = |lines: &str| format!("```ini\n[mail]\nhost=oak\n{lines}```\n");
        let [news, port] = ["\n[news]\nhost=ash\n", "port=25\n"];
        merges([&file(""), &file(news), &file(port)], &file(&[port, news].concat()));
        let grown = file(&[news, port].concat());
        shows_both([&file(news), &file(""), &grown]);
    }

    #[test]
    fn a_field_does_not_pass_to_a_card_that_has_taken_the_place_of_its_own() {
        let card = |name: &str, city: &str, phone: &str| format!("Name: {name}\nCity: {city}\nPhone:{phone}\n");
        let (base, filled) = (card("Tom", "Riga", ""), card("Tom", "Riga", " 555"));
        assert!(merged([&base, &card("Ida", "Oslo", ""), &filled]).is_disputed());
        for renamed in ["Tom Kim", "Thomas"] {
            merges([&base, &card(renamed, "Riga", ""), &filled], &card(renamed, "Riga", " 555"));
        }
    }

    #[test]
    fn a_value_does_not_pass_to_another_callout_or_month() {
        for (form, [old, new]) in [
            ("> [!info] {title}\n> Phone:{value}\n", ["Ida", "Tom"]),
            ("**{title}**\n\n| Who | Paid |\n|---|---|\n| Eva |{value} |\n", ["Jan", "Mar"]),
        ] {
            let note = |title: &str, value: &str| form.replace("{title}", title).replace("{value}", value);
            assert!(merged([&note(old, ""), &note(new, ""), &note(old, " 555")]).is_disputed(), "{form}");
        }
    }

    #[test]
    fn two_new_titles_do_not_come_to_share_one_copy_of_a_text() {
        let note = |name: &str| format!("Top.\n\n**{name}**\n\nSend the signed papers back before Friday at noon.\n");
        let text = merged(["Top.\n", &note("Ida"), &note("Tom")]).text;
        assert_eq!(text.matches("**\n\nSend").count(), 2, "{text}");
    }

    #[test]
    fn a_first_field_or_a_sentence_above_a_template_changes_with_no_conflict() {
        for form in ["mood:: {1}\nsleep:: {2}\n", "It was {1}.\n\n- sleep: {2}\n"] {
            let day = |name: &str, first: &str, second: &str| {
                format!("## {name}\n{}", form.replace("{1}", first).replace("{2}", second))
            };
            let note = |first: &str, second: &str| day("Mon", "fine", "7") + &day("Tue", first, second);
            merges([&note("fine", "7"), &note("dull", "7"), &note("fine", "9")], &note("dull", "9"));
        }
    }

    #[test]
    fn a_paragraph_is_no_title_of_a_list_that_was_only_just_written_below_it() {
        let [top, text, list] = ["Rain all day\n", "\nWe stayed in.\n", "\n- green tea\n"];
        merges([top, &[top, text].concat(), &[top, list].concat()], &[top, text, list].concat());
    }

    #[test]
    fn a_title_that_was_reworded_or_taken_away_above_its_lines_is_no_conflict() {
        let note = |title: &str, added: &str| format!("Top.\n\n{title}Sells old maps in town.\n{added}");
        for title in ["**Tom Kim**\n\n", "## Tom\n\n", ""] {
            let added = "\nPhone 555.\n";
            merges([&note("**Tom**\n\n", ""), &note(title, ""), &note("**Tom**\n\n", added)], &note(title, added));
        }
    }
}
