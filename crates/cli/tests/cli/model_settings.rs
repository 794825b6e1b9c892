//! Variables, profiles, prices and the cache in a team file.

use serde_json::json;

use crate::support::*;

#[test]
fn variables_are_expanded_in_model_settings_and_not_in_prompts() {
    let team = r#"
x-note: ignored
model: ${MODEL:-gateway}
models:
  gateway:
    model: openai/${NAME}
    base_url: ${OPENAI_BASE_URL}
    headers: {Authorization: "Bearer ${OPENAI_API_KEY}"}
    temperature: "${TEMPERATURE:-0.5}"
    profile: {server: vllm, max_tokens_field: limit}
    max_tokens: 9
    extra_body:
      top_k: ${TOP_K:-20}
      user: "${TOP_K:-20}"
      note: $$5
agents: {a: {instructions: "Say ${NAME}."}}"#;
    let desk = Desk::new(team, |_| says("Hi."));
    assert_has(
        &desk.cli("check team.yaml", 2).err,
        &["team.yaml:6:12: the environment variable NAME is not set"],
    );
    finish(desk.command("check team.yaml").env("NAME", "m").env_remove("OPENAI_API_KEY"), "", 0);
    finish(desk.command("run team.yaml Hi").env("NAME", "m"), "", 0);
    let body = &desk.requests()[0];
    assert_eq!(
        json!([
            body["model"],
            body["temperature"],
            body["limit"],
            body["top_k"],
            body["user"],
            body["note"],
            body["messages"][0]["content"]
        ]),
        json!(["m", 0.5, 9, 20, "20", "$5", "Say ${NAME}."])
    );
    assert!(!desk.stored().contains(KEY));
}

#[test]
fn check_locates_a_setting_that_cannot_work() {
    let desk = Desk::new("", |_| hangs());
    for (settings, expected) in [
        ("temperature: 0.2", "3:18: openai/gpt-6.2-sol: this model rejects `temperature`"),
        ("profile: vlm", "did you mean `vllm`?"),
        ("profile: {imags: false}", "did you mean `images`?"),
        ("profile: {documents: yes}", "expected one of `file`"),
        ("headers: {'a b': c}", "`a b` is not a valid header name"),
        ("extra_body: !include other.yaml", "!include"),
    ] {
        desk.write(
            "team.yaml",
            format!(
                "models:\n  openai/gpt-6.2-sol:\n    {settings}\nagents: {{a: {{model: openai/gpt-6.2-sol}}}}"
            ),
        );
        assert_has(&desk.cli("check team.yaml", 2).err, &[expected]);
    }
}

#[test]
fn a_listed_model_has_a_cost_with_no_configuration() {
    let desk = Desk::new("budget: {usd: 1}\nagents: {a: {model: openai/gpt-6.2-sol}}", |_| says("Hi."));
    assert_eq!(desk.json("run team.yaml Hi", 0)["usage"]["usd"], 0.0003);
    desk.edit_team("gpt-6.2-sol", "unlisted");
    assert_has(&desk.cli("check team.yaml", 2).err, &["openai/unlisted has no price"]);
}

#[test]
fn cached_replies_do_not_count_against_the_call_budget() {
    let team = "budget: {calls: 3}\nmodel: m\nmodels: {m: {model: openai/m, cache: cache}}\n\
        agents: {a: {instructions: A}, b: {instructions: B}, c: {instructions: C}}\nteam: {pattern: parallel, agents: [a, b, c]}";
    let desk = Desk::new(team, |_| says("Hi."));
    desk.cli("run team.yaml Hi", 0);
    desk.edit_team("calls: 3", "calls: 1");
    desk.edit_team("instructions: A", "instructions: New");
    let usage = &desk.json("run team.yaml Hi", 0)["usage"];
    assert_eq!(json!([usage["calls"], usage["cache_hits"], desk.requests().len()]), json!([1, 2, 4]));
}
