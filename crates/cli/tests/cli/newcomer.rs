//! `init`, `schema`, `completions`, and how the binary behaves in a shell.

use std::fs;

use consort_llm::Schema;
use serde_json::{Value, json};

use crate::support::{Desk, SUPPORT, assert_has, calls, finish, says};

/// Its model plays every part of the starter and of the tutorial.
fn starter_desk() -> Desk {
    Desk::new("", |body| {
        let (offered, said) = (body["tools"].to_string(), body["messages"].to_string());
        match () {
            () if offered.contains("transfer_to") => {
                calls("transfer_to_billing", json!({"reason": "charges"}))
            }
            () if body["response_format"].is_object() => says(r#"{"message": "Thanks.", "done": true}"#),
            () if said.contains(r#""role":"tool""#) => says("It was refunded."),
            () if offered.contains("recent_charges") => calls("recent_charges", json!({})),
            () => calls("refund", json!({"order": "A1"})),
        }
    })
}

#[test]
fn the_tutorials_commands_work_as_it_says() {
    // Each command's exit code is logged, and each file is given a model that needs no download.
    let mut script = format!(
        r#"consort() {{
            for file in *.yaml; do grep -q ^model: $file || echo 'model: openai/any' >> $file; done
            '{}' "$@"; echo "$1 $?" >> ~/codes
        }}
        "#,
        env!("CARGO_BIN_EXE_consort")
    );
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tutorial.md")).unwrap();
    for block in page.split("```").skip(1).step_by(2) {
        script += &match block.split_once('\n').unwrap() {
            ("yaml", file) => format!("cat > refunds.yaml <<'END'\n{file}END\n"),
            (_, commands) if commands.starts_with("cargo install") => continue,
            (_, commands) => commands.to_owned(),
        };
    }
    let desk = starter_desk();
    let shown = finish(desk.command_of("sh".as_ref(), "-c").arg(script), "", 0).out;
    assert_has(&shown, &["triage → billing", r#"{"order":"A1"}"#, "1 passed", "every request is the same"]);
    assert_eq!(
        fs::read_to_string(desk.path("codes")).unwrap().lines().collect::<Vec<_>>().join(", "),
        "init 0, run 0, run 0, threads 0, check 0, run 3, resume 0, run 0, resume 0, eval 0, replay 0"
    );
}

#[test]
fn the_starter_runs_passes_its_suite_and_replaces_nothing() {
    let desk = starter_desk();
    assert_has(&desk.cli("init", 2).err, &["team.yaml is already there"]);
    assert!(!desk.path("team.eval.yaml").exists());

    desk.cli("init new/desk", 0);
    for file in ["new/desk/team.yaml", "new/desk/team.eval.yaml"] {
        desk.write(file, fs::read_to_string(desk.path(file)).unwrap() + "model: openai/any\n");
    }
    assert_eq!(desk.cli("run new/desk/team.yaml Twice", 0).out, "It was refunded.\n");
    assert_eq!(desk.json("eval new/desk/team.eval.yaml --out results", 0)["passed"], 1);
}

#[test]
fn the_schema_takes_the_examples_and_refuses_slips() {
    let schema: Value = serde_json::from_str(&Desk::support([]).cli("schema", 0).out).unwrap();
    let schema = Schema::new(schema).unwrap();
    let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let files: Vec<_> = examples
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "yaml"))
        .collect();
    assert!(files.len() > 13);
    for file in files {
        let value: Value = serde_saphyr::from_str(&fs::read_to_string(&file).unwrap()).unwrap();
        schema.check(&value).unwrap_or_else(|problem| panic!("{file:?}: {problem}"));
    }
    for slip in [
        json!({"agents": {"a": {"instruction": "Hi"}}}),
        json!({"agents": {"a": {}}, "team": {"pattern": "parallel", "agents": ["a"], "max_turns": 2}}),
        json!({"team": "t.yaml", "scenarios": [{"name": "n", "goals": ["g"], "behavior": "rude"}]}),
    ] {
        assert!(schema.check(&slip).is_err(), "{slip}");
    }
}

