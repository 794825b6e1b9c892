//! Stores each long text once for a thread.
//!
//! A model's reply is the value of an effect, then part of an update at each level of nesting.
//! Every copy after the first is written as a MessagePack extension that points at the first.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bytes::Bytes;
use rmp::Marker;

use super::Digest;
use super::msgpack::{items, number};

/// Shorter strings are not worth a hash.
const LONG: usize = 128;
/// A `fixext 8` of type 84, whose data is a record's index and an offset in it.
const POINTER: [u8; 2] = [0xd7, 84];

/// Where the long texts of a thread are.
#[derive(Default)]
pub(super) struct Texts {
    places: HashMap<Digest, [u8; 8]>,
    records: u32,
}

impl Texts {
    pub(super) fn of(stored: &[Bytes]) -> Self {
        let mut texts = Self::default();
        for record in stored {
            for item in items(record).filter(|item| is_long_text(&record[item.clone()])) {
                texts.earlier_place(&record[item.clone()], item.start);
            }
            texts.records += 1;
        }
        texts
    }

    /// The thread's next record, as it is to be stored.
    pub(super) fn share(&mut self, record: Vec<u8>) -> Result<Bytes, &'static str> {
        if items(&record).any(|item| record[item].starts_with(&POINTER)) {
            return Err("MessagePack extension 84 is reserved");
        }
        let (mut shared, mut copied) = (Vec::new(), 0);
        for item in items(&record).filter(|item| is_long_text(&record[item.clone()])) {
            let offset = shared.len() + item.start - copied;
            if let Some(place) = self.earlier_place(&record[item.clone()], offset) {
                shared.extend([&record[copied..item.start], &POINTER, &place].concat());
                copied = item.end;
            }
        }
        self.records += 1;
        Ok(if copied == 0 { record } else { [&shared, &record[copied..]].concat() }.into())
    }

    /// Where this text already is. If nowhere, it is now at `offset` in the next record.
    fn earlier_place(&mut self, text: &[u8], offset: usize) -> Option<[u8; 8]> {
        let offset = u32::try_from(offset).ok()?;
        match self.places.entry(Digest::of_bytes(text)) {
            Entry::Occupied(place) => Some(*place.get()),
            Entry::Vacant(place) => {
                place.insert((u64::from(self.records) << 32 | u64::from(offset)).to_be_bytes());
                None
            }
        }
    }
}

/// The index of a record that was not at hand, or that has no text where a pointer says.
#[derive(Debug, PartialEq)]
pub(super) struct Unresolved(pub(super) usize);

/// `record` with its texts put back, from the stored records that `source` gives by index.
pub(super) fn expand<'a>(
    record: &Bytes,
    source: impl Fn(usize) -> Option<&'a Bytes>,
) -> Result<Bytes, Unresolved> {
    let (mut whole, mut copied) = (Vec::new(), 0);
    for item in items(record) {
        let Some(place) = record[item.clone()].strip_prefix(&POINTER) else { continue };
        let (index, offset) = (number(&place[..4]), number(&place[4..]));
        let rest = source(index).and_then(|source| source.get(offset..)).unwrap_or_default();
        let text = items(rest)
            .next()
            .map(|text| &rest[text])
            .filter(|text| is_long_text(text))
            .ok_or(Unresolved(index))?;
        whole.extend_from_slice(&record[copied..item.start]);
        whole.extend_from_slice(text);
        copied = item.end;
    }
    if copied == 0 {
        return Ok(record.clone());
    }
    whole.extend_from_slice(&record[copied..]);
    Ok(whole.into())
}

fn is_long_text(item: &[u8]) -> bool {
    item.len() >= LONG && matches!(Marker::from_u8(item[0]), Marker::Str8 | Marker::Str16 | Marker::Str32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rmpv::Value;

    use super::*;
    use crate::journal::msgpack::value_length;

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<i64>().prop_map(Value::from),
            any::<u16>().prop_map(Value::from),
            (-1e9..1e9).prop_map(Value::F64),
            prop::sample::select(vec![0, 31, 126, 200, 300, 70_000]).prop_map(|n| "x".repeat(n).into()),
            (0..300usize).prop_map(|n| Value::Binary(POINTER.repeat(n))),
            (0..20usize).prop_map(|n| Value::Ext(1, vec![0xd9; n])),
        ];
        leaf.prop_recursive(3, 40, 18, |inner| prop::collection::vec(inner, 0..18).prop_map(Value::Array))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn records_come_back_whole_and_no_text_is_stored_twice(values in prop::collection::vec(value(), 1..8)) {
            let (mut plain, mut stored) = (Vec::new(), Vec::new());
            for value in &values {
                let mut record = Vec::new();
                rmpv::encode::write_value(&mut record, value).unwrap();
                stored.push(Texts::of(&stored).share(record.clone()).unwrap());
                plain.push(record);
            }
            let mut seen = std::collections::HashSet::new();
            for (record, plain) in stored.iter().zip(&plain) {
                prop_assert_eq!(&expand(record, |index| stored.get(index)).unwrap(), plain);
                prop_assert_eq!(value_length(&[plain, &[1, 2][..]].concat()), plain.len());
                for text in items(record).map(|item| &record[item]).filter(|item| is_long_text(item)) {
                    prop_assert!(seen.insert(text));
                }
            }
        }
    }

    #[test]
    fn a_pointer_to_nowhere_is_noticed() {
        let record = Bytes::from([&POINTER[..], &[0, 0, 0, 0, 0, 0, 0, 1]].concat());
        assert_eq!(expand(&record, |_| Some(&record)), Err(Unresolved(0)));
    }
}
