use consort_llm::ErrorKind;
use consort_server::Limits;

use crate::*;

fn streamed() -> Value {
    json!({"stream": true, "stream_options": {"include_usage": true}})
}

#[tokio::test]
async fn only_the_answer_is_content_and_it_is_live_where_that_is_sure() {
    let drafter = LlmAgent::new("drafter", ScriptedModel::from_fn(|_| "A draft.")).build().unwrap();
    let words = ScriptedModel::from_fn(|_| Scripted::text("The answer.").after(FOREVER));
    let served = Served::of((drafter >> solo(&words)).build().unwrap()).await;
    let seen = read_until(&mut served.chat_with("Hi", streamed()).send().await.unwrap(), "answer.").await;
    assert!(seen.contains(r#""content":"The ""#) && !seen.contains("draft"), "{seen}");

    let seen = Served::of(support())
        .await
        .chat_with("Hi", streamed())
        .header("x-consort-thread", "t")
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        seen.contains("waiting in thread t")
            && seen.contains(r#""total_tokens":220"#)
            && seen.contains("moment")
            && seen.ends_with("[DONE]\n\n"),
        "{seen}"
    );
}

#[tokio::test]
async fn an_answer_that_was_taken_back_or_failed_ends_in_an_error_that_is_not_retried() {
    let model = ScriptedModel::new([
        Scripted::text("Half a").cut_off(),
        "Whole.".into(),
        Scripted::error(ErrorKind::Quota),
    ]);
    let served = Served::of(solo(&model)).await;
    let seen = served.chat_with("Hi", streamed()).send().await.unwrap().text().await.unwrap();
    assert!(seen.contains("answer_changed") && !seen.contains("Whole") && !seen.contains("[DONE]"), "{seen}");
    let failed = served.chat("Hi").send().await.unwrap();
    assert!(
        failed.status() == 502
            && failed.headers()["x-should-retry"] == "false"
            && failed.headers().contains_key("x-consort-thread")
    );
}

#[tokio::test]
async fn earlier_messages_begin_a_thread_and_a_stored_one_has_its_own() {
    let model = parrot();
    let served = Served::of(solo(&model)).await;
    let earlier = |name: &str| json!({"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": name}]}, {"role": "assistant", "content": "Noted."}, {"role": "user", "content": "Hi"}]});
    for name in ["Ada", "Bob"] {
        answer(served.chat_with("", earlier(name)).header("x-consort-thread", "t")).await;
    }
    let texts: Vec<_> = model.requests()[1].messages.iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["Be brief.\n\nAda", "Noted.", "Hi", "You said Hi", "Hi"]);
}

#[tokio::test]
async fn what_a_team_cannot_honour_is_refused_by_name() {
    let served = Served::new(server(&Arc::default(), solo(&parrot())).limits({
        let mut limits = Limits::default();
        limits.body = 2000;
        limits
    }))
    .await;
    let picture = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}]}]);
    for (options, name) in [
        (json!({"tools": [{"type": "function"}], "tool_choice": "required"}), "tool_choice"),
        (json!({"n": 2}), "n"),
        (json!({"response_format": {"type": "json_object"}}), "response_format"),
        (json!({"logprobs": true}), "logprobs"),
        (json!({"messages": []}), "messages"),
        (json!({"messages": [{"role": "narrator", "content": "x"}]}), "messages[0]"),
        (json!({"messages": picture}), "messages[0]"),
    ] {
        assert_eq!(expect(served.chat_with("Hi", options), 400).await["error"]["param"], name);
    }
    answer(served.chat_with("Hi", json!({"temperature": 0.7, "n": 1, "tools": [], "stop": null}))).await;
    expect(served.chat(" "), 400).await;
    expect(served.chat("Hi").body("{"), 400).await;
    expect(served.chat("Hi").header("x-consort-thread", "-x"), 400).await;
    expect(served.chat_with("Hi", json!({"model": "other"})), 404).await;
    expect(served.chat(&"x".repeat(2000)), 413).await;
    expect(served.chat("Hi").header("x-consort-context", "{}"), 403).await;
}

