//! Limits on what one whole run may spend.

use std::sync::Arc;
use std::time::Duration;

use consort_core::{Context, Error, Lifetime, Result};
use consort_llm::Usage;
use parking_lot::Mutex;

use crate::stored_names::note;

/// Once any of these is spent, no model call starts, at any depth, and the run ends as a limit.
/// Calls in flight finish. Give it to [`RunnerPolicy::budget`](crate::RunnerPolicy::budget).
///
/// What a run has spent stays spent when it is resumed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// Answered model calls. It is never overshot.
    pub calls: Option<u64>,
    /// Input and output tokens.
    pub tokens: Option<u64>,
    /// Execution time, without waiting and downtime.
    pub time: Option<Duration>,
    /// US dollars. Every model needs a [price](consort_llm::Priced).
    pub usd: Option<f64>,
}

impl Budget {
    /// Sets [`calls`](Self#structfield.calls).
    #[must_use]
    pub fn calls(self, calls: u64) -> Self {
        Self { calls: Some(calls), ..self }
    }

    /// Sets [`tokens`](Self#structfield.tokens).
    #[must_use]
    pub fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Sets [`time`](Self#structfield.time).
    #[must_use]
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Sets [`usd`](Self#structfield.usd).
    #[must_use]
    pub fn usd(self, usd: f64) -> Self {
        Self { usd: Some(usd), ..self }
    }
}

/// Spending against a budget. Each run has one, and runs can [share](crate::RunnerPolicy::share_meter) another.
#[derive(Debug)]
pub struct Meter {
    budget: Budget,
    spending: Mutex<Spending>,
}

#[derive(Debug)]
struct Spending {
    spent: Usage,
    in_flight: u64,
}

/// Counts one call as in flight until it is dropped.
#[derive(Debug)]
pub struct Reservation<'a>(&'a Meter, Usage);

impl Meter {
    /// A meter of which `spent` has been used already.
    pub fn new(budget: Budget, spent: Usage) -> Self {
        Self { budget, spending: Spending { spent, in_flight: 0 }.into() }
    }

    /// The run's meter, if it has a budget.
    pub(crate) fn get_for_run(cx: &Context) -> Result<Option<Arc<Self>>> {
        let Some(budget) = cx.extension::<Budget>() else { return Ok(None) };
        let create_meter = |earlier_usage: Vec<Usage>| Self::new(*budget, earlier_usage.into_iter().sum());
        cx.get_or_create_singleton(note::USAGE, Lifetime::Run, create_meter).map(Some)
    }

    /// What has been used, without the calls in flight.
    pub fn get_spent(&self) -> Usage {
        self.spending.lock().spent
    }

    /// Adds what was used where this meter could not see it, as in another process.
    pub fn add_usage(&self, usage: Usage) {
        self.spending.lock().spent += usage;
    }

    /// Fails with an [`Error::limit`] if the budget is spent.
    pub fn reserve_call(&self, active_time: Duration) -> Result<Reservation<'_>> {
        let Budget { calls, tokens, time, usd } = self.budget;
        let mut spending = self.spending.lock();
        let Spending { spent, in_flight } = *spending;
        check_limit("calls", calls, Some(spent.calls + in_flight))?;
        check_limit("tokens", tokens, spent.tokens())?;
        check_limit("seconds", time.map(|time| time.as_secs_f64()), Some(active_time.as_secs_f64()))?;
        check_limit("usd", usd, spent.cost())?;
        spending.in_flight += 1;
        Ok(Reservation(self, Usage::NONE))
    }
}

impl Reservation<'_> {
    /// Ends the call, and adds `usage` to the spending.
    pub fn record_usage(mut self, usage: Usage) {
        self.1 = usage;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut spending = self.0.spending.lock();
        spending.in_flight -= 1;
        spending.spent += self.1;
    }
}

/// A budget that cannot be measured stops the run too, because it might be spent.
fn check_limit<T: PartialOrd + std::fmt::Display>(
    unit: &str,
    limit: Option<T>,
    spent: Option<T>,
) -> Result<()> {
    let problem = match (limit, spent) {
        (Some(limit), Some(spent)) if spent >= limit => {
            format!("the budget of {limit} {unit} is spent; raise it, and resume")
        }
        (Some(_), None) if unit == "usd" => {
            "the cost of a call is unknown, so the `usd` budget cannot be kept: its tokens were not reported, or its `price` lacks `cached` or `cache_write`; remove the budget to resume".into()
        }
        (Some(_), None) => {
            format!("a model did not report its {unit}, so that budget cannot be kept; remove it, and resume")
        }
        _ => return Ok(()),
    };
    Err(Error::limit(&format!("budget_{unit}"), problem))
}
