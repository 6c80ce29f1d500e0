//! Text that the user has put between `<private>` and `</private>`.

use std::ops::Range;

const OPEN: &str = "<private>";
const CLOSE: &str = "</private>";

/// The outermost spans, with their tags. Spans nest, and one that is never closed runs to the end.
pub fn private_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let (mut start, mut depth) = (0, 0);
    for (at, _) in text.match_indices('<') {
        let only_named = text[..at].ends_with('`') && text[at..].starts_with("<private>`");
        if starts_with_any_case(&text[at..], OPEN) && !only_named {
            start = if depth == 0 { at } else { start };
            depth += 1;
        } else if depth > 0 && starts_with_any_case(&text[at..], CLOSE) {
            depth -= 1;
            spans.extend((depth == 0).then_some(start..at + CLOSE.len()));
        }
    }
    spans.extend((depth > 0).then_some(start..text.len()));
    spans
}

fn starts_with_any_case(text: &str, start: &str) -> bool {
    text.as_bytes().get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
}

/// Whether a byte is in one of these spans, which are in order.
pub fn covers(spans: &[Range<usize>], byte: usize) -> bool {
    spans.get(spans.partition_point(|span| span.end <= byte)).is_some_and(|span| span.start <= byte)
}
