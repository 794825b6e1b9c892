//! Reading stored threads: their model calls, filters, usage, replay diffs and deploy checks.

mod calls;
mod deploy;
mod diff;
mod filter;
mod trace;
mod usage;

pub use calls::{ModelCall, list_model_calls, list_model_calls_with_requests, list_model_ids};
pub use deploy::{DeployCheck, UnresumableThread, check_deploy};
pub use diff::{format_json_diff, format_request_diff};
pub use filter::{InvalidFilter, ThreadFilter, list_threads};
pub use trace::{Retry, Span, list_retries, list_spans, sum_usage};
pub use usage::{GroupBy, UsagePeriod, UsageRow, UsageSeries, summarize_usage, summarize_usage_over_time};
