use serde_json::json;

use crate::support::{Desk, assert_has};

#[test]
fn tables_as_people_save_them_give_the_same_summary() {
    let desk = Desk::support([]);
    for table in [
        "task_id,trial,reward\n007,0,1\n007,1,0.5\n7,0,1.0\n7,1,1\n7,2,\n",
        "\u{feff}Run 4\r\nReward;Task ID;Trial\r\n1,0;007;0\r\n0,5;007;1\r\n\r\nTRUE;7;0\r\n1;7;1\r\n;7;2",
    ] {
        desk.write("table.csv", table);
        let summary = desk.json("score table.csv", 0);
        assert_eq!((&summary["pass_k"], &summary["unscored"]), (&json!([0.75, 0.5]), &json!(1)), "{table}");
    }
    for (table, problem) in [
        ("task_id,trial,reward\n1,0,yes", "table.csv:2:1: expected a reward"),
        ("task_id,trial,reward\n1,0,NaN", "expected a reward"),
        ("task_id,trial,reward\n1,0,1\n1,0,0", "an earlier row has trial `0`"),
        ("task_id,trial,score\n1,0,1", "no column `reward`"),
        ("", "no column `task_id`"),
    ] {
        desk.write("table.csv", table);
        assert_has(&desk.cli("score table.csv", 2).err, &[problem]);
    }
}

#[test]
fn a_worse_candidate_fails_the_comparison() {
    let desk = Desk::support([]);
    let table = |passes: usize| {
        (0..100)
            .map(|task| json!({"task_id": task, "reward": u8::from(task < passes)}).to_string() + "\n")
            .collect::<String>()
    };
    desk.write("a.jsonl", table(60));
    desk.write("b.jsonl", table(50));
    assert_has(
        &desk.cli("compare a.jsonl b.jsonl", 1).out,
        &["worse: B minus A is -10.0 points", "10 worse"],
    );
    desk.write("c.jsonl", table(100));
    assert_has(&desk.cli("compare a.jsonl c.jsonl", 0).out, &["p < 0.001", "better: 60"]);
    assert_eq!(desk.json("compare a.jsonl a.jsonl --margin 0.05", 0)["verdict"], "unclear");
}
