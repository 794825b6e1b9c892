use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::support::{Desk, KEY, assert_has, finish};

#[test]
fn spans_are_exported_when_asked_and_prompts_only_when_asked_again() {
    let desk = Desk::support([]);
    let collector = desk.runtime.block_on(MockServer::start());
    desk.runtime.block_on(
        Mock::given(matchers::path("/v1/traces")).respond_with(ResponseTemplate::new(200)).mount(&collector),
    );
    let exported = |variables: &[(&str, &str)]| {
        let before = desk.runtime.block_on(collector.received_requests()).unwrap().len();
        finish(
            desk.command("run team.yaml 'my private words'")
                .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.uri())
                .envs(variables.iter().copied()),
            "",
            0,
        );
        let requests = desk.runtime.block_on(collector.received_requests()).unwrap();
        requests[before..].iter().map(|request| String::from_utf8_lossy(&request.body)).collect::<String>()
    };
    let spans = exported(&[]);
    assert_has(
        &spans,
        &[
            "invoke_workflow",
            "invoke_agent billing",
            "chat triage",
            "execute_tool refund",
            "gen_ai.usage.input_tokens",
        ],
    );
    assert!(
        ["private words", "Be kind", "\"A1\"", "refunded", KEY].iter().all(|secret| !spans.contains(secret)),
        "{spans}"
    );
    assert_has(
        &exported(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]),
        &["private words"],
    );
    assert_eq!(exported(&[("OTEL_SDK_DISABLED", "true")]), "");
}

fn start_collector(desk: &Desk, status: u16) -> MockServer {
    let collector = desk.runtime.block_on(MockServer::start());
    desk.runtime.block_on(
        Mock::given(matchers::path("/v1/traces"))
            .respond_with(ResponseTemplate::new(status))
            .mount(&collector),
    );
    collector
}

/// The bytes of the spans that the command exports.
fn export_spans(desk: &Desk, line: &str, exit_code: i32) -> Vec<u8> {
    let (collector, mut command) = (start_collector(desk, 200), desk.command(line));
    command
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.uri())
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=help-desk");
    finish(&mut command, "", exit_code);
    desk.runtime
        .block_on(collector.received_requests())
        .unwrap()
        .into_iter()
        .flat_map(|request| request.body)
        .collect()
}

#[test]
fn a_failed_run_has_an_error_and_its_resume_links_to_the_trace_that_its_tool_was_given() {
    let desk = Desk::support([ResponseTemplate::new(400)]);
    desk.edit_team("$OPENAI_API_KEY$CONSORT_CONTEXT", "$TRACEPARENT");
    let spans = String::from_utf8_lossy(&export_spans(&desk, "run team.yaml Hi --thread t", 1)).into_owned();
    assert_has(
        &spans,
        &[
            "invoke_workflow team",
            "help-desk",
            "server.address",
            "gen_ai.response.finish_reasons",
            "tool_call",
        ],
    );
    // Those of the call, the agent, the team and the run.
    assert_eq!(spans.matches("error.type").count(), 4);

    let trace_id =
        u128::from_str_radix(desk.tool_calls()[0].split('-').nth(1).unwrap(), 16).unwrap().to_be_bytes();
    assert_eq!(export_spans(&desk, "resume t", 0).windows(16).filter(|bytes| *bytes == trace_id).count(), 1);
}

#[test]
fn a_refused_export_is_a_warning_and_grpc_is_an_error() {
    let desk = Desk::support([]);
    let (collector, mut command) = (start_collector(&desk, 401), desk.command("run team.yaml Hi"));
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.uri());
    assert_has(&finish(&mut command, "", 0).err, &["warning: the traces could not be sent", "401"]);
    assert_has(
        &finish(command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), "", 2).err,
        &["`grpc`", "http/protobuf"],
    );
}
