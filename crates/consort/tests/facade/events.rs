use std::collections::HashSet;

use consort::core::Event;
use futures_util::StreamExt;

use crate::support::*;

fn join_text(events: &[Arc<Event>]) -> String {
    let chunks = events.iter().filter_map(|event| match &event.data {
        EventData::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    chunks.collect()
}

#[tokio::test]
async fn a_subscriber_gets_only_its_own_runs_events() {
    let mut base = Runner::new(build_agent("echo", &create_echo_model()));
    let base_events = base.subscribe();
    let mut handles = Vec::new();
    for user in ["ada", "bob"] {
        handles.push((user, base.clone().thread(user).start(user).await.unwrap()));
    }
    for (user, mut handle) in handles {
        assert_eq!(join_text(&handle.stream_events().collect::<Vec<_>>().await), user);
    }

    base.run("own").await.unwrap().into_result().unwrap();
    base.clone().run("clone").await.unwrap().into_result().unwrap();
    drop(base);
    assert_eq!(join_text(&base_events.collect::<Vec<_>>().await), "own");
}

#[tokio::test]
async fn events_of_parallel_nodes_are_attributed() {
    let agents = ["one", "two"].map(|name| build_agent(name, &ScriptedModel::new([format!("from {name}")])));
    let mut handle = Runner::new(build_parallel_graph(agents)).start(Answers::update()).await.unwrap();
    let events: Vec<_> = handle.stream_events().collect().await;

    let mut ids = HashSet::new();
    for name in ["one", "two"] {
        let is_own = |event: &&Arc<Event>| event.node.as_deref() == Some(&format!("node_{name}"));
        let own_events: Vec<_> = events.iter().filter(is_own).cloned().collect();
        assert_eq!(join_text(&own_events), format!("from {name}"));
        let chunks = own_events.iter().filter(|event| matches!(event.data, EventData::Text { .. }));
        ids.extend(
            chunks.flat_map(|event| {
                [event.turn_id.unwrap().to_string(), event.message_id.unwrap().to_string()]
            }),
        );
    }
    assert_eq!(ids.len(), 4);

    let step = events.iter().find_map(|event| match &event.data {
        EventData::Step { updates, .. } => Some(updates),
        _ => None,
    });
    let updates: Vec<_> = step
        .unwrap()
        .iter()
        .map(|update| (&*update.node, update.update.to_string().contains("from two")))
        .collect();
    assert_eq!(updates, [("node_one", false), ("node_two", true)]);
}

#[tokio::test]
async fn the_json_form_has_type_path_time_and_data() {
    let agent = from_fn("clerk", async |_, cx: Context| {
        cx.emit("progress", || json!({"percent": 50}));
        Ok("Done.")
    });
    let mut handle = Runner::new(agent).start("Go").await.unwrap();
    let mut events: Vec<_> = handle.stream_events().map(|event| json!(event)).collect().await;
    for event in &mut events {
        assert!(event.as_object_mut().unwrap().remove("time").unwrap().is_u64());
    }
    let expected = json!([
        {"type": "agent_start", "path": ["clerk"], "data": {}},
        {"type": "progress", "path": ["clerk"], "data": {"percent": 50}},
        {"type": "agent_end", "path": ["clerk"], "data": {"text": "Done."}},
        {"type": "done", "path": ["clerk"], "data": {"status": "done", "stop_reason": "finished"}},
    ]);
    assert_eq!(json!(events), expected);
}
