//! API keys, and bearer tokens that a command supplies.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::{ErrorKind, ModelError};

/// Vertex and Azure tokens last about an hour, and their command-line tools return cached ones.
const TOKEN_REUSE_PERIOD: Duration = Duration::from_secs(240);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STDERR_CHARACTERS: usize = 300;

/// A program that prints a bearer token, such as `gcloud auth print-access-token`.
///
/// It runs with no shell and with this process's environment. Its token is reused for four minutes,
/// or until the server rejects it. Clones share the token.
#[derive(Clone, Debug)]
#[must_use]
pub struct TokenCommand {
    program: PathBuf,
    arguments: Vec<String>,
    working_directory: PathBuf,
    /// With the wall-clock time of its issue, which unlike `Instant` advances during a suspend.
    cached_token: Arc<Mutex<Option<(SecretString, SystemTime)>>>,
}

impl TokenCommand {
    /// `program`, with these arguments.
    pub fn new(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            working_directory: ".".into(),
            cached_token: Arc::default(),
        }
    }

    /// Sets the directory that it runs in, and that a relative path to the program starts from.
    pub fn working_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { working_directory: directory.into(), ..self }
    }

    /// Concurrent callers share one run of the command. `rejected_token` is not reused.
    pub(super) async fn get_token(
        &self,
        rejected_token: Option<&SecretString>,
    ) -> Result<SecretString, ModelError> {
        let mut cached_token = self.cached_token.lock().await;
        if let Some((token, issued_at)) = &*cached_token
            && issued_at.elapsed().is_ok_and(|age| age < TOKEN_REUSE_PERIOD)
            && rejected_token.is_none_or(|rejected| rejected.expose_secret() != token.expose_secret())
        {
            return Ok(token.clone());
        }
        let token = self.run_command().await.map_err(|problem| {
            ModelError::new(
                ErrorKind::Auth,
                format_args!("`token_command` ({}) {problem}", self.program.display()),
            )
        })?;
        *cached_token = Some((token.clone(), SystemTime::now()));
        Ok(token)
    }

    async fn run_command(&self) -> Result<SecretString, String> {
        let to_start_error = |error: std::io::Error| format!("cannot be started: {error}");
        let program = match self.program.components().count() {
            1 => self.program.clone(),
            _ => std::path::absolute(self.working_directory.join(&self.program)).map_err(to_start_error)?,
        };
        let mut command = tokio::process::Command::new(program);
        command
            .args(&self.arguments)
            .current_dir(&self.working_directory)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(COMMAND_TIMEOUT, command.output())
            .await
            .map_err(|_| format!("timed out after {COMMAND_TIMEOUT:?}"))?
            .map_err(to_start_error)?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            let mut redactor = crate::Redactor::from_environment();
            redactor.add_secret(&stdout);
            let stderr = redactor.redact(String::from_utf8_lossy(&output.stderr).trim());
            let stderr: String = stderr.chars().take(MAX_STDERR_CHARACTERS).collect();
            return Err(format!("failed with {}: {stderr}", output.status));
        }
        let token = stdout.trim().trim_start_matches("Bearer ");
        if token.is_empty() {
            return Err("printed nothing to standard output".into());
        }
        if token.contains(char::is_whitespace) {
            return Err("must print only the token to standard output".into());
        }
        Ok(token.into())
    }
}

/// Where a client's API key comes from.
pub(super) struct ApiKey {
    pub(super) value: Option<SecretString>,
    /// The variable to name in errors.
    pub(super) source: String,
    pub(super) is_required: bool,
}

pub(super) fn read_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
