//! `consort batch`.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const TEAM: &str =
    "agents: {clerk: {model: openai/clerk}}\nmodels: {openai/clerk: {price: {input: 1000, output: 0}}}\n";
const BATCH: &str = "batch team.yaml --input rows --output results.jsonl";

fn create_desk(rows: &str) -> Desk {
    let desk = Desk::new(TEAM, |body| match get_last_text(body) {
        "fail" => ResponseTemplate::new(400),
        "hang" => hangs(),
        text => says(&text.to_uppercase()),
    });
    desk.write("rows", rows);
    desk
}

fn list_field(desk: &Desk, field: &str) -> Value {
    desk.read_json_lines("results.jsonl").iter().map(|result| result[field].clone()).collect()
}

fn take_tasks(desk: &Desk) -> Vec<String> {
    let mut tasks: Vec<_> = desk.take_requests().iter().map(|body| get_last_text(body).to_owned()).collect();
    tasks.sort();
    tasks
}

#[test]
fn a_rerun_executes_only_failed_new_and_changed_rows() {
    let desk = create_desk("id,input,note\n1,a,x\n2,fail,x\n3,c,x\n");
    assert_has(&desk.cli(BATCH, 1).err, &["2 of 3 rows done, 1 failed"]);
    assert_eq!(list_field(&desk, "status"), json!(["done", "failed", "done"]));
    desk.take_requests();
    desk.write("rows", "id,input,note\n4,d,x\n3,e,x\n2,fail,x\n1,a,edited\n");
    desk.cli(BATCH, 1);
    assert_eq!(take_tasks(&desk), ["d", "e", "fail"]);
    assert_eq!(list_field(&desk, "output"), json!(["D", "E", null, "A"]));
    assert_eq!(list_field(&desk, "row")[3], json!({"id": "1", "input": "a", "note": "edited"}));

    desk.edit_team("{model: openai/clerk}", "{model: openai/clerk, instructions: Shout.}");
    desk.cli(BATCH, 1);
    assert_eq!(take_tasks(&desk), ["a", "d", "e", "fail"]);
}

#[test]
fn results_follow_their_file_and_are_not_shared_with_another() {
    let desk = create_desk("input\na\na\n");
    desk.cli(BATCH, 0);
    assert_eq!(take_tasks(&desk), ["a", "a"]);
    std::fs::remove_file(desk.path("results.jsonl")).unwrap();
    desk.write("rows", "input\nb\na\na\n");
    desk.cli(BATCH, 0);
    assert_eq!((take_tasks(&desk), list_field(&desk, "id")), (vec!["b".to_owned()], json!([1, 2, 3])));
    std::fs::rename(desk.path("results.jsonl"), desk.path("moved.jsonl")).unwrap();
    desk.cli(&BATCH.replace("results", "moved"), 0);
    assert_eq!(take_tasks(&desk).len(), 0);
    desk.cli(&BATCH.replace("results", "other"), 0);
    assert_eq!(take_tasks(&desk).len(), 3);
}

#[test]
fn the_cost_limit_keeps_finished_rows_and_a_rerun_continues() {
    let desk = create_desk("input\na\nb\nc\nd\n");
    desk.cli(&format!("{BATCH} --concurrency 1 --max-usd 0.15"), 4);
    assert_eq!(list_field(&desk, "status"), json!(["done", "done", "limit", "limit"]));
    desk.cli(&format!("{BATCH} --concurrency 1 --max-usd 0.15"), 0);
    assert_eq!(take_tasks(&desk), ["a", "b", "c", "d"]);
    desk.write("team.yaml", "agents: {clerk: {model: openai/clerk}}");
    assert_has(&desk.cli(&format!("{BATCH} --max-usd 1"), 2).err, &["has no price"]);
}

#[test]
fn a_killed_batch_has_its_finished_rows_and_survives_a_cut_line() {
    let desk = create_desk("id,input\n1,a\n2,hang\n3,c\n");
    let running = desk.start_and_wait_until(BATCH, |desk| {
        std::fs::read_to_string(desk.path("results.jsonl")).is_ok_and(|text| text.matches('\n').count() == 2)
    });
    assert_has(&desk.cli(BATCH, 2).err, &["another batch"]);
    drop(running);
    let text = std::fs::read_to_string(desk.path("results.jsonl")).unwrap();
    desk.write("results.jsonl", &text[..text.len() - 20]);
    desk.take_requests();
    desk.write("rows", "id,input\n1,a\n2,b\n3,c\n");
    desk.cli(BATCH, 0);
    assert_eq!(
        (take_tasks(&desk), list_field(&desk, "output")),
        (vec!["b".to_owned()], json!(["A", "B", "C"]))
    );
}

#[test]
fn a_waiting_row_is_answered_in_its_thread() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    desk.write("rows", r#"{"custom_id": 7, "input": "Refund A1", "context": {"customer": "c42"}}"#);
    desk.cli(BATCH, 3);
    desk.cli(&format!("resume {} --answer approve", list_field(&desk, "thread")[0].as_str().unwrap()), 0);
    desk.cli(BATCH, 0);
    assert_eq!((list_field(&desk, "id"), list_field(&desk, "output")), (json!([7]), json!(["Done."])));
    assert_eq!(desk.tool_calls(), [r#"{"order":"A1"} {"customer":"c42"}"#]);
}

#[test]
fn a_template_reads_columns_and_never_evaluates_them() {
    for rows in [
        "\u{feff}Order ID;text\r\n7;\"{{ 6 * 7 }}, x\"\r\n",
        "[\n {\"Order ID\": 7,\n  \"text\": \"{{ 6 * 7 }}, x\"}\n]",
    ] {
        let desk = create_desk(rows);
        desk.cli(&format!(r#"{BATCH} --template "{{{{ row['Order ID'] }}}}: {{{{ text }}}}""#), 0);
        assert_eq!(list_field(&desk, "output"), json!(["7: {{ 6 * 7 }}, X"]));
    }
}

#[test]
fn bad_input_is_reported_with_its_line_before_any_call() {
    for (rows, options, expected) in [
        ("{\"input\": \"a\"}\n{\"input\": }\n", "", "rows:2:1: expected one JSON object"),
        ("id,input\n1,a\n1,b\n", "", "rows:3:1: an earlier row has the id `1`"),
        ("id,input\n1,a\n2,\n", "", "rows:3:1: its task is empty"),
        ("id,text\n1,a\n", "", "there is no column `input`"),
        (
            "{\"text\": \"a\"}\n{\"txet\": \"b\"}\n",
            "--template '{{ text }}'",
            "rows:2:1: in the template, `text` is undefined",
        ),
        ("text\na\n", "--template '{{ text'", "syntax error"),
    ] {
        let desk = create_desk(rows);
        assert_has(&desk.cli(&format!("{BATCH} {options}"), 2).err, &[expected]);
        assert_eq!(desk.requests().len(), 0);
    }
}

#[test]
fn an_output_that_is_not_a_batchs_results_is_left_untouched() {
    let rows = r#"{"id": 1, "input": "a"}"#;
    let desk = create_desk(rows);
    assert_has(&desk.cli("batch team.yaml --input rows --output rows", 2).err, &["line 1 is not a result"]);
    assert_eq!(std::fs::read_to_string(desk.path("rows")).unwrap(), rows);
}
