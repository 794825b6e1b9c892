//! `chat`: one run for each line, with questions asked in between.

use consort_agent::{OpenQuestion, Report};
use consort_core::{Answer, RunError};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::run::{Action, attend};
use crate::arguments::{Conversation, Format, StoreOptions};
use crate::failure::{Exit, Failure};
use crate::output::result::{ask, show_next_step};
use crate::output::text::tell;

pub(super) async fn chat(conversation: &Conversation, store: &StoreOptions) -> Exit {
    let runner = conversation.runner(store).await?;
    let mut editor = DefaultEditor::new().map_err(Failure::failed)?;
    let mut latest = match runner.history().await {
        Err(RunError::NoSuchThread(_)) => None,
        history => Some(Report::of(&history?)?).filter(|report| !report.waiting.is_empty()),
    };
    let thread = if conversation.no_store {
        "nothing is stored".to_owned()
    } else {
        format!("thread {}", runner.thread_id())
    };
    tell(format_args!("{thread}; Ctrl-D leaves"));
    loop {
        let action = match latest.as_ref().and_then(|report| report.waiting.first()) {
            Some(question) => read_answer(&mut editor, question)?.map(|answer| Action::Answer(vec![answer])),
            None => read_line(&mut editor, "> ")?.map(|line| Action::Run(line.into())),
        };
        let Some(action) = action else { break };
        match attend(&runner, action, Format::default()).await? {
            (None, code) => return Ok(code),
            (report, _) => latest = report,
        }
    }
    latest
        .iter()
        .filter(|_| !conversation.no_store)
        .for_each(|report| show_next_step(report, &super::setup::same_place(store, None)));
    Ok(latest.map_or(0, |report| crate::failure::exit_code(report.status)))
}

fn read_answer(editor: &mut DefaultEditor, open: &OpenQuestion) -> Result<Option<Answer>, Failure> {
    tell(ask(open));
    while let Some(line) = read_line(editor, "? ")? {
        match open.question.accept(line.into()) {
            Ok(value) => return Ok(Some(Answer::to(&open.question.id, value))),
            Err(problem) => tell(problem),
        }
    }
    Ok(None)
}

/// The next line that is not blank, or `None` when the user leaves.
fn read_line(editor: &mut DefaultEditor, prompt: &str) -> Result<Option<String>, Failure> {
    loop {
        match editor.readline(prompt) {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => {
                return editor
                    .add_history_entry(&line)
                    .map(|_| Some(line.trim().to_owned()))
                    .map_err(Failure::failed);
            }
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(None),
            Err(error) => return Err(Failure::usage(format_args!("cannot read the input: {error}"))),
        }
    }
}
