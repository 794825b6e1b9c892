//! A conversation as one model may be sent it, whichever models wrote it.

use std::borrow::Cow;

use serde_json::Value;

use super::{DocumentSupport, Profile};
use crate::{AttachmentSupport, Media, Message, ModelError, Part, ToolSpec};

/// OpenAI's limit on a call's id, which is the lowest.
const MAX_ID_LENGTH: usize = 40;
const MAX_NAME_LENGTH: usize = 64;
const SHORT_ID_LENGTH: usize = 9;

/// Leaves out other models' reasoning, gives calls ids and names that the server accepts, and
/// replaces the attachments that are not sent as they are. Unchanged messages are borrowed.
pub(super) fn prepare_messages<'a>(
    model_id: &str,
    profile: &Profile,
    messages: &'a [Message],
    omits_optional_media: bool,
) -> Result<Vec<Cow<'a, Message>>, ModelError> {
    let documents = profile.documents != DocumentSupport::None;
    let support =
        AttachmentSupport { images: profile.images, documents, omits_optional: omits_optional_media };
    let (mut prepared, mut is_own) = (Vec::with_capacity(messages.len()), true);
    for message in messages {
        // Results belong to the model that made the calls before them.
        if message.tool_results().next().is_none() {
            is_own = message.model.as_deref() == Some(model_id);
        }
        let mut message = adapt_calls(message, is_own, profile);
        if media(&message).next().is_some() {
            support.adapt_message(message.to_mut())?;
        }
        prepared.push(message);
    }
    Ok(prepared)
}

pub(super) fn has_optional_media(messages: &[Cow<'_, Message>]) -> bool {
    messages.iter().flat_map(|message| media(message)).any(|(_, media)| media.is_optional)
}

fn adapt_calls<'a>(message: &'a Message, is_own: bool, profile: &Profile) -> Cow<'a, Message> {
    let is_valid_id = |id: &str| match profile.short_call_ids {
        true => id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => is_own || is_portable(id, MAX_ID_LENGTH),
    };
    let is_valid_part = |part: &Part| match part {
        Part::Reasoning(_) | Part::Opaque(_) => is_own,
        Part::Call(call) => is_valid_id(&call.id) && is_portable(&call.name, MAX_NAME_LENGTH),
        Part::Result(result) => is_valid_id(&result.id) && is_portable(&result.name, MAX_NAME_LENGTH),
        _ => true,
    };
    if message.parts.iter().all(is_valid_part) {
        return Cow::Borrowed(message);
    }
    let mut message = message.clone();
    message.parts.retain(|part| is_own || !matches!(part, Part::Reasoning(_) | Part::Opaque(_)));
    for part in &mut message.parts {
        let (id, name) = match part {
            Part::Call(call) => (&mut call.id, &mut call.name),
            Part::Result(result) => (&mut result.id, &mut result.name),
            _ => continue,
        };
        if !is_valid_id(id) {
            let hash = blake3::hash(id.as_bytes()).to_hex();
            *id = if profile.short_call_ids {
                hash[..SHORT_ID_LENGTH].into()
            } else {
                format!("call_{}", &hash[..24])
            };
        }
        if !is_portable(name, MAX_NAME_LENGTH) {
            *name = ToolSpec::portable_name(name);
        }
    }
    Cow::Owned(message)
}

/// OpenAI requires a name, and checks its extension.
pub(super) fn get_file_name(media: &Media) -> &str {
    media.name.as_deref().unwrap_or(if media.is_pdf() { "file.pdf" } else { "file" })
}

/// Each part, with the provider's data about it: null if there is none.
pub(super) fn with_opaque(message: &Message) -> impl Iterator<Item = (&Part, &Value)> {
    let opaque = |index: usize| {
        if let Some(Part::Opaque(data)) = message.parts.get(index + 1) { data } else { &Value::Null }
    };
    message
        .parts
        .iter()
        .enumerate()
        .filter(|(_, part)| !matches!(part, Part::Opaque(_)))
        .map(move |(index, part)| (part, opaque(index)))
}

/// A message's pictures and documents, those of its tool results included.
pub(super) fn media(message: &Message) -> impl Iterator<Item = (&Part, &Media)> {
    let parts = message.parts.iter().chain(message.tool_results().flat_map(|result| &result.parts));
    parts.filter_map(|part| Some((part, part.as_media()?)))
}

pub(super) fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.media_type, media.base64)
}

/// Joins neighbours of one role, for the APIs in which tool results are the user's.
pub(super) fn alternating(
    turns: impl IntoIterator<Item = (&'static str, Vec<Value>)>,
) -> Vec<(&'static str, Vec<Value>)> {
    let mut joined: Vec<(_, Vec<_>)> = Vec::new();
    for (role, parts) in turns.into_iter().filter(|(_, parts)| !parts.is_empty()) {
        match joined.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined
}

fn is_portable(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
