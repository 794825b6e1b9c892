//! Runs one node once: with its retries and its time-out, and without letting it panic.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::compiled::CompiledGraph;
use super::definition::Node;
use crate::context::{Frame, Scope, TaskId};
use crate::journal::Slot;
use crate::stored_names::path::TIMEOUT;
use crate::task::{PanicSafeWork, catch_panic_async, flatten_panic};
use crate::{Command, Context, Error, ErrorCode, EventData, Payload, Result, State};

/// An executing node. It is no `async fn`, because each layer of those copies the command once more.
pub(in crate::graph) type RunningNode<S> = PanicSafeWork<Command<S>>;

impl<S: State> CompiledGraph<S> {
    /// Its result must go through [`check_result`](Self::check_result).
    #[inline(always)]
    pub(in crate::graph) fn start_task(
        self: &Arc<Self>,
        frame: &Arc<Frame>,
        task: TaskId,
        item: Option<Payload>,
        state: Arc<S>,
    ) -> RunningNode<S> {
        let (node, scope) = (self.node(task.node), Scope { frame: frame.clone(), task: Some(task) });
        if node.settings.retry.is_none() && node.settings.timeout.is_none() {
            return node.start(scope, item, state);
        }
        let compiled = self.clone();
        catch_panic_async(|| {
            async move { compiled.node(task.node).run_with_retries(scope, item, state).await }.boxed()
        })
    }

    #[inline(always)]
    pub(in crate::graph) fn check_result(
        &self,
        frame: &Frame,
        task: TaskId,
        result: NodeOutput<S>,
    ) -> Result<Command<S>> {
        let error = match result {
            Ok(Ok(command)) => {
                match frame
                    .run
                    .check_can_proceed(|| frame.task_path(task))
                    .and_then(|()| self.check_routes(task.node, &command.routes))
                {
                    Ok(()) => return Ok(command),
                    Err(error) => error,
                }
            }
            Ok(Err(error)) => error,
            Err(panic) => Error::panicked(&*panic),
        };
        Err(frame.attribute_error(task, error))
    }
}

pub(in crate::graph) type NodeOutput<S> = std::thread::Result<Result<Command<S>>>;

impl<S: State> Node<S> {
    #[inline(always)]
    fn start(&self, scope: Scope, item: Option<Payload>, state: Arc<S>) -> RunningNode<S> {
        catch_panic_async(|| (self.handler)(item, state, Context::from_scope(scope)))
    }

    async fn run_with_retries(
        &self,
        scope: Scope,
        payload: Option<Payload>,
        state: Arc<S>,
    ) -> Result<Command<S>> {
        let retry = self.settings.retry.as_ref();
        let mut frame = scope.to_frame();
        frame.may_repeat |= retry.is_some_and(|retry| retry.attempts > 1);
        let scope = Scope::of(frame);
        let (run, path) = (&scope.frame.run, &scope.frame.path);
        let mut attempt = 1;
        loop {
            let work = self.start(scope.clone(), payload.clone(), state.clone());
            let work = work.map(flatten_panic);
            let result = match self.settings.timeout {
                Some(limit) => run_with_timeout(limit, &scope.frame, work).await,
                None => work.await,
            };
            let error = match result {
                Err(error) if !error.is_halt() && run.find_halt_inside(path).is_none() => error,
                result => return result,
            };
            let Some(delay) = retry.and_then(|retry| retry.wait_after(attempt, &error)) else {
                return Err(error);
            };
            run.record_unhandled_error(path, &error)?;
            run.prepare_restart(path);
            scope.send_event(|| EventData::Retry {
                attempt,
                seconds: delay.as_secs_f64(),
                error: error.to_string(),
            });
            tokio::time::sleep(delay).await;
            attempt += 1;
        }
    }
}

/// A time-out is not repeatable, so it is recorded as a failed effect is.
async fn run_with_timeout<T>(
    limit: Duration,
    frame: &Frame,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let path = format!("{}/{TIMEOUT}", frame.path);
    if let Some(Slot::Failed(reason, _)) = frame.run.get_slot(&path) {
        frame.run.replay.iter().for_each(|replay| replay.skip_scope(&frame.path));
        return Err(Error::in_effect(reason, path));
    }
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let error = Error::new(ErrorCode::Timeout, format_args!("timed out after {limit:?}"));
        let error = Error::in_effect(error.reason().clone(), path);
        frame.run.record_failed_effects(&error).and(Err(error))
    })
}
