use consort_agent::*;

fn create_runner(agent: LlmAgent) {
    let _ = Runner::new(agent);
}

fn main() {}
