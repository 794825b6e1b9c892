//! A tool call that a pattern makes, with no model.

use std::sync::Arc;

use consort_core::{Context, Error, Result};
use consort_llm::{Message, Part, Role, ToolCall};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{CallTarget, execute_batch, read_tool_output};
use crate::run::notes::{self, PrivateWork};
use crate::stored_names::path;
use crate::{Entry, Tool};

const TOOL_ERROR: &str = "tool_error";

/// Calls `tool` as an agent would, with its hooks, validation, approval and in-doubt question, and returns its output.
/// An error result is an error, and if that ends the run, a resume makes the call again.
pub async fn call_tool(tool: Arc<dyn Tool>, arguments: Value, cx: &mut Context) -> Result<String> {
    let (caller, name) = (cx.path().last().cloned().unwrap_or_default(), &tool.spec().name);
    if !cx.is_replay() {
        tool.check_dependencies(cx)?;
    }
    loop {
        let mut attempt_context = cx.child(path::PRIVATE_WORK);
        attempt_context.provide(PrivateWork);
        let id = format!("call_{:016x}", xxh3_64(attempt_context.get_journal_path().as_bytes()));
        let call = ToolCall::new(id, name, arguments.clone());
        let entry = Entry::said(&caller, Message::new(Role::Assistant, vec![Part::Call(call.clone())]));
        notes::note_entry(&mut attempt_context, &entry)?;
        let results =
            execute_batch(&caller, vec![(&call, CallTarget::Tool(tool.clone()))], &[], &mut attempt_context)
                .await?;
        let output = results.iter().map(read_tool_output).collect();
        if results.iter().all(|result| !result.is_error) {
            return Ok(output);
        }
        // The result is recorded, so only the pass that first sees it fails. A later one goes on to another attempt.
        let mut is_new_failure = false;
        cx.remember(path::TOOL_FAILURE_SEEN, || is_new_failure = true)?;
        let fail_once = async || {
            if is_new_failure {
                Err(Error::new(TOOL_ERROR, format_args!("`{name}` failed: {output}")))
            } else {
                Ok(())
            }
        };
        cx.run_ordinal_effect(path::TOOL_RETRY, &(), fail_once).await?;
    }
}
