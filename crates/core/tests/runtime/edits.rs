//! Reading and changing the state between two executions of a run.

use consort_core::{Answer, END, Error, Graph, State, Status};

use crate::support::*;

#[tokio::test]
async fn an_edit_wins_over_a_sibling_that_had_finished() {
    let graph = Graph::builder()
        .node("write", async |_, _| Ok(line("write").note("from the node")))
        .node("ask", async |_, mut cx| ask(&mut cx, "?").await.map(line));
    let runner = runner(wired(graph, "START>write START>ask write>END ask>END"));
    assert_eq!(start(&runner).await.status(), Status::Waiting);
    runner.edit(line("edit").note("from the edit")).await.unwrap();

    let state = runner.answer([Answer::new("yes")]).await.unwrap().done().unwrap();
    assert_eq!((&*state.note, state.lines.join(" ")), ("from the edit", "edit write yes".into()));
    assert_eq!(runner.state().await.unwrap(), state);
}

#[tokio::test]
async fn routing_sees_an_edit_at_a_pause() {
    for (note, expected) in [("approved", "review send"), ("rejected", "review")] {
        let graph = Graph::builder().node("review", async |_, _| Ok(line("review").note("approved")));
        let graph = wired(graph, "START>review send>END")
            .branch("review", |log| log.note == "approved", [(true, "send"), (false, END)])
            .pause_after("review");
        let runner = runner(graph);
        assert_eq!(start(&runner).await.status(), Status::Waiting);
        runner.edit(Log::update().note(note)).await.unwrap();
        assert_eq!(lines(runner.resume().await.unwrap()), expected);
    }
}

#[tokio::test]
async fn progress_lists_the_finished_and_the_pending_nodes() {
    let graph = Graph::builder().node("broken", async |_, _| Err::<(), _>(Error::msg("down")));
    let runner = runner(wired(graph, "START>a a>b a>broken b>END broken>END"));
    failure(start(&runner).await);

    let progress = runner.get_progress().await.unwrap();
    let finished: Vec<_> = progress.finished.iter().map(|(node, _)| &**node).collect();
    assert_eq!(
        (progress.state.lines, finished, progress.pending),
        (vec!["a".into()], vec!["b"], vec!["broken".into()])
    );
}
