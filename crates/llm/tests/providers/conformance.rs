//! One set of cases for every provider. Each stream in `typed/` is the same reply, written after the vendor's types.

use std::time::Duration;

use consort_llm::providers::{Anthropic, Gemini, Ollama, OpenAi, OpenAiResponses};
use consort_llm::{ErrorKind, Finish, Media, Patience};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::*;

pub(crate) struct Provider {
    pub(crate) client: fn(Settings) -> Box<dyn ChatModel>,
    stream: &'static str,
    /// What only this model may be sent of its reply.
    private: &'static [&'static str],
    recorded: &'static [&'static str],
}

pub(crate) const PROVIDERS: [Provider; 5] = [
    Provider {
        client: |settings| Box::new(OpenAi::with("m", settings)),
        stream: include_str!("../typed/openai.txt"),
        private: &["Two places.", "functions.weather:0"],
        recorded: &[
            include_str!("../wire/llama-chat-stream.txt"),
            include_str!("../wire/ollama-tool-parallel-stream.txt"),
        ],
    },
    Provider {
        client: |settings| Box::new(OpenAiResponses::with("m", settings)),
        stream: include_str!("../typed/openai-responses.txt"),
        private: &["c2VhbC1yZXNwb25zZXM=", "fc_0", "commentary", "call_0xxxx"],
        recorded: &[
            include_str!("../wire/llama-responses-stream.txt"),
            include_str!("../wire/ollama-responses-stream.txt"),
        ],
    },
    Provider {
        client: |settings| Box::new(Anthropic::with("m", settings)),
        stream: include_str!("../typed/anthropic.txt"),
        private: &["c2VhbC1hbnRocm9waWM=", "aGlkZGVu", "drop_block"],
        recorded: &[
            include_str!("../wire/llama-messages-tool-stream.txt"),
            include_str!("../wire/llama-messages-stream.txt"),
            include_str!("../wire/ollama-messages-stream.txt"),
        ],
    },
    Provider {
        client: |settings| Box::new(Gemini::with("m", settings)),
        stream: include_str!("../typed/google.txt"),
        private: &["c2VhbC1nb29nbGU="],
        recorded: &[],
    },
    Provider {
        client: |settings| Box::new(Ollama::with("m", settings)),
        stream: include_str!("../typed/ollama.txt"),
        private: &["Two places."],
        recorded: &[include_str!("../wire/ollama-native-tool-stream.txt")],
    },
];

impl Provider {
    async fn ask(&self, request: &Request, stream: &str) -> (Result<Response, ModelError>, String) {
        let server = Server::saying(stream).await;
        (chat(&*(self.client)(server.settings()), request).await, server.body().await.to_string())
    }

    async fn reply(&self) -> Response {
        self.ask(&Request::new(["Weather?"]), self.stream).await.0.unwrap()
    }
}

