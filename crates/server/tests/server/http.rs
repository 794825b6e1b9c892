//! Bodies, keys, the queue's routes, health and metrics.

use consort_server::Limits;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::*;

#[tokio::test]
async fn a_body_of_too_many_values_is_refused_and_a_long_text_is_not() {
    let served = Served::of(solo(&parrot())).await;
    let error = expect(served.chat_with("Hi", json!({"metadata": vec![json!({"a": 0}); 60_000]})), 413).await;
    assert!(error["error"]["message"].as_str().unwrap().contains("100000 JSON values"));
    answer(served.chat(&r#"\"[{,"#.repeat(100_000))).await;
}

#[tokio::test]
async fn a_stalled_upload_times_out() {
    let mut limits = Limits::default();
    limits.body_timeout = Duration::from_millis(50);
    let served = Served::new(server(&Arc::default(), solo(&parrot())).limits(limits)).await;
    let mut stream = tokio::net::TcpStream::connect(served.url.split('/').nth(2).unwrap()).await.unwrap();
    stream
        .write_all(
            b"POST /agents/v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
        )
        .await
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 408"), "{response}");
}

#[tokio::test]
async fn an_official_clients_retry_joins_the_attempt_that_timed_out() {
    let model = ScriptedModel::from_fn(|_| Scripted::text("Once.").after(Duration::from_millis(400)));
    let served = Served::of(solo(&model)).await;
    served
        .chat("Hi")
        .header("x-stainless-retry-count", 0)
        .timeout(Duration::from_millis(200))
        .send()
        .await
        .unwrap_err();
    assert_eq!(
        (answer(served.chat("Hi").header("x-stainless-retry-count", 1)).await, model.requests().len()),
        ("Once.".into(), 1)
    );
}

#[tokio::test]
async fn a_keyed_message_is_queued_once_and_can_be_withdrawn() {
    let served = Served::of(solo(&parrot())).await;
    expect(served.start("t", "slow"), 202).await;
    let accepted = expect(served.start("t", "next").header("idempotency-key", "k"), 202).await;
    assert_eq!(expect(served.start("t", "next").header("idempotency-key", "k"), 202).await, accepted);
    assert_eq!(
        expect(served.get("threads/t/queue"), 200).await,
        json!([{"id": accepted["message_id"], "text": "next"}])
    );
    for status in [200, 409] {
        let url = format!("{}/api/threads/t/queue/{}", served.url, accepted["message_id"].as_str().unwrap());
        expect(served.client.delete(url).bearer_auth(OPERATOR), status).await;
    }
}

#[tokio::test]
async fn health_accepts_any_host_and_metrics_need_the_token() {
    let served =
        Served::new(server(&Arc::default(), solo(&parrot())).team("a\"b", Runner::new(solo(&parrot()))))
            .await;
    answer(served.chat_with("Hi", json!({"model": "a\"b"}))).await;
    let get = |path: &str| served.client.get(format!("{}/{path}", served.url));
    expect(get("health").header("host", "pod.invalid"), 200).await;
    expect(get("metrics"), 401).await;
    let metrics = get("metrics").bearer_auth(OPERATOR).send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains(r#"consort_runs_total{team="a\"b",status="done"} 1"#), "{metrics}");
    served.service.shut_down(Duration::ZERO).await;
    expect(get("health"), 503).await;
}
