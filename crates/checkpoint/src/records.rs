//! Reading a thread's rows of `records`.

use std::ops::Range;

use consort_core::store::Bytes;
use rusqlite::{Connection, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How many positions each thread has.
pub(crate) const SPAN: i64 = 1 << 32;

pub(crate) struct Thread {
    pub(crate) records: Vec<Bytes>,
    /// The position of its next record.
    pub(crate) next: i64,
}

/// A damaged record comes back empty, and so does the one after a gap.
pub(crate) fn read_records(connection: &Connection, key: i64, range: Range<usize>) -> Result<Thread> {
    let position = |index: usize| key * SPAN + i64::try_from(index).map_or(SPAN, |index| index.min(SPAN));
    let mut select = connection.prepare_cached(
        "SELECT * FROM records WHERE position >= ? AND position < ? ORDER BY position LIMIT ?",
    )?;
    let mut rows =
        select.query([position(range.start), (key + 1) * SPAN, position(range.len()) - key * SPAN])?;
    let (mut next, mut bodies, mut ranges) = (position(range.start), Vec::new(), Vec::new());
    while let Some(row) = rows.next()? {
        let (position, body, start) =
            (row.get(0)?, row.get_ref(2)?.as_blob().unwrap_or_default(), bodies.len());
        if position == next && row.get_ref(1)?.as_i64().ok() == Some(compute_checksum(position, body)) {
            bodies.extend_from_slice(body);
        }
        ranges.push(start..bodies.len());
        next = position + 1;
    }
    let bodies = Bytes::from(bodies);
    Ok(Thread { records: ranges.into_iter().map(|range| bodies.slice(range)).collect(), next })
}

pub(crate) fn compute_checksum(position: i64, body: &[u8]) -> i64 {
    xxh3_64_with_seed(body, position.cast_unsigned()).cast_signed()
}
