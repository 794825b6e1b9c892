//! The timeout of one attempt at a tool call.

use std::sync::Arc;
use std::time::Duration;

use consort_core::Context;
use consort_llm::Part;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::{Tool, ToolError};

/// After a suspension of the process, timers fire before finished I/O is noticed. So an expired call
/// gets as long again as its timer was late, within these bounds.
const MIN_GRACE_PERIOD: Duration = Duration::from_millis(10);
const MAX_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// Keeps a deadline within the range of `Instant`.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The timer of a tool's [timeout](crate::ToolPolicy::timeout). A tool gets it from
/// [`Context::extension`].
#[derive(Clone, Debug)]
pub struct CallTimer {
    timeout: Duration,
    state: Arc<watch::Sender<TimerState>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum TimerState {
    Running { deadline: Instant },
    Paused,
    Expired,
}

/// Restarts the [`CallTimer`] when it is dropped.
#[derive(Debug)]
#[must_use]
pub struct TimerPause(Option<Arc<CallTimer>>);

/// Calls `tool` directly, under the timeout of its policy. Nothing is approved or recorded.
pub async fn call_with_timeout(
    tool: &dyn Tool,
    arguments: Value,
    mut cx: Context,
) -> Result<Vec<Part>, ToolError> {
    if tool.is_journalled() {
        return tool.call(arguments, cx).await;
    }
    let timeout = tool.policy().get_timeout();
    let timer = CallTimer { timeout, state: Arc::new(watch::Sender::new(TimerState::Paused)) };
    timer.restart();
    cx.provide(timer.clone());
    let reporter = cx.reporter();
    let mut call = tool.call(arguments, cx);
    tokio::select! {
        biased;
        result = &mut call => return result,
        () = timer.wait_for_expiry() => timer.state.send_replace(TimerState::Expired),
    };
    drop(call);
    reporter.prepare_restart();
    Err(ToolError::Unknown(format!("it timed out after {timeout:?}")))
}

impl CallTimer {
    /// Stops the timer of the call that has `cx`, while the tool waits for a resource before it acts.
    pub fn pause(cx: &Context) -> TimerPause {
        let timer = cx.extension::<Self>();
        if let Some(timer) = &timer {
            timer.state.send_replace(TimerState::Paused);
        }
        TimerPause(timer)
    }

    /// Whether the call's future is being dropped for its timeout, and not for a cancellation.
    pub fn has_expired(&self) -> bool {
        *self.state.borrow() == TimerState::Expired
    }

    fn restart(&self) {
        self.state
            .send_replace(TimerState::Running { deadline: Instant::now() + self.timeout.min(MAX_TIMEOUT) });
    }

    async fn wait_for_expiry(&self) {
        let mut receiver = self.state.subscribe();
        loop {
            let state = *receiver.borrow_and_update();
            let expiry = async {
                let TimerState::Running { deadline } = state else { return std::future::pending().await };
                tokio::time::sleep_until(deadline).await;
                tokio::time::sleep(deadline.elapsed().clamp(MIN_GRACE_PERIOD, MAX_GRACE_PERIOD)).await;
            };
            tokio::select! {
                biased;
                _ = receiver.changed() => {}
                () = expiry => return,
            }
        }
    }
}

impl Drop for TimerPause {
    fn drop(&mut self) {
        if let Some(timer) = &self.0 {
            timer.restart();
        }
    }
}
