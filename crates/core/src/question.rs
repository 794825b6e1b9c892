//! Questions that a run puts to a person, and the checking of their answers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::RunError;
use crate::stored_names::{PAUSE, TIMER, WAKE};

/// A question for a person. See [`Context::ask`](crate::Context::ask).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Unique in its thread, and the same for as long as the question is open.
    pub id: String,
    /// What sort of question it is, such as `approval`. Each crate adds kinds of its own.
    pub kind: String,
    /// Who asks: names from the outermost inwards.
    pub path: Vec<String>,
    /// The question in words.
    pub prompt: String,
    /// What it is about, for programs.
    pub payload: Value,
    /// The JSON Schema that an answer must meet.
    pub schema: Value,
    /// The valid answers in words, if the asker gave them.
    pub hint: Option<String>,
    /// Who may answer it.
    #[serde(default)]
    pub responder: Responder,
    /// When it closes without an answer, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<String>,
}

/// Who may answer a [`Question`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Responder {
    /// Only whoever runs the team.
    #[default]
    Operator,
    /// Also the user of the conversation.
    User,
}

/// An answer, for [`Runner::answer`](crate::Runner::answer).
///
/// A string that the question does not accept is also tried as JSON, so text typed by a person can
/// be passed on as it is.
#[derive(Clone, Debug)]
pub struct Answer {
    id: Option<String>,
    value: Value,
    origin: AnswerOrigin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum AnswerOrigin {
    Person,
    /// It was checked against the deadlines when it was stored.
    Inbox,
    Clock,
}

impl Question {
    /// A question whose answer is a `T`.
    pub fn new<T: JsonSchema>(kind: &str, prompt: impl Into<String>) -> Self {
        Self::with_schema(kind, prompt, schemars::schema_for!(T).to_value())
    }

    /// A question whose answer meets a JSON Schema.
    pub fn with_schema(kind: &str, prompt: impl Into<String>, schema: Value) -> Self {
        let (kind, prompt) = (kind.to_owned(), prompt.into());
        let (id, path, payload, hint, responder, deadline) = Default::default();
        Self { id, kind, path, prompt, payload, schema, hint, responder, deadline }
    }

    /// Sets the [`payload`](Self::payload).
    #[must_use]
    pub fn about(mut self, payload: Value) -> Self {
        self.payload = payload;
        self
    }

    /// Sets the [`hint`](Self#structfield.hint).
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the [`responder`](Self::responder).
    #[must_use]
    pub fn for_responder(self, responder: Responder) -> Self {
        Self { responder, ..self }
    }

    /// The [`deadline`](Self::deadline), at which the run must be resumed.
    pub fn get_wake_time(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.deadline.as_ref()?).ok()
    }

    /// Whether it is that of a [sleep](crate::Context::sleep), which needs no person.
    pub fn is_timer(&self) -> bool {
        self.kind == TIMER
    }

    pub(crate) fn set_deadline(&mut self, unix_ms: u64) {
        self.deadline =
            Some(humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(unix_ms)).to_string());
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.get_wake_time().is_some_and(|time| time <= SystemTime::now())
    }

    /// The answer as it would be recorded, or why it is refused.
    pub fn accept(&self, value: Value) -> Result<Value, String> {
        let validator = jsonschema::validator_for(&self.schema)
            .map_err(|error| format!("the question's schema is not valid: {error}"))?;
        if validator.is_valid(&value) {
            return Ok(value);
        }
        let value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
        let problem = validator.validate(&value).err().map(|error| error.to_string());
        match (problem, &self.hint) {
            (None, _) => Ok(value),
            (Some(problem), None) => Err(problem),
            (Some(problem), Some(hint)) if value.is_object() => Err(format!("{problem}; answer {hint}")),
            (Some(_), Some(hint)) => Err(format!("{value} is not an answer; answer {hint}")),
        }
    }
}

