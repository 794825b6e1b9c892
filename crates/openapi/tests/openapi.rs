//! Documents to tools, and calls to requests, against a server on loopback.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::sync::Arc;

use consort_agent::pattern::call_tool;
use consort_agent::{Report, Runner, Status, Tool, ToolPolicy, from_fn};
use consort_openapi::{OpenApi, OpenApiTool};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

const DOCUMENT: &str = r##"
openapi: 3.0.3
paths:
  /files/{name}:
    parameters: [{name: name, in: path, schema: {type: string}}]
    get:
      operationId: files/get
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: "tag[]", in: query, schema: {type: array}}
        - {name: ids, in: query, explode: false, schema: {type: array}}
        - {name: size, in: query, style: deepObject, schema: {type: object}}
        - {name: X-Role, in: header, schema: {type: string}}
    put:
      operationId: upload
      requestBody: {content: {application/octet-stream: {}}}
    post:
      operationId: share
      parameters: [{name: X-Reason, in: header, required: true, schema: {type: string}}]
      requestBody: {content: {application/x-www-form-urlencoded: {encoding: {meta: {style: deepObject}}}}}
  /nodes:
    post:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Node"}}}}
components:
  schemas:
    Unused: {$ref: "other.yaml#/Unused"}
    Node:
      type: object
      required: [id, example]
      properties:
        id: {type: string, readOnly: true}
        example: {type: string, nullable: true, example: x}
        children: {type: array, items: {$ref: "#/components/schemas/Node"}}
"##;

fn build_tool(base_url: &str, id: &str) -> OpenApiTool {
    let api = OpenApi::parse(DOCUMENT)
        .unwrap()
        .base_url(base_url)
        .header("X-Api-Key", "secret-key")
        .header("X-Tenant", "acme-corp");
    api.operations([id]).build_tools().unwrap().tools.remove(0).with_policy(ToolPolicy::default())
}

async fn call_operation(id: &str, arguments: Value, response: ResponseTemplate) -> (Report, Vec<Request>) {
    let server = MockServer::start().await;
    Mock::given(matchers::any()).respond_with(response).mount(&server).await;
    let tool = Arc::new(build_tool(&(server.uri() + "/v2/"), id));
    let agent = from_fn("caller", move |_, mut cx| {
        let (tool, arguments) = (tool.clone(), arguments.clone());
        async move { call_tool(tool, arguments, &mut cx).await }
    });
    (Runner::new(agent).run("Call").await.unwrap(), server.received_requests().await.unwrap())
}

#[test]
fn operations_become_tools_with_safe_policies_unless_they_are_unsupported() {
    let api = OpenApi::parse(DOCUMENT).unwrap().base_url("http://127.0.0.1:1");
    let built = api.build_tools().unwrap();
    let summaries: Vec<_> = built
        .tools
        .iter()
        .map(|tool| (&*tool.spec().name, tool.is_idempotent(), tool.needs_approval(&json!({}))))
        .collect();
    assert_eq!(summaries, [("files_get", true, false), ("share", false, true), ("post_nodes", false, true)]);
    assert_eq!(built.skipped[0].0, "upload");
    assert!(
        api.operations(["upload"])
            .build_tools()
            .unwrap_err()
            .to_string()
            .contains("application/octet-stream")
    );
    assert!(
        OpenApi::parse(DOCUMENT).unwrap().build_tools().unwrap_err().to_string().contains("give `base_url`")
    );
    assert!(OpenApi::parse(r#"{"swagger": "2.0"}"#).unwrap_err().to_string().contains("Swagger 2.0"));
}

#[test]
fn a_recursive_body_is_validated_without_its_read_only_properties() {
    let tool = build_tool("http://127.0.0.1:1", "post_nodes");
    let is_valid = |arguments: Value| tool.spec().parameters.check(&arguments).is_ok();
    assert!(is_valid(json!({"body": {"example": null, "children": [{"example": "x"}]}})));
    assert!(!is_valid(json!({"body": {"example": null, "children": [{}]}})));
    assert!(!is_valid(json!({"bdoy": {}})));
}

#[tokio::test]
async fn no_argument_leaves_its_segment_or_its_parameter() {
    let arguments = json!({"name": "//evil.example/a?b#c%2e", "_name": "x&y=z", "tag__": ["a b", 1], "ids": ["1,2", 3], "size": {"gt": 5}});
    let (_, requests) = call_operation("files/get", arguments, ResponseTemplate::new(200)).await;
    assert_eq!(requests[0].url.path(), "/v2/files/%2F%2Fevil.example%2Fa%3Fb%23c%252e");
    assert_eq!(
        requests[0].url.query(),
        Some("name=x%26y%3Dz&tag%5B%5D=a%20b&tag%5B%5D=1&ids=1%2C2,3&size%5Bgt%5D=5")
    );
    for arguments in [json!({"name": ".."}), json!({"name": ""}), json!({"name": "a", "X-Role": "admin"})] {
        let (report, requests) = call_operation("files/get", arguments, ResponseTemplate::new(200)).await;
        assert_eq!((report.status, requests.len()), (Status::Failed, 0));
    }
    let (_, requests) = call_operation(
        "share",
        json!({"name": "a", "X-Reason": "x\r\nX-Role: admin"}),
        ResponseTemplate::new(200),
    )
    .await;
    assert_eq!(requests.len(), 0);
}

#[tokio::test]
async fn a_write_has_an_idempotency_key_and_its_result_no_credential() {
    let arguments = json!({"name": "a", "X-Reason": "audit", "body": {"to": ["x", "y"], "meta": {"k": "&"}}});
    let (report, requests) = call_operation(
        "share",
        arguments,
        ResponseTemplate::new(200).set_body_string("acme-corp secret-key"),
    )
    .await;
    assert_eq!(report.output.unwrap(), "acme-corp [redacted]");
    assert_eq!(requests[0].body, b"to=x&to=y&meta%5Bk%5D=%26");
    assert_eq!(requests[0].headers["idempotency-key"].len(), 32);
}

#[tokio::test]
async fn a_redirect_is_an_error_and_a_gateway_timeout_is_in_doubt() {
    let (report, requests) = call_operation(
        "post_nodes",
        json!({}),
        ResponseTemplate::new(307).insert_header("location", "/other"),
    )
    .await;
    assert_eq!((report.status, requests.len()), (Status::Failed, 1));
    let (report, _) = call_operation("post_nodes", json!({}), ResponseTemplate::new(504)).await;
    assert_eq!(report.waiting[0].question.kind, "in_doubt");
}
