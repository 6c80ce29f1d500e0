//! The audit as a note to read in Obsidian.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{Fault, Finding};
use crate::memory::compose::frontmatter;
use crate::memory::markdown::links::wikilink;
use crate::memory::markdown::outline::Outline;
use crate::memory::settings::Kind;
use crate::memory::{Memory, today};
use crate::note::NotePath;
use crate::report::counted;

const MOST_OF_A_KIND: usize = 200;

/// "3 findings (1 secret, 2 orphan)"
pub fn tally(findings: &[Finding]) -> String {
    let kinds = by_kind(findings).into_iter().map(|(kind, found)| format!("{} {}", found.len(), <&str>::from(kind)));
    let kinds = kinds.collect::<Vec<_>>().join(", ");
    if findings.is_empty() {
        "nothing to mend".into()
    } else {
        format!("{} ({kinds})", counted(findings.len(), "finding"))
    }
}

fn by_kind(findings: &[Finding]) -> BTreeMap<Fault, Vec<&Finding>> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    findings.iter().for_each(|finding| kinds.entry(finding.kind).or_default().push(finding));
    kinds
}

/// Replaces the last report.
pub fn write_report(memory: &Memory, findings: &[Finding]) -> Result<NotePath> {
    let mut text =
        format!("{}# Audit\n\nThe audit found {}.\n", frontmatter(Kind::REPORT_TYPE, today(), &[]), tally(findings));
    for (kind, found) in by_kind(findings) {
        text += &format!("\n## {}\n\n", <&str>::from(kind));
        for finding in found.iter().take(MOST_OF_A_KIND) {
            let note = wikilink(&finding.path).unwrap_or_else(|| as_text(finding.path.as_str()));
            text += &format!("- {note}, line {}: {}\n", finding.line, as_text(&finding.message));
        }
        if found.len() > MOST_OF_A_KIND {
            text += &format!("- and {} more, which `brain audit` lists\n", found.len() - MOST_OF_A_KIND);
        }
    }
    let path = memory.settings.own_file("Audit.md")?;
    memory.edit(&path, |old| {
        let is_ours = old.is_none_or(|old| Kind::declared(&Outline::of(old)) == Kind::Report);
        ensure!(is_ours, "{path} is a note of yours; rename it, so that the report can take its place");
        Ok(text.clone())
    })?;
    Ok(path)
}

/// What a note said must not become a link, a tag or a comment in the report.
fn as_text(text: &str) -> String {
    ["[", "#", "<", "%"].iter().fold(text.to_owned(), |text, mark| text.replace(mark, &format!("\\{mark}")))
}
