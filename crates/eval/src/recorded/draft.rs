//! A stored thread as a scenario for a suite file.

use consort_agent::{Task, ToolQuestion};
use consort_core::{History, Result};
use serde_json::{Map, Value, json};

use crate::Trial;

/// A scenario that repeats a thread's messages and answers, and expects the tools that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScenarioDraft {
    /// Its keys, as a suite file has them.
    pub fields: Map<String, Value>,
    /// What the thread has, and a scenario cannot.
    pub omissions: Vec<&'static str>,
}

impl ScenarioDraft {
    /// Fails if the thread is not an agent's.
    pub fn from_history(history: &History) -> Result<Self> {
        let (trial, mut answers, mut omissions) = (Trial::from_history(history)?, json!({}), Vec::new());
        for run in history.runs() {
            let task: Task = run.input()?;
            if task.parts.iter().any(|part| part.as_media().is_some()) {
                omissions.push("the thread's attachments");
            }
            if !task.earlier.is_empty() {
                omissions.push("the earlier messages that its client sent");
            }
            for answered in run.list_answered_questions()? {
                let (kind, tool) = (&*answered.question.kind, answered.question.payload["tool"].as_str());
                let slot = match (ToolQuestion::from_kind(kind).and(tool), kind) {
                    (Some(tool), _) => &mut answers[kind][tool],
                    (None, "choice" | "input") => &mut answers[kind],
                    (None, _) if answered.question.is_timer() => continue,
                    (None, _) => {
                        omissions.push("the answers to questions other than approvals, choices and inputs");
                        continue;
                    }
                };
                if !slot.is_null() && *slot != answered.answer {
                    omissions.push("all but the last of the different answers to one kind of question");
                }
                *slot = answered.answer;
            }
        }
        omissions.sort_unstable();
        omissions.dedup();
        let tools: Vec<_> = trial.tool_uses().filter(|call| call.ran).map(|call| &call.tool).collect();
        let fields = [
            ("name", json!(history.thread())),
            ("messages", trial.transcript.iter().map(|exchange| &*exchange.user).collect()),
            ("context", history.context().clone()),
            ("answers", answers),
            ("expect", if tools.is_empty() { Value::Null } else { json!({"tools_in_order": tools}) }),
        ];
        let fields = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!({}));
        Ok(Self { fields: fields.map(|(key, value)| (key.to_owned(), value)).collect(), omissions })
    }

    /// One item for the list `scenarios`. Its values are JSON, which YAML reads exactly.
    pub fn format_yaml(&self) -> String {
        let format_field = |(key, value): (&String, &Value)| match value.as_array() {
            Some(items) => {
                format!("{key}:{}", items.iter().map(|item| format!("\n    - {item}")).collect::<String>())
            }
            None => format!("{key}: {value}"),
        };
        format!("- {}", self.fields.iter().map(format_field).collect::<Vec<_>>().join("\n  "))
    }
}
