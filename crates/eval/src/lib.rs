#![doc = include_str!("../README.md")]

mod calibration;
mod cassette;
mod error;
mod expect;
mod files;
mod folder;
pub mod format;
mod judge;
mod mock;
mod recorded;
mod report;
mod run;
mod scenario;
mod simulator;
mod stats;
mod suite;
mod trial;

pub use calibration::{Calibration, Probe, calibrate};
pub use cassette::{Cassette, RecordMode};
pub use error::EvalError;
pub use expect::{Expect, ToolPattern};
pub use folder::ResultsFolder;
pub use judge::{Criterion, Judge, Verdict};
pub use mock::Mock;
pub use recorded::{ScenarioDraft, ThreadSelection, parse_input_messages, read_transcripts};
pub use report::{Change, Ranking, Results, RunInfo};
pub use run::{Delegate, Evaluation, Examiner, Progress, TrialId, evaluate_teams};
pub use scenario::{Behavior, Scenario};
pub use stats::{Comparison, Conclusion, Gate, Interval, Latency, PerTrial, Scores, Side, Summary};
pub use suite::Suite;
pub use trial::{CheckOutcome, CheckResult, Exchange, Fingerprints, Grade, Spending, Trial};

/// A short hash of anything that can be written as JSON.
fn digest(value: &impl serde::Serialize) -> String {
    blake3::hash(serde_json::to_string(value).unwrap_or_default().as_bytes()).to_hex()[..16].to_owned()
}
