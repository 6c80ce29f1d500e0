//! The model for recall by meaning: where it is, whether it works, and how it gets here.
//!
//! A hook has no time to check or parse a model. [`prepare`] does that once and leaves its findings in the cache, and
//! [`Model::ready`] trusts them for as long as the files keep their sizes and dates.

mod checksums;
mod download;
mod install;
mod published;

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use brain_encoder::{CONFIG, Encoder, POOLING, TOKENIZER, Vector, WEIGHTS, Workload};
use serde::{Deserialize, Serialize};

pub use self::install::{Source, install, remove};
pub use self::published::GRANITE;
use crate::home::Home;
use crate::{platform, state_file};

/// Names a folder that holds a model, which is then used in place of the installed one.
pub const VARIABLE: &str = "BRAIN_EMBEDDER";

const FILES: [&str; 4] = [CONFIG, POOLING, TOKENIZER, WEIGHTS];
const FINDINGS: &str = "model.json";
const VOCABULARY: &str = "vocabulary";

/// Raise it when a compiled vocabulary changes its form, or a text its vector.
const VERSION: u32 = 1;

/// What a model makes of these is its idea of texts that have nothing in common.
const UNRELATED: [&str; 8] = [
    "When does the last ferry leave for the island?",
    "Knead the dough for ten minutes and let it rise overnight.",
    "The compiler rejects a reference that outlives its owner.",
    "Her landlord raised the rent again in spring.",
    "Glaciers carved these valleys twelve thousand years ago.",
    "Who won the chess tournament?",
    "Take one tablet after meals if the fever returns.",
    "The violin needs new strings before the concert.",
];

/// A model that was found to work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub folder: PathBuf,
    /// Made from its files' contents. Vectors of two models cannot be compared.
    pub id: String,
    /// How many numbers a vector has.
    pub width: usize,
    /// The usual cosine of unrelated texts: near 0 for one model, and 0.7 for another.
    unrelated: f32,
}

#[derive(Serialize, Deserialize)]
struct Findings {
    of: Stamp,
    outcome: Result<Model, String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    version: u32,
    folder: PathBuf,
    /// The size and date of each of [`FILES`] that is there.
    files: [Option<(u64, SystemTime)>; 4],
}

impl Stamp {
    fn of(folder: &Path) -> Self {
        let seen = |name| fs::metadata(folder.join(name)).and_then(|file| Ok((file.len(), file.modified()?))).ok();
        Self { version: VERSION, folder: folder.to_owned(), files: FILES.map(seen) }
    }
}

/// The folder that is meant to hold the model. None if the user has asked for none.
pub fn folder(home: &Home) -> Option<PathBuf> {
    named_folder().or_else(|| Some(installed_folder(home)).filter(|folder| folder.exists()))
}

pub fn named_folder() -> Option<PathBuf> {
    env::var_os(VARIABLE).and_then(|folder| std::path::absolute(folder).ok())
}

fn installed_folder(home: &Home) -> PathBuf {
    home.file("embedder")
}

/// Holds all that is derived from the model. It is part of the cache, so a purge empties it.
pub fn cache_dir(home: &Home) -> PathBuf {
    home.cache_dir().join("meaning")
}

/// What [`prepare`] found, if the folder is still as it was then.
fn findings(home: &Home, folder: &Path) -> Option<Result<Model, String>> {
    let findings: Findings = state_file::read_if_sound(&cache_dir(home).join(FINDINGS))?;
    (findings.of == Stamp::of(folder)).then_some(findings.outcome)
}

/// Whether there is a model that [`prepare`] has not looked at.
pub fn is_unchecked(home: &Home) -> bool {
    folder(home).is_some_and(|folder| findings(home, &folder).is_none())
}

/// Reads the whole model and tries it, which takes about a second. None if the user has asked for no model.
pub fn prepare(home: &Home) -> Result<Option<Model>> {
    let Some(folder) = folder(home) else { return Ok(None) };
    let (stamp, cache) = (Stamp::of(&folder), cache_dir(home));
    let remedy = match named_folder() {
        Some(_) => format!("mend that folder, or unset {VARIABLE}"),
        None => "`brain embedder install` replaces it".into(),
    };
    let tried = try_out(&folder).map_err(|error| format!("{error:#}; {remedy}"));
    home.create()?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    if let Ok((_, vocabulary)) = &tried {
        platform::replace_file(&cache.join(VOCABULARY), vocabulary)
            .with_context(|| format!("cannot write in {}", cache.display()))?;
    }
    let findings = Findings { of: stamp, outcome: tried.map(|(model, _)| model) };
    state_file::write(&cache.join(FINDINGS), &findings)?;
    findings.outcome.map(Some).map_err(|problem| anyhow!(problem))
}

/// The model in a folder, and its compiled vocabulary.
fn try_out(folder: &Path) -> Result<(Model, Vec<u8>)> {
    ensure!(folder.is_dir(), "the model's folder {} is not there", folder.display());
    let sums = checksums::verified(folder)?;
    let vocabulary = brain_encoder::compile_vocabulary(folder)?;
    let encoder = Encoder::open(folder, vocabulary.clone(), Workload::OneText)?;
    let vectors: Vec<_> = encoder.encode(&UNRELATED, usize::MAX)?.iter().map(|values| Vector::new(values)).collect();
    let pairs =
        vectors.iter().enumerate().flat_map(|(at, one)| vectors[..at].iter().map(|other| one.cosine_with(other)));
    let cosines: Vec<f32> = pairs.collect();
    let unrelated = cosines.iter().sum::<f32>() / cosines.len() as f32;
    ensure!(unrelated < 0.99, "the model in {} gives every text the same vector", folder.display());
    let id = blake3::hash(&serde_json::to_vec(&(VERSION, sums))?).to_hex()[..16].to_owned();
    Ok((Model { folder: folder.to_owned(), id, width: encoder.width(), unrelated }, vocabulary))
}

impl Model {
    /// Quick, and none unless [`prepare`] has found that it works.
    pub fn ready(home: &Home) -> Option<Self> {
        findings(home, &folder(home)?)?.ok()
    }

    /// For a caller that can wait for [`prepare`].
    pub fn prepared(home: &Home) -> Result<Option<Self>> {
        Self::ready(home).map_or_else(|| prepare(home), |model| Ok(Some(model)))
    }

    pub fn open(&self, home: &Home, workload: Workload) -> Result<Encoder> {
        let vocabulary = fs::read(cache_dir(home).join(VOCABULARY)).context("cannot read the compiled vocabulary");
        let opened = vocabulary.and_then(|vocabulary| Encoder::open(&self.folder, vocabulary, workload));
        // The findings no longer hold. The next `prepare` mends the cause, or records it.
        opened.inspect_err(|_| drop(fs::remove_file(cache_dir(home).join(FINDINGS))))
    }

    /// A cosine on a scale that all models share: about 0 for unrelated texts, and 1 for equal ones.
    pub fn closeness(&self, cosine: f32) -> f32 {
        (cosine - self.unrelated) / (1.0 - self.unrelated)
    }
}
