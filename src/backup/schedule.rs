//! The export that runs by itself.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use super::upstream::named_remotes;
use super::{Exported, Job, LargeFiles};
use crate::git::{Git, Remote};
use crate::home::{Home, Settings};
use crate::report::local_time;
use crate::state_file;
use crate::store::Catalog;

const ATTEMPT_FILE: &str = "export-attempt.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ExportSettings {
    /// The least time between two exports, such as `1h`. Without it none runs by itself.
    every: Option<String>,
    #[serde(flatten)]
    job: Job,
}

impl Settings for ExportSettings {
    const SECTION: &'static str = "export";
}

/// The last run of the saved job.
#[derive(Default, Serialize, Deserialize)]
struct Attempt {
    time: Timestamp,
    /// The catalog's cursor before an export that left nothing to try again.
    covers: Option<u64>,
    error: Option<String>,
    #[serde(default)]
    too_large: Vec<String>,
}

impl Attempt {
    fn load(home: &Home) -> Option<Self> {
        state_file::read_if_sound(&home.file(ATTEMPT_FILE))
    }

    /// Dated now.
    fn save(self, home: &Home) -> Result<()> {
        state_file::write(&home.file(ATTEMPT_FILE), &Self { time: Timestamp::now(), ..self })
    }
}

/// Reads a length of time such as `30m`, `6h` or `1d`.
pub fn interval(text: &str) -> Result<Duration> {
    let advice = || format!("{text:?} is not a length of time; write it like 90s, 30m, 6h or 1d");
    let span: Span = text.trim().to_lowercase().parse().ok().with_context(advice)?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().with_context(advice)?;
    ensure!(length.is_positive(), advice());
    Ok(length.unsigned_abs())
}

pub fn saved_job(home: &Home) -> Result<Option<Job>> {
    let job = home.settings::<ExportSettings>()?.job;
    Ok((!job.dir.as_os_str().is_empty()).then_some(job))
}

/// For a job that has just succeeded.
pub fn start_schedule(home: &Home, job: &Job, every: &str) -> Result<()> {
    home.save_settings(&ExportSettings { every: Some(every.to_owned()), job: anchored(job)? })?;
    Attempt::default().save(home)
}

/// Tells whether there was a schedule.
pub fn stop_schedule(home: &Home) -> Result<bool> {
    let mut settings: ExportSettings = home.settings()?;
    let was_on = settings.every.take().is_some();
    if was_on {
        home.save_settings(&settings)?;
    }
    Ok(was_on)
}

/// Whether the interval has passed and there may be something to do. It runs no git.
pub fn export_due(home: &Home) -> bool {
    let every = home.settings::<ExportSettings>().ok().and_then(|settings| interval(&settings.every?).ok());
    let Some(every) = every else { return false };
    let Some(last) = Attempt::load(home) else { return true };
    // The distance either way, so that a clock that was once set far ahead does not stop the backups.
    Timestamp::now().duration_since(last.time).unsigned_abs() >= every
        && (last.covers.is_none() || last.covers != cursor(home))
}

/// Runs the saved job, unless it is not due or another export is running.
pub fn export_if_due(home: &Home, timeout: Duration) -> Result<Option<Exported>> {
    let lock = super::lock_file(home)?;
    let Some(job) = saved_job(home)? else { return Ok(None) };
    if lock.try_lock().is_err() || !export_due(home) {
        return Ok(None);
    }
    // First, so that a run that is killed also waits out the interval.
    Attempt { covers: None, ..Attempt::load(home).unwrap_or_default() }.save(home)?;
    let before = cursor(home);
    // Making it anew could fill the folder where an unplugged disk belongs.
    let outcome = if job.dir.join(".git").exists() {
        super::run(home, &job, timeout, LargeFiles::Skip)
    } else {
        Err(anyhow!("{} is gone; plug its disk in, or run `brain export` to make it again", job.dir.display()))
    };
    let is_complete = outcome.as_ref().is_ok_and(|exported| exported.skipped.len() == exported.too_large.len());
    let attempt = Attempt {
        covers: before.filter(|_| is_complete),
        error: outcome.as_ref().err().map(|error| format!("{error:#}")),
        too_large: outcome.as_ref().map(|exported| exported.too_large.clone()).unwrap_or_default(),
        ..Attempt::default()
    };
    attempt.save(home)?;
    outcome.map(Some)
}

/// Running the saved job by hand clears its last error.
pub(super) fn note_success(home: &Home, job: &Job) -> Result<()> {
    let Some(saved) = saved_job(home)? else { return Ok(()) };
    let job = anchored(job)?;
    if (saved.dir, saved.remote) == (job.dir, job.remote) { Attempt::default().save(home) } else { Ok(()) }
}

/// Why the export that runs by itself is failing, if it is. Nobody sees its output.
pub fn export_problem(home: &Home) -> Option<String> {
    let every =
        home.settings::<ExportSettings>().and_then(|settings| settings.every.as_deref().map(interval).transpose());
    match every {
        Err(error) => Some(format!("The git export does not run: {error:#}")),
        Ok(None) => None,
        Ok(Some(_)) => {
            let last = Attempt::load(home)?;
            if let Some(error) = last.error {
                return Some(format!("The git export failed at {}: {error}", local_time(last.time)));
            }
            let (first, more) = last.too_large.split_first()?;
            let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
            Some(format!(
                "The git export leaves out {first:?}{more}, too large for its remote. \
                 `brain export` tries again; a rule in .gitignore ends this message."
            ))
        }
    }
}

/// The same job, whatever folder it is later run from.
fn anchored(job: &Job) -> Result<Job> {
    let named = named_remotes(Git::at(&job.dir))?;
    let anchor = |git_path: &String| -> Result<String> {
        let is_name = named.iter().any(|(name, _)| name == git_path);
        Ok(if is_name { git_path.clone() } else { Remote::new(git_path)?.as_str().to_owned() })
    };
    let remote = job.remote.as_ref().map(anchor).transpose()?;
    Ok(Job { dir: dunce::canonicalize(&job.dir)?, remote, ..job.clone() })
}

fn cursor(home: &Home) -> Option<u64> {
    Catalog::open(home).and_then(|catalog| catalog.cursor()).ok()
}

/// What is exported, how often, and when that was last tried.
pub fn schedule(home: &Home) -> Option<(Job, String, Option<Timestamp>)> {
    let ExportSettings { every, job } = home.settings().ok()?;
    Some((job, every?, Attempt::load(home).map(|attempt| attempt.time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_read_as_people_write_them() {
        for (text, seconds) in [("90s", 90), ("30m", 1800), ("1H", 3600), ("1d", 86_400), ("2 hours", 7200)] {
            assert_eq!(interval(text).unwrap(), Duration::from_secs(seconds));
        }
        for text in ["", "5", "0s", "-1h", "1 month", "soon"] {
            assert!(interval(text).is_err(), "{text}");
        }
    }
}
