//! `brain --help`, with the commands grouped by job. clap has headings only for options.

use clap::Command;

const JOBS: [(&str, &[&str]); 8] = [
    ("Get started", &["init", "pair", "setup", "import"]),
    ("Go on elsewhere", &["continue", "wip"]),
    ("Keep in step", &["status", "sync", "service", "devices", "mailbox", "conflicts"]),
    ("Use the memory", &["ui", "recall", "remember", "forget", "sessions", "audit", "distill"]),
    ("Look back", &["log", "show", "diff", "blame", "restore", "undo", "purge"]),
    ("Prepare for a bad day", &["recovery", "recover", "export"]),
    ("Mend", &["doctor", "resume", "reindex", "embedder"]),
    ("For programs", &["mcp", "hook", "completions"]),
];

pub fn grouped(command: Command) -> Command {
    let mut list = String::new();
    for (job, names) in JOBS {
        list += &format!("\n {job}");
        for found in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = found.get_about().map(ToString::to_string).unwrap_or_default();
            list += &format!("\n  {:12} {}", found.get_name(), about.split(". ").next().unwrap_or_default());
        }
    }
    let template = "{about}\n\n{usage-heading} {usage}\n\nCommands:LIST\n\nOptions:\n{options}{after-help}";
    command.help_template(template.replace("LIST", &list))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_one_job() {
        let command = crate::cli::Cli::command();
        let mut commands = Vec::from_iter(command.get_subcommands().map(clap::Command::get_name));
        let mut listed = Vec::from_iter(super::JOBS.iter().flat_map(|(_, names)| names.iter().copied()));
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, commands);
    }
}
