//! Folds a thread's records into the state of its outermost graph.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::journal::{Body, Head, Record};
use crate::task::catch_panic;
use crate::{Error, ErrorCode, Past, Result, RunLog, State};

/// The reducer of a plain field. Its changes overwrite, so they mean the same under any other.
const SET_REDUCER: &str = "set";

#[derive(Deserialize)]
#[serde(bound = "")]
struct StoredUpdates<S: State> {
    updates: Vec<S::Update>,
}

/// The part of a stored shape that describes its state.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredFields {
    fields: BTreeMap<String, String>,
}

pub(super) fn fold_records<'a, S: State>(mut records: impl Iterator<Item = &'a Record>) -> Result<S> {
    let mut state = S::default();
    catch_panic(|| records.try_for_each(|record| apply_record(&mut state, record))).map(|()| state)
}

/// The state that a run starts with, before its input.
pub(super) fn fold_past<S: State>(past: Past<'_>) -> Result<S> {
    let mut state: S = fold_records(past.earlier.iter().flat_map(|run| &run.records))?;
    if let Some(defaults) = past.defaults {
        state.apply(Body::from_bytes(defaults).read()?);
    }
    Ok(state)
}

pub(super) fn apply_record<S: State>(state: &mut S, Record { head, body }: &Record) -> Result<()> {
    match head {
        Head::Started { shape, defaults, .. } => {
            check_fields::<S>(shape)?;
            if let Some(defaults) = defaults {
                state.apply(Body::from_bytes(defaults).read()?);
            }
            state.apply(body.read()?);
        }
        Head::Edited { .. } => state.apply(body.read()?),
        Head::Step { path, .. } if path.is_empty() => {
            body.read::<StoredUpdates<S>>()?.updates.into_iter().for_each(|update| state.apply(update));
        }
        _ => {}
    }
    Ok(())
}

/// See [`Program::encode_defaults`](crate::Program::encode_defaults).
pub(super) fn encode_defaults<S: State>(earlier: &[RunLog]) -> Result<Option<Vec<u8>>> {
    let StoredFields { fields: stored_fields } = match earlier.last().filter(|run| run.has_content_keys()) {
        Some(run) => serde_json::from_str(run.get_shape_json())?,
        None => StoredFields::default(),
    };
    let is_new = |name: &str| !stored_fields.contains_key(name);
    if !S::FIELDS.iter().any(|(name, _)| is_new(name)) {
        return Ok(None);
    }
    let state: S = fold_records(earlier.iter().flat_map(|run| &run.records))?;
    Ok(Some(Body::encode_and_decode(&state.create_snapshot(&is_new))?.0.as_bytes().to_vec()))
}

/// Fails if the updates of a run with this shape would now fold into another state.
fn check_fields<S: State>(shape_json: &str) -> Result<()> {
    for (field, reducer) in serde_json::from_str::<StoredFields>(shape_json)?.fields {
        let former_field = S::FORMER_FIELDS.iter().find(|(former, _)| *former == field);
        let Some(name) = former_field.map_or(Some(&*field), |(_, present)| *present) else { continue };
        let problem = match S::FIELDS.iter().find(|(present, _)| *present == name) {
            Some((_, present_reducer)) if reducer == SET_REDUCER || reducer == *present_reducer => continue,
            Some((_, present_reducer)) => format!(
                "it had the reducer `{reducer}`, and now has `{present_reducer}`; restore that, or use a new field"
            ),
            None => format!(
                "the state no longer has it; mark its successor `#[state(alias = \"{field}\")]`, or the struct `#[state(removed = \"{field}\")]`"
            ),
        };
        return Err(Error::new(
            ErrorCode::StoredValue,
            format_args!("this thread has stored the field `{field}`, but {problem}"),
        ));
    }
    Ok(())
}
