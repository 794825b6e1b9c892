use consort_agent::{CommandLine, CommandTool};
use consort_llm::{Schema, ToolSpec};

use crate::*;

fn line(script: &str) -> CommandLine {
    CommandLine::new("sh", ["-c", script])
}

fn tool(line: CommandLine) -> CommandTool {
    CommandTool::new(ToolSpec::new("refund", "", Schema::of::<Refund>()), line)
}

fn shell(script: &str) -> CommandTool {
    tool(line(script))
}

async fn result_of(tool: CommandTool, order: &str) -> String {
    let model = ScriptedModel::new([refund(order), "Done.".into()]);
    output(runner(agent(&model).tool(tool)).thread("t").context(json!({"id": 1})).run("Go").await.unwrap());
    results(&model).remove(0)
}

#[tokio::test]
async fn a_command_gets_its_arguments_and_only_the_variables_meant_for_it() {
    assert_eq!(result_of(shell("cat"), "$(id) ✓").await, r#"{"order":"$(id) ✓"}"#);
    let script = r#"echo "$CONSORT_THREAD $CONSORT_CONTEXT ${#CONSORT_IDEMPOTENCY_KEY} $CARGO_PKG_NAME [$CARGO_MANIFEST_DIR] $PWD""#;
    assert_eq!(
        result_of(tool(line(script).env(["CARGO_PKG_NAME"]).folder("/")), "A").await,
        r#"t {"id":1} 32 consort-agent [] /"#
    );
}

#[tokio::test]
async fn failures_and_floods_come_back_as_results() {
    assert_eq!(
        result_of(shell("echo no such order >&2; exit 3"), "A").await,
        "Error: exit code 3: no such order"
    );
    assert_eq!(result_of(shell("echo unread"), &"x".repeat(1 << 20)).await, "unread");
    assert_eq!(
        result_of(shell("sleep 3 & echo left running").timeout(Duration::from_secs(2)), "A").await,
        "left running"
    );
    let flood = result_of(shell("yes | head -c 3000000"), "A").await;
    assert!(flood.len() < 1_100_000 && flood.ends_with("[cut: the output is longer than 1 MiB]"));
    let missing = tool(CommandLine::new("./no-such-program", [""; 0]));
    assert!(result_of(missing, "A").await.starts_with("Error: cannot start ./no-such-program"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_timeout_kills_descendants_that_left_the_process_group_or_the_tree() {
    let directory = tempfile::tempdir().unwrap();
    let script = "act='sleep 1; touch acted'; (setsid sh -c \"$act\" &); env -i setsid sh -c \"$act\" & timeout 9 sh -c \"$act\"; true";
    let slow =
        tool(line(script).folder(directory.path())).timeout(Duration::from_millis(300)).idempotent(true);
    assert_eq!(result_of(slow, "A").await, "Error: it timed out after 300ms");
    tokio::time::sleep(Duration::from_millis(1500)).await;
    assert!(!directory.path().join("acted").exists());
}

#[tokio::test]
async fn the_input_is_a_complete_file_and_an_oversized_context_is_refused_at_the_start() {
    assert_eq!(result_of(shell("test -f /dev/stdin && wc -c"), &"x".repeat(300_000)).await.trim(), "300013");
    let runner = runner(agent(&ScriptedModel::new([""; 0])).tool(shell("true")))
        .context(json!({"notes": "x".repeat(140_000)}));
    let error = runner.run("Go").await.unwrap_err().to_string();
    assert!(error.contains("CONSORT_CONTEXT"), "{error}");
}

#[tokio::test]
async fn a_time_out_ends_all_that_the_command_started() {
    let folder = tempfile::tempdir().unwrap();
    let slow = || {
        tool(line("(sleep 0.6; touch survived) & wait").folder(folder.path()))
            .timeout(Duration::from_millis(100))
    };
    assert_eq!(result_of(slow().idempotent(true), "A").await, "Error: it timed out after 100ms");

    for tool in [slow(), shell("kill -9 $$")] {
        let report = runner(agent(&ScriptedModel::new([refund("A")])).tool(tool)).run("Go").await.unwrap();
        assert_eq!(report.waiting[0].question.kind, "in_doubt");
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(!folder.path().join("survived").exists());
}
