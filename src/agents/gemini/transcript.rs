//! Reads the rows of Gemini CLI's record of a chat. A message is written again, whole, each time one of its calls moves on.

use std::collections::HashSet;

use serde_json::Value;

use super::wire::prompt_of;
use crate::agents::event::{tools, typed};
use crate::config_file::items;
use crate::loose_json::as_text;
use crate::memory::{Row, RowReader, Step, TurnStart};

const PLAN_REFUSED: &str = "Plan rejected.";
const REASON: &str = "User feedback:";

#[derive(Default)]
pub struct Reader {
    /// The messages, calls and results that have been taken.
    taken: HashSet<String>,
    /// The first message of those that were rewound, until the next prompt.
    rewound: Option<String>,
}

impl RowReader for Reader {
    fn read(&mut self, row: &Value) -> Row {
        self.rewound = row["$rewindTo"].as_str().map(str::to_owned).or(self.rewound.take());
        let (id, mut steps) = (row["id"].as_str().unwrap_or_default(), Vec::new());
        let text = as_text(&row["content"]).filter(|text| !text.trim().is_empty());
        match text.filter(|_| self.taken.insert(id.to_owned())) {
            Some(text) if row["type"] == "gemini" => steps.push(Step::Said(typed::without_injected(&text))),
            Some(text) if row["type"] == "user" => {
                let follows = self.rewound.take().into_iter().chain([id.to_owned()]).collect();
                steps.push(Step::Started(TurnStart { prompt: prompt_of(&text), follows, rewinds: 0 }));
            }
            _ => {}
        }
        for call in items(&row["toolCalls"]) {
            steps.extend(self.taken.insert(format!("call {}", call["id"])).then_some(Step::Called));
            if !call["result"].is_null() && self.taken.insert(format!("result {}", call["id"])) {
                steps.extend(outcome(call));
            }
        }
        Row { steps, ..Row::default() }
    }
}

fn outcome(call: &Value) -> Vec<Step> {
    let (arguments, response) = (&call["args"], &call["result"][0]["functionResponse"]["response"]);
    let output = response["output"].as_str().unwrap_or_default();
    match call["name"].as_str().unwrap_or_default() {
        "write_todos" if call["status"] == "success" => {
            Vec::from_iter(tools::task_list(&arguments["todos"], "description"))
        }
        "ask_user" => {
            let output: Value = serde_json::from_str(output).unwrap_or_default();
            tools::form(&arguments["questions"], |place, _| &output["answers"][place.to_string()])
        }
        "exit_plan_mode" if output.starts_with(PLAN_REFUSED) => {
            let reason = output.split_once(REASON).and_then(|(_, rest)| rest.split("\n\nThe plan is stored at").next());
            [Step::PlanRefused].into_iter().chain(reason.map(|it| Step::Interjected(it.trim().to_owned()))).collect()
        }
        _ => Vec::new(),
    }
}
