//! Team files: what goes in, and the problems that come out.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use consort_team::TeamFile;

fn load<T: AsRef<[u8]>>(contents: T) -> Result<TeamFile, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("team.yaml");
    std::fs::write(&path, contents).unwrap();
    let without_path =
        |line: &str| line.strip_prefix(&format!("{}:", path.display())).unwrap().trim().to_owned();
    TeamFile::load(&path).map_err(|error| error.to_string().lines().map(without_path).collect())
}

#[track_caller]
fn assert_problems(contents: &str, expected: &[&str]) {
    assert_eq!(load(contents).unwrap_err(), expected);
}

#[test]
fn one_pass_locates_every_unknown_key_and_name() {
    let file = "\
modle: ollama/x
models:
  fast: {model: opnai/x}
tools:
  refund: {comand: [x], timeout: soon, env: [KEY=1]}
agents:
  triage: {instrucions: Hi, tools: [refnd], model: fats}
  billing: {max_steps: 0, output: {type: obj}}
team:
  agents: [triage, biling, {agents: [billing], patern: handoff}]
  entry: Triage
  connections: {triage: [{to: nobody}]}
";
    let problems = load(file).unwrap_err();
    let expected = [
        "1:1: unknown key `modle`; did you mean `model`?",
        "3:17: unknown provider `opnai`; did you mean `openai`?",
        "5:12: unknown key `comand`; did you mean `command`?",
        "5:34: expected a length of time, such as `30s` or `2m`, but found \"soon\"",
        "5:46: expected the name of an environment variable",
        "7:12: unknown key `instrucions`; did you mean `instructions`?",
        "7:37: unknown tool `refnd`; did you mean `refund`?",
        "7:52: unknown model `fats`; did you mean `fast`?",
        "8:24: expected a number from 1, but found 0",
        "8:35: not a valid JSON Schema: at /type",
        "10:20: unknown agent `biling`; did you mean `billing`?",
        "10:28: `name` is missing",
        "10:48: unknown key `patern`; did you mean `pattern`?",
        "11:10: unknown member `Triage`; did you mean `triage`?",
        "12:31: unknown member `nobody`; expected `triage`, `biling`",
    ];
    assert!(
        problems.len() == expected.len()
            && problems.iter().zip(expected).all(|(found, start)| found.starts_with(start)),
        "{problems:#?}"
    );
}

#[test]
fn a_doubled_key_is_named_whatever_it_is_called() {
    let problem = load("budget: {calls: 1}\nagents: {a: }\nbudget: {calls: 2}").unwrap_err().remove(0);
    assert!(problem.starts_with("3:1: this is not valid YAML") && problem.contains("budget"), "{problem}");
}

#[test]
fn a_teams_own_mistakes_are_located_too() {
    assert_problems(
        "agents: {a: , b: }\nteam: {agents: [a, a]}",
        &["2:20: team `team`: two members are called `a`"],
    );
    assert_problems(
        "agents: {a: , b: }\nteam: {agents: [a, b], connections: {}}",
        &["2:20: team `team`: nothing leads to `b` from the start"],
    );
    assert_problems("agents: {a: , b: }", &["1:1: `team` is missing"]);
    assert_problems("agents: {a: }\nteam: {agents: }", &["2:7: `agents` is missing"]);
}

#[test]
fn a_setting_that_a_pattern_cannot_use_is_refused() {
    for (team, problem) in [
        (
            "pattern: parallel, stop_when: {says: x}",
            "`stop_when` ends teams that take turns, and a `parallel` does not",
        ),
        ("pattern: sequence, max_turns: 2", "unknown key `max_turns`"),
        ("pattern: round_robin, stop_when: {says: x, tokens: 5}", "expected one condition"),
        (
            "pattern: manual, stop_when: {any: [{mention: x}]}",
            "unknown key `mention`; did you mean `mentions`?",
        ),
        ("pattern: blackboard, stop_when: {all: []}", "the list of conditions is empty"),
        ("pattern: router, router: a, rules: [{match: x, to: a}]", "one way to pick"),
        ("pattern: supervisor", "`supervisor` is missing"),
        ("pattern: ensemble, merge: votes", "unknown merge `votes`; did you mean `vote`?"),
        ("pattern: map_reduce, mapper: a, split: lines", "needs one of `mapper` and `split`"),
        ("pattern: map_reduce, split: {tokens: 0}", "expected a number from 1"),
        ("pattern: swarm, triggers: [{text: x, to: b}]", "unknown member `b`"),
        ("pattern: round-robin, max_turns: 2", "did you mean `round_robin`?"),
    ] {
        let problems = load(format!("agents: {{a: , b: }}\nteam: {{agents: [a], {team}}}")).unwrap_err();
        assert!(problems.len() == 1 && problems[0].contains(problem), "{problems:?}");
    }
}

