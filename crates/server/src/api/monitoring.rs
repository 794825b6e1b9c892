//! `/health` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use consort_dispatch::{Dispatcher, LogRecord};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use crate::http::ApiError;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    registry: Registry,
    runs: Family<Labels, Counter>,
    run_durations: Family<Labels, Histogram>,
    tokens: Family<Labels, Counter>,
    cost: Family<Labels, Counter<f64, AtomicU64>>,
    recoveries: Family<Labels, Counter>,
    store_failures: Counter,
    active_runs: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let (runs, tokens, cost, recoveries, store_failures, active_runs) = Default::default();
        let run_durations = Family::<Labels, Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.125, 2.0, 14))
        });
        let mut metrics = Self {
            registry: Registry::with_prefix("consort"),
            runs,
            run_durations,
            tokens,
            cost,
            recoveries,
            store_failures,
            active_runs,
        };
        metrics.registry.register("runs", "Stops of runs", metrics.runs.clone());
        metrics.registry.register(
            "run_duration_seconds",
            "Time from a run's start or resume to its stop",
            metrics.run_durations.clone(),
        );
        metrics.registry.register("tokens", "Input and output tokens", metrics.tokens.clone());
        metrics.registry.register("cost_usd", "Cost of the runs whose cost is known", metrics.cost.clone());
        metrics.registry.register("recoveries", "Recovery steps", metrics.recoveries.clone());
        metrics.registry.register(
            "store_failures",
            "Failed requests to the store",
            metrics.store_failures.clone(),
        );
        metrics.registry.register(
            "active_runs",
            "Executing runs, and the messages queued behind them",
            metrics.active_runs.clone(),
        );
        metrics
    }

    pub(crate) fn add_record(&self, record: &LogRecord) {
        match record {
            LogRecord::RunStopped { team, status, seconds, tokens, usd, .. } => {
                let labels = vec![("team", team.clone())];
                self.runs
                    .get_or_create(&[labels.clone(), vec![("status", status.to_string())]].concat())
                    .inc();
                self.run_durations.get_or_create(&labels).observe(*seconds);
                tokens.map(|tokens| self.tokens.get_or_create(&labels).inc_by(tokens));
                usd.map(|usd| self.cost.get_or_create(&labels).inc_by(usd));
            }
            LogRecord::Recovery { step, .. } => {
                _ = self.recoveries.get_or_create(&vec![("step", format!("{step:?}").to_lowercase())]).inc()
            }
            LogRecord::StoreFailed { .. } => _ = self.store_failures.inc(),
            _ => {}
        }
    }
}

pub(crate) fn create_metrics_route(metrics: Arc<Metrics>) -> Router<Dispatcher> {
    let get_metrics = async move |State(dispatcher): State<Dispatcher>| {
        metrics.active_runs.set(dispatcher.count_active_runs() as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &metrics.registry);
        ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
            .into_response()
    };
    Router::new().route("/metrics", get(get_metrics))
}

/// It needs no token, so the store's error goes only to the log.
pub(crate) async fn check_health(State(dispatcher): State<Dispatcher>) -> Result<Json<Value>, ApiError> {
    match dispatcher.is_healthy().await {
        true => Ok(Json(json!({"status": "ok"}))),
        false => Err(ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "unhealthy",
            "the store takes no writes, or the server is shutting down",
        )),
    }
}
