//! What `check` reports of includes, expressions and graphs, and that the JSON Schema matches the parser.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use consort_team::{SuiteFile, TeamFile, generate_schema};
use serde_json::{Value, json};

/// The warnings or the problems of the first file, without its directory.
fn check_files(files: &[(&str, &str)]) -> Result<String, String> {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let shorten = |text: String| text.replace(&format!("{}/", directory.path().display()), "");
    let result = TeamFile::check(directory.path().join(files[0].0));
    result.map(|warnings| shorten(warnings.join("\n"))).map_err(|error| shorten(error.to_string()))
}

#[test]
fn a_mistake_in_a_graph_is_reported_with_its_line() {
    let definitions = "tools: {t: {command: [x], parameters: {type: object, required: [n]}}}\nagents: {plain: {}, typed: {output: {type: object, properties: {kind: {type: string, enum: [legal]}, list: {type: array, items: {properties: {id: {}}}}}}}}\nteam:\n pattern: graph\n steps:\n  first: {agent: typed, next: s}\n";
    for (step, expected) in [
        (
            "s: {agent: plain, input: '{{ steps.frist.text }}'}",
            "in `steps`, unknown field `frist`; did you mean `first`?",
        ),
        ("s: {agent: plain, input: '{{ item }}'}", "unknown variable `item`"),
        (
            "s: {agent: plain, input: '{{ item.di }}', for_each: steps.first.data.list}",
            "in `item`, unknown field `di`",
        ),
        ("s: {agent: plain, for_each: steps.first.text}", "`for_each` needs a list"),
        ("s: {agent: plain, input: '{% if %}'}", "syntax error"),
        ("s: {agent: plain, next: [{when: steps.s.data.ok, to: end}]}", "unknown field `data`"),
        (
            "s: {agent: plain, next: [{when: steps.first.data.kind == 'leagl', to: end}]}",
            "did you mean `legal`?",
        ),
        ("s: {agent: plain, next: [{when: lenght(task) > 1, to: end}]}", "unknown function `lenght`"),
        ("s: {agent: plain, next: [{when: task and task, to: end}]}", "the condition is not valid"),
        ("s: {agent: plain, next: [{to: end}, {to: first}]}", "never reached"),
        ("s: {agent: plain, next: ned}", "did you mean `end`?"),
        ("s: {agent: plain, arguments: {}}", "unknown key `arguments`"),
        ("s: {agent: plain, wait: 1s}", "exactly one of"),
        ("s: {tool: t}", "requires the argument `n`"),
    ] {
        let problems = check_files(&[("a.yaml", &format!("{definitions}  {step}"))]).unwrap_err();
        assert!(problems.starts_with("a.yaml:7:"), "{problems}");
        assert!(problems.contains(expected), "{problems}");
    }
    let problems =
        check_files(&[("a.yaml", &format!("{definitions}  s: {{wait: 1s}}\n  lost: {{wait: 1s}}"))])
            .unwrap_err();
    assert_eq!(problems, "a.yaml:8:3: team `team`: nothing leads to `lost` from the start");
}

#[test]
fn an_unreachable_member_is_an_error_and_an_unused_entry_a_warning() {
    let problems =
        check_files(&[("a.yaml", "agents: {a: {}, b: {}}\nteam:\n connections: {}\n agents:\n - a\n - b")])
            .unwrap_err();
    assert!(problems.starts_with("a.yaml:6:4: "), "{problems}");
    let warnings =
        check_files(&[("a.yaml", "agents: {a: {}, b: {}}\ntools: {t: {command: [x]}}\nteam: a")]).unwrap();
    assert_eq!(warnings, "a.yaml:1:17: nothing uses the agent `b`\na.yaml:2:9: nothing uses the tool `t`");
}

#[test]
fn a_condition_of_an_approval_is_checked_against_the_parameters() {
    let file = "agents: {a: {tools: [t]}}\ntools:\n t: {command: [x], parameters: {type: object, properties: {amount: {}}}, approval: {when: arguments.amuont > 1}}";
    assert!(check_files(&[("a.yaml", file)]).unwrap_err().ends_with("did you mean `amount`?"));
}

#[test]
fn includes_may_share_a_file_but_not_a_name_or_a_cycle() {
    let shared = ("c.yaml", "agents: {c: {}}");
    assert_eq!(
        check_files(&[("a.yaml", "include: [b.yaml, c.yaml]"), ("b.yaml", "include: c.yaml"), shared])
            .unwrap(),
        ""
    );
    let problems = check_files(&[("a.yaml", "include: c.yaml\nagents: {c: {}}"), shared]).unwrap_err();
    assert_eq!(problems, "a.yaml:1:10: c.yaml:1:10: `c` is the name of an agent in a.yaml too");
    let problems =
        check_files(&[("a.yaml", "include: b.yaml\nagents: {a: {}}"), ("b.yaml", "include: a.yaml")])
            .unwrap_err();
    assert!(problems.starts_with("a.yaml:1:10: b.yaml:1:10: a.yaml includes this file"), "{problems}");
}

/// For each key of each section below `schema`, the smallest file that has it. Each section is visited once.
fn list_samples(schema: &Value, definitions: &Value, visited: &mut Vec<String>) -> Vec<(String, Value)> {
    if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
        if visited.iter().any(|known| known == name) {
            return Vec::new();
        }
        visited.push(name.to_owned());
        let (section, mut samples) = (&definitions[name], Vec::new());
        let create_value =
            |key: &str| section["properties"][key]["enum"].get(0).cloned().unwrap_or(json!("http://x"));
        let required: Value = section["required"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str)
            .map(|key| (key, create_value(key)))
            .collect();
        for (key, property) in section["properties"].as_object().unwrap() {
            let own_value = required.get(key).cloned().unwrap_or_default();
            for (name, value) in
                [(key.clone(), own_value)].into_iter().chain(list_samples(property, definitions, visited))
            {
                let mut sample = required.clone();
                sample[key] = value;
                samples.push((name, sample));
            }
        }
        return samples;
    }
    let mut samples = Vec::new();
    for branch in schema["anyOf"].as_array().into_iter().flatten() {
        samples.extend(list_samples(branch, definitions, visited));
    }
    for (keyword, wrap) in [
        ("items", (|value| json!([value])) as fn(Value) -> Value),
        ("additionalProperties", |value| json!({"openai/x": value})),
    ] {
        let inner = schema.get(keyword).map(|inner| list_samples(inner, definitions, visited));
        samples.extend(inner.into_iter().flatten().map(|(key, value)| (key, wrap(value))));
    }
    samples
}

/// The other direction needs no test, because the parser cannot read a key that is not declared.
#[test]
fn the_parser_knows_every_key_of_the_schema() {
    let (schema, file) = (generate_schema(), tempfile::NamedTempFile::new().unwrap());
    let mut sample_count = 0;
    for (index, root) in schema["anyOf"].as_array().unwrap().iter().enumerate() {
        for (key, sample) in list_samples(root, &schema["definitions"], &mut Vec::new()) {
            std::fs::write(&file, sample.to_string()).unwrap();
            let error =
                if index == 0 { TeamFile::load(&file).err() } else { SuiteFile::load(&file, &[]).err() };
            let problems = error.map(|error| error.to_string()).unwrap_or_default();
            assert!(!problems.contains(&format!("unknown key `{key}`")), "{sample}: {problems}");
            sample_count += 1;
        }
    }
    assert!(sample_count > 250, "{sample_count}");
}
