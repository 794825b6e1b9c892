//! The limits that `docs/limits.md` states, with memory and processor time capped.

use serde_json::{Map, Value, json};

use crate::support::{Desk, assert_has, calls, finish, says};

/// `before` is shell text that goes in front of the command.
#[track_caller]
fn capped(desk: &Desk, before: &str, line: &str, code: i32) -> String {
    // The allocator's default reservation of 1 GiB is unused memory, but would count against the limit.
    let script = format!(
        r#"-c 'ulimit -d 1500000; ulimit -t 60; export MIMALLOC_ARENA_RESERVE=64MiB; {before} "$0" {line}' '{}'"#,
        env!("CARGO_BIN_EXE_consort")
    );
    let ended = finish(&mut desk.command_of("sh".as_ref(), &script), "", code);
    ended.out + &ended.err
}

/// Each agent has the next as its tool.
fn chain(numbers: impl Iterator<Item = usize>, length: usize) -> Value {
    let tools: Map<_, _> =
        (1..length).map(|number| (format!("t{number}"), json!({"agent": format!("a{number}")}))).collect();
    let next = |number: usize| Vec::from_iter((number + 1 < length).then(|| format!("t{}", number + 1)));
    let agents: Map<_, _> =
        numbers.map(|number| (format!("a{number}"), json!({"tools": next(number)}))).collect();
    json!({"model": "openai/any", "tools": tools, "agents": agents, "team": "a0"})
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let desk = Desk::support([]);
    let tenfold = |level| format!("l{}: &l{0} [{}]\n", level + 1, format!("*l{level}, ").repeat(10));
    for (text, cause) in [
        ("#".repeat(17 << 20), "16 MiB"),
        (format!("l0: &l0 x\n{}", (0..9).map(tenfold).collect::<String>()), "limits for YAML"),
        (format!("a: &a x\nb: [{}]", "*a, ".repeat(50_001)), "limits for YAML"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "limits for YAML"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(5000)), "64 MiB of text"),
        (chain(0..2000, 2000).to_string(), "32 levels"),
        (chain((0..33).rev(), 33).to_string(), "32 levels"),
    ] {
        desk.write("team.yaml", text);
        assert_has(&capped(&desk, "", "check team.yaml", 2), &[cause]);
    }
}

#[test]
fn a_table_with_too_many_rows_is_refused() {
    let desk = Desk::support([]);
    desk.write("cases.csv", format!("input\n{}", "x\n".repeat(1_000_001)));
    desk.write("suite.yaml", "team: team.yaml\ncases: cases.csv");
    assert_has(&capped(&desk, "", "check suite.yaml", 2), &["more than 1000000 rows"]);
}

#[test]
fn the_deepest_team_runs() {
    let desk = Desk::new(&chain(0..32, 32).to_string(), |body| {
        match body["tools"][0]["function"]["name"].as_str() {
            Some(tool) if !body["messages"].to_string().contains("Done.") => {
                calls(tool, json!({"task": "Go on."}))
            }
            _ => says("Done."),
        }
    });
    assert_has(&capped(&desk, "", "run team.yaml Hi", 0), &["Done."]);
    assert_eq!(desk.requests().len(), 63);
}

#[test]
fn endless_input_and_output_are_cut_off() {
    let team = "model: openai/any\ntools: {flood: {command: [head, -c, '2000000000', /dev/zero]}}\nagents: {a: {tools: [flood]}}\n";
    let desk = Desk::new(team, |body| {
        if body["messages"][1].is_null() { calls("flood", json!({})) } else { says("Done.") }
    });
    assert_has(&capped(&desk, "", "run team.yaml Hi", 0), &["Done."]);
    assert!(desk.requests()[1]["messages"][2]["content"].as_str().unwrap().len() < (1 << 20) + 200);

    assert_has(&capped(&desk, "yes |", "run team.yaml -", 2), &["128 MiB"]);
    assert_has(&capped(&desk, "", "threads import /dev/zero", 2), &["1 GB"]);
    assert_has(&capped(&desk, "head -c 2000000000 /dev/zero |", "mcp team.yaml", 1), &["closed"]);
    desk.write("team.yaml", format!("{team}team: {{pattern: map_reduce, agents: [a], split: lines}}"));
    assert_has(&capped(&desk, "yes | head -n 3000000 |", "run team.yaml -", 1), &["million subtasks"]);
}
