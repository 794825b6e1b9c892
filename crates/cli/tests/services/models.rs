//! The clients against llama-server and Ollama, each running SmolLM2-135M.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use consort_agent::{LlmAgent, Runner};
use consort_llm::providers::{Anthropic, Ollama, OpenAi, OpenAiResponses, Settings};
use consort_llm::{
    ChatModel, ErrorKind, Message, Part, Progress, Request, Response, Retrying, Role, Sampling, Schema,
    ToolCall, ToolSpec,
};
use consort_local::LocalModel;
use serde_json::{Value, json};

use crate::process::{Service, free_port, installed, succeed};

/// The model's own template has no tools, so each server is given one that does.
const OLLAMA_TEMPLATE: &str = r#"<|im_start|>system
{{ .System }}{{ if .Tools }} Tools: {{ range .Tools }}{{ .Function.Name }} {{ end }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ if eq .Role "assistant" }}assistant{{ else }}user{{ end }}
{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ else }}{{ .Content }}{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"#;
const LLAMA_TEMPLATE: &str = r#"{% for message in messages %}<|im_start|>{{ "user" if message.role == "tool" else message.role }}
{{ message.content or "" }}{% if message.role == "system" and tools %} Tools: {% for tool in tools %}{{ tool.function.name }} {% endfor %}{% endif %}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"#;

pub(crate) fn greedy(max_tokens: u32) -> Sampling {
    let mut sampling = Sampling::default();
    (sampling.temperature, sampling.max_tokens) = (Some(0.0), Some(max_tokens));
    sampling
}

pub(crate) async fn download(file: &str) -> PathBuf {
    let repository = hf_hub::HFClient::new().unwrap().model("HuggingFaceTB", "SmolLM2-135M-Instruct");
    repository.download_file().filename(file).send().await.unwrap()
}

pub(crate) fn llama_server(gguf: &Path, arguments: &[&str]) -> Service {
    let (port, mut command) = (free_port(), Command::new(installed("llama-server")));
    command
        .args([
            "--offline",
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "-c",
            "1024",
            "-np",
            "1",
            "-t",
            "1",
            "--jinja",
        ])
        .args(arguments)
        .arg("-m")
        .arg(gguf);
    let mut server = Service::start(&mut command, port);
    server.until(|output| output.contains("server is listening"));
    server
}

/// Also the GGUF file that Ollama made of the weights.
async fn ollama(home: &Path) -> (Service, PathBuf) {
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        fs::copy(download(file).await, home.join(file)).unwrap();
    }
    fs::write(home.join("Modelfile"), format!("FROM .\nTEMPLATE \"\"\"{OLLAMA_TEMPLATE}\"\"\"\nPARAMETER stop <|im_end|>\nPARAMETER num_thread 1\nPARAMETER repeat_penalty 1")).unwrap();
    let port = free_port();
    let command = |arguments: &[&str]| {
        let mut command = Command::new(installed("ollama"));
        command
            .args(arguments)
            .current_dir(home)
            .env("HOME", home.join(".home"))
            .env("OLLAMA_NO_CLOUD", "1")
            .env("OLLAMA_HOST", format!("127.0.0.1:{port}"));
        command.env("OLLAMA_CONTEXT_LENGTH", "1024");
        command
    };
    let server = Service::start(&mut command(&["serve"]), port);
    succeed(&mut command(&["create", "smol"]));
    let blobs =
        fs::read_dir(home.join(".home/.ollama/models/blobs")).unwrap().map(|entry| entry.unwrap().path());
    (server, blobs.into_iter().find(|blob| fs::read(blob).unwrap().starts_with(b"GGUF")).unwrap())
}

async fn chats_and_streams(model: &dyn ChatModel) {
    let pieces = Mutex::new(Vec::new());
    let observer = |progress: Progress<'_>| {
        if let Progress::Text(text) = progress {
            pieces.lock().unwrap().push(text.to_owned())
        }
    };
    let Response { message, usage, .. } = model
        .chat(&Request::new(["What is the capital of France?"]).instructions("Be helpful."), &observer)
        .await
        .unwrap();
    let pieces = pieces.into_inner().unwrap();
    assert!(
        pieces.len() > 3 && pieces.concat() == message.text() && message.text().contains("Paris"),
        "{pieces:?}"
    );
    assert!(usage.input_tokens > Some(10) && usage.output_tokens > Some(3), "{usage:?}");
}

