//! Converts the result of a tool call into message parts.

use consort_agent::{Error, ToolError, truncate_with_notice};
use consort_llm::{Media, Message, Part, Role};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::diagnostics::Diagnostics;

/// For all of a result's text together, as for a command's output.
const MAX_TEXT_BYTES: usize = 1 << 20;

pub(crate) fn convert_result(
    result: CallToolResult,
    diagnostics: &Diagnostics,
) -> Result<Vec<Part>, ToolError> {
    let mut parts: Vec<_> = result.content.into_iter().map(convert_block).collect();
    if let Some(data) = result.structured_content.filter(|data| !is_repeated_in_text(data, &parts)) {
        parts.push(Part::Text(data.to_string()));
    }
    let is_error = result.is_error == Some(true);
    let redactor = if is_error { &diagnostics.error_redactor } else { &diagnostics.result_redactor };
    let mut remaining_bytes = MAX_TEXT_BYTES;
    for part in &mut parts {
        if let Part::Text(text) = part {
            *text = truncate_with_notice(&redactor.redact(text), remaining_bytes);
            remaining_bytes = remaining_bytes.saturating_sub(text.len());
        }
    }
    if is_error { Err(Error::msg(Message::new(Role::Tool, parts).text()).into()) } else { Ok(parts) }
}

fn convert_block(block: ContentBlock) -> Part {
    match block {
        ContentBlock::Text(block) => Part::Text(block.text),
        ContentBlock::Image(image) => convert_media(Media::new(image.mime_type, image.data)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Part::Text(text),
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                let name = uri.rsplit('/').next().unwrap_or_default();
                convert_media(Media::new(mime_type.unwrap_or_default(), blob).named(name))
            }
            _ => Part::Text("[a file that cannot be shown]".into()),
        },
        ContentBlock::ResourceLink(link) => Part::Text(json!(link).to_string()),
        _ => Part::Text("[content that cannot be shown]".into()),
    }
}

/// Providers reject a whole request for a binary file that is neither a common image nor a PDF.
fn convert_media(media: Media) -> Part {
    match media.into_part() {
        Part::File(media) if !media.is_pdf() => {
            Part::Text(media.decode_text().unwrap_or_else(|| "[a file that cannot be shown]".into()))
        }
        part => part,
    }
}

/// Servers are advised to repeat structured content as text. The Python SDK also wraps a value that
/// is no object as `{"result": value}`, and gives each item of a list a text block.
fn is_repeated_in_text(data: &Value, parts: &[Part]) -> bool {
    let texts: Vec<_> =
        parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None }).collect();
    let is_equal = |text: &&String, value: &Value| {
        value == *text || serde_json::from_str::<Value>(text).is_ok_and(|json| json == *value)
    };
    let is_in_text = |value: &Value| texts.iter().any(|text| is_equal(text, value));
    let is_listed = |items: &Vec<Value>| {
        !items.is_empty()
            && items.len() == texts.len()
            && texts.iter().zip(items).all(|(text, item)| is_equal(text, item))
    };
    let wrapped_value =
        data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    is_in_text(data)
        || wrapped_value.is_some_and(|value| is_in_text(value) || value.as_array().is_some_and(is_listed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert_to_text(result: Value) -> String {
        let parts = convert_result(serde_json::from_value(result).unwrap(), &Diagnostics::default()).unwrap();
        Message::new(Role::Tool, parts).text()
    }

    #[test]
    fn the_text_limit_is_for_all_blocks_together() {
        let block = json!({"type": "text", "text": "x".repeat(MAX_TEXT_BYTES / 2 + 1000)});
        let text = convert_to_text(json!({"content": vec![block; 4]}));
        assert!(text.len().abs_diff(MAX_TEXT_BYTES) < 500);
        assert_eq!(text.matches("[cut").count(), 3);
    }

    #[test]
    fn structured_content_is_added_unless_the_text_repeats_it() {
        for (texts, data, expected) in [
            (vec!["Two found."], json!({"count": 2}), "Two found.\n\n{\"count\":2}"),
            (vec![], json!({"count": 2}), "{\"count\":2}"),
            (vec![], json!({"result": []}), "{\"result\":[]}"),
            (vec!["{ \"count\": 2 }"], json!({"count": 2}), "{ \"count\": 2 }"),
            (vec!["Shipped."], json!({"result": "Shipped."}), "Shipped."),
            (vec!["1", "2"], json!({"result": [1, 2]}), "1\n\n2"),
        ] {
            let content: Value = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            assert_eq!(convert_to_text(json!({"content": content, "structuredContent": data})), expected);
        }
    }
}