#[tokio::test]
async fn a_thread_keeps_its_context_and_its_team_and_strangers_are_refused() {
    let served = Served::new(
        server(&Arc::default(), solo(&parrot())).team("other", Runner::new(support())).chat_token("letmein"),
    )
    .await;
    let chat =
        |options| served.chat_with("Hi", options).bearer_auth("letmein").header("x-consort-thread", "t");
    let as_customer = |request: RequestBuilder, id: u8| {
        request.header("x-consort-context", json!({"customer": id}).to_string())
    };
    answer(as_customer(chat(json!({})), 1)).await;
    for refused in
        [as_customer(chat(json!({})), 2), chat(json!({})), as_customer(chat(json!({"model": "other"})), 1)]
    {
        expect(refused, 409).await;
    }
    for refused in [
        served.chat("Hi"),
        served.chat("Hi").bearer_auth(OPERATOR),
        served.client.get(format!("{}/api/threads", served.url)).bearer_auth("letmein"),
    ] {
        expect(refused, 401).await;
    }
    for (header, value) in [
        ("origin", "http://other.invalid"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("host", "other.invalid"),
        ("host", "localhost.other.invalid"),
    ] {
        expect(served.get("threads").header(header, value), 403).await;
    }
    let open = server(&Arc::default(), support()).listen(([0, 0, 0, 0], 0).into()).await;
    assert!(open.unwrap_err().to_string().contains("CONSORT_TOKEN"));
}

#[tokio::test]
async fn a_retry_with_its_key_runs_nothing_twice() {
    let model = ScriptedModel::from_fn(|_| Scripted::text("Once.").after(Duration::from_millis(100)));
    let served = Served::of(solo(&model)).await;
    for (calls, thread) in [(1, None), (2, Some("t"))] {
        let keyed = |text| {
            thread.into_iter().fold(served.chat(text).header("idempotency-key", "k1"), |request, thread| {
                request.header("x-consort-thread", thread)
            })
        };
        assert_eq!(tokio::join!(answer(keyed("Hi")), answer(keyed("Hi"))), ("Once.".into(), "Once.".into()));
        assert_eq!((answer(keyed("Hi")).await, model.requests().len()), ("Once.".into(), calls));
        expect(keyed("Another"), 422).await;
    }
}

#[tokio::test]
async fn a_client_that_leaves_stops_the_run_unless_it_named_a_thread() {
    let served = Served::of(solo(&parrot())).await;
    drop(served.chat_with("slow", streamed()).header("x-consort-thread", "named").send().await.unwrap());
    for options in [streamed(), json!({})] {
        let leaving = async {
            served.chat_with("slow", options).timeout(Duration::from_millis(200)).send().await?.text().await
        };
        leaving.await.unwrap_err();
        let thread = expect(served.get("threads"), 200).await[0]["thread"].take();
        served.until(thread.as_str().unwrap(), &["cancelled"]).await;
    }
    served.until("named", &["running"]).await;
}

#[tokio::test]
async fn what_front_ends_send_by_default_is_accepted() {
    let model = parrot();
    let served = Served::of(solo(&model)).await;
    let create_file =
        |name: &str, url: &str| json!({"type": "file", "file": {"filename": name, "file_data": url}});
    let content = [
        json!({"type": "text", "text": "Compare"}),
        create_file("a.pdf", "data:application/pdf;base64,JVBERg=="),
        create_file("b.pdf", "data:application/pdf;base64,JVBERg=="),
        create_file("c.csv", "data:application/vnd.ms-excel;charset=utf-8;base64,YSxi"),
    ];
    let messages = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "c", "function": {"name": "clock"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "Noon"},
        {"role": "assistant", "content": [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": "Hello"}]},
        {"role": "user", "content": content},
        {"role": "system", "content": "Be brief"},
        {"role": "assistant", "content": ""},
    ]);
    let options = json!({"messages": messages, "tools": [{"type": "function"}], "min_p": 0.1, "stop": ["x"], "chat_id": "1"});
    answer(served.chat_with("", options)).await;

    let sent = model.requests().remove(0).messages;
    let texts: Vec<_> = sent.iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["Hi\n\nNoon", "Hello", "Compare\n\n<file name=\"c.csv\">\na,b\n</file>\n\nBe brief"]);
    let names: Vec<_> = sent[2].parts.iter().filter_map(|part| part.as_media()?.name.as_deref()).collect();
    assert_eq!(names, ["a.pdf", "b.pdf"]);
}
