//! The budget of a whole evaluation, which all its teams and examiners share.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use consort_agent::{Budget, Meter, Reservation, Result};
use consort_llm::Usage;
use serde_json::json;
use tokio::time::Instant;

use crate::EvalError;

pub(super) struct SharedBudget {
    meter: Meter,
    start_time: Instant,
    /// A line for each call, so that what was spent stays spent after a kill.
    log: Option<File>,
    stop_reason: OnceLock<String>,
}

impl SharedBudget {
    pub(super) fn open(budget: Budget, log_path: Option<&Path>) -> Result<Self, EvalError> {
        let (mut log, mut spent) = (None, Usage::NONE);
        if let Some(path) = log_path {
            let to_error = |error| EvalError::file(path, error);
            log = Some(File::options().append(true).create(true).open(path).map_err(to_error)?);
            // A line that a crash cut short is skipped.
            spent = std::fs::read_to_string(path)
                .map_err(to_error)?
                .lines()
                .filter_map(|line| serde_json::from_str::<Usage>(line).ok())
                .sum();
        }
        Ok(Self {
            meter: Meter::new(budget, spent),
            start_time: Instant::now(),
            log,
            stop_reason: OnceLock::new(),
        })
    }

    pub(super) fn reserve_call(&self) -> Result<Reservation<'_>> {
        self.meter
            .reserve_call(self.start_time.elapsed())
            .inspect_err(|error| _ = self.stop_reason.set(error.to_string()))
    }

    pub(super) fn record_usage(&self, reservation: Reservation<'_>, usage: Usage) -> Result<()> {
        reservation.record_usage(usage);
        Ok(self
            .log
            .as_ref()
            .map_or(Ok(()), |mut log| log.write_all(format!("\n{}", json!(usage)).as_bytes()))?)
    }

    /// Why a call was refused, once one has been.
    pub(super) fn get_stop_reason(&self) -> Option<&String> {
        self.stop_reason.get()
    }
}
