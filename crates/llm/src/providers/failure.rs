//! Classifies servers' errors by what the caller should do.

use std::error::Error;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{ErrorKind, ModelError, http};

const MAX_MESSAGE_BYTES: usize = 600;
/// These can come with a 429, though no wait will help.
const QUOTA_MARKERS: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "billing_not_active",
    "enforced_spend_limit_reached",
    "billing_error",
    "credit balance is too low",
    "usage limits",
];
const OVERFLOW_MARKERS: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "prompt_too_long",
    "exceeds the context length",
    "maximum context length",
    "maximum prompt length",
    "max context length",
    "context size has been exceeded",
    "exceeds the available context size",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceed",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "exceeds the context window",
    "longer than the model's context length",
    "longer than the maximum model length",
    "reduce the length of the messages",
    "request too large for",
];
const BAD_OUTPUT_MARKERS: &[&str] = &["tool_use_failed", "json_validate_failed", "error parsing tool call"];
const REFUSAL_MARKERS: &[&str] =
    &["content_filter", "content_policy_violation", "responsibleaipolicyviolation"];
/// Groq and Mistral send these with a 400.
const NOT_FOUND_MARKERS: &[&str] =
    &["model_not_found", "model_decommissioned", "invalid_model", "not_found_error"];
/// llama.cpp sends its own with a 500, and OpenRouter with a 404.
const TEXT_ONLY_MARKERS: &[&str] = &[
    "image input",
    "image_url is only supported",
    "not a multimodal model",
    "at most 0 image",
    "unknown variant `image_url`",
    "content must be a string",
];
const RATE_LIMIT_MARKERS: &[&str] = &["rate limit", "rate_limit", "too many requests"];
const RETRY_HINT_PREFIXES: [&str; 3] = ["try again in ", "retry in ", "retry after "];

pub(super) fn classify_response(status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
    let mut error = classify_error(Some(status.as_u16().into()), find_error_object(&body).unwrap_or(&body));
    error.message =
        format!("the server answered {status}: {}", error.message).trim_end_matches(": ").to_owned();
    error.retry_after = parse_retry_headers(headers).or(error.retry_after);
    match headers.get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") if !error.kind.is_retryable() => error.kind = ErrorKind::Transient,
        Some(b"false") if error.kind.is_retryable() => error.kind = ErrorKind::BadRequest,
        _ => {}
    }
    error
}

/// An error that arrived under status 200.
pub(super) fn classify_stream_error(error: &Value) -> ModelError {
    let implied_status =
        [&error["code"], &error["type"]].into_iter().find_map(|name| match name.as_str()? {
            "invalid_request_error" | "invalid_prompt" => Some(400),
            "authentication_error" | "permission_error" => Some(401),
            "rate_limit_error" | "rate_limit_exceeded" => Some(429),
            code => code.parse().ok().filter(|status| (400..600).contains(status)),
        });
    classify_error(error["code"].as_u64().or(implied_status), error)
}

/// Gemini sometimes wraps the body in a list.
pub(super) fn find_error_object(body: &Value) -> Option<&Value> {
    body.get("error").or(body[0].get("error"))
}

pub(super) fn create_interruption_error(cause: impl Display) -> ModelError {
    ModelError::new(ErrorKind::Transient, format_args!("the reply broke off ({cause})"))
}

/// An error from a decoder that was reading a response body.
pub(super) fn classify_read_error(error: &(dyn Error + 'static)) -> ModelError {
    let model_error = http::iterate_causes(error)
        .find_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref::<ModelError>());
    model_error.cloned().unwrap_or_else(|| create_interruption_error(error))
}

