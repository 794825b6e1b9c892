//! Describes a server's failures, without the secrets that it was given.

use std::sync::Arc;
use std::time::Duration;

use consort_llm::{Redactor, http};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;

/// Much more than is shown, so that redaction sees whole secrets.
const STDERR_BUFFER_BYTES: usize = 32 << 10;
const STDERR_SHOWN_BYTES: usize = 600;
/// How long a failed server's last output may take to arrive.
const STDERR_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub(crate) struct Diagnostics {
    pub(crate) error_redactor: Redactor,
    pub(crate) result_redactor: Redactor,
    pub(crate) stderr_tail: Arc<Mutex<Vec<u8>>>,
}

impl Diagnostics {
    pub(crate) async fn capture_stderr(self, mut stderr: ChildStderr) {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            let mut tail = self.stderr_tail.lock();
            tail.extend(&buffer[..length]);
            let excess = tail.len().saturating_sub(STDERR_BUFFER_BYTES);
            tail.drain(..excess);
        }
    }

    /// `error`, followed by the end of what the server wrote to standard error.
    pub(crate) async fn describe_error(&self, error: &(impl ToString + Sync)) -> String {
        tokio::time::sleep(STDERR_DELAY).await;
        let message = self.error_redactor.redact(&error.to_string());
        // The name of a Rust type would only hide the cause that follows it.
        let mut message = message.rsplit_once("] error: ").map_or(&*message, |(_, cause)| cause).to_owned();
        if http::is_certificate_error(&message) {
            message = format!("{message}; {}", http::CERTIFICATE_HINT);
        }
        let stderr = self.error_redactor.redact(String::from_utf8_lossy(&self.stderr_tail.lock()).trim());
        match &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(STDERR_SHOWN_BYTES))..] {
            "" => message,
            tail => format!("{message}; it wrote: {tail}"),
        }
    }
}
