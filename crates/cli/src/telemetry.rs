//! Exports spans by OTLP, if the environment names a collector. Otherwise nothing is recorded or sent.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use consort_core::trace::Propagator;
use consort_llm::Redactor;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry::{Array, Context, Key, KeyValue, Value};
use opentelemetry_otlp::WithHttpConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

use crate::failure::Failure;
use crate::output::text::tell;

/// OpenTelemetry's default.
const EXPORT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

const EXPORT_WARNING: &str = "warning: the traces could not be sent; check OTEL_EXPORTER_OTLP_ENDPOINT, which must take OTLP over HTTP";
const TRACEPARENT: &str = "traceparent";

/// Sends what is left when it is dropped.
pub(crate) struct Exporter(SdkTracerProvider);

/// Warns when exports begin to fail.
#[derive(Debug)]
struct ReportingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

struct W3cPropagator;

pub(crate) fn start() -> Result<Option<Exporter>, Failure> {
    let variable = |name: &str| std::env::var(name).unwrap_or_default().to_lowercase();
    let endpoints = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"].map(variable);
    let endpoint = endpoints.into_iter().find(|endpoint| !endpoint.is_empty()).unwrap_or_default();
    if endpoint.is_empty()
        || variable("OTEL_SDK_DISABLED") == "true"
        || variable("OTEL_TRACES_EXPORTER") == "none"
    {
        return Ok(None);
    }
    let protocols = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"]
        .map(|name| (name, variable(name)));
    if let Some((name, protocol)) = protocols.into_iter().find(|(_, protocol)| !protocol.is_empty())
        && protocol != "http/protobuf"
    {
        return Err(Failure::usage(format_args!(
            "{name} is `{protocol}`, but traces are sent only as `http/protobuf`; set that, with the collector's HTTP port (usually 4318)"
        )));
    }
    let mut exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
    if reqwest::Url::parse(&endpoint).is_ok_and(|url| consort_llm::http::is_loopback(&url)) {
        let client = reqwest::blocking::Client::builder().no_proxy().timeout(EXPORT_TIMEOUT);
        let client = if endpoint.starts_with("http://") { client.tls_certs_only([]) } else { client };
        exporter = exporter.with_http_client(client.build().map_err(Failure::failed)?);
    }
    let exporter =
        exporter.build().map_err(|error| Failure::usage(format_args!("cannot export traces: {error}")))?;
    let resource = Resource::builder();
    let has_service_attribute =
        EnvResourceDetector::new().detect().get(&Key::from_static_str("service.name")).is_some();
    let resource = if variable("OTEL_SERVICE_NAME").is_empty() && !has_service_attribute {
        resource.with_service_name("consort")
    } else {
        resource
    };
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(ReportingExporter { exporter, is_failing: false.into() })
        .with_resource(resource.build())
        .build();
    let spans = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("consort"))
        .with_location(false)
        .with_threads(false);
    // Only our own, because other crates' may hold addresses and payloads.
    let subscriber = tracing_subscriber::registry()
        .with(Targets::new().with_target("consort", LevelFilter::INFO))
        .with(spans);
    tracing::subscriber::set_global_default(subscriber).map_err(Failure::failed)?;
    consort_core::trace::set_propagator(W3cPropagator);
    Ok(Some(Exporter(provider)))
}

impl SpanExporter for ReportingExporter {
    async fn export(&self, mut spans: Vec<SpanData>) -> OTelSdkResult {
        spans.iter_mut().flat_map(|span| &mut span.attributes).for_each(convert_list_attribute);
        let result = self.exporter.export(spans).await;
        if !self.is_failing.swap(result.is_err(), Ordering::Relaxed)
            && let Err(error) = &result
        {
            let cause = Redactor::from_environment().redact(&error.to_string());
            tell(format_args!("{EXPORT_WARNING}, and OTEL_EXPORTER_OTLP_HEADERS ({cause})"));
        }
        // Reported here, so that the last flush does not report it again.
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// The conventions require a list, which `tracing` can record only as JSON text.
fn convert_list_attribute(attribute: &mut KeyValue) {
    if attribute.key.as_str() == "gen_ai.response.finish_reasons"
        && let Ok(items) = serde_json::from_str::<Vec<String>>(&attribute.value.as_str())
    {
        attribute.value = Value::Array(Array::String(items.into_iter().map(Into::into).collect()));
    }
}

impl Propagator for W3cPropagator {
    fn set_parent(&self, span: &Span, traceparent: &str) {
        // It fails only for a span that is not traced.
        let _ = span.set_parent(parse_traceparent(traceparent));
    }

    fn add_link(&self, span: &Span, traceparent: &str) {
        span.add_link(parse_traceparent(traceparent).span().span_context().clone());
    }

    fn get_traceparent(&self, span: &Span) -> Option<String> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
        headers.remove(TRACEPARENT)
    }
}

fn parse_traceparent(traceparent: &str) -> Context {
    TraceContextPropagator::new().extract_with_context(
        &Context::new(),
        &HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]),
    )
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if self.0.force_flush().and_then(|()| self.0.shutdown()).is_err() {
            tell(EXPORT_WARNING);
        }
    }
}
