//! Generates nested teams of every pattern from a seed.

use std::sync::Arc;
use std::time::Duration;

use consort_agent::{AgentHandle, Context, FnTool, LlmAgent, Result, Sequence};
use consort_fanout::{Ensemble, MapReduce, Merge, Parallel, Split};
use consort_handoff::{Handoff, Hierarchy, Router, Swarm, Tree};
use consort_llm::testing::ScriptedModel;
use consort_steps::{END, Step, StepGraph};
use consort_turns::{Blackboard, Manual, Random, RoundRobin, Supervisor};
use consort_workflow::{BuildError, Dep, Event, Stop, UserMessage, Workflow};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::environment::{ADDED_MEMBER, Environment, REVISION_MARKER};

/// With a workflow as the last.
pub(crate) const PATTERN_COUNT: usize = 15;

#[derive(Deserialize, schemars::JsonSchema)]
struct Payment {
    task: String,
}

pub(crate) struct TeamGenerator {
    environment: Arc<Environment>,
    random: Rng,
    agent_count: usize,
    /// If set, it is in every prompt, and each pattern that chooses among its members gets this many more.
    revision: Option<usize>,
}

impl TeamGenerator {
    pub(crate) fn new(environment: &Arc<Environment>, seed: u64, revision: Option<usize>) -> Self {
        Self { environment: environment.clone(), random: Rng::with_seed(seed), agent_count: 0, revision }
    }

    fn build_agent(&mut self, may_have_tools: bool) -> AgentHandle {
        self.agent_count += 1;
        let (name, environment) = (format!("a{}", self.agent_count), self.environment.clone());
        let model_name = name.clone();
        let model = ScriptedModel::from_fn(move |request| environment.create_reply(&model_name, request));
        let instructions =
            self.revision.map_or(name.clone(), |revision| format!("{REVISION_MARKER} {revision}"));
        let agent = LlmAgent::new(&name, model).description(&name).instructions(instructions);
        let pay = self.create_payment_tool();
        match self.random.u8(..4) {
            0 if may_have_tools => agent.tool(pay),
            1 if may_have_tools => agent.tool(pay.approval()),
            _ => agent,
        }
        .build()
        .unwrap()
    }

    fn create_payment_tool(&self) -> FnTool {
        let environment = self.environment.clone();
        FnTool::new("pay", "", move |Payment { task }, cx: Context| {
            environment.payments.lock().unwrap().push((cx.idempotency_key(), task.clone()));
            async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                Result::<_>::Ok(format!("paid for {task}"))
            }
        })
    }

    /// Every kind of step, with a fan-out, a join and a loop.
    fn build_step_graph(
        &self,
        name: &str,
        [first, second]: [AgentHandle; 2],
    ) -> Result<AgentHandle, BuildError> {
        let pay = Step::tool(self.create_payment_tool(), |scope| Ok(json!({"task": scope.item})));
        let ask = Step::ask(|scope| Ok(format!("Is {} right?", scope.get_result("first")?.text)));
        StepGraph::new(name)
            .step("first", Step::agent(first).next("pay").next("ask"))
            .step("pay", pay.for_each(|_| Ok(vec![json!("x"), json!("y")])).next("second"))
            .step("ask", ask.next("second"))
            .step(
                "second",
                Step::agent(second)
                    .next_if(END, |scope| Ok(scope.find_result("again").is_some()))
                    .otherwise("again"),
            )
            .step("again", Step::wait(Duration::ZERO).next("second"))
            .build()
    }

    /// One member is always a team, down to `depth`.
    pub(crate) fn build_team(&mut self, pattern: usize, depth: usize) -> AgentHandle {
        if depth == 0 {
            return self.build_agent(true);
        }
        let [first, second] = [(); 2].map(|()| self.random.usize(..PATTERN_COUNT));
        let other_depth = if self.random.u8(..4) == 0 { depth - 1 } else { 0 };
        let mut members = [self.build_team(first, depth - 1), self.build_team(second, other_depth)];
        self.random.shuffle(&mut members);
        let (coordinator, [a, b]) = (self.build_agent(![2, 12].contains(&pattern)), members.clone());
        let name = &format!("t{}", self.agent_count);
        let added_members: Vec<_> = (0..self.revision.unwrap_or(0)).map(build_added_member).collect();
        // Between the others, so that the index of one changes.
        let edited_members = [&members[..1], &added_members, &members[1..]].concat();
        match pattern {
            0 => Handoff::new(name, edited_members).max_turns(99).build(),
            1 => Swarm::new(name, [vec![coordinator.clone()], edited_members.clone()].concat())
                .connect(coordinator.name(), edited_members.iter().map(AgentHandle::name))
                .connect(a.name(), [b.name()])
                .build(),
            2 => Router::new(name, edited_members).by_agent(coordinator).build(),
            3 => {
                let add_child = |tree: Tree, member| tree.child(Tree::new(member).tags(["unused"]));
                let root = added_members.into_iter().fold(Tree::new(a), add_child);
                Hierarchy::new(name, root.child(Tree::new(b).tags(["says", "again"]))).build()
            }
            4 => Sequence::new(name, members).build(),
            5 => RoundRobin::new(name, members).max_turns(3).build(),
            6 => Random::new(name, members).max_turns(2).seed(1).build(),
            7 => Manual::new(name, members).max_turns(2).build(),
            8 => Blackboard::new(name, members).max_rounds(1).build(),
            9 => Supervisor::new(name, coordinator, edited_members).max_rounds(2).build(),
            10 => Parallel::new(name, members).build(),
            11 => Ensemble::new(name, members).merge(Merge::Agent(coordinator)).build(),
            12 => MapReduce::new(name, Split::Mapper(coordinator), members)
                .reducer(self.build_agent(true))
                .build(),
            13 => self.build_step_graph(name, members),
            _ => build_workflow(name, members),
        }
        .unwrap()
    }
}

/// Its model fails the test if it is called.
fn build_added_member(index: usize) -> AgentHandle {
    LlmAgent::new(&format!("{ADDED_MEMBER}{index}"), ScriptedModel::new([""; 0])).build().unwrap()
}

#[derive(Event, Clone, Serialize, Deserialize)]
struct MemberIndex(usize);
#[derive(Event, Clone, Serialize, Deserialize)]
struct MemberReply(String);

fn build_workflow(name: &str, members: [AgentHandle; 2]) -> Result<AgentHandle, BuildError> {
    async fn list_members(_: UserMessage) -> Result<Vec<MemberIndex>> {
        Ok(vec![MemberIndex(0), MemberIndex(1)])
    }
    async fn call_member(
        MemberIndex(index): MemberIndex,
        task: UserMessage,
        members: Dep<[AgentHandle; 2]>,
        mut cx: Context,
    ) -> Result<MemberReply> {
        Ok(MemberReply(members[index].call(task.0, &mut cx).await?.text))
    }
    async fn join_replies(replies: Vec<MemberReply>) -> Result<Stop<String>> {
        Ok(Stop(replies.into_iter().map(|reply| reply.0).collect()))
    }
    let builder = Workflow::<UserMessage>::builder(name).provide(members);
    builder.step(list_members).step(call_member).step(join_replies).build().map(Workflow::into_agent)
}
