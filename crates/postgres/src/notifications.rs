//! A notification holds under 8,000 bytes, so a payload is sent as fragments in one transaction.
//! The server delivers those together and in order.

use std::sync::Arc;

const MAX_FRAGMENT_BYTES: usize = 7900;

/// Each begins with the number of those after it, which also keeps the server from merging equal ones.
pub(crate) fn split_payload(mut payload: &str) -> Vec<String> {
    let mut fragments = Vec::new();
    while fragments.is_empty() || !payload.is_empty() {
        let (fragment, rest) = payload.split_at(payload.floor_char_boundary(MAX_FRAGMENT_BYTES));
        fragments.push(fragment);
        payload = rest;
    }
    (0..fragments.len())
        .rev()
        .zip(&fragments)
        .map(|(remaining_count, fragment)| format!("{remaining_count}:{fragment}"))
        .collect()
}

#[derive(Default)]
pub(crate) struct Reassembler(String);

impl Reassembler {
    /// Returns the payload, if `fragment` is its last.
    pub(crate) fn add_fragment(&mut self, fragment: &str) -> Option<Arc<str>> {
        let (remaining_count, text) = fragment.split_once(':')?;
        self.0 += text;
        (remaining_count == "0").then(|| std::mem::take(&mut self.0).into())
    }
}