/// So small a model must be shown a few calls before it makes one.
async fn calls_a_tool_and_reads_its_result(model: &dyn ChatModel) {
    let parameters = Schema::new(
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}),
    )
    .unwrap();
    let mut request = Request::default().instructions("Use the tool.").tools([ToolSpec::new(
        "get_weather",
        "Gets a city's weather.",
        parameters,
    )]);
    let result = |call: &ToolCall, weather: &str| {
        Message::results([call.result(vec![Part::Text(format!("Result: {weather}"))], false)])
    };
    for (city, weather) in [("Rome", "sunny"), ("Lima", "cloudy"), ("Cairo", "hot")] {
        let call = ToolCall::new(city, "get_weather", json!({"city": city}));
        let asked = Message::new(Role::Assistant, vec![Part::Call(call.clone())]);
        request.messages.extend([
            Message::user(format!("Weather in {city}?")),
            asked,
            result(&call, weather),
            Message::assistant(format!("It is {weather}.")),
        ]);
    }
    request.messages.push(Message::user("Weather in Oslo?"));
    let asked = model.chat(&request, &()).await.unwrap().message;
    let call = asked.calls().next().unwrap_or_else(|| panic!("{}: {asked:?}", model.id())).clone();
    assert_eq!((&*call.name, &call.arguments), ("get_weather", &json!({"city": "Oslo"})));
    request.messages.extend([asked, result(&call, "windy")]);
    assert!(model.chat(&request, &()).await.unwrap().message.text().contains("windy"), "{}", model.id());
}

/// Where the server takes a schema and ignores it, the model is shown examples instead.
async fn keeps_to_a_schema(model: &dyn ChatModel, is_enforced: bool) {
    let schema = Schema::new(json!({"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"], "additionalProperties": false})).unwrap();
    let example = [Message::user("What is the capital of Italy?"), Message::assistant(r#"{"city": "Rome"}"#)];
    let messages = example
        .iter()
        .cycle()
        .take(if is_enforced { 0 } else { 4 })
        .cloned()
        .chain(["What is the capital of France?".into()]);
    let text = model.chat(&Request::new(messages).schema(schema.clone()), &()).await.unwrap().message.text();
    assert!(schema.parse::<Value>(&text).is_ok(), "{}: {text}", model.id());
}

/// A task that is too long is refused, and then left out of the next request.
async fn overflows_aloud(model: impl ChatModel) {
    let (id, long) = (model.id().to_owned(), "word ".repeat(3000));
    assert_eq!(
        model.chat(&Request::new([&*long]), &()).await.map(drop).map_err(|error| error.kind),
        Err(ErrorKind::Overflow),
        "{id}"
    );
    let runner =
        Runner::new(LlmAgent::new("solo", model).instructions("Answer in one word.").build().unwrap());
    assert_eq!(runner.run(long).await.unwrap().stop_reason, "context_overflow");
    let report = runner.run("What is the capital of France?").await.unwrap();
    assert!(report.usage.calls > 0 && report.stop_reason != "context_overflow", "{id}: {report:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_client_works_with_real_servers_and_a_real_gguf_file_loads() {
    let home = tempfile::tempdir().unwrap();
    let (ollama, gguf) = ollama(home.path()).await;
    let llama = llama_server(&gguf, &["--chat-template", LLAMA_TEMPLATE]);
    let at = |server: &Service, path| Settings::default().base_url(server.url(path)).sampling(greedy(48));
    for server in [&llama, &ollama] {
        let clients: [Arc<dyn ChatModel>; 3] = [
            Arc::new(OpenAi::with("smol", at(server, "/v1"))),
            Arc::new(OpenAiResponses::with("smol", at(server, "/v1"))),
            Arc::new(Anthropic::with("smol", at(server, ""))),
        ];
        for model in clients.map(Retrying::new) {
            chats_and_streams(&model).await;
            calls_a_tool_and_reads_its_result(&model).await;
            let enforced = if server.port == llama.port {
                &["openai/smol"][..]
            } else {
                &["openai/smol", "openai-responses/smol"]
            };
            keeps_to_a_schema(&model, enforced.contains(&model.id())).await;
            // Ollama's imitations of other APIs cut a long prompt, and cannot be told not to.
            if server.port == llama.port {
                overflows_aloud(model).await;
            }
        }
    }
    let native = Ollama::with("smol", at(&ollama, "").context_window(1024));
    chats_and_streams(&native).await;
    calls_a_tool_and_reads_its_result(&native).await;
    keeps_to_a_schema(&native, true).await;
    overflows_aloud(native).await;

    chats_and_streams(&LocalModel::path(gguf).sampling(greedy(12))).await;
}
