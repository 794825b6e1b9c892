//! Paths that are keyed on content, so that recorded work is found again in any order.
//!
//! A segment is `name%@key.detail`. The key says what the work is about, such as a conversation. The
//! detail is what a deploy may edit, such as instructions.

use serde::Serialize;

use super::Context;
use crate::journal::Digest;
use crate::journal::path::escape_name;
use crate::stored_names::path::KEY_MARKER;
use crate::{Error, ErrorCode, Result};

/// In hexadecimal digits. Among 10,000 calls of one context, two collide once in five million runs.
const HASH_LENGTH: usize = 12;

impl Context {
    /// Whether [`create_keyed_child`](Self::create_keyed_child) uses its key. It does not in a run that
    /// began in format 1, or that records nothing.
    pub fn has_content_keys(&self) -> bool {
        self.run().has_content_keys && self.is_recording()
    }

    /// A [`child`](Self::child) that a resume finds by `key` and `detail`, whatever came before it.
    ///
    /// If only one `detail` is recorded with `key`, another is taken to be an edit of it, and gets the
    /// same child. If the recorded one then appears too, that was wrong, and this fails.
    pub fn create_keyed_child(
        &mut self,
        name: &str,
        key: &impl Serialize,
        detail: &impl Serialize,
    ) -> Result<Context> {
        let (path, order) = self.allocate_keyed_path(name, || Ok((hash_value(key)?, hash_value(detail)?)))?;
        Ok(self.create_child_at(None, path, order))
    }

    /// As [`create_keyed_child`](Self::create_keyed_child), for a [`named`](Self::named) child.
    pub fn create_keyed_named_child(
        &mut self,
        name: &str,
        key: &impl Serialize,
        detail: &impl Serialize,
    ) -> Result<Context> {
        let (path, order) = self.allocate_keyed_path(name, || Ok((hash_value(key)?, hash_value(detail)?)))?;
        Ok(self.create_child_at(Some(name), path, order))
    }

    /// `compute_hashes` returns the key and the detail.
    pub(super) fn allocate_keyed_path(
        &mut self,
        name: &str,
        compute_hashes: impl FnOnce() -> Result<(String, String)>,
    ) -> Result<(String, Vec<u64>)> {
        if !self.has_content_keys() {
            return Ok(self.allocate_path(name));
        }
        let (key, mut detail) = compute_hashes()?;
        let keyed_name = format!("{}{KEY_MARKER}{key}", escape_name(name));
        if !self.scope.frame.may_find_records() {
            return Ok(self.allocate_segment(&format!("{keyed_name}.{detail}")));
        }
        let only_detail =
            self.run().slots.lock().get_only_detail(&format!("{}/{keyed_name}", self.scope.path()));
        let first_details = &mut self.counts.get_or_insert_default().first_details;
        let is_first_detail =
            *first_details.entry(keyed_name.clone()).or_insert_with(|| detail.clone()) == detail;
        match only_detail {
            Some(recorded) if is_first_detail => detail = recorded,
            Some(recorded) if recorded == detail => {
                return Err(Error::new(
                    ErrorCode::RequestChanged,
                    format_args!(
                        "the value that was recorded for this `{name}` went to an earlier one with another request; restore their order, or give each its own `cx.child(key)`"
                    ),
                ));
            }
            _ => {}
        }
        let (path, order) = self.allocate_segment(&format!("{keyed_name}.{detail}"));
        self.run().slots.lock().mark_matched(&path);
        Ok((path, order))
    }
}

pub(super) fn hash_value(value: &(impl Serialize + ?Sized)) -> Result<String> {
    Digest::of(value).map(shorten_digest)
}

pub(super) fn shorten_digest(digest: Digest) -> String {
    digest.hex()[..HASH_LENGTH].to_owned()
}
