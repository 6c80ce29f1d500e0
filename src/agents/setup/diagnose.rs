//! What `brain doctor` says of the agents: a set-up that would change something has found a fault.

use anyhow::Result;

use super::receipt::Receipt;
use super::wiring::Wiring;
use crate::agents::agent::Agent;
use crate::agents::hook::last_run;
use crate::agents::scope::is_same;
use crate::agents::{AGENTS, routing};
use crate::choices::{Chosen, Exclusions};
use crate::home::Home;
use crate::memory::MemorySettings;
use crate::platform::plain_path;
use crate::report::local_time;
use crate::vault::Folder;

/// Whether each is fine, and what it says.
type Findings = Vec<(bool, String)>;

pub fn diagnose(home: &Home) -> Findings {
    let failure = |error: anyhow::Error| vec![(false, format!("{error:#}"))];
    // The hooks cannot be judged without these.
    let folder = match home.settings::<MemorySettings>().and_then(|_| Folder::open(home)) {
        Ok(folder) => folder,
        Err(error) => return failure(error),
    };
    let mut findings: Findings =
        AGENTS.iter().flat_map(|agent| of(agent, home, &folder).unwrap_or_else(failure)).collect();
    if findings.is_empty() {
        let names = AGENTS.map(|agent| agent.name).join("|");
        return vec![(true, format!("No agent is wired to this vault; `brain setup {names}` does that."))];
    }
    findings.extend(routing::read(home, &folder, None).err().into_iter().flat_map(failure));
    findings.extend(from_other_devices(home).unwrap_or_else(failure));
    findings
}

/// What holds here though this device's own settings do not show it.
fn from_other_devices(home: &Home) -> Result<Findings> {
    let mut findings = Findings::new();
    for (device, Exclusions { no_capture, no_recall, .. }) in Chosen::read(home)?.exclusions {
        let lists = [("no_capture", no_capture), ("no_recall", no_recall)].into_iter().filter(|(_, it)| !it.is_empty());
        findings
            .extend(lists.map(|(key, it)| (true, format!("`{key}` on {device} holds here too: {}.", it.join(", ")))));
    }
    Ok(findings)
}

fn of(agent: &Agent, home: &Home, folder: &Folder) -> Result<Findings> {
    let (Agent { name, title, .. }, own_folder) = (agent, (agent.folder)()?);
    let receipt = Receipt::load(&Receipt::path(home, name, &own_folder))?;
    if receipt.is_none() && !(agent.wired_homes)().iter().any(|wired| is_same(wired, home)) {
        return Ok(Vec::new());
    }
    let mut wiring =
        Wiring::new(home, agent.name, (agent.wired_homes)(), own_folder.clone(), receipt.unwrap_or_default())?;
    wiring.vault = plain_path(folder.root())?;
    if let Some(wired) = wiring.receipt.program.clone() {
        let real = |program: &str| dunce::canonicalize(program).ok();
        if real(&wired) != real(&wiring.own.program) {
            let why = if real(&wired).is_some() { "is another copy of brain" } else { "does not exist" };
            return Ok(vec![(false, format!("{title}'s hooks run {wired}, which {why}; run `brain setup {name}`."))]);
        }
        wiring.own.program = wired;
    }
    (agent.wire)(&mut wiring)?;
    let lacking: Vec<String> = wiring.documents.pending()?.changes().map(|change| change.what).collect();
    let mut faults = wiring.obstacles;
    faults.extend((!lacking.is_empty()).then(|| {
        format!("{title}'s entries are missing or outdated. Run `brain setup {name}`, to: {}.", lacking.join("; "))
    }));
    if faults.is_empty() {
        let ran = match last_run::time(home, agent) {
            Some(time) => format!("They last ran for a session that started {}", local_time(time)),
            None => "They have not run yet; if they do not at its next session, it does not load them".into(),
        };
        return Ok(vec![(true, format!("{title}'s hooks are in {}. {ran}.", own_folder.display()))]);
    }
    Ok(faults.into_iter().map(|fault| (false, fault)).collect())
}
