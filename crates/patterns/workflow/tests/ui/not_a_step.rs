use consort_workflow::{Result, Start, Stop, Workflow};

async fn takes_no_event(_: String) -> Result<Stop> {
    Ok(Stop(()))
}

async fn returns_no_result(_: Start) -> Stop {
    Stop(())
}

fn main() {
    let _ = Workflow::<Start, ()>::builder("w").step(takes_no_event);
    let _ = Workflow::<Start, ()>::builder("w").step(returns_no_result);
}
