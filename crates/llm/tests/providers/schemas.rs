use crate::*;

#[test]
fn references_are_written_out_unless_they_recur() {
    let unit = json!({"oneOf": [{"const": "kg"}, {"type": "integer", "format": "uint32"}]});
    let schema =
        Schema::new(json!({"$defs": {"unit": unit}, "properties": {"format": {"$ref": "#/$defs/unit"}}}))
            .unwrap();
    assert_eq!(
        *schema.portable(),
        json!({"properties": {"format": {"anyOf": [{"enum": ["kg"]}, {"type": "integer"}]}}})
    );

    let tree = json!({"$ref": "#/$defs/tree", "$defs": {"tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}});
    let portable = Schema::new(Schema::new(tree).unwrap().portable().clone()).unwrap();
    assert_eq!(
        (portable.check(&json!([[[]]])).is_ok(), portable.check(&json!([[[1]]])).is_ok()),
        (true, false)
    );
}

#[test]
fn a_reply_is_checked_and_the_fault_located() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Order {
        count: u8,
    }
    let parse = |text| Schema::of::<Order>().parse::<Order>(text).map_err(|error| error.message);
    assert_eq!(parse(r#" {"count": 2} "#), Ok(Order { count: 2 }));
    assert_eq!(
        parse(r#"{"count": "2"}"#).unwrap_err(),
        r#"the reply misses its schema: at /count, "2" is not of type "integer""#
    );
    assert!(parse(r#"Sure! {"count": 2}"#).unwrap_err().starts_with("the reply is not JSON"));
}

#[tokio::test]
async fn a_remote_reference_is_refused_and_never_fetched() {
    let server = Server::saying("{}").await;
    assert!(Schema::new(json!({"$ref": server.0.uri()})).is_err());
    assert!(server.requests().await.is_empty());
}

#[test]
fn a_number_that_would_be_rounded_is_not_passed_on() {
    let is_kept = |text: &str| ToolCall::new("", "f", text.into()).arguments.is_object();
    assert!(
        !is_kept(r#"{"id": 18446744073709551617}"#)
            && !is_kept(r#"{"a": "\\", "ids": [1, -9223372036854775809]}"#)
    );
    assert!(is_kept(r#"{"id": 18446744073709551615, "mass": 6.02e23, "text": "\": 18446744073709551617,"}"#));
}

#[test]
fn older_and_openapi_keywords_keep_their_meaning() {
    let schema = Schema::new(json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "type": "object",
        "properties": {
            "id": {"type": "string", "required": true},
            "size": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
            "unit": {"type": "string", "enum": ["kg"], "nullable": true},
            "pair": {"type": "array", "items": [{"type": "string"}], "additionalItems": false},
            "owner": {"allOf": [{"$ref": "#/definitions/A%20user"}], "nullable": true},
            "nullable": {"type": "boolean"},
        },
        "dependencies": {"size": ["unit"]},
        "definitions": {"A user": {"type": "object", "required": ["name"]}},
    }))
    .unwrap();
    let portable = Schema::new(schema.portable().clone()).unwrap();
    for (value, expected_validity) in [
        (json!({"id": "a", "size": 1, "unit": null, "pair": ["x"], "owner": null, "nullable": true}), true),
        (json!({}), false),
        (json!({"id": "a", "size": 0, "unit": "kg"}), false),
        (json!({"id": "a", "size": 1}), false),
        (json!({"id": "a", "pair": ["x", "y"]}), false),
        (json!({"id": "a", "owner": {}}), false),
    ] {
        assert_eq!(
            [&schema, &portable].map(|schema| schema.check(&value).is_ok()),
            [expected_validity; 2],
            "{value}"
        );
    }
}

#[test]
fn every_recursive_reference_resolves_in_the_portable_form() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/components/schemas/Node"}, "root": {"$ref": "#"}}});
    let schema = Schema::lenient(json!({
        "type": "object",
        "properties": {"tree": {"$ref": "#/components/schemas/Node"}, "tags": {"type": "array"}},
        "components": {"schemas": {"Node": node}},
    }));
    assert_eq!(schema.portable()["properties"]["tags"]["items"], json!({}));
    assert_eq!(schema.portable().get("components"), None);
    let portable = Schema::new(schema.portable().clone()).unwrap();
    portable.check(&json!({"tree": {"next": {"next": {"root": {"tags": []}}}}})).unwrap();
    portable.check(&json!({"tree": {"next": {"next": {"root": {"tags": 1}}}}})).unwrap_err();
}

#[test]
fn a_lenient_schema_enforces_only_what_it_can_evaluate() {
    let schema = Schema::lenient(json!({"type": "object", "properties": {
        "count": {"type": "int", "minimum": "1"},
        "name": {"type": "STRING", "pattern": r"^\w+$"},
        "code": {"type": "string", "pattern": "^[A-Z]+$"},
        "broken": {"type": "any", "pattern": "(", "$ref": "#/missing"},
        "either": {"oneOf": [{"type": "number"}, {"type": "integer"}]},
    }}));
    schema.check(&json!({"count": 0, "name": "Zoë", "code": "A", "broken": [], "either": 1})).unwrap();
    for value in [json!({"count": "x"}), json!({"name": 1}), json!({"code": "a"}), json!({"either": "x"})] {
        assert!(schema.check(&value).is_err(), "{value}");
    }
}

#[test]
fn json_is_read_from_a_single_code_fence() {
    let schema = Schema::new(json!({})).unwrap();
    for (text, expected) in [
        ("```json\n{\"a\": \"```\"}\n```", Some(json!({"a": "```"}))),
        ("Here it is:\n```\n[1]\n```\nAnything else?", Some(json!([1]))),
        ("\"```json 1 ```\"", Some(json!("```json 1 ```"))),
        ("```json\n[1]\n```\nor\n```json\n[2]\n```", None),
    ] {
        assert_eq!(schema.parse::<Value>(text).ok(), expected, "{text}");
    }
}

#[test]
fn tool_names_stay_distinct_and_change_only_if_they_must() {
    let long_names = ["get", "delete"].map(|verb| format!("{}{verb}", "x".repeat(70)));
    let names = ToolSpec::assign_portable_names(&[
        "a.b",
        "a_b",
        "c.d",
        "検索",
        "注文",
        &long_names[0],
        &long_names[1],
    ]);
    assert_eq!(names[1..3], ["a_b", "c_d"]);
    assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), 7);
    assert!(names.iter().all(|name| *name == ToolSpec::portable_name(name)), "{names:?}");
}
