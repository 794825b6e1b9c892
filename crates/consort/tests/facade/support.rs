pub(crate) use std::sync::Arc;
pub(crate) use std::time::Duration;

pub(crate) use consort::llm::testing::{Scripted, ScriptedModel};
pub(crate) use consort::prelude::*;

#[derive(State, Clone, Debug, Default)]
pub(crate) struct Answers {
    #[state(append)]
    pub(crate) texts: Vec<String>,
}

pub(crate) fn build_agent(name: &str, model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new(name, model.clone()).build().unwrap()
}

/// Replies with the text of all messages that it is sent.
pub(crate) fn create_echo_model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| request.messages.iter().map(Message::text).collect::<Vec<_>>().join("|"))
}

/// One node for each agent, named `node_<agent>`. They all run in the first step.
pub(crate) fn build_parallel_graph(agents: impl IntoIterator<Item = AgentHandle>) -> Graph<Answers> {
    let mut graph = Graph::builder();
    for agent in agents {
        let name = format!("node_{}", agent.name());
        graph = graph.start_at(&name).edge(&name, END).node(&name, move |_, mut cx| {
            let reply = agent.call("Go", &mut cx);
            async { Ok(Answers::update().texts(vec![reply.await?.text])) }
        });
    }
    graph.build().unwrap()
}

pub(crate) fn get_tool_results(model: &ScriptedModel) -> Vec<String> {
    let request = model.requests().pop().unwrap();
    request.messages.iter().flat_map(Message::tool_results).map(|result| result.text()).collect()
}
