//! Stores each model request as a reference to an earlier one, plus what is new.
//!
//! A conversation is a chain of parts, each named by a hash of itself and all before it. The
//! instructions, the tools and the schema are sections, each named by its own hash. A thread stores
//! every part and every section once.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::{Read, Write};
use std::sync::Arc;

use consort_core::{Context, Error, ErrorCode, Lifetime, Result};
use consort_llm::{Message, Part, Request, Role, ToolChoice, Usage};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::{Value, json};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::stored_names::note;

/// The hash of the empty conversation.
const CHAIN_START: u64 = 0;

/// An extension that says whether requests are stored. Without it they are.
pub(crate) struct RecordRequests(pub(crate) bool);

/// The body of a `usage` note. It also deserialises as a [`Usage`], which is all that format 1 had.
#[derive(Serialize)]
pub(crate) struct CallNote<'a> {
    #[serde(flatten)]
    pub(crate) usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<StoredRequest<NewPart>>,
}

/// The rest of a [`CallNote`]. `P` is `IgnoredAny` where only the hashes are needed.
#[derive(Deserialize)]
pub(crate) struct CallDetails<P> {
    #[serde(default)]
    pub(crate) error: Option<String>,
    #[serde(default = "Option::default")]
    pub(crate) request: Option<StoredRequest<P>>,
}

/// A request and its reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredRequest<P> {
    /// The hashes of its instructions, its tools and its schema.
    uses: [u64; 3],
    #[serde(default, skip_serializing_if = "ToolChoice::is_auto")]
    tool_choice: ToolChoice,
    /// Those that the thread did not have yet, as deflated JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sections: Vec<(u64, ByteBuf)>,
    /// The hash of the last part that the thread had already.
    base: u64,
    /// The parts after `base`: those of the request, and then those of the reply.
    parts: Vec<(u64, P)>,
    /// The hashes of the last part of the request, and of the reply.
    ends: (u64, u64),
}

/// The role and the model of the message that begins here, if one does; and its next part, if it has any.
pub(crate) type NewPart = (Option<(Role, Option<String>)>, Option<Part>);

impl<P> StoredRequest<P> {
    /// Equal requests have the same id.
    pub(crate) fn compute_id(&self) -> u64 {
        let start =
            self.ends.0 ^ self.tool_choice.describe_requirement().map_or(0, |text| xxh3_64(text.as_bytes()));
        self.uses.iter().fold(start, |id, hash| xxh3_64_with_seed(&hash.to_le_bytes(), id))
    }
}

/// The hashes of the parts and sections that a thread has stored.
pub(super) struct RequestLog(Mutex<HashSet<u64>>);

impl RequestLog {
    /// `None` if requests are not stored.
    pub(super) fn get_for_run(cx: &Context) -> Result<Option<Arc<Self>>> {
        if !cx.is_recording() || cx.extension::<RecordRequests>().is_some_and(|setting| !setting.0) {
            return Ok(None);
        }
        let create_log = |calls: Vec<CallDetails<IgnoredAny>>| {
            let mut hashes = HashSet::new();
            for StoredRequest { sections, parts, .. } in calls.into_iter().filter_map(|call| call.request) {
                hashes.extend(
                    sections.iter().map(|(hash, _)| *hash).chain(parts.iter().map(|(hash, _)| *hash)),
                );
            }
            Self(hashes.into())
        };
        cx.get_or_create_singleton(note::USAGE, Lifetime::Thread, create_log).map(Some)
    }

    /// Passes the stored form to `write_note`, and returns the request's id.
    pub(super) fn record_request(
        &self,
        request: &Request,
        reply: Option<&Message>,
        write_note: impl FnOnce(StoredRequest<NewPart>) -> Result<()>,
    ) -> Result<u64> {
        let sections = [
            serde_json::to_vec(&request.instructions)?,
            serde_json::to_vec(&request.tools)?,
            serde_json::to_vec(&request.schema)?,
        ];
        let uses = sections.each_ref().map(|json| xxh3_64(json));
        let mut chain = Chain::default();
        request.messages.iter().try_for_each(|message| chain.add_message(message))?;
        let request_end = chain.get_end();
        reply.into_iter().try_for_each(|message| chain.add_message(message))?;

        // Held until the note is queued, so that no earlier note refers to what this one adds.
        let mut known_hashes = self.0.lock();
        let known_count = chain.parts.partition_point(|(hash, _)| known_hashes.contains(hash));
        let to_owned = |(hash, (start, part)): &(u64, BorrowedPart<'_>)| {
            (*hash, (start.map(|(role, model)| (role, model.clone())), part.cloned()))
        };
        let mut stored = StoredRequest {
            uses,
            tool_choice: request.tool_choice.clone(),
            sections: Vec::new(),
            base: chain.parts[..known_count].last().map_or(CHAIN_START, |(hash, _)| *hash),
            parts: chain.parts[known_count..].iter().map(to_owned).collect(),
            ends: (request_end, chain.get_end()),
        };
        for (hash, json) in uses.into_iter().zip(&sections).filter(|(hash, _)| !known_hashes.contains(hash)) {
            stored.sections.push((hash, deflate_section(json)?.into()));
        }
        let id = stored.compute_id();
        write_note(stored)?;
        known_hashes.extend(uses.into_iter().chain(chain.parts[known_count..].iter().map(|(hash, _)| *hash)));
        Ok(id)
    }
}

