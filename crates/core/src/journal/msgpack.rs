//! Finds where things lie in MessagePack, without decoding them.

use std::ops::Range;

use rmp::Marker;

/// The length of the first whole value in `bytes`.
pub(super) fn value_length(bytes: &[u8]) -> usize {
    let mut expected = 1;
    for item in items(bytes) {
        expected += match Marker::from_u8(bytes[item.start]) {
            Marker::FixArray(count) => count.into(),
            Marker::FixMap(count) => 2 * usize::from(count),
            Marker::Array16 | Marker::Array32 => number(&bytes[item.start + 1..item.end]),
            Marker::Map16 | Marker::Map32 => 2 * number(&bytes[item.start + 1..item.end]),
            _ => 0,
        };
        expected -= 1;
        if expected == 0 {
            return item.end;
        }
    }
    bytes.len()
}

/// Each scalar, and the header of each array and map. Headers count items, not bytes, so one item
/// can be swapped for another without touching the rest.
pub(super) fn items(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &bytes[start..];
        let length = item_length(rest).filter(|length| *length <= rest.len())?;
        start += length;
        Some(start - length..start)
    })
}

#[inline]
fn item_length(bytes: &[u8]) -> Option<usize> {
    use Marker::*;
    let counted = |width: usize| Some(width + number(bytes.get(1..=width)?));
    let after_marker = match Marker::from_u8(*bytes.first()?) {
        FixPos(_) | FixNeg(_) | FixArray(_) | FixMap(_) | Null | True | False | Reserved => 0,
        U8 | I8 => 1,
        U16 | I16 | Array16 | Map16 | FixExt1 => 2,
        FixExt2 => 3,
        U32 | I32 | F32 | Array32 | Map32 => 4,
        FixExt4 => 5,
        U64 | I64 | F64 => 8,
        FixExt8 => 9,
        FixExt16 => 17,
        FixStr(length) => length.into(),
        Str8 | Bin8 => counted(1)?,
        Str16 | Bin16 => counted(2)?,
        Str32 | Bin32 => counted(4)?,
        Ext8 => counted(1)? + 1,
        Ext16 => counted(2)? + 1,
        Ext32 => counted(4)? + 1,
    };
    Some(1 + after_marker)
}

pub(super) fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}