impl Answer {
    /// Ends the timer with this id. For another question with a deadline, it only resumes the run.
    pub fn wake(id: impl Into<String>) -> Self {
        Self { origin: AnswerOrigin::Clock, ..Self::to(id, WAKE) }
    }

    /// An answer to the one question that is open.
    pub fn new(value: impl Into<Value>) -> Self {
        Self { id: None, value: value.into(), origin: AnswerOrigin::Person }
    }

    /// An answer to the question with this id.
    pub fn to(id: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { id: Some(id.into()), ..Self::new(value) }
    }

    /// Marks it as accepted earlier by [`RunLog::check_answers`](crate::RunLog::check_answers), so that it holds after a deadline too.
    #[must_use]
    pub fn mark_accepted(self) -> Self {
        Self { origin: AnswerOrigin::Inbox, ..self }
    }
}

/// Pairs each answer with its question's id. One bad answer refuses them all.
pub(crate) fn match_answers(
    open: &[Question],
    answers: Vec<Answer>,
) -> Result<Vec<(String, Value)>, RunError> {
    let ids = || open.iter().map(|question| question.id.as_str()).collect::<Vec<_>>().join(", ");
    let mut matched: Vec<(String, Value)> = Vec::new();
    for Answer { id, value, origin } in answers {
        let question = match (&id, open) {
            (_, []) => Err("no question is open".to_owned()),
            (None, [only]) => Ok(only),
            (None, _) => Err(format!("several questions are open, so each answer needs an id: {}", ids())),
            (Some(id), _) => (open.iter().find(|question| question.id == *id))
                .ok_or_else(|| format!("no open question has the id `{id}`; open: {}", ids())),
        }
        .map_err(RunError::BadAnswer)?;
        if matched.iter().any(|(id, _)| *id == question.id) {
            return Err(RunError::BadAnswer(format!("question {} is answered twice", question.id)));
        }
        match origin {
            AnswerOrigin::Clock if !question.is_timer() => continue,
            AnswerOrigin::Person => check_deadlines(question, open).map_err(RunError::BadAnswer)?,
            _ => {}
        }
        matched.push((question.id.clone(), question.accept(value).map_err(RunError::BadAnswer)?));
    }
    Ok(matched)
}

fn check_deadlines(question: &Question, open: &[Question]) -> Result<(), String> {
    // An overdue timer counts too, or a late answer would win its race in a `select`.
    let is_relevant = |other: &&Question| other.is_timer() || other.id == question.id;
    match open
        .iter()
        .filter(is_relevant)
        .find(|other| other.is_overdue())
        .and_then(|other| other.deadline.as_ref())
    {
        Some(deadline) if ![PAUSE, TIMER].contains(&&*question.kind) => Err(format!(
            "a deadline passed at {deadline}, which may close question {}; resume the run with no answer first",
            question.id
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_question(kind: &str, deadline: Option<&str>) -> Question {
        Question {
            id: kind.to_owned(),
            deadline: deadline.map(String::from),
            ..Question::new::<String>(kind, "")
        }
    }

    #[test]
    fn a_new_answer_is_refused_after_its_deadline_or_that_of_a_timer() {
        for (deadline, is_accepted) in [("2999-01-01T00:00:00Z", true), ("2001-01-01T00:00:00Z", false)] {
            let with_timer = vec![create_question("offer", None), create_question(TIMER, Some(deadline))];
            assert_eq!(match_answers(&with_timer, vec![Answer::wake(TIMER)]).unwrap().len(), 1);
            for open in [with_timer, vec![create_question("offer", Some(deadline))]] {
                assert_eq!(match_answers(&open, vec![Answer::to("offer", "yes")]).is_ok(), is_accepted);
                assert!(match_answers(&open, vec![Answer::to("offer", "yes").mark_accepted()]).is_ok());
                assert_eq!(match_answers(&open, vec![Answer::wake("offer")]).unwrap(), []);
            }
        }
    }
}