#[test]
fn piped_output_is_plain_and_a_closed_pipe_ends_it_quietly() {
    let desk = Desk::support([says("Done.")]);
    assert_has(&desk.cli("completions bash", 0).out, &["complete -F _consort", "--older-than"]);
    assert!(!desk.cli("--help", 0).out.contains('\x1b') && !desk.cli("runn", 2).err.contains('\x1b'));
    for line in ["completions zsh", "schema", "run team.yaml Refund --events", "threads list"] {
        let closed = std::io::pipe().unwrap().1;
        let ended = finish(desk.command(line).stdout(closed), "", 0);
        assert!(!ended.err.contains("pipe"), "{}", ended.err);
    }
}

/// What a terminal shows, given by util-linux's `script`. `before` is shell text that goes in front of the command.
fn on_terminal(desk: &Desk, before: &str, line: &str) -> String {
    let mut script = desk.command_of("script".as_ref(), "--quiet --return /dev/null --command");
    script.arg(format!("{before} '{}' {line}", env!("CARGO_BIN_EXE_consort"))).env("TERM", "xterm");
    finish(&mut script, "", 0).out
}

#[test]
fn a_terminal_has_colour_unless_it_is_turned_off() {
    let desk = Desk::support([]);
    assert!(on_terminal(&desk, "", "--help").contains('\x1b'));
    let plain = on_terminal(&desk, "NO_COLOR=1", "--help");
    assert!(plain.contains("Usage") && !plain.contains('\x1b'), "{plain}");
}

#[test]
fn control_characters_reach_neither_a_terminal_nor_json_raw() {
    const ANSWER: &str = "a\x1b]0;title\x07 \u{9b}2J \u{202e}b";
    let desk = Desk::new(SUPPORT, |body| match body["messages"].to_string() {
        _ if body["model"] == "triage" => calls("transfer_to_billing", json!({"reason": ANSWER})),
        said if said.contains("refunded") => says(ANSWER),
        _ => calls("refund", json!({"order": ANSWER})),
    });
    desk.edit_team("echo refunded", r#"printf "refunded\033[2J""#);
    for shown in [
        on_terminal(&desk, "", "run team.yaml Hi --thread t"),
        on_terminal(&desk, "", "threads show t"),
        desk.cli("run team.yaml Hi --events", 0).out,
        desk.cli("resume t --json", 0).out,
    ] {
        assert_has(&shown, &[r"\u001b]0;title\u0007 \u009b2J \u202eb"]);
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    assert_eq!(desk.json("resume t", 0)["output"], ANSWER);
}

#[test]
fn the_command_to_go_on_names_the_store_and_can_be_pasted() {
    let desk = Desk::support([]);
    desk.edit_team("approval: false", "approval: true");
    let told = desk.cli("run team.yaml Hi --thread \"it's\" --db 'my store.db'", 3).err;
    let line = told.lines().find_map(|line| line.trim().strip_prefix("consort ")).unwrap();
    assert_eq!(desk.cli(&line.replace("VALUE", "approve"), 0).out, "Done.\n");
}

#[test]
fn check_refuses_an_answer_that_no_question_takes() {
    let desk = Desk::support([]);
    let check = |answers: &str, code| {
        desk.write(
            "suite.yaml",
            format!("team: team.yaml\njudge: false\nscenarios: [{{name: n, goals: g, answers: {answers}}}]"),
        );
        desk.cli("check suite.yaml", code).err
    };
    check("{approval: {order: B7}, in_doubt: 'result: fine', choice: anyone}", 0);
    assert_has(&check("{approval: aprove, in_doubt: yes}", 2), &["suite.yaml:3:", "`approve`", "`retry`"]);
}
