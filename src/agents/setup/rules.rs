//! The marked block in the user's rules for an agent. It names no path, so it holds for every device and vault.

use std::ops::Range;

use anyhow::{Result, bail};

use crate::newline::usual_line_end;

const BEGIN_MARK: &str = "<!-- brain:begin";
const END: &str = "<!-- brain:end -->";

pub fn add(text: &str, agent: &str) -> Result<String> {
    let begin =
        format!("{BEGIN_MARK} (`brain setup {agent}` rewrites this block; write your own rules outside it) -->");
    let end = usual_line_end(text);
    let lines: Vec<&str> = [begin.as_str()].into_iter().chain(include_str!("rules.md").lines()).chain([END]).collect();
    let block = lines.join(end);
    Ok(match find(text)? {
        Some(old) => format!("{}{block}{}", &text[..old.start], &text[old.end..]),
        None if text.is_empty() => format!("{block}{end}"),
        None => format!("{text}{end}{block}{end}"),
    })
}

pub fn remove(text: &str) -> Result<String> {
    let Some(block) = find(text)? else { return Ok(text.to_owned()) };
    let (end, before, after) = (usual_line_end(text), &text[..block.start], &text[block.end..]);
    let after = after.strip_prefix(end).unwrap_or(after);
    // The line end that `add` put first goes too, unless that would join two of the user's lines.
    let trimmed = before.strip_suffix(end).filter(|trimmed| after.is_empty() || trimmed.ends_with('\n'));
    Ok(format!("{}{after}", trimmed.unwrap_or(before)))
}

fn find(text: &str) -> Result<Option<Range<usize>>> {
    let places = |mark| text.match_indices(mark).map(|(at, _)| at).collect::<Vec<_>>();
    match (&places(BEGIN_MARK)[..], &places(END)[..]) {
        ([], []) => Ok(None),
        (&[start], &[last]) if start < last => Ok(Some(start..last + END.len())),
        _ => bail!("its `brain:begin` and `brain:end` lines do not form one pair"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(text: &str) -> Result<String> {
        super::add(text, "any")
    }

    #[test]
    fn adding_is_repeatable_and_removing_gives_the_same_bytes() {
        for own in ["", "no line end", "Мои правила\n", "\u{feff}one\r\ntwo\r\n", "gap\n\n", "\u{feff}"] {
            let added = add(own).unwrap();
            assert!(added.starts_with(own) && added.contains("routing note"));
            assert_eq!(added.contains("\r\n"), own.contains("\r\n"));
            assert_eq!(add(&added).unwrap(), added);
            assert_eq!(remove(&added).unwrap(), own);
        }
    }

    #[test]
    fn text_written_after_the_block_keeps_its_own_line() {
        assert_eq!(remove(&(add("before").unwrap() + "after\n")).unwrap(), "before\nafter\n");
    }

    #[test]
    fn a_block_that_lost_its_end_is_not_guessed_at() {
        assert!(add(&format!("{BEGIN_MARK}\nThe user's own rule.\n")).is_err());
    }
}
