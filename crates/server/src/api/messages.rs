//! Converts a client's `messages` into a task and the conversation before it.

use consort_agent::{Entry, Task};
use consort_llm::{Media, Message, Part, Role};
use serde_json::Value;

use crate::http::ApiError;

/// The client's assistant messages are attributed to `speaker`.
pub(super) fn convert_messages(messages: &[Value], speaker: &str) -> Result<Task, ApiError> {
    let mut converted = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let to_error = |problem| ApiError::for_parameter(&format!("messages[{index}]"), problem);
        let role = match message["role"].as_str() {
            Some("assistant") => Role::Assistant,
            // The team has instructions and tools of its own, so a client's have only a user's authority.
            Some("user" | "system" | "developer" | "tool" | "function") => Role::User,
            _ => return Err(to_error("must have the role user, assistant, system, developer or tool")),
        };
        converted.push(Message::new(role, convert_content(&message["content"]).map_err(to_error)?));
    }

    // Front ends may add a system note or an empty assistant message after the user's.
    let task_index = messages.iter().rposition(|message| message["role"] == "user");
    let trailing = task_index.map(|index| converted.split_off(index)).filter(|trailing| {
        trailing.iter().all(|message| message.role == Role::User || message.parts.is_empty())
    });
    let trailing = trailing.ok_or_else(|| ApiError::for_parameter("messages", "must end with the user's"))?;
    let task = Message::new(Role::User, trailing.into_iter().flat_map(|message| message.parts).collect());

    let earlier =
        converted.into_iter().filter(|message| !message.parts.is_empty()).map(|message| match message.role {
            Role::Assistant => Entry::said(speaker, message),
            _ => Entry::User(message),
        });
    Ok(Task::from(task).after(earlier.collect()))
}

pub(super) fn convert_content(content: &Value) -> Result<Vec<Part>, &'static str> {
    let mut parts = match content {
        Value::String(text) => vec![Part::Text(text.clone())],
        Value::Array(parts) => {
            parts.iter().filter_map(|part| convert_part(part).transpose()).collect::<Result<_, _>>()?
        }
        Value::Null => Vec::new(),
        _ => return Err("must have text or a list of parts as its content"),
    };
    parts.retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
    Ok(parts)
}

fn convert_part(part: &Value) -> Result<Option<Part>, &'static str> {
    let get_text = |key: &str| part[key].as_str().map(|text| Part::Text(text.to_owned()));
    let converted = match part["type"].as_str().unwrap_or_default() {
        "text" | "input_text" | "output_text" => get_text("text"),
        "refusal" => get_text("refusal"),
        "reasoning" | "thinking" => return Ok(None),
        "image_url" | "input_image" => {
            let image = &part["image_url"];
            Some(parse_data_url(image.get("url").unwrap_or(image))?.into_part())
        }
        "file" | "input_file" => {
            let file = part.get("file").unwrap_or(part);
            let mut media = parse_data_url(&file["file_data"])?;
            media.name = file["filename"].as_str().filter(|name| !name.is_empty()).map(String::from);
            Some(media.into_part())
        }
        // AG-UI's.
        "image" | "document" | "audio" | "video" if part["source"]["type"] == "data" => {
            let get_field = |key: &str| part["source"][key].as_str();
            get_field("mimeType")
                .zip(get_field("value"))
                .map(|(media_type, data)| create_media(media_type, data).into_part())
        }
        "image" | "document" | "audio" | "video" => {
            Some(parse_data_url(&part["source"]["value"])?.into_part())
        }
        _ => part.as_str().map(|text| Part::Text(text.to_owned())),
    };
    converted.map(Some).ok_or("has a part that is not text, an image or a file")
}

fn parse_data_url(url: &Value) -> Result<Media, &'static str> {
    let (metadata, data) =
        (url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,")))
            .ok_or("has an image or a file that is not a base64 `data:` URL; no address is fetched")?;
    Ok(create_media(metadata, data))
}

fn create_media(media_type: &str, base64: &str) -> Media {
    let media_type = media_type.split(';').next().unwrap_or_default().to_ascii_lowercase();
    Media::new(media_type.replace("image/jpg", "image/jpeg"), base64)
}