#[test]
fn a_budget_in_dollars_needs_prices() {
    let file = "budget: {usd: 1}\nmodel: openai/x\nagents: {a: }\n";
    assert_problems(
        file,
        &["3:10: the budget has `usd`, but openai/x has no price; give it one under `models`"],
    );
    assert_eq!(
        load(format!("{file}models: {{openai/x: {{price: {{input: 1, output: 2.5}}}}}}")).unwrap().budget.usd,
        Some(1.0)
    );
}

#[test]
fn what_is_no_team_file_is_refused_with_its_cause() {
    let laughs: String =
        (0..30).map(|level| format!("k{}: &a{} [*a{level}, *a{level}]\n", level + 1, level + 1)).collect();
    for (contents, cause) in [
        (b"".to_vec(), "`agents` is missing"),
        (b"- a list".to_vec(), "expected a map"),
        (b"My team\n\nagents: {a: }".to_vec(), "in front of a title"),
        ("agents:\n\u{a0}\u{a0}a:\n\u{a0}\u{a0}\u{a0}\u{a0}instructions: Hi\n  x: y".into(), "no-break"),
        (b"agents: {a: }\nbudget: {seconds: 1,5}".to_vec(), "a point, not a comma"),
        (
            b"agents: {a: }\nmodels: {openai/m: {context_window: 9, max_tokens: 9}}".to_vec(),
            "larger than `max_tokens`",
        ),
        (b"agents:\n  a: {\n".to_vec(), "not valid YAML"),
        (b"agents:\n  a:\n    instructions: Note: be brief\n".to_vec(), "put quotes around"),
        (b"agents:\n  a:\n  a:\n".to_vec(), "duplicate"),
        (b"agents: {a: {instructions: Gr\xfc\xdfe}}".to_vec(), "save it as UTF-8"),
        (b"a\0g\0".to_vec(), "save it as UTF-8"),
        ("[".repeat(100_000).into_bytes(), "limits for YAML"),
        (format!("k0: &a0 x\n{laughs}").into_bytes(), "limits for YAML"),
        (vec![b'#'; 17 << 20], "larger than 16 MiB"),
    ] {
        let problems = load(contents).unwrap_err();
        assert!(problems[0].contains(cause), "{problems:?}");
    }
    assert_eq!(
        TeamFile::load("nowhere.yaml").unwrap_err().to_string(),
        "nowhere.yaml: there is no such file; check the path"
    );
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let text = "# Grüße\r\nagents:\r\n  007:\r\n    instructions: |\r\n      Grüße,\r\n      Zoë\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let json = r#"{"agents": {"007": {"instructions": "Grüße,\nZoë\n"}}}"#;
    for contents in [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        json.into(),
    ] {
        let team = load::<Vec<u8>>(contents).unwrap().team;
        assert_eq!((team.name(), team.description()), ("007", "Grüße,\nZoë\n"));
    }
}

#[test]
fn text_stays_as_it_was_written() {
    for text in
        ["no", "007", "1.10", "true", "0x1F", "1e3", ".inf", "1_000", "2027-01-02", "99999999999999999999999"]
    {
        let file = format!("agents:\n  ü: &shared {{description: {text} }}\n  b: {{<<: *shared}}\nteam: b");
        assert_eq!(load(file).unwrap().team.description(), text);
    }
}
