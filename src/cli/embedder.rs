use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::Context;
use super::question::once_for_vault;
use crate::choices::Question;
use crate::embedder::{self, GRANITE, Source};
use crate::memory::Memory;
use crate::memory::searching::{background, embedding};
use crate::net::NetworkSettings;
use crate::wording::{embedder_state, printable};

/// Manage the model that lets recall search by meaning, and across languages
#[derive(clap::Args)]
#[command(after_help = "Example:\n  brain embedder install")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download the model from Hugging Face, or from the mirror that HF_ENDPOINT names
    #[command(after_help = "Example:\n  brain embedder install --from /media/stick/embedder")]
    Install {
        /// Copy it from this folder, and download nothing
        #[arg(long, value_name = "DIR", value_parser = super::arguments::folder)]
        from: Option<PathBuf>,
    },
    /// Delete the model and the vectors; recall goes on by keyword
    #[command(after_help = "Example:\n  brain embedder remove")]
    Remove,
    /// Check the model, and say how many notes have their vectors
    #[command(after_help = "Example:\n  brain embedder status")]
    Status,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    match args.action {
        Action::Install { from } => {
            install(context, &from.map_or_else(|| hub(context), |from| Ok(Source::Folder(from)))?)
        }
        Action::Remove => {
            let removed = embedder::remove(&context.home)?;
            warn_if_overruled();
            let text = if removed { "The model and the vectors are removed." } else { "No model is installed." };
            context.report(&json!({"removed": removed}), || text.into())
        }
        Action::Status => {
            let status = embedding::embedder_status(&Memory::open(&context.home)?)?;
            context.report(&status, || printable(&embedder_state(&status)))
        }
    }
}

/// What there is to install, in words that follow "also".
pub fn on_offer(context: &Context) -> Option<String> {
    let size = GRANITE.bytes() / 1_000_000;
    embedder::folder(&context.home)
        .is_none()
        .then(|| format!("download the model for recall by meaning from Hugging Face, {size} MB"))
}

/// For the end of a set-up at a terminal. With no `answer` it asks. The set-up stands, whatever comes of this.
pub fn offer(context: &Context, answer: Option<bool>) {
    if embedder::folder(&context.home).is_some() {
        return;
    }
    let question = format!(
        "\nRecall can also search by meaning, and across languages, with a model that runs on this computer.\n\
         Download it from Hugging Face now? It takes {} MB.",
        GRANITE.bytes() / 1_000_000
    );
    if answer.unwrap_or_else(|| once_for_vault(context, Question::Model, &question, false).unwrap_or(false)) {
        hub(context).and_then(|hub| install(context, &hub)).unwrap_or_else(|error| eprintln!("warning: {error:#}"));
    } else {
        eprintln!("`brain embedder install` adds recall by meaning at any time.");
    }
}

fn install(context: &Context, source: &Source) -> Result<()> {
    if matches!(source, Source::Hub { .. }) {
        eprintln!("The model is {}, {} MB.", GRANITE.repository, GRANITE.bytes() / 1_000_000);
    }
    let style = ProgressStyle::with_template("Downloading {bar:40} {decimal_bytes}/{decimal_total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(GRANITE.bytes()).with_style(style);
    let changed = embedder::install(&context.home, source, &mut |bytes| bar.set_position(bytes));
    bar.finish_and_clear();
    let changed = changed?;
    warn_if_overruled();
    // A model may be installed before there is a vault.
    if let Ok(memory) = Memory::open(&context.home) {
        background::catch_up_in_background(&memory);
    }
    context.report(&json!({"changed": changed}), || {
        let done = if changed { "The model is installed." } else { "The model was installed already." };
        format!("{done} Notes get their vectors in the background; `brain reindex` makes them now.")
    })
}

fn warn_if_overruled() {
    if let Some(folder) = embedder::named_folder() {
        eprintln!("warning: {} is set, so recall uses the model in {}.", embedder::VARIABLE, folder.display());
    }
}

fn hub(context: &Context) -> Result<Source> {
    Ok(Source::Hub { proxy: context.home.settings::<NetworkSettings>()?.own_proxy()? })
}
