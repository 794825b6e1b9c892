//! The calls of one reply: which run concurrently, and which wait for an approval before them.

use std::collections::BTreeMap;
use std::sync::Arc;

use consort_core::{Context, Result, TaskGroup};
use consort_llm::{Message, Part, ToolCall, ToolResult};
use serde_json::Value;

use super::approval::{Approval, CallDecision, decide_call, request_approval};
use super::{create_text_result, execution};
use crate::run::notes;
use crate::stored_names::path;
use crate::stored_names::text::EDITED_CALL_PREFIX;
use crate::{Entry, Tool};

const MAX_CONCURRENT_CALLS: usize = 32;
/// What later runs are told of a call whose own run ended before the call could start.
const NOT_RUN: &str = "not run: the run ended while it waited for approval";

/// What a call's name resolved to.
pub(crate) enum CallTarget {
    Tool(Arc<dyn Tool>),
    UnknownTool,
    /// The result is known without running anything, as for a handoff.
    Resolved(ToolResult),
}

/// A call that may run.
struct ReadyCall {
    index: usize,
    call: ToolCall,
    /// `None` if the tool was removed after the call had been recorded.
    tool: Option<Arc<dyn Tool>>,
    edited_arguments: Option<Value>,
    is_deferred: bool,
    cx: Context,
}

/// Returns the results in the order of `calls`, or their errors in that order.
///
/// All approvals are requested first, so that their questions open together. A call that needs no
/// approval starts only after the earlier calls that do have ended, because it may read what they write.
pub(crate) async fn execute_batch(
    agent: &str,
    calls: Vec<(&ToolCall, CallTarget)>,
    available_names: &[&str],
    cx: &mut Context,
) -> Result<Vec<ToolResult>> {
    // Created before any call can halt, because a child inherits a halt.
    let contexts: Vec<_> = calls.iter().map(|_| cx.child(path::TOOL_CALL)).collect();
    let mut batch = Batch {
        agent,
        available_names,
        has_approval: false,
        results: BTreeMap::new(),
        tasks: TaskGroup::new(cx),
        first_error_index: None,
    };
    let mut ready_calls = Vec::new();
    for (index, ((call, target), cx)) in calls.into_iter().zip(contexts).enumerate() {
        match batch.prepare_call(index, call, target, cx).await {
            Ok(ready_call) => ready_calls.extend(ready_call),
            Err(error) => batch.record_result((index, Err(error))),
        }
    }
    let mut ready_calls = ready_calls.into_iter().peekable();
    while let Some(is_deferred) = ready_calls.peek().map(|call| call.is_deferred) {
        let stage =
            std::iter::from_fn(|| ready_calls.next_if(|call| call.is_deferred == is_deferred)).collect();
        batch.run_stage(stage).await?;
    }
    batch.tasks.take_error().map_or(Ok(batch.results.into_values().collect()), Err)
}

struct Batch<'a> {
    agent: &'a str,
    available_names: &'a [&'a str],
    /// Whether a call that has been prepared needs approval.
    has_approval: bool,
    results: BTreeMap<usize, ToolResult>,
    tasks: TaskGroup<usize, Result<ToolResult>>,
    first_error_index: Option<usize>,
}

impl Batch<'_> {
    /// Returns `None` if the call has its result without running.
    async fn prepare_call(
        &mut self,
        index: usize,
        call: &ToolCall,
        target: CallTarget,
        mut cx: Context,
    ) -> Result<Option<ReadyCall>> {
        let tool = match target {
            CallTarget::Tool(tool) => Some(tool),
            CallTarget::UnknownTool => None,
            CallTarget::Resolved(result) => return self.resolve_call(index, result, &mut cx),
        };
        let (call, decision) =
            decide_call(call, tool.as_deref(), self.available_names, self.has_approval, &mut cx).await?;
        if matches!(decision, CallDecision::Ask | CallDecision::Defer) {
            notes::note_not_run(
                &mut cx,
                &create_entry(self.agent, create_text_result(&call, NOT_RUN, true)),
            )?;
        }
        let is_deferred = matches!(decision, CallDecision::Defer);
        let edited_arguments = match decision {
            CallDecision::Refuse(problem) => {
                return self.resolve_call(index, create_text_result(&call, problem, true), &mut cx);
            }
            CallDecision::Run | CallDecision::Defer => None,
            CallDecision::Ask => {
                self.has_approval = true;
                match request_approval(&call, tool.as_deref(), &mut cx).await? {
                    Approval::Approved => None,
                    Approval::Edited(arguments) => Some(arguments),
                    Approval::Rejected(result) => return self.resolve_call(index, result, &mut cx),
                }
            }
        };
        Ok(Some(ReadyCall { index, call, tool, edited_arguments, is_deferred, cx }))
    }

    fn resolve_call<T>(&mut self, index: usize, result: ToolResult, cx: &mut Context) -> Result<Option<T>> {
        notes::note_entry(cx, &create_entry(self.agent, result.clone()))?;
        self.results.insert(index, result);
        Ok(None)
    }

    async fn run_stage(&mut self, mut stage: Vec<ReadyCall>) -> Result<()> {
        stage.retain(|call| {
            !call.is_deferred || self.first_error_index.is_none_or(|index| index > call.index)
        });
        for call in stage {
            self.wait_for_running_count(MAX_CONCURRENT_CALLS - 1).await?;
            if self.tasks.is_rejected() {
                break;
            }
            if let Some(output) =
                self.tasks.start(call.index, Box::pin(call.run(self.agent.to_owned()))).await
            {
                self.record_result(output);
            }
        }
        self.wait_for_running_count(0).await
    }

    async fn wait_for_running_count(&mut self, max_count: usize) -> Result<()> {
        while self.tasks.get_running_count() > max_count
            && let Some(output) = self.tasks.join_next().await?
        {
            self.record_result(output);
        }
        Ok(())
    }

    fn record_result(&mut self, (index, result): (usize, Result<ToolResult>)) {
        match result {
            Ok(result) => _ = self.results.insert(index, result),
            Err(error) => {
                self.first_error_index = Some(self.first_error_index.map_or(index, |first| first.min(index)));
                self.tasks.record_error(index as u64, error);
            }
        }
    }
}

impl ReadyCall {
    async fn run(mut self, agent: String) -> Result<ToolResult> {
        if let Some(arguments) = &self.edited_arguments {
            self.call.arguments = arguments.clone();
        }
        let mut result = execution::execute_call(&self.call, self.tool.as_deref(), &mut self.cx).await?;
        if let Some(arguments) = self.edited_arguments {
            result.parts.insert(0, Part::Text(format!("{EDITED_CALL_PREFIX}{arguments}.")));
        }
        notes::note_entry(&mut self.cx, &create_entry(&agent, result.clone()))?;
        // After a crash, even a new run must know how this call ended.
        self.cx.commit().await.map(|()| result)
    }
}

fn create_entry(agent: &str, result: ToolResult) -> Entry {
    Entry::said(agent, Message::results([result]))
}
