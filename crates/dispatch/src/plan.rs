//! Chooses a thread's next step from its journal and its inbox. It reads nothing but its arguments and the clock.

use consort_core::store::{EntryKind, InboxEntry};
use consort_core::{Answer, History, Question, RunError, Status};
use serde_json::Value;

use crate::next_action::{find_run_index, is_dispatched};
use crate::{DispatchError, Message, NextAction, Request, TeamRegistry, decide_next_action};

/// A `usize` is the index of an entry.
pub(crate) enum Step {
    /// The entry has been applied already, or is out of date.
    Delete(usize),
    /// The entry's message can never run.
    Drop(usize, DispatchError),
    Start(usize, Box<Message>),
    /// Resumes with the entry's answers.
    Answer(usize, Vec<Answer>),
    /// Resumes the interrupted run.
    Recover,
    Cancel,
    Fail,
    /// There is nothing to do now.
    Idle,
    /// What comes next needs a team that this process does not have.
    Skip(DispatchError),
}

pub(crate) fn plan_step(
    history: Option<&History>,
    entries: &[InboxEntry],
    teams: &TeamRegistry,
) -> Result<Step, DispatchError> {
    let step = match plan_control_step(history, entries)? {
        Some(step) => step,
        None => return plan_message_step(history, entries, teams),
    };
    match (&step, history.map(|history| teams.find_team(history))) {
        (Step::Answer(..) | Step::Recover | Step::Fail, Some(Err(error))) => Ok(Step::Skip(error)),
        _ => Ok(step),
    }
}

/// Cancels come first, then the interrupted run, and then answers. All of them bypass the queue.
fn plan_control_step(
    history: Option<&History>,
    entries: &[InboxEntry],
) -> Result<Option<Step>, DispatchError> {
    let mut controls = entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| ![EntryKind::Message, EntryKind::Moved].contains(&entry.kind));
    let Some((history, run)) = history.and_then(|history| Some((history, history.runs().last()?))) else {
        return Ok(controls.next().map(|(index, _)| Step::Delete(index)));
    };
    let is_current = |entry: &InboxEntry| entry.key == history.count_transitions().to_string();
    if let Some((index, entry)) = controls.clone().find(|(_, entry)| entry.kind == EntryKind::Cancel) {
        return Ok(Some(if is_current(entry) { Step::Cancel } else { Step::Delete(index) }));
    }
    if is_dispatched(history) {
        let action = decide_next_action(Some(history), Request::Recover)?;
        return Ok(Some(if action == NextAction::Fail { Step::Fail } else { Step::Recover }));
    }
    let questions = if run.status() == Status::Waiting { run.questions()? } else { Vec::new() };
    for (index, entry) in controls {
        let answers = match entry.kind {
            EntryKind::Resume if is_current(entry) => return Ok(Some(Step::Answer(index, Vec::new()))),
            EntryKind::Wake if is_open(&questions, &entry.key) && !entry.is_due() => continue,
            EntryKind::Wake if is_open(&questions, &entry.key) => vec![Answer::wake(&entry.key)],
            // All or none, because a request that lost a race for one question was refused as a whole.
            EntryKind::Answer => match decode_answers(entry)? {
                answers if answers.iter().all(|(id, _)| is_open(&questions, id)) => {
                    answers.into_iter().map(|(id, value)| Answer::to(id, value).mark_accepted()).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        return Ok(Some(if answers.is_empty() { Step::Delete(index) } else { Step::Answer(index, answers) }));
    }
    Ok(None)
}

fn plan_message_step(
    history: Option<&History>,
    entries: &[InboxEntry],
    teams: &TeamRegistry,
) -> Result<Step, DispatchError> {
    let Some(index) = entries.iter().position(|entry| entry.kind == EntryKind::Message) else {
        return Ok(Step::Idle);
    };
    if history.and_then(|history| find_run_index(history, &entries[index].key)).is_some() {
        return Ok(Step::Delete(index));
    }
    let message = Message::decode_entry(&entries[index])?;
    if let Err(error) = teams.get_team(&message.team) {
        return Ok(Step::Skip(error));
    }
    Ok(
        match decide_next_action(history, Request::Message(&message))
            .and_then(|_| teams.check_owner(&message.team, history))
        {
            Ok(()) => Step::Start(index, Box::new(message)),
            Err(DispatchError::Run(RunError::Waiting(_))) => Step::Idle,
            Err(error) => Step::Drop(index, error),
        },
    )
}

fn is_open(questions: &[Question], id: &str) -> bool {
    questions.iter().any(|question| question.id == id)
}

/// Each with the id of its question.
pub(crate) fn decode_answers(entry: &InboxEntry) -> Result<Vec<(String, Value)>, DispatchError> {
    Ok(serde_json::from_slice(&entry.body).map_err(consort_core::Error::from)?)
}
