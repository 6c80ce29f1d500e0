//! Runs the audit beside the page, since in a large vault it takes seconds.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::home::Home;
use crate::memory::Memory;
use crate::memory::auditing::{self, Finding, judge};
use crate::store::Catalog;

/// A small vault is done in this time, and shows no waiting at all.
const PATIENCE: Duration = Duration::from_millis(120);

#[derive(Clone, Default)]
pub struct Audit {
    /// Of the last run that has ended.
    pub findings: Option<Arc<Result<Vec<Finding>>>>,
    pub is_running: bool,
    /// The catalog's cursor when the last run began, and when a model had last reported.
    cursor: Option<(u64, Option<SystemTime>)>,
    runs: u64,
}

#[derive(Clone, Default)]
pub struct Auditor(Arc<(Mutex<Audit>, Condvar)>);

impl Auditor {
    fn audit(&self) -> MutexGuard<'_, Audit> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many have ended.
    pub fn runs(&self) -> u64 {
        self.audit().runs
    }

    /// Starts a run if the vault has changed since the last.
    pub fn latest(&self, home: &Home) -> Result<Audit> {
        let (cursor, mut audit) = (Some((Catalog::open(home)?.cursor()?, judge::last_news(home))), self.audit());
        if audit.cursor != cursor && !audit.is_running {
            (audit.cursor, audit.is_running) = (cursor, true);
            let (auditor, home) = (self.clone(), home.clone());
            std::thread::spawn(move || {
                let findings = Memory::open(&home).and_then(|memory| auditing::audit_with_dismissed(&memory));
                let mut audit = auditor.audit();
                (audit.findings, audit.is_running, audit.runs) = (Some(Arc::new(findings)), false, audit.runs + 1);
                auditor.0.1.notify_all();
            });
        }
        let waited = self.0.1.wait_timeout_while(audit, PATIENCE, |audit| audit.is_running);
        Ok(waited.unwrap_or_else(PoisonError::into_inner).0.clone())
    }
}
