//! The tools that every agent has in some form: a task list, and a form of questions.

use serde_json::Value;

use crate::config_file::items;
use crate::loose_json::as_text;
use crate::memory::Step;

/// `text_field` names an entry's words.
pub fn task_list(entries: &Value, text_field: &str) -> Option<Step> {
    let open = entries.as_array()?.iter().filter(|entry| !is_closed(&entry["status"]));
    Some(Step::TasksListed(open.filter_map(|entry| entry[text_field].as_str().map(str::to_owned)).collect()))
}

pub fn is_closed(status: &Value) -> bool {
    status.as_str().is_some_and(|status| ["completed", "cancelled", "deleted"].contains(&status))
}

/// `answer_to` is given a question's place and the question. An answer is a text, or a list of them.
pub fn form<'a>(questions: &'a Value, answer_to: impl Fn(usize, &Value) -> &'a Value) -> Vec<Step> {
    let chose = |(place, asked): (usize, &Value)| {
        let answer = answer_to(place, asked);
        let several = Vec::from_iter(items(answer).filter_map(Value::as_str)).join(", ");
        let answer = answer.as_str().map_or(several, str::to_owned);
        (!answer.is_empty()).then_some(Step::Chose { question: as_text(&asked["question"])?, answer })
    };
    items(questions).enumerate().filter_map(chose).collect()
}
