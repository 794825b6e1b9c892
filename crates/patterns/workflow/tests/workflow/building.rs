use consort_workflow::{Dep, Result, Start, Stop, Workflow, WorkflowBuilder};

use crate::{A, B, C};

fn builder() -> WorkflowBuilder<Start, ()> {
    Workflow::builder("w")
}

async fn begin(_: Start) -> Result<A> {
    Ok(A(0))
}

async fn end(_: A) -> Result<Stop> {
    Ok(Stop(()))
}

#[test]
fn every_mistake_is_named() {
    async fn stray(_: B, _: Dep<u8>) -> Result<C> {
        Ok(C(0))
    }
    async fn gather(_: Vec<A>) -> Result<Stop> {
        Ok(Stop(()))
    }
    let whole = || builder().step(begin).step(end);
    for (builder, expected) in [
        (builder().step(end), "no step takes the start event `Start`"),
        (builder().step(begin), "no step returns `Stop`"),
        (whole().step(stray), "`stray` takes `B`, which no step returns"),
        (whole().step(stray), "`stray` returns `C`, which no step takes"),
        (whole().step(stray), "`stray` takes a `Dep<u8>`, which nothing provides"),
        (whole().configure(1u8).step(stray), "`Dep<u8>`"),
        (whole().step(end), "`end` is the name of two steps"),
        (whole().concurrency(0), "`end` has a limit of 0"),
        (whole().step(gather), "no fan-out leads to it"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_drawing_labels_each_arrow_with_its_event() {
    let drawing = builder().step(begin).step(end).build().unwrap().shape().to_mermaid();
    for line in [r#"n0 -->|"Start"| n1"#, r#"n1 -->|"A"| n2"#, r#"n2 -->|"Stop"| n3"#] {
        assert!(drawing.contains(line), "{drawing}");
    }
}

#[test]
fn a_wrong_signature_gets_a_readable_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
