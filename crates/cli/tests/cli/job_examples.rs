//! The files in `examples/` that are whole jobs.

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::support::*;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

fn create_desk(replies: Vec<ResponseTemplate>) -> Desk {
    Desk::scripted("", [("m", replies)])
}

fn says_json(value: Value) -> ResponseTemplate {
    says(&value.to_string())
}

#[test]
fn the_reviewer_loop_outputs_the_accepted_draft() {
    let [rejection, acceptance] =
        [false, true].map(|accepted| says_json(json!({"accepted": accepted, "problems": "Too curt."})));
    let desk = create_desk(vec![says("Closed."), rejection, says("We are closed on Friday."), acceptance]);
    assert_eq!(
        desk.cli(&format!("run '{EXAMPLES}/graph.yaml' Note --model openai/m"), 0).out,
        "We are closed on Friday.\n"
    );
    assert_has(get_last_text(&desk.requests()[2]), &["Closed.", "Too curt."]);
}

#[test]
fn the_research_fan_out_pairs_each_question_with_its_answer() {
    let desk = Desk::new("", |body| match body.get("response_format") {
        Some(_) => says_json(json!({"questions": ["cost?", "demand?"]})),
        None => says(&get_last_text(body).to_uppercase()),
    });
    desk.cli(&format!("run '{EXAMPLES}/jobs/research.yaml' Returns --model openai/m"), 0);
    assert_has(get_last_text(&desk.requests()[3]), &["cost? COST?", "demand? DEMAND?"]);
}

#[test]
fn the_rest_assistant_reads_at_once_and_writes_after_approval() {
    let note = json!({"id": "7", "body": {"text": "Called back."}});
    let desk =
        create_desk(vec![calls("get_ticket", json!({"id": "7"})), calls("add_note", note), says("Noted.")]);
    let api = desk.runtime.block_on(MockServer::start());
    desk.runtime.block_on(
        Mock::given(matchers::bearer_token("ticket-key"))
            .respond_with(ResponseTemplate::new(200).set_body_string("open"))
            .mount(&api),
    );
    let run_command = |line: &str, exit_code| {
        finish(
            desk.command(line).env("TICKETS_URL", api.uri() + "/v2").env("TICKETS_KEY", "ticket-key"),
            "",
            exit_code,
        );
        let requests = desk.runtime.block_on(api.received_requests()).unwrap();
        Vec::from_iter(requests.iter().map(|request| format!("{} {}", request.method, request.url.path())))
    };
    assert_eq!(
        run_command(&format!("run '{EXAMPLES}/jobs/tickets.yaml' Note --model openai/m --thread t"), 3),
        ["GET /v2/tickets/7"]
    );
    assert_eq!(run_command("resume t --answer approve", 0)[1..], ["POST /v2/tickets/7/notes"]);
    assert_eq!(get_last_text(&desk.requests()[2]), "open");
    assert!(!desk.stored().contains("ticket-key"));
}

#[test]
fn the_batch_extraction_gives_a_record_for_each_review() {
    let desk = Desk::new("", |body| says_json(json!({"sentiment": "mixed", "point": get_last_text(body)})));
    let options = "--output results.jsonl --model openai/m --template '{{ product }}: {{ review }}'";
    desk.cli(
        &format!("batch '{EXAMPLES}/jobs/extract.yaml' --input '{EXAMPLES}/jobs/reviews.csv' {options}"),
        0,
    );
    let results = desk.read_json_lines("results.jsonl");
    assert_eq!(
        (results.len(), &results[2]["data"]["point"]),
        (3, &json!("Blender: Powerful, but far too loud."))
    );
}
