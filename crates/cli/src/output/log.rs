//! A server's log lines on standard error.

use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::text::tell;
use crate::arguments::LogFormat;
use crate::failure::Failure;

/// More lines are discarded, so that a reader that has stalled cannot hold up the runs.
const MAX_PENDING_LINES: usize = 10_000;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Log {
    format: LogFormat,
    /// `None` ends the thread.
    lines: mpsc::SyncSender<Option<String>>,
}

/// Writes the pending lines when it is dropped.
pub(crate) struct LogGuard {
    lines: mpsc::SyncSender<Option<String>>,
    finished: mpsc::Receiver<()>,
}

impl Log {
    pub(crate) fn start(format: LogFormat) -> Result<(Self, LogGuard), Failure> {
        let ((lines, receiver), (finish, finished)) =
            (mpsc::sync_channel(MAX_PENDING_LINES), mpsc::channel());
        let write_lines = move || {
            receiver.iter().map_while(|line: Option<String>| line).for_each(tell);
            drop::<mpsc::Sender<()>>(finish);
        };
        std::thread::Builder::new().name("consort-log".into()).spawn(write_lines).map_err(Failure::failed)?;
        Ok((Self { format, lines: lines.clone() }, LogGuard { lines, finished }))
    }

    /// `record` must serialise as an object.
    pub(crate) fn write_record(&self, record: &impl Serialize) {
        let mut fields = Map::from_iter([(
            "time".to_owned(),
            json!(humantime::format_rfc3339_millis(SystemTime::now()).to_string()),
        )]);
        if let Value::Object(record) = json!(record) {
            fields.extend(record);
        }
        let line = match self.format {
            LogFormat::Json => Value::Object(fields).to_string(),
            LogFormat::Text => fields
                .iter()
                .map(|(name, value)| format!("{name}={}", format_value(value)))
                .collect::<Vec<_>>()
                .join(" "),
        };
        let _ = self.lines.try_send(Some(line));
    }
}

/// Any text but a plain word is quoted, so that it cannot pass for another field or line.
fn format_value(value: &Value) -> String {
    let is_word = |text: &&str| {
        !text.is_empty()
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.:".contains(letter))
    };
    value.as_str().filter(is_word).map_or_else(|| value.to_string(), String::from)
}

impl Drop for LogGuard {
    fn drop(&mut self) {
        let _ = (self.lines.try_send(None), self.finished.recv_timeout(FLUSH_TIMEOUT));
    }
}
