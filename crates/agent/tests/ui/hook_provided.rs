use consort_agent::*;

struct Audit;

impl Hook for Audit {}

fn add_hook(runner: Runner<AgentHandle>) -> Runner<AgentHandle> {
    runner.provide(Audit)
}

fn main() {}
