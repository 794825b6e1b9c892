//! The results and the events of tool calls.

use consort_core::{EventData, Reporter};
use consort_llm::{Part, ToolCall, ToolResult};

use crate::stored_names::text::EDITED_CALL_PREFIX;

pub(crate) fn create_text_result(call: &ToolCall, text: impl Into<String>, is_error: bool) -> ToolResult {
    call.result(vec![Part::Text(text.into())], is_error)
}

/// What the tool itself returned.
pub(crate) fn read_tool_output(result: &ToolResult) -> String {
    let mut result = result.clone();
    if result.parts.len() > 1
        && matches!(&result.parts[0], Part::Text(text) if text.starts_with(EDITED_CALL_PREFIX))
    {
        result.parts.remove(0);
    }
    result.text()
}

/// Only live calls are reported. A recorded one would look as if it were being made again.
pub(super) fn emit_call(call: &ToolCall, reporter: &Reporter) {
    reporter.send_event(|| EventData::ToolCall {
        id: call.id.clone(),
        tool: call.name.clone(),
        arguments: call.arguments.clone(),
    });
}

pub(super) fn emit_result(result: &ToolResult, reporter: &Reporter) {
    reporter.send_event(|| EventData::ToolResult {
        id: result.id.clone(),
        tool: result.name.clone(),
        text: result.text(),
        is_error: result.is_error,
    });
}
