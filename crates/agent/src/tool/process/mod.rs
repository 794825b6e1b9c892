//! Child processes for tools and MCP servers.

mod environment;
#[cfg(unix)]
mod tree;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use consort_core::Context;
use consort_llm::Redactor;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::Workspace;

/// Inherited by every descendant, which identifies those that have left the process group and the tree.
const MARKER_VARIABLE: &str = "CONSORT_PROCESS_MARKER";

/// A program and its arguments. It is run with no shell, and gets no secret that it is not given.
#[derive(Clone, Debug)]
#[must_use]
pub struct CommandLine {
    program: PathBuf,
    arguments: Vec<String>,
    working_directory: PathBuf,
    variable_names: Vec<String>,
}

/// A running program. Dropping it kills the program and its descendants, unless it has been waited for.
#[derive(Debug)]
pub struct Process {
    child: Child,
    #[cfg_attr(not(unix), expect(dead_code))]
    marker: String,
}

impl CommandLine {
    /// `program`, with these arguments.
    pub fn new(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            working_directory: ".".into(),
            variable_names: Vec::new(),
        }
    }

    /// Sets the directory that it runs in, and that a relative path to the program starts from.
    pub fn folder(self, directory: impl Into<PathBuf>) -> Self {
        Self { working_directory: directory.into(), ..self }
    }

    /// Passes on these environment variables too.
    pub fn env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.variable_names.extend(names.into_iter().map(Into::into));
        self
    }

    /// For error output: a redactor for the values of all that [`env`](Self::env) lists.
    pub fn create_error_redactor(&self) -> Redactor {
        self.create_redactor(|_| true)
    }

    /// For results, which may rightly quote a region or a path: only variables named like a secret.
    pub fn create_result_redactor(&self) -> Redactor {
        self.create_redactor(Redactor::is_secret_name)
    }

    /// Starts it with three pipes, these variables, and that of the context's [`Workspace`].
    pub fn spawn(&self, variables: &[(&str, &str)], cx: &Context) -> io::Result<Process> {
        self.spawn_with_stdin(Stdio::piped(), variables, cx)
            .map_err(|error| self.describe_spawn_error(&error))
    }

    pub(super) fn spawn_with_stdin(
        &self,
        stdin: Stdio,
        variables: &[(&str, &str)],
        cx: &Context,
    ) -> io::Result<Process> {
        static SPAWN_COUNT: AtomicU64 = AtomicU64::new(0);
        let marker = format!("{}-{}", std::process::id(), SPAWN_COUNT.fetch_add(1, Ordering::Relaxed));
        let mut command = match self.program.components().count() {
            1 => Command::new(&self.program),
            _ => Command::new(std::path::absolute(self.working_directory.join(&self.program))?),
        };
        command
            .args(&self.arguments)
            .current_dir(&self.working_directory)
            .env_clear()
            .envs(environment::select_variables(&self.variable_names))
            .envs(variables.iter().copied())
            .env(MARKER_VARIABLE, &marker)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        if let Some(workspace) = cx.extension::<Workspace>() {
            command.env(Workspace::VARIABLE, workspace.folder());
        }
        #[cfg(unix)]
        command.process_group(0);
        Ok(Process { child: command.spawn()?, marker })
    }

    pub(super) fn describe_spawn_error(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot start {}: {error}", self.program.display()))
    }

    fn create_redactor(&self, is_secret: impl Fn(&str) -> bool) -> Redactor {
        let mut redactor = Redactor::default();
        for name in self.variable_names.iter().filter(|name| is_secret(name)) {
            redactor.add_secret(&std::env::var(name).unwrap_or_default());
        }
        redactor
    }
}

impl Process {
    /// Its standard input, output and error. Each is `None` if it is no pipe, or has been taken.
    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    pub(super) async fn wait_for_exit(&mut self) -> io::Result<std::process::ExitStatus> {
        self.child.wait().await
    }
}

#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        if let Some(id) = self.child.id().and_then(|id| id.try_into().ok()) {
            tree::kill_process_tree(id, &self.marker);
        }
    }
}
