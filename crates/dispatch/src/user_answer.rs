//! A user's message as the answer to the questions that were put to the user.

use consort_agent::{ClientTool, Task, ToolQuestion};
use consort_core::{Answer, History, Question, Responder, RunError, RunLog, Status};
use consort_llm::Part;
use serde_json::{Value, json};

use crate::stored_names::MESSAGE_LABEL;
use crate::{DispatchError, Message};

/// What a user answers to one question, in a protocol that names the question.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UserAnswer {
    /// Any answer that the question accepts. An approval takes `{approved, reason?}`, a boolean, or text as in chat.
    Value(Value),
    /// The user declines to answer. It is ignored if the question has closed.
    Declined,
}

/// What a message may answer. Never an operator's question.
#[derive(Clone, Debug, Default)]
pub(crate) struct AnswerScope {
    /// What the user wrote. It answers the open questions, if `answers` and `tool_results` answer none.
    pub(crate) text: Option<String>,
    /// Whether it is refused unless it is an answer.
    pub(crate) is_required: bool,
    /// The message that must have started the waiting run.
    pub(crate) first_message_id: Option<String>,
    /// By question id.
    pub(crate) answers: Vec<(String, UserAnswer)>,
    /// By the id of a call to a client tool.
    pub(crate) tool_results: Vec<(String, Result<String, String>)>,
}

/// `None` if `message` is no answer.
pub(crate) fn match_user_answers(
    history: Option<&History>,
    message: &Message,
) -> Result<Option<Vec<Answer>>, DispatchError> {
    let scope = &message.answer_scope;
    let run = history.and_then(|history| history.runs().last()).filter(|run| {
        run.status() == Status::Waiting
            && scope.first_message_id.as_deref().is_none_or(|id| run.label(MESSAGE_LABEL) == Some(id))
    });
    let mut open = run.map(|run| run.questions()).transpose()?.unwrap_or_default();
    open.retain(|question| question.responder == Responder::User);

    // A client that names its answers also sends its latest message, which may be the one that started the run.
    let has_named_answers = !scope.answers.is_empty() || !scope.tool_results.is_empty();
    let latest_task = history
        .and_then(|history| history.runs().last())
        .filter(|_| has_named_answers)
        .map(RunLog::input::<Task>)
        .transpose()?;
    let new_text = scope
        .text
        .as_deref()
        .filter(|text| latest_task.as_ref().is_some_and(|task| !task.text().starts_with(text)));
    let note = new_text.map_or_else(String::new, |text| format!("\n\n[The user wrote: {text}]"));

    let mut answers = Vec::new();
    for (id, answer) in &scope.answers {
        match open.iter().find(|question| question.id == *id) {
            Some(question) => answers.push(Answer::to(id, convert_answer(question, answer, &note)?)),
            None if *answer == UserAnswer::Declined => {}
            None => return Err(create_error(format!("no open question for the user has the id `{id}`"))),
        }
    }
    for question in open.iter().filter(|question| question.kind == ClientTool::QUESTION_KIND) {
        let result = scope.tool_results.iter().find(|(id, _)| question.payload["id"] == **id);
        answers.extend(result.map(|(_, result)| match result {
            Ok(text) => Answer::to(&question.id, json!({"result": format!("{text}{note}")})),
            Err(text) => Answer::to(&question.id, json!({"error": format!("{text}{note}")})),
        }));
    }
    if let Some(text) =
        scope.text.as_ref().filter(|text| answers.is_empty() && !open.is_empty() && !text.trim().is_empty())
    {
        if message.task.parts.iter().any(|part| !matches!(part, Part::Text(_))) {
            return Err(create_error(
                "the thread waits for an answer, which can have no attachment; send text only",
            ));
        }
        answers.extend(open.iter().map(|question| Answer::to(&question.id, convert_text(question, text))));
    }
    let is_required = scope.is_required || !scope.answers.is_empty() && new_text.is_none();
    match (answers.is_empty(), run) {
        (true, Some(_)) if is_required => Err(RunError::Waiting(message.get_thread().to_owned()).into()),
        (true, None) if is_required => Err(create_error("the run has no open question for the user")),
        (is_empty, _) => Ok((!is_empty).then_some(answers)),
    }
}

fn convert_answer(question: &Question, answer: &UserAnswer, note: &str) -> Result<Value, DispatchError> {
    match answer {
        UserAnswer::Declined if is_approval(question) => {
            Ok(format!("reject: the user cancelled it{note}").into())
        }
        UserAnswer::Declined if question.kind == ClientTool::QUESTION_KIND => {
            Ok(json!({"error": format!("the user cancelled this call{note}")}))
        }
        UserAnswer::Declined => Ok(format!("[The user declined to answer.]{note}").into()),
        UserAnswer::Value(Value::String(text)) => Ok(convert_text(question, text)),
        UserAnswer::Value(value) if is_approval(question) => convert_approval(value),
        UserAnswer::Value(value) => Ok(value.clone()),
    }
}

/// Only an operator may replace a call's arguments, so any other field is refused.
fn convert_approval(value: &Value) -> Result<Value, DispatchError> {
    let is_known =
        |(key, value): (&String, &Value)| ["approved", "reason"].contains(&&**key) || value.is_null();
    let has_known_fields = value.as_object().is_none_or(|fields| fields.iter().all(is_known));
    match (
        value.get("approved").unwrap_or(value).as_bool().filter(|_| has_known_fields),
        value["reason"].as_str(),
    ) {
        (Some(true), _) => Ok("approve".into()),
        (Some(false), Some(reason)) => Ok(format!("reject: {reason}").into()),
        (Some(false), None) => Ok("reject".into()),
        (None, _) => Err(create_error(
            "an approval takes the boolean `approved`, an optional `reason`, and no other field",
        )),
    }
}

fn convert_text(question: &Question, text: &str) -> Value {
    let word = text.trim().strip_suffix('.').unwrap_or(text.trim());
    match is_approval(question) {
        true if ["yes", "approve"].iter().any(|expected| word.eq_ignore_ascii_case(expected)) => {
            "approve".into()
        }
        true => format!("reject: {text}").into(),
        false if question.kind == ClientTool::QUESTION_KIND => {
            json!({"error": format!("the call was not executed; the user wrote: {text}")})
        }
        false => text.into(),
    }
}

fn is_approval(question: &Question) -> bool {
    ToolQuestion::from_kind(&question.kind) == Some(ToolQuestion::Approval)
}

fn create_error(problem: impl Into<String>) -> DispatchError {
    RunError::BadAnswer(problem.into()).into()
}
