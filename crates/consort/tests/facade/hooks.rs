use crate::support::*;

struct ReplaceInstructions;

#[async_trait]
impl Hook for ReplaceInstructions {
    async fn before_model(&self, request: &mut Request, _: &Caller) -> Result<()> {
        request.instructions = "Be brief.".into();
        Ok(())
    }
}

struct RemoveTools;

#[async_trait]
impl Hook for RemoveTools {
    async fn before_model(&self, request: &mut Request, _: &Caller) -> Result<()> {
        request.tools.clear();
        Ok(())
    }

    async fn after_model(&self, reply: &mut Message, _: &Caller) -> Result<()> {
        // Stands for a model that calls a tool which it remembers from an earlier request.
        if reply.text() == "CALL" {
            reply.parts =
                vec![consort::llm::Part::Call(consort::llm::ToolCall::new("c1", "refund", json!({})))];
        }
        Ok(())
    }
}

fn list_instructions(model: &ScriptedModel) -> Vec<String> {
    model.requests().into_iter().map(|request| request.instructions).collect()
}

#[tokio::test]
async fn a_hook_cannot_erase_a_guards_rule_or_a_sub_agents_prompt() {
    let sub_model = ScriptedModel::new(["Bonjour."]);
    let translator =
        LlmAgent::new("translator", sub_model.clone()).instructions("Translate.").build().unwrap();
    let accept = Scripted::text(r#"{"accept": true, "reason": "Fine."}"#);
    let model =
        ScriptedModel::new([accept, Scripted::call("translator", json!({"task": "Hello."})), "Done.".into()]);
    let agent = LlmAgent::new("lead", model.clone())
        .guard(Guard::new("Only greetings."))
        .tool(AgentTool::new(translator));
    Runner::new(agent.hook(ReplaceInstructions).build().unwrap())
        .run("Hi")
        .await
        .unwrap()
        .into_result()
        .unwrap();

    let instructions = list_instructions(&model);
    assert!(instructions[0].contains("Only greetings."));
    assert_eq!(instructions[1..], ["Be brief.", "Be brief."]);
    assert_eq!(list_instructions(&sub_model), ["Translate."]);
}

#[tokio::test]
async fn a_hook_cannot_erase_a_routers_question() {
    let model = ScriptedModel::new([r#"{"agent": "echo"}"#]);
    let desk = LlmAgent::new("desk", model.clone()).instructions("Route.").build().unwrap();
    let team =
        Router::new("team", [build_agent("echo", &create_echo_model())]).by_agent(desk).build().unwrap();
    Runner::new(team).hook(ReplaceInstructions).run("Hi").await.unwrap().into_result().unwrap();
    assert!(list_instructions(&model)[0].starts_with("Be brief.\n\nChoose the agent"));
}

#[tokio::test]
async fn a_tool_that_a_hook_removed_does_not_run() {
    /// Refund an order.
    #[tool]
    async fn refund() -> Result<&'static str> {
        Ok("refunded")
    }
    let model = ScriptedModel::new(["CALL", "Sorry."]);
    let agent = LlmAgent::new("clerk", model.clone()).tool(refund()).build().unwrap();
    Runner::new(agent).hook(RemoveTools).run("Refund").await.unwrap().into_result().unwrap();
    assert_eq!(get_tool_results(&model), ["Error: there is no tool called `refund`; you have no tools"]);
}

#[tokio::test]
async fn a_graphs_runner_takes_a_hook() {
    let model = create_echo_model();
    let runner = Runner::new(build_parallel_graph([build_agent("echo", &model)]))
        .hook(ReplaceInstructions)
        .hook(RemoveTools);
    runner.run(Answers::update()).await.unwrap().done().unwrap();
    assert_eq!(list_instructions(&model), ["Be brief."]);
}