fn deflate_section(json: &[u8]) -> std::io::Result<Vec<u8>> {
    thread_local! {
        // Reused, because a new encoder allocates 300 kB, and each new thread stores several sections.
        static ENCODER: RefCell<DeflateEncoder<Vec<u8>>> =
            DeflateEncoder::new(Vec::new(), Compression::default()).into();
    }
    ENCODER.with_borrow_mut(|encoder| encoder.write_all(json).and_then(|()| encoder.reset(Vec::new())))
}

type BorrowedPart<'a> = (Option<(Role, &'a Option<String>)>, Option<&'a Part>);

#[derive(Default)]
struct Chain<'a> {
    parts: Vec<(u64, BorrowedPart<'a>)>,
    buffer: Vec<u8>,
}

impl<'a> Chain<'a> {
    fn add_message(&mut self, message: &'a Message) -> Result<()> {
        for index in 0..message.parts.len().max(1) {
            let part = ((index == 0).then_some((message.role, &message.model)), message.parts.get(index));
            self.buffer.clear();
            serde_json::to_writer(&mut self.buffer, &part)?;
            self.parts.push((xxh3_64_with_seed(&self.buffer, self.get_end()), part));
        }
        Ok(())
    }

    fn get_end(&self) -> u64 {
        self.parts.last().map_or(CHAIN_START, |(hash, _)| *hash)
    }
}

/// Rebuilds the requests of one thread.
#[derive(Default)]
pub(crate) struct RequestReader {
    /// Each with the hash of the one before it.
    parts: HashMap<u64, (u64, NewPart)>,
    sections: HashMap<u64, ByteBuf>,
}

impl RequestReader {
    /// Takes the parts and the sections out of `stored`.
    pub(crate) fn add_request(&mut self, stored: &mut StoredRequest<NewPart>) {
        self.sections.extend(stored.sections.drain(..));
        let mut previous_hash = stored.base;
        for (hash, part) in stored.parts.drain(..) {
            self.parts.insert(hash, (std::mem::replace(&mut previous_hash, hash), part));
        }
    }

    /// In the form that a [`Request`] serialises to.
    pub(crate) fn read_request(&self, stored: &StoredRequest<NewPart>) -> Result<Value> {
        let read_section = |hash: &u64| -> Result<Value> {
            let mut json = Vec::new();
            DeflateDecoder::new(&self.sections.get(hash).ok_or_else(create_missing_error)?[..])
                .read_to_end(&mut json)?;
            Ok(serde_json::from_slice(&json)?)
        };
        let [instructions, tools, schema] = stored.uses.each_ref().map(read_section);
        let messages = self.read_messages(CHAIN_START, stored.ends.0)?;
        let mut request = json!({"instructions": instructions?, "messages": messages, "tools": tools?});
        if !stored.tool_choice.is_auto() {
            request["tool_choice"] = json!(stored.tool_choice);
        }
        request["schema"] = schema?;
        Ok(request)
    }

    pub(crate) fn read_reply(&self, stored: &StoredRequest<NewPart>) -> Result<Option<Message>> {
        Ok(self.read_messages(stored.ends.0, stored.ends.1)?.pop())
    }

    /// The messages after the part `start`, up to and including the part `end`.
    fn read_messages(&self, start: u64, mut end: u64) -> Result<Vec<Message>> {
        let mut parts = Vec::new();
        while end != start {
            // The length is checked because a damaged import could have a cycle.
            let (previous_hash, part) = self
                .parts
                .get(&end)
                .filter(|_| parts.len() < self.parts.len())
                .ok_or_else(create_missing_error)?;
            parts.push(part);
            end = *previous_hash;
        }
        let mut messages: Vec<Message> = Vec::new();
        for (message_start, part) in parts.into_iter().rev() {
            if let Some((role, model)) = message_start {
                let mut message = Message::new(*role, Vec::new());
                message.model.clone_from(model);
                messages.push(message);
            }
            messages.last_mut().ok_or_else(create_missing_error)?.parts.extend(part.clone());
        }
        Ok(messages)
    }
}

fn create_missing_error() -> Error {
    Error::new(ErrorCode::StoredValue, "a stored request refers to a part that its thread does not have")
}
