//! The models, the payment service and the operator that generated teams interact with.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use consort_core::{Answer, Question};
use consort_llm::testing::Scripted;
use consort_llm::{Request, Role};
use fastrand::Rng;
use serde_json::{Value, json};

/// Begins the name of a member that an edit adds. No model chooses it, so that it changes no result.
pub(crate) const ADDED_MEMBER: &str = "added";
/// Stands in an agent's instructions where an edit has changed them.
pub(crate) const REVISION_MARKER: &str = "Revision";

pub(crate) fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
pub(crate) struct Environment {
    /// The delays of the models depend on it.
    pub(crate) attempt_count: AtomicU64,
    /// The idempotency key and the task of each payment.
    pub(crate) payments: Mutex<Vec<(String, String)>>,
    pub(crate) secret_count: AtomicU64,
}

impl Environment {
    /// A reply depends on the whole request, except for what an edit changes, so any other difference
    /// shows in the result. The scripted model checks each request's roles and the pairing of its calls.
    pub(crate) fn create_reply(&self, name: &str, request: &Request) -> Scripted {
        let request_json = json!(request).to_string();
        assert!(
            request_json.split("secret of ").skip(1).all(|rest| rest.starts_with(&format!("{name} "))),
            "{name} saw a peer's secret"
        );
        let tools: Vec<_> =
            request.tools.iter().map(|tool| &tool.name).filter(|tool| !tool.contains(ADDED_MEMBER)).collect();
        let mut random = Rng::with_seed(if request.instructions.contains(REVISION_MARKER) {
            compute_hash((name, json!(request.messages).to_string(), &tools))
        } else {
            compute_hash(&request_json)
        });
        let text = format!("{name} says {:x}", random.u16(..));
        let has_called = request.messages.last().unwrap().role == Role::Tool;
        let reply = match &request.schema {
            Some(schema) => self
                .create_decision(name, &text, &schema.json()["properties"], &mut random)
                .to_string()
                .into(),
            None if tools.is_empty() || has_called && random.u8(..4) > 0 => text.into(),
            None => (0..random.usize(..3)).fold(Scripted::text(&text), |reply, _| {
                reply.and_call(random.choice(&tools).unwrap(), json!({"task": text, "reason": text}))
            }),
        };
        reply.after(Duration::from_secs(
            compute_hash((&request_json, self.attempt_count.load(Ordering::SeqCst))) % 3,
        ))
    }

    fn create_decision(&self, name: &str, text: &str, fields: &Value, random: &mut Rng) -> Value {
        let mut choose_name = |field: &str| {
            let names = fields[field]["enum"]
                .as_array()?
                .iter()
                .filter(|name| !name.to_string().contains(ADDED_MEMBER));
            random.choice(names.collect::<Vec<_>>()).cloned()
        };
        match (choose_name("agent"), choose_name("next")) {
            (Some(agent), _) => json!({"agent": agent}),
            (_, Some(next)) if fields.get("contribution").is_none() => json!({"next": next, "share": true}),
            // The last contribution is the team's answer, so only one that is passed on is a secret.
            (_, Some(next)) if next != "finish" && random.u8(..4) > 0 => {
                self.secret_count.fetch_add(1, Ordering::SeqCst);
                json!({"contribution": format!("secret of {name} "), "next": next, "share": false})
            }
            (_, Some(next)) => json!({"contribution": text, "next": next, "share": true}),
            _ => json!({"subtasks": [text, "the rest"]}),
        }
    }
}

/// Answers as an operator who knows what the tool did would.
pub(crate) fn create_answer(question: &Question) -> Answer {
    let choice_index = compute_hash(&question.prompt) as usize % 2;
    let value = match &*question.kind {
        // Another iteration order reaches a new action before the recorded ones.
        "approval" if question.prompt.contains("has skipped an action") => "approve".to_owned(),
        "approval" => ["approve", "reject: no"][choice_index].to_owned(),
        "input" => "Yes.".to_owned(),
        "choice" => question.payload["choices"][choice_index].as_str().unwrap().to_owned(),
        _ => format!("result: paid for {}", question.payload["arguments"]["task"].as_str().unwrap()),
    };
    Answer::to(&question.id, value)
}
