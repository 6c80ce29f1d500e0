//! What becomes of one note that the agent and the vault each have a copy of.

use serde::{Deserialize, Serialize};

use crate::memory::markdown::inert::inert;
use crate::memory::markdown::line_ends::with_line_feeds;
use crate::merge::{self, Side, Three};
use crate::note::Hash;
use crate::secrets;

/// `None` where the note is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Copies {
    pub agents: Option<String>,
    pub vaults: Option<String>,
}

/// The hashes of two copies that were level.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Level {
    agents: Option<Hash>,
    vaults: Option<Hash>,
}

impl Level {
    pub fn is_vaults(&self, text: &str) -> bool {
        self.vaults == Some(Hash::of(text.as_bytes()))
    }
}

fn for_vault(text: &str) -> String {
    inert(&secrets::redact(&with_line_feeds(text)))
}

impl Copies {
    pub fn level(&self) -> Level {
        let hash = |text: &Option<String>| text.as_ref().map(|text| Hash::of(text.as_bytes()));
        Level { agents: hash(&self.agents), vaults: hash(&self.vaults) }
    }

    /// Of two copies that are level, what the next merge starts from.
    pub fn ancestor(&self) -> Option<String> {
        self.agents.as_deref().map(for_vault)
    }

    /// Also tells whether words of the agent's copy have lost against the vault's.
    pub fn reconciled(&self, last: Option<&Level>, ancestor: Option<String>) -> (Self, bool) {
        let now = self.level();
        let agents_is_new = last.is_none_or(|last| last.agents != now.agents);
        let vaults_is_new = last.is_none_or(|last| last.vaults != now.vaults);
        let both = |agents, vaults| Self { agents: Some(agents), vaults: Some(vaults) };
        let (agents, vaults) = match (&self.agents, &self.vaults) {
            (Some(agents), Some(vaults)) => (agents, vaults),
            // An edit wins over a deletion.
            (Some(agents), None) if agents_is_new => return (both(agents.clone(), for_vault(agents)), false),
            (None, Some(vaults)) if vaults_is_new => return (both(secrets::mask(vaults), vaults.clone()), false),
            _ => return (Self::default(), false),
        };
        let cleaned = for_vault(agents);
        let ancestor = match ancestor {
            _ if last.is_none() => String::new(),
            _ if !agents_is_new => cleaned.clone(),
            Some(ancestor) => ancestor,
            None if !vaults_is_new => for_vault(vaults),
            // A purge has dropped the ancestor, and a merge without one would bring the purged text back.
            None => return (both(secrets::mask(vaults), vaults.clone()), true),
        };
        let for_vaults = merge::merge(Three::new(&ancestor, vaults, &cleaned));
        let is_first_meeting = last.is_none() && !for_vaults.is_disputed();
        let vaults =
            if is_first_meeting { for_vaults.text.clone() } else { for_vaults.favouring(Side::Earlier, |_| true) };
        let shown = secrets::mask(&vaults);
        if shown == cleaned {
            return (both(agents.clone(), vaults), !for_vaults.conflicts.is_empty());
        }
        // The agent's copy keeps what the vault was not given.
        let for_agents = merge::merge(Three::new(&cleaned, &shown, &with_line_feeds(agents)));
        let has_lost = !is_first_meeting && !for_vaults.conflicts.is_empty() || !for_agents.conflicts.is_empty();
        (both(for_agents.favouring(Side::Earlier, |_| true), vaults), has_lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copies(agents: &str, vaults: &str) -> Copies {
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        Copies { agents: given(agents), vaults: given(vaults) }
    }

    fn after(level: &Copies, now: &Copies) -> (Copies, bool) {
        now.reconciled(Some(&level.level()), level.ancestor())
    }

    #[test]
    fn each_copy_keeps_what_the_other_may_not_have() {
        let level = copies(
            "- password: walrus9911\n- Tea.\n- [private]\n",
            "- password: [redacted]\n- Tea.\n- <private>Ida</private>\n",
        );
        let mut now = level.clone();
        now.agents = now.agents.map(|text| text.replace("Tea", "Green tea"));
        now.vaults = now.vaults.map(|text| format!("- Milk.\n{text}"));
        let expected = copies(
            "- Milk.\n- password: walrus9911\n- Green tea.\n- [private]\n",
            "- Milk.\n- password: [redacted]\n- Green tea.\n- <private>Ida</private>\n",
        );
        assert_eq!(after(&level, &now), (expected, false));
    }

    #[test]
    fn two_memories_that_meet_are_joined() {
        let (joined, has_lost) =
            copies("# Memory\n\n- Tea.\n- Tabs.\n", "# Memory\n\n- Tea.\n- Milk.\n").reconciled(None, None);
        let text = joined.vaults.clone().unwrap();
        assert_eq!(["Memory", "Tea", "Tabs", "Milk"].map(|word| text.matches(word).count()), [1; 4], "{text}");
        assert_eq!((joined.agents, has_lost), (joined.vaults, false));
    }

    #[test]
    fn a_deletion_passes_unless_the_other_copy_was_edited() {
        let level = copies("a\n", "a\n");
        for (now, expected) in [
            (copies("", "a\n"), copies("", "")),
            (copies("a\n", ""), copies("", "")),
            (copies("b\n", ""), copies("b\n", "b\n")),
            (copies("", "b\n"), copies("b\n", "b\n")),
        ] {
            assert_eq!(after(&level, &now), (expected, false));
        }
    }

    #[test]
    fn words_that_lose_are_reported_and_a_purged_text_stays_out() {
        let level = copies("Port 100.\n", "Port 100.\n");
        let now = copies("Port 150.\n", "Port 120.\n");
        assert_eq!(after(&level, &now), (copies("Port 120.\n", "Port 120.\n"), true));
        let purged = copies("Port 100.\nMore.\n", "Port.\n");
        assert_eq!(purged.reconciled(Some(&level.level()), None), (copies("Port.\n", "Port.\n"), true));
    }
}
