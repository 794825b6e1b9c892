//! From stored bytes to records.

use std::collections::HashMap;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::texts::{self, Unresolved};
use super::{FORMAT, Head, Record};
use crate::RunError;
use crate::store::{Checkpointer, StoreError};

const PAGE: usize = 100;
const PAGES_AHEAD: usize = 4;

/// Decodes a whole thread that is in memory.
pub(super) fn each(
    thread: &str,
    stored: &[Bytes],
    mut visit: impl FnMut(Record) -> crate::Result<()>,
) -> Result<(), StoreError> {
    stored.iter().enumerate().try_for_each(|(index, bytes)| {
        let record = decode(thread, index, texts::expand(bytes, |index| stored.get(index)))?;
        visit(record).map_err(|error| corrupt(thread, index, error))
    })
}

/// Visits a thread's records while the store reads ahead. Only a few pages are in memory at a time.
pub(crate) async fn scan(
    store: &dyn Checkpointer,
    thread: &str,
    mut visit: impl FnMut(Record) -> crate::Result<()>,
) -> Result<(), RunError> {
    let read_page =
        |first: usize| async move { store.read(thread, first..first + PAGE).await.map(|page| (first, page)) };
    let mut pages = stream::iter((0..).step_by(PAGE)).map(read_page).buffered(PAGES_AHEAD);
    // Records of earlier pages that later ones have pointed at.
    let mut earlier = HashMap::new();
    while let Some((first, page)) = pages.next().await.transpose()? {
        if first == 0 && page.is_empty() {
            return Err(RunError::NoSuchThread(thread.to_owned()));
        }
        for (index, bytes) in (first..).zip(&page) {
            let whole = loop {
                let source =
                    |at: usize| at.checked_sub(first).map_or_else(|| earlier.get(&at), |at| page.get(at));
                match texts::expand(bytes, source) {
                    Err(Unresolved(at)) if at < first && !earlier.contains_key(&at) => {
                        earlier.insert(at, store.read(thread, at..at + 1).await?.pop().unwrap_or_default());
                    }
                    whole => break whole,
                }
            };
            visit(decode(thread, index, whole)?)?;
        }
        if page.len() < PAGE {
            break;
        }
    }
    Ok(())
}

fn decode(thread: &str, index: usize, whole: Result<Bytes, Unresolved>) -> Result<Record, StoreError> {
    let bytes = whole.map_err(|Unresolved(source)| {
        corrupt(thread, index, format!("its text is not in record {source}"))
    })?;
    if bytes.is_empty() {
        return Err(corrupt(thread, index, "it is damaged or missing"));
    }
    let record = Record::decode(bytes).map_err(|error| corrupt(thread, index, error))?;
    match record.head {
        Head::Opened { format: found, .. } if found > FORMAT => {
            Err(StoreError::NewerFormat { what: format!("thread `{thread}`"), found, known: FORMAT })
        }
        _ => Ok(record),
    }
}

fn corrupt(thread: &str, index: usize, cause: impl ToString) -> StoreError {
    StoreError::Corrupt { thread: thread.to_owned(), index, cause: cause.to_string() }
}
