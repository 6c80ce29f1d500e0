//! Arguments that several commands share.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use jiff::{Span, Timestamp, ZonedDateTime, civil};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::Context;
use crate::agents::{self, AGENTS, Agent};
use crate::net::{NetworkMode, NetworkSettings};
use crate::note::NotePath;
use crate::paths::{real_path, with_home};
use crate::platform::local_zone;
use crate::replica::Moment;
use crate::store::Catalog;
use crate::vault::{Folder, SharedFolder};

#[derive(clap::Args)]
pub struct DeviceArgs {
    /// This device's name [default: SECOND_BRAIN_DEVICE, or the computer's name]
    #[arg(long)]
    pub name: Option<String>,
    /// How devices reach each other [default: internet]
    #[arg(long, value_name = "MODE")]
    network: Option<NetworkMode>,
    /// A relay of your own, in place of the public ones
    #[arg(long, value_name = "URL")]
    relay: Option<String>,
}

impl DeviceArgs {
    pub fn names_network(&self) -> bool {
        self.network.is_some() || self.relay.is_some()
    }

    pub fn network(&self, context: &Context) -> Result<NetworkSettings> {
        let known: NetworkSettings = context.home.settings()?;
        Ok(NetworkSettings {
            mode: self.network.unwrap_or(known.mode),
            relay: self.relay.clone().or(known.relay),
            ..known
        })
    }
}

pub fn agent() -> impl TypedValueParser<Value = &'static Agent> {
    let names = AGENTS.map(|agent| PossibleValue::new(agent.name).help(agent.title));
    PossibleValuesParser::new(names).map(|name| agents::named(&name).unwrap_or(AGENTS[0]))
}

pub fn default_device_name() -> String {
    let host = || gethostname::gethostname().to_string_lossy().split('.').next().unwrap_or_default().to_owned();
    std::env::var("SECOND_BRAIN_DEVICE").ok().filter(|name| !name.is_empty()).unwrap_or_else(host)
}

pub fn folder(typed: &str) -> Result<PathBuf, &'static str> {
    if typed.is_empty() { Err("name a folder") } else { Ok(with_home(typed).into()) }
}

pub fn folder_or_url(typed: &str) -> Result<String, Infallible> {
    Ok(with_home(typed))
}

/// The path from the vault's top of what `typed` names from the working folder, if that lies inside the vault.
///
/// `None` also if nothing is or was there, and `typed` makes more sense from the vault's top.
pub fn from_working_folder(context: &Context, typed: &str) -> Result<Option<String>> {
    let root = real_path(Folder::unfiltered(&context.home)?.root())?;
    let Ok(here) = real_path(Path::new(typed)) else { return Ok(None) };
    let Some(inside) = here.strip_prefix(&root).ok().and_then(Path::to_str) else { return Ok(None) };
    let [inside, typed] = [inside, typed].map(|path| path.replace(std::path::MAIN_SEPARATOR, "/"));
    let was_there = |path: &str| Catalog::open(&context.home).is_ok_and(|catalog| catalog.knows(path));
    let is_known = |path: &str| root.join(path).exists() || was_there(path.trim_end_matches('/'));
    // A path that neither reading finds may be a note's former one, or a typo.
    let looks_local = !typed.contains('/') || typed.starts_with('.');
    Ok((is_known(&inside) || looks_local && !is_known(&typed)).then_some(inside))
}

/// A file or folder: absolute, or relative to the working folder or to the vault. `None` is the whole vault.
pub fn file_or_folder(context: &Context, typed: &str) -> Result<Option<NotePath>> {
    let folder = Folder::unfiltered(&context.home)?;
    let typed = with_home(typed);
    let shared = SharedFolder::all(&context.home)?.iter().find_map(|shared| shared.locate(Path::new(&typed)));
    let is_known = |path: &NotePath| Catalog::open(&context.home).is_ok_and(|catalog| catalog.knows(path.as_str()));
    if let Some(path) = shared.filter(is_known) {
        return Ok(Some(path));
    }
    let typed = &from_working_folder(context, &typed)?.unwrap_or(typed);
    let inside = Path::new(typed).strip_prefix(folder.root()).ok().and_then(Path::to_str).unwrap_or(typed);
    let inside = inside.replace(std::path::MAIN_SEPARATOR, "/");
    Ok(match inside.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => None,
        path => Some(NotePath::new(path)?),
    })
}

pub fn file(context: &Context, typed: &str) -> Result<NotePath> {
    file_or_folder(context, typed)?.context("name a file in the vault")
}

/// An id from `brain log`, a date or time (local unless it has an offset), or a span such as `2h ago`.
pub fn moment(typed: &str) -> Result<Moment, String> {
    let local = |time: civil::DateTime| time.to_zoned_datetime(local_zone()).ok().map(|zoned| zoned.timestamp());
    // A time covers all of its last unit, so the time that `brain log` prints finds that version.
    let through = |time: Timestamp| time.as_millisecond() + if typed.contains('.') { 0 } else { 999 };
    let squeezed = typed.replacen(" +", "+", 1).replacen(" -", "-", 1);
    let time = if typed.len() >= 6 && typed.chars().all(|c| c.is_ascii_hexdigit()) {
        return Ok(Moment::Change(typed.to_owned()));
    } else if let Ok(exact) = squeezed.parse::<Timestamp>() {
        Some(through(exact))
    } else if let Ok(time) = typed.parse::<civil::DateTime>() {
        local(if typed.contains(':') { time } else { time.date().at(23, 59, 59, 0) }).map(through)
    } else {
        let past = typed.parse::<Span>().ok().and_then(|span| ZonedDateTime::now().checked_sub(span.abs()).ok());
        past.map(|past| past.timestamp().as_millisecond())
    };
    time.map(Moment::Time).ok_or_else(|| {
        "give an id from `brain log`, a time such as \"2026-09-29 22:30\", or a span such as \"2h ago\"".into()
    })
}
