use std::time::{SystemTime, UNIX_EPOCH};

use consort_core::store::{Checkpointer, Query, StoreError, ThreadInfo};
use consort_core::{History, RunError, Status};
use serde_json::Value;

use crate::{Activity, Task};

const STATUS_NAMES: &str = "running, interrupted, waiting, done, limit, cancelled, failed or abandoned";

/// Selects threads. The default selects all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadFilter {
    /// What a store can answer from its index.
    pub query: Query,
    /// Text in a message, a reply or a tool call, in any case. This reads every thread that `query` selects.
    pub search: Option<String>,
    /// Selects only threads that have no live owner.
    pub is_unowned: bool,
}

/// Why a filter's text cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {problem}")]
#[non_exhaustive]
pub struct InvalidFilter {
    /// The filter's name.
    pub name: String,
    /// What was expected.
    pub problem: String,
}

impl ThreadFilter {
    /// Adds a filter as the command line and the operator API spell it: `status`, `team`, `context`
    /// (`KEY=VALUE`), `search`, or `since` (an age such as `7d`, or a date or a time in UTC).
    pub fn add_condition(&mut self, name: &str, text: &str) -> Result<(), InvalidFilter> {
        let to_error = |problem: &str| InvalidFilter { name: name.to_owned(), problem: problem.to_owned() };
        let is_repeated = match name {
            "status" => {
                self.is_unowned = text == "interrupted";
                let status = if self.is_unowned { Ok(Status::Running) } else { text.parse() };
                self.query
                    .status
                    .replace(status.map_err(|_| to_error(&format!("must be {STATUS_NAMES}")))?)
                    .is_some()
            }
            "team" => self.query.team.replace(text.to_owned()).is_some(),
            "search" => self.search.replace(text.to_owned()).is_some(),
            "since" => {
                let time = parse_time(text)
                    .ok_or_else(|| to_error("must be an age such as 7d, or a date such as 2027-01-31"))?;
                self.query.since.replace(time).is_some()
            }
            "context" => {
                let (key, value) = text
                    .split_once('=')
                    .ok_or_else(|| to_error("must be KEY=VALUE, such as customer=c42"))?;
                self.query.context.push((key.to_owned(), value.to_owned()));
                false
            }
            _ => return Err(to_error("is not a filter; expected status, team, context, search or since")),
        };
        if is_repeated { Err(to_error("is given twice")) } else { Ok(()) }
    }

    pub(super) fn is_indexed(&self) -> bool {
        self.search.is_none() && !self.is_unowned
    }
}

/// The threads that `filter` selects, the one whose status changed last first.
pub async fn list_threads(
    store: &dyn Checkpointer,
    filter: &ThreadFilter,
) -> Result<Vec<ThreadInfo>, StoreError> {
    if filter.is_indexed() {
        return store.query_threads(&filter.query).await;
    }
    let (mut query, mut matches) = (filter.query.clone(), Vec::new());
    let (limit, search) = (query.limit.take(), filter.search.as_deref().map(str::to_lowercase));
    for thread in store.query_threads(&query).await? {
        if limit == Some(matches.len()) {
            break;
        }
        let is_match = match &search {
            _ if filter.is_unowned && thread.busy => false,
            None => true,
            Some(search) if thread.id.to_lowercase() == *search => true,
            Some(search) => match History::load(store, &thread.id).await {
                Ok(history) => contains_text(&history, search),
                // One damaged or removed thread must not hide the others.
                Err(RunError::Store(error)) if !matches!(error, StoreError::Corrupt { .. }) => {
                    return Err(error);
                }
                Err(_) => false,
            },
        };
        if is_match {
            matches.push(thread);
        }
    }
    Ok(matches)
}

fn parse_time(text: &str) -> Option<SystemTime> {
    match humantime::parse_duration(text) {
        Ok(age) => Some(SystemTime::now().checked_sub(age).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH)),
        Err(_) => [text, &format!("{text} 00:00:00")]
            .into_iter()
            .find_map(|time| humantime::parse_rfc3339_weak(time).ok()),
    }
}

/// `search` is in lower case.
fn contains_text(history: &History, search: &str) -> bool {
    fn any_value(value: &Value, is_match: &impl Fn(&str) -> bool) -> bool {
        match value {
            Value::String(text) => is_match(text),
            Value::Array(items) => items.iter().any(|item| any_value(item, is_match)),
            Value::Object(fields) => fields.values().any(|field| any_value(field, is_match)),
            scalar => is_match(&scalar.to_string()),
        }
    }
    let is_match = |text: &str| text.to_lowercase().contains(search);
    let activity_matches = |activity: &Activity| match activity {
        Activity::Said { text, .. } => is_match(text),
        Activity::Tool(call) => {
            is_match(&call.tool)
                || any_value(&call.arguments, &is_match)
                || call.result.as_deref().is_some_and(is_match)
        }
        Activity::Handoff(handoff) => is_match(&handoff.reason),
    };
    // A graph's thread has no task and no activity.
    history.runs().iter().any(|run| {
        run.input::<Task>().is_ok_and(|task| is_match(&task.text()))
            || Activity::of(run).unwrap_or_default().iter().any(activity_matches)
    })
}
