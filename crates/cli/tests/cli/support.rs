use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub(crate) const KEY: &str = "sk-test-4f9c1d2e";

/// Agent `x` uses the model `openai/x`. The tool logs its call, and waits while a file `hold` exists.
pub(crate) const SUPPORT: &str = r#"
tools:
  refund:
    parameters: {type: object, properties: {order: {type: string}}, required: [order]}
    command: [sh, -c, 'read call; echo "$call $OPENAI_API_KEY$CONSORT_CONTEXT" >> calls; while [ -e hold ]; do sleep 0.02; done; echo refunded']
    approval: false
agents:
  triage: {model: openai/triage}
  billing: {model: openai/billing, instructions: Be kind., tools: [refund]}
team: {agents: [triage, billing]}
"#;

pub(crate) fn says(text: &str) -> ResponseTemplate {
    streams(json!({"content": text}))
}

pub(crate) fn calls(tool: &str, arguments: Value) -> ResponseTemplate {
    streams(
        json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": tool, "arguments": arguments.to_string()}}]}),
    )
}

pub(crate) fn get_last_text(body: &Value) -> &str {
    body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

pub(crate) fn ends_with_tool_result(body: &Value) -> bool {
    body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool"
}

pub(crate) fn hangs() -> ResponseTemplate {
    says("never seen").set_delay(Duration::from_secs(60))
}

pub(crate) fn streams(delta: Value) -> ResponseTemplate {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage});
    ResponseTemplate::new(200).set_body_string(format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}

/// A scratch folder with a team file, a store, and a model server.
pub(crate) struct Desk {
    folder: TempDir,
    server: MockServer,
    requests: Arc<Mutex<Vec<Value>>>,
    pub(crate) runtime: Runtime,
}

pub(crate) struct Ended {
    pub(crate) out: String,
    pub(crate) err: String,
}

/// Killed when it is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Desk {
    pub(crate) fn new(
        team: &str,
        respond: impl Fn(&Value) -> ResponseTemplate + Send + Sync + 'static,
    ) -> Self {
        let (runtime, requests) = (Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (server, log) =
            (runtime.block_on(MockServer::builder().disable_request_recording().start()), requests.clone());
        let mock = Mock::given(matchers::path("/v1/chat/completions")).and(matchers::bearer_token(KEY));
        let respond = move |request: &Request| {
            let body = request.body_json().unwrap();
            let response = respond(&body);
            log.lock().unwrap().push(body);
            response
        };
        runtime.block_on(mock.respond_with(respond).mount(&server));
        let desk = Self { folder: tempfile::tempdir().unwrap(), server, requests, runtime };
        desk.write("team.yaml", team);
        desk
    }

    /// Each model gives its replies in order, and repeats the last.
    pub(crate) fn scripted<const N: usize>(
        team: &str,
        scripts: [(&'static str, Vec<ResponseTemplate>); N],
    ) -> Self {
        let scripts = Mutex::new(HashMap::from(scripts));
        Self::new(team, move |body| {
            let mut scripts = scripts.lock().unwrap();
            let replies = scripts.get_mut(body["model"].as_str().unwrap()).unwrap();
            if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() }
        })
    }

    /// Triage transfers, and billing refunds A1, gives these replies, and from then on says "Done.".
    pub(crate) fn support(then: impl IntoIterator<Item = ResponseTemplate>) -> Self {
        let billing =
            [calls("refund", json!({"order": "A1"}))].into_iter().chain(then).chain([says("Done.")]);
        Self::scripted(
            SUPPORT,
            [
                ("triage", vec![calls("transfer_to_billing", json!({"reason": "money"}))]),
                ("billing", billing.collect()),
            ],
        )
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read_json_lines(&self, name: &str) -> Vec<Value> {
        fs::read_to_string(self.path(name))
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub(crate) fn edit_team(&self, from: &str, to: &str) {
        let team = fs::read_to_string(self.path("team.yaml")).unwrap();
        assert!(team.contains(from));
        self.write("team.yaml", team.replace(from, to));
    }

    pub(crate) fn tool_calls(&self) -> Vec<String> {
        fs::read_to_string(self.path("calls")).unwrap_or_default().lines().map(String::from).collect()
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn take_requests(&self) -> Vec<Value> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The models that were called, in order.
    pub(crate) fn order(&self) -> String {
        self.requests().iter().map(|body| body["model"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn stored(&self) -> String {
        let files =
            ["threads.db", "threads.db-wal"].map(|name| fs::read(self.path(name)).unwrap_or_default());
        String::from_utf8_lossy(&files.concat()).into()
    }

    /// `line` is split as a shell would.
    pub(crate) fn command(&self, line: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_consort").as_ref(), line)
    }

    pub(crate) fn command_of(&self, program: &std::path::Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).current_dir(self.folder.path()).env_clear();
        command
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.folder.path())
            .env("CONSORT_DB", self.path("threads.db"));
        command.env("OPENAI_BASE_URL", format!("{}/v1", self.server.uri())).env("OPENAI_API_KEY", KEY);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub(crate) fn cli(&self, line: &str, code: i32) -> Ended {
        finish(&mut self.command(line), "", code)
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str, code: i32) -> Value {
        serde_json::from_str(&self.cli(&format!("{line} --json"), code).out).unwrap()
    }

    /// Runs thread `t` until `reached`.
    pub(crate) fn run_until(&self, reached: impl Fn(&Self) -> bool) -> Running {
        self.start_and_wait_until("run team.yaml Refund --thread t", reached)
    }

    pub(crate) fn start_and_wait_until(&self, line: &str, condition: impl Fn(&Self) -> bool) -> Running {
        let running = Running(self.command(line).spawn().unwrap());
        let started = Instant::now();
        while !condition(self) {
            assert!(started.elapsed() < Duration::from_secs(30), "timed out waiting for `{line}`");
            std::thread::sleep(Duration::from_millis(5));
        }
        running
    }
}

#[track_caller]
pub(crate) fn finish(command: &mut Command, input: &str, code: i32) -> Ended {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.code() == Some(code) && !err.contains("panicked"),
        "{}\n{out}\n{err}",
        output.status
    );
    Ended { out, err }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

pub(crate) fn speakers(result: &Value) -> String {
    result["turns"]
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| turn["agent"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
