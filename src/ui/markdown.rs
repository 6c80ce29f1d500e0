//! A turn's markdown as a person reads it. Its HTML stays text, and no link or picture is followed.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag};

pub fn rendered(text: &str) -> Markup {
    let (mut page, mut open) = (String::new(), Vec::new());
    for event in
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS)
    {
        page += &match event {
            Event::Start(tag) => {
                let (name, attributes) = element(&tag);
                open.push(name);
                format!("<{name}{attributes}>")
            }
            Event::End(_) => format!("</{}>", open.pop().unwrap_or("span")),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => html! { (&*text) }.0,
            Event::Code(code) => html! { code { (&*code) } }.0,
            Event::SoftBreak | Event::HardBreak => "<br>".into(),
            Event::Rule => "<hr>".into(),
            Event::TaskListMarker(is_done) => if is_done { "☑ " } else { "☐ " }.into(),
            _ => continue,
        };
    }
    html! { .prose { (PreEscaped(page)) } }
}

fn element(tag: &Tag) -> (&'static str, String) {
    let name = match tag {
        Tag::List(Some(first)) => return ("ol", format!(" start=\"{first}\"")),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            return ("u", format!(" title=\"{}\"", html! { (&**dest_url) }.0));
        }
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "s",
        _ => "span",
    };
    (name, String::new())
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_is_shown_and_html_is_not_obeyed() {
        let shown = super::rendered("**a** \\[\\[b]] <img src=x> [c](javascript:\"d)").0;
        assert_eq!(
            shown,
            r#"<div class="prose"><p><strong>a</strong> [[b]] &lt;img src=x&gt; <u title="javascript:&quot;d">c</u></p></div>"#
        );
    }
}