#[tokio::test]
async fn text_reasoning_parallel_calls_and_usage_are_read() {
    for provider in PROVIDERS {
        let response = provider.reply().await;
        assert_eq!(
            (&*response.message.text(), response.message.reasoning().as_deref()),
            ("Grüezi, 😀", Some("Two places."))
        );
        assert_eq!(calls(&response), [r#"weather {"city":"Zürich"}"#, r#"weather {"city":"Oslo"}"#]);
        let cached = if response.message.model.as_deref() == Some("ollama/m") { 0 } else { 60 };
        assert_eq!(
            (
                response.usage.input_tokens,
                response.usage.cached_tokens,
                response.usage.output_tokens,
                response.finish
            ),
            (Some(100), cached, Some(20), Finish::Stop)
        );
    }
}

#[tokio::test]
async fn private_data_goes_back_to_its_maker_and_to_no_other() {
    for (made, maker) in PROVIDERS.iter().enumerate() {
        let reply = maker.reply().await.message;
        let results =
            Message::results(reply.calls().map(|call| call.result(vec![Part::Text("Snow.".into())], false)));
        let request = Request::new([Message::user("Weather?"), reply, results]);
        for (sent, reader) in PROVIDERS.iter().enumerate() {
            let body = reader.ask(&request, reader.stream).await.1;
            assert!(
                maker.private.iter().all(|private| body.contains(private) == (made == sent)),
                "{made} to {sent}: {body}"
            );
            assert_eq!(
                ["Grüezi, 😀", "Zürich", "Oslo", "Snow."].map(|text| body.matches(text).count()),
                [1, 1, 1, 2],
                "{body}"
            );
        }
    }
}

#[tokio::test]
async fn pictures_and_schemas_reach_the_model() {
    let picture = |data| Part::Image(Media::new("image/png", data));
    let call = ToolCall::new("c1", "look", json!({}));
    let messages = [
        Message::new(Role::User, vec![picture("Zmlyc3Q=")]),
        Message::new(Role::Assistant, vec![Part::Call(call.clone())]),
        Message::results([call.result(vec![picture("c2Vjb25k")], false)]),
    ];
    let schema = json!({"type": "object", "properties": {"kind": {"$ref": "#/$defs/kind"}}, "$defs": {"kind": {"const": "tabby"}}});
    for provider in PROVIDERS {
        let body = provider
            .ask(
                &Request::new(messages.clone()).schema(Schema::new(schema.clone()).unwrap()),
                provider.stream,
            )
            .await
            .1;
        assert!(
            ["Zmlyc3Q=", "c2Vjb25k", r#""enum":["tabby"]"#].iter().all(|part| body.contains(part))
                && !body.contains("$ref"),
            "{body}"
        );
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_or_in_an_error_is_no_reply() {
    for provider in PROVIDERS {
        let start = &provider.stream[..provider.stream.rfind("Oslo").unwrap()];
        let whole_events = &start[..=start.rfind("\n\n").or(start.rfind('\n')).unwrap()];
        let error = json!({"type": "error", "error": {"type": "rate_limit_error", "code": 429, "message": format!("slow down, {KEY}")}});
        let framed = if provider.stream.starts_with('{') {
            format!("{error}\n")
        } else {
            format!("\ndata: {error}\n\n")
        };
        for (stream, kind) in [
            (start, ErrorKind::Transient),
            (whole_events, ErrorKind::Transient),
            (&format!("{whole_events}{framed}"), ErrorKind::RateLimit),
        ] {
            let error = provider.ask(&Request::new(["Hello"]), stream).await.0.unwrap_err();
            assert!(error.kind == kind && !error.message.contains(KEY), "{error:?}");
        }
    }
}

#[tokio::test]
async fn the_key_is_sent_but_never_shown_or_redirected_and_silence_is_timed_out() {
    for provider in PROVIDERS {
        let elsewhere = Server::saying(provider.stream).await;
        let replies = [
            ResponseTemplate::new(401).set_body_string(format!("bad key {KEY}")),
            ResponseTemplate::new(307).insert_header("location", elsewhere.0.uri()),
            ResponseTemplate::new(200).set_delay(Duration::from_secs(60)),
        ];
        let server = Server::new(replies).await;
        let settings = server.settings().patience(Patience::new(Duration::from_millis(700)));
        assert!(!format!("{settings:?}").contains(KEY));
        let model = (provider.client)(settings);
        for kind in [ErrorKind::Auth, ErrorKind::BadRequest, ErrorKind::Transient] {
            let error = hello(&*model).await.unwrap_err();
            assert!(error.kind == kind && !format!("{error:?}").contains(KEY), "{error:?}");
        }
        let request = server.requests().await.remove(0);
        assert_eq!(
            request.headers.values().filter(|value| value.to_str().unwrap().ends_with(KEY)).count(),
            1
        );
        assert!(elsewhere.requests().await.is_empty() && !request.url.as_str().contains(KEY));
    }
}

/// Answers each request with `stream` in HTTP chunks, which the client reads one by one. The next
/// list of places to cut it at comes from `cuts`.
async fn cutting_server(
    stream: &'static str,
    cuts: impl Iterator<Item = Vec<usize>> + Send + 'static,
) -> Settings {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = Settings::default().base_url(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        for cuts in cuts {
            let (mut socket, mut length, mut line) =
                (BufReader::new(listener.accept().await.unwrap().0), 0, String::new());
            while socket.read_line(&mut line).await.unwrap() > 2 {
                length = std::mem::take(&mut line)
                    .strip_prefix("content-length: ")
                    .map_or(length, |length| length.trim().parse().unwrap());
            }
            socket.read_exact(&mut vec![0; length]).await.unwrap();
            let mut wire =
                b"HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
            for range in [&[0], &cuts[..], &[stream.len(); 2]].concat().windows(2) {
                wire.extend(
                    [
                        format!("{:x}\r\n", range[1] - range[0]).as_bytes(),
                        &stream.as_bytes()[range[0]..range[1]],
                        b"\r\n",
                    ]
                    .concat(),
                );
            }
            socket.write_all(&wire).await.unwrap();
        }
    });
    settings
}

#[tokio::test]
async fn a_stream_cut_at_any_byte_gives_the_same_reply() {
    let mut random = fastrand::Rng::with_seed(7);
    for provider in PROVIDERS {
        for (index, stream) in
            [provider.stream].into_iter().chain(provider.recorded.iter().copied()).enumerate()
        {
            let mut cuts = vec![Vec::new(), (1..stream.len()).collect()];
            cuts.extend((0..20).map(|_| (1..stream.len()).filter(|_| random.u8(..40) == 0).collect()));
            cuts.extend((1..stream.len()).filter(|_| index == 0).map(|place| vec![place]));
            let model = (provider.client)(cutting_server(stream, cuts.clone().into_iter()).await);
            let whole = hello(&*model).await.unwrap();
            assert!(
                whole.message.size() > 20 && whole.usage.tokens().is_some() || stream.contains("ollama"),
                "{whole:?}"
            );
            for cut in &cuts[1..] {
                assert_eq!(hello(&*model).await.as_ref(), Ok(&whole), "cut at {cut:?}");
            }
        }
    }
}
