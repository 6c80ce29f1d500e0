use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{Context, arguments};
use crate::node::requests;
use crate::report::{BlamedLine, local_time};
use crate::wording::{printable, writer};

/// Show who wrote each line of a note
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain blame Projects/Shop.md")]
pub struct Args {
    /// A note of the vault
    path: String,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let path = arguments::file(context, &args.path)?;
    context.ensure_shown(&path)?;
    let lines = context.client()?.ask(requests::Blame(path.clone()))?;
    context.report(&lines, || {
        let labels: Vec<String> = lines.iter().map(label).collect();
        let width = labels.iter().map(|label| label.width()).max().unwrap_or(0);
        let show = |(line, label): (&BlamedLine, &String)| {
            let padding = " ".repeat(width - label.width());
            printable(&format!("{label}{padding} {:4} | {}", line.line, line.text))
        };
        lines.iter().zip(&labels).map(show).collect::<Vec<_>>().join("\n")
    })
}

fn label(line: &BlamedLine) -> String {
    let Some(latest) = line.writers.first() else { return String::new() };
    let who = line.writers.iter().map(|it| {
        let session = it.session.as_ref().map_or(String::new(), |session| format!(" {session:.8}"));
        format!("{}, {}{session}", it.device, writer(it.by, it.agent.as_deref()))
    });
    format!("{:.8}  {:.10}  {}", latest.id, local_time(latest.time), who.collect::<Vec<_>>().join(" + "))
}
