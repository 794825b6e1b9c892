//! The hash by which a request is recognised.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;

use super::encoding_error::create_encoding_error;
use crate::Result;

/// The first 128 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "serde_bytes")] [u8; 16]);

impl Digest {
    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(std::array::from_fn(|i| hash.as_bytes()[i]))
    }

    /// Keys are sorted first, because a `HashMap` has another order in each process.
    pub(crate) fn of<T: Serialize + ?Sized>(request: &T) -> Result<Self> {
        // JSON has no form for a map whose keys are tuples or structs.
        sorted_json(request).or_else(|_| encode_sorted_msgpack(request)).map(|bytes| Self::of_bytes(&bytes))
    }

    pub(crate) fn hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A request holds a whole conversation, so this allocates nothing for each value, as a `Value` and
/// the canonicalising libraries do.
fn sorted_json<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let json = RefCell::default();
    let sorter = Sorter { json: &json, objects: Vec::new(), members: Vec::new(), unsorted: Vec::new() };
    value
        .serialize(&mut serde_json::Serializer::with_formatter(Appender(&json), sorter))
        .map_err(create_encoding_error)?;
    Ok(json.into_inner())
}

fn encode_sorted_msgpack<T: Serialize + ?Sized>(request: &T) -> Result<Vec<u8>> {
    fn sort_maps(value: &mut rmpv::Value) {
        match value {
            rmpv::Value::Array(items) => items.iter_mut().for_each(sort_maps),
            rmpv::Value::Map(entries) => {
                entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(sort_maps);
                entries.sort_by_cached_key(|(key, _)| rmp_serde::to_vec(key).ok());
            }
            _ => {}
        }
    }
    let bytes = rmp_serde::to_vec_named(request).map_err(create_encoding_error)?;
    let mut value = rmpv::decode::read_value(&mut &bytes[..]).map_err(create_encoding_error)?;
    sort_maps(&mut value);
    rmp_serde::to_vec(&value).map_err(create_encoding_error)
}

struct Appender<'a>(&'a RefCell<Vec<u8>>);

impl Write for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Puts each object's members in order once it has been written.
struct Sorter<'a> {
    json: &'a RefCell<Vec<u8>>,
    /// For each open object, its first index in `members`.
    objects: Vec<usize>,
    members: Vec<Member>,
    unsorted: Vec<u8>,
}

/// Offsets in the JSON.
struct Member {
    start: usize,
    colon: usize,
    end: usize,
}

impl Sorter<'_> {
    fn length(&self) -> usize {
        self.json.borrow().len()
    }
}

impl Formatter for Sorter<'_> {
    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.objects.push(self.members.len());
        writer.write_all(b"{")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b"," })?;
        self.members.push(Member { start: self.length(), colon: 0, end: 0 });
        Ok(())
    }

    fn end_object_key<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        let colon = self.length();
        self.members.last_mut().into_iter().for_each(|member| member.colon = colon);
        Ok(())
    }

    fn end_object_value<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        let end = self.length();
        self.members.last_mut().into_iter().for_each(|member| member.end = end);
        Ok(())
    }

    fn end_object<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        let (mut json, first) = (self.json.borrow_mut(), self.objects.pop().unwrap_or(0));
        let members = &mut self.members[first..];
        let key = |member: &Member| &json[member.start + 1..member.colon - 1];
        if !members.is_sorted_by_key(key) {
            let start = members[0].start;
            members.sort_by_key(key);
            json[start..].clone_into(&mut self.unsorted);
            json.truncate(start);
            for member in members {
                json.extend_from_slice(&self.unsorted[member.start - start..member.end - start]);
                json.push(b',');
            }
            json.pop();
        }
        self.members.truncate(first);
        json.write_all(b"}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i64>().prop_map(Value::from),
            ".{0,4}".prop_map(Value::from)
        ];
        leaf.prop_recursive(5, 64, 5, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[ab é]{0,2}", inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_writes_what_a_sorted_value_does(mut value in any_json()) {
            let written = sorted_json(&value).unwrap();
            value.sort_all_objects();
            prop_assert_eq!(String::from_utf8(written).unwrap(), value.to_string());
        }
    }

    #[test]
    fn the_digest_is_that_of_the_stored_format() {
        let request = json!({"b": [1.5, {"y": "\n", "x": null}], "a": true});
        let json = r#"{"a":true,"b":[1.5,{"x":null,"y":"\n"}]}"#;
        assert_eq!(Digest::of(&request).unwrap().hex(), blake3::hash(json.as_bytes()).to_hex()[..32]);
    }
}
