//! Converts content between A2A and Consort.

use a2a::PartContent;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use consort_llm::{Media, Message, Part, Role};

/// Data becomes its JSON text. `None` for a URL, because no address is fetched.
pub fn convert_part(part: a2a::Part) -> Option<Part> {
    match part.content {
        PartContent::Text(text) => Some(Part::Text(text)),
        PartContent::Data(data) => Some(Part::Text(data.to_string())),
        PartContent::Raw(bytes) => {
            let mut media =
                Media::from_bytes(part.media_type.as_deref().unwrap_or("application/octet-stream"), &bytes);
            media.name = part.filename;
            Some(media.into_part())
        }
        PartContent::Url(_) => None,
    }
}

/// A reply is text, so a file that is not text is only named.
pub(crate) fn render_parts(parts: &[a2a::Part]) -> String {
    let render_part = |part: &a2a::Part| match (&part.content, convert_part(part.clone())) {
        (_, Some(Part::Text(text))) => text,
        (PartContent::Url(url), _) => format!("\n{url}\n"),
        (_, converted) => {
            let text = converted.and_then(|part| part.as_media()?.render_as_text());
            let name = part.filename.as_ref().or(part.media_type.as_ref()).map_or("", String::as_str);
            format!("\n{}\n", text.unwrap_or_else(|| format!("[The file {name:?} was omitted.]")))
        }
    };
    parts.iter().map(render_part).collect()
}

/// `messages` as the parts of one message. Those of the assistant are the remote agent's own.
pub(crate) fn convert_messages(messages: &[Message]) -> Vec<a2a::Part> {
    let convert = |role: Role, part: &Part| match part {
        Part::Text(text) if role == Role::Assistant => {
            Some(a2a::Part::text(format!("[You answered: {text}]")))
        }
        Part::Text(text) => Some(a2a::Part::text(text)),
        part => {
            let media = part.as_media()?;
            let file =
                a2a::Part::raw(STANDARD.decode(&media.base64).ok()?).with_media_type(&media.media_type);
            Some(a2a::Part { filename: media.name.clone(), ..file })
        }
    };
    let mut parts: Vec<a2a::Part> = Vec::new();
    for part in messages
        .iter()
        .flat_map(|message| message.parts.iter().filter_map(|part| convert(message.role, part)))
    {
        // Some servers read only the first text part.
        match (parts.iter_mut().find(|earlier| earlier.as_text().is_some()), part.as_text()) {
            (Some(a2a::Part { content: PartContent::Text(earlier), .. }), Some(text)) => {
                earlier.extend(["\n\n", text])
            }
            _ => parts.push(part),
        }
    }
    parts
}
