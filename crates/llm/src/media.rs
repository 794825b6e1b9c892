//! Attachments: images and documents.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Message, ModelError, Part};

/// The image formats that every vision API accepts.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";

/// The contents of an image or a document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Media {
    /// Such as `image/png`.
    pub media_type: String,
    /// The bytes, in standard Base64.
    pub base64: String,
    /// The file's name, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// If the model cannot read an optional attachment, it gets a notice that the attachment was
    /// omitted. Otherwise the request fails. Attachments in tool results are always optional.
    #[serde(skip)]
    pub is_optional: bool,
}

impl Media {
    /// Contents with no name.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: base64.into(), name: None, is_optional: false }
    }

    /// Encodes `bytes`.
    pub fn from_bytes(media_type: impl Into<String>, bytes: &[u8]) -> Self {
        Self::new(media_type, STANDARD.encode(bytes))
    }

    /// Sets the file's name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// A [`Part::Image`] for PNG, JPEG, GIF and WebP, and a [`Part::File`] for any other type.
    pub fn into_part(self) -> Part {
        if IMAGE_TYPES.contains(&&*self.media_type) { Part::Image(self) } else { Part::File(self) }
    }

    /// Whether `media_type` is that of a PDF document.
    pub fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    /// The contents, if they are UTF-8, or UTF-16 with a byte-order mark. The media type does not
    /// decide this, because browsers label CSV as `application/vnd.ms-excel` and TypeScript as video.
    pub fn decode_text(&self) -> Option<String> {
        if self.is_pdf() {
            return None;
        }
        let bytes = STANDARD.decode(&self.base64).ok()?;
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        (!has_errors && !text.contains('\0')).then(|| text.into_owned())
    }

    /// A text file as a model is sent it: its name, and its contents between delimiters.
    pub fn render_as_text(&self) -> Option<String> {
        let text = self.decode_text()?.replace("</file>", "<\\/file>");
        Some(format!("<file name={}>\n{}\n</file>", self.format_name(), text.trim_end_matches(['\r', '\n'])))
    }

    pub(crate) fn format_label(&self) -> String {
        format!("[Attachment {}]", self.format_name())
    }

    /// The name, or else the media type, as a JSON string.
    fn format_name(&self) -> String {
        serde_json::Value::from(self.name.as_deref().unwrap_or(&self.media_type)).to_string()
    }
}

/// The binary attachments that a model reads. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct AttachmentSupport {
    pub(crate) images: bool,
    pub(crate) documents: bool,
    /// Set after the server has rejected a request with optional attachments.
    pub(crate) omits_optional: bool,
}

impl AttachmentSupport {
    /// Replaces text files with their text, and [optional](Media::is_optional) attachments that the
    /// model cannot read with a notice. Any other such attachment is an error.
    pub fn adapt_message(self, message: &mut Message) -> Result<(), ModelError> {
        self.adapt_parts(&mut message.parts, false)
    }

    fn adapt_parts(self, parts: &mut Vec<Part>, is_tool_result: bool) -> Result<(), ModelError> {
        for mut part in std::mem::take(parts) {
            if let Part::Result(result) = &mut part {
                self.adapt_parts(&mut result.parts, true)?;
            }
            let is_image = matches!(part, Part::Image(_));
            let (Part::Image(media) | Part::File(media)) = &mut part else {
                parts.push(part);
                continue;
            };
            let (is_supported, kind) =
                if is_image { (self.images, "images") } else { (self.documents, "documents") };
            media.is_optional |= is_tool_result;
            if !is_image && let Some(text) = media.render_as_text() {
                parts.push(Part::Text(text));
            } else if media.is_optional && (self.omits_optional || !is_supported) {
                let name = media.format_name();
                parts.push(Part::Text(format!(
                    "[The attachment {name} was omitted, because this model cannot read it.]"
                )));
            } else if is_supported {
                // No API has a field for an image's name.
                if is_image && media.name.is_some() {
                    parts.push(Part::Text(media.format_label()));
                }
                parts.push(part);
            } else {
                let name = media.format_name();
                let message = format!(
                    "the model takes no {kind}, so it cannot read {name}; use another model, or send text"
                );
                return Err(ModelError::new(ErrorKind::UnsupportedAttachment, message));
            }
        }
        Ok(())
    }
}
