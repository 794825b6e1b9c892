//! How a run stopped, as its user may see it. It has nothing of an operator's questions.

use axum::http::StatusCode;
use consort_agent::{OpenQuestion, Report, RunFailure, ToolQuestion};
use consort_core::{Question, Responder, Status};
use consort_dispatch::{TextChunk, Ticket};

use crate::http::ApiError;

pub(super) enum Ending {
    Answered(String),
    /// With the guard's explanation.
    Rejected(String),
    /// It waits for these questions, and possibly for an operator.
    AskedUser(Vec<OpenQuestion>),
    /// With a notice for the user.
    AskedOperator(String),
    /// It waits only for timers. With a notice for the user.
    Sleeping(String),
    Cancelled(ApiError),
    Failed(ApiError),
}

impl From<Report> for Ending {
    fn from(report: Report) -> Self {
        match report.into_result() {
            Ok(completion) => Self::Answered(completion.to_string()),
            Err(RunFailure::Rejected { explanation }) => Self::Rejected(explanation),
            Err(RunFailure::Waiting { thread, mut questions }) => {
                let is_sleeping = questions.iter().all(|open| open.question.is_timer());
                questions.retain(|open| open.question.responder == Responder::User);
                match (questions.is_empty(), is_sleeping) {
                    (false, _) => Self::AskedUser(questions),
                    (true, true) => Self::Sleeping(format!("This continues later, in thread {thread}.")),
                    (true, false) => Self::AskedOperator(create_waiting_notice(&thread)),
                }
            }
            Err(RunFailure::Stopped { thread, status, stop_reason, message }) => {
                let code = if status == Status::Failed {
                    StatusCode::BAD_GATEWAY
                } else {
                    StatusCode::UNPROCESSABLE_ENTITY
                };
                let error =
                    ApiError::new(code, &stop_reason, format_args!("thread {thread} stopped: {message}"));
                if status == Status::Cancelled { Self::Cancelled(error) } else { Self::Failed(error) }
            }
        }
    }
}

pub(super) fn create_waiting_notice(thread: &str) -> String {
    format!("This needs a person's decision before it can go on. It is waiting in thread {thread}.")
}

pub(super) fn is_approval(question: &Question) -> bool {
    ToolQuestion::from_kind(&question.kind) == Some(ToolQuestion::Approval)
}

/// The questions as one message, which the user's next message answers.
pub(super) fn format_questions(questions: &[OpenQuestion]) -> String {
    let has_approval = questions.iter().any(|open| is_approval(&open.question));
    let prompts = questions.iter().map(|open| &*open.question.prompt);
    prompts.chain(has_approval.then_some("Reply \"yes\" to approve.")).collect::<Vec<_>>().join("\n\n")
}

/// What must follow the text that `ticket` has streamed, for its last message to be `answer`.
pub(super) fn complete_answer(ticket: &Ticket, answer: &str) -> Result<TextChunk, ApiError> {
    ticket.find_remaining_text(answer).ok_or_else(|| {
        let message = format!(
            "the model's reply was interrupted and generated again; the answer is in thread {:?}",
            ticket.get_thread()
        );
        ApiError::new(StatusCode::BAD_GATEWAY, "answer_changed", message)
    })
}
