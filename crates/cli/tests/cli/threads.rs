use serde_json::json;

use crate::support::*;

#[test]
fn show_numbers_the_steps_that_a_fork_is_cut_at() {
    let desk = Desk::support([]);
    desk.cli("run team.yaml 'Refund A1' --thread t", 0);
    let expected = r#"user: Refund A1
triage → billing
billing calls refund {"order":"A1"}
  refund: refunded
billing: Done.

steps:
   1  (run 1 starts)
   2  triage
   3  billing
   4  (run 1 is done)

latest run: done (finished), 3 model calls and 330 tokens
"#;
    assert_eq!(desk.cli("threads show t", 0).out, expected);
    let fork = desk.cli("threads fork t --at 2", 0).out;
    assert_eq!(speakers(&desk.json(&format!("resume {fork}"), 0)), "triage billing");
    assert_eq!(
        (&*desk.order(), &*desk.cli("threads show t", 0).out),
        ("triage billing billing billing", expected)
    );
    assert_has(&desk.cli("threads fork t --at 9", 2).err, &["steps 1 to 4"]);
}

#[test]
fn rm_and_prune_erase_the_text_and_prune_spares_an_open_question() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    desk.cli("run team.yaml open-secret --thread open", 3);
    for thread in ["removed", "pruned"] {
        desk.cli(&format!("run team.yaml {thread}-secret --thread {thread}"), 0);
    }
    let left =
        || ["open-secret", "removed-secret", "pruned-secret"].map(|secret| desk.stored().contains(secret));
    desk.cli("threads prune --older-than 1h", 0);
    assert_eq!(left(), [true; 3]);
    desk.cli("threads rm removed", 0);
    assert_eq!(left(), [true, false, true]);
    assert_has(&desk.cli("threads prune", 2).err, &["--older-than", "--all"]);
    desk.cli("threads prune --all", 0);
    assert_eq!(left(), [true, false, false]);
    assert_has(&desk.cli("threads list", 0).out, &["THREAD", "open", "waiting"]);
    desk.cli("resume open --answer approve", 0);
}

#[test]
fn an_export_replays_in_another_store_and_overwrites_nothing() {
    let desk = Desk::support([]);
    desk.cli("run team.yaml Hi --thread t", 0);
    desk.cli("threads export t team.yaml", 2);
    desk.cli("threads export t t.thread", 0);
    desk.cli("threads import team.yaml --db other.db", 2);
    assert_eq!(desk.cli("threads import t.thread --to copy --db other.db", 0).out, "copy\n");
    desk.cli("replay copy --db other.db", 0);
    assert_eq!(desk.json("threads list --db other.db", 0)[0]["status"], "done");
}

#[test]
fn a_fork_shows_its_origin_and_asks_before_it_repeats_a_refund() {
    let desk = Desk::support([says("Done."), calls("refund", json!({"order": "A1"}))]);
    desk.cli("run team.yaml 'Refund A1' --thread t", 0);
    desk.cli("threads fork t --at 2 --to copy", 0);
    assert_eq!(
        (&desk.json("resume copy", 3)["waiting"][0]["kind"], desk.tool_calls().len()),
        (&json!("approval"), 1)
    );
    desk.cli("resume copy --answer approve", 0);
    assert_eq!(desk.tool_calls().len(), 2);
    assert_has(&desk.cli("threads show copy", 0).out, &["a fork of `t` at step 2"]);
}
