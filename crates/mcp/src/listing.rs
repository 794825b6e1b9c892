//! A server's tools and instructions, as a thread stores them.

use std::sync::Arc;

use consort_agent::{Result, truncate_with_notice};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_INSTRUCTIONS_BYTES: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) tools: Vec<ListedTool>,
    pub(crate) instructions: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedTool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Value,
}

impl Listing {
    pub(crate) fn new(tools: Vec<ListedTool>, instructions: Option<String>) -> Self {
        let instructions = instructions.filter(|text| !text.trim().is_empty());
        Self {
            tools,
            instructions: instructions.map(|text| truncate_with_notice(text.trim(), MAX_INSTRUCTIONS_BYTES)),
        }
    }

    /// Format 1 stored only the list of tools.
    pub(crate) fn parse_stored(json: &str) -> Result<Self> {
        if json.starts_with('[') {
            return Ok(Self { tools: serde_json::from_str(json)?, instructions: None });
        }
        Ok(serde_json::from_str(json)?)
    }
}

impl From<rmcp::model::Tool> for ListedTool {
    fn from(tool: rmcp::model::Tool) -> Self {
        Self {
            name: tool.name.into_owned(),
            description: tool.description.unwrap_or_default().into_owned(),
            parameters: Arc::unwrap_or_clone(tool.input_schema).into(),
        }
    }
}
