//! One conversation, handed across all five wire formats with a restart in the middle. The vendors'
//! own packages then check every request, and the streams that stood in for their servers.

use std::path::Path;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::process::{python, succeed};
use crate::support::{Desk, speakers};

const PROVIDERS: [&str; 5] = ["anthropic", "google", "openai-responses", "ollama", "openai"];

fn typed() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../llm/tests/typed")
}

#[test]
fn a_conversation_crosses_every_format_and_a_restart() {
    let desk = Desk::support([]);
    let server = desk.runtime.block_on(MockServer::start());
    // Each thinks, calls `weather`, and hands on. The last hands back to the first, twice round.
    let respond = |request: &Request| {
        let place = PROVIDERS
            .iter()
            .position(|provider| request.url.path().starts_with(&format!("/{provider}/")))
            .unwrap();
        let stream = std::fs::read_to_string(typed().join(format!("{}.txt", PROVIDERS[place]))).unwrap();
        let (start, end) = stream.rsplit_once(r#""name":"weather""#).unwrap();
        ResponseTemplate::new(200)
            .set_body_string(format!(r#"{start}"name":"transfer_to_{}"{end}"#, PROVIDERS[(place + 1) % 5]))
    };
    desk.runtime.block_on(Mock::given(matchers::any()).respond_with(respond).mount(&server));
    let each = |value: &dyn Fn(&str) -> Value| {
        PROVIDERS.iter().map(|provider| ((*provider).to_owned(), value(provider))).collect::<Value>()
    };
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string", "minLength": 1}}});
    let output =
        json!({"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]});
    let team = |calls: u32| {
        json!({
            "budget": {"calls": calls},
            "models": each(&|provider| json!({"model": format!("{provider}/m"), "base_url": format!("{}/{provider}", server.uri()), "reasoning": "low"})),
            "tools": {"weather": {"command": ["echo", "Snow."], "parameters": parameters}},
            "agents": each(&|provider| json!({"model": provider, "instructions": "Help.", "tools": ["weather"], "output": output})),
            "team": {"agents": PROVIDERS, "max_turns": 10},
        })
    };
    desk.write("team.yaml", team(3).to_string());
    assert_eq!(desk.json("run team.yaml Weather? --thread t", 4)["stop_reason"], "budget_calls");
    desk.write("team.yaml", team(99).to_string());
    assert_eq!(speakers(&desk.json("resume t", 4)), [PROVIDERS; 2].concat().join(" "));

    let requests = desk.runtime.block_on(server.received_requests()).unwrap();
    let bodies: Vec<Value> = requests.iter().map(|request| request.body_json().unwrap()).collect();
    for (seal, maker) in [("c2VhbC1hbnRocm9waWM=", 5), ("c2VhbC1nb29nbGU=", 6), ("c2VhbC1yZXNwb25zZXM=", 7)] {
        assert_eq!(
            (0..10).filter(|index| bodies[*index].to_string().contains(seal)).collect::<Vec<_>>(),
            [maker]
        );
    }
    desk.write("requests.json", json!(PROVIDERS.iter().cycle().zip(&bodies).collect::<Vec<_>>()).to_string());
    assert_eq!(
        succeed(python("wire_types.py").arg(desk.path("requests.json")).arg(typed())),
        "10 requests and 5 streams are valid\n"
    );
}