fn classify_error(status: Option<u64>, error: &Value) -> ModelError {
    // OpenRouter wraps the body of the provider behind it in `metadata.raw`.
    let raw = &error["metadata"]["raw"];
    let upstream =
        raw.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| raw.clone());
    let upstream = find_error_object(&upstream).unwrap_or(&upstream);

    let mut message = get_message(error);
    if !upstream.is_null() {
        let provider = error["metadata"]["provider_name"].as_str().unwrap_or("upstream");
        message = format!("{message} ({provider}: {})", get_message(upstream));
    }
    let labels = [error, upstream]
        .map(|error| {
            format!(
                "{} {} {} {}",
                error["type"], error["code"], error["details"], error["innererror"]["code"]
            )
        })
        .join(" ");
    let kind = select_kind(status, &labels, &message, error["metadata"].get("flagged_input").is_some());
    let retry_after = parse_retry_detail(error).or_else(|| parse_retry_hint(&message));

    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    let addition = match kind {
        ErrorKind::Overflow => {
            "; shorten the input, or use a larger model (earlier turns are trimmed to its `context_window`, but a task never is)"
                .into()
        }
        ErrorKind::UnsupportedAttachment => "; use a model that reads images, or send the message without them".into(),
        ErrorKind::Refusal => format_filter_categories(&error["innererror"]["content_filter_result"]),
        _ => String::new(),
    };
    if !addition.is_empty() {
        message = format!("{}{addition}", message.trim_end_matches('.'));
    }
    ModelError { retry_after, ..ModelError::new(kind, message) }
}

fn select_kind(status: Option<u64>, labels: &str, message: &str, is_flagged: bool) -> ErrorKind {
    let (labels, message) = (labels.to_lowercase(), message.to_lowercase());
    let labels_have = |markers: &[&str]| markers.iter().any(|marker| labels.contains(marker));
    let text_has =
        |markers: &[&str]| labels_have(markers) || markers.iter().any(|marker| message.contains(marker));
    match status {
        // Under a 429 only the labels count, because a limit by the minute is often worded as a quota.
        Some(429) if labels_have(QUOTA_MARKERS) || labels.contains("perday") => ErrorKind::Quota,
        // A rate limit's advice to send less is no overflow, unless the one request can never fit.
        Some(429) if !message.contains("request too large for") => ErrorKind::RateLimit,
        _ if text_has(QUOTA_MARKERS) => ErrorKind::Quota,
        _ if labels.contains("api_key_invalid") => ErrorKind::Auth,
        _ if text_has(OVERFLOW_MARKERS) => ErrorKind::Overflow,
        _ if text_has(BAD_OUTPUT_MARKERS) => ErrorKind::BadOutput,
        _ if labels_have(REFUSAL_MARKERS) || is_flagged => ErrorKind::Refusal,
        _ if text_has(TEXT_ONLY_MARKERS) => ErrorKind::UnsupportedAttachment,
        _ if labels_have(NOT_FOUND_MARKERS) => ErrorKind::NotFound,
        Some(401 | 403 | 407) => ErrorKind::Auth,
        Some(402) => ErrorKind::Quota,
        Some(404 | 410) => ErrorKind::NotFound,
        Some(413) => ErrorKind::Overflow,
        None if text_has(RATE_LIMIT_MARKERS) => ErrorKind::RateLimit,
        None | Some(408 | 409 | 498 | 500..) => ErrorKind::Transient,
        Some(_) => ErrorKind::BadRequest,
    }
}

fn get_message(error: &Value) -> String {
    let message = error.get("message").unwrap_or(error);
    message.as_str().map_or_else(|| message.to_string(), |text| text.trim().to_owned())
}

/// Azure lists every category, and marks those that caused the rejection.
fn format_filter_categories(results: &Value) -> String {
    let filtered = results.as_object().into_iter().flatten().filter(|(_, result)| result["filtered"] == true);
    filtered.map(|(category, _)| format!("; filtered as {category}")).collect()
}

/// Gemini's `RetryInfo`.
fn parse_retry_detail(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// Such as "try again in 1m6.24s" or "retry after 20 seconds".
fn parse_retry_hint(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = RETRY_HINT_PREFIXES.iter().find_map(|prefix| message.split_once(prefix))?;
    let words: Vec<_> =
        rest.split_whitespace().take(2).map(|word| word.trim_end_matches(['.', ',', ')'])).collect();
    (1..=words.len()).find_map(|count| humantime::parse_duration(&words[..count].concat()).ok())
}

fn parse_retry_headers(headers: &HeaderMap) -> Option<Duration> {
    let get_header = |name| headers.get(name)?.to_str().ok();
    let parse_number =
        |name, unit: f64| Duration::try_from_secs_f64(get_header(name)?.parse::<f64>().ok()? * unit).ok();
    let parse_date =
        || httpdate::parse_http_date(get_header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    parse_number("retry-after-ms", 1e-3).or_else(|| parse_number("retry-after", 1.0)).or_else(parse_date)
}
