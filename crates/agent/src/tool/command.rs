//! A tool that is a program.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use consort_core::{Context, Error, Result};
use consort_llm::{Part, ToolSpec};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Semaphore;

use super::{CommandLine, Process, Tool, ToolError, ToolPolicy};
use crate::CallTimer;

/// How much of each output stream is kept.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// Linux allows 128 KiB for one environment variable, with its name.
const MAX_CONTEXT_BYTES: usize = 127 << 10;
/// How long to wait for the pipes to close after the program has exited. A background process that
/// it started may hold them open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
const SPAWN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_SPAWN_RETRIES: u32 = 3000;

/// Limits running commands, each with two pipes and a process handle, to half of the file descriptors.
static PROCESS_SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    #[cfg(unix)]
    let descriptor_limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let descriptor_limit = None;
    Semaphore::new((descriptor_limit.unwrap_or(u64::MAX) / 6).clamp(1, 4096) as usize)
});

/// Runs a program, with no shell. The arguments arrive as JSON on its standard input, and its
/// standard output is the result. A non-zero exit is an error that the model sees.
///
/// It gets `CONSORT_THREAD`, `CONSORT_CONTEXT` and `CONSORT_IDEMPOTENCY_KEY`.
#[derive(Clone, Debug)]
#[must_use]
pub struct CommandTool {
    spec: ToolSpec,
    command_line: CommandLine,
    policy: ToolPolicy,
}

impl CommandTool {
    /// The code of the error when the program could not be started at all.
    pub const NOT_STARTED: &str = "not_started";

    /// A tool that runs this command.
    pub fn new(spec: ToolSpec, command_line: CommandLine) -> Self {
        Self { spec, command_line, policy: ToolPolicy::default() }
    }

    /// Sets the approval, the idempotence and the timeout together.
    pub fn with_policy(self, policy: ToolPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Kills the program and its descendants after this long. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { policy: self.policy.timeout(timeout), ..self }
    }

    /// Sets whether a person is asked before each call.
    pub fn approval(self, is_required: bool) -> Self {
        Self { policy: self.policy.approval(is_required), ..self }
    }

    /// Sets whether an interrupted call is safe to repeat.
    pub fn idempotent(self, is_idempotent: bool) -> Self {
        Self { policy: self.policy.idempotent(is_idempotent), ..self }
    }

    /// Waits while sockets or other programs have used up the descriptors or the processes.
    async fn spawn_process(&self, arguments: &Value, cx: &Context) -> io::Result<Process> {
        let context = format_context(cx.thread_context());
        let (idempotency_key, traceparent) = (cx.idempotency_key(), consort_llm::trace::get_traceparent());
        let mut variables = vec![
            ("CONSORT_THREAD", cx.thread()),
            ("CONSORT_CONTEXT", &context),
            ("CONSORT_IDEMPOTENCY_KEY", &idempotency_key),
        ];
        variables.extend(traceparent.as_deref().map(|value| ("TRACEPARENT", value)));
        let mut retry_count = 0;
        loop {
            let stdin = create_input_file(arguments);
            match stdin.and_then(|stdin| self.command_line.spawn_with_stdin(stdin.into(), &variables, cx)) {
                Err(error) if is_resource_shortage(&error) && retry_count < MAX_SPAWN_RETRIES => {
                    retry_count += 1
                }
                result => return result.map_err(|error| self.command_line.describe_spawn_error(&error)),
            }
            tokio::time::sleep(SPAWN_RETRY_DELAY).await;
        }
    }
}

#[async_trait]
impl Tool for CommandTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn policy(&self) -> &ToolPolicy {
        &self.policy
    }

    fn check_context(&self, context: &Value) -> Result<()> {
        match format_context(context).len() {
            byte_count if byte_count > MAX_CONTEXT_BYTES => Err(Error::new(
                "context_too_large",
                format_args!(
                    "the thread's context has {byte_count} bytes, and the command `{}` can get at most {MAX_CONTEXT_BYTES} in CONSORT_CONTEXT; pass an id instead",
                    self.spec.name
                ),
            )),
            _ => Ok(()),
        }
    }

    async fn call(&self, arguments: Value, cx: Context) -> Result<Vec<Part>, ToolError> {
        let timer_pause = CallTimer::pause(&cx);
        let _slot = PROCESS_SLOTS.acquire().await?;
        let mut process = self
            .spawn_process(&arguments, &cx)
            .await
            .map_err(|error| Error::new(Self::NOT_STARTED, error))?;
        drop(timer_pause);

        let (_, stdout, stderr) = process.take_pipes();
        let (mut output, mut error_output) = (Vec::new(), Vec::new());
        let status = {
            let mut read_pipes = std::pin::pin!(async {
                tokio::join!(read_output(stdout, &mut output), read_output(stderr, &mut error_output))
            });
            tokio::select! {
                _ = &mut read_pipes => process.wait_for_exit().await?,
                status = process.wait_for_exit() => {
                    let _timer_pause = CallTimer::pause(&cx);
                    let _ = tokio::time::timeout(DRAIN_TIMEOUT, read_pipes).await;
                    status?
                }
            }
        };
        match status.code() {
            Some(0) => Ok(vec![Part::Text(
                self.command_line.create_result_redactor().redact(&decode_output(&output)),
            )]),
            Some(code) => {
                let text = [decode_output(&error_output), decode_output(&output)].join("\n");
                let text = self.command_line.create_error_redactor().redact(text.trim());
                Err(Error::msg(format!("exit code {code}: {text}").trim_end_matches(": ")).into())
            }
            None => Err(ToolError::Unknown(format!("it was ended from outside ({status})"))),
        }
    }
}

fn format_context(context: &Value) -> String {
    if context.is_null() { "{}".into() } else { context.to_string() }
}

/// A file and not a pipe, so that a crash of this process cannot leave the program with part of its input.
fn create_input_file(arguments: &Value) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create("arguments", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(format!("{arguments}\n").as_bytes())?;
    file.rewind().map(|()| file)
}

fn is_resource_shortage(error: &io::Error) -> bool {
    #[cfg(unix)]
    if let Some(rustix::io::Errno::MFILE | rustix::io::Errno::NFILE) = rustix::io::Errno::from_io_error(error)
    {
        return true;
    }
    error.kind() == io::ErrorKind::WouldBlock
}

/// Reads to the end, so that the program is never blocked, but keeps only one byte past the limit.
async fn read_output(pipe: Option<impl AsyncRead + Unpin>, output: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    (&mut pipe).take(MAX_OUTPUT_BYTES + 1).read_to_end(output).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.map(drop)
}

fn decode_output(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output).trim_end().to_owned();
    if output.len() as u64 > MAX_OUTPUT_BYTES {
        format!("{text}\n[cut: the output is longer than 1 MiB]")
    } else {
        text
    }
}
