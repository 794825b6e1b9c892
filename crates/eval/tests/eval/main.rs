//! Evaluation through the library, on scripted models.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod bench;
mod cassettes;
mod checks;
mod incomplete;
mod outages;
mod recorded;
mod resuming;
mod sessions;
mod statistics;
mod text;

use consort_agent::{AgentHandle, from_fn};
use consort_eval::{Judge, Scenario, Suite};
use consort_llm::testing::{Scripted, ScriptedModel};
use serde_json::json;

use crate::bench::{Bench, desk};

fn says(message: &str, done: bool) -> Scripted {
    json!({"message": message, "done": done}).to_string().into()
}

fn verdict(score: u8, goal: u8) -> Scripted {
    let scores = json!({"verdict_summary": "As scripted.", "goal_completion": goal, "helpfulness": score, "accuracy": score, "empathy": score, "efficiency": score});
    scores.to_string().into()
}

fn always(reply: Scripted) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| reply.clone())
}

fn kettle() -> Scenario {
    Scenario::new("kettle").persona("A customer.").goal("Get a refund").initial_message("It broke.")
}

fn echo() -> AgentHandle {
    from_fn("echo", async |input, _| Ok(format!("Goodbye! You said: {}", input.task())))
}

fn suite(user: &ScriptedModel, judge: &ScriptedModel) -> Suite {
    Suite::new([kettle()]).user(user.clone()).judge(Judge::new(judge.clone())).trials(1)
}
