use std::sync::Arc;

use consort_agent::{AgentHandle, LlmAgent, Runner};
use consort_core::store::MemoryStore;
use consort_eval::{EvalError, Evaluation, Results, ResultsFolder, Suite};
use consort_llm::testing::ScriptedModel;

/// An output directory with its stores, which outlive each evaluation.
pub(crate) struct Bench {
    folder: tempfile::TempDir,
    stores: [Arc<MemoryStore>; 2],
}

impl Bench {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), stores: Default::default() }
    }

    pub(crate) fn evaluation(&self, suite: &Suite, team: &AgentHandle, version: &str) -> Evaluation {
        let (folder, team) = (
            ResultsFolder::open(&self.folder).unwrap(),
            Runner::new(team.clone()).store(self.stores[0].clone()),
        );
        Evaluation::new(suite.clone(), team).resuming(&folder, self.stores[1].clone(), version).unwrap()
    }

    pub(crate) fn save(&self, results: Result<Results, EvalError>) -> Results {
        ResultsFolder::open(&self.folder).unwrap().save("team", results.as_ref().unwrap()).unwrap();
        results.unwrap()
    }

    pub(crate) fn read_results(&self) -> Results {
        ResultsFolder::read(&self.folder).unwrap()
    }

    pub(crate) async fn run(&self, suite: &Suite, team: &AgentHandle, version: &str) -> Results {
        self.save(self.evaluation(suite, team, version).run().await)
    }
}

pub(crate) fn desk(model: &ScriptedModel) -> AgentHandle {
    LlmAgent::new("desk", model.clone()).build().unwrap()
}
