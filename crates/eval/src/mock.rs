//! Canned results in place of a tool's execution.

use consort_agent::{Error, ToolError};
use consort_llm::Part;
use serde::Serialize;
use serde_json::Value;

use crate::ToolPattern;

/// What calls of one tool return, without executing it. Validation and approval still apply.
///
/// The first mock that matches a call is used. If a tool has mocks and none matches, the call gets an error.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Mock {
    pattern: ToolPattern,
    result: Result<String, String>,
}

impl Mock {
    /// Calls that match `tool` return `text`.
    pub fn with_result(tool: impl Into<ToolPattern>, text: &str) -> Self {
        Self { pattern: tool.into(), result: Ok(text.to_owned()) }
    }

    /// Calls that match `tool` fail, and the model is told `text`.
    pub fn with_error(tool: impl Into<ToolPattern>, text: &str) -> Self {
        Self { pattern: tool.into(), result: Err(text.to_owned()) }
    }
}

/// `None` if `tool` has no mocks.
pub(crate) fn find_mock_result<'a>(
    mocks: impl Iterator<Item = &'a Mock>,
    tool: &str,
    arguments: &Value,
) -> Option<Result<Vec<Part>, ToolError>> {
    let mut mocks = mocks.filter(|mock| mock.pattern.name == tool).peekable();
    mocks.peek()?;
    Some(match mocks.find(|mock| mock.pattern.matches_arguments(arguments)).map(|mock| &mock.result) {
        Some(Ok(text)) => Ok(vec![Part::Text(text.clone())]),
        Some(Err(text)) => Err(Error::msg(text).into()),
        None => Err(Error::msg(format_args!("no mock of `{tool}` matches the arguments {arguments}")).into()),
    })
}
