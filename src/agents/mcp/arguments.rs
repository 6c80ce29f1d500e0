//! Reads a call's arguments as its tool's schema wants them. Models send `"5"` for 5, and fields that no tool has.

use rmcp::model::{JsonObject, Tool};
use serde_json::Value;

use crate::loose_json::{as_count, as_text};

pub struct Fitted {
    pub arguments: JsonObject,
    /// The fields that could not be used, which the model is told of.
    pub ignored: Vec<String>,
}

pub fn fit(given: JsonObject, tool: Option<&Tool>) -> Fitted {
    let properties = tool.and_then(|tool| tool.input_schema.get("properties")).unwrap_or(&Value::Null);
    let mut fitted = Fitted { arguments: JsonObject::new(), ignored: Vec::new() };
    // A blank is how some models leave a field out.
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
        let value = match properties[&name]["type"].as_str() {
            Some("string") => as_text(&value).map(Value::from),
            Some("integer") => as_count(&value).map(Value::from),
            _ => None,
        };
        match value {
            Some(value) => drop(fitted.arguments.insert(name, value)),
            None => fitted.ignored.push(name),
        }
    }
    fitted
}
