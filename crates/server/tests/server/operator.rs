use consort_llm::Schema;

use crate::*;

#[tokio::test]
async fn a_run_is_started_followed_answered_and_forked() {
    let served = Served::of(support()).await;
    expect(
        served
            .post("runs", json!({"team": "team", "thread": "t", "message": "Refund", "context": {"id": 1}})),
        202,
    )
    .await;
    let seen =
        read_until(&mut served.get("threads/t/events").send().await.unwrap(), r#""type":"stopped""#).await;
    assert!(seen.contains(r#""type":"handoff""#) && seen.contains(r#""type":"question""#), "{seen}");

    let question = served.until("t", &["waiting"]).await["runs"][0]["result"]["waiting"][0]["id"].take();
    let answer =
        |value| served.post("threads/t/answers", json!({"answers": {question.as_str().unwrap(): value}}));
    expect(answer("maybe"), 400).await;
    expect(answer("approve"), 202).await;
    expect(answer("approve"), 400).await;
    assert_eq!(served.until("t", &["done"]).await["runs"][0]["result"]["output"], r#"Refunded {"id":1}"#);

    let last_seen = seen.lines().rev().find_map(|line| line.strip_prefix("id: ")).unwrap();
    let missed = read_until(
        &mut served.get("threads/t/events").header("last-event-id", last_seen).send().await.unwrap(),
        r#""type":"stopped""#,
    )
    .await;
    assert!(
        missed.contains("tool_result")
            && !missed.contains(r#""type":"handoff""#)
            && !missed.contains("lagged"),
        "{missed}"
    );
    read_until(
        &mut served.get("threads/t/events").header("last-event-id", "earlier-7").send().await.unwrap(),
        "lagged",
    )
    .await;

    let fork = expect(served.post("threads/t/fork", json!({"step": 2})), 201).await["thread"]
        .as_str()
        .unwrap()
        .to_owned();
    expect(served.post(&format!("threads/{fork}/answers"), json!({})), 202).await;
    served.until(&fork, &["waiting"]).await;
    expect(served.post(&format!("threads/{fork}/abandon"), json!({})), 202).await;
    expect(served.post("threads/t/cancel", json!({})), 409).await;
    expect(served.get("threads/gone"), 404).await;
}

#[tokio::test]
async fn every_described_route_answers_as_described() {
    let store = Arc::default();
    let served = Served::new(server(&store, support())).await;
    let described = expect(served.client.get(format!("{}/openapi.json", served.url)), 200).await;
    expect(served.start("t", "Refund"), 202).await;
    served.until("t", &["waiting"]).await;
    let export = consort_core::threads::export(&store, "t").await.unwrap();
    let body = |path: &str| match path.rsplit('/').next().unwrap() {
        "completions" => json!({"model": "team", "messages": [{"role": "user", "content": "Hi"}]}),
        "runs" => json!({"team": "team", "message": "Hi"}),
        "fork" => json!({"step": 1}),
        _ => json!({}),
    };
    let mut is_abandoned = false;
    for (path, methods) in described["paths"].as_object().unwrap() {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        let request = served.client.request(
            method.to_uppercase().parse().unwrap(),
            served.url.clone()
                + &path
                    .replace("{id}", "t")
                    .replace("{name}", "team")
                    .replace("{run}", "1")
                    .replace("{index}", "0"),
        );
        let request = if path.ends_with("{name}/replay") {
            request.body(export.clone())
        } else {
            request.json(&body(path))
        };
        let response = request.bearer_auth(OPERATOR).send().await.unwrap();
        let expected = match &operation["responses"][response.status().as_str()] {
            Value::Null
                if path.ends_with("cancel")
                    || path.ends_with("{message_id}")
                    || path.ends_with("{index}") =>
            {
                &described["components"]["responses"]["Error"]
            }
            expected => expected,
        };
        is_abandoned |= path.ends_with("abandon");
        assert!(expected.is_object(), "{path}: {response:?}");
        served.until("t", &[if is_abandoned { "cancelled" } else { "waiting" }]).await;
        if let Value::Object(mut schema) = expected["content"]["application/json"]["schema"].clone() {
            schema.insert("components".into(), described["components"].clone());
            assert_eq!(
                Schema::new(schema.into()).unwrap().check(&response.json().await.unwrap()),
                Ok(()),
                "{path}"
            );
        }
    }
    let page = served.client.get(&served.url).send().await.unwrap();
    assert!(page.url().path() == "/agents/" && page.headers().contains_key("content-security-policy"));
}

#[tokio::test]
async fn filters_apply_to_the_list_and_to_usage() {
    let served = Served::of(support()).await;
    expect(served.start("t", "Refund"), 202).await;
    served.until("t", &["waiting"]).await;
    for (filter, thread_count) in
        [("status=waiting&team=team", 1), ("search=REFUND&since=1h", 1), ("context=id%3D1", 0)]
    {
        assert_eq!(
            expect(served.get(&format!("threads?{filter}")), 200).await.as_array().unwrap().len(),
            thread_count
        );
        let rows = expect(served.get(&format!("usage?group_by=team&{filter}")), 200).await;
        assert_eq!(rows.as_array().unwrap().len(), thread_count);
    }
    for (path, parameter) in [
        ("threads?state=done", "state"),
        ("usage?group_by=week", "group_by"),
        ("threads/t/calls?page=2", "page"),
        ("usage/series?interval=week", "interval"),
        ("inbox?status=done", "status"),
    ] {
        assert_eq!(expect(served.get(path), 400).await["error"]["param"], parameter);
    }
}

#[tokio::test]
async fn an_action_for_an_earlier_version_is_refused_and_a_keyed_fork_is_made_once() {
    let served = Served::of(support()).await;
    expect(served.start("t", "Refund"), 202).await;
    let old_version = served.until("t", &["waiting"]).await["version"].take();
    expect(served.post(&format!("threads/t/abandon?version={old_version}"), json!({})), 202).await;
    expect(served.start("t", "Refund"), 202).await;
    let thread = served.until("t", &["cancelled", "waiting"]).await;
    for action in ["abandon", "cancel", "answers"] {
        let refusal =
            expect(served.post(&format!("threads/t/{action}?version={old_version}"), json!({})), 409).await;
        assert_eq!(refusal["error"]["code"], "thread_changed");
    }
    assert_eq!(expect(served.get("threads/t"), 200).await["runs"], thread["runs"]);

    let send_fork = async |key| {
        expect(served.post("threads/t/fork", json!({"step": 1})).header("idempotency-key", key), 201).await
    };
    assert_eq!(send_fork("a").await, send_fork("a").await);
    assert_ne!(send_fork("a").await, send_fork("b").await);
}
