//! What the brake holds back, and what each answer does.

use super::printable;
use crate::replica::{Held, Resume, Resumed};
use crate::report::{Harm, counted};

/// Enough names to recognise an accident by. `--json` gives them all.
const NAMED: usize = 5;
pub const EITHER_WAY: &str = "Either way your other edits stay, and every version stays in `brain log`.";

#[derive(Default)]
pub struct Choices {
    pub harmed: Vec<String>,
    /// The effects of each answer.
    pub restore: Vec<String>,
    pub delete: Vec<String>,
}

pub fn choices(held: &Held) -> Choices {
    let Choices { mut harmed, mut restore, mut delete } = Choices::default();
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
        harmed.push(format!("{label}: {}", some_of(&paths)));
        restore.push(if_restored.replace("{}", &files));
        delete.push(if_meant.replace("{}", &files));
    }
    let sent = held.harmed.iter().filter(|file| file.sent).count();
    harmed.extend((sent > 0).then(|| format!("{sent} of them went out before the brake came on.")));
    Choices { harmed, restore, delete }
}

pub fn outcome(answer: Resume, resumed: &Resumed) -> String {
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
