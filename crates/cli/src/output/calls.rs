//! Model calls and their totals, as tables.

use std::fmt::Display;

use consort_agent::inspect::{ModelCall, UsageRow};
use consort_llm::Message;

use super::text::{start_of, table};

const MAX_REPLY_BYTES: usize = 60;

pub(crate) fn format_usage(key_heading: &str, rows: &[UsageRow]) -> String {
    let format_row = |row: &UsageRow| {
        [
            row.key.clone(),
            row.calls.to_string(),
            row.errors.to_string(),
            format_known(row.input_tokens),
            format_known(row.output_tokens),
            format_known(row.usd.map(|usd| format!("{usd:.4}"))),
            format_seconds(row.p50_seconds),
            format_seconds(row.p95_seconds),
        ]
    };
    table(
        [key_heading, "CALLS", "ERRORS", "INPUT", "OUTPUT", "USD", "P50", "P95"],
        rows.iter().map(format_row),
    )
}

pub(crate) fn format_call_row(call: &ModelCall) -> [String; 8] {
    let outcome = match (&call.error, &call.reply) {
        (Some(error), _) => format!("error: {error}"),
        (None, reply) => reply.as_ref().map(describe_reply).unwrap_or_default(),
    };
    [
        call.run.to_string(),
        call.path.join("/"),
        format_known(call.model.as_ref()),
        format_seconds(call.seconds),
        format_known(call.usage.input_tokens),
        format_known(call.usage.output_tokens),
        format_known(call.usage.cost().map(|usd| format!("{usd:.4}"))),
        start_of(&outcome, MAX_REPLY_BYTES),
    ]
}

pub(crate) fn format_calls(rows: Vec<[String; 8]>) -> String {
    table(["RUN", "AGENT", "MODEL", "TIME", "INPUT", "OUTPUT", "USD", "REPLY"], rows)
}

fn describe_reply(reply: &Message) -> String {
    let calls = reply.calls().map(|call| format!("(calls {})", call.name));
    calls.chain([reply.text()]).collect::<Vec<_>>().join(" ")
}

fn format_seconds(seconds: Option<f64>) -> String {
    format_known(seconds.map(|seconds| format!("{seconds:.2}s")))
}

fn format_known(value: Option<impl Display>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}
