//! `run` and `resume`.

use std::time::Duration;

use consort_agent::{AgentHandle, Report, Runner, Task};
use consort_core::store::{Checkpointer, Filter, StoreError};
use consort_core::{Answer, CancellationToken, Error, History, RunError, Status, threads};
use consort_dispatch::{NextAction, Request, decide_next_action};

use super::setup;
use super::task::{count_stdin_uses, read_task, warn_of_unread_stdin};
use crate::arguments::{Format, Resume, Run, StoreOptions, Temporal};
use crate::failure::{Exit, Failure};
use crate::output::progress::Progress;
use crate::output::result;
use crate::output::text::{print_json, tell};
use crate::signals::cancel_on_signal;

/// How long an owner that was just killed may take to let go.
const DYING: Duration = Duration::from_secs(2);
const EVENT_BACKLOG: usize = 1 << 14;

pub(super) enum Action {
    Run(Task),
    Answer(Vec<Answer>),
}

pub(super) async fn run(
    Run { conversation, task, attach, format, temporal }: Run,
    store: &StoreOptions,
) -> Exit {
    let runner = conversation.runner(store).await?;
    let is_stdin_handled = count_stdin_uses(&task, &attach) > 0 || warn_of_unread_stdin();
    let task = read_task(task, &attach)?;
    if conversation.thread.is_none() && !conversation.no_store && !task.parts.is_empty() {
        tell(format_args!("thread {}", runner.thread_id()));
    }
    let (report, code) = carry_out(&runner, Action::Run(task), format, &temporal).await?;
    if !is_stdin_handled {
        // A slow producer may have written only during the run.
        warn_of_unread_stdin();
    }
    match report {
        Some(report) if !conversation.no_store => {
            result::show_next_step(&report, &setup::same_place(store, Some(&temporal)))
        }
        Some(report) if report.status == Status::Waiting => {
            tell("the team has a question, which with --no-store cannot be answered")
        }
        _ => {}
    }
    Ok(code)
}

pub(super) async fn resume(
    Resume { thread, answer, abandon, team, model, format, temporal }: Resume,
    store: &StoreOptions,
) -> Exit {
    let (place, store) = (setup::same_place(store, Some(&temporal)), store.open_existing().await?);
    let thread = match thread {
        Some(thread) => thread,
        None => {
            let latest = store.list(Filter { limit: 1, ..Filter::ALL }).await?.pop();
            let latest = latest.ok_or_else(|| Failure::usage("the store has no thread to resume"))?;
            tell(format_args!("thread {}", latest.id));
            latest.id
        }
    };
    // With workers, a busy thread is only watched.
    if temporal.temporal.is_none() {
        threads::wait_until_free(&store, &thread, DYING).await?;
    }
    if abandon {
        let history = threads::abandon(&store, &thread).await?;
        let report = Report::of(&history)?;
        if report.status == Status::Done {
            tell("the run was done already, so nothing was abandoned");
        }
        return result::show(&report, format, "").map(|_| 0);
    }
    let history = History::load(&store, &thread).await?;
    if answer.is_empty() && decide_next_action(Some(&history), Request::Resume)? != NextAction::Resume {
        return result::show(
            &Report::of(&history)?,
            Format { events: false, json: format.json || format.events },
            "",
        );
    }
    let runner = setup::runner_for(&history, team.as_deref(), model.as_deref())?.store(store);
    drop(history);
    let (report, code) = carry_out(&runner, Action::Answer(answer), format, &temporal).await?;
    report.iter().for_each(|report| result::show_next_step(report, &place));
    Ok(code)
}

async fn carry_out(
    runner: &Runner<AgentHandle>,
    action: Action,
    format: Format,
    temporal: &Temporal,
) -> Result<(Option<Report>, u8), Failure> {
    if temporal.temporal.is_none() {
        return attend(runner, action, format).await;
    }
    let report = super::temporal::send(temporal, &setup::team_name_of(runner), runner, action).await?;
    result::show(&report, format, "").map(|code| (Some(report), code))
}

/// Runs until the run stops, shows its progress and its result, and returns that with the exit
/// code. There is no report if the store would not let it begin.
pub(super) async fn attend(
    runner: &Runner<AgentHandle>,
    action: Action,
    format: Format,
) -> Result<(Option<Report>, u8), Failure> {
    let cancel = CancellationToken::new();
    let _listener = cancel_on_signal(cancel.clone())?;
    let mut running = runner.clone().cancel_on(cancel);
    let mut events = running.subscribe_with_backlog(EVENT_BACKLOG);
    // A task of its own, so that a slow terminal cannot hold the run up.
    let run = tokio::spawn(async move {
        match action {
            Action::Run(task) => running.run(task).await,
            Action::Answer(answers) => running.answer(answers).await,
        }
    });
    let (mut progress, mut printed) = (Progress::new(), Ok(()));
    while let Some(event) = events.next().await {
        if format.events {
            printed = printed.and_then(|()| print_json(&event))
        } else {
            progress.show(&event)
        }
    }
    let on_screen = progress.finish();
    match printed.and(run.await.map_err(Failure::failed))? {
        Ok(report) => result::show(&report, format, &on_screen).map(|code| (Some(report), code)),
        Err(RunError::Store(error)) => {
            let error =
                Error::new(if matches!(error, StoreError::Busy(_)) { "busy" } else { "store" }, error);
            result::show(&Report::bare(runner.thread_id(), Status::Failed, Some(error.reason())), format, "")
                .map(|code| (None, code))
        }
        Err(refusal) => Err(refusal.into()),
    }
}
