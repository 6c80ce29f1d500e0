//! A finding that the user has dismissed is a choice about the vault, so it holds on every device.

use anyhow::Result;

use super::Finding;
use crate::choices::Chosen;
use crate::home::Home;
use crate::node::{Client, requests};

fn name(id: &str) -> String {
    format!("dismissed {id}")
}

/// Or takes that back.
pub fn dismiss(home: &Home, id: &str, is_dismissed: bool) -> Result<()> {
    Client::connect(home)?.ask(requests::Choose(vec![(name(id), if is_dismissed { "yes" } else { "" }.into())]))
}

pub fn is_dismissed(home: &Home) -> Result<impl Fn(&Finding) -> bool + use<>> {
    let chosen = Chosen::read(home)?;
    Ok(move |finding: &Finding| chosen.values.get(&name(&finding.id)).is_some_and(|value| !value.is_empty()))
}
