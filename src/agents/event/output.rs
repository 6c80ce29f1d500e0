//! The form of reply that several agents share.

use serde_json::{Map, Value, json};

use super::{EventKind, Reply};
use crate::memory::quoting::frame::clip;

/// The most that every agent takes from one hook, in UTF-16 units.
pub const CAP: usize = 10_000;

/// What an agent calls the events at which a hook can add context.
pub struct EventNames {
    pub prompt: &'static str,
    pub before_tool: &'static str,
    pub after_tool: &'static str,
    /// Not an event: the field of a reply that makes it look for skills again.
    pub reload_skills: Option<&'static str>,
}

impl EventNames {
    fn of(&self, kind: &EventKind) -> Option<&'static str> {
        match kind {
            EventKind::SessionStart { .. } => Some("SessionStart"),
            EventKind::Prompt { .. } => Some(self.prompt),
            EventKind::WillRead { .. } | EventKind::WillWrite { .. } | EventKind::WillRemember { .. } => {
                Some(self.before_tool)
            }
            EventKind::Read { .. } | EventKind::Wrote { .. } => Some(self.after_tool),
            EventKind::Several(kinds) => self.of(kinds.first()?),
            _ => None,
        }
    }

    pub fn render(&self, kind: &EventKind, reply: &Reply) -> Option<String> {
        let mut output = Map::new();
        if let Some(name) = self.of(kind).filter(|_| !reply.context.is_empty() || reply.allows) {
            let mut specific = json!({"hookEventName": name});
            if !reply.context.is_empty() {
                specific["additionalContext"] = clip(&reply.context, CAP).into();
            }
            if reply.allows {
                specific["permissionDecision"] = "allow".into();
            }
            if let Some(field) = self.reload_skills.filter(|_| reply.has_new_skills) {
                specific[field] = true.into();
            }
            output.insert("hookSpecificOutput".into(), specific);
        }
        if !reply.messages.is_empty() {
            output.insert("systemMessage".into(), clip(&reply.messages.join("\n"), CAP).into());
        }
        (!output.is_empty()).then(|| Value::Object(output).to_string())
    }
}
