//! A shared run of a transcript's entries, with what has been computed from them.

use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_128;

use super::entry::Entry;

/// Any odd number will do. Journal paths depend on it, so it is stored.
const MULTIPLIER: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

#[derive(Debug)]
pub(super) struct Segment {
    pub(super) entries: Box<[Entry]>,
    pub(super) has_asides: bool,
    hash: OnceLock<SequenceHash>,
}

/// A polynomial hash of entries, which does not depend on how they are divided into segments.
#[derive(Clone, Copy, Debug)]
pub(super) struct SequenceHash {
    pub(super) value: u128,
    /// `MULTIPLIER` to the power of the number of entries.
    scale: u128,
}

impl SequenceHash {
    pub(super) const EMPTY: Self = Self { value: 0, scale: 1 };

    pub(super) fn concatenate(self, later: Self) -> Self {
        Self {
            value: self.value.wrapping_mul(later.scale).wrapping_add(later.value),
            scale: self.scale.wrapping_mul(later.scale),
        }
    }
}

impl Segment {
    pub(super) fn new(entries: impl IntoIterator<Item = Entry>) -> Self {
        let entries: Box<[_]> = entries.into_iter().collect();
        let has_asides = entries.iter().any(|entry| matches!(entry, Entry::Aside { .. }));
        Self { entries, has_asides, hash: OnceLock::new() }
    }

    pub(super) fn concatenate(&self, later: &Self) -> Self {
        let hash = self.get_hash().concatenate(later.get_hash()).into();
        Self { hash, ..Self::new(self.entries.iter().chain(&later.entries).cloned()) }
    }

    pub(super) fn get_hash(&self) -> SequenceHash {
        // An entry has only string keys, so it always serialises.
        let hash_entry = |entry| SequenceHash {
            value: xxh3_128(&serde_json::to_vec(entry).unwrap_or_default()),
            scale: MULTIPLIER,
        };
        *self.hash.get_or_init(|| {
            self.entries.iter().map(hash_entry).fold(SequenceHash::EMPTY, SequenceHash::concatenate)
        })
    }
}
