//! One record: a head that this crate understands, then a body of the program's own types.
//! Both are MessagePack with named fields.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Digest;
use super::encoding_error::create_encoding_error;
use super::msgpack::value_length;
use crate::{Error, ErrorCode, Reason, Result, Status};

/// The version of the records that this release writes.
pub(crate) const FORMAT: u32 = 2;

pub(crate) type Labels = BTreeMap<String, String>;

/// How long a shared value lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lifetime {
    /// Until the run is finished.
    Run,
    /// Through all of the thread's later runs.
    Thread,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) head: Head,
    pub(crate) body: Body,
}

/// A `path` names a place in the current run, and `at` is in milliseconds since the Unix epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Head {
    /// Opens a thread, and again each copy of it, and again when it is first written in a later
    /// format. Body: the thread's context.
    Opened {
        format: u32,
        nonce: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<Box<ForkOrigin>>,
    },
    /// Body: the input. The shape is JSON text, so that runs share one copy of it.
    Started {
        at: u64,
        shape: String,
        labels: Labels,
        /// 0 for format 1, whose runs have no content keys in their paths.
        #[serde(default)]
        format: u32,
        /// An update that sets the state fields which no earlier run has stored, applied before the input.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        defaults: Option<ByteBuf>,
    },
    Resumed {
        at: u64,
        labels: Labels,
    },
    /// `waiting` has the ids of the open questions.
    Stopped {
        at: u64,
        status: Status,
        reason: Reason,
        waiting: Vec<String>,
    },
    /// A step of the graph at `path`; `top` if no graph is around it. Body: updates and next tasks.
    Step {
        path: String,
        top: bool,
        nodes: Vec<String>,
    },
    /// Body: an update to the outermost state, made from outside the run.
    Edited {
        /// Whether the last step's edges are followed again, on the edited state.
        #[serde(default)]
        reroutes: bool,
    },
    /// The future of an effect or an action was dropped this long after its start, and the run continued.
    Dropped {
        path: String,
        after_ms: u64,
    },
    /// An action is about to start.
    Began {
        path: String,
        request: Digest,
    },
    /// Body: the value of an effect or an action.
    Effect {
        path: String,
        request: Digest,
        at: u64,
    },
    /// An effect failed. Unless the run went on from there (`handled`), it is tried again or, if it
    /// is an action, in doubt.
    Failed {
        path: String,
        handled: bool,
        reason: Reason,
    },
    /// Body: a value that was picked or read, or the command of a branch that ended before its step.
    Kept {
        path: String,
    },
    /// Body: the question.
    Asked {
        id: String,
    },
    /// Body: the answer.
    Answered {
        id: String,
    },
    /// Body: the key's new value.
    Set {
        path: String,
        lifetime: Lifetime,
        key: String,
    },
    /// Body: the note. Only a note that is written once however often its code runs has a path.
    Note {
        path: Option<String>,
        kind: String,
        names: Vec<String>,
        order: Vec<u64>,
        /// Encoded [`CallMetrics`](crate::CallMetrics), which stores index.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<ByteBuf>,
    },
}

/// The thread that a fork was copied from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForkOrigin {
    /// Its id.
    pub thread: String,
    /// The last of its steps that was copied.
    pub step: usize,
    /// The requests of the actions that it had started after `step`.
    pub(crate) later_actions: Vec<Digest>,
}

impl Record {
    pub(crate) fn new(head: Head, body: Body) -> Self {
        Self { head, body }
    }

    pub(crate) fn bare(head: Head) -> Self {
        Self::new(head, Body(Bytes::new()))
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>, rmp_serde::encode::Error> {
        let mut bytes = Vec::with_capacity(self.body.0.len() + 96);
        rmp_serde::encode::write_named(&mut bytes, &self.head)?;
        bytes.extend_from_slice(&self.body.0);
        Ok(bytes)
    }

    pub(super) fn decode(mut bytes: Bytes) -> Result<Self, rmp_serde::decode::Error> {
        let head = rmp_serde::from_slice(&bytes)?;
        bytes.advance(value_length(&bytes));
        Ok(Self::new(head, Body(bytes)))
    }
}

/// An encoded value.
#[derive(Clone, Debug)]
pub(crate) struct Body(Bytes);

impl Body {
    pub(crate) fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        rmp_serde::to_vec_named(value).map(|bytes| Self(bytes.into())).map_err(create_encoding_error)
    }

    /// Also returns `value` as a resume will read it, so that the live run can use the same.
    pub(crate) fn encode_and_decode<T: Serialize + DeserializeOwned>(value: &T) -> Result<(Self, T)> {
        let body = Self::of(value)?;
        let decoded = rmp_serde::from_slice(&body.0).map_err(|cause| {
            let type_name = std::any::type_name::<T>();
            create_encoding_error(format_args!(
                "`{type_name}` does not deserialise from what it serialises to ({cause})"
            ))
        })?;
        Ok((body, decoded))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        rmp_serde::from_slice(&self.0).map_err(|cause| {
            let expected = std::any::type_name::<T>();
            Error::new(
                ErrorCode::StoredValue,
                format_args!("a stored value cannot be read as `{expected}`: {cause}"),
            )
        })
    }
}

/// A struct encoded field by field, for when its fields do not all exist at one time.
pub(crate) struct MapBody(Vec<u8>);

impl MapBody {
    pub(crate) fn new() -> Self {
        let mut bytes = Vec::with_capacity(256);
        bytes.push(rmp::Marker::FixMap(0).to_u8());
        Self(bytes)
    }

    pub(crate) fn field(mut self, name: &str, value: &impl Serialize) -> Result<Self> {
        // The marker's low bits count the fields.
        self.0[0] += 1;
        rmp_serde::encode::write_named(&mut self.0, name).map_err(create_encoding_error)?;
        rmp_serde::encode::write_named(&mut self.0, value).map_err(create_encoding_error)?;
        Ok(self)
    }

    pub(crate) fn add_encoded_field(mut self, name: &str, value: &Body) -> Result<Self> {
        self.0[0] += 1;
        rmp_serde::encode::write_named(&mut self.0, name).map_err(create_encoding_error)?;
        self.0.extend_from_slice(&value.0);
        Ok(self)
    }

    pub(crate) fn finish(self) -> Body {
        Body(self.0.into())
    }
}
