use anyhow::Result;
use serde_json::json;

use super::Context;
use super::wording::printable;
use crate::replica::{Held, Resume, Resumed};
use crate::report::{Harm, counted};

/// Enough names to recognise an accident by. `--json` gives them all.
const NAMED: usize = 5;

/// Show what the brake holds back and what each answer would do, or answer it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain resume\n  brain resume --restore")]
pub struct Args {
    /// It was an accident: bring the files back as they were
    #[arg(long, conflicts_with = "delete")]
    restore: bool,
    /// It was meant: make the other devices follow this folder
    #[arg(long)]
    delete: bool,
    /// Only show what would happen, as with no answer
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let mut client = context.client()?;
    let answer = args.restore.then_some(Resume::Restore).or(args.delete.then_some(Resume::Delete));
    let Some(answer) = answer.filter(|_| !args.dry_run) else {
        let held = client.held_losses()?;
        return context.report(&held, || describe_choices(&held));
    };
    let resumed = client.resume(answer)?;
    let value = json!({"answer": answer, "files": resumed.files, "declined": resumed.declined, "held": resumed.held});
    context.report(&value, || describe_outcome(answer, &resumed))
}

fn describe_choices(held: &Held) -> String {
    let mut lines = vec![format!("The brake is on: {}.", held.reason)];
    let (mut restore, mut delete) = (Vec::new(), Vec::new());
    if held.folder_missing {
        restore.push("takes this folder for the vault again, and merges the files that it holds".to_owned());
        delete.push("takes this folder for the vault again, just as it is".to_owned());
    }
    for harm in [Harm::Vanished, Harm::Emptied, Harm::Overwritten, Harm::WentBack] {
        let paths: Vec<&str> = held.harmed.iter().filter(|file| file.harm == harm).map(|file| &*file.path).collect();
        if paths.is_empty() {
            continue;
        }
        let files = counted(paths.len(), "file");
        let [label, if_restored, if_meant] = match harm {
            Harm::Vanished => ["Vanished", "writes {} again", "deletes {} on every device"],
            Harm::Emptied => ["Emptied", "fills {} again", "empties {} on every device"],
            Harm::Overwritten => [
                "Overwritten",
                "puts the earlier text back in {}; what is in them now goes into their history",
                "sends the new content of {} to every device",
            ],
            Harm::WentBack => [
                "Back at an old version",
                "puts the latest synced version back in {}",
                "takes {} back to the old version on every device",
            ],
        };
        lines.push(format!("  {label}: {}", some_of(&paths)));
        restore.push(if_restored.replace("{}", &files));
        delete.push(if_meant.replace("{}", &files));
    }
    let sent = held.harmed.iter().filter(|file| file.sent).count();
    lines.extend((sent > 0).then(|| format!("  {sent} of them went out before the brake came on.")));
    for (heading, effects) in [("--restore (it was an accident)", restore), ("--delete (it was meant)", delete)] {
        lines.push(format!("\nbrain resume {heading}"));
        lines.extend(effects.iter().map(|effect| format!("  {effect}")));
    }
    lines.push(
        "\nEither way your other edits stay, and every version stays in `brain log`. Nothing was changed.".into(),
    );
    lines.join("\n")
}

fn describe_outcome(answer: Resume, resumed: &Resumed) -> String {
    let files = counted(resumed.files, "file");
    let mut lines = vec![match answer {
        Resume::Restore => format!("Brought back {files}."),
        Resume::Delete => {
            format!("The other devices will follow in {files}; `brain restore` can still bring any back.")
        }
    }];
    if !resumed.declined.is_empty() {
        let paths: Vec<&str> = resumed.declined.iter().map(|path| path.as_str()).collect();
        lines.push(format!("What had been written over them is in `brain log`, as \"declined\": {}", some_of(&paths)));
    }
    lines.push(match &resumed.held {
        Some(reason) => format!("The brake is on again: {reason}. `brain resume` shows the choices."),
        None => "Sync goes on.".into(),
    });
    lines.join("\n")
}

fn some_of(paths: &[&str]) -> String {
    let (named, rest) = paths.split_at(paths.len().min(NAMED));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    printable(&format!("{}{more}", named.join(", ")))
}
