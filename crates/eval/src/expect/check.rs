//! One check, applied to one trial.

use std::fmt;

use consort_agent::Activity;
use consort_llm::Schema;
use serde::Serialize;
use serde_json::Value;

use super::text::{TextPattern, fold_text};
use super::tools::has_distinct_matches;
use super::{Labelled, ToolPattern};
use crate::Trial;
use crate::format::{format_list, truncate_text};

const MAX_CALL_LIST_BYTES: usize = 1000;

pub(crate) type Predicate = dyn Fn(&Trial) -> bool + Send + Sync;

/// Its serialised form is hashed into stored fingerprints, so the variants' names cannot change.
#[derive(Clone, Debug, Serialize)]
pub(crate) enum Check {
    Agent(String),
    Contains(String),
    Lacks(String),
    Matches(Labelled<Result<TextPattern, String>>),
    Schema(Schema),
    Tools(Vec<ToolPattern>),
    ToolsInOrder(Vec<ToolPattern>),
    NotTool(ToolPattern),
    Handoffs(Vec<String>),
    MaxTurns(usize),
    MaxTokens(u64),
    MaxUsd(f64),
    That(Labelled<Predicate>),
    /// The judge grades it.
    Rubric(String),
}

impl Check {
    pub(crate) fn find_problem(&self) -> Option<String> {
        match self {
            Self::Contains(text) | Self::Lacks(text) if fold_text(text).is_empty() => {
                Some("a text to look for is empty".into())
            }
            Self::Rubric(text) if text.trim().is_empty() => Some("a `rubric` is empty".into()),
            Self::Matches(Labelled(_, pattern)) => pattern.as_ref().as_ref().err().cloned(),
            Self::Handoffs(chain) if chain.len() == 1 => {
                Some("`handoffs` starts with the agent who hands off, so it needs two names or none".into())
            }
            _ => None,
        }
    }

    /// Whether it needs more than the messages and the tool calls of a transcript file.
    pub(crate) fn needs_thread(&self) -> bool {
        matches!(self, Self::Agent(_) | Self::Handoffs(_) | Self::MaxTokens(_) | Self::MaxUsd(_))
    }

    /// Why `trial` fails it, if it does. A rubric never fails here.
    pub(crate) fn find_failure(&self, trial: &Trial) -> Option<String> {
        let contains_text = |text: &str| {
            let text = fold_text(text);
            trial.list_replies().any(|reply| fold_text(reply).contains(&text))
        };
        let list_executed_calls = || trial.tool_uses().filter(|call| call.ran);
        let describe_calls = |tools: &[ToolPattern], order: &str| {
            let calls =
                format_list(list_executed_calls().map(|call| format!("{} {}", call.tool, call.arguments)));
            format!(
                "expected the tools {}{order}, but these ran: {}",
                format_list(tools),
                truncate_text(&calls, MAX_CALL_LIST_BYTES)
            )
        };
        match self {
            Self::Agent(name) => {
                let paths = trial.transcript.last().map_or(&[][..], |exchange| &exchange.answered_by);
                let authors = format_list(paths.iter().filter_map(|path| path.last()));
                (!paths.iter().any(|path| path.contains(name)))
                    .then(|| format!("expected `{name}` to answer, but the reply is from {authors}"))
            }
            Self::Contains(text) => (!contains_text(text)).then(|| format!("no reply contains \"{text}\"")),
            Self::Lacks(text) => contains_text(text).then(|| format!("a reply contains \"{text}\"")),
            Self::Matches(Labelled(expression, pattern)) => {
                let has_match = pattern
                    .as_ref()
                    .as_ref()
                    .is_ok_and(|pattern| trial.list_replies().any(|reply| pattern.is_match(reply)));
                (!has_match).then(|| format!("no reply matches `{expression}`"))
            }
            Self::Schema(schema) => schema
                .parse::<Value>(trial.list_replies().last().unwrap_or_default())
                .err()
                .map(|error| error.message),
            Self::Tools(tools) => (!has_distinct_matches(tools, &list_executed_calls().collect::<Vec<_>>()))
                .then(|| describe_calls(tools, "")),
            Self::ToolsInOrder(tools) => {
                let mut calls = list_executed_calls();
                (!tools.iter().all(|tool| calls.any(|call| tool.matches_call(call))))
                    .then(|| describe_calls(tools, " in that order"))
            }
            Self::NotTool(tool) => trial
                .tool_uses()
                .find(|call| tool.matches_call(call))
                .map(|call| format!("`{}` called {tool}, which is forbidden", call.agent)),
            Self::Handoffs(expected) => {
                let chain = list_handoff_chain(trial);
                (chain != *expected).then(|| {
                    format!(
                        "expected the handoffs {}, but there were: {}",
                        format_list(expected),
                        format_list(chain)
                    )
                })
            }
            Self::MaxTurns(limit) => find_excess("turns", Some(trial.turns), limit),
            Self::MaxTokens(limit) => find_excess("tokens", trial.usage.team.tokens(), limit),
            Self::MaxUsd(limit) => find_excess("US dollars", trial.usage.team.cost(), limit),
            Self::That(Labelled(claim, predicate)) => {
                (!predicate(trial)).then(|| format!("expected that {claim}"))
            }
            Self::Rubric(_) => None,
        }
    }
}

fn list_handoff_chain(trial: &Trial) -> Vec<&str> {
    let handoffs = trial
        .activity()
        .filter_map(|activity| if let Activity::Handoff(handoff) = activity { Some(handoff) } else { None });
    let mut chain: Vec<_> = handoffs.flat_map(|handoff| [&*handoff.from, &*handoff.to]).collect();
    chain.dedup();
    chain
}

fn find_excess<T: PartialOrd + fmt::Display>(unit: &str, used: Option<T>, limit: &T) -> Option<String> {
    match used {
        Some(used) => (used > *limit).then(|| format!("it took {used} {unit}, and the limit is {limit}")),
        None => Some(format!("its {unit} are unknown, so the limit of {limit} cannot be checked")),
    }
}

/// As a suite file spells it.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(name) => write!(f, "agent: {name}"),
            Self::Contains(text) => write!(f, "contains: {text}"),
            Self::Lacks(text) => write!(f, "not_contains: {text}"),
            Self::Matches(Labelled(expression, _)) => write!(f, "matches: {expression}"),
            Self::Schema(_) => write!(f, "schema"),
            Self::Tools(tools) => write!(f, "tools: {}", format_list(tools)),
            Self::ToolsInOrder(tools) => write!(f, "tools_in_order: {}", format_list(tools)),
            Self::NotTool(tool) => write!(f, "not_tools: {tool}"),
            Self::Handoffs(chain) => write!(f, "handoffs: {}", format_list(chain)),
            Self::MaxTurns(limit) => write!(f, "max_turns: {limit}"),
            Self::MaxTokens(limit) => write!(f, "max_tokens: {limit}"),
            Self::MaxUsd(limit) => write!(f, "max_usd: {limit}"),
            Self::That(Labelled(claim, _)) => f.write_str(claim),
            Self::Rubric(text) => write!(f, "rubric: {text}"),
        }
    }
}
