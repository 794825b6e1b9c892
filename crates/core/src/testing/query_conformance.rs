//! What [`Checkpointer::query_threads`] and [`Checkpointer::query_calls`] must return.

#![expect(clippy::unwrap_used, reason = "a failed check is a panic, as in any test")]

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::journal::{Body, FORMAT, Head, Journal, Record};
use crate::store::{Checkpointer, Claim, Query};
use crate::stored_names::TEAM_FILE_LABEL;
use crate::threads::lease::create_opening_record;
use crate::{CallKind, CallMetrics, Status, threads};

pub(super) async fn check_queries(writer: &dyn Checkpointer, reader: &dyn Checkpointer) {
    let metrics = CallMetrics::new(CallKind::Model, "clerk", "a/model", Duration::from_millis(7));
    for (thread, team, customer) in [("q1", "sales", "c1"), ("q2", "support", "c1"), ("q3", "support", "c%")]
    {
        tokio::time::sleep(Duration::from_millis(5)).await;
        store_thread(writer, thread, team, customer, &metrics).await;
    }
    let by_team = |team: &str| Query { team: Some(team.to_owned()), ..Query::default() };
    let by_customer =
        |id: &str| Query { context: vec![("customer.id".into(), id.into())], ..Query::default() };
    let hour = Duration::from_secs(3600);
    for (query, expected) in [
        (by_team("support"), &["q3", "q2"][..]),
        (by_team("unknown\0"), &[]),
        (Query { id_prefix: Some("q".into()), ..Query::default() }, &["q3", "q2", "q1"]),
        (Query { id_prefix: Some("q%".into()), ..Query::default() }, &[]),
        (by_customer("c1"), &["q2", "q1"]),
        (by_customer("c%"), &["q3"]),
        (Query { team: Some("sales".into()), ..by_customer("c1") }, &["q1"]),
        (Query { limit: Some(1), ..by_customer("c1") }, &["q2"]),
        (Query { status: Some(Status::Done), ..by_team("support") }, &[]),
        (Query { since: Some(SystemTime::now() - hour), ..by_team("sales") }, &["q1"]),
        (Query { since: Some(SystemTime::now() + hour), ..by_team("sales") }, &[]),
    ] {
        let ids: Vec<_> =
            reader.query_threads(&query).await.unwrap().into_iter().map(|thread| thread.id).collect();
        assert_eq!(ids, expected, "{query:?}");
        assert_eq!(reader.query_calls(&query).await.unwrap().len(), expected.len(), "{query:?}");
    }

    threads::remove(writer, &["q3"]).await.unwrap();
    store_thread(writer, "q3", "returns", "c2", &metrics).await;
    let calls = reader.query_calls(&by_team("returns")).await.unwrap();
    assert_eq!(
        calls[0].decode_metrics().collect::<Vec<_>>(),
        [metrics.clone(), metrics],
        "a removal deletes the metrics too"
    );
}

/// The thread gets two calls, in two commits.
async fn store_thread(
    store: &dyn Checkpointer,
    thread: &str,
    team: &str,
    customer: &str,
    metrics: &CallMetrics,
) {
    let journal = Journal::new(store.claim(thread, Claim::IfFree).await.unwrap().0, &[]);
    journal.push(&create_opening_record(&json!({"customer": {"id": customer}}), None).unwrap()).unwrap();
    let labels = [(TEAM_FILE_LABEL.to_owned(), format!("/teams/{team}.yaml"))].into();
    journal
        .push(&Record::bare(Head::Started {
            at: 0,
            shape: "{}".into(),
            labels,
            format: FORMAT,
            defaults: None,
        }))
        .unwrap();
    for _ in 0..2 {
        let call = Some(metrics.encode().unwrap().into());
        let head = Head::Note { path: None, kind: "call".into(), names: Vec::new(), order: Vec::new(), call };
        journal.push(&Record::new(head, Body::of(&()).unwrap())).unwrap();
        journal.commit().await.unwrap();
    }
    journal.close().await.unwrap();
}
